/* The primitives that a build with keys uses. The arithmetic is Monocypher's and SHA-2 is LibTomCrypt's:
 * fetch.py gets both. This header needs neither, so only this folder is compiled with their path. */
#ifndef TINES_CRYPTO_H
#define TINES_CRYPTO_H

#include "../core/blake2s.h"
#include "tines.h"

#define TN_KEY_SIZE 32
#define TN_NONCE_SIZE 12
#define TN_TAG_SIZE 16
#define TN_DIGEST_SIZE 32
#define TN_SIGNATURE_SIZE 64

/* Zero a secret in a way that the compiler does not remove. */
void tn_wipe(void *secret, size_t size);

/* Whether two strings are equal, in a time that does not depend on them. `size` is at most 32. */
bool tn_same_secret(const uint8_t *a, const uint8_t *b, size_t size);

/* ---- Hashes. A message is `count` parts, joined. `out` may overlap any input. ---- */

void tn_sha256(uint8_t out[TN_DIGEST_SIZE], const tines_bytes *parts, size_t count);

/* A shorter key, or none, is the same as that key and then zeros. */
void tn_hmac(uint8_t out[TN_DIGEST_SIZE], const uint8_t key[TN_KEY_SIZE], const tines_bytes *parts,
             size_t count);
void tn_hmac_of(uint8_t out[TN_DIGEST_SIZE], const uint8_t key[TN_KEY_SIZE], const void *message,
                size_t size);

/* HKDF-SHA-256 (RFC 5869) is tn_hmac, keyed with the salt, and then this. `size` is at most 255 * 32, and
 * `out` overlaps nothing in `info`, nor `key` if it is longer than a digest. */
void tn_hkdf_expand(uint8_t *out, size_t size, const uint8_t key[TN_DIGEST_SIZE], const tines_bytes *info,
                    size_t count);

/* Start BLAKE2s-256 with a key of 1 to 32 bytes. `person` is NULL or 8 bytes. Wipe it if the key is secret.
 */
void tn_hash_start_keyed(tn_hash *hash, const uint8_t *key, size_t size, const char *person);

/* ---- X25519 (RFC 7748) ---- */

void tn_x25519_public(uint8_t public_key[TN_KEY_SIZE], const uint8_t private_key[TN_KEY_SIZE]);

/* Returns false if the result is all zeros, as a key of low order makes it. */
bool tn_x25519(uint8_t shared[TN_KEY_SIZE], const uint8_t private_key[TN_KEY_SIZE],
               const uint8_t their_key[TN_KEY_SIZE]);

/* ---- ChaCha20-Poly1305 (RFC 8439), in place. The tag follows the `size` bytes of `text`. ---- */

typedef struct tn_sealing {
    const uint8_t *key;
    tines_bytes associated;
    uint8_t nonce[TN_NONCE_SIZE];
} tn_sealing;

void tn_seal(const tn_sealing *with, uint8_t *text, size_t size);

/* Returns false, with `text` as it was, if the tag is wrong. */
bool tn_unseal(const tn_sealing *with, uint8_t *text, size_t size);

/* ---- Ed25519 (RFC 8032) ---- */

void tn_ed25519_public(uint8_t public_key[TN_KEY_SIZE], const uint8_t private_key[TN_KEY_SIZE]);

/* `public_key` must be that of `private_key`: signing with another gives the private key away. `signature`
 * overlaps no part. */
void tn_ed25519_sign(uint8_t signature[TN_SIGNATURE_SIZE], const uint8_t private_key[TN_KEY_SIZE],
                     const uint8_t public_key[TN_KEY_SIZE], const tines_bytes *parts, size_t count);

/* By the rules of docs/identity.md, for any key that a private key gives. */
bool tn_ed25519_check(const uint8_t signature[TN_SIGNATURE_SIZE], const uint8_t public_key[TN_KEY_SIZE],
                      const tines_bytes *parts, size_t count);

#endif
