// Both modes begin by running a recurrence again, with its carries first and more added. Whether
// they are the same carries is seen by adding both bodies to one graph, where equal nodes merge.
#include "passes/hoist/merge.h"

#include "ir/graph/recurrence.h"
#include "passes/derive/subgraph.h"

#include <string.h>

typedef struct merger {
    const graph *source;
    graph *g;
    ref *image;
    ref **results; // of each call, once it has been added
} merger;

// Adds the body of `n` to `b`, and returns its outputs. The first carries of `b` serve as its own.
static ref *add_body(recurrence_builder *b, const node *n, const ref *image) {
    ref *seen = refs_new(b->body, n->arity),
        *outputs = refs_new(b->body, n->callee->body->outputs.count);
    for (int i = 0; i < n->arity; i++) {
        operand_role role = role_of(recurrence_of(n), i);
        seen[i] = role == ROLE_CARRY && i < b->operands.count
                      ? b->operands.at[i].inside
                      : recurrence_take(b, role, image ? image[n->in[i]] : n->in[i]);
    }
    graph_inline(b->body, n->callee->body, seen, outputs);
    return outputs;
}

// Whether `large` has all the carries of `small`.
static bool extends(const graph *g, const node *large, const node *small) {
    const recurrence *a = recurrence_of(large), *b = recurrence_of(small);
    if (a->steps != b->steps || a->reverse != b->reverse || a->conditional != b->conditional ||
        a->carries < b->carries || !b->carries ||
        memcmp(large->in, small->in, (size_t)b->carries * sizeof(ref)) != 0)
        return false;
    recurrence_builder both = recurrence_begin((graph *)g, a);
    const ref *more = add_body(&both, large, NULL), *fewer = add_body(&both, small, NULL);
    return memcmp(more, fewer, (size_t)b->carries * sizeof(ref)) == 0;
}

static void add_node(merger *m, ref r);

// Adds what `later` needs of the nodes after `earlier`, unless a call is among them.
static bool bring_forward(merger *m, ref earlier, ref later) {
    bool *needed = NEW_ARRAY(m->g->arena, bool, later + 1);
    needed[later] = true;
    for (ref r = later; r >= earlier; r--) {
        const node *n = node_at(m->source, r);
        if (needed[r] && r < later && n->op == OP_CALL)
            return false;
        for (int i = 0; needed[r] && i < n->arity; i++)
            needed[n->in[i]] = true;
    }
    for (ref r = earlier + 1; r < later; r++)
        if (needed[r])
            add_node(m, r);
    return true;
}

static void add_merged(merger *m, ref large, ref small) {
    const node *n = node_at(m->source, large);
    recurrence_builder b = recurrence_begin(m->g, recurrence_of(n));
    ref calls[] = {large, small};
    for (int k = 0; k < 2; k++)
        m->results[calls[k]] = add_body(&b, node_at(m->source, calls[k]), m->image);
    b.flag = recurrence_of(n)->conditional ? b.operands.at[0].inside : NO_REF;
    for (int k = 0; k < 2; k++) {
        const callee *c = node_at(m->source, calls[k])->callee;
        ref *outputs = m->results[calls[k]];
        for (int i = 0; i < c->body->outputs.count; i++)
            if (i < c->recurrence->carries)
                b.operands.at[i].next = outputs[i];
            else
                outputs[i] = recurrence_stack(&b, outputs[i]);
    }
    recurrence_end(&b);
    for (int k = 0; k < 2; k++) {
        const callee *c = node_at(m->source, calls[k])->callee;
        ref *results = m->results[calls[k]];
        for (int i = 0; i < c->body->outputs.count; i++)
            results[i] =
                i < c->recurrence->carries ? b.operands.at[i].last : b.stacked.at[results[i]];
    }
}

static bool merge_with_later(merger *m, ref r) {
    const node *n = node_at(m->source, r);
    for (ref later = r + 1; later < m->source->nodes.count; later++) {
        const node *other = node_at(m->source, later);
        if (!recurrence_of(other) || m->results[later] || !other->arity || other->in[0] != n->in[0])
            continue;
        bool grows = extends(m->source, other, n);
        if ((grows || extends(m->source, n, other)) && bring_forward(m, r, later)) {
            add_merged(m, grows ? later : r, grows ? r : later);
            return true;
        }
    }
    return false;
}

static void add_node(merger *m, ref r) {
    node n = *node_at(m->source, r);
    if (m->image[r] != NO_REF || m->results[r] ||
        (recurrence_of(&n) && n.arity && merge_with_later(m, r)))
        return;
    ref *in = refs_new(m->g, n.arity);
    for (int i = 0; i < n.arity; i++)
        in[i] = m->image[n.in[i]];
    if (n.op == OP_RESULT) {
        m->image[r] = m->results[n.in[0]][n.result];
        return;
    }
    n.in = in;
    if (n.op == OP_CALL)
        m->results[r] = call_results(m->g, graph_add(m->g, &n));
    else
        m->image[r] = graph_add(m->g, &n);
}

const graph *merge_recurrences(arena *a, const graph *source) {
    graph *g = graph_new(a);
    merger m = {source, g, refs_new(g, source->nodes.count),
                NEW_ARRAY(a, ref *, source->nodes.count)};
    const ref *params = graph_params_like(g, source);
    for (int i = 0; i < source->params.count; i++)
        m.image[source->params.at[i]] = params[i];
    for (ref r = 0; r < source->nodes.count; r++)
        add_node(&m, r);
    vec_each (r, &source->outputs)
        graph_output(g, m.image[*r]);
    return g;
}
