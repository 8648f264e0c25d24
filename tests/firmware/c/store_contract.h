/* What the node relies on in a tines_store. Link it into the tests of your own store. */
#ifndef STORE_CONTRACT_H
#define STORE_CONTRACT_H

#include "tines.h"

/* Exercises an empty store that has room for 4 KiB or more, and leaves it empty. It fills the store on
 * the way, so give it a small one. Returns NULL, or the first rule that was broken. */
const char *tines_store_contract(const tines_store *store);

#endif
