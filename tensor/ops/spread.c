// Variances and vector norms, which neither cancel nor leave the dtype's range unless they must.
#include "tensor/ops/spread.h"

#include "tensor/ops/complex_math.h"
#include "tensor/ops/elementary.h"
#include "tensor/ops/moments.h"

#include <frit/reduce.h>
#include <math.h>

// A root of `x`, whose derivative at 0 counts as 0.
static value *root(value *x, double degree) {
    value *y =
        degree == 2 ? record_unary(OP_SQRT, x) : v_binary(OP_POW, x, v_number(x, 1 / degree));
    return degree > 1 ? v_where(v_is_zero(x), v_const(y, 0), y) : y;
}

// count - less, but at least `least`.
static value *count_less(const value *like, int64_t count, double less, double least) {
    if (!size_is_dynamic(count))
        return v_number(like, fmax((double)count - less, least));
    value *rest = v_sub(v_size(like, count), v_number(like, less));
    return v_binary(OP_MAX, rest, v_number(like, least));
}

// The mean was rounded, so the deviations from it have a small mean of their own. Its share of
// their squares is taken out, or it would swamp a spread of a few ULP.
static value *variance_in_units(value *x, uint64_t axes, value *unit, double correction) {
    moments m = moments_of(x, axes, unit);
    int64_t count = count_along(&x->type, axes);
    value *drift = v_sum(record_stop_gradient(m.centred), axes);
    value *squares = v_sub(m.squares, v_mul(drift, v_div(drift, count_less(x, count, 0, 1))));
    squares = v_where(v_is_negative(squares), v_const(squares, 0), squares);
    return v_div(squares, count_less(x, count, correction, 0));
}

// The derivative passes through the square of a variance's unit, so that must fit. No unit below 1
// is needed: where squares underflow, so does their mean.
static value *unit_of_variance(value *x, uint64_t axes) {
    bool wide = x->type.dtype == FRIT_F64;
    value *squares = v_sum_of_squares(record_stop_gradient(x), axes);
    return v_where(v_lt(squares, v_const(squares, wide ? 0x1p1020 : 0x1p124)), v_const(squares, 1),
                   v_const(squares, wide ? 0x1p500 : 0x1p56));
}

static value *variance(value *x, uint64_t axes, double correction) {
    if (value_is_complex(x))
        return v_add(variance(parts_of(x).re, axes, correction),
                     variance(parts_of(x).im, axes, correction));
    value *unit = unit_of_variance(x, axes);
    return v_mul(v_mul(variance_in_units(x, axes, unit, correction), unit), unit);
}

static value *deviation(value *x, uint64_t axes, double correction) {
    if (value_is_complex(x))
        return v_hypot(deviation(parts_of(x).re, axes, correction),
                       deviation(parts_of(x).im, axes, correction));
    value *unit = v_unit(x, axes, 0);
    return v_mul(root(variance_in_units(x, axes, unit, correction), 2), unit);
}

#define SPREAD(name, formula)                                                                      \
    frit_tensor frit_##name(frit_tensor x, frit_dims dims, double correction, bool keepdim) {      \
        OPERATION();                                                                               \
        value *given = take_float(x);                                                              \
        uint64_t axes = reduced_axes(given, dims);                                                 \
        value *spread = formula(widened(given), axes, correction);                                 \
        return reduced(record_cast(spread, dtype_of_parts(given->type.dtype)), axes, keepdim);     \
    }

SPREAD(var, variance)
SPREAD(std, deviation)

// Its derivative at 0 is a computed zero, as in PyTorch, so an infinite gradient does not vanish.
value *v_plain_length(value *x, uint64_t axes) {
    value *squares = v_sum_of_squares(x, axes);
    return v_where(v_is_zero(squares), v_mul(squares, v_const(squares, 0)),
                   record_unary(OP_SQRT, squares));
}

static value *root_of_powers(value *x, uint64_t axes, double p) {
    if (p == 2)
        return v_plain_length(x, axes);
    // A zero has no derivative here, as in PyTorch, though below 1 the power's is infinite.
    x = p < 1 ? v_where(v_is_zero(x), v_const(x, 0), x) : x;
    return root(v_sum(v_binary(OP_POW, v_abs(x), v_number(x, p)), axes), p);
}

// Any order's powers fit if they are taken relative to the element whose power is greatest.
static value *relative_norm(value *x, uint64_t axes, double p) {
    value *unit = v_reduce(p > 0 ? OP_AMAX : OP_AMIN, v_abs(record_stop_gradient(x)), axes);
    unit = v_where(v_or(v_is_zero(unit), v_is_infinite(unit)), v_const(unit, 1), unit);
    return v_mul(root_of_powers(v_div(x, unit), axes, p), unit);
}

static value *wide_norm(value *x, uint64_t axes, double p) {
    if (p == 0)
        return v_sum(record_cast(record_cast(x, FRIT_BOOL), x->type.dtype), axes);
    if (p == 1)
        return v_sum(v_abs(x), axes);
    if (isinf(p))
        return v_extreme(p > 0 ? OP_AMAX : OP_AMIN, v_abs(x), axes);
    if (p > -1 && p < 1)
        return root_of_powers(x, axes, p);
    if (p != 2)
        return relative_norm(x, axes, p);
    if (x->type.dtype == FRIT_F32) // f64 holds its squares, which saves a pass.
        return root_of_powers(record_cast(x, FRIT_F64), axes, 2);
    value *unit = v_unit(x, axes, 0);
    return v_mul(root_of_powers(v_in_units(x, unit), axes, 2), unit);
}

value *v_norm(value *x, uint64_t axes, double p) {
    return record_cast(wide_norm(x, axes, p), x->type.dtype);
}

frit_tensor frit_norm(frit_tensor x, double p, frit_dims dims, bool keepdim) {
    OPERATION();
    value *v = take_float(x);
    v = value_is_complex(v) ? v_modulus(v) : v;
    uint64_t axes = reduced_axes(v, dims);
    return reduced(record_cast(v_norm(widened(v), axes, p), v->type.dtype), axes, keepdim);
}
