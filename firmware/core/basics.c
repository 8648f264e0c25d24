#include "core.h"

bool tn_same(const tines_id *a, const tines_id *b) { return tn_compare_ids(a, b) == 0; }

TN_NO_INLINE bool tn_is_me(const tines_node *node, const tines_id *id) {
    return tn_same(id, &node->config.id);
}

void tn_copy_id(tines_id *to, const tines_id *from) { *to = *from; }

TN_NO_INLINE uint64_t tn_least(uint64_t a, uint64_t b) { return TN_MIN(a, b); }

TN_NO_INLINE uint64_t tn_saturating_add(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }

TN_NO_INLINE void tn_grow(uint64_t *value, uint64_t by) { *value = tn_saturating_add(*value, by); }

TN_NO_INLINE void tn_at_least(uint64_t *value, uint64_t least) {
    if (least > *value) *value = least;
}

TN_NO_INLINE void tn_no_later_than(uint64_t *at, uint64_t time) {
    if (time < *at) *at = time;
}

TN_NO_INLINE uint64_t tn_after(const tines_node *node, uint32_t ms) { return node->now + ms; }

TN_NO_INLINE uint64_t tn_retry_at(const tines_node *node) {
    return tn_after(node, node->config.limits.retry_ms);
}

TN_NO_INLINE bool tn_is_due(const tines_node *node, uint64_t time) { return time <= node->now; }
