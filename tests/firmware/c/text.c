#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *rest;
static char said[1 << 18];
static size_t said_size;

void give_up(const char *why) {
    fprintf(stderr, "cannot replay: %s\n", why);
    exit(2);
}

void start_command(char *line) {
    rest = line;
    said_size = 0;
}

static char *next_word(void) {
    char *start = rest;
    if (!*start) give_up("a word is missing");
    rest += strcspn(rest, " ");
    if (*rest) *rest++ = '\0';
    return start;
}

const char *word(void) { return next_word(); }

uint64_t number(void) {
    const char *text = word();
    return *text == '-' ? TINES_NONE : strtoull(text, NULL, 10);
}

static int nibble(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

tines_bytes octets(void) {
    char *text = next_word();
    size_t size = strlen(text) / 2;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)text)[i] = (uint8_t)(nibble(text[2 * i]) << 4 | nibble(text[2 * i + 1]));
    return tines_bytes_of(size > 0 ? text : NULL, size);
}

tines_id id_word(void) {
    tines_bytes bytes = octets();
    tines_id id;
    if (bytes.size != sizeof id) give_up("an id is not 16 bytes");
    memcpy(&id, bytes.data, sizeof id);
    return id;
}

static void put(char c) {
    if (said_size + 1 == sizeof said) give_up("too much output");
    said[said_size++] = c;
}

static void put_text(char separator, const char *text) {
    put(separator);
    while (*text) put(*text++);
}

void say(const char *first_word) { put_text('\n', first_word); }

void say_word(const char *text) { put_text(' ', text); }

void say_number(uint64_t value) {
    char digits[21];
    snprintf(digits, sizeof digits, "%llu", (unsigned long long)value);
    say_word(digits);
}

void say_option(bool given, uint64_t value) {
    if (given)
        say_number(value);
    else
        say_word("-");
}

void say_octets(const void *bytes, size_t size) {
    say_word(size > 0 ? "" : "-");
    for (const uint8_t *byte = bytes; size > 0; byte++, size--) {
        put("0123456789abcdef"[*byte >> 4]);
        put("0123456789abcdef"[*byte & 15]);
    }
}

void say_id(const tines_id *id) { say_octets(id, id ? sizeof *id : 0); }

const char *output(void) {
    said[said_size] = '\0';
    return said;
}
