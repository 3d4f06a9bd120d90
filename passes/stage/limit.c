// Comparing goes by intervals, and by the shape of maxima, minima, quotients and multiples.
#include "passes/stage/limit.h"

#include "base/integer.h"
#include "ir/loop/index.h"

static bool is_op(const expr *e, op o) { return e->kind == X_OP && e->op == o; }

// Whether `a` and `b` are one rising function of their operands, but for a constant in b's favour.
static bool rise_alike(const expr *a, const expr *b) {
    if (a->kind != b->kind || a->arity != 1 || b->arity != 1)
        return false;
    if (a->kind == X_DIV)
        return a->value.i == b->value.i;
    return a->kind == X_AFFINE && a->factor[0] == b->factor[0] && a->factor[0] > 0 &&
           a->value.i <= b->value.i;
}

bool limit_at_most(pool *p, const expr *a, const expr *b) {
    if (a == b || a->high <= b->low || i_mix(p, b, -1, a)->low >= 0)
        return true;
    if (is_op(a, OP_MAX))
        return limit_at_most(p, a->in[0], b) && limit_at_most(p, a->in[1], b);
    if (is_op(b, OP_MIN) && limit_at_most(p, a, b->in[1]) && limit_at_most(p, a, b->in[0]))
        return true;
    for (int i = 0; i < 2; i++)
        if ((is_op(a, OP_MIN) && limit_at_most(p, a->in[i], b)) ||
            (is_op(b, OP_MAX) && limit_at_most(p, a, b->in[i])))
            return true;
    return rise_alike(a, b) && limit_at_most(p, a->in[0], b->in[0]);
}

static const expr *extreme(pool *p, op o, const expr *a, const expr *b) {
    if (limit_at_most(p, a, b))
        return o == OP_MAX ? b : a;
    if (limit_at_most(p, b, a))
        return o == OP_MAX ? a : b;
    bool swapped = a->kind == X_CONST || (b->kind != X_CONST && b->id < a->id);
    return swapped ? x_binary(p, o, b, a) : x_binary(p, o, a, b);
}

const expr *limit_max(pool *p, const expr *a, const expr *b) { return extreme(p, OP_MAX, a, b); }
const expr *limit_min(pool *p, const expr *a, const expr *b) { return extreme(p, OP_MIN, a, b); }

const expr *limit_clamp(pool *p, const expr *e, int64_t low, int64_t high) {
    if (x_within(e, low, high))
        return e;
    while ((is_op(e, OP_MIN) && e->in[1]->low >= high) ||
           (is_op(e, OP_MAX) && e->in[1]->high <= low))
        e = e->in[0]; // a wider clamp does nothing inside this one
    return x_binary(p, OP_MIN, x_binary(p, OP_MAX, e, i_const(p, low)), i_const(p, high));
}

const expr *limit_pieces(pool *p, const expr *limit, int64_t size) {
    return i_div(p, i_offset(p, limit, size - 1), size);
}

int64_t limit_divisor(const expr *limit) {
    if (limit->kind != X_CONST && limit->kind != X_AFFINE)
        return 1;
    int64_t divisor = abs64(limit->value.i);
    for (int i = 0; i < limit->arity; i++)
        divisor = gcd64(divisor, abs64(limit->factor[i]));
    return divisor;
}
