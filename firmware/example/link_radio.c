/* The sensor's link, when that is a radio modem on its UART. docs/board-radio.md explains it. */
#include <stdio.h>

#include "board.h"
#include "link.h"
#include "tines_identity.h"
#include "tines_keys.h"
#include "tines_radio.h"

#ifndef TINES_IDENTITY
#error "a board on a radio needs keys of its own: add it to the fleet with --keyed-board"
#endif

static tines_radio radio;

tines_status link_start(tines_node *node, const tines_config *config, const tines_store *store) {
    static const uint8_t identity[] = TINES_IDENTITY;
    uint8_t seed[32];
    tines_radio_config air;
    tines_transport transport;
    tines_radio_config_init(&air, AIR_RATE);
    air.baud = MODEM_BAUD;

    /* With a seed that has been used before, a recorded session could be played to the board again. */
    if (!board_true_random(seed, sizeof seed)) {
        puts("the random generator has failed, so the radio stays off");
        return TINES_INVALID;
    }
    tines_status status = tines_radio_init(&radio, &air, &board_uart, node, &transport);
    if (status == TINES_OK) status = tines_node_init(node, config, store, &transport);
    if (status != TINES_OK) return status;
    return tines_keys_start(node, tines_bytes_of(identity, sizeof identity),
                            tines_bytes_of(seed, sizeof seed));
}

uint32_t link_stop(tines_node *node) {
    tines_radio_close(&radio);
    while (!tines_radio_closed(&radio)) {
        tines_poll(node, board_now_ms());
        board_sleep();
    }
    return tines_radio_rest_ms(&radio);
}
