// A step has to wait only for what depends on a carry and leads to one. The rest can leave:
//   - What depends on fixed operands alone is computed once, before the first step.
//   - What depends on rows alone is batched over the steps, before the first.
//   - What is only stacked, or only added to a running sum, is batched after the last.
// Batching needs memory for every step, so it is kept for where it gains much: many small products
// become one large one, and a few costly functions of single numbers fill vectors.
#include "passes/simplify/hoist.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"
#include "ir/target/tuning.h"
#include "passes/derive/batch.h"
#include "passes/simplify/simplify.h"

#include <string.h>

// What a node of the body depends on, from the least.
typedef enum source { FROM_NOTHING, FROM_FIXED, FROM_ROWS, FROM_CARRY } source;

// A value that is stacked, so that something can be computed from all its steps afterwards.
typedef struct kept {
    int stand_in, stack; // positions among the hoister's and the builder's
} kept;

typedef struct hoister {
    const node *call;
    const graph *body;
    const recurrence *form;
    recurrence_builder b;
    source *from;
    int *users;
    bool *feeds_carry;
    ref *inside; // in the new body
    // In the outer graph: as one step has it, with stand-ins for what differs between steps.
    ref *outside;
    int_vec stand_ins, batches;
    VEC(kept) kept;
    double bytes; // that batching has cost
} hoister;

static bool is_move(op o) { return o == OP_VIEW || o == OP_RESHAPE; }

static int64_t product_terms(const graph *g, const node *n) {
    int64_t terms = type_count(&n->type);
    const type *left = type_at(g, n->in[0]);
    for (int axis = 0; axis < left->rank; axis++)
        terms *= memchr(n->labels.result, n->labels.left[axis], (size_t)n->type.rank)
                     ? 1
                     : left->dims[axis];
    return terms;
}

// Takes room for every step of `r`, if there is any and it could have another axis.
static bool afford(hoister *h, ref r) {
    const type *t = type_at(h->body, r);
    double bytes = h->bytes + (double)type_bytes(t) * (double)h->form->steps;
    if (h->form->conditional || t->rank == MAX_RANK || bytes > HOISTED_BYTES)
        return false;
    h->bytes = bytes;
    return true;
}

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

// The term of a carry that is only a running sum, or NO_REF.
static ref summed_term(const hoister *h, int carry) {
    ref sum = h->body->params.at[carry], next = h->body->outputs.at[carry];
    const node *n = node_at(h->body, next);
    if (n->op != OP_ADD || h->users[sum] != 1 || h->users[next] != 1 ||
        (n->in[0] != sum && n->in[1] != sum) || dtype_is_half(n->type.dtype))
        return NO_REF;
    return n->in[n->in[0] == sum];
}

static void find_what_feeds_carries(hoister *h) {
    for (int i = 0; i < h->form->carries; i++)
        h->feeds_carry[h->body->outputs.at[i]] = true;
    for (ref r = h->body->nodes.count - 1; r >= 0; r--)
        for (int i = 0; h->feeds_carry[r] && i < node_at(h->body, r)->arity; i++)
            h->feeds_carry[node_at(h->body, r)->in[i]] = true;
}

static ref copy_node(graph *g, const node *n, const ref *image) {
    ref *in = refs_new(g, n->arity);
    for (int i = 0; i < n->arity; i++)
        in[i] = image[n->in[i]];
    return g_like(g, n, &n->type, in);
}

static ref stand_in(hoister *h, const type *t, ref batch) {
    graph *g = h->b.outer;
    ref one = g_tagged(g, OP_ALIAS, g_empty(g, t));
    vec_push(g->arena, &h->stand_ins, one);
    vec_push(g->arena, &h->batches, batch);
    return one;
}

// Every step of what `one` is for a single step.
static ref all_steps(const hoister *h, ref one) {
    subgraph step = {h->b.outer, h->stand_ins.at, h->stand_ins.count, &one, 1};
    return batch_function(&step, h->batches.at, h->form->steps)[0];
}

static void copy_body(hoister *h) {
    recurrence_builder *b = &h->b;
    for (ref r = 0; r < h->body->nodes.count; r++) {
        const node *n = node_at(h->body, r);
        if (n->op == OP_PARAM) {
            operand_role role = role_of(h->form, n->param.index);
            ref operand = h->call->in[n->param.index];
            h->inside[r] = recurrence_take(b, role, operand);
            h->outside[r] = role == ROLE_FIXED  ? operand
                            : role == ROLE_ROWS ? stand_in(h, &n->type, operand)
                                                : NO_REF;
            continue;
        }
        h->outside[r] = h->from[r] == FROM_CARRY ? NO_REF : copy_node(b->outer, n, h->outside);
        if (h->from[r] == FROM_FIXED && !is_move(n->op))
            h->inside[r] = recurrence_take(b, ROLE_FIXED, h->outside[r]);
        else if (h->from[r] == FROM_ROWS && gains_by_batching(h, n) && afford(h, r))
            h->inside[r] = recurrence_take(b, ROLE_ROWS, all_steps(h, h->outside[r]));
        else
            h->inside[r] = copy_node(b->body, n, h->inside);
    }
}

// Sees to it that every step of `r` can be had after the last, through `outside`.
static void keep(hoister *h, ref r) {
    if (h->outside[r] != NO_REF)
        return;
    h->outside[r] = stand_in(h, type_at(h->body, r), NO_REF);
    vec_push(h->b.outer->arena, &h->kept,
             (kept){h->batches.count - 1, recurrence_stack(&h->b, h->inside[r])});
}

static bool can_keep(hoister *h, ref r) { return h->outside[r] != NO_REF || afford(h, r); }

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

typedef enum summing {
    SUM_AS_IT_IS,
    SUM_OF_PRODUCTS, // its factors are stacked, and the steps become one more axis to sum over
    SUM_AFTERWARDS,  // the term is itself a sum, which waits: its own terms are summed over the
                     // steps
} summing;

typedef struct running_sum {
    summing how;
    ref term; // in the body, without reshapes
    ref wide; // the new carry of SUM_AFTERWARDS
} running_sum;

// A contraction's products before they are summed, in the shape of its first operand, or NO_REF if
// there are more of them than that.
static ref products_of(hoister *h, const node *n) {
    const type *left = type_at(h->body, n->in[0]);
    if (product_terms(h->body, n) != type_count(left))
        return NO_REF;
    for (int axis = 0; axis < n->type.rank; axis++)
        if (!memchr(n->labels.left, n->labels.result[axis], (size_t)left->rank))
            return NO_REF;
    contraction_labels labels = n->labels;
    memcpy(labels.result, labels.left, sizeof labels.result);
    return g_contract(h->b.body, h->inside[n->in[0]], h->inside[n->in[1]], &labels, left->rank);
}

// A sum across an axis would keep the elements along it from taking their steps by themselves.
static bool is_like_a_carry(const hoister *h, const type *t) {
    for (int i = 0; i < h->form->carries; i++)
        if (type_count(type_at(h->body, h->body->params.at[i])) >= type_count(t))
            return type_count(t) > WRITTEN_OUT_AXIS;
    return false;
}

static running_sum plan_sum(hoister *h, int carry) {
    recurrence_builder *b = &h->b;
    ref term = summed_term(h, carry), sum = h->inside[h->body->params.at[carry]];
    recurrence_find(b, sum)->next = h->inside[h->body->outputs.at[carry]];
    if (term == NO_REF)
        return (running_sum){SUM_AS_IT_IS};
    while (only_reshapes(h->body, term))
        term = node_at(h->body, term)->in[0];
    const node *n = node_at(h->body, term), *base = n->arity ? node_at(h->body, n->in[0]) : NULL;
    if (n->op == OP_SCATTER_ADD && base->op == OP_CONST &&
        base->value.i == 0) { // It can add in place.
        ref added = g_scatter(b->body, n->op, g_reshape(b->body, sum, &n->type),
                              h->inside[n->in[1]], h->inside[n->in[2]], n->axis);
        recurrence_find(b, sum)->next = g_reshape(b->body, added, type_at(b->body, sum));
        return (running_sum){SUM_AS_IT_IS};
    }
    if (n->op == OP_CONTRACT && product_terms(h->body, n) >= SMALL_PRODUCT &&
        type_count(type_at(h->body, n->in[0])) + type_count(type_at(h->body, n->in[1])) <
            2 * type_count(&n->type) &&
        can_keep(h, n->in[0]) && can_keep(h, n->in[1]) && !h->form->conditional) {
        keep(h, n->in[0]);
        keep(h, n->in[1]);
        recurrence_find(b, sum)->next = sum;
        return (running_sum){SUM_OF_PRODUCTS, term};
    }
    ref terms = n->op == OP_SUM        ? h->inside[n->in[0]]
                : n->op == OP_CONTRACT ? products_of(h, n)
                                       : NO_REF;
    if (terms == NO_REF || !is_like_a_carry(h, type_at(b->body, terms)))
        return (running_sum){SUM_AS_IT_IS};
    recurrence_find(b, sum)->next = sum;
    ref wide = recurrence_take(b, ROLE_CARRY, g_number(b->outer, type_at(b->body, terms), 0));
    recurrence_find(b, wide)->next = g_binary(b->body, OP_ADD, wide, terms);
    return (running_sum){SUM_AFTERWARDS, term, wide};
}

static ref total_of(const hoister *h, running_sum s) {
    graph *g = h->b.outer;
    const node *n = node_at(h->body, s.term);
    contraction_labels labels = n->labels;
    if (s.how == SUM_AFTERWARDS) {
        ref wide = recurrence_find(&h->b, s.wide)->last;
        if (n->op == OP_SUM)
            return g_reduce(g, OP_SUM, wide, n->axes);
        memcpy(labels.right, labels.left, sizeof labels.right);
        return g_contract(g, wide, g_number(g, type_at(g, wide), 1), &labels, n->type.rank);
    }
    uint64_t used = 0;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < type_at(h->body, n->in[side])->rank; axis++)
            used |= BIT((side ? labels.right : labels.left)[axis]);
    memmove(labels.left + 1, labels.left, MAX_RANK - 1);
    memmove(labels.right + 1, labels.right, MAX_RANK - 1);
    labels.left[0] = labels.right[0] = (uint8_t)next_bit(~used, 0);
    ref left = all_steps(h, h->outside[n->in[0]]);
    return g_contract(g, left, all_steps(h, h->outside[n->in[1]]), &labels, n->type.rank);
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
    running_sum *sums = NEW_ARRAY(a, running_sum, form->carries);
    ref *results = refs_new(g, count), *later = refs_new(g, count);
    for (int i = 0; i < count; i++)
        if (i < form->carries)
            sums[i] = plan_sum(&h, i);
        else if ((later[i] = put_off(&h, body->outputs.at[i])) == NO_REF)
            results[i] = recurrence_stack(&h.b, h.inside[body->outputs.at[i]]);
    recurrence_end(&h.b);
    vec_each (k, &h.kept)
        h.batches.at[k->stand_in] = h.b.stacked.at[k->stack];
    for (int i = form->carries; i < count; i++)
        results[i] = later[i] == NO_REF ? h.b.stacked.at[results[i]] : all_steps(&h, later[i]);
    for (int i = 0; i < form->carries; i++) {
        results[i] = recurrence_find(&h.b, h.inside[body->params.at[i]])->last;
        if (sums[i].how != SUM_AS_IT_IS)
            results[i] = g_binary(g, OP_ADD, results[i],
                                  g_reshape(g, total_of(&h, sums[i]), type_at(g, results[i])));
    }
    return results;
}

const graph *hoist_from_recurrences(arena *a, const graph *g) {
    return replace_calls(a, g, hoisted, NULL);
}
