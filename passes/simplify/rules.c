// Which rules each primitive has, and the walk that applies them.
#include "passes/simplify/rules.h"

#include "base/integer.h"
#include "ir/graph/view.h"

static bool is_empty(const graph *g, ref x) { return type_count(type_at(g, x)) == 0; }

// Indices that are the same everywhere, or count along the axis, make a gather a view.
static ref simple_gather(simplifier *s, const node *n) {
    graph *g = s->g;
    const type *from = type_at(g, n->in[0]);
    const node *index = node_at(g, n->in[1]);
    int64_t length = from->dims[n->axis];
    if (length == 0) { // Every index is bad. Keep reading them, so that their check says so.
        type one = type_resized(from, n->axis, 1);
        return g_gather(g, g_number(g, &one, 0), n->in[1], n->axis);
    }
    view_axis map[MAX_RANK];
    view_identity(map, from->rank);
    if (index->op == OP_CONST)
        map[n->axis] =
            (view_axis){.offset = min64(max64(index->value.i, 0), length - 1), .divisor = 1};
    else if (index->op != OP_IOTA || index->axis != n->axis || n->type.dims[n->axis] > length)
        return compute_once(s, n, ~BIT(n->axis));
    return simple_view(s, n->in[0], &n->type, map);
}

static ref simple_along(simplifier *s, const node *n) {
    if (n->type.dims[n->axis] > 1)
        return compute_once(s, n, ~BIT(n->axis));
    return n->op == OP_CUMSUM ? n->in[0] : g_number(s->g, &n->type, 0);
}

ref simple_node(simplifier *s, const node *n) {
    graph *g = s->g;
    if (type_count(&n->type) == 0)
        return g_empty(g, &n->type);
    if (op_is_elementwise(n->op))
        return simple_elementwise(s, n);
    if (ops[n->op].rule == RULE_REDUCE)
        return simple_reduce(s, n);
    switch (n->op) {
    case OP_IOTA: return n->type.dims[n->axis] == 1 ? g_number(g, &n->type, 0) : graph_add(g, n);
    case OP_CUMSUM:
    case OP_ARGSORT: return simple_along(s, n);
    case OP_RESHAPE: return simple_reshape(s, n->in[0], &n->type);
    case OP_CAT: return simple_cat(s, n);
    case OP_GATHER: return simple_gather(s, n);
    case OP_UPDATE:
        return is_empty(g, n->in[1]) ? n->in[0] : simple_update(s, n->in[0], n->in[1], n->map);
    case OP_SCATTER:
    case OP_SCATTER_ADD: return is_empty(g, n->in[1]) ? n->in[0] : graph_add(g, n);
    case OP_VIEW:
    case OP_SEGMENT_SUM:
    case OP_CONTRACT:
        if (is_empty(g, n->in[0]) || is_empty(g, n->in[n->arity - 1]))
            return g_number(g, &n->type, 0);
        if (n->op == OP_VIEW)
            return simple_view(s, n->in[0], &n->type, n->map);
        return n->op == OP_CONTRACT ? simple_contract(s, n) : graph_add(g, n);
    default: return graph_add(g, n);
    }
}

// It recurses only into callees, which nest at most MAX_CALL_DEPTH deep.
ref *simple_graph(simplifier *s, const live_nodes *live, const ref *arguments) {
    arena *a = s->g->arena;
    const graph *source = live->graph;
    union {
        ref value;
        const ref *results; // of a call
    } *image = arena_alloc(a, (size_t)source->nodes.count, sizeof *image);
    int_vec in = {0};
    for (ref r = 0; r < source->nodes.count; r++) {
        node n = *node_at(source, r);
        image[r].value = NO_REF;
        if (!live->is_live[r])
            continue;
        if (n.op == OP_RESULT) {
            image[r].value = image[n.in[0]].results[n.result];
            continue;
        }
        in.count = 0;
        for (int i = 0; i < n.arity; i++)
            vec_push(a, &in, image[n.in[i]].value);
        n.in = in.at;
        if (recurrence_of(&n))
            image[r].results = simple_recurrence(s, &n, live->within[r]);
        else if (n.op == OP_CALL)
            image[r].results = simple_graph(s, live->within[r], n.in);
        else if (n.op == OP_PARAM && type_count(&n.type) > 0)
            image[r].value = arguments[n.param.index];
        else
            image[r].value = simple_node(s, &n);
    }
    ref *outputs = NEW_ARRAY(a, ref, source->outputs.count);
    for (int i = 0; i < source->outputs.count; i++)
        outputs[i] = image[source->outputs.at[i]].value;
    return outputs;
}
