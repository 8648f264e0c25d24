/* Packets as bytes on the UART: cut into segments, each in a KISS frame. Both ways go a byte at a time, so no
 * packet is ever held with its escapes. */
#include "radio.h"

enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };
enum { HEAD = 0xA0, HEAD_MASK = 0xE0, FOLLOWS = 0x10, PLACE = 0x0F };
enum expects { EXPECTS_START, EXPECTS_PORT, EXPECTS_HEAD, EXPECTS_DATA, EXPECTS_END };

static void forget_joined(tines_radio_line *line) { line->joined = line->place = 0; }

/* A segment goes after those that are joined, even at place 0, since it may yet prove to be noise. */
static bool take_data(tines_radio_line *line, uint8_t byte) {
    if (line->end - line->joined == TINES_RADIO_PACKET) return false;
    if (line->end == TINES_RADIO_PACKET && (line->head & PLACE) == 0) {
        line->end = (uint16_t)(line->end - line->joined);
        memmove(line->packet, line->packet + line->joined, line->end);
        forget_joined(line);
    }
    if (line->end < TINES_RADIO_PACKET) line->packet[line->end] = byte;
    line->end++;
    return true;
}

static bool take_unescaped(tines_radio_line *line, uint8_t byte) {
    if (line->expects == EXPECTS_DATA) return take_data(line, byte);
    line->head = byte;
    return line->expects++ == EXPECTS_PORT ? byte == 0 : (byte & HEAD_MASK) == HEAD;
}

static tr_heard join_segment(tines_radio_line *line) {
    if ((line->head & PLACE) == 0) {
        line->end = (uint16_t)(line->end - line->joined);
        memmove(line->packet, line->packet + line->joined, line->end);
        line->place = 0;
    }
    bool fits = (line->head & PLACE) == line->place && line->end <= TINES_RADIO_PACKET;
    if (fits && line->head & FOLLOWS) {
        line->joined = line->end;
        line->place++;
        return TR_NOTHING;
    }
    forget_joined(line);
    return fits ? TR_PACKET : TR_NOISE;
}

tr_heard tr_take_byte(tines_radio_line *line, uint8_t byte) {
    uint8_t expected = line->expects;
    bool was_escaped = line->is_escaped;
    line->is_escaped = byte == ESCAPE;
    if (byte == END) {
        line->expects = EXPECTS_START;
        if (expected == EXPECTS_START) return TR_NOTHING;
        bool is_whole = expected == EXPECTS_DATA && !was_escaped && line->end > line->joined;
        return is_whole ? join_segment(line) : TR_NOISE;
    }
    if (expected == EXPECTS_END) return TR_NOTHING;
    if (expected == EXPECTS_START) {
        line->expects = EXPECTS_PORT;
        line->end = line->joined;
    }
    bool is_right;
    if (was_escaped)
        is_right = (byte == ESCAPED_END || byte == ESCAPED_ESCAPE) &&
                   take_unescaped(line, byte == ESCAPED_END ? END : ESCAPE);
    else
        is_right = byte == ESCAPE || take_unescaped(line, byte);
    if (!is_right) line->expects = EXPECTS_END;
    return TR_NOTHING;
}

bool tr_is_midway(const tines_radio_line *line) { return line->expects != EXPECTS_START || line->joined > 0; }

void tr_write(tines_radio_line *line, size_t size, uint32_t segments) {
    line->sent_at = line->segment = 0;
    line->sent_size = (uint16_t)size;
    line->segments = (uint8_t)segments;
}

/* Segments are of about one size, since a KISS modem may drop a very short frame. */
static void fill_output(tines_radio_line *line) {
    uint8_t *out = line->output;
    uint32_t each = (line->sent_size - 1u) / line->segments + 1;
    uint32_t segment_end = TN_MIN((line->segment + 1u) * each, line->sent_size);
    if (!line->is_in_segment) {
        *out++ = END;
        *out++ = 0;
        *out++ = (uint8_t)(HEAD + line->segment + (segment_end < line->sent_size ? FOLLOWS : 0));
    }
    while (line->sent_at < segment_end && out + 3 <= line->output + sizeof line->output) {
        uint8_t byte = line->sent[line->sent_at++];
        if (byte == END || byte == ESCAPE) {
            *out++ = ESCAPE;
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        *out++ = byte;
    }
    line->is_in_segment = line->sent_at < segment_end;
    if (!line->is_in_segment) {
        *out++ = END;
        line->segment++;
    }
    line->output_at = 0;
    line->output_size = (uint8_t)(out - line->output);
}

bool tr_is_drained(const tines_radio_line *line) {
    return line->output_at == line->output_size && line->segment == line->segments;
}

bool tr_drain(tines_radio_line *line, const tines_uart *uart) {
    while (!tr_is_drained(line)) {
        if (line->output_at == line->output_size) fill_output(line);
        size_t left = (size_t)(line->output_size - line->output_at);
        size_t taken = uart->write(uart->context, line->output + line->output_at, left);
        line->output_at = (uint8_t)(line->output_at + TN_MIN(taken, left));
        if (taken < left) return false;
    }
    return true;
}
