// One list of nodes to visit serves every depth, so the time is linear however calls nest.
#include "passes/simplify/live.h"

typedef struct found {
    live_nodes *in;
    ref node;
} found;

typedef struct search {
    arena *arena;
    VEC(found) waiting;
} search;

static void mark(search *s, live_nodes *in, ref r) {
    if (!in->is_live[r])
        vec_push(s->arena, &s->waiting, (found){in, r});
    in->is_live[r] = true;
}

static void mark_output(search *s, live_nodes *in, int output) {
    in->output_is_live[output] = true;
    mark(s, in, in->graph->outputs.at[output]);
}

static live_nodes *live_nodes_new(arena *a, const graph *g, live_nodes *caller, ref call) {
    live_nodes *l = NEW(a, live_nodes);
    *l = (live_nodes){g, NEW_ARRAY(a, bool, g->nodes.count), NEW_ARRAY(a, bool, g->outputs.count),
                      .caller = caller, .call = call};
    return l;
}

static void visit_result(search *s, live_nodes *in, const node *n) {
    ref r = n->in[0];
    const node *call = node_at(in->graph, r);
    const recurrence *form = recurrence_of(call);
    if (!in->within)
        in->within = NEW_ARRAY(s->arena, live_nodes *, in->graph->nodes.count);
    if (!in->within[r])
        in->within[r] = live_nodes_new(s->arena, call->callee->body, in, r);
    in->is_live[r] = true;
    mark_output(s, in->within[r], n->result);
    // With no step, a carry's result is its operand.
    if (form && n->result < form->carries)
        mark(s, in->within[r], call->callee->body->params.at[n->result]);
    if (form && form->conditional)
        mark(s, in->within[r], call->callee->body->params.at[0]);
}

static void visit_param(search *s, live_nodes *in, int index) {
    const node *call = node_at(in->caller->graph, in->call);
    mark(s, in->caller, call->in[index]);
    if (recurrence_of(call) && index < recurrence_of(call)->carries)
        mark_output(s, in, index);
}

const live_nodes *find_live_nodes(arena *a, const graph *g) {
    search s = {a};
    live_nodes *outermost = live_nodes_new(a, g, NULL, NO_REF);
    for (int i = 0; i < g->outputs.count; i++)
        mark_output(&s, outermost, i);
    while (s.waiting.count) {
        found next = s.waiting.at[--s.waiting.count];
        const node *n = node_at(next.in->graph, next.node);
        if (n->op == OP_RESULT)
            visit_result(&s, next.in, n);
        else if (n->op == OP_PARAM && next.in->caller)
            visit_param(&s, next.in, n->param.index);
        else
            for (int i = 0; i < n->arity; i++)
                mark(&s, next.in, n->in[i]);
    }
    return outermost;
}
