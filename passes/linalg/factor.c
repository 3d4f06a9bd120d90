// Each rule comes from differentiating the equation that defines the factors, and multiplying by
// their inverses. That leaves a sum of two matrices whose shapes tell them apart.
#include "passes/linalg/factor.h"

#include "base/integer.h"
#include "passes/linalg/matrix.h"
#include "passes/linalg/rule.h"

static ref strict_lower(graph *g, ref x) { return m_triangle(g, x, false, true); }
static ref upper(graph *g, ref x) { return m_triangle(g, x, true, false); }
static ref halved(graph *g, ref x) { return m_mul(g, x, m_number(g, x, 0.5)); }

// L^-1 dA L^-T = L^-1 dL + its transpose, and the first of those is lower.
ref cholesky(graph *outer, ref a) {
    ruled_call c = ruled_begin(outer, &a, 1);
    graph_output(c.body, eliminate(c.body, ELIMINATE_CHOLESKY, c.in[0]).packed);

    graph *g = rule_begin(&c, DERIVE_FORWARD);
    ref l = c.out[0], da = halved(g, m_add(g, c.seeds[0], m_transpose(g, c.seeds[0])));
    ref sum =
        solve_triangle(g, (triangle){l}, m_transpose(g, solve_triangle(g, (triangle){l}, da)));
    ref half = halved(g, m_add(g, m_triangle(g, sum, false, false), strict_lower(g, sum)));
    graph_output(g, m_triangle(g, m_product(g, l, half), false, false));
    return ruled_end(&c)[0];
}

// L^-1 P dA U^-1 = L^-1 dL + dU U^-1, of which the first is strictly lower and the second upper.
// Rows or columns beyond the square part follow from P dA = dL U + L dU.
static ref lu_tangent(graph *g, ref packed, ref permuted) {
    int64_t m = height(g, packed), k = min64(m, width(g, packed));
    ref top = m_rows(g, packed, 0, k), square = m_columns(g, top, 0, k);
    triangle l = {square, .unit = true}, u = {square, .upper = true};
    ref y = solve_triangle(g, l, m_rows(g, permuted, 0, k));
    ref sum = solve_triangle_right(g, u, m_columns(g, y, 0, k)), left = strict_lower(g, sum);
    ref du = upper(g, m_sub(g, y, m_product(g, left, upper(g, top))));
    ref dl = strict_lower(g, m_add(g, left, m_product(g, strict_lower(g, square), left)));
    ref d_top = m_add(g, du, m_columns(g, dl, 0, width(g, packed)));
    if (m == k)
        return d_top;
    ref d_bottom = m_sub(g, solve_triangle_right(g, u, m_rows(g, permuted, k, m - k)),
                         m_product(g, m_rows(g, packed, k, m - k), upper(g, sum)));
    return m_stack(g, d_top, d_bottom);
}

static ruled_call begin_lu(graph *g, ref a) {
    ruled_call c = ruled_begin(g, &a, 1);
    eliminated e = eliminate(c.body, ELIMINATE_GAUSS, c.in[0]);
    graph_output(c.body, e.packed);
    graph_output(c.body, e.notes);
    graph_output(c.body, e.order);
    return c;
}

static eliminated end_lu(ruled_call *c) {
    const ref *results = ruled_end(c);
    return (eliminated){results[0], results[1], results[2]};
}

eliminated lu(graph *outer, ref a) {
    ruled_call c = begin_lu(outer, a);
    graph *g = rule_begin(&c, DERIVE_FORWARD);
    graph_output(g, lu_tangent(g, c.out[0], m_pick(g, c.seeds[0], c.out[2], 0)));
    return end_lu(&c);
}

factored lu_for_solving(graph *g, ref a, ref *swaps) {
    ruled_call c = begin_lu(g, g_unary(g, OP_STOP_GRADIENT, a));
    eliminated e = end_lu(&c);
    if (swaps)
        *swaps = e.notes;
    return (factored){FACTORED_LU, a, {e.packed}, e.order};
}

// Q^T dA R^-1 = Q^T dQ + dR R^-1, of which the first is skew and the second upper.
static void qr_rule(ruled_call *c) {
    graph *g = rule_begin(c, DERIVE_FORWARD);
    ref q = c->out[0], r = c->out[1], da = c->seeds[0];
    int64_t k = height(g, r);
    ref z = solve_triangle_right(g, (triangle){m_columns(g, r, 0, k), .upper = true},
                                 m_columns(g, da, 0, k));
    ref sum = m_product(g, m_transpose(g, q), z);
    ref skew = m_sub(g, strict_lower(g, sum), m_transpose(g, strict_lower(g, sum)));
    graph_output(g, m_sub(g, z, m_product(g, q, m_sub(g, sum, skew))));
    graph_output(g, upper(g, m_sub(g, m_product(g, m_transpose(g, q), da), m_product(g, skew, r))));
}

// No equation decides the further columns of a complete Q, so they have the algorithm's derivative.
qr_factors qr(graph *outer, ref a, bool complete) {
    int64_t m = height(outer, a), n = width(outer, a), k = complete ? m : min64(m, n);
    ruled_call c = ruled_begin(outer, &a, 1);
    eliminated e = eliminate(c.body, ELIMINATE_HOUSEHOLDER, c.in[0]);
    graph_output(c.body, orthogonal_factor(c.body, &e, k));
    graph_output(c.body, upper(c.body, m_rows(c.body, e.packed, 0, k)));
    if (k <= n)
        qr_rule(&c);
    const ref *results = ruled_end(&c);
    return (qr_factors){results[0], results[1]};
}
