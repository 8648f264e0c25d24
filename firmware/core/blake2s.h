/* Unkeyed BLAKE2s-256 (RFC 7693), for messages below 4 GiB. */
#ifndef TINES_BLAKE2S_H
#define TINES_BLAKE2S_H

#include <stddef.h>
#include <stdint.h>

typedef struct tn_hash {
    uint32_t state[8];
    uint32_t length;
    uint32_t block[16];
} tn_hash;

void tn_hash_start(tn_hash *hash);
void tn_hash_bytes(tn_hash *hash, const uint8_t *bytes, size_t size);

/* Add the low `size` bytes of `value`, little-endian. */
void tn_hash_integer(tn_hash *hash, size_t size, uint64_t value);

/* Afterwards `state` is the digest, as eight little-endian words. */
void tn_hash_finish(tn_hash *hash);

/* Finish, and write out the first `size` bytes of the digest. */
void tn_hash_output(tn_hash *hash, uint8_t *out, size_t size);

#endif
