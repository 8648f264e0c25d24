/* Fleet time, and how long the board was off. docs/time.md has the rules.
 *
 * The store's clock stops when the board does. A peer's boot clock does not, so the board remembers how far
 * that was ahead. If it is further ahead at the next meeting, the difference is a gap, and the store's clock
 * skips it. The offset and the fleet time's lead are then what they were before, so a board that wakes and
 * meets the same robot has nothing new to save.
 *
 * The note is 01 ‖ flags: u8 ‖ lead ‖ disputed_lead ‖ disputed_by, and then for each sighting
 * peer ‖ boot ‖ offset ‖ gap_at + 1. Numbers are varints, modulo 2^64. */
#include "inner.h"

#define NOTE_FORMAT 1
#define MAX_NOTE (2 + 24 + TINES_SIGHTINGS * 28)
enum { IS_BEHIND = 1, HAS_MET = 2, MISSES_TIME = 4 };

#define ORIGIN_MS ((uint64_t)1 << 38) /* as a robot's */
#define CALENDAR_MS 1577836800000u    /* the start of 2020: a time before it was only counted */
#define CEILING_MS (TN_LAST_STAMP / 2)
#define YEAR_MS 31622400000u
#define CLOSE_MS 3600000u
#define WORTH_SAVING_MS 1000u

/* Skipping a gap rewrites what was stored since it began. A board that times its own sleep lets the error
 * mount up first. */
#define LEAST_GAP_MS 1000u
#define MOST_ERROR_MS 30000u

static bool is_negative(uint64_t difference) { return difference > INT64_MAX; }

static uint64_t distance(uint64_t a, uint64_t b) { return is_negative(a - b) ? b - a : a - b; }

static void take_raw(tn_reader *reader, uint8_t *out) {
    const uint8_t *bytes = tn_take(reader, TN_PRINT);
    if (bytes) memcpy(out, bytes, TN_PRINT);
}

static bool parse_clocks(tines_bytes note, tines_clocks *clocks) {
    tn_reader reader = tn_reader_of(note);
    bool is_known = tn_take_byte(&reader) == NOTE_FORMAT;
    uint8_t flags = tn_take_byte(&reader);
    clocks->is_behind = flags & IS_BEHIND;
    clocks->has_met = flags & HAS_MET;
    clocks->misses_time = flags & MISSES_TIME;
    clocks->lead = tn_take_u64(&reader);
    clocks->disputed_lead = tn_take_u64(&reader);
    take_raw(&reader, clocks->disputed_by);
    for (clocks->sighting_count = 0; clocks->sighting_count < TINES_SIGHTINGS && reader.taken < note.size;) {
        tines_sighting *sighting = &clocks->sightings[clocks->sighting_count++];
        take_raw(&reader, sighting->peer);
        take_raw(&reader, sighting->boot);
        sighting->offset = tn_take_u64(&reader);
        sighting->gap_at = tn_take_u64(&reader) - 1;
    }
    return is_known && !reader.bad;
}

tines_status tn_open_clocks(tines_node *node) {
    tines_time *time = &node->keys.time;
    tines_clocks *clocks = &time->clocks;
    uint8_t note[MAX_NOTE];
    if (!parse_clocks(tines_bytes_of(note, tn_load_note(node, TN_NOTE_CLOCKS, note, sizeof note)), clocks))
        *clocks = (tines_clocks){.lead = ORIGIN_MS, .is_behind = true, .misses_time = true};

    /* A reset takes a millisecond, and that parts this boot's records from the last one's. */
    if (node->now < INT64_MAX) node->now++;
    time->woke_at = node->now;
    for (size_t i = 0; i < clocks->sighting_count; i++)
        if (clocks->sightings[i].gap_at == TINES_NONE) clocks->sightings[i].gap_at = time->woke_at;
    time->holds_old_mail = clocks->sighting_count > 0 && !time->was_told;
    time->is_unsaved = true;
    return tn_outcome(node, TINES_OK);
}

bool tn_is_behind(const tines_node *node) {
    const tines_time *time = &node->keys.time;
    return !time->has_caught_up && (time->clocks.is_behind || !time->was_told);
}

/* A fleet with no synchronised clock is behind for good. A board that is told each sleep has no more to learn
 * from it than it has, and would write each reading twice for nothing. */
bool tn_awaits_time(const tines_node *node) {
    const tines_time *time = &node->keys.time;
    return tn_is_behind(node) && (time->clocks.misses_time || !time->was_told) && !tn_is_in_company(node);
}

static size_t encode_clocks(const tines_node *node, uint64_t lead, uint8_t note[MAX_NOTE]) {
    const tines_time *time = &node->keys.time;
    const tines_clocks *clocks = &time->clocks;
    /* A board that is never told is saved as behind, so that this need not change twice in each wake. */
    unsigned flags = (tn_is_behind(node) ? IS_BEHIND : 0u) | (clocks->misses_time ? MISSES_TIME : 0u);
    if (!time->was_told) flags = IS_BEHIND | MISSES_TIME;
    note[0] = NOTE_FORMAT;
    note[1] = (uint8_t)(flags | (clocks->has_met ? HAS_MET : 0u));
    uint8_t *out = tn_put_varint(tn_put_varint(note + 2, lead), clocks->disputed_lead);
    out = tn_put(out, clocks->disputed_by, TN_PRINT);
    for (const tines_sighting *one = clocks->sightings; one < clocks->sightings + clocks->sighting_count;
         one++) {
        /* Until mail or a new sighting has come after this gap, the next start will do as well. */
        bool can_wait = one->gap_at == time->woke_at && !time->must_save_gap;
        out = tn_put_varint(tn_put(tn_put(out, one->peer, TN_PRINT), one->boot, TN_PRINT), one->offset);
        out = tn_put_varint(out, can_wait ? 0 : one->gap_at + 1);
    }
    return (size_t)(out - note);
}

void tn_save_clocks(tines_node *node) {
    tines_time *time = &node->keys.time;
    if (!time->is_unsaved) return;
    uint8_t saved[MAX_NOTE], note[MAX_NOTE];
    size_t saved_size = tn_load_note(node, TN_NOTE_CLOCKS, saved, sizeof saved);
    tn_reader reader = tn_reader_of(tines_bytes_of(saved, saved_size));
    tn_take(&reader, 2);
    uint64_t lead = tn_take_u64(&reader);
    if (distance(lead, time->clocks.lead) >= WORTH_SAVING_MS) lead = time->clocks.lead;

    size_t size = encode_clocks(node, lead, note);
    bool is_same = size == saved_size && memcmp(note, saved, size) == 0;
    time->is_unsaved = !is_same && tn_save_note(node, TN_NOTE_CLOCKS, note, size) != TINES_OK;
}

void tn_note_new_mail(tines_node *node) {
    tines_time *time = &node->keys.time;
    time->is_unsaved |= !time->must_save_gap;
    time->must_save_gap = true;
    tn_save_clocks(node);
}

static void forget_sighting(tines_clocks *clocks, size_t at) {
    uint32_t count = clocks->sighting_count;
    TN_CUT(clocks->sightings, count, at, 1);
    clocks->sighting_count = (uint8_t)count;
}

/* Remember this peer's boot clock. If it was remembered already, returns what ours has missed since. */
static tn_gap sight(tines_node *node, const tn_time_frame *frame) {
    tines_clocks *clocks = &node->keys.time.clocks;
    tn_gap gap = {TINES_NONE, 0};
    tines_sighting seen = {.offset = frame->boot_ms - node->now, .gap_at = TINES_NONE};
    memcpy(seen.peer, frame->from, TN_PRINT);
    memcpy(seen.boot, frame->boot, TN_PRINT);
    for (size_t i = clocks->sighting_count; i-- > 0;) {
        tines_sighting *last = &clocks->sightings[i];
        if (memcmp(last->peer, seen.peer, TN_PRINT) != 0) continue;
        uint64_t missed = seen.offset - last->offset;
        if (memcmp(last->boot, seen.boot, TN_PRINT) == 0 && distance(missed, 0) <= YEAR_MS) {
            gap = (tn_gap){last->gap_at, missed};
            /* With no reset in between, or ours ahead, it is drift. Too much of that starts afresh. */
            bool is_gap = !is_negative(missed) && last->gap_at != TINES_NONE;
            if (is_gap || distance(missed, 0) < MOST_ERROR_MS) {
                last->gap_at = TINES_NONE;
                return gap;
            }
        }
        forget_sighting(clocks, i);
    }
    if (clocks->sighting_count == TINES_SIGHTINGS) forget_sighting(clocks, 0);
    clocks->sightings[clocks->sighting_count++] = seen;
    node->keys.time.must_save_gap = true;
    return gap;
}

/* Other sightings from before the gap are now right too. One from within it would count part of it again. */
static void skip(tines_node *node, tn_gap gap, const tines_id *witness) {
    tines_time *time = &node->keys.time;
    tines_clocks *clocks = &time->clocks;
    for (size_t i = clocks->sighting_count; i-- > 0;) {
        tines_sighting *other = &clocks->sightings[i];
        if (memcmp(other->peer, witness, TN_PRINT) == 0 || other->gap_at < gap.at) continue;
        if (other->gap_at == gap.at)
            other->gap_at = TINES_NONE;
        else
            forget_sighting(clocks, i);
    }
    tn_skip_time(node, gap.ms);
    time->woke_at += gap.ms;
}

/* One clock is followed as far as the board could honestly be behind. Further takes a second. */
static bool may_follow(tines_node *node, const tn_time_frame *frame, uint64_t fleet_ms) {
    tines_clocks *clocks = &node->keys.time.clocks;
    uint64_t lead = frame->fleet_ms - node->now;
    bool is_same_source = memcmp(clocks->disputed_by, frame->from, TN_PRINT) == 0;
    bool is_seconded =
        clocks->disputed_lead != 0 && !is_same_source && distance(lead, clocks->disputed_lead) <= YEAR_MS;
    if (frame->fleet_ms > CEILING_MS) return false;
    if (fleet_ms < CALENDAR_MS || frame->fleet_ms <= fleet_ms + YEAR_MS || is_seconded) {
        if (is_seconded || is_same_source) clocks->disputed_lead = 0;
        return true;
    }
    if (!is_same_source || distance(lead, clocks->disputed_lead) > CLOSE_MS) clocks->disputed_lead = lead;
    memcpy(clocks->disputed_by, frame->from, TN_PRINT);
    return false;
}

tn_gap tn_compare_clocks(tines_node *node, const tn_time_frame *frame) {
    tines_time *time = &node->keys.time;
    uint64_t fleet_ms = tn_fleet_ms(node);
    tn_gap gap = sight(node, frame);
    if (is_negative(gap.ms)) {
        /* A sleep timer that runs fast must not carry fleet time ahead for good. */
        if (time->rests_on_told && frame->fleet_ms < fleet_ms && !frame->is_behind)
            fleet_ms -= TN_MIN(0 - gap.ms, fleet_ms - frame->fleet_ms);
        gap.ms = 0;
    }
    if (gap.at == TINES_NONE || gap.ms < (time->was_told ? MOST_ERROR_MS : LEAST_GAP_MS)) gap.ms = 0;
    if (gap.ms > 0) skip(node, gap, frame->from);

    if (may_follow(node, frame, fleet_ms)) {
        if (frame->fleet_ms > fleet_ms) fleet_ms = frame->fleet_ms;
        time->has_caught_up |= !frame->is_behind && fleet_ms - frame->fleet_ms <= CLOSE_MS;
    }
    time->clocks.lead = fleet_ms - node->now;
    time->clocks.has_met = time->is_unsaved = true;
    time->clocks.misses_time = time->rests_on_told = false;
    return gap;
}

bool tn_time_is_settled(const tines_node *node, const tines_contact *contact) {
    if (contact->keys.has_told_time) return true;
    if (contact->notice.heard && !tn_speaks(node, contact, TN_FEATURE_TIME)) return true;
    return contact->identified && node->now - contact->opened >= TN_TIME_WAIT_MS;
}

bool tn_is_in_company(const tines_node *node) {
    for (uint32_t i = 0; i < node->contact_count; i++)
        if (tn_time_is_settled(node, node->rotation[i])) return true;
    return false;
}
