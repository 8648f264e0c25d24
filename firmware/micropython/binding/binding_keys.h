/* What a build with keys adds to binding.h. It stands apart because a native build keeps every name it sees.
 */

/* Make `radio` the transport of this node. */
void radio_attach(mp_obj_t radio, node_handle *node, tines_transport *transport);

#define TINES_KEYED_FUNCTIONS(X)                                                                             \
    X(MP_QSTR_start_keys, bind_start_keys, 3)                                                                \
    X(MP_QSTR_member_id, bind_member_id, 2)                                                                  \
    X(MP_QSTR_member_name, bind_member_name, 2)                                                              \
    X(MP_QSTR_delete, bind_delete, 3)                                                                        \
    X(MP_QSTR_fleet_time, bind_fleet_time, 2)                                                                \
    X(MP_QSTR_send, bind_send, 7)                                                                            \
    X(MP_QSTR_outcome, bind_outcome, 3)                                                                      \
    X(MP_QSTR_new_radio, bind_new_radio, 7)                                                                  \
    X(MP_QSTR_radio_state, bind_radio_state, 1)                                                              \
    X(MP_QSTR_radio_dropped, bind_radio_dropped, 2)                                                          \
    X(MP_QSTR_switch_radio, bind_switch_radio, 2)
