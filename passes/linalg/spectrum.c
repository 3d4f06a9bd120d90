// Both factorisations make rows orthogonal, by passes/linalg/jacobi.h. Their rules come from seeing
// the tangent of the matrix in the basis of its vectors: its diagonal there moves the values, and
// the rest turns the vectors towards each other.
#include "passes/linalg/spectrum.h"

#include "base/integer.h"
#include "passes/linalg/factor.h"
#include "passes/linalg/jacobi.h"
#include "passes/linalg/matrix.h"
#include "passes/linalg/rule.h"

static ref over_all(graph *g, op reduction, ref x) {
    return g_reduce(g, reduction, x, BIT(0) | BIT(1));
}

static ref row_norms(graph *g, ref x) {
    return g_unary(g, OP_SQRT, g_reduce(g, OP_SUM, m_mul(g, x, x), BIT(1)));
}

static ref scaled_by(graph *g, ref x, double factor) { return m_mul(g, x, m_number(g, x, factor)); }

// The largest magnitude in `a`, but 1 in place of 0 and NaN in place of infinity.
static ref scale_of(graph *g, ref a) {
    ref largest = over_all(g, OP_AMAX, g_unary(g, OP_ABS, a));
    return m_where(g, m_is_zero(g, largest), m_number(g, largest, 1),
                   m_add(g, largest, m_sub(g, largest, largest)));
}

// x / by off the diagonal, and 0 on it.
static ref divided_off_diagonal(graph *g, ref x, ref by) {
    ref off = m_binary(g, OP_NE, m_positions(g, 0, height(g, x)), m_positions(g, 1, width(g, x)));
    return m_mask(g, off, m_div(g, x, m_where(g, off, by, m_number(g, by, 1))));
}

// Adding a multiple of the identity keeps the eigenvectors. With enough of it every eigenvalue is
// well above zero, and the orthogonal rows are then the eigenvectors themselves. Too much would
// cost accuracy, so the largest eigenvalue is bounded closely, by the norm of the fourth power.
static eigensystem find_eigensystem(graph *g, ref a) {
    a = m_add(g, m_triangle(g, a, false, false), m_transpose(g, m_triangle(g, a, false, true)));
    ref scale = scale_of(g, a), x = m_div(g, a, scale);
    ref square = m_product(g, x, x), fourth = m_product(g, square, square);
    ref bound = over_all(g, OP_SUM, m_mul(g, fourth, fourth));
    for (int i = 0; i < 3; i++)
        bound = g_unary(g, OP_SQRT, bound);
    ref shift = scaled_by(g, m_binary(g, OP_MAX, bound, m_number(g, bound, 1)), 1.5);
    ref identity = m_identity(g, type_at(g, a)->dtype, height(g, a), height(g, a));
    ref rows = orthogonalise_rows(g, m_add(g, m_div(g, x, shift), identity)).rows;
    rows = m_div(g, rows, row_norms(g, rows));
    ref values = g_reduce(g, OP_SUM, m_mul(g, m_product(g, rows, a), rows), BIT(1));
    ref order = g_argsort(g, values, 0, false);
    return (eigensystem){m_transpose(g, m_pick(g, values, order, 0)),
                         m_transpose(g, m_pick(g, rows, order, 0))};
}

eigensystem symmetric_eigensystem(graph *outer, ref a) {
    ruled_call c = ruled_begin(outer, &a, 1);
    eigensystem e = find_eigensystem(c.body, c.in[0]);
    graph_output(c.body, e.values);
    graph_output(c.body, e.vectors);

    graph *g = rule_begin(&c, DERIVE_FORWARD);
    ref values = c.out[0], v = c.out[1];
    ref da = scaled_by(g, m_add(g, c.seeds[0], m_transpose(g, c.seeds[0])), 0.5);
    ref moved = m_product(g, da, v), gaps = m_sub(g, values, m_transpose(g, values));
    graph_output(g, g_reduce(g, OP_SUM, m_mul(g, v, moved), BIT(0)));
    ref turn = divided_off_diagonal(g, m_product(g, m_transpose(g, v), moved), gaps);
    graph_output(g, m_product(g, v, turn));
    const ref *results = ruled_end(&c);
    return (eigensystem){results[0], results[1]};
}

// For a matrix that is at least as tall as wide. Its rotated columns are u times s. Dividing by s
// would fail where that is zero, so a QR factorisation finds their directions, and completes them.
static singular_system find_singular_values(graph *g, ref a, bool complete) {
    int64_t m = height(g, a), n = width(g, a);
    ref scale = scale_of(g, a), x = m_div(g, a, scale);
    bool shortened = m > 2 * n && !complete;
    qr_factors first = shortened ? qr(g, x, false) : (qr_factors){NO_REF, x};
    orthogonalised o = orthogonalise_rows(g, m_transpose(g, first.r));
    ref norms = row_norms(g, o.rows), order = g_argsort(g, norms, 0, true);
    qr_factors f = qr(g, m_transpose(g, m_pick(g, o.rows, order, 0)), complete);
    ref diagonal = m_diagonal(g, f.r), rotation = m_pick(g, o.rotation, order, 0);
    ref v = m_where(g, m_lt(g, diagonal, m_number(g, diagonal, 0)), g_unary(g, OP_NEG, rotation),
                    rotation);
    return (singular_system){shortened ? m_product(g, first.q, f.q) : f.q,
                             m_transpose(g, m_mul(g, m_pick(g, norms, order, 0), scale)),
                             m_transpose(g, m_add(g, v, m_sub(g, scale, scale)))};
}

// The further columns of a complete u turn no more than it takes to stay orthogonal to the first.
static void singular_rule(ruled_call *c) {
    graph *g = rule_begin(c, DERIVE_FORWARD);
    ref s = c->out[1], v = c->out[2];
    int64_t n = width(g, s), further = width(g, c->out[0]) - n;
    ref u = m_columns(g, c->out[0], 0, n), moved = m_product(g, c->seeds[0], v);
    ref p = m_product(g, m_transpose(g, u), moved), half = scaled_by(g, p, 0.5);
    ref together = divided_off_diagonal(g, m_add(g, half, m_transpose(g, half)),
                                        m_sub(g, s, m_transpose(g, s)));
    ref apart = divided_off_diagonal(g, m_sub(g, half, m_transpose(g, half)),
                                     m_add(g, s, m_transpose(g, s)));
    ref du = m_product(g, u, m_add(g, together, apart));
    if (height(g, u) > n)
        du = m_add(g, du, m_div(g, m_sub(g, moved, m_product(g, u, p)), s));
    if (further) {
        ref rest = m_columns(g, c->out[0], n, further);
        ref leaning = m_div(g, m_product(g, m_transpose(g, moved), rest), m_transpose(g, s));
        du = g_cat(g, (ref[]){du, g_unary(g, OP_NEG, m_product(g, u, leaning))}, 2, 1);
    }
    graph_output(g, du);
    graph_output(g, g_reduce(g, OP_SUM, m_mul(g, u, moved), BIT(0)));
    graph_output(g, m_product(g, v, m_sub(g, together, apart)));
}

singular_system singular_values(graph *outer, ref a, bool complete) {
    bool wide = height(outer, a) < width(outer, a);
    a = m_transpose_if(outer, wide, a);
    ruled_call c = ruled_begin(outer, &a, 1);
    singular_system f = find_singular_values(c.body, c.in[0], complete);
    graph_output(c.body, f.u);
    graph_output(c.body, f.s);
    graph_output(c.body, f.v);
    singular_rule(&c);
    const ref *results = ruled_end(&c);
    return (singular_system){results[wide ? 2 : 0], results[1], results[wide ? 0 : 2]};
}

ref counting_values(graph *g, ref s, ref tolerances) {
    ref relative = m_mul(g, m_columns(g, tolerances, 1, 1), m_columns(g, s, 0, 1));
    ref least = m_binary(g, OP_MAX, m_columns(g, tolerances, 0, 1), relative);
    return g_unary(g, OP_NOT, m_le(g, s, least));
}

// The rule holds where singular values are equal too, which that of the vectors does not:
//     dP = -P dA P + P P^T dA^T (I - A P) + (I - P A) dA^T P^T P
ref pseudo_inverse(graph *outer, ref a, ref tolerances) {
    bool wide = height(outer, a) < width(outer, a);
    ruled_call c = ruled_begin(outer, (ref[]){m_transpose_if(outer, wide, a), tolerances}, 2);
    graph *g = c.body;
    singular_system f = find_singular_values(g, c.in[0], false);
    ref weighted = m_mask(g, counting_values(g, f.s, c.in[1]), m_div(g, f.v, f.s));
    graph_output(g, m_product(g, weighted, m_transpose(g, f.u)));

    g = rule_begin(&c, DERIVE_FORWARD);
    ref p = c.out[0], turned = m_transpose(g, c.seeds[0]), moved = m_product(g, p, c.seeds[0]);
    ref outside = m_sub(g, turned, m_product(g, m_product(g, turned, c.in[0]), p));
    ref lost = m_sub(g, m_transpose(g, moved),
                     m_product(g, m_product(g, p, c.in[0]), m_transpose(g, moved)));
    graph_output(g, m_add(g, m_product(g, m_sub(g, lost, moved), p),
                          m_product(g, m_product(g, p, m_transpose(g, p)), outside)));
    return m_transpose_if(outer, wide, ruled_end(&c)[0]);
}
