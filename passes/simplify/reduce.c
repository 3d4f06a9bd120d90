// Reductions and contractions. These alone may be rearranged, so here terms that repeat are
// counted instead of added, and terms that are certainly zero are left out.
#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/simplify/rules.h"

#include <string.h>

static ref identity(graph *g, op o, const type *t) {
    if (o == OP_SUM || o == OP_PROD)
        return g_number(g, t, o == OP_PROD);
    return g_const(g, t, o == OP_AMAX ? dtype_lowest(t->dtype) : dtype_highest(t->dtype));
}

static ref reduce(simplifier *s, op o, ref x, uint64_t axes) {
    node n = {.op = o, .arity = 1, .in = &x, .type = type_reduced(type_at(s->g, x), axes)};
    n.axes = axes;
    return simple_reduce(s, &n);
}

// The rules below return NO_REF where none applies.
static ref repeated_terms(simplifier *s, op o, ref x, uint64_t axes) {
    const type *t = type_at(s->g, x);
    uint64_t repeated = axes & repeated_axes(s->g, x);
    if (!repeated || o == OP_PROD || (o == OP_SUM && dtype_is_half(t->dtype)))
        return NO_REF;
    ref once = first_along(s, x, repeated);
    scalar copies = {.i = type_count(t) / type_count(type_at(s->g, once))};
    ref result = reduce(s, o, once, axes);
    if (o != OP_SUM)
        return result;
    ref factor = g_const(s->g, type_at(s->g, result), scalar_cast(copies, FRIT_I64, t->dtype));
    return simple_binary(s, OP_MUL, result, factor);
}

// Narrows axis `i` of a view to where `axis`, which it alone moves, stays below `size`.
static bool crop(type *to, view_axis *map, int rank, int a, int64_t size, int i) {
    view_span span = view_axis_span(&map[a], to);
    if (map[a].step[i] != 1 || map[a].divisor != 1 || span.high - span.low != to->dims[i] - 1)
        return false;
    int64_t before = max64(-span.low, 0);
    int64_t after = max64(span.high - (size - 1), 0);
    if (before + after == 0 || before + after >= to->dims[i])
        return false;
    to->dims[i] -= before + after;
    for (int k = 0; k < rank; k++)
        map[k].offset += before * map[k].step[i];
    return true;
}

// A sum need not visit the padding around its operand.
static ref padded_terms(simplifier *s, ref x, uint64_t axes) {
    const node *view = node_at(s->g, x);
    if (view->op != OP_VIEW || view->map_rank == 0)
        return NO_REF;
    const type *from = type_at(s->g, view->in[0]);
    type to = view->type;
    view_axis map[MAX_RANK];
    memcpy(map, view->map, (size_t)from->rank * sizeof *map);
    bool cropped = false;
    for (int a = 0; a < from->rank; a++)
        each_bit (i, axes)
            cropped |= crop(&to, map, from->rank, a, from->dims[a], i);
    if (!cropped)
        return NO_REF;
    return reduce(s, OP_SUM, simple_view(s, view->in[0], &to, map), axes);
}

// If `condition` is iota == position along `axis`, with one position for each line, that position.
static ref hot_position(simplifier *s, ref condition, int axis) {
    const node *n = node_at(s->g, condition);
    for (int side = 0; side < 2 && n->op == OP_EQ; side++) {
        const node *iota = node_at(s->g, n->in[side]);
        if (iota->op == OP_IOTA && iota->axis == axis &&
            repeated_axes(s->g, n->in[!side]) & BIT(axis))
            return first_along(s, n->in[!side], BIT(axis));
    }
    return NO_REF;
}

// The sum of where(iota == position, x, 0), for an x that is the same all along the axis, is x if
// the position is on the axis. Derivatives of picking by label have this form.
static ref one_hot_terms(simplifier *s, ref terms, uint64_t axes) {
    graph *g = s->g;
    const node *n = node_at(g, terms);
    if (n->op != OP_WHERE || !is_number(g, n->in[2], 0))
        return NO_REF;
    each_bit (axis, axes & repeated_axes(g, n->in[1])) {
        ref position = hot_position(s, n->in[0], axis);
        if (position == NO_REF || n->type.dims[axis] > INT32_MAX)
            continue;
        const type *t = type_at(g, position);
        ref from_start = simple_binary(s, OP_LE, g_number(g, t, 0), position);
        ref to_end = simple_binary(s, OP_LT, position, g_number(g, t, (double)n->type.dims[axis]));
        ref picked =
            simple_where(s, simple_binary(s, OP_AND, from_start, to_end),
                         first_along(s, n->in[1], BIT(axis)), first_along(s, n->in[2], BIT(axis)));
        return reduce(s, OP_SUM, picked, axes);
    }
    return NO_REF;
}

ref simple_reduce(simplifier *s, const node *n) {
    graph *g = s->g;
    ref x = n->in[0];
    if (type_count(type_at(g, x)) == 0)
        return identity(g, n->op, &n->type);
    node plain = *n;
    plain.axes &= type_long_axes(type_at(g, x));
    if (!plain.axes)
        return x;
    if (n->op == OP_SUM)
        x = ignoring_zero_sign(g, x);
    plain.in = &x;
    ref result = repeated_terms(s, n->op, x, plain.axes);
    if (result == NO_REF && n->op == OP_SUM)
        result = padded_terms(s, x, plain.axes);
    if (result == NO_REF && n->op == OP_SUM)
        result = one_hot_terms(s, x, plain.axes);
    return result != NO_REF ? result : compute_once(s, &plain, ~plain.axes);
}

// An operand or the result of a contraction.
typedef struct term {
    ref value;
    type type;
    uint8_t *labels;
} term;

static uint64_t labels_of(const term *t, uint64_t axes) {
    uint64_t labels = 0;
    for (int i = 0; i < t->type.rank; i++)
        labels |= axes & BIT(i) ? BIT(t->labels[i]) : 0;
    return labels;
}

// The view of `from` in the shape of `to` that matches axes by label. An axis of `from` alone is
// read at 0, and along one of `to` alone it repeats.
static ref relabel(simplifier *s, const term *from, const term *to) {
    view_axis map[MAX_RANK];
    for (int a = 0; a < from->type.rank; a++) {
        map[a] = (view_axis){.divisor = 1};
        for (int i = 0; i < to->type.rank; i++)
            map[a].step[i] = to->labels[i] == from->labels[a];
    }
    return simple_view(s, from->value, &to->type, map);
}

static term without(const term *t, uint64_t labels, uint8_t kept[MAX_RANK]) {
    term rest = {NO_REF, {.dtype = t->type.dtype}, kept};
    for (int i = 0; i < t->type.rank; i++) {
        if (labels & BIT(t->labels[i]))
            continue;
        kept[rest.type.rank] = t->labels[i];
        rest.type.dims[rest.type.rank++] = t->type.dims[i];
    }
    return rest;
}

// An operand loses the axes of the result along which it repeats. A batch of products with one
// matrix so becomes one product, and what neither operand varies along is computed once.
ref simple_contract(simplifier *s, const node *n) {
    graph *g = s->g;
    contraction_labels given = n->labels;
    term in[] = {{ignoring_zero_sign(g, n->in[0]), *type_at(g, n->in[0]), given.left},
                 {ignoring_zero_sign(g, n->in[1]), *type_at(g, n->in[1]), given.right}};
    term out = {NO_REF, n->type, given.result};
    uint64_t kept = labels_of(&out, UINT64_MAX);
    if (!(labels_of(&in[0], type_long_axes(&in[0].type)) & ~kept))
        return simple_binary(s, OP_MUL, relabel(s, &in[0], &out), relabel(s, &in[1], &out));
    contraction_labels labels = {0};
    term lean[2];
    for (int k = 0; k < 2; k++) {
        uint64_t repeated = kept & labels_of(&in[k], repeated_axes(g, in[k].value));
        lean[k] = without(&in[k], repeated, k ? labels.right : labels.left);
        lean[k].value = relabel(s, &in[k], &lean[k]);
    }
    uint64_t varying = labels_of(&lean[0], UINT64_MAX) | labels_of(&lean[1], UINT64_MAX);
    term product = without(&out, ~varying, labels.result);
    product.value = g_contract(g, lean[0].value, lean[1].value, &labels, product.type.rank);
    return relabel(s, &product, &out);
}
