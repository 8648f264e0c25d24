/* Counts the instructions of the crypto on QEMU's Cortex-M4F. It prints `NAME COUNT` for each operation. */
#include <stdio.h>

#include "../crypto/crypto.h"
#include "counting.h"

#define TIMED(name, call)                                                                                    \
    do {                                                                                                     \
        uint32_t start = count_from();                                                                       \
        call;                                                                                                \
        printf(name " %lu\n", (unsigned long)instructions_since(start));                                     \
    } while (0)

int main(void) {
    static uint8_t secret[TN_KEY_SIZE] = {1}, key[TN_KEY_SIZE], signature[TN_SIGNATURE_SIZE];
    static uint8_t text[100 + TN_TAG_SIZE];
    tines_bytes message = {text, 100};
    bool is_right;
    start_counting();
    tn_ed25519_public(key, secret);
    TIMED("sign", tn_ed25519_sign(signature, secret, key, &message, 1));
    TIMED("check", is_right = tn_ed25519_check(signature, key, &message, 1));
    TIMED("exchange", is_right &= tn_x25519(key, secret, signature));
    tn_sealing sealing = {.key = key};
    TIMED("seal", tn_seal(&sealing, text, message.size));
    return !is_right;
}
