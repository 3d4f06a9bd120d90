// vmap: the batching pass, between moves of the batch axis.
#include <frit/function.h>
#include <frit/math.h>
#include <frit/reduce.h>
#include <frit/transform.h>
#include <frit/view.h>

#include "ir/graph/build.h"
#include "passes/derive/batch.h"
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
    frit_tensor some =
        t->dims[axis] > 0 ? batch : frit_cast(frit_sum(batch, FRIT_DIMS(axis), true), t->dtype);
    const tensor *input = tensor_of(frit_input(frit_select(some, axis, 0)));
    frit_tensor handle = publish(input);
    vmap_open_input(tensor_leaf(input));
    return handle;
}

// Each batch with its examples along the first axis.
static ref *batches_in_front(recorded *r, const frit_tensor *batches, const int *dims) {
    graph *g = r->f.g;
    ref *moved = refs_new(g, r->input_count);
    for (int j = 0; j < r->input_count; j++) {
        value *batch = take(batches[j]);
        int axis = batch_axis(&batch->type, dims ? dims[j] : 0);
        moved[j] = move_axis(g, recorded_param(r, batch), axis, 0);
        int64_t size = type_at(g, moved[0])->dims[0];
        REQUIRE(batch->type.dims[axis] == size, "batch %d has %lld examples, but batch 0 has %lld",
                j, (long long)batch->type.dims[axis], (long long)size);
        const type *input = type_at(g, r->inputs[j]);
        REQUIRE(type_equal(type_at(g, moved[j]), (type[]){batched_type(g, input, size)}),
                "batch %d is %s, whose examples along axis %d are not like its input, %s", j,
                type_name(&batch->type).text, axis, type_name(input).text);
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

frit_status frit_vmap(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                      int input_count, const frit_tensor *batches, const frit_vmap_options *options,
                      frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, output_count));
    frit_vmap_options o = options ? *options : (frit_vmap_options){0};
    REQUIRE((unsigned)o.randomness <= FRIT_RANDOMNESS_DIFFERENT, "there is no randomness %d",
            (int)o.randomness);
    require_list(batches, input_count, "batches");
    REQUIRE(input_count > 0, "there must be a batch to map over");
    recorded r = recorded_function(outputs, output_count, inputs, input_count);
    for (int j = 0; j < input_count; j++) {
        const variable *input = tensor_leaf(dense_of(inputs[j]));
        // The history of a variable leaves out whatever has no derivative.
        REQUIRE(input->is_input, "input %d is a variable: make it with frit_vmap_input", j);
        vmap_close_input(input);
    }
    ref *mapped =
        batch_with_draws(&r, inputs, batches_in_front(&r, batches, o.in_dims), o.randomness);
    for (int i = 0; i < output_count; i++) {
        int axis = checked_axis(o.out_dims ? o.out_dims[i] : 0, type_at(r.f.g, mapped[i])->rank);
        mapped[i] = move_axis(r.f.g, mapped[i], 0, axis);
    }
    return recorded_results(&r, mapped, output_count, results);
}
