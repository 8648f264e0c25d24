/* Random use of a flash store, with a model of what it may hold after a crash. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "nor.h"

#define INDEX_SIZE 12
#define MAX_UNFLUSHED 4096

typedef struct mounted {
    tines_flash flash;
    tines_record index[INDEX_SIZE];
    tines_store store;
} mounted;

/* Contents are compared by a digest: the sum of the hashes of the notes, and of the records with their
 * bodies. */
typedef struct model {
    uint64_t digests[MAX_UNFLUSHED]; /* at the last flush, and after each change since */
    uint32_t changes;
    uint64_t now, flushed_at;
    uint64_t first_seq; /* of the last boot */
    uint64_t next_seq;  /* the node's, which is above that of every insert that succeeded */
    uint32_t unflushed; /* at least as many bytes as the changes since the last flush take */
    bool atomic;        /* they stand or fall together */
} model;

/* As a program does after a loss of power: cold, if the chip takes no word twice. */
tines_flash_status mount(mounted *target, nor *flash);
uint64_t digest_of(const tines_store *store);

/* One random insert, replacement, change of state, removal, note or flush. */
void workload_step(const tines_store *store, model *expected);
bool workload_flush(const tines_store *store, model *expected);

void copy_model(model *copy, const model *original);

/* Check a store that has just been opened against the model, and go on from what it holds. */
void workload_resume(const mounted *target, model *expected);

/* Open the store after a cut or after a sleep, and resume. */
void reopen(mounted *target, nor *flash, model *expected);
void wake(mounted *target, nor *flash, model *expected);

#endif
