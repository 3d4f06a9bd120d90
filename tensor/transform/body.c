// Recording a body. It takes in all that was recorded while it was open, even what depends on no
// input: a bad index in a branch must not be checked unless that branch is taken.
#include "tensor/transform/body.h"

#include "ir/graph/size.h"
#include "tensor/frame/table.h"
#include "tensor/record/complex.h"

#include <frit/function.h>
#include <frit/loop.h>

frit_scope frit_body_begin(void) {
    OPERATION_OR((frit_scope){0});
    thread *t = lock_holder;
    const cell *outer = t->scope;
    frit_scope scope = frit_scope_begin();
    if (t->scope == outer)
        return scope;
    open_body *b = open_body_new();
    if (!b) { // Left to happen, the operations would change tensors.
        scopes_end_to(outer);
        return scope_failed();
    }
    t->modes.body = b;
    return scope;
}

bool frit_is_in_body(void) { return this_thread()->modes.body; }

static frit_tensor add_input(frit_tensor outside, bool is_row) {
    require_scope();
    open_body *b = lock_holder->modes.body;
    REQUIRE(b, "no body is open: call frit_body_begin first");
    value *v = take(outside);
    v = record_cast(v, v->type.dtype);
    REQUIRE(!depends_on_body(v, b), "the tensor depends on this body's inputs or random draws: "
                                    "make it before frit_body_begin");
    REQUIRE(!is_row || v->type.rank > 0, "a tensor of rank 0 has no rows");
    frit_dtype dtype = v->type.dtype;
    v = pairs_of(v);
    type seen = is_row ? type_row(&v->type) : v->type;
    stand_in *s = open_body_add(b, &seen, v);
    s->is_row = is_row;
    const tensor *input = tensor_of(frit_input(publish(tensor_new(complex_if(s->unknown, dtype)))));
    variable_hold(s->input = tensor_leaf(input));
    return publish(input);
}

frit_tensor frit_body_input(frit_tensor first) {
    IN_PLACE_OPERATION(); // The body lacks an input, so its end must fail too.
    return add_input(first, false);
}

frit_tensor frit_body_row(frit_tensor rows) {
    IN_PLACE_OPERATION();
    return add_input(rows, true);
}

// The scope, if it is open on this thread and the thread's body is the one that it began.
static const cell *body_scope(frit_scope scope) {
    const thread *t = lock_holder;
    const cell *s = t->scope;
    while (s && s->scope.saved.body == t->modes.body)
        s = s->owner;
    return t->modes.body && s && cell_id(s) == scope.id ? s : NULL;
}

open_body *body_of(frit_scope scope) {
    require_scope();
    if (!body_scope(scope))
        refuse(FRIT_ERROR_HANDLE, "the body is not the one that this thread is recording");
    report_unreported();
    return lock_holder->modes.body;
}

frit_status body_failure(frit_scope scope, frit_tensor *results, int count) {
    failure_status();
    if (!scope_end_failed(scope) && body_scope(scope)) {
        lock_holder->failed_scopes = 0;
        scopes_end_to(body_scope(scope)->owner);
    }
    return failure_in_each(results, count);
}

// A mark of a variable stays outside, where backward finds it. So does one of an outer transform's
// input.
static bool is_inside(const value *v) {
    const variable *leaf = v->variable;
    if (leaf && (is_outside_body(leaf->serial) || (!leaf->is_input && !v->traced)))
        return false;
    return value_is_pending(v) && !is_outside_body(v->serial);
}

static ref add_param(closed_body *c, const type *t, value *outside) {
    vec_push(c->g->arena, &c->params, outside ? own(value_retain(outside)) : NULL);
    return graph_param(c->g, (type[]){type_padded(t)}, false);
}

static ref add_value(closed_body *c, value *v, const ref *refs) {
    if (!is_inside(v))
        return add_param(c, &v->type, v);
    if (v->kind == VALUE_MARK)
        return refs[v->in[0]->position];
    ref *in = NEW_ARRAY(c->g->arena, ref, v->arity);
    for (int i = 0; i < v->arity; i++)
        in[i] = refs[v->in[i]->position];
    node n = v->node;
    n.in = in;
    return graph_add(c->g, &n);
}

closed_body close_body(frit_scope scope, value *const *outputs, int output_count) {
    const open_body *b = body_of(scope);
    arena *a = operation_arena();
    closed_body c = {graph_new(a), .seed = -1, .counter = -1, .draws = b->draws};
    walk w = walk_begin();
    for (int i = 0; i < b->stand_in_count; i++)
        walk_add(&w, b->stand_ins[i].unknown, is_inside);
    for (int i = 0; i < output_count; i++)
        walk_add(&w, outputs[i], is_inside);

    ref *refs = NEW_ARRAY(a, ref, w.count);
    for (int i = 0; i < b->stand_in_count; i++) {
        const stand_in *s = &b->stand_ins[i];
        if (s->outside)
            claim_device(s->device);
        c.seed = s->unknown == b->random[0] ? i : c.seed;
        c.counter = s->unknown == b->random[1] ? i : c.counter;
        refs[i] = add_param(&c, &s->unknown->type, s->outside);
        vec_push(a, &c.stand_ins, *s);
    }
    each_value (v, &w)
        if (v->position >= b->stand_in_count)
            refs[v->position] = add_value(&c, v, refs);
    for (int i = 0; i < output_count; i++)
        graph_output(c.g, refs[outputs[i]->position]);
    switch_device(operation_device()); // The body may have set another default.
    scopes_end_to(body_scope(scope)->owner);
    return c;
}
