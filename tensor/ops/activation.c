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
