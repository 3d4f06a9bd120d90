// The simplifier copies a graph node by node, and rewrites each node as it is copied. Its operands
// are simple by then, so a rule looks only a few nodes deep and one pass is enough.
//
// Every rule keeps every value, NaN, infinity and -0 included. Only sums and products of many terms
// may be rearranged.
#include "passes/simplify/simplify.h"

#include "passes/simplify/rules.h"

graph *simplify(arena *a, const graph *g) {
    simplifier s = {.g = graph_new(a)};
    const ref *outputs = simple_graph(&s, find_live_nodes(a, g), graph_params_like(s.g, g));
    for (int i = 0; i < g->outputs.count; i++)
        graph_output(s.g, outputs[i]);
    graph *simple = graph_copy(a, s.g);
    graph_debug_verify(simple);
    return simple;
}
