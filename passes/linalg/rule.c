// Lays out the parameters of a body and its rule as callee.h wants them.
#include "passes/linalg/rule.h"

#include "ir/graph/build.h"

static ref *params_like(graph *g, const graph *source, const ref *models, int count) {
    ref *params = refs_new(g, count);
    for (int i = 0; i < count; i++)
        params[i] = graph_param(g, type_at(source, models[i]), false);
    return params;
}

ruled_call ruled_begin(graph *outer, const ref *operands, int count) {
    ruled_call c = {outer, graph_new(outer->arena), .count = count, .derivative = DERIVE_BODY};
    c.operands = refs_join(outer, operands, count, NULL, 0);
    c.in = params_like(c.body, outer, operands, count);
    return c;
}

// Differentiating inside a graph adds parameters to it, which no output needs.
static graph *with_first_params(graph *g, int count) {
    return g->params.count == count ? g
                                    : subgraph_extract(&(subgraph){
                                          g, g->params.at, count, g->outputs.at, g->outputs.count});
}

graph *rule_begin(ruled_call *c, callee_derivative derivative) {
    c->body = with_first_params(c->body, c->count);
    const int_vec *in = &c->body->params, *out = &c->body->outputs;
    const int_vec *seeded = derivative == DERIVE_FORWARD ? in : out;
    c->derivative = derivative;
    c->rule = graph_new(c->outer->arena);
    c->in = params_like(c->rule, c->body, in->at, in->count);
    c->out = params_like(c->rule, c->body, out->at, out->count);
    c->seeds = params_like(c->rule, c->body, seeded->at, seeded->count);
    return c->rule;
}

const ref *ruled_end(ruled_call *c) {
    bool forward = c->derivative == DERIVE_FORWARD;
    int count = forward ? c->body->outputs.count : c->body->params.count;
    for (int i = c->rule ? c->rule->outputs.count : count; i < count; i++)
        graph_output(c->rule,
                     g_number(c->rule, type_at(c->rule, (forward ? c->out : c->in)[i]), 0));
    if (c->rule)
        c->rule = with_first_params(c->rule, 2 * (c->count + c->body->outputs.count) - count);
    callee *made = callee_new(c->outer->arena, c->body, c->derivative, c->rule);
    return call_results(c->outer, add_call(c->outer, made, c->operands));
}
