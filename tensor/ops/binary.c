// Elementwise operations of two operands. A frame promotes them, hands them to a formula in the
// dtype that it computes in, and rounds the result.
#include "tensor/ops/complex_math.h"
#include "tensor/ops/elementary.h"
#include "tensor/ops/promote.h"
#include "tensor/ops/sparse_math.h"

#include <frit/math.h>
#include <frit/special.h>
#include <math.h>

typedef value *formula(value *x, value *y);

typedef struct operand_pair {
    value *x, *y;
    frit_dtype dtype; // what they promote to
} operand_pair;

static operand_pair take_pair(frit_tensor first, frit_tensor second) {
    value *both[2];
    both[0] = take(first);
    both[1] = take(second);
    require_broadcast(&both[0]->type, &both[1]->type); // before casts hide the user's dtypes
    return (operand_pair){both[0], both[1], promoted_dtype(both, 2)};
}

#define BINARY(name, frame, ...)                                                                   \
    frit_tensor frit_##name(frit_tensor x, frit_tensor y) {                                        \
        OPERATION();                                                                               \
        return result(frame(take_pair(x, y), __VA_ARGS__));                                        \
    }
#define IN_PLACE_FORM(name)                                                                        \
    frit_tensor frit_##name##_(frit_tensor x, frit_tensor y) { IN_PLACE(x, frit_##name(x, y)); }
#define BINARY_IN_PLACE(name, ...) BINARY(name, __VA_ARGS__) IN_PLACE_FORM(name)

// Frames.

static value *keeping(operand_pair p, unsigned kinds, formula *f) {
    require_kind(p.dtype, kinds);
    return record_cast(f(operand_for(p.x, p.dtype), operand_for(p.y, p.dtype)), p.dtype);
}

static value *floating(operand_pair p, formula *f) {
    p.dtype = floating_dtype(p.dtype);
    return keeping(p, ON_FLOAT, f);
}

static value *primitive(operand_pair p, op o) {
    require_kind(p.dtype, ops[o].properties & ON_ANY);
    return v_binary(o, record_cast(p.x, p.dtype), record_cast(p.y, p.dtype));
}

static value *reversed(operand_pair p, op o) {
    return primitive((operand_pair){p.y, p.x, p.dtype}, o);
}

static value *logical(operand_pair p, op o) {
    p.dtype = FRIT_BOOL;
    return primitive(p, o);
}

// Arithmetic.

static value *sum(value *x, value *y) {
    return v_binary(x->type.dtype == FRIT_BOOL ? OP_OR : OP_ADD, x, y);
}
static value *product(value *x, value *y) {
    return v_binary(x->type.dtype == FRIT_BOOL ? OP_AND : OP_MUL, x, y);
}
static value *angle(value *x, value *y) { return v_binary(OP_ATAN2, x, y); }

// Choosing the larger with a selection, not a maximum, keeps every derivative smooth at a tie.
static value *log_of_sum(value *x, value *y) {
    value *swap = v_lt(x, y), *high = v_where(swap, y, x), *low = v_where(swap, x, y);
    value *finite = v_add(high, record_unary(OP_LOG1P, v_exp(v_sub(low, high))));
    return v_where(v_and(v_eq(x, y), v_is_infinite(x)), x, finite);
}

static value *log2_of_sum(value *x, value *y) {
    value *swap = v_lt(x, y), *high = v_where(swap, y, x), *low = v_where(swap, x, y);
    value *tail = v_times(v_log1p(v_exp(v_times(v_sub(low, high), M_LN2))), M_LOG2E);
    return v_where(v_and(v_eq(x, y), v_is_infinite(x)), x, v_add(high, tail));
}

static value *with_sign(value *x, value *y) {
    return v_where(v_sign_bit(y), v_neg(v_abs(x)), v_abs(x));
}
static value *larger_number(value *x, value *y) {
    return v_where(v_or(v_le(y, x), v_is_nan(y)), x, y);
}
static value *smaller_number(value *x, value *y) {
    return v_where(v_or(v_le(x, y), v_is_nan(y)), x, y);
}
static value *times_power_of_two(value *x, value *y) {
    return v_mul(x, v_binary(OP_POW, v_const(y, 2), y));
}
static value *unit_step(value *x, value *y) {
    return v_where(v_is_zero(x), y, record_cast(v_above(x, 0), x->type.dtype));
}

// Where x is 0 a logarithm that is not finite is left out, unless y is NaN.
static value *times_logarithm(value *x, value *y, value *logarithm) {
    value *finite = v_below(v_abs(logarithm), INFINITY);
    return v_mul(
        x, v_where(v_or(v_or(finite, v_is_nan(y)), v_not(v_is_zero(x))), logarithm, v_const(x, 0)));
}
static value *times_log(value *x, value *y) { return times_logarithm(x, y, v_log(y)); }
static value *times_log1p(value *x, value *y) { return times_logarithm(x, y, v_log1p(y)); }

// Floats of one sign are in the order of their bits.
static value *neighbour(operand_pair p, unsigned kinds) {
    require_kind(p.dtype, kinds);
    value *x = record_cast(p.x, p.dtype), *y = record_cast(p.y, p.dtype), *bits = v_bits(x);
    value *outward = v_eq(v_lt(x, y), v_above(x, 0));
    value *next = v_bitcast(v_where(outward, v_plus(bits, 1), v_plus(bits, -1)), p.dtype);
    value *least = v_bitcast(v_const(bits, 1), p.dtype);
    next = v_where(v_is_zero(x), with_sign(least, y), next);
    next = v_unless(v_or(v_is_nan(x), v_is_nan(y)), NAN, v_where(v_eq(x, y), y, next));
    return v_derived_as(next, x);
}

BINARY_IN_PLACE(atan2, floating, angle)
BINARY(logaddexp, keeping, ON_FLOAT, log_of_sum)
BINARY(maximum, primitive, OP_MAX)
BINARY(minimum, primitive, OP_MIN)
BINARY(fmax, keeping, ON_ANY, larger_number)
BINARY(fmin, keeping, ON_ANY, smaller_number)
BINARY(logaddexp2, keeping, ON_FLOAT, log2_of_sum)
BINARY(hypot, keeping, ON_FLOAT, v_hypot)
BINARY(heaviside, keeping, ON_ANY, unit_step)
BINARY(nextafter, neighbour, ON_FLOAT)
BINARY(copysign, floating, with_sign)
BINARY(ldexp, floating, times_power_of_two)
BINARY(xlogy, floating, times_log)
BINARY(xlog1py, floating, times_log1p)

static frit_tensor add_scaled(op o, frit_tensor x, frit_tensor first, frit_tensor second,
                              frit_tensor scale) {
    value *in[4];
    const frit_tensor given[] = {x, first, second, scale};
    for (int i = 0; i < 4; i++)
        in[i] = take(given[i]);
    frit_dtype dtype = promoted_dtype(in, 3);
    require_kind(o == OP_DIV ? promoted_dtype(in + 1, 2) : dtype, ops[o].properties & ON_ANY);
    REQUIRE(dtype_is_complex(dtype) || !value_is_complex(in[3]), "the scale must not be complex");
    for (int i = 0; i < 4; i++)
        in[i] = operand_for(in[i], dtype);
    return result(record_cast(v_add(in[0], v_binary(o, v_mul(in[3], in[1]), in[2])), dtype));
}

frit_tensor frit_addcmul(frit_tensor x, frit_tensor first, frit_tensor second, frit_tensor scale) {
    OPERATION();
    return add_scaled(OP_MUL, x, first, second, scale);
}

frit_tensor frit_addcdiv(frit_tensor x, frit_tensor first, frit_tensor second, frit_tensor scale) {
    OPERATION();
    return add_scaled(OP_DIV, x, first, second, scale);
}

frit_tensor frit_add(frit_tensor x, frit_tensor y) {
    OPERATION();
    if (is_sparse(x) || is_sparse(y))
        return sparse_add(x, y, false);
    return result(keeping(take_pair(x, y), ON_ANY, sum));
}
IN_PLACE_FORM(add)

frit_tensor frit_sub(frit_tensor x, frit_tensor y) {
    OPERATION();
    if (is_sparse(x) || is_sparse(y))
        return sparse_add(x, y, true);
    operand_pair p = take_pair(x, y);
    REQUIRE(p.x->type.dtype != FRIT_BOOL && p.y->type.dtype != FRIT_BOOL,
            "bools cannot be subtracted: use frit_logical_xor or frit_logical_not");
    return result(keeping(p, ON_NUMBER, v_sub));
}
IN_PLACE_FORM(sub)

frit_tensor frit_mul(frit_tensor x, frit_tensor y) {
    OPERATION();
    if (is_sparse(x))
        return is_sparse(y) ? sparse_multiply(x, y) : sparse_scale(x, y, frit_mul);
    if (is_sparse(y))
        return sparse_scale(y, x, frit_mul);
    return result(keeping(take_pair(x, y), ON_ANY, product));
}
IN_PLACE_FORM(mul)

frit_tensor frit_div(frit_tensor x, frit_tensor y) {
    OPERATION();
    return is_sparse(x) ? sparse_scale(x, y, frit_div) : result(floating(take_pair(x, y), v_div));
}
IN_PLACE_FORM(div)

// Division with rounding. The primitives round integers down and floats toward zero; the other
// rounding is one step away, wherever a remainder is left and the signs differ.

static value *divided(op o, value *x, value *y) {
    return v_binary(o, x, record_check(y, (check){.kind = CHECK_DIVISOR}));
}

static value *roundings_differ(value *rest, value *x, value *y) {
    value *signs_differ = v_ne(v_is_negative(x), v_is_negative(y));
    return v_and(v_ne(rest, v_const(rest, 0)), signs_differ);
}

static value *floored_rest(value *x, value *y) {
    if (!dtype_is_float(x->type.dtype))
        return divided(OP_FLOOR_MOD, x, y);
    value *rest = v_binary(OP_FMOD, x, y);
    return v_where(roundings_differ(rest, x, y), v_add(rest, y), rest);
}

static value *truncated_rest(value *x, value *y) {
    if (dtype_is_float(x->type.dtype))
        return v_binary(OP_FMOD, x, y);
    value *rest = divided(OP_FLOOR_MOD, x, y);
    return v_where(roundings_differ(rest, x, y), v_sub(rest, y), rest);
}

// floor(x / y) would be wrong where the quotient rounds up to a whole number, as 1 / 0.1 does.
static value *floored_quotient(value *x, value *y) {
    if (!dtype_is_float(x->type.dtype))
        return divided(OP_FLOOR_DIV, x, y);
    value *rest = v_binary(OP_FMOD, x, y), *plain = v_div(x, y);
    value *whole = v_div(v_sub(x, rest), y);
    whole = v_where(roundings_differ(rest, x, y), v_plus(whole, -1), whole);
    value *signed_whole = v_where(v_is_zero(whole), v_times(plain, 0), whole);
    return record_unary(OP_ROUND, v_where(v_is_zero(y), plain, signed_whole));
}

static value *truncated_quotient(value *x, value *y) {
    if (dtype_is_float(x->type.dtype))
        return record_unary(OP_TRUNC, v_div(x, y));
    value *floored = divided(OP_FLOOR_DIV, x, y), *rest = v_sub(x, v_mul(floored, y));
    return v_add(floored, record_cast(roundings_differ(rest, x, y), x->type.dtype));
}

BINARY_IN_PLACE(floor_divide, keeping, ON_NUMBER, floored_quotient)
BINARY_IN_PLACE(trunc_divide, keeping, ON_NUMBER, truncated_quotient)
BINARY_IN_PLACE(remainder, keeping, ON_NUMBER, floored_rest)
BINARY_IN_PLACE(fmod, keeping, ON_NUMBER, truncated_rest)

// Powers.

static value *general_power(value *x, value *y) {
    return value_is_complex(x) ? v_complex_power(x, y) : v_binary(OP_POW, x, y);
}

frit_tensor frit_pow(frit_tensor x, frit_tensor y) {
    OPERATION();
    operand_pair p = take_pair(x, y);
    if (p.y->weak && p.y->kind == VALUE_SCALAR && p.dtype != FRIT_BOOL) {
        double exponent = scalar_cast(p.y->node.value, p.y->type.dtype, FRIT_F64).f;
        REQUIRE(dtype_is_float(p.dtype) || exponent >= 0,
                "integers cannot be raised to a negative power");
        if (dtype_is_complex(p.dtype))
            return result(v_complex_raised(operand_for(p.x, p.dtype), exponent));
        if (fabs(exponent) <= 3) // A larger integer might not survive being a double.
            return result(record_cast(v_power(operand_for(p.x, p.dtype), exponent), p.dtype));
    }
    return result(keeping(p, ON_NUMBER, general_power));
}
IN_PLACE_FORM(pow)

// Bits and comparisons.

BINARY_IN_PLACE(bitwise_and, primitive, OP_AND)
BINARY_IN_PLACE(bitwise_or, primitive, OP_OR)
BINARY_IN_PLACE(bitwise_xor, primitive, OP_XOR)
BINARY_IN_PLACE(bitwise_left_shift, primitive, OP_SHL)
BINARY_IN_PLACE(bitwise_right_shift, primitive, OP_SHR)
BINARY_IN_PLACE(logical_and, logical, OP_AND)
BINARY_IN_PLACE(logical_or, logical, OP_OR)
BINARY_IN_PLACE(logical_xor, logical, OP_XOR)
BINARY_IN_PLACE(eq, primitive, OP_EQ)
BINARY_IN_PLACE(ne, primitive, OP_NE)
BINARY_IN_PLACE(lt, primitive, OP_LT)
BINARY_IN_PLACE(le, primitive, OP_LE)
BINARY_IN_PLACE(gt, reversed, OP_LT)
BINARY_IN_PLACE(ge, reversed, OP_LE)
