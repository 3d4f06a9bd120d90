// What each elementwise primitive means for one element. Everything is computed in 64 bits and then
// wrapped or rounded to its dtype. For the correctly rounded operations that is the same as
// computing in the dtype itself, because a double has more than twice the digits of a float.
#include "ir/reference/scalar.h"

#include "base/integer.h"
#include "ir/graph/condition.h"

#include <inttypes.h>
#include <math.h>

static double sigmoid(double x) { return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x)); }

static double on_floats(op o, double x, double y) {
    switch (o) {
    case OP_NEG: return -x;
    case OP_ABS: return fabs(x);
    case OP_FLOOR: return floor(x);
    case OP_CEIL: return ceil(x);
    case OP_TRUNC: return trunc(x);
    case OP_ROUND: return rint(x);
    case OP_SQRT: return sqrt(x);
    case OP_RSQRT: return 1 / sqrt(x);
    case OP_EXP: return exp(x);
    case OP_EXPM1: return expm1(x);
    case OP_LOG: return log(x);
    case OP_LOG1P: return log1p(x);
    case OP_SIN: return sin(x);
    case OP_COS: return cos(x);
    case OP_TAN: return tan(x);
    case OP_ASIN: return asin(x);
    case OP_ACOS: return acos(x);
    case OP_ATAN: return atan(x);
    case OP_TANH: return tanh(x);
    case OP_ERF: return erf(x);
    case OP_SIGMOID: return sigmoid(x);
    case OP_ADD: return x + y;
    case OP_SUB: return x - y;
    case OP_MUL: return x * y;
    case OP_DIV: return x / y;
    case OP_FMOD: return fmod(x, y);
    case OP_POW: return pow(x, y);
    case OP_ATAN2: return atan2(x, y);
    case OP_MAX: return x >= y || isnan(x) ? x : y;
    case OP_MIN: return x <= y || isnan(x) ? x : y;
    default: return x;
    }
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1;
    uint64_t square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return result;
}

// Unsigned arithmetic wraps where signed would overflow.
static uint64_t on_integers(op o, int64_t x, int64_t y, int width) {
    uint64_t a = (uint64_t)x;
    uint64_t b = (uint64_t)y;
    switch (o) {
    case OP_NEG: return -a;
    case OP_ABS: return x < 0 ? -a : a;
    case OP_NOT: return width == 1 ? !a : ~a;
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_FLOOR_DIV: return y == 0 || y == -1 ? a * b : (uint64_t)floor_div(x, y);
    case OP_FLOOR_MOD: return y == 0 || y == -1 ? 0 : a - (uint64_t)floor_div(x, y) * b;
    case OP_POW: return integer_power(x, y);
    case OP_MAX: return x >= y ? a : b;
    case OP_MIN: return x <= y ? a : b;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_SHL: return b < (uint64_t)width ? a << b : 0;
    case OP_SHR: return (uint64_t)(x >> (b < (uint64_t)width ? b : 63));
    case OP_ROTATE: return (uint32_t)a << b | (uint32_t)a >> (32 - b);
    default: return a;
    }
}

static bool compare(op o, frit_dtype d, scalar x, scalar y) {
    bool equal = dtype_is_float(d) ? x.f == y.f : x.i == y.i;
    bool less = dtype_is_float(d) ? x.f < y.f : x.i < y.i;
    switch (o) {
    case OP_EQ: return equal;
    case OP_NE: return !equal;
    case OP_LT: return less;
    default: return less || equal;
    }
}

static scalar reinterpret(scalar value, frit_dtype from, frit_dtype to) {
    uint64_t bytes = 0;
    scalar_store(from, &bytes, value);
    return scalar_load(to, &bytes);
}

static double fused_multiply_add(frit_dtype d, double x, double y, double z) {
    return d == FRIT_F64 ? fma(x, y, z) : fmaf((float)x, (float)y, (float)z);
}

scalar evaluate_scalar(op o, frit_dtype from, frit_dtype to, const scalar *operands) {
    scalar x = operands[0];
    scalar y = operands[ops[o].arity > 1];
    scalar result;
    if (o == OP_WHERE)
        return x.i ? y : operands[2];
    if (o == OP_BITCAST)
        return reinterpret(x, from, to);
    if (ops[o].rule == RULE_COMPARE)
        return (scalar){.i = compare(o, from, x, y)};
    if (o == OP_FMA)
        result.f = fused_multiply_add(from, x.f, y.f, operands[2].f);
    else if (dtype_is_float(from))
        result.f = on_floats(o, x.f, y.f);
    else
        result.i = (int64_t)on_integers(o, x.i, y.i, from == FRIT_BOOL ? 1 : 8 * dtype_size(from));
    return scalar_cast(result, from, to);
}

frit_status fail_check(const check *c, int64_t value) {
    if (c->kind == CHECK_DIVISOR)
        return fail(FRIT_ERROR_ZERO_DIVISION, "%s: integer division by zero", c->who);
    if (c->kind == CHECK_SIZE)
        return fail(FRIT_ERROR_INDEX,
                    "%s: the data gives a size of %" PRId64
                    ", but it must be from 0 to its bound of %" PRId64,
                    c->who, value, c->high - 1);
    if (c->kind == CHECK_DYNAMIC_INDEX)
        return fail(FRIT_ERROR_INDEX, "%s: an index is out of range for its dynamic size", c->who);
    if (c->kind == CHECK_CONDITION)
        return fail(FRIT_ERROR_INDEX, "%s: %s", c->who, breach_of((condition)-value));
    if (c->kind == CHECK_SINGULAR)
        return fail(FRIT_ERROR_LINALG, "%s: the matrix is singular: pivot %" PRId64 " is zero",
                    c->who, value);
    if (c->kind == CHECK_INDEFINITE)
        return fail(FRIT_ERROR_LINALG,
                    "%s: the matrix is not positive definite: its leading minor of order %" PRId64
                    " is not positive",
                    c->who, value);
    return fail(FRIT_ERROR_INDEX,
                "%s: index %" PRId64 " is out of range: it must be at least %" PRId64
                " and below %" PRId64,
                c->who, value, c->low, c->high);
}
