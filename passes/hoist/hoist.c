// A step has to wait only for what depends on a carry and leads to one. The rest can leave:
//   - What depends on fixed operands alone is computed once, before the first step.
//   - What depends on rows alone is batched over the steps, before the first.
//   - What is only stacked, or only added to a running sum, is batched after the last.
// Batching needs memory for every step, so it is kept for where it gains much: many small products
// become one large one, and a few costly functions of single numbers fill vectors.
#include "passes/hoist/hoist.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/decoding.h"
#include "ir/graph/recurrence.h"
#include "ir/target/tuning.h"
#include "passes/derive/subgraph.h"
#include "passes/hoist/sums.h"
#include "passes/simplify/simplify.h"

static bool is_move(op o) { return o == OP_VIEW || o == OP_RESHAPE; }

static bool has_shared_factor(const hoister *h, const node *n) {
    return n->op == OP_CONTRACT &&
           (h->from[n->in[0]] <= FROM_FIXED || h->from[n->in[1]] <= FROM_FIXED) &&
           product_terms(h->body, n) >= SMALL_PRODUCT;
}

static bool gains_by_batching(const hoister *h, const node *n) {
    return has_shared_factor(h, n) ||
           (op_is_elementwise(n->op) && ops[n->op].cost >= COSTLY_FUNCTION &&
            type_count(&n->type) <= WRITTEN_OUT_AXIS && h->form->steps >= MANY_STEPS);
}

// What may fail, or draws from a counter, or could not have another axis, stays where it is.
static bool is_pinned(const hoister *h, const node *n, source from) {
    if (n->op == OP_CALL || (n->op == OP_CHECK && h->form->conditional))
        return true;
    return from == FROM_ROWS &&
           (n->op == OP_RANDOM || n->op == OP_SEGMENT_SUM || n->op == OP_UPDATE ||
            n->op == OP_SCATTER || n->op == OP_SCATTER_ADD || n->type.rank == MAX_RANK ||
            (double)type_bytes(&n->type) * (double)h->form->steps > HOISTED_BYTES);
}

static void find_sources(hoister *h) {
    static const source by_role[] = {FROM_CARRY, FROM_ROWS, FROM_FIXED};
    for (ref r = 0; r < h->body->nodes.count; r++) {
        const node *n = node_at(h->body, r);
        source from = n->op == OP_PARAM ? by_role[role_of(h->form, n->param.index)] : FROM_NOTHING;
        for (int i = 0; i < n->arity; i++) {
            from = (source)max64(from, h->from[n->in[i]]);
            h->users[n->in[i]]++;
        }
        h->from[r] = n->op != OP_PARAM && is_pinned(h, n, from) ? FROM_CARRY : from;
    }
    vec_each (r, &h->body->outputs)
        h->users[*r]++;
}

static void find_what_feeds_carries(hoister *h) {
    for (int i = 0; i < h->form->carries; i++)
        h->feeds_carry[h->body->outputs.at[i]] = true;
    for (ref r = h->body->nodes.count - 1; r >= 0; r--)
        for (int i = 0; h->feeds_carry[r] && i < node_at(h->body, r)->arity; i++)
            h->feeds_carry[node_at(h->body, r)->in[i]] = true;
}

static void copy_body(hoister *h) {
    recurrence_builder *b = &h->b;
    const bool *decoding = decoding_nodes(b->outer->arena, h->body);
    for (ref r = 0; r < h->body->nodes.count; r++) {
        const node *n = node_at(h->body, r);
        if (n->op == OP_PARAM) {
            operand_role role = role_of(h->form, n->param.index);
            ref operand = h->call->in[n->param.index];
            h->inside[r] = recurrence_take(b, role, operand);
            h->outside[r] = role == ROLE_FIXED  ? operand
                            : role == ROLE_ROWS ? add_stand_in(h, &n->type, operand)
                                                : NO_REF;
            continue;
        }
        h->outside[r] = h->from[r] == FROM_CARRY ? NO_REF : copy_node(b->outer, n, h->outside);
        if (h->from[r] == FROM_FIXED && !is_move(n->op) && !decoding[r])
            h->inside[r] = recurrence_take(b, ROLE_FIXED, h->outside[r]);
        else if (h->from[r] == FROM_ROWS && gains_by_batching(h, n) && afford(h, r))
            h->inside[r] = recurrence_take(b, ROLE_ROWS, all_steps(h, h->outside[r]));
        else
            h->inside[r] = copy_node(b->body, n, h->inside);
    }
}

// Puts off a stacked output if a large product is all that lies between it and what the carries
// need, but for elementwise work and movement. Returns it as one step has it, or NO_REF.
static ref put_off(hoister *h, ref output) {
    if (h->outside[output] != NO_REF || h->form->conditional)
        return h->form->conditional ? NO_REF : h->outside[output];
    bool *moves = NEW_ARRAY(h->b.outer->arena, bool, output + 1), gains = false;
    bool *needed = NEW_ARRAY(h->b.outer->arena, bool, output + 1);
    needed[output] = true;
    for (ref r = output; r >= 0; r--) {
        const node *n = node_at(h->body, r);
        if (!needed[r] || h->outside[r] != NO_REF)
            continue;
        moves[r] = !h->feeds_carry[r] && n->op != OP_PARAM && n->op != OP_RESULT &&
                   !is_pinned(h, n, FROM_ROWS);
        gains |= moves[r] && has_shared_factor(h, n);
        for (int i = 0; moves[r] && i < n->arity; i++)
            needed[n->in[i]] = true;
    }
    for (ref r = 0; r <= output && gains; r++)
        gains = !needed[r] || moves[r] || can_keep(h, r);
    for (ref r = 0; r <= output && gains; r++)
        if (moves[r])
            h->outside[r] = copy_node(h->b.outer, node_at(h->body, r), h->outside);
        else if (needed[r])
            keep(h, r);
    return gains ? h->outside[output] : NO_REF;
}

static ref *hoisted(graph *g, const node *n, void *context) {
    (void)context;
    arena *a = g->arena;
    const recurrence *form = recurrence_of(n);
    const graph *body = n->callee->body;
    if (has_recurrence(body))
        body = simplify(a, hoist_from_recurrences(a, body));
    if (form->steps <= 1) // What left a branch would be done even when it is not taken.
        return call_results(g, add_call(g, callee_repeating(a, body, form), n->in));
    int nodes = body->nodes.count, count = body->outputs.count;
    hoister h = {n,
                 body,
                 form,
                 recurrence_begin(g, form),
                 NEW_ARRAY(a, source, nodes),
                 NEW_ARRAY(a, int, nodes),
                 NEW_ARRAY(a, bool, nodes),
                 refs_new(g, nodes),
                 refs_new(g, nodes)};
    find_sources(&h);
    find_what_feeds_carries(&h);
    copy_body(&h);
    h.b.flag = form->conditional ? h.inside[body->params.at[0]] : NO_REF;
    for (int i = 0; i < form->carries; i++)
        recurrence_find(&h.b, h.inside[body->params.at[i]])->next = h.inside[body->outputs.at[i]];
    const running_sums *sums = rearrange_sums(&h);
    ref *results = refs_new(g, count), *later = refs_new(g, count);
    for (int i = form->carries; i < count; i++)
        if ((later[i] = put_off(&h, body->outputs.at[i])) == NO_REF)
            results[i] = recurrence_stack(&h.b, h.inside[body->outputs.at[i]]);
    recurrence_end(&h.b);
    vec_each (k, &h.kept)
        h.batches.at[k->stand_in] = h.b.stacked.at[k->stack];
    for (int i = form->carries; i < count; i++)
        results[i] = later[i] == NO_REF ? h.b.stacked.at[results[i]] : all_steps(&h, later[i]);
    for (int i = 0; i < form->carries; i++)
        results[i] = recurrence_find(&h.b, h.inside[body->params.at[i]])->last;
    finish_sums(&h, sums, results);
    return results;
}

const graph *hoist_from_recurrences(arena *a, const graph *g) {
    return replace_calls(a, g, hoisted, NULL);
}
