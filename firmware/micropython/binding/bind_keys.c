#include "binding.h"

#if TINES_KEYS
#include "tines_post.h"

BOUND(bind_start_keys) {
    node_handle *self = node_enter(args[0]);
    if (self->identity != MP_OBJ_NULL) node_leave(self, TINES_INVALID);
    self->identity = args[1];
    node_leave(self, tines_keys_start(&self->node, bytes_from(args[1]), bytes_from(args[2])));
    return mp_const_none;
}

BOUND(bind_member_id) {
    node_handle *self = node_enter(args[0]);
    tines_id id;
    node_leave(self, tines_member_id(&self->node, bytes_from(args[1]), &id));
    return id_object(&id);
}

BOUND(bind_member_name) {
    node_handle *self = node_enter(args[0]);
    tines_id id = id_from(args[1]);
    char name[TINES_MAX_NAME + 1];
    node_leave(self, tines_member_name(&self->node, &id, name));
    return text_object(name);
}

BOUND(bind_delete) {
    node_handle *self = node_enter(args[0]);
    tines_id id;
    node_leave(self, tines_delete(&self->node, bytes_from(args[1]), number_from(args[2]), &id));
    return id_object(&id);
}

BOUND(bind_fleet_time) {
    node_handle *self = node_enter(args[0]);
    uint64_t fleet_ms;
    bool is_known = tines_fleet_time(&self->node, number_from(args[1]), &fleet_ms);
    node_leave(self, TINES_OK);
    mp_obj_t both[] = {number_object(fleet_ms), mp_obj_new_bool(!is_known)};
    return mp_obj_new_tuple(MP_ARRAY_SIZE(both), both);
}

BOUND(bind_send) {
    node_handle *self = node_enter(args[0]);
    tines_id to = id_from(args[1]), id;
    node_leave(self,
               tines_send(&self->node, &to, bytes_from(args[2]), bytes_from(args[3]), number_from(args[4]),
                          (unsigned)number_from(args[5]), number_from(args[6]), &id));
    return id_object(&id);
}

BOUND(bind_outcome) {
    node_handle *self = node_enter(args[0]);
    tines_id id = id_from(args[1]);
    tines_outcome outcome;
    bool is_known = node_leave(self, tines_outcome_of(&self->node, &id, number_from(args[2]), &outcome));
    return is_known ? number_object(outcome) : mp_const_none;
}

#endif
