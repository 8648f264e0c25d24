/* Compiles Monocypher, from the folder that fetch.py fills.
 *
 * Beside its multiplication of field elements it has two quicker copies, for squares and for small factors.
 * Their callers are sent to the general one, which gives the same values. That saves 1.3 KB, and takes a
 * fifth longer. */
#include <stdint.h>

static void square(int32_t product[10], const int32_t element[10]);
static void scale(int32_t product[10], const int32_t element[10], int32_t factor);

/* These macros also meet the definitions of those two. There the first argument begins with the type `fe`, so
 * the probe counts as two arguments, and PICK gives `defined`. */
#define PROBE_fe ~, ~
#define THIRD(first, second, third, ...) third
#define PICK(probe, defined, called) THIRD(probe, defined, called, ~)
#define fe_sq(h, f) PICK(PROBE_##h, inline unused_sq, square)(h, f)
#define fe_mul_small(h, f, g) PICK(PROBE_##h, inline unused_mul_small, scale)(h, f, g)

#include <monocypher/monocypher.c>

static void square(fe product, const fe element) { fe_mul(product, element, element); }

static void scale(fe product, const fe element, int32_t factor) {
    fe_mul(product, element, (const fe){factor});
}
