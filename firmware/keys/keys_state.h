/* This folder's share of tines_node. None of it is API. Times are on the store's clock. */

#define TINES_SIGHTINGS 4

/* A peer's boot clock, as last heard. */
typedef struct tines_sighting {
    uint8_t peer[4], boot[4];
    uint64_t offset; /* its boot clock less ours, modulo 2^64 */
    uint64_t gap_at; /* when we first started after hearing it, or TINES_NONE if we have not */
} tines_sighting;

typedef struct tines_time {
    uint64_t lead; /* fleet time less ours, modulo 2^64 */
    uint32_t sighting_count;
    tines_sighting sightings[TINES_SIGHTINGS]; /* the latest last */
} tines_time;

typedef struct tines_keys {
    tines_bytes identity;
    const uint8_t *public_keys; /* our own three, within it */
    tines_id authority;
    uint32_t serial, changes;
    uint8_t pool[32]; /* random numbers come from it */
    uint8_t life[4];
    uint8_t standing; /* a tines_status */
    bool is_keyed;
    tines_time time;
} tines_keys;

typedef struct tines_keys_contact {
    bool is_proved; /* by a handshake. If not, it is on a wire. */
} tines_keys_contact;
