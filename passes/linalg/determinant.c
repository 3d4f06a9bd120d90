// The gradient of det A is the transpose of its adjugate, det(A) A^-1. That is a polynomial in the
// elements, so it and its own derivatives are well behaved where the inverse is not.
#include "passes/linalg/determinant.h"

#include "base/integer.h"
#include "passes/linalg/factor.h"
#include "passes/linalg/matrix.h"
#include "passes/linalg/rule.h"

#include <math.h>

enum { MULTIPLIED_OUT = 3 }; // rows: up to this, the adjugate is that polynomial

static ref over_all(graph *g, op reduction, ref x) {
    return g_reduce(g, reduction, x, BIT(0) | BIT(1));
}

// The pivots, each negated if it took a swap.
static ref signed_pivots(graph *g, ref packed, ref swaps) {
    ref pivots = m_diagonal(g, packed),
        stayed = m_eq(g, swaps, m_positions(g, 0, height(g, swaps)));
    return m_where(g, stayed, pivots, g_unary(g, OP_NEG, pivots));
}

ref determinant_sign(graph *g, const factored *a, ref swaps) {
    ref pivots = signed_pivots(g, a->factor.matrix, swaps), zero = m_number(g, pivots, 0);
    frit_dtype dtype = type_at(g, pivots)->dtype;
    ref signs =
        m_sub(g, g_cast(g, m_lt(g, zero, pivots), dtype), g_cast(g, m_lt(g, pivots, zero), dtype));
    ref sign = over_all(g, OP_PROD, signs);
    return m_add(g, sign, m_number(g, sign, 0)); // never -0
}

enum { MATRIX, PACKED, ORDER, SWAPS, OPERANDS };

static ref trace_of_product(graph *g, ref x, ref y) {
    return over_all(g, OP_SUM, m_mul(g, m_transpose(g, x), y));
}

// The matrix of a call, with `packed` for its factors.
static factored with_factors(const ruled_call *c, ref packed) {
    return (factored){FACTORED_LU, c->in[MATRIX], {packed}, c->in[ORDER]};
}

static ref pivot_product(graph *g, const ruled_call *c, ref packed) {
    return over_all(g, OP_PROD, signed_pivots(g, packed, c->in[SWAPS]));
}

// The tangent is the trace of A^-1 dA.
ref log_abs_determinant(graph *outer, const factored *a) {
    ruled_call c = ruled_begin(outer, (ref[]){a->matrix, a->factor.matrix, a->order}, ORDER + 1);
    graph *g = c.body;
    ref sizes = g_unary(g, OP_ABS, m_diagonal(g, c.in[PACKED]));
    graph_output(g, over_all(g, OP_SUM, g_unary(g, OP_LOG, sizes)));
    g = rule_begin(&c, DERIVE_FORWARD);
    factored inside = with_factors(&c, c.in[PACKED]);
    graph_output(g, trace_of_product(g, inverse(g, &inside), c.seeds[MATRIX]));
    return ruled_end(&c)[0];
}

// The factors of a matrix within rounding of this one, with no pivot that is zero.
static ref made_regular(graph *g, ref packed) {
    const type *t = type_at(g, packed);
    ref sizes = g_unary(g, OP_ABS, m_triangle(g, packed, true, false)),
        none = m_number(g, sizes, INFINITY);
    ref least = over_all(g, OP_AMIN, m_where(g, m_is_zero(g, sizes), none, sizes));
    least = m_where(g, m_lt(g, least, m_number(g, least, INFINITY)), least, m_number(g, least, 1));
    ref tiny = m_mul(g, least, m_number(g, least, epsilon_of(type_at(g, packed)->dtype)));
    ref on_diagonal = m_identity(g, FRIT_BOOL, t->dims[0], t->dims[1]);
    return m_where(g, m_binary(g, OP_AND, on_diagonal, m_is_zero(g, packed)), tiny, packed);
}

// Rows and columns of a 3 x 3 matrix, moved around by so many places.
static ref rolled(graph *g, ref x, int rows, int columns) {
    for (int axis = 0, by = rows; axis < 2; axis++, by = columns) {
        ref parts[] = {g_slice(g, x, axis, by, MULTIPLIED_OUT - by), g_slice(g, x, axis, 0, by)};
        x = g_cat(g, parts, 2, axis);
    }
    return x;
}

static ref corner(graph *g, ref x, int64_t size) {
    return m_columns(g, m_rows(g, x, 0, size), 0, size);
}

// A smaller matrix goes on as the identity.
static ref small_adjugate(graph *g, ref a) {
    int64_t n = height(g, a);
    ref rows = m_positions(g, 0, MULTIPLIED_OUT);
    ref x = m_where(g, m_lt(g, rows, m_number(g, rows, (double)n)),
                    corner(g, m_transpose(g, a), MULTIPLIED_OUT),
                    m_identity(g, type_at(g, a)->dtype, MULTIPLIED_OUT, MULTIPLIED_OUT));
    return corner(g,
                  m_sub(g, m_mul(g, rolled(g, x, 1, 1), rolled(g, x, 2, 2)),
                        m_mul(g, rolled(g, x, 1, 2), rolled(g, x, 2, 1))),
                  n);
}

// A diagonal matrix that moves the least pivot beyond the next in size, if added or subtracted. It
// is NaN if that one is zero too, or no more than what rounding left of the terms that made it.
static ref pivot_shift(graph *g, ref packed) {
    int64_t n = height(g, packed);
    ref sizes = g_unary(g, OP_ABS, m_diagonal(g, packed)), places = m_positions(g, 0, n);
    ref is_least = m_eq(g, sizes, over_all(g, OP_AMIN, sizes));
    ref first = over_all(g, OP_AMIN, m_where(g, is_least, places, m_number(g, places, (double)n)));
    ref moves = m_eq(g, places, first);

    ref terms = m_mul(g, m_triangle(g, packed, false, true), m_transpose(g, packed));
    terms = g_reduce(g, OP_SUM, g_unary(g, OP_ABS, terms), BIT(1));
    ref noise =
        m_mul(g, terms, m_number(g, terms, 16 * (double)n * epsilon_of(type_at(g, packed)->dtype)));
    ref others =
        m_where(g, moves, m_number(g, sizes, INFINITY), m_mask(g, m_lt(g, noise, sizes), sizes));
    ref next = over_all(g, OP_AMIN, others);
    ref shift = m_where(g, m_is_zero(g, next), m_number(g, next, NAN), m_add(g, next, next));
    return m_mask(g, m_binary(g, OP_AND, moves, m_identity(g, FRIT_BOOL, n, n)), shift);
}

// The adjugate's tangent at a regular matrix: det(A) (tr(Y dA) Y - Y dA Y), with Y the inverse.
static ref adjugate_tangent(graph *g, const ruled_call *c, ref packed) {
    factored a = with_factors(c, g_unary(g, OP_STOP_GRADIENT, packed));
    ref y = inverse(g, &a), da = c->seeds[MATRIX];
    ref det = m_mul(g, determinant_sign(g, &a, c->in[SWAPS]),
                    g_unary(g, OP_EXP, log_abs_determinant(g, &a)));
    ref scaled = m_mul(g, det, y);
    return m_sub(g, m_mul(g, trace_of_product(g, y, da), scaled),
                 m_product(g, m_product(g, y, da), scaled));
}

// Its value at a singular matrix is within rounding of that at a regular one beside it. The two
// terms of its tangent would cancel there. But a change of one pivot has rank one, so every minor
// is linear in it, and any derivative is the mean of those with that pivot moved up and down.
static ref adjugate(graph *outer, const ref *operands) {
    ruled_call c = ruled_begin(outer, operands, OPERANDS);
    graph *g = c.body;
    factored beside = with_factors(&c, made_regular(g, c.in[PACKED]));
    graph_output(g, m_mul(g, pivot_product(g, &c, beside.factor.matrix), inverse(g, &beside)));

    g = rule_begin(&c, DERIVE_FORWARD);
    ref shift = pivot_shift(g, c.in[PACKED]);
    ref up = adjugate_tangent(g, &c, m_add(g, c.in[PACKED], shift));
    ref sum = m_add(g, up, adjugate_tangent(g, &c, m_sub(g, c.in[PACKED], shift)));
    graph_output(g, m_mul(g, sum, m_number(g, sum, 0.5)));
    return ruled_end(&c)[0];
}

ref determinant(graph *outer, ref matrix) {
    ref swaps = NO_REF;
    factored a = lu_for_solving(outer, matrix, &swaps);
    ruled_call c = ruled_begin(outer, (ref[]){matrix, a.factor.matrix, a.order, swaps}, OPERANDS);
    graph_output(c.body, pivot_product(c.body, &c, c.in[PACKED]));

    graph *g = rule_begin(&c, DERIVE_FORWARD);
    ref slopes = height(outer, matrix) <= MULTIPLIED_OUT ? small_adjugate(g, c.in[MATRIX])
                                                         : adjugate(g, c.in);
    graph_output(g, trace_of_product(g, slopes, c.seeds[MATRIX]));
    return ruled_end(&c)[0];
}
