#include "tines.h"

#define UNKNOWN "not a tines_status"

#if TINES_KEYS
/* Apart, because one switch would make a table of the unused numbers between. */
static const char *keyed_text(tines_status status) {
    switch (status) {
    case TINES_BAD_IDENTITY: return "not this node's identity, or damaged: copy tines_identity.h afresh";
    case TINES_FORGED: return "wrongly signed: it was changed on the way, or made with other keys";
    case TINES_UNSIGNED: return "nobody has signed it: its writer needs keys, or a keeper";
    case TINES_UNKNOWN_MEMBER: return "no such member is known: its record may not have come yet";
    case TINES_REMOVED: return "that member, or this one, has been removed from the fleet";
    case TINES_ROSTER_FULL:
        return "the roster is full: flash the present tines_identity.h from the fleet's folder";
    case TINES_UNREADABLE: return "this mail cannot be read here: it is a file, or was sealed to other keys";
    case TINES_FORGOTTEN: return "this mail is older than what the node remembers: send it again";
    default: return UNKNOWN;
    }
}
#endif

const char *tines_status_text(tines_status status) {
    switch (status) {
    case TINES_OK: return "ok";
    case TINES_NOT_FOUND: return "not found";
    case TINES_INVALID:
        return "an argument is missing or out of range: each limit is from 1 to its TINES_MAX_";
    case TINES_TOO_LARGE: return "too large: keep a topic within 64 bytes and a payload within 1024";
    case TINES_STORE_FULL: return "the store is full: trim it, or finish with mail in the inbox";
    case TINES_STORE_FAILED: return "the store could not be read or written: check the medium";
    case TINES_NOT_DURABLE: return "this store is not durable: use one that is, to carry mail for others";
    case TINES_BUSY: return "the link is busy: try again later";
    case TINES_SEND_FAILED: return "the link lost the frame: it will be sent again";
    case TINES_WRONG_BUILD:
        return "tines was built with other TINES_ options: define the same ones everywhere";
#if TINES_KEYS
    default: return keyed_text(status);
#endif
    }
    return UNKNOWN;
}
