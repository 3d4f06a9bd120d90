// Adding 0 turns -0 into 0, so it cannot be dropped. But it can be moved to the end of a sum, and
// is needless there if some addend cannot be -0.
#include "passes/straight/terms.h"

#include "ir/reference/scalar.h"

#include <string.h>

enum { NO_TERM = -1 };

static int intern(term_graph *g, const term *t) {
    uint64_t key = hash_mix((uint64_t)t->op << 8 | t->dtype, (uint64_t)t->value.i);
    key = hash_mix(key, (uint64_t)t->in[0] << 32 | (uint32_t)t->in[1]);
    for (key = hash_mix(key, (uint64_t)t->in[2] << 32 | (uint32_t)t->param);; key++) {
        map_value *slot = map_slot(g->arena, &g->known, key);
        if (!slot->number) {
            vec_push(g->arena, &g->terms, *t);
            slot->number = g->terms.count;
        }
        const term *found = term_at(g, (int)slot->number - 1);
        if (found->op == t->op && found->dtype == t->dtype && found->param == t->param &&
            found->value.i == t->value.i && memcmp(found->in, t->in, sizeof t->in) == 0)
            return (int)slot->number - 1;
    }
}

int term_const(term_graph *g, frit_dtype dtype, scalar value) {
    return intern(g, &(term){OP_CONST, dtype, .value = value,
                             .is_never_minus_zero = value.i != (scalar){.f = -0.0}.i});
}

int term_load(term_graph *g, frit_dtype dtype, int param, int64_t position) {
    return intern(g, &(term){OP_PARAM, dtype, .param = param, .value.i = position});
}

static bool is_const(const term_graph *g, int t) { return term_at(g, t)->op == OP_CONST; }

static bool is_float(const term_graph *g, int t, double value) {
    return is_const(g, t) && term_at(g, t)->value.i == (scalar){.f = value}.i;
}

// What `t` adds 0 to, or else `t`.
static int less_zero(const term_graph *g, int t) {
    const term *sum = term_at(g, t);
    return sum->op == OP_ADD && is_float(g, sum->in[1], 0) ? sum->in[0] : t;
}

// NOLINTBEGIN(misc-no-recursion): each rule makes terms with less left to fold, a few levels deep.
static int binary(term_graph *g, op o, int x, int y) {
    return term_apply(g, o, term_at(g, x)->dtype, (int[]){x, y});
}

static bool is_negated(const term_graph *g, int t) { return term_at(g, t)->op == OP_NEG; }

static int negated(term_graph *g, int t) { return term_apply(g, OP_NEG, term_at(g, t)->dtype, &t); }

// A minus sign moves outwards, until a constant or a sum takes it in.
static int product_rule(term_graph *g, int x, int y) {
    if (is_float(g, y, 1) || is_float(g, y, -1))
        return is_float(g, y, 1) ? x : negated(g, x);
    if (is_negated(g, x) && is_const(g, y))
        return binary(g, OP_MUL, negated(g, x), negated(g, y));
    if (is_negated(g, x))
        return negated(g, binary(g, OP_MUL, negated(g, x), y));
    return is_negated(g, y) ? negated(g, binary(g, OP_MUL, x, negated(g, y))) : NO_TERM;
}

static int plus_zero(term_graph *g, int t) {
    return binary(g, OP_ADD, t, term_const(g, term_at(g, t)->dtype, (scalar){.f = 0}));
}

static int difference_rule(term_graph *g, int x, int y) {
    if (is_float(g, y, 0))
        return x;
    if (is_negated(g, y))
        return binary(g, OP_ADD, x, negated(g, y));
    if (is_float(g, x, 0))
        return plus_zero(g, negated(g, less_zero(g, y)));
    if (less_zero(g, x) != x)
        return plus_zero(g, binary(g, OP_SUB, less_zero(g, x), less_zero(g, y)));
    return NO_TERM;
}

static int sum_rule(term_graph *g, int x, int y) {
    if (is_float(g, y, -0.0) || (is_float(g, y, 0) && term_at(g, x)->is_never_minus_zero))
        return x;
    if (less_zero(g, x) == x && less_zero(g, y) == y) {
        if (is_negated(g, y))
            return binary(g, OP_SUB, x, negated(g, y));
        return is_negated(g, x) && !is_float(g, y, 0) ? binary(g, OP_SUB, y, negated(g, x))
                                                      : NO_TERM;
    }
    return plus_zero(g, binary(g, OP_ADD, less_zero(g, x), less_zero(g, y)));
}

// A product by 1, -1 or 0 is exact, so it makes no difference whether it is fused.
static bool is_exact_factor(const term_graph *g, int t) {
    return is_float(g, t, 1) || is_float(g, t, -1) || is_float(g, t, 0) || is_float(g, t, -0.0);
}

static int float_rule(term_graph *g, const term *t) {
    int x = t->in[0], y = t->in[1];
    switch (t->op) {
    case OP_NEG: return is_negated(g, x) ? term_at(g, x)->in[0] : NO_TERM;
    case OP_ADD: return sum_rule(g, x, y);
    case OP_SUB: return difference_rule(g, x, y);
    case OP_MUL: return product_rule(g, x, y);
    case OP_FMA:
        if (is_exact_factor(g, x) || is_exact_factor(g, y))
            return binary(g, OP_ADD, binary(g, OP_MUL, x, y), t->in[2]);
        return NO_TERM;
    default: return NO_TERM;
    }
}

static int folded(term_graph *g, const term *t) {
    scalar operands[3];
    int arity = ops[t->op].arity, constants = 0;
    for (int i = 0; i < arity; i++) {
        constants += is_const(g, t->in[i]);
        operands[i] = term_at(g, t->in[i])->value;
    }
    if (t->op == OP_WHERE && (is_const(g, t->in[0]) || t->in[1] == t->in[2]))
        return t->in[term_at(g, t->in[0])->value.i ? 1 : 2];
    if (constants == arity && ops[t->op].properties & EXACT) {
        frit_dtype from = term_at(g, t->in[arity - 1])->dtype;
        return term_const(g, t->dtype, evaluate_scalar(t->op, from, t->dtype, operands));
    }
    if (t->dtype == FRIT_BOOL && (t->op == OP_AND || t->op == OP_OR) && constants)
        return t->in[(term_at(g, t->in[1])->value.i != 0) == (t->op == OP_OR)];
    return dtype_is_float(t->dtype) ? float_rule(g, t) : NO_TERM;
}

// A constant goes on the right. Other operands keep their order, so that like work has like terms.
int term_apply(term_graph *g, op o, frit_dtype dtype, const int *in) {
    term t = {o, dtype};
    bool swaps = ops[o].properties & COMMUTES && is_const(g, in[0]);
    for (int i = 0; i < ops[o].arity; i++)
        t.in[i] = in[swaps ? 1 - i : i];
    int simpler = folded(g, &t);
    if (simpler != NO_TERM)
        return simpler;
    t.is_never_minus_zero =
        ((o == OP_ADD || o == OP_SUB) && term_at(g, t.in[0])->is_never_minus_zero) ||
        (o == OP_ADD && term_at(g, t.in[1])->is_never_minus_zero);
    return intern(g, &t);
}
// NOLINTEND(misc-no-recursion)

// Whether the sign of a zero in operand `i` could change `t`, leaving aside the sign of a zero `t`
// unless that `shows`.
static bool sign_shows(const term_graph *g, const term *t, int i, bool shows) {
    switch (t->op) {
    case OP_ADD: // It leans on the second operand that is never -0, if there are two.
        return shows && !(term_at(g, t->in[!i])->is_never_minus_zero &&
                          (i == 0 || !term_at(g, t->in[1])->is_never_minus_zero));
    case OP_SUB: return shows && (i == 0 || !term_at(g, t->in[0])->is_never_minus_zero);
    case OP_DIV: return shows || i == 1;
    case OP_NEG:
    case OP_MUL:
    case OP_FMA:
    case OP_WHERE: return shows;
    default: return true;
    }
}

void terms_finish(term_graph *g, const bool *is_result) {
    bool *is_needed = arena_copy(g->arena, is_result, g->terms.count, sizeof(bool));
    bool *shows = arena_copy(g->arena, is_result, g->terms.count, sizeof(bool));
    for (int id = g->terms.count - 1; id >= 0; id--) {
        term made = g->terms.at[id];
        if (less_zero(g, id) != id && is_negated(g, made.in[0])) { // -x + 0 is 0 - x
            made.op = OP_SUB;
            made.in[0] = made.in[1];
            made.in[1] = term_at(g, less_zero(g, id))->in[0];
            g->terms.at[id] = made;
        }
        for (int i = 0; is_needed[id] && i < ops[made.op].arity; i++) {
            int *operand = &g->terms.at[id].in[i];
            if (sign_shows(g, &made, i, shows[id]))
                shows[*operand] = true;
            else if (dtype_is_float(term_at(g, *operand)->dtype))
                *operand = less_zero(g, *operand);
            is_needed[*operand] = true;
        }
    }
}
