// The derivatives of a recorded function, in both modes. Each checks its seeds, runs one or two
// passes, and hands the nodes that they add back as pending tensors.
#include <frit/autograd.h>
#include <frit/transform.h>

#include "ir/graph/build.h"
#include "passes/derive/batch.h"
#include "passes/derive/rules.h"
#include "tensor/ops/formula.h"
#include "tensor/transform/passes.h"
#include "tensor/transform/recorded.h"

enum { MOST_UNSTACKED = 16 }; // directions

frit_status frit_grad(frit_tensor loss, const frit_tensor *inputs, int input_count,
                      frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, input_count));
    recorded r = gradient_function(loss, inputs, input_count);
    return recorded_results(&r, r.f.outputs, r.input_types, input_count, results);
}

frit_status frit_vjp(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                     int input_count, const frit_tensor *seeds, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, input_count));
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    ref *gradients = run_pass(PASS_REVERSE, &r.f, output_seeds(&r, seeds), 0);
    return recorded_results(&r, per_input(&r, gradients), r.input_types, input_count, results);
}

// The tangents of every output in one direction, whose seeds start at `seeds[first]`.
static ref *single_tangents(recorded *r, const frit_tensor *seeds, int first) {
    graph *g = r->f.g;
    require_list(seeds, r->input_count, "seeds");
    ref *given = refs_new(g, r->input_count);
    for (int j = 0; j < r->input_count; j++)
        given[j] = recorded_seed(r, seeds[first + j], &r->input_types[j], first + j);
    ref *tangents = run_pass(PASS_FORWARD, &r->f, per_mark(r, given), 0);
    fill_zeros(g, tangents, r->f.outputs, r->f.output_count);
    return tangents;
}

frit_status frit_jvp(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                     int input_count, const frit_tensor *seeds, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, output_count));
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    return recorded_results(&r, single_tangents(&r, seeds, 0), r.output_types, r.f.output_count,
                            results);
}

// The tangents of every output, of shape [width, ...], from such seeds for the user's inputs.
static ref *batched_tangents(const recorded *r, const ref *seeds, int64_t width) {
    graph *g = r->f.g;
    ref *tangents = run_pass(PASS_BATCHED_FORWARD, &r->f, per_mark(r, seeds), width);
    for (int i = 0; i < r->f.output_count; i++)
        if (tangents[i] == NO_REF)
            tangents[i] =
                g_number(g, (type[]){batched_type(g, type_at(g, r->f.outputs[i]), width)}, 0);
    return tangents;
}

static type flat_type(const type *t) { return (type){t->dtype, 1, {type_count(t)}}; }

static ref *packed_tangents(recorded *r, const frit_tensor *seeds, int64_t width) {
    graph *g = r->f.g;
    require_list(seeds, r->input_count, "seeds");
    ref *packed = refs_new(g, r->input_count);
    bool any_flat = false;
    bool any_shaped = false;
    for (int j = 0; j < r->input_count; j++) {
        if (!is_given(seeds[j]))
            continue;
        type shaped = batched_type(g, type_at(g, r->inputs[j]), width);
        type flat = flat_type(&shaped);
        bool is_flat = type_same_shape(&dense_of(seeds[j])->layout.type, &flat);
        packed[j] = g_reshape(g, recorded_seed(r, seeds[j], is_flat ? &flat : &shaped, j), &shaped);
        any_flat |= is_flat && shaped.rank > 1;
        any_shaped |= !is_flat;
    }
    ref *tangents = batched_tangents(r, packed, width);
    for (int i = 0; i < r->f.output_count && any_flat && !any_shaped; i++)
        tangents[i] = g_reshape(g, tangents[i], (type[]){flat_type(type_at(g, tangents[i]))});
    return tangents;
}

// The seeds of one input, which lie `input_count` apart, along a new first axis.
static ref stack_seeds(recorded *r, const frit_tensor *seeds, int input, int width) {
    graph *g = r->f.g;
    const type *t = type_at(g, r->inputs[input]);
    type row = batched_type(g, t, 1);
    ref *rows = refs_new(g, width);
    bool any = false;
    for (int d = 0; d < width; d++) {
        int index = d * r->input_count + input;
        ref seed = recorded_seed(r, seeds[index], t, index);
        rows[d] = seed == NO_REF ? g_number(g, &row, 0) : g_reshape(g, seed, &row);
        any |= seed != NO_REF;
    }
    return any ? g_cat(g, rows, width, 0) : NO_REF;
}

// Stacking separate seeds copies them, which pays where it turns many products into one, or keeps
// the graph small. Otherwise each direction gets a pass of its own. Equal nodes merge, so those
// still share the function and the factors of its derivative.
static bool worth_stacking(const graph *g, int width) {
    for (ref r = 0; r < g->nodes.count && width > 1; r++)
        if (node_at(g, r)->op == OP_CONTRACT || node_at(g, r)->op == OP_CALL)
            return true;
    return width > MOST_UNSTACKED;
}

static ref *separate_tangents(recorded *r, const frit_tensor *seeds, int width) {
    graph *g = r->f.g;
    require_list(seeds, width * r->input_count, "seeds");
    ref *stacked = NULL;
    if (worth_stacking(g, width)) {
        ref *packed = refs_new(g, r->input_count);
        for (int j = 0; j < r->input_count; j++)
            packed[j] = stack_seeds(r, seeds, j, width);
        stacked = batched_tangents(r, packed, width);
    }
    ref *separate = refs_new(g, width * r->f.output_count);
    for (int d = 0; d < width; d++) {
        ref *own = stacked ? NULL : single_tangents(r, seeds, d * r->input_count);
        for (int i = 0; i < r->f.output_count; i++)
            separate[d * r->f.output_count + i] =
                own ? own[i]
                    : g_reshape(g, g_slice(g, stacked[i], 0, d, 1), type_at(g, r->f.outputs[i]));
    }
    return separate;
}

frit_status frit_jvp_batched(const frit_tensor *outputs, int output_count,
                             const frit_tensor *inputs, int input_count, const frit_tensor *seeds,
                             int64_t width, frit_jvp_layout layout, frit_tensor *results) {
    const int count = result_count(layout == FRIT_JVP_SEPARATE ? width : 1, output_count);
    OPERATION_OR(failure_in_each(results, count));
    REQUIRE(layout == FRIT_JVP_PACKED || layout == FRIT_JVP_SEPARATE, "there is no layout %d",
            (int)layout);
    REQUIRE(width >= 0, "the width is negative: %lld", (long long)width);
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    if (layout == FRIT_JVP_PACKED)
        return recorded_results(&r, packed_tangents(&r, seeds, width), NULL, count, results);
    if (width > 0 && !result_count(width, (int64_t)input_count + output_count + 1))
        refuse(FRIT_ERROR_LIMIT, "a width of %lld is too many separate directions",
               (long long)width);
    return recorded_results(&r, separate_tangents(&r, seeds, (int)width), NULL, count, results);
}

// Gives the blocks of a Jacobian, which `pass` makes for each mark, for each of the user's inputs.
static frit_status give_jacobians(recorded *r, derive_pass pass, frit_tensor *results) {
    const subgraph *f = &r->f;
    int count = result_count(f->output_count, r->input_count);
    if (f->output_count > 0 && f->input_count > 0 && !result_count(f->output_count, f->input_count))
        refuse(FRIT_ERROR_LIMIT, "%d outputs by %d inputs are too many Jacobians", f->output_count,
               r->input_count);
    ref *by_mark = run_pass(pass, f, NULL, 0);
    ref *blocks = refs_new(f->g, count);
    for (int i = 0; i < f->output_count; i++) {
        for (int k = 0; k < f->input_count; k++) {
            ref *sum = &blocks[i * r->input_count + r->owner[k]];
            *sum = tangent_add(f->g, *sum, by_mark[i * f->input_count + k]);
        }
    }
    type *shapes = NEW_ARRAY(f->g->arena, type, count);
    for (int i = 0; i < count; i++) {
        const type *input = &r->input_types[i % r->input_count];
        shapes[i] = r->output_types[i / r->input_count];
        for (int axis = 0; axis < input->rank; axis++)
            push_axis(&shapes[i], input->dims[axis]);
    }
    return recorded_results(r, blocks, shapes, count, results);
}

frit_status frit_jacfwd(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                        int input_count, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, result_count(output_count, input_count)));
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    return give_jacobians(&r, PASS_FORWARD_JACOBIANS, results);
}

frit_status frit_jacrev(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                        int input_count, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, result_count(output_count, input_count)));
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    return give_jacobians(&r, PASS_REVERSE_JACOBIANS, results);
}

frit_status frit_hessian(frit_tensor loss, const frit_tensor *inputs, int input_count,
                         frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, result_count(input_count, input_count)));
    recorded r = gradient_function(loss, inputs, input_count);
    return give_jacobians(&r, PASS_FORWARD_JACOBIANS, results);
}

frit_status frit_hvp(frit_tensor loss, const frit_tensor *inputs, int input_count,
                     const frit_tensor *seeds, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, input_count));
    recorded r = gradient_function(loss, inputs, input_count);
    return recorded_results(&r, single_tangents(&r, seeds, 0), r.output_types, r.f.output_count,
                            results);
}
