/* Compiles LibTomCrypt's SHA-512, from the folder that fetch.py fills. */
#include "sha2.h"

#include <libtomcrypt/sha512.c>
