// Building a routine's graph takes far longer than recording it, and a plan is found again only if
// it calls the same callees. So the graphs that were used last are kept, under the floor's lock.
#include "tensor/ops/routine.h"

#include "passes/derive/batch.h"

#include <string.h>

enum { KEPT_ROUTINES = 64 };

typedef struct instance {
    routine routine;
    type operands[MOST_ROUTINE_OPERANDS];
    const char *who; // its checks name the operation
    callee *graph;
} instance;

static instance kept[KEPT_ROUTINES]; // the most recent first

static bool is_same(const instance *a, const instance *b) {
    bool same = a->routine.build == b->routine.build && a->routine.options == b->routine.options &&
                a->who == b->who;
    for (int i = 0; same && i < a->routine.operand_count; i++)
        same = type_equal(&a->operands[i], &b->operands[i]);
    return same;
}

static type without_examples(const routine *r, const type *t) {
    type batch = *t;
    batch.rank -= r->rank;
    return batch;
}

// A bit for each operand that differs along the batch axis that is `back` from the last.
static uint64_t differing(const instance *w, int back) {
    uint64_t operands = 0;
    for (int i = 0; i < w->routine.operand_count; i++) {
        int axis = w->operands[i].rank - w->routine.rank - 1 - back;
        operands |= (uint64_t)(axis >= 0 && w->operands[i].dims[axis] != 1) << i;
    }
    return operands;
}

// Neighbouring axes along which the same operands differ are one batch. The others are not
// repeated, so that a matrix is factored once for all the right sides that share it.
static void add_batches(const instance *w, const type *batch, subgraph *f, ref *inputs) {
    graph *g = f->g;
    for (int back = 0; back < batch->rank;) {
        uint64_t operands = differing(w, back);
        int64_t size = 1;
        for (; back < batch->rank && differing(w, back) == operands; back++)
            size *= batch->dims[batch->rank - 1 - back];
        ref *batches = refs_new(g, f->input_count);
        each_bit (i, operands)
            batches[i] =
                graph_param(g, (type[]){batched_type(g, type_at(g, inputs[i]), size)}, false);
        f->outputs = operands ? batch_function(f, batches, size) : f->outputs;
        each_bit (i, operands)
            inputs[i] = batches[i];
    }
}

static const graph *build(const instance *w, const type *batch) {
    const routine *r = &w->routine;
    graph *g = graph_new(operation_arena());
    ref inputs[MOST_ROUTINE_OPERANDS];
    for (int i = 0; i < r->operand_count; i++) {
        const type *t = &w->operands[i];
        type example = {t->dtype, r->rank};
        memcpy(example.dims, t->dims + t->rank - r->rank, (size_t)r->rank * sizeof *t->dims);
        inputs[i] = graph_param(g, &example, false);
    }
    r->build(g, inputs, r->options);
    subgraph f = {g, inputs, r->operand_count, g->outputs.at, g->outputs.count};
    add_batches(w, batch, &f, inputs);
    ref *outputs = refs_new(g, f.output_count);
    for (int i = 0; i < f.output_count; i++) {
        const type *example = type_at(g, g->outputs.at[i]);
        type all = *batch;
        for (int axis = 0; axis < example->rank; axis++)
            push_axis(&all, example->dims[axis]);
        outputs[i] = g_reshape(g, f.outputs[i], &all);
    }
    f.outputs = outputs;
    return subgraph_extract(&f);
}

static const graph *graph_for(instance wanted, const type *batch) {
    int at = 0;
    while (at < KEPT_ROUTINES - 1 && !is_same(&kept[at], &wanted))
        at++;
    if (is_same(&kept[at], &wanted)) {
        wanted.graph = kept[at].graph;
    } else {
        wanted.graph =
            callee_retain(callee_new(operation_arena(), build(&wanted, batch), DERIVE_BODY, NULL));
        if (kept[at].graph)
            callee_release(kept[at].graph);
    }
    memmove(kept + 1, kept, (size_t)at * sizeof *kept);
    kept[0] = wanted;
    callee_hold(operation_arena(), wanted.graph);
    return wanted.graph->body;
}

static value **run_on_fixed_shapes(const routine *r, value *const *operands, int *output_count) {
    instance wanted = {*r, .who = operation_name()};
    type batch = {0};
    for (int i = 0; i < r->operand_count; i++) {
        wanted.operands[i] = operands[i]->type;
        batch = broadcast_type(&batch, (type[]){without_examples(r, &operands[i]->type)});
    }
    const graph *g = graph_for(wanted, &batch);
    arena *a = operation_arena();
    value **image = NEW_ARRAY(a, value *, g->nodes.count);
    for (ref at = 0; at < g->nodes.count; at++) {
        const node *n = node_at(g, at);
        value **in = NEW_ARRAY(a, value *, n->arity);
        for (int i = 0; i < n->arity; i++)
            in[i] = image[n->in[i]];
        image[at] =
            n->op == OP_PARAM ? v_reshape(operands[n->param.index], &n->type) : record(n, in);
    }
    value **outputs = NEW_ARRAY(a, value *, g->outputs.count);
    for (int i = 0; i < g->outputs.count; i++)
        outputs[i] = image[g->outputs.at[i]];
    *output_count = g->outputs.count;
    return outputs;
}

value **run_routine(const routine *r, value *const *operands) {
    int count = 0;
    if (!sizes_in_use)
        return run_on_fixed_shapes(r, operands, &count);
    type batch = {0};
    for (int i = 0; i < r->operand_count; i++)
        batch = broadcast_type(&batch, (type[]){without_examples(r, &operands[i]->type)});
    value *fixed[MOST_ROUTINE_OPERANDS] = {0};
    for (int i = 0; i < r->operand_count; i++) {
        type t = operands[i]->type;
        for (int axis = 0, axes = t.rank - r->rank; axis < t.rank; axis++) {
            if (axis >= axes)
                fixed_size(t.dims[axis], "the size of a matrix");
            else if (t.dims[axis] != 1)
                t.dims[axis] = batch.dims[batch.rank - axes + axis];
        }
        fixed[i] = padded_batch(v_expand(operands[i], &t), &t, UINT64_MAX);
    }
    value **outputs = run_on_fixed_shapes(r, fixed, &count);
    for (int i = 0; i < count; i++) {
        type t = outputs[i]->type;
        memcpy(t.dims, batch.dims, (size_t)batch.rank * sizeof *t.dims);
        outputs[i] = with_sizes(masked_for_gradient(outputs[i], &t, UINT64_MAX), &t);
    }
    return outputs;
}
