/* The core calls the radio directly, since only a transport in C can tell it which member a peer is. */
#include "binding.h"

#if TINES_KEYS
#include "tines_radio.h"

typedef struct radio_handle {
    uart_handle uart;
    node_handle *node;
    tines_radio_config config;
    tines_radio radio;
} radio_handle;

BOUND(bind_new_radio) {
    radio_handle *self = handle_new(RADIO_HANDLE, sizeof *self, args[0]);
    tines_radio_config_init(&self->config, (uint32_t)number_from(args[1]));
    self->config.baud = (uint32_t)number_from(args[2]);
    self->config.packet = (uint16_t)number_from(args[3]);
    self->config.lead_ms = (uint16_t)number_from(args[4]);
    self->config.duty_permille = (uint16_t)number_from(args[5]);
    self->config.leaf = mp_obj_is_true(args[6]);
    return MP_OBJ_FROM_PTR(self);
}

void radio_attach(mp_obj_t radio, node_handle *node, tines_transport *transport) {
    radio_handle *self = handle_enter(radio, RADIO_HANDLE);
    if (self->node) mp_raise_ValueError(MP_ERROR_TEXT("this radio already has a node"));
    tines_uart uart = uart_of(&self->uart);
    /* RadioTransport has checked each setting by itself. */
    if (tines_radio_init(&self->radio, &self->config, &uart, &node->node, transport) != TINES_OK)
        mp_raise_ValueError(MP_ERROR_TEXT("this duty leaves too little air at this rate: raise one of them"));
    self->node = node;
    node->radio = &self->uart.head;
}

/* The radio may be in the middle of any of its node's callbacks. */
static tines_radio *radio_enter(mp_obj_t object) {
    radio_handle *self = handle_enter(object, RADIO_HANDLE);
    if (!self->node) mp_raise_ValueError(MP_ERROR_TEXT("give this radio to a node first"));
    node_enter(MP_OBJ_FROM_PTR(self->node));
    return &self->radio;
}

BOUND(bind_radio_state) {
    const tines_radio *radio = radio_enter(args[0]);
    mp_obj_t fields[] = {number_object(tines_radio_next_poll(radio)),
                         mp_obj_new_bool(tines_radio_closed(radio)),
                         number_object(tines_radio_rest_ms(radio))};
    return mp_obj_new_tuple(MP_ARRAY_SIZE(fields), fields);
}

BOUND(bind_radio_dropped) {
    uint64_t cause = number_from(args[1]);
    return number_object(cause < TINES_RADIO_CAUSES ? radio_enter(args[0])->dropped[cause] : 0);
}

BOUND(bind_switch_radio) {
    (mp_obj_is_true(args[1]) ? tines_radio_reopen : tines_radio_close)(radio_enter(args[0]));
    return mp_const_none;
}

#endif
