/* CRC-32 and little-endian fields, for the flash store and the serial line. */
#ifndef TINES_CHECKSUM_H
#define TINES_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of zlib. Start from 0, and pass the result back in to go on. */
static inline uint32_t crc32_add(uint32_t crc, const uint8_t *data, size_t size) {
    static const uint32_t nibbles[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
        0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C};
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        crc = crc >> 4 ^ nibbles[crc & 15];
        crc = crc >> 4 ^ nibbles[crc & 15];
    }
    return ~crc;
}

static inline void le_put(uint8_t *out, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++, value >>= 8) out[i] = (uint8_t)value;
}

static inline uint64_t le_get(const uint8_t *in, size_t size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | in[size];
    return value;
}

#endif
