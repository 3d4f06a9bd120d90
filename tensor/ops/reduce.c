// Reductions. Four are primitives; the others are those, with elementwise work before and after,
// which fusion puts back into one pass over the data.
#include "tensor/ops/reduce.h"

#include "ir/graph/callee.h"
#include "tensor/ops/sparse_math.h"

#include <frit/reduce.h>
#include <math.h>

typedef value *formula(value *x, uint64_t axes);

uint64_t reduced_axes(const value *x, frit_dims dims) {
    return dims.count ? checked_axes(dims, x->type.rank) : all_axes(x);
}

frit_tensor reduced(value *v, uint64_t axes, bool keepdim) {
    return result(keepdim ? v : v_squeeze(v, axes));
}

static frit_tensor reduce_with(formula *f, value *x, frit_dims dims, bool keepdim) {
    uint64_t axes = reduced_axes(x, dims);
    return reduced(f(x, axes), axes, keepdim);
}

#define REDUCTION(name, take_operand, f)                                                           \
    frit_tensor frit_##name(frit_tensor x, frit_dims dims, bool keepdim) {                         \
        OPERATION();                                                                               \
        return reduce_with(f, take_operand(x), dims, keepdim);                                     \
    }

// Sums and products.

static value *accumulate(op o, value *x, uint64_t axes) {
    value *total = v_reduce(o, summable(x), axes);
    return dtype_is_float(x->type.dtype) ? record_cast(total, x->type.dtype) : total;
}

value *v_mean(value *x, uint64_t axes) {
    return v_div(v_sum(x, axes), v_size(x, count_along(&x->type, axes)));
}

static value *sum(value *x, uint64_t axes) { return accumulate(OP_SUM, x, axes); }
static value *product(value *x, uint64_t axes) { return accumulate(OP_PROD, x, axes); }

static value *mean(value *x, uint64_t axes) {
    return record_cast(v_mean(widened(x), axes), x->type.dtype);
}

frit_tensor frit_sum(frit_tensor x, frit_dims dims, bool keepdim) {
    OPERATION();
    if (is_sparse(x))
        return sparse_sum(x, dims, keepdim);
    return reduce_with(sum, take_alone(x), dims, keepdim);
}

REDUCTION(prod, take_alone, product)
REDUCTION(mean, take_float, mean)

// Truth.

static value *take_truth(frit_tensor x) { return record_cast(take(x), FRIT_BOOL); }
static value *any(value *x, uint64_t axes) { return v_reduce(OP_AMAX, x, axes); }
static value *all(value *x, uint64_t axes) { return v_reduce(OP_AMIN, x, axes); }

REDUCTION(any, take_truth, any)
REDUCTION(all, take_truth, all)
REDUCTION(count_nonzero, take_truth, sum)

// Extremes.

value *v_extreme(op o, value *x, uint64_t axes) {
    REQUIRE(size_less(0, count_along(&x->type, axes)),
            "%s has no elements along a dimension that is reduced", NAME_OF(x));
    return v_reduce(o, x, axes);
}

// Counts row-major over `axes`, and repeats along the others.
static value *positions_over(const type *t, uint64_t axes) {
    if (__builtin_popcountll(axes) == 1)
        return v_positions(t, next_bit(axes, 0));
    type flat = {.rank = 1, .dims = {count_along(t, axes)}}, spread = *t;
    for (int axis = 0; axis < t->rank; axis++)
        spread.dims[axis] = axes & BIT(axis) ? t->dims[axis] : 1;
    return v_reshape(v_positions(&flat, 0), &spread);
}

static value *least_matching(op o, value *x, uint64_t axes, value *positions) {
    x = record_stop_gradient(x);
    value *matches = v_eq(x, v_extreme(o, x, axes));
    if (dtype_is_float(x->type.dtype))
        matches = v_or(matches, v_is_nan(x));
    value *none = record_const(&positions->type, dtype_highest(positions->type.dtype));
    return v_reduce(OP_AMIN, v_where(matches, positions, none), axes);
}

value *v_position_of_extreme(op o, value *x, uint64_t axes) {
    return record_cast(least_matching(o, x, axes, positions_over(&x->type, axes)), FRIT_I64);
}

// The reduction of (x, chosen), with the derivative of the element that is chosen.
static callee *choosing_reduction(op o, const type *t, uint64_t axes) {
    arena *a = operation_arena();
    graph *body = graph_new(a), *rule = graph_new(a);
    type flags = type_as(t, FRIT_BOOL);
    ref reduction = g_reduce(body, o, graph_param(body, t, false), axes);
    graph_param(body, &flags, false);
    graph_output(body, reduction);

    enum { X, CHOSEN, RESULT, TANGENT, NO_TANGENT, PARAMS };
    const type *types[PARAMS] = {t, &flags, type_at(body, reduction), t, &flags};
    ref in[PARAMS];
    for (int i = 0; i < PARAMS; i++)
        in[i] = graph_param(rule, types[i], false);
    ref picked = g_where(rule, in[CHOSEN], in[TANGENT], g_number(rule, t, 0));
    graph_output(rule, g_reduce(rule, OP_SUM, picked, axes));
    return callee_new(a, body, DERIVE_FORWARD, rule);
}

// The primitive shares its derivative among ties, so it is wrapped in a call with another rule.
// Finding the first of them is dead code unless that rule is used.
value *v_first_extreme(op o, value *x, uint64_t axes) {
    value *plain = v_extreme(o, x, axes);
    if (!value_is_tracked(x))
        return plain;
    value *positions = positions_over(&x->type, axes);
    value *first = v_eq(positions, least_matching(o, x, axes, positions));
    value *operands[] = {masked_for_reduction(o, x, axes),
                         masked_to_zero(padded(first), &x->type, axes)};
    node call = {
        .op = OP_CALL, .arity = 2, .callee = choosing_reduction(o, &operands[0]->type, axes)};
    value *called = record(&call, operands);
    node read = {.op = OP_RESULT, .arity = 1, .type = type_padded(&plain->type)};
    return with_sizes(record(&read, &called), &plain->type);
}

static value *take_number(frit_tensor x) {
    value *v = take_alone(x);
    require_kind(v->type.dtype, ON_NUMBER);
    return v;
}

static value *largest(value *x, uint64_t axes) { return v_extreme(OP_AMAX, x, axes); }
static value *smallest(value *x, uint64_t axes) { return v_extreme(OP_AMIN, x, axes); }
static value *argmax(value *x, uint64_t axes) { return v_position_of_extreme(OP_AMAX, x, axes); }
static value *argmin(value *x, uint64_t axes) { return v_position_of_extreme(OP_AMIN, x, axes); }

REDUCTION(amax, take_alone, largest)
REDUCTION(amin, take_alone, smallest)
REDUCTION(argmax, take_number, argmax)
REDUCTION(argmin, take_number, argmin)

// Sums of exponentials.

value *v_peak(value *x, uint64_t axes) { return v_reduce(OP_AMAX, record_stop_gradient(x), axes); }

value *v_softmax(value *x, uint64_t axes) {
    value *e = v_exp(v_sub(x, v_peak(x, axes)));
    return v_mul(e, v_reciprocal(v_sum(e, axes)));
}

value *v_log_softmax(value *x, uint64_t axes) {
    value *shifted = v_sub(x, v_peak(x, axes));
    return v_sub(shifted, v_log(v_sum(v_exp(shifted), axes)));
}

static value *log_sum_exp(value *given, uint64_t axes) {
    frit_dtype dtype = floating_dtype(given->type.dtype);
    value *x = record_cast(given, computing_dtype(dtype)), *peak = v_peak(x, axes);
    peak = v_where(v_is_infinite(peak), v_const(peak, 0), peak);
    return record_cast(v_add(v_log(v_sum(v_exp(v_sub(x, peak)), axes)), peak), dtype);
}

REDUCTION(logsumexp, take_alone, log_sum_exp)

frit_tensor frit_softmax(frit_tensor x, int dim) {
    OPERATION();
    value *v = take_float(x);
    return result_like(v_softmax(widened(v), reduced_axes(v, FRIT_DIMS(dim))), v);
}

frit_tensor frit_log_softmax(frit_tensor x, int dim) {
    OPERATION();
    value *v = take_float(x);
    return result_like(v_log_softmax(widened(v), reduced_axes(v, FRIT_DIMS(dim))), v);
}
