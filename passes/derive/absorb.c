// Each derivative has a selection: the elements that were not left out. A product of a derivative
// and a factor becomes where(selected, product, 0). Where nothing was left out there is no
// selection, and the product stays as it is.
//
// A contraction cannot select term by term and stay fast. It has the lines of its factor that meet
// no selected element set to zero instead. Any other element of the factor went into a selected
// result of the function, which is then no more finite than the derivative is.
//
// Finding those lines can take a pass of its own, and clearing them a copy. That much is spent only
// on a factor that may not be finite, so that a usual network's training step costs no more.
#include "passes/derive/absorb.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "passes/derive/known.h"
#include "passes/derive/rules.h"
#include "passes/derive/selection.h"

#include <math.h>
#include <string.h>

typedef struct derivative {
    ref absorbing; // the node to use in its place
    selection selected;
} derivative;

struct absorber {
    graph *g;
    ref first, next;                // the nodes that it has followed
    VEC(const derivative *) by_ref; // from `first`; NULL for a node that depends on no seed
    origins origins;
};

absorber *absorber_new(graph *g) {
    absorber *a = NEW(g->arena, absorber);
    *a = (absorber){.g = g, .first = g->nodes.count, .next = g->nodes.count};
    return a;
}

static const derivative *derivative_at(const absorber *a, ref r) {
    return r >= a->first && r - a->first < a->by_ref.count ? a->by_ref.at[r - a->first] : NULL;
}

static void note(absorber *a, ref r, const derivative *d) {
    while (a->by_ref.count <= r - a->first)
        vec_push(a->g->arena, &a->by_ref, NULL);
    a->by_ref.at[r - a->first] = d;
}

static const derivative *new_derivative(absorber *a, ref r, selection selected) {
    derivative *d = NEW(a->g->arena, derivative);
    *d = (derivative){r, selected};
    note(a, r, d);
    return d;
}

// A rule writes the constant zero for a derivative that is not there.
static selection selection_of(const absorber *a, ref r) {
    const derivative *d = derivative_at(a, r);
    if (d)
        return d->selected;
    return known_number(a->g, r) == 0 ? select_nothing(a->g, type_at(a->g, r)) : (selection){0};
}

ref absorber_seed(absorber *a, ref seed) {
    graph *g = a->g;
    const node *n = node_at(g, seed);
    selection selected = {0};
    if (n->op == OP_CONST)
        selected = selection_of(a, seed);
    else if (n->op == OP_WHERE && known_number(g, n->in[2]) == 0)
        selected = select_where(g, selected, n->in[0], true);
    return new_derivative(a, g_tagged(g, OP_ALIAS, seed), selected)->absorbing;
}

ref absorber_flagged_seed(absorber *a, ref seed, ref flags) {
    selection selected = {flags != NO_REF, {{flags}}};
    return new_derivative(a, g_tagged(a->g, OP_ALIAS, seed), selected)->absorbing;
}

// `x` with zeros for what is not selected. Costly conditions count only against a singular factor.
static ref masked(graph *g, ref x, selection selected, bool singular, bool dispensable) {
    const type *t = type_at(g, x);
    ref flags = selection_flags(g, selected, t, singular);
    if (flags == NO_REF)
        return x;
    node where = {.op = OP_WHERE, .arity = 3, .dispensable = dispensable};
    return g_like(g, &where, t, (ref[]){flags, x, g_number(g, t, 0)});
}

// The derivative that `product` is, once it is masked.
static const derivative *masked_product(absorber *a, ref product, selection selected,
                                        bool singular) {
    const derivative *d =
        new_derivative(a, masked(a->g, product, selected, singular, false), selected);
    note(a, product, d);
    return d;
}

// In these two, operand number `side` of `n` is a derivative, and the other is its factor.
static const derivative *scaled(absorber *a, const node *n, int side) {
    selection selected = selection_of(a, n->in[side]);
    ref product = graph_add(a->g, n);
    if (n->op == OP_DIV) // as the rules of custom derivatives may
        return masked_product(a, product, selected, true);
    if (!selected.count || isfinite(known_number(a->g, n->in[!side])))
        return new_derivative(a, product, selected);
    return masked_product(a, product, selected, may_be_singular(a->g, &a->origins, n->in[!side]));
}

// The selection of one side of a contraction as it is seen from another. An element of that is
// selected if it shares a term with any that is.
static selection across(graph *g, selection s, const type *from, const uint8_t *from_labels,
                        const type *to, const uint8_t *to_labels) {
    view_axis map[MAX_RANK];
    uint64_t lacking = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        const uint8_t *same = memchr(to_labels, from_labels[axis], (size_t)to->rank);
        map[axis] = (view_axis){.divisor = 1};
        if (same)
            map[axis].step[same - to_labels] = 1;
        else
            lacking |= BIT(axis);
    }
    return select_view(g, select_lines(g, s, lacking, true), from, to, map);
}

// Whether each element of a contraction has several terms.
static bool has_sum(const graph *g, const node *n) {
    each_bit (axis, type_long_axes(type_at(g, n->in[0])))
        if (!memchr(n->labels.result, n->labels.left[axis], (size_t)n->type.rank))
            return true;
    return false;
}

static const derivative *contracted(absorber *a, const node *n, int side) {
    graph *g = a->g;
    const uint8_t *labels[] = {n->labels.left, n->labels.right};
    ref in[] = {n->in[0], n->in[1]};
    const type *own = type_at(g, in[side]);
    selection selected = selection_of(a, in[side]);
    if (!selected.count)
        return new_derivative(a, graph_add(g, n), selected);
    bool singular = may_be_singular(g, &a->origins, in[!side]);
    bool sums = has_sum(g, n);
    if (sums && (singular || may_hold_data(g, &a->origins, in[!side]))) {
        selection met =
            across(g, selected, own, labels[side], type_at(g, in[!side]), labels[!side]);
        in[!side] = masked(g, in[!side], met, singular, !singular);
    }
    ref product = g_like(g, n, &n->type, in);
    selected = across(g, selected, own, labels[side], &n->type, n->labels.result);
    return singular || !sums ? masked_product(a, product, selected, singular)
                             : new_derivative(a, product, selected);
}

static bool is_empty(const graph *g, ref r) { return type_count(type_at(g, r)) == 0; }

// `n` reads a derivative, and its operands have been replaced already.
static const derivative *derived(absorber *a, const node *n) {
    graph *g = a->g;
    bool is_product = n->op == OP_MUL || n->op == OP_DIV || n->op == OP_CONTRACT;
    bool has_floats = dtype_is_float(n->type.dtype) && type_count(&n->type) > 0;
    if (has_floats && is_product && !is_empty(g, n->in[0])) {
        int side = !derivative_at(a, n->in[0]);
        if (!derivative_at(a, n->in[!side]) && !(n->op == OP_DIV && side))
            return n->op == OP_CONTRACT ? contracted(a, n, side) : scaled(a, n, side);
    }
    selection selected = {0};
    if (has_floats && op_is_linear(n->op)) {
        selection few[3];
        selection *operands = n->arity <= 3 ? few : NEW_ARRAY(g->arena, selection, n->arity);
        for (int i = 0; i < n->arity; i++)
            operands[i] = is_empty(g, n->in[i]) ? (selection){0} : selection_of(a, n->in[i]);
        selected = select_result(g, n, operands);
    }
    return new_derivative(a, graph_add(g, n), selected);
}

static void follow(absorber *a, ref r) {
    node n = *node_at(a->g, r);
    ref *in = NULL;
    for (int i = 0; i < n.arity; i++) {
        const derivative *d = derivative_at(a, n.in[i]);
        if (!d)
            continue;
        in = in ? in : arena_copy(a->g->arena, n.in, (size_t)n.arity, sizeof *in);
        in[i] = d->absorbing;
    }
    n.in = in;
    if (in)
        note(a, r, derived(a, &n));
}

ref absorbed(absorber *a, ref r) {
    for (; a->next < a->g->nodes.count; a->next++)
        if (!derivative_at(a, a->next))
            follow(a, a->next);
    const derivative *d = derivative_at(a, r);
    return d ? d->absorbing : r;
}

ref absorber_flags(absorber *a, ref r) {
    return selection_holds(a->g, selection_of(a, absorbed(a, r)), false);
}
