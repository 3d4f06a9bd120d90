// Batched derivatives, and Jacobians as batched derivatives of the identity matrix or of a
// colouring.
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

// The `count` results of a mode for `width` seeds, which are like `models` and are 1 where `hot`
// holds. They are written as selections, so that their zeros absorb.
static ref *for_each_seed(mode *derive, const subgraph *f, const ref *models, const ref *hot,
                          int seed_count, int count, int64_t width) {
    graph *g = f->g;
    ref *flags = refs_new(g, seed_count), *seeds = refs_new(g, seed_count);
    for (int i = 0; i < seed_count; i++) {
        const type *t = type_at(g, models[i]);
        flags[i] = graph_param(g, (type[]){type_as(t, FRIT_BOOL)}, false);
        ref one = g_number(g, t, 1);
        seeds[i] = g_where(g, flags[i], one, g_number(g, t, 0));
    }
    return batch_function(&(subgraph){g, flags, seed_count, derive(f, seeds), count}, hot, width);
}

// The same for every one-hot seed of one model.
static ref *for_each_element(mode *derive, const subgraph *f, ref model, int count) {
    graph *g = f->g;
    type flags = type_as(type_at(g, model), FRIT_BOOL);
    int64_t size = type_count(&flags);
    type square = {size > INT32_MAX ? FRIT_I64 : FRIT_I32, 2, {size, size}};
    ref identity = g_binary(g, OP_EQ, g_iota(g, &square, 0), g_iota(g, &square, 1));
    ref basis = g_reshape(g, identity, (type[]){batched_type(g, &flags, size)});
    return for_each_seed(derive, f, &model, &basis, 1, count, size);
}

static ref *of_each_colour(graph *g, const ref *colours, int count, int64_t width) {
    ref *hot = refs_new(g, count);
    for (int i = 0; i < count; i++) {
        type t = batched_type(g, type_at(g, colours[i]), width);
        ref own = g_broadcast(g, colours[i], &t);
        hot[i] = g_binary(g, OP_EQ, own, g_iota(g, &t, 0));
    }
    return hot;
}

ref *coloured_forward_mode(const subgraph *f, const ref *colours, int64_t width) {
    ref *hot = of_each_colour(f->g, colours, f->input_count, width);
    return for_each_seed(forward_mode, f, f->inputs, hot, f->input_count, f->output_count, width);
}

ref *coloured_reverse_mode(const subgraph *f, const ref *colours, int64_t width) {
    ref *hot = of_each_colour(f->g, colours, f->output_count, width);
    return for_each_seed(reverse_mode, f, f->outputs, hot, f->output_count, f->input_count, width);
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
        subgraph by_one = {g, &f->inputs[j], 1, f->outputs, f->output_count};
        ref *columns = for_each_element(forward_mode, &by_one, f->inputs[j], f->output_count);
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
        subgraph of_one = {g, f->inputs, f->input_count, &f->outputs[i], 1};
        ref *rows = for_each_element(reverse_mode, &of_one, f->outputs[i], f->input_count);
        for (int j = 0; j < f->input_count; j++)
            blocks[i * f->input_count + j] = shape_block(g, rows[j], f->outputs[i], f->inputs[j],
                                                         type_at(g, f->inputs[j])->dtype);
    }
    return blocks;
}
