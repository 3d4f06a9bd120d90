// Traces and inputs: the two ways to record a function of something that will be replaced.
#include "tensor/storage/trace.h"

#include "tensor/frame/handle.h"

#include <frit/function.h>
#include <stdlib.h>

static uint64_t last_trace;

static value *unknown(const type *t) {
    return own(value_new(&(node){.type = *t}, VALUE_UNKNOWN, NULL));
}

static storage *shadow_new(trace *t, storage *real) {
    storage *local = storage_own(storage_new(unknown(&real->value->type)));
    local->device = real->device;
    local->initial = value_retain(local->value);
    local->author = real->author;
    shadow *s = malloc(sizeof *s);
    if (!s)
        require_ok(fail_memory());
    *s = (shadow){t, storage_retain(real), storage_retain(local), t->shadows, real->shadows};
    t->shadows = real->shadows = s;
    return local;
}

storage *trace_storage(storage *s) {
    trace *t = lock_holder->modes.trace;
    if (!t || s->trace == t->id || s->window)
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
        storage_release(s->real);
        storage_release(s->local);
        free(s);
    }
    value_release(t->random[0]);
    value_release(t->random[1]);
}

value *trace_random_base(int which) {
    trace *t = lock_holder->modes.trace;
    if (!t->random[which])
        t->random[which] = value_retain(unknown(&(type){.dtype = FRIT_I64}));
    return t->random[which];
}

frit_scope frit_trace_begin(void) {
    OPERATION_OR((frit_scope){0});
    thread *t = lock_holder;
    const slot *outer = t->scope;
    frit_scope scope = frit_scope_begin();
    if (t->scope == outer)
        return scope;
    t->scope->scope.trace = (trace){.id = ++last_trace};
    t->modes.trace = &t->scope->scope.trace;
    return scope;
}

bool frit_is_tracing(void) { return this_thread()->modes.trace; }

frit_tensor frit_input(frit_tensor example) {
    OPERATION();
    value *x = take(example);
    variable *leaf = variable_new(&x->type, true);
    if (!leaf)
        require_ok(fail_memory());
    variable_hold_in(operation_arena(), leaf);
    tensor *t = tensor_new(record_mark(x, leaf));
    storage *s = t->storage;
    variable_hold(leaf);
    s->input = leaf;
    s->initial = s->trace ? value_retain(s->value) : NULL;
    return publish(t);
}
