/* The codecs of firmware/post, as commands of the replayer. */
#include <string.h>

#include "post.h"
#include "text.h"

extern tines_node node;

static tn_view observation(void) {
    tn_view view;
    if (!tn_decode_observation(octets(), &view)) give_up("an observation is malformed");
    return view;
}

static void letter(void) {
    tn_letter it;
    tines_bytes text = octets();
    if (!tn_read_letter(text.size > 0 ? text : TINES_TEXT(""), &it)) return;
    uint8_t again[TN_MAX_LETTER];
    say("letter");
    say_number(it.flags);
    say_octets(it.follows_stream, it.follows_stream ? TN_STREAM_SIZE : 0);
    say_number(it.follows_number);
    say_number(it.follows_life_ms);
    say_octets(it.topic.data, it.topic.size);
    say_octets(it.value.data, it.value.size);
    say_octets(again, (size_t)(tn_put_letter(again, &it) - again));
}

static void seal(void) {
    uint8_t sealed[TN_MAX_LETTER + TN_SEALING];
    tines_bytes key = octets(), random = octets();
    tines_id observer = id_word(), to = id_word();
    tn_binding binding = {&observer, &to, key.data, octets()};
    tines_bytes text = octets();
    tn_put(sealed + TN_KEY_SIZE, text.data, text.size);
    if (!tn_hpke(sealed, text.size, random.data, &binding, false)) return;
    say("sealed");
    say_octets(sealed, text.size + TN_SEALING);
}

static void slip(void) {
    tn_view view = observation();
    tn_envelope envelope;
    uint8_t marks[TN_PAGE];
    tn_slip it = {.marks = marks};
    if (!tn_read_envelope(&view, &envelope) || !tn_read_slip(&envelope, &it)) {
        say("no slip");
        return;
    }
    say("slip");
    say_number(envelope.part);
    say_id(it.board);
    say_octets(it.stream, TN_STREAM_SIZE);
    say_number(it.page);
    for (uint64_t at = 0, number = it.page * TN_PAGE - 1; at < TN_PAGE + 2; at++, number++) {
        if (!tn_slip_mark(&it, (uint32_t)number)) continue;
        say_number(number);
        say_number(tn_slip_mark(&it, (uint32_t)number));
    }
}

static void rises(void) {
    uint32_t from = (uint32_t)number(), to = (uint32_t)number();
    say(from == to || tn_mark_rises(from, to) ? "yes" : "no");
}

/* The vectors of envelopes are not signed, so this goes round the judge. */
static void take(void) {
    tn_view view = observation();
    tines_id id;
    tn_identify(&view, &id);
    if (view.to) node.config.id = *view.to;
    say("taken");
    say_number(view.to ? tn_post_take(&node, &view, &id) : TINES_INVALID);
}

static void serial(void) { node.keys.serial = (uint32_t)number(); }

bool run_codec_command(const char *name) {
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {{"letter", letter}, {"seal", seal}, {"slip", slip},
                    {"rises", rises},   {"take", take}, {"serial", serial}};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(name, commands[i].name) != 0) continue;
        commands[i].run();
        return true;
    }
    return false;
}
