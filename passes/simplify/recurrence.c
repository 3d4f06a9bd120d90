// Recurrences. One that takes no step, or surely takes one, needs no loop, and neither does a cheap
// branch. Any other is built again with only what it needs, and with constants and broadcasts moved
// inside, where they need no memory.
#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/tuning.h"
#include "passes/derive/predicate.h"
#include "passes/simplify/rules.h"

#include <math.h>

static ref simple_row(simplifier *s, ref rows) {
    return simple_reshape(s, first_along(s, rows, BIT(0)), (type[]){type_row(type_at(s->g, rows))});
}

static bool is_empty_type(type t) { return type_count(&t) == 0; }

static const ref *without_steps(simplifier *s, const node *n) {
    ref *results = NEW_ARRAY(s->g->arena, ref, n->callee->body->outputs.count);
    for (int i = 0; i < n->callee->body->outputs.count; i++)
        results[i] = i < recurrence_of(n)->carries
                         ? n->in[i]
                         : g_number(s->g, (type[]){callee_result_type(n->callee, i)}, 0);
    return results;
}

// The live outputs of `body`, for a step that is taken once.
static const ref *with_one_step(simplifier *s, const node *n, const graph *body,
                                const live_nodes *live) {
    arena *a = s->g->arena;
    const recurrence *form = recurrence_of(n);
    graph *wanted = graph_copy(a, body);
    ref *arguments = NEW_ARRAY(a, ref, n->arity);
    for (int i = 0; i < n->arity; i++) {
        const type *seen = type_at(body, body->params.at[i]);
        arguments[i] = n->in[i] == NO_REF || !type_count(seen) ? g_empty(s->g, seen)
                       : role_of(form, i) == ROLE_ROWS         ? simple_row(s, n->in[i])
                                                               : n->in[i];
    }
    for (int i = 0; i < body->outputs.count; i++)
        if (!live->output_is_live[i])
            wanted->outputs.at[i] = g_empty(wanted, type_at(wanted, wanted->outputs.at[i]));
    ref *results = simple_graph(s, find_live_nodes(a, wanted), arguments);
    for (int i = form->carries; i < body->outputs.count; i++) {
        type stack = callee_result_type(n->callee, i);
        results[i] =
            type_count(&stack) ? simple_reshape(s, results[i], &stack) : g_empty(s->g, &stack);
    }
    return results;
}

// Instructions times elements. No value can pass a check of an index into nothing, so that one must
// really be skipped.
static double work_of(const graph *g) {
    double work = 0;
    vec_each (n, &g->nodes) {
        if (n->op == OP_CHECK && n->check.kind != CHECK_DIVISOR && n->check.high <= n->check.low)
            return INFINITY;
        if (n->op == OP_CALL)
            work += (work_of(n->callee->body) + 1) *
                    (double)(recurrence_of(n) ? recurrence_of(n)->steps : 1);
        int64_t count = type_count(&n->type);
        for (int i = 0; i < n->arity && n->op != OP_GATHER; i++)
            count = max64(count, type_count(type_at(g, n->in[i])));
        work += (double)count * ops[n->op].cost;
    }
    return work;
}

// What the body sees of an operand that is the same for every step.
static ref take_fixed(simplifier *s, simplifier *inside, recurrence_builder *b, ref operand) {
    node n = *node_at(s->g, operand);
    if (n.op == OP_CONST || n.op == OP_EMPTY || n.op == OP_IOTA)
        return graph_add(b->body, &n);
    if (n.op != OP_VIEW || !view_repeated_axes(n.map, n.map_rank, &n.type))
        return recurrence_take(b, ROLE_FIXED, operand);
    ref once = first_along(s, operand, repeated_axes(s->g, operand));
    return simple_broadcast(inside, recurrence_take(b, ROLE_FIXED, once), &n.type);
}

static ref take_rows(simplifier *s, simplifier *inside, recurrence_builder *b, ref operand) {
    uint64_t repeated = repeated_axes(s->g, operand);
    if (repeated & BIT(0))
        return take_fixed(s, inside, b, simple_row(s, operand));
    ref once = recurrence_take(b, ROLE_ROWS, first_along(s, operand, repeated));
    return simple_broadcast(inside, once, (type[]){type_row(type_at(s->g, operand))});
}

static bool never_changes(const callee *c, int carry) {
    return c->body->outputs.at[carry] == c->body->params.at[carry] &&
           !(carry == 0 && c->recurrence->conditional);
}

static const ref *with_a_loop(simplifier *s, const node *n, const live_nodes *live) {
    const callee *c = n->callee;
    const recurrence *form = c->recurrence;
    recurrence_builder b = recurrence_begin(s->g, form);
    simplifier inside = {.g = b.body};
    ref *seen = NEW_ARRAY(s->g->arena, ref, n->arity);
    bool *carried = NEW_ARRAY(s->g->arena, bool, c->body->outputs.count + n->arity);
    for (int i = 0; i < n->arity; i++) {
        if (!live->is_live[c->body->params.at[i]] || is_empty_type(callee_operand_type(c, i)))
            continue;
        carried[i] = role_of(form, i) == ROLE_CARRY && !never_changes(c, i);
        seen[i] = carried[i]                      ? recurrence_take(&b, ROLE_CARRY, n->in[i])
                  : role_of(form, i) == ROLE_ROWS ? take_rows(s, &inside, &b, n->in[i])
                                                  : take_fixed(s, &inside, &b, n->in[i]);
    }
    b.flag = form->conditional ? seen[0] : NO_REF;
    ref *results = simple_graph(&inside, live, seen);
    int count = c->body->outputs.count;
    bool *stacked = NEW_ARRAY(s->g->arena, bool, count);
    for (int i = 0; i < count; i++) {
        stacked[i] = i >= form->carries && live->output_is_live[i] &&
                     !is_empty_type(callee_result_type(c, i));
        if (carried[i])
            recurrence_find(&b, seen[i])->next = results[i];
        else if (stacked[i])
            results[i] = recurrence_stack(&b, results[i]);
    }
    recurrence_end(&b);
    for (int i = 0; i < count; i++)
        results[i] = carried[i]          ? recurrence_find(&b, seen[i])->last
                     : stacked[i]        ? b.stacked.at[results[i]]
                     : i < form->carries ? n->in[i]
                                         : g_empty(s->g, (type[]){callee_result_type(c, i)});
    return results;
}

const ref *simple_recurrence(simplifier *s, const node *n, const live_nodes *live) {
    const callee *c = n->callee;
    const recurrence *form = c->recurrence;
    const node *flag = form->conditional ? node_at(s->g, n->in[0]) : NULL;
    bool is_known = !flag || flag->op == OP_CONST;
    if (form->steps == 0 || (flag && (is_empty_type(flag->type) || (is_known && !flag->value.i))))
        return without_steps(s, n);
    if (form->steps > 1)
        return with_a_loop(s, n, live);
    if (is_known)
        return with_one_step(s, n, c->body, live);
    // In a batch, some example nearly always takes the branch.
    if (flag->type.rank > 0 || work_of(c->body) <= CHEAP_BRANCH)
        return with_one_step(s, n, predicated_body(s->g->arena, c), live);
    return with_a_loop(s, n, live);
}
