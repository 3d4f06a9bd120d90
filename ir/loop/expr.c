// Building values of the loop IR. Each constructor folds what is exact, works out the interval of
// an integer result, and returns the pool's one object for it.
#include "ir/loop/expr.h"

#include "base/integer.h"
#include "ir/reference/scalar.h"

#include <string.h>

// An expression that may take any value of its dtype.
static expr unbounded(expr_kind kind, op o, frit_dtype dtype, int arity, const expr *const *in) {
    expr e = {.kind = kind, .op = o, .dtype = dtype, .arity = arity, .in = in};
    if (!dtype_is_float(dtype)) {
        e.low = dtype_lowest(dtype).i;
        e.high = dtype_highest(dtype).i;
    }
    return e;
}

// Narrows the interval of `e`, unless values outside its dtype mean that it wraps.
static void bound(expr *e, __int128 low, __int128 high) {
    if (dtype_is_float(e->dtype) || low < e->low || high > e->high)
        return;
    e->low = (int64_t)low;
    e->high = (int64_t)high;
}

const expr *x_identity(pool *p, op o, frit_dtype dtype) {
    if (o == OP_MAX || o == OP_MIN)
        return x_const(p, dtype, o == OP_MAX ? dtype_lowest(dtype) : dtype_highest(dtype));
    return x_number(p, dtype, o == OP_MUL);
}

const expr *x_local(pool *p, int number, frit_dtype dtype, bool varying) {
    expr e = unbounded(X_LOCAL, 0, dtype, 0, NULL);
    e.value.i = number;
    e.varying = varying;
    return expr_intern(p, &e);
}

// `e`, or its value if that is exact and its operands are constants.
static const expr *fold_or_intern(pool *p, const expr *e) {
    scalar operands[3];
    for (int i = 0; i < e->arity; i++) {
        if (e->in[i]->kind != X_CONST || !(ops[e->op].properties & EXACT))
            return expr_intern(p, e);
        operands[i] = e->in[i]->value;
    }
    return x_const(p, e->dtype,
                   evaluate_scalar(e->op, e->in[e->arity - 1]->dtype, e->dtype, operands));
}

// Half of the range of i32, so that a sum of two such values cannot wrap.
static bool is_small(const expr *a) { return x_within(a, -(1 << 30), (1 << 30) - 1); }

// Whether `a` is an i64 vector that can be computed in i32, where twice as many lanes fit.
static bool can_narrow(const expr *a) {
    if (a->dtype != FRIT_I64 || !is_small(a))
        return false;
    if (!a->varying || a->kind == X_LANE)
        return true;
    if (a->kind == X_OP && a->op == OP_CAST)
        return dtype_size(a->in[0]->dtype) < 8;
    bool selects = a->kind == X_OP && (a->op == OP_MAX || a->op == OP_MIN);
    if (a->depth > 24 || (!selects && a->kind != X_AFFINE && a->kind != X_DIV && a->kind != X_MOD))
        return false;
    __int128 reach = 0;
    for (int i = 0; i < a->arity; i++) {
        if (!a->in[i]->varying && a->kind == X_AFFINE)
            continue;
        if (!can_narrow(a->in[i]))
            return false;
        if (a->kind == X_AFFINE)
            reach += (__int128)abs64(a->factor[i]) * max64(-a->in[i]->low, a->in[i]->high);
    }
    return reach < 1 << 29;
}

static const expr *narrow(pool *p, const expr *a) {
    if (a->kind == X_LANE)
        return expr_intern(p, &(expr){.kind = X_LANE, .dtype = FRIT_I32, .high = a->high});
    if (a->kind == X_OP && a->op == OP_CAST)
        return x_cast(p, FRIT_I32, a->in[0]);
    if (a->kind != X_AFFINE) {
        const expr *in[2] = {x_cast(p, FRIT_I32, a->in[0]),
                             x_cast(p, FRIT_I32, a->in[a->arity - 1])};
        return x_rebuild(p, a, in);
    }
    const expr *uniform = a, *varying = x_number(p, FRIT_I32, 0);
    for (int i = 0; i < a->arity; i++)
        if (a->in[i]->varying) {
            uniform = i_mix(p, uniform, -a->factor[i], a->in[i]);
            varying = i_mix(p, varying, a->factor[i], narrow(p, a->in[i]));
        }
    return i_add(p, varying, x_cast(p, FRIT_I32, uniform));
}

// Whether casting `a` to `dtype` changes none of its values.
static bool cast_is_exact(const expr *a, frit_dtype dtype) {
    if (dtype_is_float(a->dtype))
        return dtype_is_float(dtype) && dtype_size(dtype) > dtype_size(a->dtype);
    return dtype_is_integer(dtype) && x_within(a, dtype_lowest(dtype).i, dtype_highest(dtype).i);
}

const expr *x_cast(pool *p, frit_dtype dtype, const expr *a) {
    if (a->dtype == dtype)
        return a;
    if (a->varying && dtype != FRIT_F64 && can_narrow(a))
        return x_cast(p, dtype, narrow(p, a));
    if (a->kind == X_OP && a->op == OP_CAST && a->in[0]->dtype == dtype &&
        cast_is_exact(a->in[0], a->dtype))
        return a->in[0];
    if ((dtype_is_half(dtype) || dtype_is_half(a->dtype)) && dtype != FRIT_F32)
        a = x_cast(p, FRIT_F32, a);
    expr e = unbounded(X_OP, OP_CAST, dtype, 1, &a);
    if (!dtype_is_float(a->dtype))
        bound(&e, a->low, a->high);
    return fold_or_intern(p, &e);
}

const expr *x_bitcast(pool *p, frit_dtype dtype, const expr *a) {
    expr e = unbounded(X_OP, OP_BITCAST, dtype, 1, &a);
    return a->dtype == dtype ? a : expr_intern(p, &e);
}

const expr *x_unary(pool *p, op o, const expr *a) {
    if (dtype_is_half(a->dtype))
        return x_cast(p, a->dtype, x_unary(p, o, x_cast(p, FRIT_F32, a)));
    expr e = unbounded(X_OP, o, a->dtype, 1, &a);
    return fold_or_intern(p, &e);
}

static const expr *compare_integers(pool *p, op o, const expr *a, const expr *b) {
    bool below = a->high<b->low, above = a->low> b->high;
    if (o == OP_LT && (below || a->low >= b->high || a == b))
        return x_bool(p, below);
    if (o == OP_LE && (above || a->high <= b->low || a == b))
        return x_bool(p, !above);
    if ((o == OP_EQ || o == OP_NE) && (below || above || a == b))
        return x_bool(p, (a == b) == (o == OP_EQ));
    if ((a->varying || b->varying) && can_narrow(a) && can_narrow(b))
        return x_binary(p, o, x_cast(p, FRIT_I32, a), x_cast(p, FRIT_I32, b));
    return NULL;
}

// Integer arithmetic that cannot wrap is index arithmetic, which schedules can see through.
static const expr *as_index(pool *p, op o, const expr *a, const expr *b) {
    int64_t limit = (int64_t)1 << 28;
    if (a->dtype != FRIT_I64 || !x_within(a, -limit, limit) || !x_within(b, -limit, limit) ||
        a->depth > 8 || b->depth > 8)
        return NULL;
    if (o == OP_ADD || o == OP_SUB)
        return i_mix(p, a, o == OP_ADD ? 1 : -1, b);
    if (o == OP_MUL && (a->kind == X_CONST || b->kind == X_CONST))
        return b->kind == X_CONST ? i_scale(p, a, b->value.i) : i_scale(p, b, a->value.i);
    if ((o == OP_FLOOR_DIV || o == OP_FLOOR_MOD) && b->kind == X_CONST && b->value.i > 0)
        return o == OP_FLOOR_DIV ? i_div(p, a, b->value.i) : i_mod(p, a, b->value.i);
    return NULL;
}

// Vectors have no integer division, and rounding down by a power of two needs none.
static const expr *as_shift(pool *p, op o, const expr *a, const expr *b) {
    int64_t divisor = b->kind == X_CONST ? b->value.i : 0;
    if ((o != OP_FLOOR_DIV && o != OP_FLOOR_MOD) || divisor <= 0 || divisor & (divisor - 1))
        return NULL;
    return o == OP_FLOOR_MOD
               ? x_binary(p, OP_AND, a, x_number(p, a->dtype, divisor - 1))
               : x_binary(p, OP_SHR, a, x_number(p, a->dtype, __builtin_ctzll((uint64_t)divisor)));
}

static const expr *simplify_integers(pool *p, op o, const expr *a, const expr *b) {
    if (ops[o].rule == RULE_COMPARE)
        return compare_integers(p, o, a, b);
    if ((o == OP_MAX || o == OP_MIN) && (a->high <= b->low || b->high <= a->low))
        return (a->high <= b->low) == (o == OP_MIN) ? a : b;
    if (a->dtype != FRIT_BOOL || (o != OP_AND && o != OP_OR)) {
        const expr *index = as_index(p, o, a, b);
        return index ? index : as_shift(p, o, a, b);
    }
    if (a == b || x_is(a, o == OP_OR) || x_is(b, o == OP_AND))
        return a;
    return x_is(b, o == OP_OR) || x_is(a, o == OP_AND) ? b : NULL;
}

static bool is_float(const expr *e, double value) {
    return e->kind == X_CONST && e->value.f == value;
}

static const expr *before_adding(const expr *e, const expr *term) {
    return e->kind == X_OP && e->op == OP_ADD && e->in[1] == term ? e->in[0] : e;
}

// What an unrolled one-hot seed leaves behind.
static const expr *simplify_floats(pool *p, op o, const expr *a, const expr *b) {
    if (o == OP_MUL && (is_float(a, 1) || is_float(b, 1)))
        return is_float(a, 1) ? b : a;
    // Adding +0 only turns -0 into +0, so once is enough.
    const expr *zero = x_number(p, a->dtype, 0);
    if (o == OP_ADD && a == zero && b != zero)
        return x_binary(p, OP_ADD, b, a);
    if (o == OP_ADD && b == zero && before_adding(a, zero) != a)
        return a;
    return o == OP_SUB && b == zero ? a : NULL;
}

const expr *x_binary(pool *p, op o, const expr *a, const expr *b) {
    frit_dtype dtype = ops[o].rule == RULE_COMPARE ? FRIT_BOOL : a->dtype;
    if (dtype_is_half(a->dtype))
        return x_cast(p, dtype, x_binary(p, o, x_cast(p, FRIT_F32, a), x_cast(p, FRIT_F32, b)));
    const expr *simpler =
        dtype_is_float(a->dtype) ? simplify_floats(p, o, a, b) : simplify_integers(p, o, a, b);
    if (simpler)
        return simpler;
    const expr *in[] = {a, b};
    expr e = unbounded(X_OP, o, dtype, 2, in);
    if (o == OP_MAX)
        bound(&e, max64(a->low, b->low), max64(a->high, b->high));
    else if (o == OP_MIN)
        bound(&e, min64(a->low, b->low), min64(a->high, b->high));
    else if (o == OP_ADD)
        bound(&e, (__int128)a->low + b->low, (__int128)a->high + b->high);
    else if (o == OP_SUB)
        bound(&e, (__int128)a->low - b->high, (__int128)a->high - b->low);
    return fold_or_intern(p, &e);
}

const expr *x_where(pool *p, const expr *condition, const expr *a, const expr *b) {
    if (condition->kind == X_CONST || a == b)
        return x_is(condition, 0) ? b : a;
    if (a->dtype == FRIT_BOOL && x_is(a, true) && x_is(b, false))
        return condition;
    if (a->kind == X_LOAD && a->in[1] == condition && b == x_number(p, b->dtype, 0))
        return a;
    const expr *in[] = {condition, a, b};
    expr e = unbounded(X_OP, OP_WHERE, a->dtype, 3, in);
    bound(&e, min64(a->low, b->low), max64(a->high, b->high));
    return expr_intern(p, &e);
}

const expr *x_fma(pool *p, const expr *a, const expr *b, const expr *c) {
    if (!dtype_is_float(a->dtype) || is_float(a, 1) || is_float(b, 1))
        return x_binary(p, OP_ADD, x_binary(p, OP_MUL, a, b), c);
    const expr *in[] = {a, b, c};
    expr e = unbounded(X_OP, OP_FMA, a->dtype, 3, in);
    return expr_intern(p, &e);
}

const expr *x_dot(pool *p, const expr *a, const expr *b, const expr *c) {
    const expr *in[] = {a, b, c};
    expr e = unbounded(X_OP, OP_DOT, FRIT_I32, 3, in);
    return expr_intern(p, &e);
}

static uint32_t possible_bits(const expr *e, int levels) {
    if (e->kind == X_CONST)
        return (uint32_t)e->value.i;
    if (e->kind != X_OP || e->arity != 2 || levels == 0)
        return UINT32_MAX;
    uint32_t a = possible_bits(e->in[0], levels - 1), b = possible_bits(e->in[1], levels - 1);
    if (e->op == OP_SHL && e->in[1]->kind == X_CONST && b < 32)
        return a << b;
    return e->op == OP_AND ? a & b : e->op == OP_OR ? a | b : UINT32_MAX;
}

uint32_t x_possible_bits(const expr *e) { return possible_bits(e, 4); }

const expr *x_check(pool *p, const check *c, const expr *a, const expr *guard) {
    if (c->kind != CHECK_DIVISOR ? x_within(a, c->low, c->high - 1) : a->low > 0 || a->high < 0)
        return a;
    const expr *in[] = {a, guard};
    expr e = unbounded(X_CHECK, 0, a->dtype, 2, in);
    e.check = c;
    if (c->kind != CHECK_DIVISOR)
        bound(&e, c->low, max64(c->low, c->high - 1));
    return expr_intern(p, &e);
}

const expr *x_load(pool *p, const array *from, const expr *index, const expr *guard) {
    if (x_is(guard, 0))
        return x_number(p, from->dtype, 0);
    const expr *in[] = {index, guard};
    expr e = unbounded(X_LOAD, 0, from->dtype, 2, in);
    e.array = from;
    // Lanes past the end of a loop read zero.
    bound(&e, min64(from->low, 0), max64(from->high, 0));
    return expr_intern(p, &e);
}

const expr *x_fold(pool *p, op o, const expr *a) {
    expr e = unbounded(X_FOLD, o, a->dtype, 1, &a);
    return expr_intern(p, &e);
}

static const expr *rebuild_op(pool *p, const expr *e, const expr *const *in) {
    if (e->op == OP_CAST)
        return x_cast(p, e->dtype, in[0]);
    if (e->op == OP_BITCAST)
        return x_bitcast(p, e->dtype, in[0]);
    if (e->op == OP_DOT)
        return x_dot(p, in[0], in[1], in[2]);
    if (e->arity == 3)
        return e->op == OP_FMA ? x_fma(p, in[0], in[1], in[2]) : x_where(p, in[0], in[1], in[2]);
    return e->arity == 1 ? x_unary(p, e->op, in[0]) : x_binary(p, e->op, in[0], in[1]);
}

const expr *x_rebuild(pool *p, const expr *e, const expr *const *in) {
    if (e->arity == 0 || memcmp(in, e->in, (size_t)e->arity * sizeof(expr *)) == 0)
        return e;
    switch (e->kind) {
    case X_AFFINE: return i_affine(p, e->dtype, e->value.i, e->arity, in, e->factor);
    case X_DIV: return i_div(p, in[0], e->value.i);
    case X_MOD: return i_mod(p, in[0], e->value.i);
    case X_CHECK: return x_check(p, e->check, in[0], in[1]);
    case X_LOAD: return x_load(p, e->array, in[0], in[1]);
    case X_FOLD: return x_fold(p, e->op, in[0]);
    default: return rebuild_op(p, e, in);
    }
}

const expr *i_below(pool *p, const expr *a, int64_t extent) {
    return x_binary(p, OP_AND, x_binary(p, OP_LE, x_number(p, a->dtype, 0), a),
                    x_binary(p, OP_LT, a, x_number(p, a->dtype, extent)));
}
