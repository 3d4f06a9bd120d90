// The sum over steps of something linear is that thing of the sums. So linear work can wait until
// after the last step, and it does where that pays:
//   - A sum across an axis would keep the elements along it from taking their steps by themselves.
//   - Padding a few elements, or scattering them into zeros, would touch a whole array in each
//   step.
//   - Many outer products, added up, are one large product of their stacked factors.
#include "passes/hoist/sums.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/target/tuning.h"
#include "passes/derive/subgraph.h"

#include <string.h>

// How the sum over steps of a node is had.
typedef enum summing {
    SUM_UNWANTED,
    SUM_CARRIED,     // by a carry
    SUM_LINEAR,      // from those of its operands
    SUM_SCATTERED,   // by a carry that it scatters into
    SUM_OF_TERMS,    // from a carry with the products that it would sum
    SUM_OF_PRODUCTS, // from its stacked factors
} summing;

struct running_sums {
    ref *term;    // for each carry, or NO_REF if it stays as it is
    summing *how; // these two are by ref
    ref *carry;
};

// The term of a carry that is only a running sum, or NO_REF.
static ref summed_term(const hoister *h, int carry) {
    ref sum = h->body->params.at[carry], next = h->body->outputs.at[carry];
    const node *n = node_at(h->body, next);
    if (n->op != OP_ADD || h->users[sum] != 1 || h->users[next] != 1 ||
        (n->in[0] != sum && n->in[1] != sum) || dtype_is_half(n->type.dtype))
        return NO_REF;
    return n->in[n->in[0] == sum];
}

static bool is_zero(const graph *g, ref r) {
    return node_at(g, r)->op == OP_CONST && node_at(g, r)->value.i == 0;
}

static bool is_like_a_carry(const hoister *h, const type *t) {
    for (int i = 0; i < h->form->carries; i++)
        if (type_count(type_at(h->body, h->body->params.at[i])) >= type_count(t))
            return type_count(t) > WRITTEN_OUT_AXIS;
    return false;
}

// Whether a contraction has a product for each element of its first operand, and no more.
static bool is_dot(const graph *g, const node *n) {
    const type *left = type_at(g, n->in[0]);
    for (int axis = 0; axis < n->type.rank; axis++)
        if (!memchr(n->labels.left, n->labels.result[axis], (size_t)left->rank))
            return false;
    return true;
}

static summing contraction_summing(const hoister *h, const node *n) {
    const type *left = type_at(h->body, n->in[0]), *right = type_at(h->body, n->in[1]);
    if (is_dot(h->body, n))
        return is_like_a_carry(h, left) ? SUM_OF_TERMS : SUM_CARRIED;
    bool grows = type_count(left) + type_count(right) < 2 * type_count(&n->type);
    return grows && product_terms(h->body, n) >= SMALL_PRODUCT && !h->form->conditional
               ? SUM_OF_PRODUCTS
               : SUM_CARRIED;
}

// The best way for `n`, given that for its operands.
static summing best_summing(const hoister *h, const node *n, const summing *best) {
    const graph *g = h->body;
    bool gains = false;
    for (int i = 0; i < n->arity; i++)
        gains |= best[n->in[i]] != SUM_CARRIED;
    switch (n->op) {
    case OP_CONTRACT: return contraction_summing(h, n);
    case OP_SCATTER_ADD: return is_zero(g, n->in[0]) ? SUM_SCATTERED : SUM_CARRIED;
    case OP_SUM:
        return gains || is_like_a_carry(h, type_at(g, n->in[0])) ? SUM_LINEAR : SUM_CARRIED;
    case OP_VIEW:
        gains |= type_count(&n->type) >
                 max64(SMALL_ARRAY, LITTLE_PART * type_count(type_at(g, n->in[0])));
        break;
    case OP_WHERE: gains &= h->from[n->in[0]] <= FROM_FIXED; break;
    case OP_ADD:
    case OP_SUB:
    case OP_NEG:
    case OP_RESHAPE: break;
    default: return SUM_CARRIED;
    }
    return gains ? SUM_LINEAR : SUM_CARRIED;
}

static ref add_carry(hoister *h, const type *t) {
    return recurrence_take(&h->b, ROLE_CARRY, g_number(h->b.outer, t, 0));
}

static ref carry_sum_of(hoister *h, ref term) {
    ref sum = add_carry(h, type_at(h->b.body, term));
    recurrence_find(&h->b, sum)->next = g_binary(h->b.body, OP_ADD, sum, term);
    return sum;
}

static void start_sum(hoister *h, running_sums *s, const summing *best, ref r) {
    const node *n = node_at(h->body, r);
    graph *body = h->b.body;
    if (s->how[r] == SUM_OF_PRODUCTS && !(can_keep(h, n->in[0]) && can_keep(h, n->in[1])))
        s->how[r] = SUM_CARRIED;
    contraction_labels labels = n->labels;
    switch (s->how[r]) {
    case SUM_UNWANTED: break;
    case SUM_CARRIED:
        s->carry[r] = is_zero(h->body, r) ? NO_REF : carry_sum_of(h, h->inside[r]);
        break;
    case SUM_LINEAR:
        for (int i = n->op == OP_WHERE; i < n->arity; i++)
            s->how[n->in[i]] = best[n->in[i]];
        break;
    case SUM_SCATTERED:
        s->carry[r] = add_carry(h, &n->type);
        recurrence_find(&h->b, s->carry[r])->next =
            g_scatter(body, n->op, s->carry[r], h->inside[n->in[1]], h->inside[n->in[2]], n->axis);
        break;
    case SUM_OF_TERMS:
        memcpy(labels.result, labels.left, sizeof labels.result);
        s->carry[r] = carry_sum_of(h, g_contract(body, h->inside[n->in[0]], h->inside[n->in[1]],
                                                 &labels, type_at(h->body, n->in[0])->rank));
        break;
    case SUM_OF_PRODUCTS: keep(h, n->in[0]); keep(h, n->in[1]);
    }
}

const running_sums *rearrange_sums(hoister *h) {
    arena *a = h->b.outer->arena;
    int count = h->body->nodes.count;
    summing *best = NEW_ARRAY(a, summing, count);
    running_sums *s = NEW(a, running_sums);
    *s = (running_sums){refs_new(h->b.outer, h->form->carries), NEW_ARRAY(a, summing, count),
                        refs_new(h->b.outer, count)};
    for (ref r = 0; r < count; r++)
        best[r] = best_summing(h, node_at(h->body, r), best);
    for (int i = 0; i < h->form->carries; i++) {
        ref term = summed_term(h, i), sum = h->inside[h->body->params.at[i]];
        if (term == NO_REF || best[term] == SUM_CARRIED)
            continue;
        s->term[i] = term;
        s->how[term] = best[term];
        recurrence_find(&h->b, sum)->next = sum;
    }
    for (ref r = count - 1; r >= 0; r--)
        start_sum(h, s, best, r);
    return s;
}

// The steps are one more axis to sum over.
static ref product_of_stacks(const hoister *h, const node *n) {
    contraction_labels labels = n->labels;
    uint64_t used = 0;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < type_at(h->body, n->in[side])->rank; axis++)
            used |= BIT((side ? labels.right : labels.left)[axis]);
    memmove(labels.left + 1, labels.left, MAX_RANK - 1);
    memmove(labels.right + 1, labels.right, MAX_RANK - 1);
    labels.left[0] = labels.right[0] = (uint8_t)next_bit(~used, 0);
    ref left = all_steps(h, h->outside[n->in[0]]);
    return g_contract(h->b.outer, left, all_steps(h, h->outside[n->in[1]]), &labels, n->type.rank);
}

static ref total_of(const hoister *h, const running_sums *s, ref r, const ref *totals) {
    graph *g = h->b.outer;
    const node *n = node_at(h->body, r);
    ref carried = s->carry[r] == NO_REF ? NO_REF : recurrence_find(&h->b, s->carry[r])->last;
    contraction_labels labels = n->labels;
    switch (s->how[r]) {
    case SUM_UNWANTED: return NO_REF;
    case SUM_OF_PRODUCTS: return product_of_stacks(h, n);
    case SUM_OF_TERMS:
        memcpy(labels.right, labels.left, sizeof labels.right);
        return g_contract(g, carried, g_number(g, type_at(g, carried), 1), &labels, n->type.rank);
    case SUM_LINEAR:
        return n->op == OP_WHERE
                   ? g_where(g, h->outside[n->in[0]], totals[n->in[1]], totals[n->in[2]])
                   : copy_node(g, n, totals);
    default: return carried == NO_REF ? g_number(g, &n->type, 0) : carried;
    }
}

void finish_sums(const hoister *h, const running_sums *sums, ref *results) {
    graph *g = h->b.outer;
    ref *totals = refs_new(g, h->body->nodes.count);
    for (ref r = 0; r < h->body->nodes.count; r++)
        totals[r] = total_of(h, sums, r, totals);
    for (int i = 0; i < h->form->carries; i++)
        if (sums->term[i] != NO_REF)
            results[i] = g_binary(g, OP_ADD, results[i], totals[sums->term[i]]);
}
