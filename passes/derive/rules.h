// What differentiation knows of each primitive. NO_REF stands for a zero tangent throughout.
#pragma once

#include "ir/graph/graph.h"

static inline bool has_derivative(const node *n) {
    return n->op == OP_CALL || (dtype_is_float(n->type.dtype) && type_count(&n->type) > 0);
}

// Whether the derivatives of its operands reach it.
static inline bool carries_derivative(const node *n) {
    return has_derivative(n) && n->op != OP_STOP_GRADIENT;
}

// The sum of two tangents.
ref tangent_add(graph *g, ref a, ref b);

// The tangent of `y`, given those of its operands. Calls are not its business.
ref tangent_rule(graph *g, ref y, const ref *tangents);

// Whether a primitive is linear in all its float operands together.
bool op_is_linear(op o);
// In these two, `sums[i]` points at the gradient of operand i so far, or is NULL if it gets none.
bool has_transpose(const node *n, ref *const *sums);
// Adds to each sum what its operand receives of the node's `gradient`.
void transpose_rule(graph *g, const node *n, ref gradient, ref *const *sums);
// The sum over `axes` of a view of a contraction, as one contraction, or NO_REF. The labels of its
// result are the numbers of the view's axes.
ref contract_summed_view(graph *g, const node *view, uint64_t axes);
// The gradient of the operand, of type `from`, of a view that reads it through `map`.
ref transpose_view(graph *g, ref gradient, const view_axis *map, const type *from);
