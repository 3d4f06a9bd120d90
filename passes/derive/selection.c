// How selections follow their derivatives through each linear primitive. All of this adds nodes
// freely, since those that no product asks for are never run.
#include "passes/derive/selection.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/view.h"
#include "passes/derive/known.h"

static const selection everything = {0};

static uint64_t varying_axes(const graph *g, ref flags) {
    return type_long_axes(type_at(g, flags));
}

// The first position of `x` along each of `axes`.
static ref first_of(graph *g, ref x, uint64_t axes) {
    type to = type_reduced(type_at(g, x), axes);
    view_axis map[MAX_RANK];
    view_identity(map, to.rank);
    return g_view(g, x, &to, map);
}

// `a` and `b` joined by `o`, no larger than they need to be. Either may be NO_REF.
static ref joined(graph *g, op o, ref a, ref b) {
    if (a == NO_REF || b == NO_REF)
        return a == NO_REF ? b : a;
    type both = *type_at(g, a);
    each_bit (axis, varying_axes(g, b))
        both.dims[axis] = type_at(g, b)->dims[axis];
    a = g_broadcast(g, a, &both);
    return g_binary(g, o, a, g_broadcast(g, b, &both));
}

ref selection_holds(graph *g, selection s, bool with_costly) {
    ref all = NO_REF;
    for (int i = 0; i < s.count; i++)
        if (with_costly || !s.at[i].costly)
            all = joined(g, OP_AND, all, s.at[i].holds);
    return all;
}

ref selection_flags(graph *g, selection s, const type *t, bool with_costly) {
    ref all = selection_holds(g, s, with_costly);
    return all == NO_REF ? NO_REF : g_broadcast(g, all, t);
}

static bool has(selection s, ref holds) {
    for (int i = 0; i < s.count; i++)
        if (s.at[i].holds == holds)
            return true;
    return false;
}

static bool has_costly(selection s) {
    for (int i = 0; i < s.count; i++)
        if (s.at[i].costly)
            return true;
    return false;
}

static selection with(graph *g, selection s, ref holds, bool costly) {
    if (holds == NO_REF || has(s, holds))
        return s;
    if (s.count == MOST_CONDITIONS) {
        selection cheap = with(g, everything, selection_holds(g, s, false), false);
        s = with(g, cheap, selection_holds(g, s, true), true);
    }
    s.at[s.count++] = (condition){holds, costly};
    return s;
}

selection select_nothing(graph *g, const type *t) {
    type one = type_reduced(t, UINT64_MAX);
    one.dtype = FRIT_BOOL;
    return with(g, everything, g_number(g, &one, 0), false);
}

static bool is_nothing(const graph *g, selection s) {
    for (int i = 0; i < s.count; i++) {
        const node *n = node_at(g, s.at[i].holds);
        if (n->op == OP_CONST && !n->value.i)
            return true;
    }
    return false;
}

selection select_where(graph *g, selection s, ref flags, bool wanted) {
    flags = first_of(g, flags, known_repeats(g, flags));
    return with(g, s, wanted ? flags : g_unary(g, OP_NOT, flags), false);
}

static bool negates(const graph *g, ref a, ref b) {
    return node_at(g, a)->op == OP_NOT && node_at(g, a)->in[0] == b;
}

// The positions from `start` up to `end` along one axis.
typedef struct stretch {
    int axis;
    int64_t start, end;
} stretch;

// Whether `flags` only tell a slice from the padding around it, and if so where it lies.
static bool is_stretch(const graph *g, ref flags, stretch *found) {
    const node *n = node_at(g, flags);
    uint64_t axes = varying_axes(g, flags);
    if (n->op != OP_VIEW || n->map_rank != 1 || __builtin_popcountll(axes) != 1)
        return false;
    const node *line = node_at(g, n->in[0]);
    int64_t start = -n->map[0].offset;
    *found = (stretch){next_bit(axes, 0), start, start + line->type.dims[0]};
    return line->op == OP_CONST && line->value.i && n->map[0].divisor == 1 &&
           n->map[0].step[found->axis] == 1;
}

// Where `x` or `y` holds, or NO_REF if that is plainly everywhere: they are the two sides of one
// where, or the pieces that an axis was split into.
static ref union_of(graph *g, ref x, ref y) {
    if (x == NO_REF || y == NO_REF || negates(g, x, y) || negates(g, y, x))
        return NO_REF;
    stretch a, b;
    if (!is_stretch(g, x, &a) || !is_stretch(g, y, &b) || a.axis != b.axis || a.start > b.end ||
        b.start > a.end)
        return joined(g, OP_OR, x, y);
    const type *t = type_at(g, x);
    view_axis along = {.offset = -min64(a.start, b.start), .divisor = 1};
    along.step[a.axis] = 1;
    type line = {FRIT_BOOL, 1, {max64(a.end, b.end) + along.offset}};
    return view_in_range(&along, &line, t) ? NO_REF : g_view(g, g_number(g, &line, 1), t, &along);
}

selection select_either(graph *g, selection a, selection b) {
    if (is_nothing(g, a) || is_nothing(g, b))
        return is_nothing(g, a) ? b : a;
    selection result = everything, only_a = everything, only_b = everything;
    for (int i = 0; i < a.count; i++) {
        selection *part = has(b, a.at[i].holds) ? &result : &only_a;
        part->at[part->count++] = a.at[i];
    }
    for (int i = 0; i < b.count; i++)
        if (!has(a, b.at[i].holds))
            only_b.at[only_b.count++] = b.at[i];
    for (int costly = 0; costly < 2 && only_a.count && only_b.count; costly++) {
        ref x = selection_holds(g, only_a, costly);
        result = with(g, result, union_of(g, x, selection_holds(g, only_b, costly)), costly);
    }
    return result;
}

// The conditions of `s` that vary along some of `axes`, or else the others.
static selection part_of(const graph *g, selection s, uint64_t axes, bool varying) {
    selection part = everything;
    for (int i = 0; i < s.count; i++)
        if (((varying_axes(g, s.at[i].holds) & axes) != 0) == varying)
            part.at[part.count++] = s.at[i];
    return part;
}

selection select_lines(graph *g, selection s, uint64_t axes, bool costly) {
    selection result = part_of(g, s, axes, false);
    selection varying = part_of(g, s, axes, true);
    for (int exact = costly; exact < 2; exact++) {
        ref all = selection_holds(g, varying, exact);
        if (all != NO_REF)
            result = with(g, result, g_reduce(g, OP_AMAX, all, axes & varying_axes(g, all)), exact);
    }
    return result;
}

// A view of `flags` that follows `map` only on `axes`.
static ref viewed(graph *g, ref flags, uint64_t axes, const type *to, const view_axis *map) {
    view_axis own[MAX_RANK];
    int rank = type_at(g, flags)->rank;
    for (int a = 0; a < rank; a++)
        own[a] = axes & BIT(a) ? map[a] : (view_axis){.divisor = 1};
    type small = type_reduced(to, view_repeated_axes(own, rank, to));
    view_normalize(own, rank, &small);
    return g_view(g, flags, &small, own);
}

selection select_view(graph *g, selection s, const type *from, const type *to,
                      const view_axis *map) {
    selection result = everything;
    for (const condition *c = s.at; c < s.at + s.count; c++)
        result =
            with(g, result, viewed(g, c->holds, varying_axes(g, c->holds), to, map), c->costly);
    for (int a = 0; a < from->rank; a++) {
        type line = {FRIT_BOOL, 1, {from->dims[a]}};
        if (!view_in_range(&map[a], &line, to))
            result = with(g, result, viewed(g, g_number(g, &line, 1), BIT(0), to, &map[a]), false);
    }
    return result;
}

// A reshape takes runs of axes to runs with as many elements. Where `flags` do not vary along one
// run, they do not along the other.
static ref reshaped(graph *g, ref flags, const type *from, const type *to) {
    uint64_t steady_before = 0, steady_after = 0;
    for (int i = 0, j = 0; i < from->rank;) {
        uint64_t run_before = BIT(i), run_after = 0;
        for (int64_t before = from->dims[i++], after = 1; before != after;) {
            if (after < before) {
                run_after |= BIT(j);
                after *= to->dims[j++];
            } else {
                run_before |= BIT(i);
                before *= from->dims[i++];
            }
        }
        if (!(run_before & varying_axes(g, flags))) {
            steady_before |= run_before;
            steady_after |= run_after;
        }
    }
    flags = g_broadcast(g, flags, (type[]){type_reduced(from, steady_before)});
    return g_reshape(g, flags, (type[]){type_reduced(to, steady_after)});
}

static selection select_reshape(graph *g, selection s, const type *from, const type *to) {
    selection result = everything;
    for (const condition *c = s.at; c < s.at + s.count; c++)
        result = with(g, result, reshaped(g, c->holds, from, to), c->costly);
    return result;
}

static bool is_index(const node *n, int operand) {
    return ops[n->op].rule == RULE_INDEX && operand == 1;
}

// `n` applied to the flags of its operands in place of their values, or NO_REF if every element is
// selected. A primitive that adds gets counts.
static ref applied_to_flags(graph *g, const node *n, const selection *operands, bool with_costly) {
    ref *in = NEW_ARRAY(g->arena, ref, n->arity);
    uint64_t steady = n->op == OP_UPDATE ? 0 : ~BIT(n->axis);
    bool leaves_out = n->op == OP_SEGMENT_SUM;
    for (int i = 0; i < n->arity; i++) {
        in[i] = is_index(n, i) ? n->in[i] : selection_holds(g, operands[i], with_costly);
        leaves_out |= in[i] != NO_REF && !is_index(n, i);
        if (in[i] != NO_REF && !(is_index(n, i) && n->op == OP_SEGMENT_SUM))
            steady &= ~varying_axes(g, in[i]) | known_repeats(g, in[i]);
    }
    if (!leaves_out || (n->op == OP_SCATTER_ADD && in[0] == NO_REF))
        return NO_REF;
    frit_dtype dtype = op_accepts(n->op, FRIT_BOOL) ? FRIT_BOOL : FRIT_I32;
    for (int i = 0; i < n->arity; i++) {
        type t = type_reduced(type_at(g, n->in[i]), steady);
        t.dtype = dtype;
        if (in[i] == NO_REF)
            in[i] = g_number(g, &t, 1);
        else if (!is_index(n, i))
            in[i] = g_broadcast(g, g_cast(g, first_of(g, in[i], steady), dtype), &t);
        else if (n->op != OP_SEGMENT_SUM)
            in[i] = first_of(g, in[i], steady);
    }
    type t = type_reduced(&n->type, steady);
    t.dtype = dtype;
    return g_cast(g, g_like(g, n, &t, in), FRIT_BOOL);
}

// `result`, and what `n` selects of `operands`.
static selection select_applied(graph *g, const node *n, const selection *operands,
                                selection result) {
    result = with(g, result, applied_to_flags(g, n, operands, false), false);
    for (int i = 0; i < n->arity; i++)
        if (has_costly(operands[i]))
            return with(g, result, applied_to_flags(g, n, operands, true), true);
    return result;
}

selection select_result(graph *g, const node *n, const selection *operands) {
    const type *from = type_at(g, n->in[0]);
    selection first = operands[0];
    switch (n->op) {
    case OP_ADD:
    case OP_SUB: return select_either(g, first, operands[1]);
    case OP_WHERE: {
        selection chosen = select_where(g, operands[1], n->in[0], true);
        return select_either(g, chosen, select_where(g, operands[2], n->in[0], false));
    }
    case OP_TRIM: return first;
    case OP_SUM: return select_lines(g, first, n->axes, false);
    case OP_VIEW: return select_view(g, first, from, &n->type, n->map);
    case OP_RESHAPE: return select_reshape(g, first, from, &n->type);
    case OP_CUMSUM:
    case OP_GATHER: {
        selection varying[2] = {part_of(g, first, BIT(n->axis), true)};
        return select_applied(g, n, varying, part_of(g, first, BIT(n->axis), false));
    }
    default: return op_is_elementwise(n->op) ? first : select_applied(g, n, operands, everything);
    }
}
