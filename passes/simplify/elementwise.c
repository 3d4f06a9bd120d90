// Constant folding and identities. Many that hold for real numbers are missing on purpose: in
// floating point x * 0 may be NaN, and x + 0 turns -0 into 0.
#include "ir/reference/evaluate.h"
#include "passes/simplify/rules.h"

#include <math.h>

bool is_number(const graph *g, ref x, double value) {
    const node *n = node_at(g, x);
    if (n->op != OP_CONST)
        return false;
    return n->value.i == (dtype_is_float(n->type.dtype) ? (scalar){.f = value}.i : (int64_t)value);
}

static bool is_const(const graph *g, ref x) { return node_at(g, x)->op == OP_CONST; }

// The operand of `x` if it is made by `o`, else NO_REF.
static ref undo(const graph *g, op o, ref x) {
    return node_at(g, x)->op == o ? node_at(g, x)->in[0] : NO_REF;
}

ref ignoring_zero_sign(const graph *g, ref x) {
    const node *n = node_at(g, x);
    return n->op == OP_ADD && is_number(g, n->in[1], 0) ? n->in[0] : x;
}

static ref rewritten(simplifier *s, op o, const type *t, const ref *in) {
    node n = {.op = o, .arity = ops[o].arity, .in = in, .type = *t};
    return simple_elementwise(s, &n);
}

ref simple_binary(simplifier *s, op o, ref x, ref y) {
    type t = *type_at(s->g, x);
    t.dtype = ops[o].rule == RULE_COMPARE ? FRIT_BOOL : t.dtype;
    return rewritten(s, o, &t, (ref[]){x, y});
}

ref simple_where(simplifier *s, ref condition, ref x, ref y) {
    return rewritten(s, OP_WHERE, type_at(s->g, x), (ref[]){condition, x, y});
}

static ref fold(graph *g, const node *n) {
    scalar operands[3];
    for (int i = 0; i < n->arity; i++) {
        if (!(ops[n->op].properties & EXACT) || !is_const(g, n->in[i]))
            return NO_REF;
        operands[i] = node_at(g, n->in[i])->value;
    }
    frit_dtype from = type_at(g, n->in[n->arity - 1])->dtype;
    return g_const(g, &n->type, evaluate_scalar(n->op, from, n->type.dtype, operands));
}

// Whether a cast keeps every value, so that a later one may as well start from before it.
static bool widens(frit_dtype from, frit_dtype to) {
    return from == FRIT_BOOL ||
           (dtype_is_float(from) == dtype_is_float(to) && dtype_size(from) < dtype_size(to));
}

static bool always_passes(const check *c, const node *x) {
    if (x->op == OP_CONST && c->kind == CHECK_DIVISOR)
        return x->value.i != 0;
    if (c->kind != CHECK_INDEX)
        return false;
    if (x->op == OP_CONST)
        return x->value.i >= c->low && x->value.i < c->high;
    if (x->op == OP_IOTA)
        return c->low <= 0 && x->type.dims[x->axis] <= c->high;
    return x->op == OP_ARGSORT && c->low <= 0 && x->type.dims[x->axis] <= c->high;
}

// The rules below return NO_REF where none applies.
static ref unary_rule(simplifier *s, const node *n, ref x) {
    const graph *g = s->g;
    const node *operand = node_at(g, x);
    switch (n->op) {
    case OP_STOP_GRADIENT:
    case OP_ALIAS: return x;
    case OP_DISTINCT:
    case OP_BARRIER: return is_const(g, x) ? x : NO_REF;
    case OP_CHECK:
        while (node_at(g, x)->op == OP_WHERE && node_at(g, x)->shields)
            x = node_at(g, x)->in[1];
        return always_passes(&n->check, node_at(g, x)) ? x : NO_REF;
    case OP_NEG:
    case OP_NOT: return undo(g, n->op, x);
    case OP_ABS:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_TRUNC:
    case OP_ROUND: return operand->op == n->op ? x : NO_REF;
    case OP_CAST:
    case OP_BITCAST:
        if (operand->type.dtype == n->type.dtype)
            return x;
        if (operand->op == n->op &&
            (n->op == OP_BITCAST || widens(type_at(g, operand->in[0])->dtype, operand->type.dtype)))
            return rewritten(s, n->op, &n->type, operand->in);
        return NO_REF;
    default: return NO_REF;
    }
}

// Dividing by a power of two is multiplying by its reciprocal, if the dtype holds that.
static ref divide_rule(simplifier *s, const type *t, ref x, ref y) {
    int exponent = 0;
    double divisor = is_const(s->g, y) ? node_at(s->g, y)->value.f : 0;
    if (fabs(frexp(divisor, &exponent)) != 0.5 || exponent < -13 || exponent > 14)
        return NO_REF;
    return simple_binary(s, OP_MUL, x, g_number(s->g, t, 1 / divisor));
}

// The reduction `o` of `x` that `spread` repeats to the shape of `x`, perhaps as its reciprocal.
static ref repeated_reduction(simplifier *s, op o, ref x, ref spread, bool inverted) {
    const graph *g = s->g;
    ref line = undo(g, OP_VIEW, spread), reduced = line;
    if (line == NO_REF || type_at(g, line)->rank != type_at(g, x)->rank)
        return NO_REF;
    if (inverted)
        reduced = undo(g, OP_DIV, line) != NO_REF && is_number(g, undo(g, OP_DIV, line), 1)
                      ? node_at(g, line)->in[1]
                      : NO_REF;
    return reduced != NO_REF && undo(g, o, reduced) == x &&
                   simple_broadcast(s, line, type_at(g, x)) == spread
               ? reduced
               : NO_REF;
}

// Exponentials of numbers less their maximum lie between 0 and 1, and one of them is 1. So each is
// a NaN share of their sum exactly when that sum is NaN, which is one test for a whole line.
static ref nan_share_rule(simplifier *s, ref x) {
    const graph *g = s->g;
    node share = *node_at(g, x);
    ref power = share.op == OP_MUL || share.op == OP_DIV ? undo(g, OP_EXP, share.in[0]) : NO_REF;
    if (power == NO_REF || node_at(g, power)->op != OP_SUB || dtype_is_half(share.type.dtype))
        return NO_REF;
    const ref *terms = node_at(g, power)->in;
    ref peak = repeated_reduction(s, OP_AMAX, terms[0], terms[1], false);
    ref sum = repeated_reduction(s, OP_SUM, share.in[0], share.in[1], share.op == OP_MUL);
    if (peak == NO_REF || sum == NO_REF || node_at(g, peak)->axes != node_at(g, sum)->axes)
        return NO_REF;
    return simple_broadcast(s, simple_binary(s, OP_NE, sum, sum), &share.type);
}

static ref float_rule(simplifier *s, const node *n, ref x, ref y) {
    const graph *g = s->g;
    switch (n->op) {
    case OP_ADD:
        if (is_number(g, y, -0.0) || (is_number(g, y, 0) && ignoring_zero_sign(g, x) != x))
            return x;
        return undo(g, OP_NEG, y) != NO_REF ? simple_binary(s, OP_SUB, x, undo(g, OP_NEG, y))
                                            : NO_REF;
    case OP_SUB:
        if (is_number(g, y, 0))
            return x;
        return undo(g, OP_NEG, y) != NO_REF ? simple_binary(s, OP_ADD, x, undo(g, OP_NEG, y))
                                            : NO_REF;
    case OP_MUL: return is_number(g, y, 1) ? x : NO_REF;
    case OP_NE: return x == y ? nan_share_rule(s, x) : NO_REF;
    case OP_DIV: return divide_rule(s, &n->type, x, y);
    case OP_MAX: return x == y || is_number(g, y, -INFINITY) ? x : NO_REF;
    case OP_MIN: return x == y || is_number(g, y, INFINITY) ? x : NO_REF;
    default: return NO_REF;
    }
}

// For integers and booleans.
static ref integer_rule(graph *g, const node *n, ref x, ref y) {
    frit_dtype d = type_at(g, x)->dtype;
    bool zero = is_number(g, y, 0);
    bool one = is_number(g, y, 1);
    bool all_bits = is_number(g, y, (double)scalar_cast((scalar){.i = -1}, FRIT_I64, d).i);
    switch (n->op) {
    case OP_ADD:
    case OP_SHL:
    case OP_SHR: return zero ? x : NO_REF;
    case OP_SUB:
    case OP_XOR:
        if (x == y)
            return g_number(g, &n->type, 0);
        return zero ? x : NO_REF;
    case OP_MUL: return one ? x : zero ? y : NO_REF;
    case OP_FLOOR_DIV: return one ? x : NO_REF;
    case OP_AND: return x == y || all_bits ? x : zero ? y : NO_REF;
    case OP_OR: return x == y || zero ? x : all_bits ? y : NO_REF;
    case OP_MAX:
    case OP_MIN: return x == y ? x : NO_REF;
    case OP_EQ:
    case OP_LE: return x == y ? g_number(g, &n->type, 1) : NO_REF;
    case OP_NE:
    case OP_LT: return x == y ? g_number(g, &n->type, 0) : NO_REF;
    default: return NO_REF;
    }
}

static ref binary_rule(simplifier *s, const node *n, ref x, ref y) {
    if (ops[n->op].properties & COMMUTES && is_const(s->g, x) && !is_const(s->g, y))
        return simple_binary(s, n->op, y, x);
    bool floats = dtype_is_float(type_at(s->g, x)->dtype);
    return floats ? float_rule(s, n, x, y) : integer_rule(s->g, n, x, y);
}

// `x`, knowing that `condition` chooses its operand number `branch`.
static ref given(const graph *g, ref condition, int branch, ref x) {
    return undo(g, OP_WHERE, x) == condition ? node_at(g, x)->in[branch] : x;
}

// A loss finds its label's class by comparing, so its condition may be all that reads the check.
static bool follows_a_check(const graph *g, ref x, int depth) {
    const node *n = node_at(g, x);
    for (int i = 0; depth > 0 && n->arity <= 2 && i < n->arity; i++)
        if (follows_a_check(g, n->in[i], depth - 1))
            return true;
    return n->op == OP_CHECK;
}

static ref where_rule(simplifier *s, ref condition, ref x, ref y) {
    const graph *g = s->g;
    if ((x == y && !follows_a_check(g, condition, 6)) || is_number(g, condition, 1) ||
        node_at(g, y)->op == OP_EMPTY)
        return x;
    if (is_number(g, condition, 0) || node_at(g, x)->op == OP_EMPTY)
        return y;
    if (undo(g, OP_NOT, condition) != NO_REF)
        return simple_where(s, undo(g, OP_NOT, condition), y, x);
    if (type_at(g, x)->dtype == FRIT_BOOL && is_number(g, x, 1) && is_number(g, y, 0))
        return condition;
    ref chosen = given(g, condition, 1, x);
    ref other = given(g, condition, 2, y);
    return chosen != x || other != y ? simple_where(s, condition, chosen, other) : NO_REF;
}

ref simple_elementwise(simplifier *s, const node *n) {
    ref result = fold(s->g, n);
    if (result == NO_REF && n->arity == 1)
        result = unary_rule(s, n, n->in[0]);
    else if (result == NO_REF && n->arity == 2)
        result = binary_rule(s, n, n->in[0], n->in[1]);
    else if (result == NO_REF)
        result = where_rule(s, n->in[0], n->in[1], n->in[2]);
    return result != NO_REF ? result : compute_once(s, n, UINT64_MAX);
}
