/* Compiles BearSSL's SHA-2 and HMAC, from the folder that fetch.py fills. */
#include <bearssl/dec32be.c>
#include <bearssl/dec64be.c>
#include <bearssl/enc32be.c>
#include <bearssl/enc64be.c>
#include <bearssl/hmac.c>
#include <bearssl/sha2small.c>

/* SHA-512's file has private names in common with SHA-256's. */
#undef CH
#undef MAJ
#undef ROTR
#define K K512
#include <bearssl/sha2big.c>
