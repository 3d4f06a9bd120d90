// Each formula is arranged so that it overflows only where its result does.
#include "tensor/ops/elementary.h"

#include <math.h>

// Half of e^x or of e^x - 1. Of a large x it takes (e / 2) e^(x - 1), in which the subtraction is
// exact, so that neither the result nor its derivative overflows early.
static value *half_of(op exponential, value *x) {
    value *large = v_above(x, 64);
    value *power = record_unary(exponential, v_sub(x, v_unless(large, 1, v_const(x, 0))));
    return v_mul(power, v_unless(large, M_E / 2, v_const(x, 0.5)));
}

value *v_sinh(value *x) { return v_sub(half_of(OP_EXPM1, x), half_of(OP_EXPM1, v_neg(x))); }
value *v_cosh(value *x) { return v_add(half_of(OP_EXP, x), half_of(OP_EXP, v_neg(x))); }

// Once 1 no longer counts beside x * x, both are log(2 x).
static value *or_log_of_twice(value *x, value *near) {
    return v_where(v_above(x, 0x1p28), v_plus(v_log(x), M_LN2), near);
}

// The sign is a factor, and not an absolute value, which would have no slope at 0.
value *v_asinh(value *x) {
    value *sign = v_unless(v_is_negative(x), -1, v_const(x, 1)), *a = v_mul(x, sign);
    value *rest = v_div(v_square(a), v_plus(v_sqrt(v_plus(v_square(a), 1)), 1));
    return v_mul(or_log_of_twice(a, v_log1p(v_add(a, rest))), sign);
}

value *v_acosh(value *x) {
    value *less = v_plus(x, -1);
    return or_log_of_twice(x, v_log1p(v_add(less, v_mul(v_sqrt(less), v_sqrt(v_plus(x, 1))))));
}

// Measured in the longer side, so that no square overflows or underflows.
value *v_hypot(value *x, value *y) {
    value *unit = record_stop_gradient(v_max(v_abs(x), v_abs(y)));
    value *length = v_mul(v_sqrt(v_add(v_square(v_div(x, unit)), v_square(v_div(y, unit)))), unit);
    value *infinite = v_or(v_is_infinite(x), v_is_infinite(y));
    return v_unless(infinite, INFINITY, v_unless(v_is_zero(unit), 0, length));
}
