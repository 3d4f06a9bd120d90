// The simplifier leaves one view where there were several, so these look at one node only.
#include "passes/simplify/facts.h"

#include "base/integer.h"
#include "ir/graph/view.h"

uint64_t repeated_axes(const graph *g, ref x) {
    const node *n = node_at(g, x);
    switch (n->op) {
    case OP_VIEW: return view_repeated_axes(n->map, n->map_rank, &n->type);
    case OP_CONST: return type_long_axes(&n->type);
    case OP_IOTA: return type_long_axes(&n->type) & ~BIT(n->axis);
    default: return 0;
    }
}

bool only_reshapes(const graph *g, ref x) {
    const node *n = node_at(g, x);
    return n->op == OP_RESHAPE ||
           (n->op == OP_VIEW && view_keeps_order(n->map, type_at(g, n->in[0]), &n->type));
}
