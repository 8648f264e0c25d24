/* How the sensor reaches the fleet. Build it with one file that defines these. */
#ifndef LINK_H
#define LINK_H

#include "tines.h"

/* Set up the link, and start the node on it. */
tines_status link_start(tines_node *node, const tines_config *config, const tines_store *store);

/* The power is about to go. Returns how long it must stay off. */
uint32_t link_stop(tines_node *node);

#endif
