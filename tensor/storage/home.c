// Choosing a home, and returning to it.
#include "tensor/storage/home.h"

static void leave_home(storage *s) {
    s->home->addressed = false;
    memory_release(s->home);
    s->home = NULL;
}

// Gives `s` a home that holds nothing yet, or has the value's memory as that if it can.
static void find_home(storage *s, bool writable) {
    const value *v = s->value;
    if (v->memory->addressed || v->offset || (writable && v->memory->read_only))
        require_ok(memory_allocate(s->device, type_bytes(&v->type), &s->home));
    else
        s->home = memory_retain(v->memory);
    s->home->addressed = true;
}

void storage_go_home(storage *s, bool writable) {
    require_intact(s->value);
    if (s->home && s->home->read_only && (writable || s->value->memory != s->home))
        leave_home(s);
    if (!s->home)
        find_home(s, writable);
    if (s->value->memory != s->home)
        require_ok(storage_evict_readers(s));
    value *v = s->value;
    if (v->memory == s->home)
        return;
    int64_t bytes = type_bytes(&v->type);
    value *moved = record_twin(v, s->home);
    if (bytes)
        require_ok(device_copy(s->device, value_data(moved), s->device, value_data(v), bytes));
    storage_set(s, moved);
}

static frit_status overwrite_home(storage *s) {
    if (s->value->memory == s->home)
        return FRIT_OK;
    TRY(storage_evict_readers(s));
    const value *v = s->value;
    int64_t bytes = type_bytes(&v->type);
    return bytes ? device_copy(s->device, s->home->buffer->data, s->device, value_data(v), bytes)
                 : FRIT_OK;
}

frit_status storage_copy_home(storage *s, value *blank) {
    frit_status status = overwrite_home(s);
    value *mark = NULL;
    if (status == FRIT_OK && value_keeps_graph(s->value)) {
        mark = value_new(&(node){.arity = 1, .type = s->value->type}, VALUE_MARK, &s->value);
        status = mark ? FRIT_OK : fail_memory();
    }
    value *next = mark ? mark : blank;
    value_place(next, s->home, 0);
    storage_set(s, next);
    value_release(mark);
    return status;
}

void storage_make_private(storage *s) {
    storage_go_home(s, !s->read_only);
    value *v = s->value;
    if (v->references == 1 && v->kind == VALUE_DATA && s->home->references == 2)
        return;
    value *fresh = record_twin(v, s->home);
    memory_release(fresh->memory); // So that only the earlier readers count.
    fresh->memory = NULL;
    require_ok(storage_evict_readers(s));
    fresh->memory = memory_retain(s->home);
    storage_set(s, fresh);
}
