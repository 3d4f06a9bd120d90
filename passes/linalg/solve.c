// The gradient of a solve is a solve with the transpose, by the same factors. A rule cannot name
// the call that it belongs to, so solves are nested a few deep, each in the rule of the one before.
// The innermost multiplies by the inverse, whose rule needs only its own result.
#include "passes/linalg/solve.h"

#include "passes/linalg/matrix.h"
#include "passes/linalg/rule.h"

// Reverse mode uses up one, and forward mode two, since it transposes the rule.
enum { NESTED_SOLVES = 3 };

enum { MATRIX, FACTOR, ORDER, RIGHT_SIDE };

static ref apply_factors(graph *g, const factored *a, ref b) {
    triangle t = a->factor;
    if (a->kind == FACTORED_TRIANGLE) {
        t.transposed = t.transposed != a->transposed;
        return substitute(g, t, b);
    }
    if (a->kind == FACTORED_CHOLESKY) {
        b = substitute(g, (triangle){t.matrix, t.upper, .transposed = t.upper}, b);
        return substitute(g, (triangle){t.matrix, t.upper, .transposed = !t.upper}, b);
    }
    triangle lower = {t.matrix, false, true, a->transposed};
    triangle upper = {t.matrix, true, false, a->transposed};
    if (!a->transposed)
        return substitute(g, upper, substitute(g, lower, m_pick(g, b, a->order, 0)));
    return m_pick(g, substitute(g, lower, substitute(g, upper, b)), m_inverse_order(g, a->order),
                  0);
}

// `b` is NO_REF for an inverse.
static ruled_call begin_with(graph *g, const factored *a, ref b) {
    ref order = a->kind == FACTORED_LU ? a->order : g_number(g, &(type){FRIT_I64}, 0);
    ref operands[] = {a->matrix, g_unary(g, OP_STOP_GRADIENT, a->factor.matrix), order, b};
    return ruled_begin(g, operands, b == NO_REF ? RIGHT_SIDE : RIGHT_SIDE + 1);
}

static factored seen_in(const ruled_call *c, factored a) {
    a.matrix = c->in[MATRIX];
    a.factor.matrix = c->in[FACTOR];
    a.order = c->in[ORDER];
    return a;
}

ref inverse(graph *outer, const factored *a) {
    const type *t = type_at(outer, a->matrix);
    ruled_call c = begin_with(outer, a, NO_REF);
    factored inside = seen_in(&c, *a);
    ref identity = m_identity(c.body, t->dtype, t->dims[0], t->dims[0]);
    graph_output(c.body, apply_factors(c.body, &inside, identity));

    graph *g = rule_begin(&c, DERIVE_FORWARD);
    ref y = c.out[0], da = m_transpose_if(g, a->transposed, c.seeds[MATRIX]);
    graph_output(g, g_unary(g, OP_NEG, m_product(g, m_product(g, y, da), y)));
    return ruled_end(&c)[0];
}

static ref nested_solve(graph *outer, const factored *a, ref b, int depth) {
    if (depth == 0)
        return m_product(outer, inverse(outer, a), b);
    ruled_call c = begin_with(outer, a, b);
    factored inside = seen_in(&c, *a);
    graph_output(c.body, apply_factors(c.body, &inside, c.in[RIGHT_SIDE]));

    graph *g = rule_begin(&c, DERIVE_BACKWARD);
    inside = seen_in(&c, *a);
    inside.transposed = !a->transposed;
    ref by_b = nested_solve(g, &inside, c.seeds[0], depth - 1);
    ref by_a = m_product(g, g_unary(g, OP_NEG, by_b), m_transpose(g, c.out[0]));
    graph_output(g, m_transpose_if(g, a->transposed, by_a));
    graph_output(g, m_number(g, c.in[FACTOR], 0));
    graph_output(g, m_number(g, c.in[ORDER], 0));
    graph_output(g, by_b);
    return ruled_end(&c)[0];
}

ref solve(graph *g, const factored *a, ref b) { return nested_solve(g, a, b, NESTED_SOLVES); }

ref solve_triangle(graph *g, triangle t, ref b) {
    ref matrix = m_transpose_if(g, t.transposed, m_triangle(g, t.matrix, t.upper, t.unit));
    return solve(g, &(factored){FACTORED_TRIANGLE, matrix, t}, b);
}

ref solve_triangle_right(graph *g, triangle t, ref b) {
    t.transposed = !t.transposed;
    return m_transpose(g, solve_triangle(g, t, m_transpose(g, b)));
}
