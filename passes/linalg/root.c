// If f(x, p) stays zero, then dx = -(df/dx)^-1 (df/dp dp). That needs only the root itself, so the
// loop that found it keeps no tape. The rule reads the call's own result, and so holds to any
// order.
#include "passes/linalg/root.h"

#include "passes/derive/differentiate.h"
#include "passes/derive/jacobian.h"
#include "passes/linalg/factor.h"
#include "passes/linalg/krylov.h"
#include "passes/linalg/matrix.h"
#include "passes/linalg/rule.h"

enum { MOST_DENSE = 1024 }; // unknowns, for which the Jacobian is stored and factored

static ref as_column(graph *g, const ref *parts, int count) {
    ref *columns = refs_new(g, count);
    for (int i = 0; i < count; i++) {
        const type *t = type_at(g, parts[i]);
        columns[i] = g_reshape(g, parts[i], (type[]){matrix_type(t->dtype, type_count(t), 1)});
    }
    return g_cat(g, columns, count, 0);
}

// Fills `parts` with the pieces of `column`, in the shapes of the first inputs of `f`.
static void split_column(graph *g, ref column, const subgraph *f, int count, ref *parts) {
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        type t = *type_at(f->g, f->inputs[i]);
        parts[i] = g_reshape(g, m_rows(g, column, start, type_count(&t)), &t);
        start += type_count(&t);
    }
}

// `f` as a graph from `operands`, of which the first has all the unknowns, to one column.
static const graph *on_columns(const subgraph *f, int unknowns, const ref *operands) {
    graph *g = graph_new(f->g->arena);
    ref *arguments = refs_new(g, f->input_count);
    split_column(g, graph_param(g, type_at(f->g, operands[0]), false), f, unknowns, arguments);
    for (int i = unknowns; i < f->input_count; i++)
        arguments[i] = graph_param(g, type_at(f->g, f->inputs[i]), false);
    graph_output(g, as_column(g, inline_graph(g, subgraph_extract(f), arguments), f->output_count));
    return g;
}

static ref dense_solve(graph *g, const ref *point, const ref *residual, ref b) {
    ref jacobian = forward_jacobians(&(subgraph){g, point, 1, residual, 1})[0];
    type square = matrix_type(type_at(g, b)->dtype, height(g, b), height(g, b));
    factored a = lu_for_solving(g, g_reshape(g, jacobian, &square), NULL);
    return solve(g, &a, b);
}

ref *implicit_root(const subgraph *f, int unknowns) {
    int others = f->input_count - unknowns;
    ref found = g_unary(f->g, OP_STOP_GRADIENT, as_column(f->g, f->inputs, unknowns));
    const ref *operands = refs_join(f->g, &found, 1, f->inputs + unknowns, others);
    const graph *flat = on_columns(f, unknowns, operands);
    ruled_call c = ruled_begin(f->g, operands, 1 + others);
    graph_output(c.body, g_unary(c.body, OP_STOP_GRADIENT, c.in[0]));

    graph *g = rule_begin(&c, DERIVE_FORWARD);
    const ref *point = refs_join(g, c.out, 1, c.in + 1, others);
    const ref *residual = inline_graph(g, flat, point);
    ref *seeds = refs_new(g, others);
    for (int i = 0; i < others; i++)
        if (dtype_is_float(type_at(g, point[1 + i])->dtype))
            seeds[i] = c.seeds[1 + i];
    ref drift =
        others ? forward_mode(&(subgraph){g, point + 1, others, residual, 1}, seeds)[0] : NO_REF;
    if (drift != NO_REF && height(g, drift) > 0) {
        drift = g_unary(g, OP_NEG, drift);
        graph_output(g, height(g, drift) <= MOST_DENSE ? dense_solve(g, point, residual, drift)
                                                       : jacobian_solve(g, flat, point, drift));
    }
    ref *results = refs_new(f->g, unknowns);
    split_column(f->g, ruled_end(&c)[0], f, unknowns, results);
    return results;
}
