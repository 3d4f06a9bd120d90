// Batched derivatives, and Jacobians as batched derivatives of the identity matrix.
#include "passes/derive/jacobian.h"

#include "ir/graph/build.h"
#include "passes/derive/batch.h"
#include "passes/derive/differentiate.h"

ref *batched_forward_mode(const subgraph *f, const ref *seeds, int64_t width) {
    ref *one = stand_ins(f->g, f->inputs, f->input_count);
    ref *given = refs_new(f->g, f->input_count);
    for (int i = 0; i < f->input_count; i++)
        given[i] = seeds[i] == NO_REF ? NO_REF : one[i];
    subgraph linear = {f->g, one, f->input_count, forward_mode(f, given), f->output_count};
    return batch_function(&linear, seeds, width);
}

typedef ref *mode(const subgraph *f, const ref *seeds);

// The `count` results of a mode for every one-hot seed of type `t`, along a new first axis. The
// seed is written as a selection, so that its zeros absorb.
static ref *for_each_element(mode *derive, const subgraph *f, const type *t, int count) {
    graph *g = f->g;
    type flags = type_as(t, FRIT_BOOL);
    ref hot = graph_param(g, &flags, false);
    ref one = g_number(g, t, 1);
    ref seed = g_where(g, hot, one, g_number(g, t, 0));
    subgraph linear = {g, &hot, 1, derive(f, &seed), count};

    int64_t size = type_count(t);
    type square = {size > INT32_MAX ? FRIT_I64 : FRIT_I32, 2, {size, size}};
    ref identity = g_binary(g, OP_EQ, g_iota(g, &square, 0), g_iota(g, &square, 1));
    ref basis = g_reshape(g, identity, (type[]){batched_type(g, &flags, size)});
    return batch_function(&linear, &basis, size);
}

// `block` in the shape of the Jacobian of `output` by `input`.
static ref shape_block(graph *g, ref block, ref output, ref input, frit_dtype dtype) {
    type t = type_as(type_at(g, output), dtype);
    const type *by = type_at(g, input);
    if (t.rank + by->rank > MAX_RANK)
        arena_fail(g->arena, FRIT_ERROR_LIMIT,
                   "the Jacobian of %s by %s would have more than %d dimensions",
                   type_name(&t).text, type_name(by).text, MAX_RANK);
    for (int a = 0; a < by->rank; a++)
        t.dims[t.rank++] = by->dims[a];
    return block == NO_REF ? g_number(g, &t, 0) : g_reshape(g, block, &t);
}

ref *forward_jacobians(const subgraph *f) {
    graph *g = f->g;
    ref *blocks = refs_new(g, f->output_count * f->input_count);
    for (int j = 0; j < f->input_count; j++) {
        const type *t = type_at(g, f->inputs[j]);
        subgraph by_one = {g, &f->inputs[j], 1, f->outputs, f->output_count};
        ref *columns = for_each_element(forward_mode, &by_one, t, f->output_count);
        for (int i = 0; i < f->output_count; i++) {
            const type *output = type_at(g, f->outputs[i]);
            ref block = columns[i] == NO_REF ? NO_REF : move_axis(g, columns[i], 0, output->rank);
            blocks[i * f->input_count + j] =
                shape_block(g, block, f->outputs[i], f->inputs[j], output->dtype);
        }
    }
    return blocks;
}

ref *reverse_jacobians(const subgraph *f) {
    graph *g = f->g;
    ref *blocks = refs_new(g, f->output_count * f->input_count);
    for (int i = 0; i < f->output_count; i++) {
        const type *t = type_at(g, f->outputs[i]);
        subgraph of_one = {g, f->inputs, f->input_count, &f->outputs[i], 1};
        ref *rows = for_each_element(reverse_mode, &of_one, t, f->input_count);
        for (int j = 0; j < f->input_count; j++)
            blocks[i * f->input_count + j] = shape_block(g, rows[j], f->outputs[i], f->inputs[j],
                                                         type_at(g, f->inputs[j])->dtype);
    }
    return blocks;
}
