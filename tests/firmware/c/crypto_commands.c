/* Commands for replay.c that call firmware/crypto, and decode a Time. A message goes in as two parts. */
#include <string.h>

#include "../keys/inner.h"
#include "text.h"

static uint8_t out[MAX_LINE / 2 + TN_TAG_SIZE];
static tines_bytes parts[2];

static void take_parts(void) {
    parts[0] = octets();
    parts[1] = octets();
}

static void say_out(bool is_good, size_t size) {
    say(is_good ? "good" : "bad");
    say_octets(out, size);
}

static void hash(const char *name) {
    size_t size = (size_t)number();
    tines_bytes key = octets();
    take_parts();
    if (strcmp(name, "sha256") == 0) tn_sha256(out, parts, 2);
    if (strcmp(name, "hmac") == 0) tn_hmac(out, key.data, parts, 2);
    if (strcmp(name, "expand") == 0) tn_hkdf_expand(out, size, key.data, parts, 2);
    if (strcmp(name, "blake2s") == 0) {
        tn_hash state;
        tn_hash_start_keyed(&state, key.data, key.size, (const char *)parts[0].data);
        tn_hash_bytes(&state, parts[1].data, parts[1].size);
        tn_hash_output(&state, out, size);
    }
    say_out(true, size);
}

static void seal_or_unseal(bool seals) {
    tines_bytes key = octets(), nonce = octets(), associated = octets(), text = octets();
    tn_sealing sealing = {key.data, associated, {0}};
    tn_put(sealing.nonce, nonce.data, TN_NONCE_SIZE);
    tn_put(out, text.data, text.size);
    if (seals) tn_seal(&sealing, out, text.size);
    size_t size = seals ? text.size + TN_TAG_SIZE : text.size - TN_TAG_SIZE;
    say_out(seals || tn_unseal(&sealing, out, size), size);
}

static void sign(void) {
    tines_bytes key = octets();
    take_parts();
    tn_ed25519_public(out, key.data);
    tn_ed25519_sign(out + TN_KEY_SIZE, key.data, out, parts, 2);
    say_out(true, TN_KEY_SIZE + TN_SIGNATURE_SIZE);
}

static void check(void) {
    tines_bytes key = octets(), signature = octets();
    take_parts();
    say_out(tn_ed25519_check(signature.data, key.data, parts, 2), 0);
}

static void exchange(void) {
    take_parts();
    tn_x25519_public(out, parts[0].data);
    say_out(tn_x25519(out + TN_KEY_SIZE, parts[0].data, parts[1].data), 2 * TN_KEY_SIZE);
}

static void compare(void) {
    take_parts();
    say_out(tn_same_secret(parts[0].data, parts[1].data, parts[0].size), 0);
}

static void decode_time(void) {
    tn_time_frame time;
    if (!tn_decode_time(octets(), &time)) return;
    say("time");
    say_id(time.from);
    say_number((unsigned)time.asks | (unsigned)time.is_behind << 1);
    say_number(time.fleet_ms);
    say_octets(time.boot, 4);
    say_number(time.boot_ms);
    say_option(time.has_wall, time.wall_ms);
}

bool run_codec_command(const char *name) {
    if (strcmp(name, "hash") == 0)
        hash(word());
    else if (strcmp(name, "seal") == 0)
        seal_or_unseal(true);
    else if (strcmp(name, "unseal") == 0)
        seal_or_unseal(false);
    else if (strcmp(name, "ed_sign") == 0)
        sign();
    else if (strcmp(name, "ed_check") == 0)
        check();
    else if (strcmp(name, "x25519") == 0)
        exchange();
    else if (strcmp(name, "same") == 0)
        compare();
    else if (strcmp(name, "decode") == 0)
        decode_time();
    else
        return false;
    return true;
}
