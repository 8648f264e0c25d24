/* A native .mpy is linked with no C library. */
#include "binding.h"

#include <string.h>

void *memset(void *to, int value, size_t size) { return mp_fun_table.memset_(to, value, size); }

void *memmove(void *to, const void *from, size_t size) { return mp_fun_table.memmove_(to, from, size); }

void *memcpy(void *to, const void *from, size_t size) { return mp_fun_table.memmove_(to, from, size); }

int memcmp(const void *left, const void *right, size_t size) {
    const uint8_t *a = left, *b = right;
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i]) return a[i] - b[i];
    return 0;
}

size_t strlen(const char *text) {
    size_t size = 0;
    while (text[size]) size++;
    return size;
}
