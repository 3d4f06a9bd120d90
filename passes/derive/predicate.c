// Values are simply computed and then not chosen. Only two things have effects, and they get the
// flag: a check is shown a harmless value, and an inner conditional recurrence takes no step.
#include "passes/derive/predicate.h"

#include "ir/graph/build.h"
#include "passes/derive/subgraph.h"

static ref *inline_when(graph *g, const graph *source, const ref *arguments, ref active);

static ref choose(graph *g, ref active, ref x, ref otherwise) {
    return g_where(g, g_broadcast(g, active, type_at(g, x)), x, otherwise);
}

// `source` with a flag as parameter `at`, and with one that it ignores after the last if `padded`.
static graph *with_flag(arena *a, const graph *source, int at, bool padded) {
    graph *g = graph_new(a);
    const type flag = {.dtype = FRIT_BOOL};
    ref *arguments = refs_new(g, source->params.count), active = NO_REF;
    for (int i = 0; i <= source->params.count; i++) {
        if (i == at)
            active = graph_param(g, &flag, false);
        if (i < source->params.count)
            arguments[i] = graph_param(g, type_at(source, source->params.at[i]), false);
    }
    if (padded)
        graph_param(g, &flag, false);
    const ref *outputs = inline_when(g, source, arguments, active);
    for (int i = 0; i < source->outputs.count; i++)
        graph_output(g, outputs[i]);
    return g;
}

static callee *callee_with_flag(arena *a, const callee *c) {
    int count = c->body->params.count;
    const graph *body = with_flag(a, c->body, count, false);
    if (c->recurrence)
        return callee_repeating(a, body, c->recurrence);
    graph *rule = c->rule ? with_flag(a, c->rule, count, c->derivative == DERIVE_FORWARD) : NULL;
    if (c->derivative == DERIVE_BACKWARD)
        graph_output(rule, g_number(rule, &(type){.dtype = FRIT_BOOL}, 0));
    return callee_new(a, body, c->derivative, rule);
}

// `in` has room for one more operand.
static ref add_when(graph *g, node n, ref *in, ref active) {
    n.in = in;
    if (n.op == OP_CHECK) {
        scalar harmless = {.i = n.check.kind == CHECK_DIVISOR ? 1 : n.check.low};
        ref shielded[] = {g_broadcast(g, active, &n.type), in[0],
                          g_const(g, &n.type, scalar_cast(harmless, FRIT_I64, n.type.dtype))};
        in[0] = g_like(g, &(node){.op = OP_WHERE, .arity = 3, .shields = true}, &n.type, shielded);
    }
    if (recurrence_of(&n) && recurrence_of(&n)->conditional)
        in[0] = choose(g, active, in[0], g_number(g, type_at(g, in[0]), 0));
    if (n.op == OP_CALL && n.callee->has_effects) {
        n.callee = callee_with_flag(g->arena, n.callee);
        in[n.arity++] = active;
    }
    return graph_add(g, &n);
}

static ref *inline_when(graph *g, const graph *source, const ref *arguments, ref active) {
    ref *image = refs_new(g, source->nodes.count), *outputs = refs_new(g, source->outputs.count);
    for (ref r = 0; r < source->nodes.count; r++) {
        const node *n = node_at(source, r);
        ref *in = refs_new(g, n->arity + 1);
        for (int i = 0; i < n->arity; i++)
            in[i] = image[n->in[i]];
        image[r] = n->op == OP_PARAM ? arguments[n->param.index] : add_when(g, *n, in, active);
    }
    for (int i = 0; i < source->outputs.count; i++)
        outputs[i] = image[source->outputs.at[i]];
    return outputs;
}

const graph *predicated_body(arena *a, const callee *c) {
    if (type_at(c->body, c->body->params.at[0])->rank > 0)
        return c->body;
    graph *g = graph_new(a);
    const ref *params = graph_params_like(g, c->body);
    const ref *outputs = inline_when(g, c->body, params, params[0]);
    for (int i = 0; i < c->body->outputs.count; i++) {
        ref idle = i < c->recurrence->carries ? params[i] : g_number(g, type_at(g, outputs[i]), 0);
        graph_output(g, choose(g, params[0], outputs[i], idle));
    }
    return g;
}
