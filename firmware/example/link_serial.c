/* The sensor's link, when that is a wire to its keeper. */
#include "board.h"
#include "link.h"

tines_status link_start(tines_node *node, const tines_config *config, const tines_store *store) {
    static tines_serial serial;
    tines_transport transport;
    /* first_seq alone would repeat if an older flash image were put back. */
    uint32_t token = tines_serial_token(&config->id, config->first_seq + board_random());
    tines_serial_init(&serial, &board_uart, token, &transport);
    return tines_node_init(node, config, store, &transport);
}

uint32_t link_stop(tines_node *node) {
    (void)node;
    return 0;
}
