// The forward rule of each primitive: its tangent, from those of its operands. These are the only
// formulas of calculus in the library; reverse mode transposes them.
//
// A rule that leaves an operand out does so with a where. A zero factor would not absorb infinity.
#include "passes/derive/rules.h"

#include "base/integer.h"
#include "ir/graph/build.h"

#include <math.h>

ref tangent_add(graph *g, ref a, ref b) {
    return a == NO_REF ? b : b == NO_REF ? a : g_binary(g, OP_ADD, a, b);
}

static ref number(graph *g, ref like, double value) { return g_number(g, type_at(g, like), value); }
static ref add(graph *g, ref a, ref b) { return tangent_add(g, a, b); }
static ref neg(graph *g, ref a) { return a == NO_REF ? NO_REF : g_unary(g, OP_NEG, a); }
static ref mul(graph *g, ref a, ref b) { return g_binary(g, OP_MUL, a, b); }
static ref scale(graph *g, ref dx, ref by) { return dx == NO_REF ? NO_REF : mul(g, dx, by); }
static ref times(graph *g, double k, ref a) { return mul(g, a, number(g, a, k)); }
static ref over(graph *g, double k, ref a) { return g_binary(g, OP_DIV, number(g, a, k), a); }
static ref square(graph *g, ref a) { return mul(g, a, a); }
static ref one_plus(graph *g, ref a) { return add(g, number(g, a, 1), a); }
static ref one_minus(graph *g, ref a) { return g_binary(g, OP_SUB, number(g, a, 1), a); }

static ref sub(graph *g, ref a, ref b) {
    return b == NO_REF ? a : a == NO_REF ? neg(g, b) : g_binary(g, OP_SUB, a, b);
}

// `value` where the comparison holds, and `otherwise` elsewhere.
static ref when(graph *g, ref a, op comparison, ref b, double value, ref otherwise) {
    return g_where(g, g_binary(g, comparison, a, b), number(g, otherwise, value), otherwise);
}

static ref sign(graph *g, ref x) {
    ref zero = number(g, x, 0);
    return when(g, zero, OP_LT, x, 1, when(g, x, OP_LT, zero, -1, zero));
}

// 1 / sqrt(1 - x^2), without cancelling near 1.
static ref asin_slope(graph *g, ref x) {
    return g_unary(g, OP_RSQRT, mul(g, one_minus(g, x), one_plus(g, x)));
}

static _Noreturn void no_derivative(graph *g, op f) {
    arena_fail(g->arena, FRIT_ERROR_ARGUMENT, "%s has no derivative", ops[f].name);
}

// The derivative of y = f(x).
static ref slope(graph *g, op f, ref x, ref y) {
    switch (f) {
    case OP_ABS: return sign(g, x);
    case OP_SQRT: return over(g, 0.5, y);
    case OP_RSQRT: return mul(g, times(g, -0.5, y), square(g, y));
    case OP_EXP: return y;
    case OP_EXPM1: return one_plus(g, y);
    case OP_LOG: return over(g, 1, x);
    case OP_LOG1P: return over(g, 1, one_plus(g, x));
    case OP_SIN: return g_unary(g, OP_COS, x);
    case OP_COS: return neg(g, g_unary(g, OP_SIN, x));
    case OP_TAN: return one_plus(g, square(g, y));
    case OP_ASIN: return asin_slope(g, x);
    case OP_ACOS: return neg(g, asin_slope(g, x));
    case OP_ATAN: return over(g, 1, one_plus(g, square(g, x)));
    case OP_TANH: return one_minus(g, square(g, y));
    case OP_ERF: return times(g, M_2_SQRTPI, g_unary(g, OP_EXP, neg(g, square(g, x))));
    case OP_SIGMOID: return mul(g, y, one_minus(g, y));
    default: no_derivative(g, f);
    }
}

static ref pow_tangent(graph *g, ref a, ref b, ref y, ref da, ref db) {
    ref zero = number(g, a, 0);
    // a^0 does not change with a, even where a^-1 is not finite.
    ref lower = g_binary(g, OP_POW, a, sub(g, b, number(g, b, 1)));
    ref finite = g_binary(g, OP_LT, g_unary(g, OP_ABS, lower), number(g, a, INFINITY));
    ref counts = g_binary(g, OP_OR, g_binary(g, OP_NE, b, zero), finite);
    ref by_base = mul(g, g_where(g, counts, lower, zero), b);
    // 0^b does not change with b from 0 up, although log(0) is infinite.
    ref flat = g_binary(g, OP_AND, g_binary(g, OP_EQ, a, zero), g_binary(g, OP_LE, zero, b));
    ref by_exponent = mul(g, g_unary(g, OP_LOG, g_where(g, flat, number(g, a, 1), a)), y);
    return add(g, scale(g, da, by_base), scale(g, db, by_exponent));
}

// At the origin it is zero, as in PyTorch.
static ref atan2_tangent(graph *g, ref a, ref b, ref da, ref db) {
    ref radius_squared = add(g, square(g, a), square(g, b));
    ref inverse = when(g, radius_squared, OP_EQ, number(g, a, 0), 0, over(g, 1, radius_squared));
    return scale(g, sub(g, scale(g, da, b), scale(g, db, a)), inverse);
}

// What a maximum or minimum takes of `dx`: nothing where low < high, half in a tie, and else all.
static ref share_unless(graph *g, ref low, ref high, ref dx) {
    if (dx == NO_REF)
        return NO_REF;
    ref share = g_where(g, g_binary(g, OP_EQ, low, high), times(g, 0.5, dx), dx);
    return when(g, low, OP_LT, high, 0, share);
}

// The tangent of y = f(a, b).
static ref binary_tangent(graph *g, op f, ref a, ref b, ref y, ref da, ref db) {
    switch (f) {
    case OP_MUL:
        return a == b ? scale(g, da, add(g, a, a)) : add(g, scale(g, da, b), scale(g, db, a));
    case OP_DIV: return scale(g, sub(g, da, scale(g, db, y)), over(g, 1, b));
    case OP_FMOD: return sub(g, da, scale(g, db, g_unary(g, OP_TRUNC, g_binary(g, OP_DIV, a, b))));
    case OP_POW: return pow_tangent(g, a, b, y, da, db);
    case OP_ATAN2: return atan2_tangent(g, a, b, da, db);
    case OP_MAX: return add(g, share_unless(g, a, b, da), share_unless(g, b, a, db));
    case OP_MIN: return add(g, share_unless(g, b, a, da), share_unless(g, a, b, db));
    default: no_derivative(g, f);
    }
}

// Multiplies one half of an axis by the other until one element is left. With no division, this is
// right at zeros, to any order.
static ref prod_tangent(graph *g, uint64_t axes, ref x, ref dx) {
    each_bit (axis, axes) {
        for (int64_t n = type_at(g, x)->dims[axis]; n > 1 && dx != NO_REF; n = (n + 1) / 2) {
            int64_t half = (n + 1) / 2;
            ref low = g_slice(g, x, axis, 0, half);
            ref high = g_slice(g, x, axis, half, half);
            if (n % 2) {
                ref at = g_iota(g, (type[]){type_as(type_at(g, high), FRIT_I64)}, axis);
                high = when(g, at, OP_EQ, g_const(g, type_at(g, at), (scalar){half - 1}), 1, high);
            }
            dx = add(g, scale(g, g_slice(g, dx, axis, 0, half), high),
                     scale(g, g_slice(g, dx, axis, half, half), low));
            x = mul(g, low, high);
        }
    }
    return dx;
}

// The mean tangent of the elements that attain the extreme.
static ref extreme_tangent(graph *g, const node *n, ref x, ref dx) {
    // A stored result may come from a differently rounded x, and then equal none of its elements.
    ref extreme = g_reduce(g, n->op, g_unary(g, OP_STOP_GRADIENT, x), n->axes);
    ref attains = g_binary(g, OP_OR, g_binary(g, OP_EQ, x, g_broadcast(g, extreme, type_at(g, x))),
                           g_binary(g, OP_NE, x, x));
    ref count = g_reduce(g, OP_SUM, g_cast(g, attains, type_at(g, x)->dtype), n->axes);
    ref total = g_reduce(g, OP_SUM, g_where(g, attains, dx, number(g, x, 0)), n->axes);
    return scale(g, total, over(g, 1, count));
}

static ref widen(graph *g, ref r) {
    return r != NO_REF && dtype_is_half(type_at(g, r)->dtype) ? g_cast(g, r, FRIT_F32) : r;
}

// The rules that have arithmetic of their own. For f16 and bf16 they compute in f32 and round once.
static ref nonlinear_tangent(graph *g, ref y, const ref *tangents) {
    const node *n = node_at(g, y);
    ref x = widen(g, n->in[0]);
    ref dx = widen(g, tangents[0]);
    ref dy;
    if (n->op == OP_PROD) {
        dy = prod_tangent(g, n->axes, x, dx);
    } else if (n->op == OP_AMAX || n->op == OP_AMIN) {
        dy = extreme_tangent(g, n, x, dx);
    } else if (n->arity == 2) {
        dy =
            binary_tangent(g, n->op, x, widen(g, n->in[1]), widen(g, y), dx, widen(g, tangents[1]));
    } else {
        dy = scale(g, dx, slope(g, n->op, x, widen(g, y)));
    }
    return dy == NO_REF ? NO_REF : g_cast(g, dy, n->type.dtype);
}

// A linear primitive is its own rule. Its integer and bool operands stay as they are.
static ref linear_tangent(graph *g, const node *n, const ref *tangents) {
    ref *in = NEW_ARRAY(g->arena, ref, n->arity);
    for (int i = 0; i < n->arity; i++) {
        if (!dtype_is_float(type_at(g, n->in[i])->dtype))
            in[i] = n->in[i];
        else
            in[i] = tangents[i] != NO_REF ? tangents[i] : number(g, n->in[i], 0);
    }
    return g_like(g, n, &n->type, in);
}

static ref contract_like(graph *g, const node *n, ref left, ref right) {
    return left == NO_REF || right == NO_REF ? NO_REF
                                             : g_like(g, n, &n->type, (ref[]){left, right});
}

ref tangent_rule(graph *g, ref y, const ref *tangents) {
    const node *n = node_at(g, y);
    switch (n->op) {
    case OP_STOP_GRADIENT:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_TRUNC:
    case OP_ROUND: return NO_REF;
    case OP_ALIAS:
    case OP_DISTINCT:
    case OP_BARRIER: return tangents[0];
    case OP_TRIM: return g_mask(g, tangents[0], n->in[1], n->axis, 0);
    case OP_ADD: return add(g, tangents[0], tangents[1]);
    case OP_SUB: return sub(g, tangents[0], tangents[1]);
    case OP_CONTRACT:
        return add(g, contract_like(g, n, tangents[0], n->in[1]),
                   contract_like(g, n, n->in[0], tangents[1]));
    default:
        return op_is_linear(n->op) ? linear_tangent(g, n, tangents)
                                   : nonlinear_tangent(g, y, tangents);
    }
}
