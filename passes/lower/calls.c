// A call's results may have arrays before it is reached, if an output or an update needs them.
#include "passes/lower/calls.h"

#include "ir/graph/recurrence.h"
#include "passes/lower/stage_builder.h"

void begin_call(lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    array **operands = l->facts[r].operands = NEW_ARRAY(l->pool->arena, array *, n->arity);
    for (int i = 0; i < n->arity; i++)
        operands[i] = array_in_memory(l, same_elements(l->graph, n->in[i]));
}

static stage *zeros(pool *p, array *to, const char *reason) {
    stage *s = NEW(p->arena, stage);
    *s = (stage){.kind = STAGE_MAP,
                 .combine = OP_COUNT,
                 .array = to,
                 .shares_array = true,
                 .reason = reason};
    const expr *at = stage_add_var(p, s, to->count, false);
    vec_push(p->arena, &s->results, (result){at, x_number(p, to->dtype, 0)});
    stage_update(p, s);
    return s;
}

// A step reads its rows and its fixed operands from memory, even those that nothing has written.
static void fill_empty_operands(lowering *l, ref r, staged_graph *cut) {
    const node *n = node_at(l->graph, r);
    array **operands = l->facts[r].operands;
    for (int i = recurrence_of(n)->carries; i < n->arity; i++) {
        const type *t = type_at(l->graph, n->in[i]);
        if (operands[i] || !type_count(t))
            continue;
        operands[i] = array_new(l->pool, SPACE_MEMORY, t->dtype, type_count(t));
        operands[i]->is_output = true;
        vec_push(l->pool->arena, &cut->stages, zeros(l->pool, operands[i], "a loop reads it"));
    }
}

void finish_call(lowering *l, ref r, staged_graph *cut) {
    fill_empty_operands(l, r, cut);
    pool *p = l->pool;
    const callee *c = node_at(l->graph, r)->callee;
    int count = c->body->outputs.count;
    staged_call call = {r, .operands = l->facts[r].operands,
                        .results = NEW_ARRAY(p->arena, array *, count)};
    // The simplifier puts a call's results straight after it.
    for (ref next = r + 1; next < l->graph->nodes.count && node_at(l->graph, next)->op == OP_RESULT;
         next++)
        call.results[node_at(l->graph, next)->result] = node_array(l, next);
    for (int i = 0; i < count; i++) {
        type t = callee_result_type(c, i);
        if (!call.results[i])
            call.results[i] = array_new(p, SPACE_MEMORY, t.dtype, type_count(&t));
        if (c->recurrence->conditional && i >= c->recurrence->carries)
            vec_push(p->arena, &cut->stages,
                     zeros(p, call.results[i], "a loop may stop before it has filled it"));
        call.results[i]->is_output = true;
    }
    for (int i = 0; i < c->body->params.count; i++)
        if (call.operands[i])
            call.operands[i]->is_output = true;
    call.after = cut->stages.count;
    vec_push(p->arena, &cut->calls, call);
}

static void note_use(int *first_use, const array *a, int calls_before) {
    if (!first_use[a->id])
        first_use[a->id] = calls_before + 1;
    ((array *)a)->is_output |= first_use[a->id] != calls_before + 1;
}

void keep_across_calls(pool *p, const staged_graph *cut) {
    int *first_use = cut->calls.count ? NEW_ARRAY(p->arena, int, p->arrays) : NULL;
    for (int i = 0, calls = 0; first_use && i < cut->stages.count; i++) {
        while (calls < cut->calls.count && cut->calls.at[calls].after <= i)
            calls++;
        const stage *s = cut->stages.at[i];
        vec_each (use, &s->accesses)
            note_use(first_use, use->array, calls);
        if (s->base)
            note_use(first_use, s->base, calls);
    }
}
