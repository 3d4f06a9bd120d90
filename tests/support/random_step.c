// The steps that random graphs are made of, which between them use every primitive.
#include "ir/graph/callee.h"
#include "ir/graph/view.h"
#include "tests/support/random_maker.h"

static ref elementwise(maker *m) {
    static const op common[] = {OP_ADD, OP_SUB, OP_MUL, OP_MUL, OP_MAX, OP_NEG};
    ref x = draw_recent(m);
    type t = *type_at(m->g, x);
    if (one_in(m, 6))
        t = draw_axes(m, t, 1);
    if (t.dtype != m->dtype && one_in(m, 2))
        t.dtype = m->dtype;
    op o = ANY_OF(m, common);
    for (bool rare = !one_in(m, 3); rare || !op_accepts(o, t.dtype); rare = !op_accepts(o, t.dtype))
        o = (op)(OP_NEG + draw_below(m, OP_WHERE - OP_NEG));
    x = draw_fitted(m, x, &t);
    if (ops[o].arity == 1)
        return g_unary(m->g, o, x);
    ref y = draw_operand(m, &t);
    if ((o == OP_FLOOR_DIV || o == OP_FLOOR_MOD) && one_in(m, 2))
        return g_binary(m->g, o, x,
                        g_check(m->g, g_binary(m->g, OP_OR, y, g_number(m->g, &t, 1)),
                                (check){.kind = CHECK_DIVISOR, .who = "random"}));
    return one_in(m, 3) ? g_binary(m->g, o, y, x) : g_binary(m->g, o, x, y);
}

static ref iota(maker *m, const type *shape, frit_dtype d) {
    type t = type_as(shape, d);
    return t.rank ? g_iota(m->g, &t, (int)draw_below(m, t.rank)) : g_number(m->g, &t, 1);
}

static ref selection(maker *m) {
    ref x = draw_recent(m);
    const type *t = type_at(m->g, x);
    bool by_position = one_in(m, 3);
    ref left = by_position ? iota(m, t, FRIT_I32) : draw_operand(m, t);
    ref right = by_position ? iota(m, t, FRIT_I32) : draw_operand(m, t);
    ref condition = g_binary(m->g, (op)(OP_EQ + draw_below(m, 4)), left, right);
    return g_where(m->g, condition, x, draw_operand(m, t));
}

static ref conversion(maker *m) {
    ref x = draw_recent(m);
    frit_dtype from = type_at(m->g, x)->dtype;
    frit_dtype to = (frit_dtype)draw_below(m, DTYPE_COUNT);
    if (dtype_size(from) == dtype_size(to) && from != FRIT_BOOL && to != FRIT_BOOL && one_in(m, 2))
        return g_bitcast(m->g, x, to);
    if (one_in(m, 5))
        return one_in(m, 2) ? g_unary(m->g, OP_BARRIER, g_tagged(m->g, OP_DISTINCT, x))
                            : g_unary(m->g, OP_STOP_GRADIENT, x);
    return g_cast(m->g, x, to);
}

static ref source(maker *m) {
    type t = draw_type(m);
    if (one_in(m, 2))
        return draw_param(m, &t, false);
    if (!one_in(m, 3))
        return g_cast(m->g, iota(m, &t, one_in(m, 2) ? FRIT_I32 : FRIT_I64), t.dtype);
    ref seed = draw_param(m, &(type){.dtype = FRIT_I64}, true);
    return g_random(m->g, &t, seed, draw_operand(m, &(type){.dtype = FRIT_I64}));
}

// A random permutation of the axes of `to`, and with it of the steps of `map`.
static void shuffle_axes(maker *m, type *to, view_axis *map, int from_rank) {
    for (int i = to->rank - 1; i > 0; i--) {
        int k = (int)draw_below(m, i + 1);
        for (int a = -1; a < from_rank; a++) {
            int64_t *row = a < 0 ? to->dims : map[a].step;
            int64_t held = row[i];
            row[i] = row[k];
            row[k] = held;
        }
    }
}

// Slices, steps, flips and permutes `from`: a map that an update may use too.
static type some_part(maker *m, const type *from, view_axis *map) {
    type to = {.dtype = from->dtype};
    for (int a = 0; a < from->rank; a++) {
        static const int64_t steps[] = {1, 1, 1, -1, 2, 3, -2};
        bool whole = one_in(m, 2) || from->dims[a] == 0;
        int64_t step = whole ? 1 : ANY_OF(m, steps);
        int64_t length =
            whole ? from->dims[a] : 1 + draw_below(m, ceil_div(from->dims[a], abs64(step)));
        int64_t reach = max64(length - 1, 0) * abs64(step);
        map[a] = (view_axis){
            .offset = draw_below(m, from->dims[a] - reach) + (step < 0 ? reach : 0), .divisor = 1};
        if (!whole && one_in(m, 4))
            continue;
        map[a].step[to.rank] = step;
        to.dims[to.rank++] = length;
    }
    if (one_in(m, 3))
        shuffle_axes(m, &to, map, from->rank);
    return to;
}

// Pads, dilates, makes a window of, or takes a diagonal through one axis.
static void distort(maker *m, type *to, view_axis *map, int from_rank, int a) {
    int64_t room = m->most_elements / max64(type_count(to), 1);
    int kind = (int)draw_below(m, 4);
    if (kind == 0 && room >= 3 && to->rank < MOST_RANK) {
        map[a].step[to->rank] = 1 + draw_below(m, 2);
        to->dims[to->rank++] = 2 + draw_below(m, 2);
    } else if (kind == 1 && room >= 3) {
        map[a].divisor = 2 + draw_below(m, 2);
        to->dims[a] *= map[a].divisor;
    } else if (kind == 2) {
        map[draw_below(m, from_rank)] = map[a];
    } else if (room >= 2) {
        to->dims[a] += draw_below(m, min64(to->dims[a], 4) + 1);
    }
    map[a].offset -= draw_below(m, 3);
}

static ref view(maker *m) {
    ref x = draw_subject(m, OP_VIEW, 1);
    const type *from = type_at(m->g, x);
    type to = *from;
    view_axis map[MAX_RANK];
    view_identity(map, from->rank);
    if (one_in(m, 2))
        to = some_part(m, from, map);
    else
        for (int count = (int)draw_below(m, 3); count > 0; count--)
            distort(m, &to, map, from->rank, draw_axis(m, x));
    if (one_in(m, 2))
        shuffle_axes(m, &to, map, from->rank);
    return g_view(m->g, x, &to, map);
}

static ref reshape(maker *m) {
    ref x = draw_recent(m);
    type to = {0};
    int64_t rest = type_count(type_at(m->g, x));
    for (int tries = (int)draw_below(m, 6); tries > 0 && to.rank < 3; tries--) {
        int64_t size = one_in(m, 3) ? 1 + draw_below(m, 4) : ANY_OF(m, m->sizes);
        if (size && rest % size == 0) {
            to.dims[to.rank++] = size;
            rest /= size;
        }
    }
    to.dims[to.rank++] = rest;
    shuffle_axes(m, &to, NULL, 0);
    return g_reshape(m->g, x, &to);
}

// Reshapes and transpositions in turn, which nest divisions in an index.
static ref rearrangement(maker *m) {
    for (int64_t count = 1 + draw_below(m, 4); count > 0; count--) {
        ref x = reshape(m);
        type to = *type_at(m->g, x);
        view_axis map[MAX_RANK];
        view_identity(map, to.rank);
        shuffle_axes(m, &to, map, to.rank);
        x = g_view(m->g, x, &to, map);
        vec_push(m->g->arena, &m->pool, x);
    }
    return reshape(m);
}

static ref update(maker *m) {
    ref base = draw_subject(m, OP_UPDATE, 1);
    const type *t = type_at(m->g, base);
    if (one_in(m, 2)) {
        base = one_in(m, 8) ? g_empty(m->g, t) : draw_param(m, t, false);
        vec_push(m->g->arena, &m->pool, base);
    }
    for (int count = 1 + (int)draw_below(m, 3); count > 0; count--) {
        view_axis map[MAX_RANK];
        type part = some_part(m, t, map);
        ref value = draw_operand(m, &part);
        if (one_in(m, 3))
            value = g_binary(m->g, part.dtype == FRIT_BOOL ? OP_OR : OP_ADD,
                             g_view(m->g, base, &part, map), value);
        base = g_update(m->g, base, value, map);
    }
    return base;
}

static ref cat(maker *m) {
    ref parts[4] = {draw_subject(m, OP_CAT, 1)};
    const type *t = type_at(m->g, parts[0]);
    int axis = draw_axis(m, parts[0]);
    int count = 2 + (int)draw_below(m, 3);
    bool full = type_count(t) * count > m->most_elements;
    for (int i = 0; i < count; i++) {
        type part = type_resized(t, axis,
                                 full || one_in(m, 2) ? draw_below(m, t->dims[axis] / count + 1)
                                                      : t->dims[axis]);
        parts[i] = i > 0 || full ? draw_operand(m, &part) : parts[0];
    }
    return g_cat(m->g, parts, count, axis);
}

static ref reduction(maker *m) {
    static const op kinds[] = {OP_SUM, OP_SUM, OP_SUM, OP_SUM, OP_AMAX, OP_AMAX, OP_AMIN, OP_PROD};
    op o = ANY_OF(m, kinds);
    ref x = draw_subject(m, o, 1);
    const type *t = type_at(m->g, x);
    uint64_t axes = BIT(draw_axis(m, x));
    if (one_in(m, 3))
        axes |= draw_bits(m) & (BIT(t->rank) - 1);
    ref result = g_reduce(m->g, o, x, axes);
    if (t->dtype == FRIT_BOOL || one_in(m, 2))
        return result;
    vec_push(m->g->arena, &m->pool, result);
    return g_binary(m->g, one_in(m, 2) ? OP_SUB : OP_MUL, x, g_broadcast(m->g, result, t));
}

static ref along(maker *m) {
    ref x = draw_subject(m, OP_CUMSUM, 1);
    int axis = draw_axis(m, x);
    if (!one_in(m, 3))
        return g_cumsum(m->g, x, axis);
    ref order = g_argsort(m->g, x, axis, one_in(m, 2));
    return one_in(m, 2) ? order : g_gather(m->g, x, order, axis);
}

// Mostly valid and checked, and mostly the same for every line, as index_select's are.
static ref indices(maker *m, const type *shape, int axis, int64_t length) {
    type t = type_as(shape, FRIT_I64);
    type small = type_reduced(&t, one_in(m, 2) ? ~BIT(axis) : 0);
    ref index = one_in(m, 3) ? draw_operand(m, &small) : draw_param(m, &small, false);
    if (length > 0 && !one_in(m, 6)) {
        index = g_binary(m->g, OP_MUL, index, g_number(m->g, &small, 37));
        index = g_binary(m->g, OP_FLOOR_MOD, index, g_number(m->g, &small, (double)length));
        index = g_check(m->g, index, (check){CHECK_INDEX, 0, length, "random"});
    }
    return g_broadcast(m->g, index, &t);
}

static ref scatter_into(maker *m, op o, ref base, int axis) {
    const type *t = type_at(m->g, base);
    type part = draw_resized(m, t, axis);
    ref source = draw_operand(m, &part);
    return g_scatter(m->g, o, base, indices(m, &part, axis, t->dims[axis]), source, axis);
}

static ref indexing(maker *m) {
    static const op kinds[] = {OP_GATHER, OP_GATHER, OP_SCATTER, OP_SCATTER_ADD, OP_SEGMENT_SUM};
    op o = ANY_OF(m, kinds);
    ref x = draw_subject(m, o, 1);
    const type *t = type_at(m->g, x);
    int axis = draw_axis(m, x);
    type other = draw_resized(m, t, axis);
    if (o == OP_GATHER)
        return g_gather(m->g, x, indices(m, &other, axis, t->dims[axis]), axis);
    if (o != OP_SEGMENT_SUM && one_in(m, 2))
        return scatter_into(m, o, x, axis);
    if (o != OP_SEGMENT_SUM) {
        ref base = draw_operand(m, &other);
        return g_scatter(m->g, o, base, indices(m, t, axis, other.dims[axis]), x, axis);
    }
    type line = {FRIT_I64, 1, {other.dims[axis] + 1}};
    ref bounds = draw_param(m, &line, false);
    int64_t *at = vec_last(&m->sample->params);
    for (int64_t i = 0; i < line.dims[0]; i++)
        at[i] = (i ? at[i - 1] : -1) + draw_below(m, 2 * t->dims[axis] / line.dims[0] + 2);
    return g_segment_sum(m->g, x, bounds, axis);
}

// Each axis of x is summed, shared with the other operand, or its own.
static ref contraction(maker *m) {
    ref x = draw_subject(m, OP_CONTRACT, 1);
    const type *left = type_at(m->g, x);
    type right = {.dtype = left->dtype};
    type result = right;
    contraction_labels labels = {0};
    int summed = one_in(m, 12) ? -1 : draw_axis(m, x);
    for (int label = 0, count = left->rank + (int)draw_below(m, 3); label < count; label++) {
        bool own = label >= left->rank;
        int64_t size =
            own ? draw_size(m, type_count(&right) > type_count(&result) ? &right : &result)
                : left->dims[label];
        bool sums = label == summed || (!own && one_in(m, 6));
        labels.left[label] = (uint8_t)label;
        if (own && (right.rank >= MOST_RANK || result.rank >= MOST_RANK))
            break;
        if (sums || own || one_in(m, 4)) {
            labels.right[right.rank] = (uint8_t)label;
            right.dims[right.rank++] = size;
        }
        if (!sums) {
            labels.result[result.rank] = (uint8_t)label;
            result.dims[result.rank++] = size;
        }
    }
    ref y = one_in(m, 2) ? draw_param(m, &right, false) : draw_operand(m, &right);
    return g_contract(m->g, x, y, &labels, result.rank);
}

// A reduction, product or scan that nothing else reads, so that it is computed into the very array
// of which part is then changed.
static ref changed_result(maker *m) {
    static ref (*const makers[])(maker * m) = {contraction, draw_product, reduction, along};
    ref base = ANY_OF(m, makers)(m);
    const type *t = type_at(m->g, base);
    if (t->rank > 0 && t->dtype != FRIT_BOOL && one_in(m, 2))
        return scatter_into(m, OP_SCATTER_ADD, base, draw_axis(m, base));
    view_axis map[MAX_RANK];
    type part = some_part(m, t, map);
    return g_update(m->g, base, draw_param(m, &part, false), map);
}

static ref pick_by_label(maker *m) {
    ref x = draw_subject(m, OP_SUM, 1);
    const type *t = type_at(m->g, x);
    int axis = draw_axis(m, x);
    type positions = type_as(t, FRIT_I64);
    type labels = type_reduced(&positions, BIT(axis));
    ref label = g_broadcast(m->g, indices(m, &labels, 0, t->dims[axis]), t);
    ref hot = g_binary(m->g, OP_EQ, g_iota(m->g, &positions, axis), label);
    if (one_in(m, 2))
        x = g_broadcast(m->g, g_slice(m->g, x, axis, 0, 1), t);
    return g_reduce(m->g, OP_SUM, g_where(m->g, hot, x, g_number(m->g, t, 0)), BIT(axis));
}

// Calls (x, y) -> (min(x, y), x < y).
static ref call(maker *m) {
    ref in[2] = {draw_recent(m)};
    const type *t = type_at(m->g, in[0]);
    in[1] = draw_operand(m, t);
    graph *body = graph_new(m->g->arena);
    ref x = graph_param(body, t, false);
    ref y = graph_param(body, t, false);
    graph_output(body, g_binary(body, OP_MIN, x, y));
    graph_output(body, g_binary(body, OP_LT, x, y));
    node n = {.op = OP_CALL, .arity = 2, .in = in};
    n.callee = callee_new(m->g->arena, body, DERIVE_BODY, NULL);
    ref called = graph_add(m->g, &n);
    node result = {.op = OP_RESULT, .arity = 1, .in = &called};
    result.result = one_in(m, 4);
    result.type = *type_at(body, body->outputs.at[result.result]);
    return graph_add(m->g, &result);
}

static const struct {
    ref (*make)(maker *m);
    int weight;
    bool elementwise;
} steps[] = {
    {elementwise, 36, true},
    {selection, 5, true},
    {conversion, 5, true},
    {source, 4, true},
    {view, 10, true},
    {reshape, 4, true},
    {update, 4, true},
    {cat, 2, true},
    {call, 1, true},
    {reduction, 12, false},
    {along, 2, false},
    {indexing, 5, false},
    {contraction, 5, false},
    {draw_softmax, 2, false},
    {draw_attention, 1, false},
    {draw_convolution, 1, false},
    {draw_layer, 2, false},
    {draw_masked_rows, 1, false},
    {draw_both_ways, 1, false},
    {rearrangement, 1, true},
    {pick_by_label, 1, false},
    {changed_result, 3, false},
};

void draw_step(maker *m, bool only_elementwise) {
    if (m->loops && (!m->outer || !m->outer->outer) && one_in(m, m->outer ? 8 : 2)) {
        draw_loop(m);
        return;
    }
    int chosen = one_in(m, 4) ? m->favourite % COUNT_OF(steps) : 0;
    for (bool again = !chosen; again || (only_elementwise && !steps[chosen].elementwise);) {
        chosen = (int)draw_below(m, COUNT_OF(steps));
        again = draw_below(m, steps[0].weight) >= steps[chosen].weight;
    }
    ref made = steps[chosen].make(m);
    vec_push(m->g->arena, &m->pool, made);
}
