/* Compiles LibTomCrypt's SHA-256, from the folder that fetch.py fills. */
#include "sha2.h"

#include <libtomcrypt/sha256.c>
