// Constants and broadcasts are seen through a few views. Signs and origins are worked out in one
// pass along the graph.
#include "passes/derive/known.h"

#include "ir/graph/view.h"

#include <math.h>

// Whether `n` has the elements of its operand, and no others.
static bool only_moves(const graph *g, const node *n) {
    return op_is_identity(n->op) || n->op == OP_RESHAPE ||
           (n->op == OP_VIEW && view_in_range(n->map, type_at(g, n->in[0]), &n->type));
}

static const node *before_moves(const graph *g, ref r) {
    const node *n = node_at(g, r);
    for (int looks = 0; looks < 4 && only_moves(g, n); looks++)
        n = node_at(g, n->in[0]);
    return n;
}

double known_number(const graph *g, ref r) {
    const node *n = before_moves(g, r);
    if (n->op == OP_CONST && dtype_is_float(n->type.dtype))
        return n->value.f;
    return n->op == OP_PARAM && n->param.hint.is_number ? n->param.hint.number : NAN;
}

uint64_t known_repeats(const graph *g, ref r) {
    const node *n = node_at(g, r);
    for (int looks = 0; looks < 4 && op_is_identity(n->op); looks++)
        n = node_at(g, n->in[0]);
    if (n->op == OP_VIEW)
        return view_repeated_axes(n->map, n->map_rank, &n->type);
    return n->op == OP_PARAM ? n->param.hint.repeats : 0;
}

enum {
    NOT_NEGATIVE = 1,
    POSITIVE = NOT_NEGATIVE | 2,
    SIGNS = POSITIVE,
    CONSTANT = 4, // no derivative reaches it
    SINGULAR = 8,
    DATA = 16,
};

static bool holds(const origins *notes, ref r, int facts) {
    return (notes->at[r] & facts) == facts;
}

// Whether `r` has the form of the argument of a softmax's exponential: x less one value for each
// line, which is taken to be the line's maximum.
static bool is_shifted(const graph *g, ref r) {
    const node *n = node_at(g, r);
    return n->op == OP_SUB && known_repeats(g, n->in[1]) && isnan(known_number(g, n->in[1]));
}

// Whether `r`, when added to a square, is taken to keep it away from zero.
static bool is_epsilon(const graph *g, const origins *notes, ref r) {
    return holds(notes, r, CONSTANT) && !(known_number(g, r) <= 0);
}

static int signs_of(const graph *g, const origins *notes, ref r) {
    const node *n = node_at(g, r);
    if (!n->arity)
        return known_number(g, r) > 0 ? POSITIVE : 0;
    int first = notes->at[n->in[0]] & SIGNS;
    int last = notes->at[n->in[n->arity - 1]] & SIGNS;
    const node *operand = node_at(g, n->in[0]);
    switch (n->op) {
    case OP_ABS:
    case OP_EXP: return NOT_NEGATIVE;
    case OP_ADD:
        if (first && is_epsilon(g, notes, n->in[1]))
            return POSITIVE;
        return first && last ? first | last : 0;
    case OP_CONTRACT:
    case OP_MUL: return n->in[0] == n->in[1] ? NOT_NEGATIVE : first & last & NOT_NEGATIVE;
    case OP_DIV: return first & last & NOT_NEGATIVE;
    case OP_SUM: return operand->op == OP_EXP && is_shifted(g, operand->in[0]) ? POSITIVE : first;
    case OP_CAST:
    case OP_SQRT:
    case OP_RSQRT: return first;
    default: return only_moves(g, n) ? first : 0;
    }
}

static bool stays_in_domain(const graph *g, const origins *notes, const node *n) {
    switch (n->op) {
    case OP_SQRT:
    case OP_RSQRT:
    case OP_LOG: return holds(notes, n->in[0], POSITIVE);
    case OP_LOG1P: return holds(notes, n->in[0], NOT_NEGATIVE);
    case OP_DIV: return holds(notes, n->in[1], POSITIVE);
    case OP_EXP:
    case OP_EXPM1: {
        const node *x = node_at(g, n->in[0]);
        return is_shifted(g, n->in[0]) || (x->op == OP_NEG && holds(notes, x->in[0], NOT_NEGATIVE));
    }
    case OP_ASIN:
    case OP_ACOS:
    case OP_ATAN2:
    case OP_FMOD:
    case OP_POW: return false;
    default: return true;
    }
}

static int origins_of(const graph *g, const origins *notes, ref r) {
    const node *n = node_at(g, r);
    if (n->op != OP_CALL && !dtype_is_float(n->type.dtype))
        return CONSTANT;
    if (n->op == OP_PARAM && !n->param.hint.is_constant)
        return 0;
    int any = n->op == OP_PARAM && !n->param.hint.is_number ? DATA : 0;
    bool constant = true;
    for (int i = 0; i < n->arity; i++) {
        any |= notes->at[n->in[i]];
        constant &= holds(notes, n->in[i], CONSTANT);
    }
    int data = known_repeats(g, r) ? 0 : any & DATA;
    if (constant || n->op == OP_STOP_GRADIENT)
        return data | CONSTANT;
    return data | (stays_in_domain(g, notes, n) ? any & SINGULAR : SINGULAR);
}

static bool has_origin(const graph *g, origins *notes, ref r, int origin) {
    while (notes->count <= r) {
        int facts = signs_of(g, notes, notes->count) | origins_of(g, notes, notes->count);
        vec_push(g->arena, notes, (unsigned char)facts);
    }
    return holds(notes, r, origin);
}

bool may_be_singular(const graph *g, origins *notes, ref r) {
    return has_origin(g, notes, r, SINGULAR);
}

bool may_hold_data(const graph *g, origins *notes, ref r) {
    const node *n = before_moves(g, r);
    return (n->op == OP_PARAM && !n->param.hint.is_number) || has_origin(g, notes, r, DATA);
}
