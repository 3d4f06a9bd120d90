// Sparse Jacobians and Hessians. Their structure is found when they are recorded. What is left to
// run is one batched derivative in each mode that has colours, and a gather from what those give.
#include <frit/transform.h>

#include "passes/derive/rules.h"
#include "tensor/ops/sparse.h"
#include "tensor/transform/passes.h"
#include "tensor/transform/sparsity.h"

// Whatever does not depend on the inputs is taken to be constant, and the history of a variable
// leaves out the indices and conditions that are computed from it.
static assumptions inputs_assumed(const recorded *r, const frit_tensor *inputs) {
    assumptions assumed = {.first_draw = serial_new()};
    for (int j = 0; j < r->input_count; j++) {
        const variable *input = tensor_leaf(dense_of(inputs[j]));
        REQUIRE(input->is_input, "input %d is a variable: make it with frit_input", j);
        REQUIRE(!type_is_dynamic(&r->input_types[j]), "input %d has sizes known only at run time",
                j);
        assumed.first_draw = (uint64_t)min64((int64_t)assumed.first_draw, (int64_t)input->serial);
    }
    for (int i = 0; i < r->f.output_count; i++)
        REQUIRE(!type_is_dynamic(&r->output_types[i]), "output %d has sizes known only at run time",
                i);
    return assumed;
}

// That of the float outputs, or if there are none that of the inputs.
static frit_dtype dtype_of_entries(const recorded *r) {
    frit_dtype dtype = FRIT_BOOL;
    for (int i = 0; i < r->f.output_count; i++)
        dtype = promote_dtypes(dtype, r->output_types[i].dtype);
    bool from_outputs = dtype_is_float(dtype);
    for (int j = 0; j < r->input_count && !from_outputs; j++)
        dtype = promote_dtypes(dtype, r->input_types[j].dtype);
    return floating_dtype(dtype);
}

// The vector `whole` cut into pieces of these shapes.
static ref *pieces_of(graph *g, ref whole, const type *shapes, int count) {
    ref *pieces = refs_new(g, count);
    for (int64_t i = 0, start = 0; i < count; start += type_count(&shapes[i++]))
        pieces[i] = g_reshape(g, g_slice(g, whole, 0, start, type_count(&shapes[i])), &shapes[i]);
    return pieces;
}

// Derivatives of these shapes, `width` of each, side by side and flattened. NO_REF is zeros.
static ref side_by_side(graph *g, ref *derivatives, const type *shapes, int count, int64_t width,
                        frit_dtype dtype) {
    for (int i = 0; i < count; i++) {
        type t = {dtype, 2, {width, type_count(&shapes[i])}};
        derivatives[i] = derivatives[i] == NO_REF
                             ? g_number(g, &t, 0)
                             : g_reshape(g, g_cast(g, derivatives[i], dtype), &t);
    }
    ref all = g_cat(g, derivatives, count, 1);
    return g_reshape(g, all, &(type){dtype, 1, {type_count(type_at(g, all))}});
}

static ref forward_products(recorded *r, const sparsity *s, frit_dtype dtype) {
    graph *g = r->f.g;
    int width = s->colour_count[FORWARD];
    ref *colours =
        pieces_of(g, recorded_param(r, s->colours[FORWARD]), r->input_types, r->input_count);
    ref *tangents = run_pass(PASS_COLOURED_FORWARD, &r->f, per_mark(r, colours), width);
    return side_by_side(g, tangents, r->output_types, r->f.output_count, width, dtype);
}

static ref reverse_products(recorded *r, const sparsity *s, frit_dtype dtype) {
    graph *g = r->f.g;
    int width = s->colour_count[REVERSE];
    ref *colours =
        pieces_of(g, recorded_param(r, s->colours[REVERSE]), r->output_types, r->f.output_count);
    ref *by_mark = run_pass(PASS_COLOURED_REVERSE, &r->f, colours, width);
    ref *gradients = refs_new(g, r->input_count);
    for (int k = 0; k < r->f.input_count; k++)
        gradients[r->owner[k]] = tangent_add(g, gradients[r->owner[k]], by_mark[k]);
    return side_by_side(g, gradients, r->input_types, r->input_count, width, dtype);
}

static value *entries_of(recorded *r, const sparsity *s) {
    graph *g = r->f.g;
    frit_dtype dtype = dtype_of_entries(r);
    ref products[MODES];
    int count = 0;
    if (s->colour_count[FORWARD])
        products[count++] = forward_products(r, s, dtype);
    if (s->colour_count[REVERSE])
        products[count++] = reverse_products(r, s, dtype);
    if (!count)
        return v_zeros(&(type){dtype, 1, {0}});
    ref places = g_cast(g, recorded_param(r, s->places), FRIT_I64);
    ref values = g_gather(g, g_cat(g, products, count, 0), places, 0);
    return *recorded_values(r, &values, NULL, 1);
}

typedef enum wanted { PATTERN, VALUES } wanted;

static frit_tensor give_matrix(recorded *r, const frit_tensor *inputs, bool is_symmetric,
                               wanted what) {
    assumptions assumed = inputs_assumed(r, inputs);
    sparsity s = sparsity_of(r, is_symmetric, &assumed);
    value *values = what == VALUES ? entries_of(r, &s)
                                   : record_const((type[]){type_as(&s.column->type, FRIT_BOOL)},
                                                  (scalar){.i = true});
    type t = {values->type.dtype, 2, {s.rows, s.columns}};
    return sparse_csr(&t, relying_on(&assumed, values), s.starts, s.column, true);
}

frit_tensor frit_sparse_jacobian(const frit_tensor *outputs, int output_count,
                                 const frit_tensor *inputs, int input_count) {
    OPERATION();
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    return give_matrix(&r, inputs, false, VALUES);
}

frit_tensor frit_jacobian_pattern(const frit_tensor *outputs, int output_count,
                                  const frit_tensor *inputs, int input_count) {
    OPERATION();
    recorded r = differentiable_function(outputs, output_count, inputs, input_count);
    return give_matrix(&r, inputs, false, PATTERN);
}

frit_tensor frit_sparse_hessian(frit_tensor loss, const frit_tensor *inputs, int input_count) {
    OPERATION();
    recorded r = gradient_function(loss, inputs, input_count);
    return give_matrix(&r, inputs, true, VALUES);
}

frit_tensor frit_hessian_pattern(frit_tensor loss, const frit_tensor *inputs, int input_count) {
    OPERATION();
    recorded r = gradient_function(loss, inputs, input_count);
    return give_matrix(&r, inputs, true, PATTERN);
}
