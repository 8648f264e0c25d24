/* One node, whose peers are played by the test. Each file beside this one is a suite of rules. */
#ifndef BENCH_H
#define BENCH_H

#include <string.h>

#include "faulty_store.h"
#include "wire.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define RUN(rule) (begin(), rule(), passed(#rule))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ANY TINES_NONE
#define SAME(a, b) (memcmp(&(a), &(b), sizeof(tines_id)) == 0)

/* The defaults, as docs/protocol.md and tines.h give them. */
enum {
    RETRY = 500,
    SUMMARY = 2000,
    DIGEST = 5000,
    BACKOFF = 30000,
    QUICK = 4,
    LISTEN = 200,
    PATIENCE = 2500
};
enum { NOTICE = 99 }; /* the tag under which the bench files one */

extern const tines_id me, peer, other;
extern tines_config config;
extern tines_node node;
extern tines_ram_store ram;
extern tines_store store;
extern faulty_store faulty;
extern tines_observation got;
extern uint64_t now;

extern struct link {
    const tines_id *from; /* of the frames that the test makes */
    tines_addr addr;
    size_t mtu;
    uint64_t held_ms;
    bool is_busy;
    tines_link_wait asked; /* what the node last gave to `waiting` */
} link;

void fail(const char *file, int line, const char *condition);
void passed(const char *rule);

/* An empty store, the default configuration with a firmware's tables, and a node that has booted. */
void begin(void);
void boot(void);

/* Store calls fail, starting with the one that is `call` from now. */
void fail_from(uint32_t call, uint32_t faults);
bool was_spared(void);

/* These poll just when tines_next_poll asks, and forget what was sent before. So do all that tell the node.
 */
void settle(void);
void pass(uint64_t ms);

/* What has been sent since. */
size_t sent(int tag);
size_t sent_in_all(void);
const tn_frame *nth(int tag, size_t index);
#define first(tag) nth(tag, 0)
size_t polls(void);

/* Time passes until a frame with this tag goes. Returns how long that took, or ANY after `most` ms. */
uint64_t wait_for(int tag, uint64_t most);

void happen(tines_link_kind kind);
uint8_t *frame_of(tn_tag tag);
void queue_frame(const uint8_t *end);
void hear(const uint8_t *end);
void hear_summary(size_t size, uint8_t fill);
#define hear_hello() hear_summary(1, 0xFF)
void hear_ack(const tines_id *id);

/* A fact or mail that nobody has seen yet. */
tn_view made_by(const tines_id *observer, const char *topic);
tn_view mail_for(const tines_id *to, uint64_t lifetime_ms);
tines_id id_of(tn_view *view);
tines_id hear_obs(tn_view view);

tines_id observe(const char *topic);
tines_id post(const tines_id *to, uint64_t lifetime_ms);
size_t trim(uint64_t keep_per_topic, uint64_t max_age_ms, uint64_t max_facts);

/* 0 if it is not in the store. */
int state_of(tines_id id);
size_t records_in(tines_state state);

/* Takes all events, and counts those of this kind. `last` may be NULL. */
size_t events(tines_event_kind kind, tines_event *last);

#if TINES_SYNC
/* Of a peer that has one fact which the node lacks, and keeps this much. */
void hear_digest(uint32_t nonce, uint64_t room, uint64_t max_age_ms, uint64_t keep_per_topic);
void hear_digest_in_step(uint32_t nonce);
void hear_answer(uint32_t token, uint8_t bits);
void hear_offer(uint32_t token, const tines_id *ids, size_t count);
#endif

void calls(void), faults(void), room(void), sleeping(void), greeting(void), asking(void), answering(void),
    sessions(void);

#endif
