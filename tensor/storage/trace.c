// Shadows, and what a trace notes of their use.
#include "tensor/storage/trace.h"

#include "tensor/record/sizes.h"

#include <stdlib.h>

static value *unknown(const type *t) {
    return own(value_new(&(node){.type = *t}, VALUE_UNKNOWN, NULL));
}

static storage *shadow_new(trace *t, storage *real) {
    REQUIRE(!type_is_dynamic(&real->value->type),
            "a tensor with sizes known only at run time is used outside its own trace");
    storage *local = storage_own(storage_new(unknown(&real->value->type)));
    local->device = real->device;
    local->initial = value_retain(local->value);
    storage_set_author(local, real->author);
    local->orphaned = false;
    shadow *s = malloc(sizeof *s);
    if (!s)
        require_ok(fail_memory());
    *s = (shadow){t, storage_retain(real), storage_retain(local), t->shadows, real->shadows};
    t->shadows = real->shadows = s;
    return local;
}

storage *trace_storage(storage *s) {
    trace *t = lock_holder->modes.trace;
    if (!t || s->trace == lock_holder->modes.trace_id || s->dynamic_view || s->packed)
        return s;
    for (const shadow *known = s->shadows; known; known = known->next_of_storage)
        if (known->trace == t)
            return known->local;
    return shadow_new(t, s);
}

void trace_note_read(storage *local, variable *v) {
    trace_use *use = &local->use;
    use->last_access = serial_new();
    for (int i = 0; v && i < use->read_as_count; i++)
        if (use->read_as[i] == v)
            return;
    if (!v)
        return;
    variable **grown = realloc(use->read_as, (size_t)(use->read_as_count + 1) * sizeof *grown);
    if (!grown)
        refuse(FRIT_ERROR_MEMORY, "out of memory");
    use->read_as = grown;
    variable_hold(grown[use->read_as_count++] = v);
}

void trace_note_write(storage *local) {
    local->use.last_access = serial_new();
    if (!local->use.first_write)
        local->use.first_write = local->use.last_access;
}

void trace_end(trace *t) {
    while (t->shadows) {
        shadow *s = t->shadows;
        t->shadows = s->next_in_trace;
        shadow **place = &s->real->shadows;
        while (*place != s)
            place = &(*place)->next_of_storage;
        *place = s->next_of_storage;
        storage_release(s->local); // first, since its author may be a part of the other
        storage_release(s->real);
        free(s);
    }
    value_release(t->random[0]);
    value_release(t->random[1]);
    trace_sizes_free(t->sizes);
}

value *trace_random_base(int which) {
    trace *t = lock_holder->modes.trace;
    if (!t->random[which])
        t->random[which] = value_retain(unknown(&(type){.dtype = FRIT_I64}));
    return t->random[which];
}
