// The builder's body gets its parameters as they are asked for. Ending copies it, with them in the
// order of their roles.
#include "ir/graph/recurrence.h"

#include <string.h>

bool has_recurrence(const graph *g) {
    vec_each (n, &g->nodes)
        if (recurrence_of(n))
            return true;
    return false;
}

const bool *recurrence_spread(arena *a, const callee *c, bool *marked,
                              bool (*passes)(const node *n)) {
    const graph *body = c->body;
    bool *depends = NEW_ARRAY(a, bool, body->nodes.count);
    for (bool changed = true; changed;) {
        for (ref r = 0; r < body->nodes.count; r++) {
            const node *n = node_at(body, r);
            depends[r] = n->op == OP_PARAM && marked[n->param.index];
            for (int i = 0; i < n->arity; i++)
                depends[r] |= depends[n->in[i]] && (!passes || passes(n));
        }
        changed = false;
        for (int i = 0; i < c->recurrence->carries; i++) {
            changed |= !marked[i] && depends[body->outputs.at[i]];
            marked[i] |= depends[body->outputs.at[i]];
        }
    }
    return depends;
}

recurrence_builder recurrence_begin(graph *outer, const recurrence *form) {
    return (recurrence_builder){outer,
                                graph_new(outer->arena),
                                {.steps = form->steps, .reverse = form->reverse},
                                .flag = NO_REF};
}

ref recurrence_take(recurrence_builder *b, operand_role role, ref outside) {
    vec_each (known, &b->operands)
        if (role != ROLE_CARRY && known->role == role && known->outside == outside)
            return known->inside;
    type seen = *type_at(b->outer, outside);
    seen = role == ROLE_ROWS ? type_row(&seen) : seen;
    ref inside = graph_param(b->body, &seen, false);
    vec_push(b->outer->arena, &b->operands,
             (recurrence_operand){role, outside, inside, inside, NO_REF});
    return inside;
}

recurrence_operand *recurrence_find(const recurrence_builder *b, ref inside) {
    vec_each (known, &b->operands)
        if (known->inside == inside)
            return known;
    return NULL;
}

int recurrence_stack(recurrence_builder *b, ref inside) {
    for (int i = 0; i < b->stacked.count; i++)
        if (b->stacked.at[i] == inside)
            return i;
    vec_push(b->outer->arena, &b->stacked, inside);
    return b->stacked.count - 1;
}

// The flag, the other carries, the rows, and then the rest.
static recurrence_operand **in_order(recurrence_builder *b) {
    recurrence_operand **order =
        NEW_ARRAY(b->outer->arena, recurrence_operand *, b->operands.count);
    int count = 0;
    b->form.conditional = b->flag != NO_REF;
    if (b->form.conditional)
        order[count++] = recurrence_find(b, b->flag);
    for (operand_role role = ROLE_CARRY; role <= ROLE_FIXED; role++)
        vec_each (o, &b->operands) {
            b->form.carries += o->role == role && role == ROLE_CARRY;
            b->form.rows += o->role == role && role == ROLE_ROWS;
            if (o->role == role && o->inside != b->flag)
                order[count++] = o;
        }
    return order;
}

static graph *ordered_body(const recurrence_builder *b, recurrence_operand *const *order) {
    arena *a = b->outer->arena;
    graph *body = graph_new(a);
    ref *arguments = NEW_ARRAY(a, ref, b->body->params.count);
    memset(arguments, NO_REF, (size_t)b->body->params.count * sizeof *arguments);
    for (int i = 0; i < b->operands.count; i++) {
        const node *param = node_at(b->body, order[i]->inside);
        arguments[param->param.index] = graph_param(body, &param->type, false);
        if (order[i]->role == ROLE_CARRY)
            graph_output(b->body, order[i]->next);
    }
    vec_each (r, &b->stacked)
        graph_output(b->body, *r);
    ref *outputs = NEW_ARRAY(a, ref, b->body->outputs.count);
    graph_inline(body, b->body, arguments, outputs);
    for (int i = 0; i < b->body->outputs.count; i++)
        graph_output(body, outputs[i]);
    return body;
}

void recurrence_end(recurrence_builder *b) {
    arena *a = b->outer->arena;
    recurrence_operand **order = in_order(b);
    ref *operands = NEW_ARRAY(a, ref, b->operands.count);
    for (int i = 0; i < b->operands.count; i++)
        operands[i] = order[i]->outside;
    node call = {.op = OP_CALL, .arity = b->operands.count, .in = operands};
    call.callee = callee_repeating(a, ordered_body(b, order), &b->form);
    ref called = graph_add(b->outer, &call);
    for (int i = 0; i < b->form.carries + b->stacked.count; i++) {
        node result = {.op = OP_RESULT, .arity = 1, .in = &called};
        result.type = callee_result_type(call.callee, i);
        result.result = i;
        *(i < b->form.carries ? &order[i]->last : &b->stacked.at[i - b->form.carries]) =
            graph_add(b->outer, &result);
    }
}

void recurrence_end_with(recurrence_builder *b, const ref *seen, int carries, ref *outputs,
                         int count) {
    for (int i = 0; i < count; i++)
        if (i < carries)
            recurrence_find(b, seen[i])->next = outputs[i];
        else
            outputs[i] = recurrence_stack(b, outputs[i]);
    recurrence_end(b);
    for (int i = 0; i < count; i++)
        outputs[i] = i < carries ? recurrence_find(b, seen[i])->last : b->stacked.at[outputs[i]];
}
