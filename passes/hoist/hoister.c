// Work outside is written for one step, on stand-ins, and batching then makes it all of them.
#include "passes/hoist/hoister.h"

#include "ir/graph/build.h"
#include "ir/target/tuning.h"
#include "passes/derive/batch.h"

#include <string.h>

int64_t product_terms(const graph *g, const node *n) {
    int64_t terms = type_count(&n->type);
    const type *left = type_at(g, n->in[0]);
    for (int axis = 0; axis < left->rank; axis++)
        terms *= memchr(n->labels.result, n->labels.left[axis], (size_t)n->type.rank)
                     ? 1
                     : left->dims[axis];
    return terms;
}

bool afford(hoister *h, ref r) {
    const type *t = type_at(h->body, r);
    double bytes = h->bytes + (double)type_bytes(t) * (double)h->form->steps;
    if (h->form->conditional || t->rank == MAX_RANK || bytes > HOISTED_BYTES)
        return false;
    h->bytes = bytes;
    return true;
}

ref copy_node(graph *g, const node *n, const ref *image) {
    ref *in = refs_new(g, n->arity);
    for (int i = 0; i < n->arity; i++)
        in[i] = image[n->in[i]];
    return g_like(g, n, &n->type, in);
}

ref add_stand_in(hoister *h, const type *t, ref batch) {
    graph *g = h->b.outer;
    ref one = g_tagged(g, OP_ALIAS, g_empty(g, t));
    vec_push(g->arena, &h->stand_ins, one);
    vec_push(g->arena, &h->batches, batch);
    return one;
}

ref all_steps(const hoister *h, ref one) {
    subgraph step = {h->b.outer, h->stand_ins.at, h->stand_ins.count, &one, 1};
    return batch_function(&step, h->batches.at, h->form->steps)[0];
}

void keep(hoister *h, ref r) {
    if (h->outside[r] != NO_REF)
        return;
    h->outside[r] = add_stand_in(h, type_at(h->body, r), NO_REF);
    vec_push(h->b.outer->arena, &h->kept,
             (kept){h->batches.count - 1, recurrence_stack(&h->b, h->inside[r])});
}

bool can_keep(hoister *h, ref r) { return h->outside[r] != NO_REF || afford(h, r); }
