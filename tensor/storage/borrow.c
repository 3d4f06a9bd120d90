// The outermost operation keeps the list of what has been borrowed.
#include "tensor/storage/borrow.h"

value *storage_borrow(const storage *s, int64_t first, int64_t count) {
    operation *o = lock_holder->operation->outermost;
    storage_await_use(s);
    type part = {s->value->type.dtype, 1, {count}};
    int64_t offset = first * dtype_size(part.dtype);
    for (value *v = o->borrowed; v && count >= 0; v = v->next)
        if (v->memory == s->home && v->offset == offset && !v->arity && type_equal(&v->type, &part))
            return own(value_retain(v));
    value *v =
        count < 0 ? record_twin(s->value, s->home) : own(value_stored(&part, s->home, offset));
    v->state = VALUE_BORROWED;
    v->next = o->borrowed;
    o->borrowed = value_retain(v);
    return v;
}

frit_status value_secure(value *v) {
    memory *copy = NULL;
    int64_t bytes = type_bytes(&v->type);
    device d = v->memory->buffer->device;
    TRY(memory_copy(d, d, value_data(v), bytes, &copy));
    value_place(v, copy, 0);
    memory_release(copy);
    v->state = VALUE_COPIED;
    count_memory(bytes);
    return FRIT_OK;
}

frit_status end_borrowing(operation *o) {
    static memory lost = {.references = 1};
    frit_status first_failure = FRIT_OK;
    while (o->borrowed) {
        value *v = o->borrowed;
        o->borrowed = v->next;
        frit_status status =
            v->state == VALUE_BORROWED && v->references > 1 ? value_secure(v) : FRIT_OK;
        if (status != FRIT_OK) {
            value_place(v, &lost, 0);
            first_failure = status;
        }
        value_release(v);
    }
    return first_failure;
}
