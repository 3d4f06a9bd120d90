// vmap: the batching pass, between moves of the batch axis.
#include <frit/function.h>
#include <frit/math.h>
#include <frit/reduce.h>
#include <frit/transform.h>
#include <frit/view.h>

#include "ir/graph/build.h"
#include "passes/derive/batch.h"
#include "tensor/ops/sparse_convert.h"
#include "tensor/record/vmap_guard.h"
#include "tensor/transform/passes.h"
#include "tensor/transform/recorded.h"

static int batch_axis(const type *t, int dim) {
    REQUIRE(t->rank > 0, "a tensor of rank 0 has no axis to map over");
    return checked_axis(dim, t->rank);
}

frit_tensor frit_vmap_input(frit_tensor batch, int dim) {
    OPERATION();
    const type *t = &dense_of(batch)->layout.type;
    int axis = batch_axis(t, dim);
    // An empty batch has no first example, but its sum has the right shape.
    frit_tensor some = size_less(0, t->dims[axis])
                           ? batch
                           : frit_cast(frit_sum(batch, FRIT_DIMS(axis), true), t->dtype);
    const tensor *input = tensor_of(frit_input(frit_select(some, axis, 0)));
    frit_tensor handle = publish(input);
    vmap_open_input(tensor_leaf(input));
    return handle;
}

// `example` with `size` of them along a new `axis`.
static type batch_of(const type *example, int axis, int64_t size) {
    type t = {example->dtype, 0, {0}};
    for (int i = 0; i <= example->rank; i++)
        push_axis(&t, i == axis ? size : example->dims[i - (i > axis)]);
    return t;
}

// Each batch with its examples along the first axis. Stores how many those are.
static ref *batches_in_front(recorded *r, const frit_tensor *batches, const int *dims,
                             int64_t *size) {
    graph *g = r->f.g;
    ref *moved = refs_new(g, r->input_count);
    for (int j = 0; j < r->input_count; j++) {
        value *batch = take(batches[j]);
        int axis = batch_axis(&batch->type, dims ? dims[j] : 0);
        *size = j ? *size : batch->type.dims[axis];
        REQUIRE(size_equal(batch->type.dims[axis], *size),
                "batch %d has %s examples, but batch 0 has %s", j,
                size_text(batch->type.dims[axis]), size_text(*size));
        type wanted = batch_of(&r->input_types[j], (int)min64(axis, r->input_types[j].rank), *size);
        REQUIRE(batch->type.dtype == wanted.dtype && shapes_agree(&batch->type, &wanted),
                "batch %d is %s, whose examples along axis %d are not like its input, %s", j,
                type_name(&batch->type).text, axis, type_name(&r->input_types[j]).text);
        moved[j] =
            move_axis(g, recorded_param(r, padded_batch(batch, &wanted, BIT(axis))), axis, 0);
    }
    return moved;
}

static ref counter_of(const graph *g, const node *draw) {
    ref counter = draw->in[1];
    while (node_at(g, counter)->op == OP_ALIAS)
        counter = node_at(g, counter)->in[0];
    return counter;
}

// Whether `n` is a draw whose counter is a mark of one of the function's inputs.
static bool draws_inside(const recorded *r, const node *n, const frit_tensor *inputs) {
    const node *counter = n->op == OP_RANDOM ? node_at(r->f.g, counter_of(r->f.g, n)) : NULL;
    if (!counter || counter->op != OP_PARAM)
        return false;
    const value *v = r->snapshot->params.at[counter->param.index];
    for (int j = 0; j < r->input_count && v->kind == VALUE_MARK; j++)
        if (v->variable == tensor_leaf(dense_of(inputs[j])))
            return true;
    return false;
}

// Batches the function. A draw inside it that is to differ is one more input, whose batch is a
// larger draw.
static ref *batch_with_draws(const recorded *r, const frit_tensor *handles, const ref *moved,
                             frit_randomness randomness) {
    graph *g = r->f.g;
    int64_t size = type_at(g, moved[0])->dims[0];
    int_vec inputs = {0};
    int_vec batches = {0};
    bool *is_counter = NEW_ARRAY(g->arena, bool, g->nodes.count);
    for (ref draw = 0, end = g->nodes.count; draw < end; draw++) {
        const node *n = node_at(g, draw);
        if (!draws_inside(r, n, handles))
            continue;
        REQUIRE(randomness != FRIT_RANDOMNESS_ERROR,
                "the function draws random numbers: set randomness to same or different");
        is_counter[counter_of(g, n)] = true;
        if (randomness == FRIT_RANDOMNESS_DIFFERENT) {
            ref larger = g_like(g, n, (type[]){batched_type(g, &n->type, size)}, n->in);
            vec_push(g->arena, &inputs, draw);
            vec_push(g->arena, &batches, larger);
        }
    }
    for (int k = 0; k < r->f.input_count; k++) {
        if (!is_counter[r->f.inputs[k]]) {
            vec_push(g->arena, &inputs, r->f.inputs[k]);
            vec_push(g->arena, &batches, moved[r->owner[k]]);
        }
    }
    subgraph f = {g, inputs.at, inputs.count, r->f.outputs, r->f.output_count};
    return run_pass(PASS_BATCH, &f, batches.at, size);
}

// What is mapped of each output. The examples of a sparse one share their indices.
static const frit_tensor *dense_parts(const frit_tensor *outputs, int count, const int *dims) {
    require_list(outputs, count, "outputs");
    frit_tensor *parts = NEW_ARRAY(operation_arena(), frit_tensor, count);
    for (int i = 0; i < count; i++) {
        const sparse *s = tensor_of(outputs[i])->sparse;
        parts[i] = s ? sparse_values(outputs[i]) : outputs[i];
        REQUIRE(!s || !dims || !dims[i], "output %d is sparse, so its batch axis must be 0", i);
        for (int k = 1; s && k < s->part_count; k++)
            REQUIRE(!differs_between_examples(tensor_read(&s->parts[k]), 0),
                    "the structure of a sparse tensor cannot differ between examples");
    }
    return parts;
}

static frit_status give_batches(value **batches, const frit_tensor *outputs, int count,
                                frit_tensor *handles) {
    require_list(handles, count, "results");
    frit_tensor *stacks = NEW_ARRAY(operation_arena(), frit_tensor, count);
    for (int i = 0; i < count; i++) {
        if (!is_sparse(outputs[i]))
            continue;
        fixed_size(batches[i]->type.dims[0], "the number of sparse results");
        stacks[i] = sparse_stacked(outputs[i], batches[i]);
        batches[i] = NULL;
    }
    results(batches, count, handles);
    for (int i = 0; i < count; i++)
        handles[i] = is_given(stacks[i]) ? stacks[i] : handles[i];
    return FRIT_OK;
}

frit_status frit_vmap(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                      int input_count, const frit_tensor *batches, const frit_vmap_options *options,
                      frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, output_count));
    frit_vmap_options o = options ? *options : (frit_vmap_options){0};
    REQUIRE((unsigned)o.randomness <= FRIT_RANDOMNESS_DIFFERENT, "there is no randomness %d",
            (int)o.randomness);
    require_list(batches, input_count, "batches");
    REQUIRE(input_count > 0, "there must be a batch to map over");
    const frit_tensor *parts = dense_parts(outputs, output_count, o.out_dims);
    recorded r = recorded_function(parts, output_count, inputs, input_count);
    for (int j = 0; j < input_count; j++) {
        const variable *input = tensor_leaf(dense_of(inputs[j]));
        // The history of a variable leaves out whatever has no derivative.
        REQUIRE(input->is_input, "input %d is a variable: make it with frit_vmap_input", j);
        vmap_close_input(input);
    }
    int64_t size = 0;
    type *shapes = NEW_ARRAY(operation_arena(), type, output_count);
    ref *mapped =
        batch_with_draws(&r, inputs, batches_in_front(&r, batches, o.in_dims, &size), o.randomness);
    for (int i = 0; i < output_count; i++) {
        int axis = checked_axis(o.out_dims ? o.out_dims[i] : 0, r.output_types[i].rank + 1);
        mapped[i] = move_axis(r.f.g, mapped[i], 0, axis);
        shapes[i] = batch_of(&r.output_types[i], axis, size);
    }
    return give_batches(recorded_values(&r, mapped, shapes, output_count), outputs, output_count,
                        results);
}
