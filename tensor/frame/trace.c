// Traces and inputs: the two ways to record a function of something that will be replaced.
#include "tensor/frame/operation.h"
#include "tensor/frame/table.h"
#include "tensor/record/complex.h"

#include <frit/function.h>

static uint64_t last_trace;

frit_scope frit_trace_begin(void) {
    OPERATION_OR((frit_scope){0});
    thread *t = lock_holder;
    const cell *outer = t->scope;
    frit_scope scope = frit_scope_begin();
    if (t->scope == outer)
        return scope;
    t->scope->scope.trace = (trace){0};
    t->modes.trace_id = ++last_trace;
    t->modes.trace = &t->scope->scope.trace;
    t->modes.sizes = &t->modes.trace->sizes;
    t->modes.body = NULL;
    return scope;
}

bool frit_is_tracing(void) { return this_thread()->modes.trace; }

frit_tensor frit_input(frit_tensor example) {
    OPERATION();
    value *x = take(example);
    variable *leaf = variable_new(&pairs_of(x)->type, true);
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
