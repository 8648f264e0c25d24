/* The radio as a transport. Each poll runs the timers, hands over one thing that has been heard if there is
 * one, and otherwise sends a packet if it is our turn.
 *
 * A node sends one frame a poll. So a reply waits for a lull, in which the node has been polled and has had
 * nothing more to say. Its acks, and whatever the program did about the mail, then share that reply. */
#include "radio.h"

#define READS_PER_POLL 64 /* so that a stream of noise cannot hold the caller */
#define LULL_POLLS 2
#define LONGEST_STREAK 16 /* of our own packets, before others get a chance */
#define RECORD_TRIES 10
#define HANDSHAKE_REPLIES 32 /* a handshake ends this many waits for a reply after its last greeting */
#define ASK_AFTER_MS 120000
#define LEAF_GONE_MS 300000
#define LONGEST_HELLO_MS 60000
#define PATIENCE_ALONE 12 /* in waits for a reply: time for a few Hellos */
#define PATIENCE_IN_COMPANY 60
#define LONGEST_STEP_MS 0x40000000u
#define LONGEST_SLEEP_MS 1000 /* which serves all the slow timers */

/* ---- Time ------------------------------------------------------------------------------------ */

/* It has its identity, and has not been removed. */
static bool has_standing(const tines_radio *radio) {
    return tn_keyed(radio->node) && tn_standing(radio->node) == TINES_OK;
}

static void start(tines_radio *radio) {
    uint8_t random[8];
    tn_random(radio->node, random, sizeof random);
    radio->instance = tr_most((uint32_t)le_get(random, 4), 1);
    tr_start_turns(&radio->turns, (uint32_t)le_get(random + 4, 4));
}

static bool has_timed_out(const tines_radio *radio, const tines_radio_slot *slot) {
    if (slot->phase != TR_LIVE) return slot->silent_ms > HANDSHAKE_REPLIES * radio->turns.reply_ms;
    return slot->is_leaf && slot->silent_ms >= LEAF_GONE_MS;
}

static void pass_time(tines_radio *radio) {
    uint64_t now = radio->uart.now(radio->uart.context);
    uint32_t ms = now > radio->now ? (uint32_t)TN_MIN(now - radio->now, LONGEST_STEP_MS) : 0;
    radio->now = now;
    radio->hello_ms = tr_less(radio->hello_ms, tr_pass_time(&radio->turns, ms));
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase == TR_FREE) continue;
        slot->silent_ms = TN_MIN(slot->silent_ms + ms, LONGEST_STEP_MS);
        if (slot->phase == TR_LIVE && !slot->is_leaf && slot->silent_ms >= ASK_AFTER_MS)
            slot->must_ask = true;
        if (has_timed_out(radio, slot)) tr_end(radio, slot);
    }
}

static void heed_roster(tines_radio *radio) {
    if (radio->roster_changes == tn_roster_changes(radio->node)) return;
    radio->roster_changes = tn_roster_changes(radio->node);
    TR_EACH_SLOT(radio, slot) {
        tn_admitted peer = {slot->peer, slot->serial};
        if (slot->phase >= TR_ACCEPTED && !tn_still_admitted(radio->node, &peer)) tr_end(radio, slot);
    }
}

/* ---- Listening ------------------------------------------------------------------------------- */

static int hear_packet(tines_radio *radio, uint8_t *packet, size_t size) {
    int kind = packet[0] & TR_KIND;
    radio->floor = NULL;
    tr_note_heard(&radio->turns, packet[0]);
    if (kind < TR_HELLO || kind > TR_BROADCAST) return TINES_RADIO_VERSION;
    return kind <= TR_ACCEPT ? tr_hear_greeting(radio, packet, size) : tr_hear_record(radio, packet, size);
}

/* Up to the end of the next packet. Returns false if there is none yet. */
static bool listen(tines_radio *radio, int *reads) {
    tines_radio_line *line = &radio->line;
    for (;;) {
        if (line->input_at == line->input_size) {
            if (*reads == 0) return false;
            size_t size = radio->uart.read(radio->uart.context, line->input, sizeof line->input);
            if (size == 0) return false;
            --*reads;
            line->input_at = 0;
            line->input_size = (uint8_t)TN_MIN(size, sizeof line->input);
        }
        tr_heard heard = tr_take_byte(line, line->input[line->input_at++]);
        if (heard == TR_PACKET) {
            int outcome = hear_packet(radio, line->packet, line->end);
            if (outcome != TR_TAKEN) radio->dropped[outcome]++;
            if (radio->floor) radio->lull = LULL_POLLS;
            return true;
        }
        if (heard == TR_NOISE) radio->dropped[TINES_RADIO_NOISE]++;
        if (heard == TR_NOISE || tr_is_midway(line)) tr_note_noise(&radio->turns);
    }
}

static bool take_slot(uint32_t *slots, tines_link_event *event, tines_link_kind kind) {
    if (*slots == 0) return false;
    uint32_t place = 0;
    while (!(*slots >> place & 1)) place++;
    *slots &= *slots - 1;
    event->kind = kind;
    event->addr = place;
    return true;
}

static bool take_frame(tines_radio *radio, tines_link_event *event) {
    for (tines_radio_slot *slot; (slot = radio->bringing) != NULL && radio->chunk_at < radio->chunk_end;) {
        tr_item item = tr_take_item_byte(&slot->as.stream, radio->line.packet[radio->chunk_at++]);
        if (item == TR_BAD_LENGTH) tr_end(radio, slot);
        if (item != TR_FRAME) continue;
        event->kind = TINES_LINK_FRAME;
        event->addr = (tines_addr)(slot - radio->slots);
        event->frame = tr_frame(&slot->as.stream, &slot->peer);
        event->held_ms = radio->held_ms;
        return true;
    }
    radio->bringing = NULL;
    return false;
}

static bool take_event(tines_radio *radio, tines_link_event *event) {
    heed_roster(radio);
    memset(event, 0, sizeof *event);
    if (take_slot(&radio->lost, event, TINES_LINK_LOST)) return true;
    if (take_slot(&radio->found, event, TINES_LINK_SESSION)) {
        event->frame = tines_bytes_of(&radio->slots[event->addr].peer, sizeof(tines_id));
        return true;
    }
    return take_frame(radio, event) || take_slot(&radio->lost, event, TINES_LINK_LOST);
}

/* ---- Speaking -------------------------------------------------------------------------------- */

static bool has_something_to_say(const tines_radio *radio, const tines_radio_slot *slot) {
    if (slot->phase == TR_OPENING) return slot->tries < TR_OPEN_TRIES;
    return slot->phase == TR_LIVE && (radio->is_closing || slot->must_ask || slot->as.stream.out_size > 0);
}

/* A leaf with an Accept under way waits for the Open's repeat, or for its `hello_ms`. */
static bool seeks_peers(const tines_radio *radio) {
    return !radio->is_closing && !tr_stalest_if_full((tines_radio *)radio);
}

/* The wait counts only quiet air, since a robot needs that to reply. */
static void put_off_hello(tines_radio *radio) {
    tines_radio_turns *turns = &radio->turns;
    uint32_t first_ms = turns->reply_ms + 2 * turns->slot_ms;
    uint32_t wait_ms = first_ms << radio->hellos / 2;
    if (wait_ms < tr_most(LONGEST_HELLO_MS, 8 * first_ms)) radio->hellos++;
    radio->hello_ms = wait_ms + tr_up_to(turns, wait_ms);
}

static size_t put_reply(tines_radio *radio, tines_radio_slot *slot) {
    if (!tr_can_afford(&radio->turns, false)) return 0;
    if (slot->phase == TR_ACCEPTED) {
        put_off_hello(radio);
        return tr_put_handshake(radio, slot);
    }
    if (radio->is_closing) return tr_put_bye(radio, slot);
    bool asks = has_something_to_say(radio, slot) && slot->tries < RECORD_TRIES &&
                radio->streak < LONGEST_STREAK && tr_can_afford(&radio->turns, true);
    return asks || radio->owes_reply ? tr_put_record(radio, slot, asks) : 0;
}

static size_t put_call(tines_radio *radio) {
    for (size_t tried = 0; tried < TINES_RADIO_SLOTS; tried++) {
        if (++radio->last_slot == TINES_RADIO_SLOTS) radio->last_slot = 0;
        tines_radio_slot *slot = &radio->slots[radio->last_slot];
        if (!has_something_to_say(radio, slot)) continue;
        if (slot->phase == TR_OPENING) return tr_put_handshake(radio, slot);
        if (radio->is_closing) return tr_put_bye(radio, slot);
        if (slot->tries < RECORD_TRIES) return tr_put_record(radio, slot, true);
        tr_end(radio, slot);
    }
    if (radio->hello_ms > 0 || !seeks_peers(radio)) return 0;
    put_off_hello(radio);
    return tr_put_hello(radio);
}

static void speak(tines_radio *radio) {
    size_t size = radio->floor ? put_reply(radio, radio->floor) : 0;
    radio->floor = NULL;
    if (size == 0 && tr_wait_ms(&radio->turns) == 0) {
        size = put_call(radio);
        radio->streak = 0;
    }
    if (size == 0) return;
    if (radio->streak < LONGEST_STREAK) radio->streak++;
    tr_note_sent(&radio->turns, &radio->config, radio->line.sent[0], (uint32_t)size);
    tr_write(&radio->line, size, tr_segments(&radio->config, (uint32_t)size));
    tr_drain(&radio->line, &radio->uart);
}

/* ---- The callbacks --------------------------------------------------------------------------- */

static bool radio_poll(void *context, tines_link_event *event) {
    tines_radio *radio = context;
    pass_time(radio);
    if (!has_standing(radio)) {
        TR_EACH_SLOT(radio, slot) tr_end(radio, slot);
        return take_event(radio, event);
    }
    if (radio->instance == 0) start(radio);
    bool is_drained = tr_drain(&radio->line, &radio->uart);

    int reads = READS_PER_POLL;
    do {
        if (take_event(radio, event)) {
            radio->lull = LULL_POLLS;
            return true;
        }
    } while (listen(radio, &reads));

    if (radio->lull > 0) {
        radio->lull--;
    } else if (is_drained) {
        pass_time(radio); /* a key exchange may have taken long */
        speak(radio);
    }
    return false;
}

static tines_status radio_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    tines_radio *radio = context;
    heed_roster(radio);
    if (addr >= TINES_RADIO_SLOTS || size < TN_HEADER_SIZE || size > TINES_RADIO_MTU)
        return TINES_SEND_FAILED;
    tines_radio_slot *slot = &radio->slots[addr];
    if (slot->phase != TR_LIVE) return TINES_SEND_FAILED;
    /* Until the node has heard of a new peer, its frames are meant for the old one. */
    if (radio->found & tr_bit(radio, slot) || !tr_queue(&slot->as.stream, frame, size, (uint32_t)radio->now))
        return TINES_BUSY;
    radio->lull = LULL_POLLS;
    return TINES_OK;
}

static size_t radio_mtu(void *context, tines_addr addr) {
    (void)context;
    (void)addr;
    return TINES_RADIO_MTU;
}

static bool is_busy(const tines_radio *radio, const tines_radio_slot *slot) {
    if (slot->phase != TR_LIVE) return false;
    const tines_radio_stream *stream = &slot->as.stream;
    return stream->out_size > 0 || stream->length_bytes > 0 || slot->has_more || radio->bringing == slot;
}

/* A peer says all that it has in its turn, so a session that is not busy needs no listening. */
static void radio_waiting(void *context, tines_link_wait *wait) {
    const tines_radio *radio = context;
    bool has_company = radio->turns.crowd != 0;
    wait->busy = radio->found != 0;
    for (size_t i = 0; i < TINES_RADIO_SLOTS; i++) {
        wait->busy |= is_busy(radio, &radio->slots[i]);
        has_company |= radio->slots[i].phase != TR_FREE;
    }
    wait->listen_ms = wait->busy;
    uint32_t replies = has_company ? PATIENCE_IN_COMPANY : PATIENCE_ALONE;
    wait->patience_ms = tr_most(wait->patience_ms, replies * radio->turns.reply_ms);
}

/* ---- The calls ------------------------------------------------------------------------------- */

void tines_radio_config_init(tines_radio_config *config, uint32_t bit_rate) {
    *config = (tines_radio_config){
        .bit_rate = bit_rate, .baud = 9600, .packet = 200, .duty_permille = 1000, .leaf = true};
}

tines_status tines_radio_init_sized(tines_radio *radio, size_t radio_size, const tines_radio_config *config,
                                    const tines_uart *uart, tines_node *node, tines_transport *transport) {
    if (radio_size != sizeof *radio) return TINES_WRONG_BUILD;
    if (config->bit_rate < 300 || config->baud < 300 || config->packet < 48 ||
        config->packet > TINES_RADIO_PACKET || config->lead_ms > 2000 || config->duty_permille < 1 ||
        config->duty_permille > 1000 || !uart->read || !uart->write || !uart->now || !node)
        return TINES_INVALID;
    memset(radio, 0, sizeof *radio);
    radio->config = *config;
    radio->uart = *uart;
    radio->node = node;
    tr_plan_turns(&radio->turns, config);
    *transport = (tines_transport){radio, radio_poll, radio_send, radio_mtu, radio_waiting};
    return TINES_OK;
}

uint64_t tines_radio_next_poll(const tines_radio *radio) {
    const tines_radio_turns *turns = &radio->turns;
    if (!has_standing(radio)) return radio->now + LONGEST_SLEEP_MS;
    if (radio->lull > 0 || radio->lost != 0 || (radio->floor && tr_is_drained(&radio->line)))
        return radio->now;
    if (!tr_is_drained(&radio->line) || radio->instance == 0) return radio->now + 1;
    uint32_t due_ms = seeks_peers(radio) ? radio->hello_ms : LONGEST_SLEEP_MS;
    for (size_t i = 0; i < TINES_RADIO_SLOTS; i++)
        if (has_something_to_say(radio, &radio->slots[i])) due_ms = 0;
    due_ms = TN_MIN(tr_most(due_ms, tr_wait_ms(turns)), LONGEST_SLEEP_MS);
    return radio->now + (radio->is_closing && turns->gone_ms > 0 ? turns->gone_ms : due_ms);
}

void tines_radio_close(tines_radio *radio) {
    radio->is_closing = true;
    /* A Bye is a courtesy, and not worth waiting for a duty cycle. */
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase != TR_LIVE || !tr_can_afford(&radio->turns, radio->floor != slot))
            tr_end(radio, slot);
    }
}

bool tines_radio_closed(const tines_radio *radio) {
    for (size_t i = 0; i < TINES_RADIO_SLOTS; i++)
        if (radio->slots[i].phase != TR_FREE) return false;
    return radio->is_closing && (tr_is_drained(&radio->line) || !has_standing(radio)) &&
           radio->turns.gone_ms == 0;
}

void tines_radio_reopen(tines_radio *radio) {
    if (!radio->is_closing) return;
    radio->is_closing = false;
    radio->instance = radio->hello_ms = radio->hellos = radio->nonce_count = 0;
    TR_EACH_SLOT(radio, slot) tr_end(radio, slot);
}

uint32_t tines_radio_rest_ms(const tines_radio *radio) { return radio->turns.owed_ms; }
