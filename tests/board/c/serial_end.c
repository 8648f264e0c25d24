/* One end of a serial line, worked by a script on stdin. Each line is `NOW ROOM COMMAND HEX`:
 * `feed` bytes and poll until quiet, `step` the same with one poll, or `send` a frame. The UART takes
 * ROOM bytes meanwhile. Each line is answered by one, of events and then `out:` with what was written. */
#include <stdio.h>
#include <string.h>

#include "tines_serial.h"

static uint8_t input[8192], output[8192];
static size_t input_at, input_size, output_size, room;
static unsigned long long now;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static size_t uart_read(void *context, uint8_t *out, size_t size) {
    (void)context;
    size = least(size, input_size - input_at);
    memcpy(out, input + input_at, size);
    input_at += size;
    return size;
}

static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    (void)context;
    size = least(size, room - output_size);
    memcpy(output + output_size, data, size);
    output_size += size;
    return size;
}

static uint64_t uart_now(void *context) { return context ? 0 : now; }

static void print_hex(const char *label, const uint8_t *data, size_t size) {
    printf("%s:", label);
    for (size_t i = 0; i < size; i++) printf("%02x", data[i]);
    putchar(' ');
}

int main(void) {
    static const char *const kinds[] = {"", "contact", "lost", "frame"};
    static char hex[8192];
    static uint8_t bytes[4096];
    static tines_serial serial;
    char command[8];
    tines_transport line;
    tines_serial_init(&serial, &(tines_uart){NULL, uart_read, uart_write, uart_now}, 0x11223344, &line);

    while (scanf("%llu %zu %7s %8191s", &now, &room, command, hex) == 4) {
        size_t size = strlen(hex) / 2;
        for (size_t i = 0; i < size; i++) sscanf((char[]){hex[2 * i], hex[2 * i + 1], 0}, "%hhx", &bytes[i]);
        output_size = 0;
        if (strcmp(command, "send") == 0) {
            tines_status status = line.send(line.context, TINES_SERIAL_ADDR, bytes, size);
            if (status != TINES_OK) print_hex(status == TINES_BUSY ? "busy" : "failed", NULL, 0);
        } else {
            if (input_at == input_size) input_at = input_size = 0;
            memcpy(input + input_size, bytes, size);
            input_size += size;
            for (tines_link_event event; line.poll(line.context, &event);) {
                print_hex(kinds[event.kind], event.frame.data, event.frame.size);
                if (strcmp(command, "step") == 0) break;
            }
        }
        print_hex("out", output, output_size);
        putchar('\n');
    }
    return 0;
}
