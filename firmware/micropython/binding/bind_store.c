#include "binding.h"

#include <string.h>

/* The order of FlashStore's callbacks. */
enum { ON_READ, ON_PROGRAM, ON_ERASE, ON_SYNC };

enum { OPEN_RESUME, OPEN_COLD, OPEN_SALVAGE };

#define MAX_STORE_BYTES (1u << 28) /* so that no size overflows on a 32-bit board */

static bool device_read(void *context, uint32_t address, uint8_t *out, size_t size) {
    tines_bytes bytes = handle_call(context, ON_READ, (call_arguments){2, address, NULL, size}).bytes;
    if (bytes.size != size) return false;
    memcpy(out, bytes.data, size);
    return true;
}

static bool device_program(void *context, uint32_t address, const uint8_t *data, size_t size) {
    return handle_call(context, ON_PROGRAM, (call_arguments){2, address, data, size}).number;
}

static bool device_erase(void *context, uint32_t sector) {
    return handle_call(context, ON_ERASE, (call_arguments){1, sector, NULL, 0}).number;
}

static bool device_sync(void *context) { return handle_call(context, ON_SYNC, (call_arguments){0}).number; }

static store_handle *new_store(mp_obj_t how_many, size_t each, mp_obj_t callbacks) {
    uint64_t count = number_from(how_many);
    if (count > MAX_STORE_BYTES / each) m_malloc_fail(MAX_STORE_BYTES);
    return handle_new(STORE_HANDLE, sizeof(store_handle) + (size_t)count * each, callbacks);
}

static store_handle *enter_open(mp_obj_t object) {
    store_handle *self = handle_enter(object, STORE_HANDLE);
    if (!self->store.next) mp_raise_ValueError(MP_ERROR_TEXT("the store is not open"));
    return self;
}

BOUND(bind_new_ram_store) {
    store_handle *self = new_store(args[0], 1, mp_const_none);
    tines_ram_store_init(&self->medium.ram, self->memory, (uint32_t)number_from(args[0]), &self->store);
    return MP_OBJ_FROM_PTR(self);
}

BOUND(bind_new_flash_store) {
    store_handle *self = new_store(args[1], sizeof(tines_record), args[0]);
    self->index_size = (size_t)number_from(args[1]);
    return MP_OBJ_FROM_PTR(self);
}

BOUND(bind_open_flash) {
    store_handle *self = handle_enter(args[0], STORE_HANDLE);
    tines_flash_device device = {self,
                                 (uint32_t)number_from(args[1]),
                                 (uint32_t)number_from(args[2]),
                                 (uint32_t)number_from(args[3]),
                                 device_read,
                                 device_program,
                                 device_erase,
                                 device_sync};
    uint64_t how = number_from(args[5]);
    tines_flash_status status = (how == OPEN_SALVAGE ? tines_flash_salvage
                                 : how == OPEN_COLD  ? tines_flash_open_cold
                                                     : tines_flash_open)(
        &self->medium.flash, &device, self->memory, (uint32_t)self->index_size,
        (uint32_t)number_from(args[4]), &self->store);
    self->send_only = !mp_obj_is_true(args[6]);
    handle_leave(&self->head);
    mp_obj_t outcome[] = {number_object(status), text_object(tines_flash_status_text(status)),
                          number_object(tines_flash_first_seq(&self->medium.flash))};
    return mp_obj_new_tuple(MP_ARRAY_SIZE(outcome), outcome);
}

BOUND(bind_flush_store) {
    store_handle *self = enter_open(args[0]);
    tines_status status = self->store.flush(self->store.context, number_from(args[1]));
    handle_leave(&self->head);
    return number_object(status);
}

BOUND(bind_records) {
    const tines_store *store = &enter_open(args[0])->store;
    bool everything = args[1] == mp_const_none;
    tines_id wanted = everything ? (tines_id){{0}} : id_from(args[1]);
    mp_obj_t all = mp_obj_new_list(0, NULL);
    tines_record record;
    for (uint32_t cursor = 0; store->next(store->context, &cursor, &record) == TINES_OK;) {
        if (!everything && memcmp(&record.id, &wanted, sizeof wanted) != 0) continue;
        mp_obj_t fields[] = {number_object(record.serial),     id_object(&record.id),
                             number_object(record.state),      id_object(&record.to),
                             number_object(record.stored_at),  number_object(record.age_ms),
                             number_object(record.lifetime_ms)};
        mp_obj_list_append(all, mp_obj_new_tuple(MP_ARRAY_SIZE(fields), fields));
    }
    return all;
}

BOUND(bind_note) {
    node_handle *self = node_enter(args[0]);
    const tines_store *store = &self->store->store;
    size_t size = TINES_MAX_NOTE;
    tines_status status =
        store->get_note(store->context, (uint8_t)number_from(args[1]), self->found.payload, &size);
    return node_leave(self, status) ? mp_obj_new_bytes(self->found.payload, size) : mp_const_none;
}

BOUND(bind_set_note) {
    node_handle *self = node_enter(args[0]);
    const tines_store *store = &self->store->store;
    tines_bytes value = bytes_from(args[2]);
    tines_status status = store->set_note(store->context, (uint8_t)number_from(args[1]), value.data,
                                          MIN(value.size, TINES_MAX_NOTE));
    /* So that the next poll flushes it, and the board does not sleep before. */
    self->node.changed = true;
    self->node.flush_at = 0;
    node_leave(self, status);
    return mp_const_none;
}
