/* Compiles Monocypher, from the folder that fetch.py fills. */
#include <monocypher/monocypher.c>
