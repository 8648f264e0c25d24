#include "core.h"

bool tn_same(const tines_id *a, const tines_id *b) { return tn_compare_ids(a, b) == 0; }

uint64_t tn_saturating_add(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }

void tn_no_later_than(uint64_t *at, uint64_t time) {
    if (time < *at) *at = time;
}
