/* LibTomCrypt's SHA-256 and SHA-512, in their small form and under names that no other library uses.
 * Its own top header needs a hosted C library, so this one takes its place. */
#ifndef TINES_SHA2_H
#define TINES_SHA2_H

#include <stddef.h>
#include <string.h>

#define TOMCRYPT_H_
#define LTC_NOTHING
#define LTC_SHA256
#define LTC_SHA512
#define LTC_SMALL_CODE
#define LTC_NO_ASM
#define LTC_NO_FILE
#define LTC_NO_PROTOTYPES
#define LTC_NO_TEST
#define LTC_ARGCHK(condition) ((void)0)
enum { CRYPT_OK, CRYPT_NOP, CRYPT_INVALID_ARG, CRYPT_HASH_OVERFLOW };

#define sha256_init tn_sha256_init
#define sha256_process tn_sha256_process
#define sha256_done tn_sha256_done
#define sha256_test tn_sha256_test
#define sha256_desc tn_sha256_desc
#define sha512_init tn_sha512_init
#define sha512_process tn_sha512_process
#define sha512_done tn_sha512_done
#define sha512_test tn_sha512_test
#define sha512_desc tn_sha512_desc

/* clang-format off */
#include <libtomcrypt/tomcrypt_custom.h>
#include <libtomcrypt/tomcrypt_cfg.h>
#include <libtomcrypt/tomcrypt_macros.h>
#include <libtomcrypt/tomcrypt_hash.h>
/* clang-format on */

#endif
