/* The stores of a test board. They outlast its resets, and can cut its power at any write. */
#ifndef MEDIA_H
#define MEDIA_H

#include <setjmp.h>

#include "tines.h"

typedef enum medium_kind {
    EAGER, /* each change is durable at once, so a cut can fall between any two */
    LAZY,  /* only a flush makes them so */
    FLASH  /* the flash store */
} medium_kind;

typedef struct medium {
    medium_kind kind;
    uint32_t size, sector_size, program_size;
    uint32_t writes, erases;
    uint32_t cut_in;  /* the write that counts this down to 0 jumps to `power_cut` */
    uint32_t fail_in; /* the one that counts this down fails. A flush then undoes what it can. */
    jmp_buf power_cut;
} medium;

extern medium the_medium;

void format_medium(void);

/* After a reset. Returns the first seq. A new store's epoch comes from `random`. */
uint64_t open_medium(uint32_t random, tines_store *store);

/* As the flash store's does when salvage has dropped something. */
void leap_epoch(void);

/* One copy of it is kept. */
void back_up_medium(void);
void restore_medium(void);

#endif
