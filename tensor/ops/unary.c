// Elementwise operations of one operand. Each is a formula on a value that is already in the dtype
// it computes in; a frame chooses that dtype and rounds the result.
#include "tensor/ops/complex_math.h"
#include "tensor/ops/elementary.h"
#include "tensor/ops/promote.h"
#include "tensor/ops/sparse.h"

#include <frit/math.h>
#include <math.h>

#define UNARY(name, frame, ...)                                                                    \
    frit_tensor frit_##name(frit_tensor x) {                                                       \
        OPERATION();                                                                               \
        return result(frame(take_alone(x), __VA_ARGS__));                                          \
    }
#define UNARY_IN_PLACE(name, ...)                                                                  \
    UNARY(name, __VA_ARGS__)                                                                       \
    frit_tensor frit_##name##_(frit_tensor x) { IN_PLACE(x, frit_##name(x)); }
// One that has a formula for complex numbers too, in complex_math.c.
#define ANALYTIC(name, frame, ...)                                                                 \
    static value *real_or_complex_##name(value *x) {                                               \
        return value_is_complex(x) ? v_complex(complex_##name, x) : frame(x, __VA_ARGS__);         \
    }                                                                                              \
    UNARY_IN_PLACE(name, applied, real_or_complex_##name)

typedef value *formula(value *x);

static value *applied(value *x, formula *f) { return f(x); }

frit_tensor frit_cast(frit_tensor x, frit_dtype dtype) {
    OPERATION();
    const tensor *t = tensor_of(x);
    REQUIRE(!t->sparse || !dtype_is_complex(dtype), "a sparse tensor cannot be complex");
    if (t->sparse)
        return sparse_with_values(x, frit_cast(sparse_values(x), dtype));
    if (t->layout.type.dtype == checked_dtype(dtype) && !take(x)->weak)
        return publish(t);
    return result(record_cast(take(x), dtype));
}

// Formulas that keep their operand's dtype.

static value *keeping(value *x, unsigned kinds, formula *f) {
    require_kind(x->type.dtype, kinds);
    return record_cast(f(widened(x)), x->type.dtype);
}

static value *rounding(value *x, op o) {
    require_kind(x->type.dtype, ON_NUMBER);
    return dtype_is_float(x->type.dtype) ? record_unary(o, x) : x;
}

static value *sign_of(value *x) {
    frit_dtype dtype = x->type.dtype;
    if (dtype == FRIT_BOOL)
        return x;
    value *positive = record_cast(v_lt(v_const(x, 0), x), dtype);
    return v_sub(positive, record_cast(v_is_negative(x), dtype));
}

static value *fraction(value *x) { return v_sub(x, record_unary(OP_TRUNC, x)); }
static value *complement(value *x) { return record_unary(OP_NOT, x); }

static value *magnitude(value *x) {
    return value_is_complex(x) ? v_modulus(x) : keeping(x, ON_NUMBER, v_abs);
}

UNARY_IN_PLACE(abs, applied, magnitude)
UNARY_IN_PLACE(sign, keeping, ON_ANY, sign_of)
UNARY_IN_PLACE(frac, keeping, ON_FLOAT, fraction)
UNARY_IN_PLACE(bitwise_not, keeping, ON_BITS, complement)
UNARY_IN_PLACE(floor, rounding, OP_FLOOR)
UNARY_IN_PLACE(ceil, rounding, OP_CEIL)
UNARY_IN_PLACE(trunc, rounding, OP_TRUNC)
UNARY_IN_PLACE(round, rounding, OP_ROUND)

frit_tensor frit_round_decimals(frit_tensor x, int decimals) {
    OPERATION();
    value *given = take_float(x), *v = widened(given);
    value *unit = v_number(v, pow(10, fabs((double)decimals)));
    value *whole = record_unary(OP_ROUND, decimals < 0 ? v_div(v, unit) : v_mul(v, unit));
    return result_like(decimals < 0 ? v_mul(whole, unit) : v_div(whole, unit), given);
}

frit_tensor frit_neg(frit_tensor x) {
    OPERATION();
    if (is_sparse(x))
        return sparse_with_values(x, frit_neg(sparse_values(x)));
    return result(keeping(take_alone(x), ON_NUMBER, v_neg));
}
frit_tensor frit_neg_(frit_tensor x) { IN_PLACE(x, frit_neg(x)); }

frit_tensor frit_square(frit_tensor x) {
    OPERATION();
    value *v = take_alone(x);
    v = v->type.dtype == FRIT_BOOL ? record_cast(v, FRIT_I64) : v;
    return result(keeping(v, ON_NUMBER, v_square));
}
frit_tensor frit_square_(frit_tensor x) { IN_PLACE(x, frit_square(x)); }

// Formulas that give floats.

static value *primitive(value *x, op o) {
    return record_unary(o, record_cast(x, floating_dtype(x->type.dtype)));
}

static value *power_of_two(value *x) { return v_binary(OP_POW, v_const(x, 2), x); }

// Powers of the base should give whole numbers. For f32, computing in f64 is enough. For f64, the
// nearest power is divided out first, and what is left has a logarithm too small to show.
static value *logarithm(value *x, double base, double log_of_base, double largest_power) {
    value *rough = v_times(v_log(record_cast(x, FRIT_F64)), 1 / log_of_base);
    if (x->type.dtype != FRIT_F64)
        return rough;
    value *power = record_unary(OP_ROUND, record_stop_gradient(rough));
    power = v_mask(v_le(v_abs(power), v_const(x, largest_power)), power);
    value *rest = v_div(x, v_binary(OP_POW, v_const(x, base), power));
    return v_add(power, v_times(v_log(rest), 1 / log_of_base));
}

static value *log_base_2(value *x) { return logarithm(x, 2, M_LN2, 1023); }
static value *log_base_10(value *x) { return logarithm(x, 10, M_LN10, 307); }

static value *inverse_tanh(value *x) {
    return v_times(v_sub(record_unary(OP_LOG1P, x), record_unary(OP_LOG1P, v_neg(x))), 0.5);
}

static value *to_radians(value *x) { return v_times(x, M_PI / 180); }
static value *to_degrees(value *x) { return v_times(x, 180 / M_PI); }

ANALYTIC(sqrt, primitive, OP_SQRT)
ANALYTIC(rsqrt, primitive, OP_RSQRT)
ANALYTIC(exp, primitive, OP_EXP)
ANALYTIC(expm1, primitive, OP_EXPM1)
ANALYTIC(log, primitive, OP_LOG)
ANALYTIC(log1p, primitive, OP_LOG1P)
ANALYTIC(sin, primitive, OP_SIN)
ANALYTIC(cos, primitive, OP_COS)
ANALYTIC(tan, primitive, OP_TAN)
ANALYTIC(asin, primitive, OP_ASIN)
ANALYTIC(acos, primitive, OP_ACOS)
ANALYTIC(atan, primitive, OP_ATAN)
ANALYTIC(tanh, primitive, OP_TANH)
UNARY_IN_PLACE(erf, primitive, OP_ERF)
ANALYTIC(sigmoid, primitive, OP_SIGMOID)
UNARY_IN_PLACE(reciprocal, as_floats, v_reciprocal)
ANALYTIC(exp2, as_floats, power_of_two)
ANALYTIC(log2, as_floats, log_base_2)
ANALYTIC(log10, as_floats, log_base_10)
ANALYTIC(sinh, as_floats, v_sinh)
ANALYTIC(cosh, as_floats, v_cosh)
ANALYTIC(atanh, as_floats, inverse_tanh)
ANALYTIC(asinh, as_floats, v_asinh)
ANALYTIC(acosh, as_floats, v_acosh)
UNARY(deg2rad, as_floats, to_radians)
UNARY(rad2deg, as_floats, to_degrees)

// Formulas that give bool. Integers and bools are tested as the finite floats that they become.

static value *testing(value *x, formula *f) {
    return f(record_cast(x, floating_dtype(x->type.dtype)));
}

static value *is_finite(value *x) {
    if (value_is_complex(x))
        return v_and(is_finite(parts_of(x).re), is_finite(parts_of(x).im));
    return v_lt(v_abs(x), v_const(x, INFINITY));
}

static value *is_infinite(value *x) {
    if (value_is_complex(x))
        return v_or(v_is_infinite(parts_of(x).re), v_is_infinite(parts_of(x).im));
    return v_is_infinite(x);
}

static value *is_highest(value *x) { return v_equals(x, INFINITY); }
static value *is_lowest(value *x) { return v_equals(x, -INFINITY); }

UNARY(isnan, testing, v_is_nan)
UNARY(isinf, testing, is_infinite)
UNARY(isfinite, testing, is_finite)
UNARY(isposinf, testing, is_highest)
UNARY(isneginf, testing, is_lowest)
UNARY(signbit, testing, v_sign_bit)
UNARY_IN_PLACE(logical_not, testing, v_is_zero)
