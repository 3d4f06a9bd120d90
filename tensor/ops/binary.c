// Elementwise operations of two operands. A frame promotes them, hands them to a formula in the
// dtype that it computes in, and rounds the result.
#include "tensor/ops/promote.h"
#include "tensor/ops/sparse_math.h"

#include <frit/math.h>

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

BINARY_IN_PLACE(add, keeping, ON_ANY, sum)
BINARY_IN_PLACE(atan2, floating, angle)
BINARY(logaddexp, keeping, ON_FLOAT, log_of_sum)
BINARY(maximum, primitive, OP_MAX)
BINARY(minimum, primitive, OP_MIN)

frit_tensor frit_sub(frit_tensor x, frit_tensor y) {
    OPERATION();
    operand_pair p = take_pair(x, y);
    REQUIRE(p.x->type.dtype != FRIT_BOOL && p.y->type.dtype != FRIT_BOOL,
            "bools cannot be subtracted: use frit_logical_xor or frit_logical_not");
    return result(keeping(p, ON_NUMBER, v_sub));
}
IN_PLACE_FORM(sub)

frit_tensor frit_mul(frit_tensor x, frit_tensor y) {
    OPERATION();
    if (is_sparse(x))
        return sparse_scale(x, y, frit_mul);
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

// The exponents that have a cheaper formula, or else NULL.
static value *simple_power(value *x, double exponent) {
    if (exponent == 1)
        return x;
    if (exponent == 2)
        return v_square(x);
    if (exponent == 3)
        return v_mul(v_square(x), x);
    if (exponent == 0.5)
        return record_unary(OP_SQRT, x);
    if (exponent == -0.5)
        return record_unary(OP_RSQRT, x);
    if (exponent == -1)
        return v_reciprocal(x);
    return exponent == -2 ? v_reciprocal(v_square(x)) : NULL;
}

static value *general_power(value *x, value *y) { return v_binary(OP_POW, x, y); }

frit_tensor frit_pow(frit_tensor x, frit_tensor y) {
    OPERATION();
    operand_pair p = take_pair(x, y);
    if (p.y->weak && p.y->kind == VALUE_SCALAR && p.dtype != FRIT_BOOL) {
        double exponent = scalar_cast(p.y->node.value, p.y->type.dtype, FRIT_F64).f;
        REQUIRE(dtype_is_float(p.dtype) || exponent >= 0,
                "integers cannot be raised to a negative power");
        value *simple = simple_power(operand_for(p.x, p.dtype), exponent);
        if (simple)
            return result(record_cast(simple, p.dtype));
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
