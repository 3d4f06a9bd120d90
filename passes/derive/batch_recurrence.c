// A batch of recurrences is one recurrence over batches. A carry is batched if any step makes it
// so. If the flag is, the examples go on together until the last has finished, and those that have
// keep their carries.
#include "passes/derive/batch.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "passes/derive/predicate.h"

// One example's step, in the body of a new recurrence, and the batches that go with its inputs.
typedef struct example_step {
    recurrence_builder builder;
    int_vec inputs, batches;
    int64_t size;
} example_step;

// What one example sees of an operand. `batch` is NO_REF if they all see the same.
static ref take(example_step *s, operand_role role, ref operand, ref batch) {
    recurrence_builder *b = &s->builder;
    ref seen = recurrence_take(b, role,
                               batch == NO_REF     ? operand
                               : role == ROLE_ROWS ? move_axis(b->outer, batch, 0, 1)
                                                   : batch);
    ref input = batch == NO_REF
                    ? seen
                    : graph_param(b->body, (type[]){type_row(type_at(b->body, seen))}, false);
    vec_push(b->outer->arena, &s->inputs, input);
    vec_push(b->outer->arena, &s->batches, batch == NO_REF ? NO_REF : seen);
    return input;
}

static ref repeated(graph *g, ref x, int64_t size) {
    return g_broadcast(g, x, (type[]){batched_type(g, type_at(g, x), size)});
}

ref *batch_recurrence(graph *g, const node *n, const ref *batches, int64_t size) {
    arena *a = g->arena;
    const callee *c = n->callee;
    const recurrence *form = c->recurrence;
    int result_count = c->body->outputs.count;
    bool *batched = NEW_ARRAY(a, bool, n->arity);
    for (int i = 0; i < n->arity; i++)
        batched[i] = batches[i] != NO_REF;
    const bool *differs = recurrence_spread(a, c, batched, NULL);
    bool diverges = form->conditional && batched[0];

    example_step s = {recurrence_begin(g, form), .size = size};
    recurrence_builder *b = &s.builder;
    for (int i = 0; i < n->arity; i++)
        take(&s, role_of(form, i), n->in[i],
             batched[i] && batches[i] == NO_REF ? repeated(g, n->in[i], size) : batches[i]);
    const ref *plain = inline_graph(b->body, c->body, s.inputs.at);
    ref *outputs = inline_graph(b->body, diverges ? predicated_body(a, c) : c->body, s.inputs.at);

    // A carry that is the same for every example that is still going, such as a count of steps,
    // stays single for the body to use. A second, batched one keeps each example's last value.
    int *result_carry = NEW_ARRAY(a, int, form->carries);
    for (int i = 0; i < form->carries; i++) {
        result_carry[i] = i;
        if (batched[i])
            continue;
        recurrence_find(b, s.inputs.at[i])->next = plain[i];
        if (!diverges)
            continue;
        result_carry[i] = s.inputs.count;
        ref kept = take(&s, ROLE_CARRY, NO_REF, repeated(g, n->in[i], size));
        ref going = g_reduce(b->body, OP_AMAX, s.inputs.at[0],
                             BIT(type_at(b->body, s.inputs.at[0])->rank) - 1);
        going = g_reshape(b->body, going, &(type){.rank = 0});
        outputs[i] =
            g_where(b->body, g_broadcast(b->body, going, type_at(b->body, kept)), outputs[i], kept);
    }
    const subgraph step = {b->body, s.inputs.at, s.inputs.count, outputs, result_count};
    const ref *next = batch_function(&step, s.batches.at, size);
    int *stack = NEW_ARRAY(a, int, result_count);
    for (int i = 0; i < result_count; i++) {
        bool single = !diverges && !differs[c->body->outputs.at[i]];
        if (i >= form->carries)
            stack[i] = recurrence_stack(b, single ? plain[i] : next[i]);
        else if (s.batches.at[result_carry[i]] != NO_REF)
            recurrence_find(b, s.batches.at[result_carry[i]])->next = next[i];
    }
    b->flag = !form->conditional ? NO_REF : diverges ? s.batches.at[0] : s.inputs.at[0];
    recurrence_end(b);

    ref *results = refs_new(g, result_count);
    for (int i = 0; i < form->carries; i++) {
        ref batch = s.batches.at[result_carry[i]];
        results[i] = batch != NO_REF ? recurrence_find(b, batch)->last
                                     : repeated(g, recurrence_find(b, s.inputs.at[i])->last, size);
    }
    for (int i = form->carries; i < result_count; i++) {
        ref rows = b->stacked.at[stack[i]];
        bool single = !diverges && !differs[c->body->outputs.at[i]];
        results[i] = single ? repeated(g, rows, size) : move_axis(g, rows, 1, 0);
    }
    return results;
}
