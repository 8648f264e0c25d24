/* Wraps a store, so that chosen calls fail and change nothing. */
#ifndef FAULTY_STORE_H
#define FAULTY_STORE_H

#include "tines.h"

typedef struct faulty_store {
    tines_store inner;
    uint32_t calls;
    uint32_t first_fault, faults; /* `faults` calls fail, starting with the one numbered `first_fault` */
} faulty_store;

/* The result has no `find`, so the node scans. */
tines_store faulty_store_over(faulty_store *faulty, const tines_store *inner);

#endif
