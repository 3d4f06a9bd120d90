// Movement. Whatever can be a view becomes one, and views of views become one view, so that a
// broadcast is always in plain sight. Work on broadcast operands is then done before the broadcast.
#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/simplify/rules.h"

#include <string.h>

// How many nodes one view is moved past, which keeps the pass linear.
enum { MOST_STEPS = 8 };

static bool misses_everything(const view_axis *map, const type *from, const type *to) {
    for (int a = 0; a < from->rank; a++) {
        view_span span = view_axis_span(&map[a], to);
        if (span.high < 0 || span.low / map[a].divisor >= from->dims[a] ||
            (span.low == span.high && span.low % map[a].divisor))
            return true;
    }
    return false;
}

// A view of a source that is itself a source, or NO_REF.
static ref view_of_source(graph *g, const node *x, const type *to, const view_axis *map) {
    if (x->op == OP_EMPTY && view_in_range(map, &x->type, to))
        return g_empty(g, to);
    if (x->op == OP_CONST && (x->value.i == 0 || view_in_range(map, &x->type, to)))
        return g_const(g, to, x->value);
    if (x->op != OP_IOTA || !view_in_range(map, &x->type, to))
        return NO_REF;
    view_span span = view_axis_span(&map[x->axis], to);
    if (span.low == span.high)
        return g_const(g, to, scalar_cast((scalar){.i = span.low}, FRIT_I64, to->dtype));
    for (int i = 0; i < to->rank; i++)
        if (map[x->axis].step[i] == 1 && span.low == 0 && span.high == to->dims[i] - 1)
            return g_iota(g, to, i);
    return NO_REF;
}

// Reads position 0 along the axes where `x` does not change, unless they make padding.
static void skip_repeats(const graph *g, ref x, const type *to, view_axis *map) {
    each_bit (a, repeated_axes(g, x)) {
        type line = {.rank = 1, .dims = {type_at(g, x)->dims[a]}};
        if (view_in_range(&map[a], &line, to))
            map[a] = (view_axis){.divisor = 1};
    }
}

// If a view of `x` is also a view of something earlier, returns that and changes `map` to suit.
static ref look_through(const simplifier *s, ref x, const type *to, view_axis *map) {
    const node *n = node_at(s->g, x);
    if (n->op != OP_VIEW && n->op != OP_RESHAPE)
        return written_source(s, x, to, map);
    const type *from = type_at(s->g, n->in[0]);
    view_axis direct[MAX_RANK];
    int64_t strides[MAX_RANK];
    bool found = n->op == OP_VIEW ? view_compose(direct, n->map, map, from, &n->type, to)
                                  : view_in_range(map, &n->type, to) &&
                                        view_from_strides(direct, from, to, strides,
                                                          view_strides(strides, map, &n->type, to));
    if (!found)
        return NO_REF;
    memcpy(map, direct, (size_t)from->rank * sizeof *map);
    return n->in[0];
}

ref simple_view(simplifier *s, ref x, const type *to, const view_axis *map) {
    graph *g = s->g;
    type result = type_as(to, type_at(g, x)->dtype);
    view_axis current[MAX_RANK];
    for (int a = 0; a < type_at(g, x)->rank; a++)
        current[a] = map[a];
    for (int steps = 0;; steps++) {
        const type *from = type_at(g, x);
        view_normalize(current, from->rank, to);
        if (view_is_identity(current, from, to))
            return x;
        if (misses_everything(current, from, to))
            return g_number(g, &result, 0);
        ref source = view_of_source(g, node_at(g, x), &result, current);
        if (source != NO_REF)
            return source;
        skip_repeats(g, x, to, current);
        ref earlier = steps < MOST_STEPS ? look_through(s, x, to, current) : NO_REF;
        if (earlier == NO_REF)
            return g_view(g, x, to, current);
        x = earlier;
    }
}

// Whether a view takes one step along `outer` for a whole run along `inner`.
static bool continues(const node *view, int outer, int inner) {
    for (int a = 0; a < view->map_rank; a++) {
        int64_t run = 0;
        if (__builtin_mul_overflow(view->map[a].step[inner], view->type.dims[inner], &run) ||
            view->map[a].step[outer] != run)
            return false;
    }
    return true;
}

// The same view with every axis that can be merged into the next one left 1 long.
static type merge_axes(const node *view) {
    type merged = view->type;
    int last = -1;
    for (int i = 0; i < merged.rank; i++) {
        if (merged.dims[i] == 1)
            continue;
        if (last >= 0 && continues(view, last, i)) {
            merged.dims[i] *= merged.dims[last];
            merged.dims[last] = 1;
        }
        last = i;
    }
    return merged;
}

// A reshape that merges axes is no view of its operand, but may be one of the operand's operand.
static ref reshape_view(simplifier *s, const node *view, const type *to) {
    type merged = merge_axes(view);
    view_axis split[MAX_RANK];
    view_axis direct[MAX_RANK];
    if (!view_from_reshape(split, &merged, to) ||
        !view_compose(direct, view->map, split, type_at(s->g, view->in[0]), &merged, to))
        return NO_REF;
    return simple_view(s, view->in[0], to, direct);
}

ref simple_reshape(simplifier *s, ref x, const type *to) {
    graph *g = s->g;
    for (int steps = 0; steps < MOST_STEPS && only_reshapes(g, x); steps++)
        x = node_at(g, x)->in[0];
    const node *n = node_at(g, x);
    type result = type_as(to, n->type.dtype);
    if (n->op == OP_CONST || n->op == OP_EMPTY)
        return g_like(g, n, &result, NULL);
    view_axis map[MAX_RANK];
    if (view_from_reshape(map, &n->type, to))
        return simple_view(s, x, to, map);
    ref direct = n->op == OP_VIEW ? reshape_view(s, n, to) : NO_REF;
    return direct != NO_REF ? direct : g_reshape(g, x, to);
}

ref simple_broadcast(simplifier *s, ref x, const type *to) {
    view_axis map[MAX_RANK];
    view_broadcast(map, type_at(s->g, x), to);
    return simple_view(s, x, to, map);
}

ref first_along(simplifier *s, ref x, uint64_t axes) {
    type to = type_reduced(type_at(s->g, x), axes);
    view_axis map[MAX_RANK];
    view_identity(map, to.rank);
    return simple_view(s, x, &to, map);
}

ref compute_once(simplifier *s, const node *n, uint64_t axes) {
    for (int i = 0; i < n->arity; i++)
        axes &= repeated_axes(s->g, n->in[i]);
    if (!axes)
        return graph_add(s->g, n);
    ref in[3];
    for (int i = 0; i < n->arity; i++)
        in[i] = first_along(s, n->in[i], axes);
    node small = *n;
    small.in = in;
    small.type = type_reduced(&n->type, axes);
    return simple_broadcast(s, simple_node(s, &small), &n->type);
}
