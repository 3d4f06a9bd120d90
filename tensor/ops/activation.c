// Activation functions. A kink is a selection, so that the derivative there is the chosen side's.
#include "tensor/ops/activation.h"

#include <frit/nn.h>
#include <math.h>

static value *is_positive(value *x) { return v_lt(v_const(x, 0), x); }

frit_tensor frit_relu(frit_tensor x) {
    OPERATION();
    value *v = take_alone(x), *zero = v_const(v, 0);
    require_kind(v->type.dtype, ON_NUMBER);
    return result(v_where(v_le(v, zero), zero, v));
}

frit_tensor frit_relu_(frit_tensor x) { IN_PLACE(x, frit_relu(x)); }

static value *silu(value *x) { return v_mul(x, record_unary(OP_SIGMOID, x)); }

static value *gelu(value *x) {
    return v_mul(v_times(x, 0.5), v_plus(record_unary(OP_ERF, v_times(x, M_SQRT1_2)), 1));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative x.
static value *gelu_tanh(value *x) {
    double slope = 2 * M_SQRT1_2 * M_2_SQRTPI;
    value *twice_u = v_mul(x, v_plus(v_times(v_square(x), slope * 0.044715), slope));
    return v_mul(x, record_unary(OP_SIGMOID, twice_u));
}

value *v_logsigmoid(value *x) {
    value *negative = v_is_negative(x);
    value *tail = record_unary(OP_LOG1P, v_exp(v_where(negative, x, v_neg(x))));
    return v_sub(v_mask(negative, x), tail);
}

// With e = exp(x), tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2). From 20 up that is 1.
static value *mish(value *x) {
    value *e = v_exp(v_at_most(x, v_const(x, 20))), *n = v_mul(e, v_plus(e, 2));
    return v_mul(x, v_div(n, v_plus(n, 2)));
}

static value *hardsigmoid(value *x) {
    value *ramp = v_times(v_plus(x, 3), 1.0 / 6);
    return v_unless(v_le(x, v_const(x, -3)), 0, v_unless(v_le(v_const(x, 3), x), 1, ramp));
}

static value *selu(value *x) {
    value *below = v_times(record_unary(OP_EXPM1, x), selu_alpha);
    return v_times(v_where(is_positive(x), x, below), selu_scale);
}

static value *hardswish(value *x) { return v_mul(x, hardsigmoid(x)); }
static value *softsign(value *x) { return v_div(x, v_plus(v_abs(x), 1)); }
static value *tanhshrink(value *x) { return v_sub(x, record_unary(OP_TANH, x)); }

#define ACTIVATION(name, formula)                                                                  \
    frit_tensor frit_##name(frit_tensor x) {                                                       \
        OPERATION();                                                                               \
        value *given = take_float(x);                                                              \
        return result_like(formula(widened(given)), given);                                        \
    }

ACTIVATION(silu, silu)
ACTIVATION(gelu, gelu)
ACTIVATION(gelu_tanh, gelu_tanh)
ACTIVATION(logsigmoid, v_logsigmoid)
ACTIVATION(mish, mish)
ACTIVATION(selu, selu)
ACTIVATION(hardsigmoid, hardsigmoid)
ACTIVATION(hardswish, hardswish)
FLOAT_FUNCTION(softsign, softsign)
FLOAT_FUNCTION(tanhshrink, tanhshrink)

frit_tensor frit_leaky_relu(frit_tensor x, double negative_slope) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    return result_like(v_where(is_positive(v), v, v_mul(v, v_number(v, negative_slope))), given);
}

frit_tensor frit_elu(frit_tensor x, double alpha) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    value *below = v_mul(record_unary(OP_EXPM1, v), v_number(v, alpha));
    return result_like(v_where(is_positive(v), v, below), given);
}

frit_tensor frit_softplus(frit_tensor x, double beta, double threshold) {
    OPERATION();
    value *given = take_float(x), *v = widened(given), *scaled = v_mul(v, v_number(v, beta));
    value *smooth = v_mul(record_unary(OP_LOG1P, v_exp(scaled)), v_number(v, 1 / beta));
    return result_like(v_where(v_lt(v_number(v, threshold), scaled), v, smooth), given);
}

frit_tensor frit_celu(frit_tensor x, double alpha) {
    OPERATION();
    REQUIRE(alpha != 0, "alpha must not be 0");
    value *given = take_float(x), *v = widened(given);
    value *below = v_scaled(record_unary(OP_EXPM1, v_scaled(v, 1 / alpha)), alpha);
    return result_like(v_where(is_positive(v), v, below), given);
}

static value *take_number(frit_tensor x) {
    value *v = take_alone(x);
    require_kind(v->type.dtype, ON_NUMBER);
    return v;
}

frit_tensor frit_hardtanh(frit_tensor x, double min, double max) {
    OPERATION();
    REQUIRE(min <= max, "the lower bound %g is above the upper bound %g", min, max);
    value *v = take_number(x), *low = v_number(v, min), *high = v_number(v, max);
    return result(v_where(v_le(v, low), low, v_where(v_le(high, v), high, v)));
}

frit_tensor frit_threshold(frit_tensor x, double threshold, double fill) {
    OPERATION();
    value *v = take_number(x);
    return result(v_where(v_le(v, v_number(v, threshold)), v_number(v, fill), v));
}

frit_tensor frit_hardshrink(frit_tensor x, double lambda) {
    OPERATION();
    value *v = take_float(x);
    return result(v_unless(v_le(v_abs(v), v_number(v, lambda)), 0, v));
}

frit_tensor frit_softshrink(frit_tensor x, double lambda) {
    OPERATION();
    REQUIRE(lambda >= 0, "lambda must not be negative, but is %g", lambda);
    value *given = take_float(x), *v = widened(given), *by = v_number(v, lambda);
    value *moved = v_where(is_positive(v), v_sub(v, by), v_add(v, by));
    return result_like(v_unless(v_le(v_abs(v), by), 0, moved), given);
}

frit_tensor frit_prelu(frit_tensor x, frit_tensor weight) {
    OPERATION();
    value *given = take_float(x), *v = widened(given), *w = take_like(weight, given, "weight");
    int rank = v->type.rank;
    REQUIRE(w->type.rank <= 1 && size_spreads(count_of(&w->type), rank > 1 ? v->type.dims[1] : 1),
            "the weight %s needs one slope, or one for each channel of %s", NAME_OF(w),
            NAME_OF(given));
    return result_like(v_where(is_positive(v), v, v_mul(v, v_along(widened(w), 1, rank))), given);
}

frit_tensor frit_glu(frit_tensor x, int dim) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    int axis = checked_axis(dim, v->type.rank);
    int64_t size = v->type.rank ? v->type.dims[axis] : 1, half = size_quotient(size, 2);
    REQUIRE(size_equal(size_product(half, 2), size), "dimension %d of %s cannot be halved", axis,
            NAME_OF(given));
    value *gate = record_unary(OP_SIGMOID, v_slice(v, axis, half, half));
    return result_like(v_mul(v_slice(v, axis, 0, half), gate), given);
}
