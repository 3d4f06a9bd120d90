// Short ways to add nodes to a graph.
#include "ir/graph/build.h"

#include "base/integer.h"
#include "ir/graph/view.h"

#include <string.h>

type type_as(const type *t, frit_dtype dtype) {
    type result = *t;
    result.dtype = dtype;
    return result;
}

type type_resized(const type *t, int axis, int64_t size) {
    type result = *t;
    result.dims[axis] = size;
    return result;
}

type type_reduced(const type *t, uint64_t axes) {
    type result = *t;
    for (int i = 0; i < t->rank; i++)
        if (axes & BIT(i))
            result.dims[i] = 1;
    return result;
}

ref g_like(graph *g, const node *model, const type *t, const ref *in) {
    node n = *model;
    n.type = *t;
    n.in = in;
    return graph_add(g, &n);
}

// A node with its attributes zero, for the caller to fill in.
static node blank(op o, const type *t, const ref *in) {
    return (node){.op = o, .arity = ops[o].arity, .in = in, .type = *t};
}

static ref plain(graph *g, op o, const type *t, const ref *in) {
    node n = blank(o, t, in);
    return graph_add(g, &n);
}

static ref along(graph *g, op o, const type *t, const ref *in, int axis) {
    node n = blank(o, t, in);
    n.axis = axis;
    return graph_add(g, &n);
}

ref g_const(graph *g, const type *t, scalar value) {
    node n = blank(OP_CONST, t, NULL);
    n.value = value;
    return graph_add(g, &n);
}

ref g_number(graph *g, const type *t, double value) {
    return g_const(g, t, scalar_cast((scalar){.f = value}, FRIT_F64, t->dtype));
}

ref g_empty(graph *g, const type *t) { return plain(g, OP_EMPTY, t, NULL); }
ref g_iota(graph *g, const type *t, int axis) { return along(g, OP_IOTA, t, NULL, axis); }

ref g_random(graph *g, const type *t, ref seed, ref counter) {
    type bits = type_as(t, FRIT_I32);
    return plain(g, OP_RANDOM, &bits, (ref[]){seed, counter});
}

ref g_unary(graph *g, op o, ref x) { return plain(g, o, type_at(g, x), &x); }

ref g_binary(graph *g, op o, ref x, ref y) {
    type t = *type_at(g, x);
    if (ops[o].rule == RULE_COMPARE)
        t.dtype = FRIT_BOOL;
    return plain(g, o, &t, (ref[]){x, y});
}

ref g_where(graph *g, ref condition, ref x, ref y) {
    return plain(g, OP_WHERE, type_at(g, x), (ref[]){condition, x, y});
}

static ref convert(graph *g, op o, ref x, frit_dtype dtype) {
    type t = type_as(type_at(g, x), dtype);
    return dtype == type_at(g, x)->dtype ? x : plain(g, o, &t, &x);
}

ref g_cast(graph *g, ref x, frit_dtype dtype) { return convert(g, OP_CAST, x, dtype); }
ref g_bitcast(graph *g, ref x, frit_dtype dtype) { return convert(g, OP_BITCAST, x, dtype); }

ref g_tagged(graph *g, op o, ref x) {
    node n = blank(o, type_at(g, x), &x);
    ref fresh = g->nodes.count;
    n.tag = (uint64_t)fresh;
    while (graph_add(g, &n) < fresh) // One that was copied from another graph has that tag.
        n.tag++;
    return fresh;
}

ref g_check(graph *g, ref x, check c) {
    node n = blank(OP_CHECK, type_at(g, x), &x);
    n.check = c;
    return graph_add(g, &n);
}

ref g_reduce(graph *g, op o, ref x, uint64_t axes) {
    type t = type_reduced(type_at(g, x), axes);
    node n = blank(o, &t, &x);
    n.axes = axes;
    return axes ? graph_add(g, &n) : x;
}

ref g_cumsum(graph *g, ref x, int axis) { return along(g, OP_CUMSUM, type_at(g, x), &x, axis); }

ref g_argsort(graph *g, ref x, int axis, bool descending) {
    node n = blank(OP_ARGSORT, type_at(g, x), &x);
    n.type.dtype = FRIT_I64;
    n.axis = axis;
    n.descending = descending;
    return graph_add(g, &n);
}

ref g_trim(graph *g, ref x, ref length, int axis) {
    return along(g, OP_TRIM, type_at(g, x), (ref[]){x, length}, axis);
}

ref g_mask(graph *g, ref x, ref length, int axis, double filler) {
    type t = *type_at(g, x), positions = type_as(&t, FRIT_I64);
    ref within =
        g_binary(g, OP_LT, g_iota(g, &positions, axis), g_broadcast(g, length, &positions));
    return g_where(g, within, x, g_number(g, &t, filler));
}

static ref mapped(graph *g, op o, const type *to, const ref *in, const view_axis *map) {
    node n = blank(o, to, in);
    n.type.dtype = type_at(g, in[0])->dtype;
    n.map = map;
    n.map_rank = type_at(g, in[0])->rank;
    return graph_add(g, &n);
}

ref g_view(graph *g, ref x, const type *to, const view_axis *map) {
    return view_is_identity(map, type_at(g, x), to) ? x : mapped(g, OP_VIEW, to, &x, map);
}

ref g_reshape(graph *g, ref x, const type *to) {
    type t = type_as(to, type_at(g, x)->dtype);
    return type_same_shape(type_at(g, x), to) ? x : plain(g, OP_RESHAPE, &t, &x);
}

ref g_broadcast(graph *g, ref x, const type *to) {
    const type *from = type_at(g, x);
    bool fits = from->rank <= to->rank;
    for (int a = 0; a < from->rank && fits; a++)
        fits = from->dims[a] == 1 || from->dims[a] == to->dims[a + to->rank - from->rank];
    if (!fits)
        arena_fail(g->arena, FRIT_ERROR_INTERNAL, "internal error: %s does not broadcast to %s",
                   type_name(from).text, type_name(to).text);
    view_axis map[MAX_RANK];
    view_broadcast(map, from, to);
    return g_view(g, x, to, map);
}

ref g_permute(graph *g, ref x, const int *order) {
    type to = *type_at(g, x);
    for (int i = 0; i < to.rank; i++)
        to.dims[i] = type_at(g, x)->dims[order[i]];
    view_axis map[MAX_RANK];
    view_permute(map, to.rank, order);
    return g_view(g, x, &to, map);
}

ref g_slice(graph *g, ref x, int axis, int64_t start, int64_t length) {
    type to = type_resized(type_at(g, x), axis, length);
    view_axis map[MAX_RANK];
    view_identity(map, to.rank);
    map[axis].offset = start;
    return g_view(g, x, &to, map);
}

ref g_update(graph *g, ref base, ref source, const view_axis *map) {
    return mapped(g, OP_UPDATE, type_at(g, base), (ref[]){base, source}, map);
}

ref g_update_slice(graph *g, ref base, ref source, int axis, int64_t start) {
    view_axis map[MAX_RANK];
    view_identity(map, type_at(g, base)->rank);
    map[axis].offset = start;
    return g_update(g, base, source, map);
}

ref g_cat(graph *g, const ref *parts, int count, int axis) {
    node n = blank(OP_CAT, type_at(g, parts[0]), parts);
    n.arity = count;
    n.axis = axis;
    for (int i = 1; i < count; i++)
        n.type.dims[axis] += type_at(g, parts[i])->dims[axis];
    return count == 1 ? parts[0] : graph_add(g, &n);
}

ref g_gather(graph *g, ref x, ref index, int axis) {
    type t = type_as(type_at(g, index), type_at(g, x)->dtype);
    return along(g, OP_GATHER, &t, (ref[]){x, index}, axis);
}

ref g_scatter(graph *g, op o, ref base, ref index, ref source, int axis) {
    return along(g, o, type_at(g, base), (ref[]){base, index, source}, axis);
}

ref g_segment_sum(graph *g, ref x, ref bounds, int axis) {
    type t = type_resized(type_at(g, x), axis, type_count(type_at(g, bounds)) - 1);
    return along(g, OP_SEGMENT_SUM, &t, (ref[]){x, bounds}, axis);
}

ref g_contract(graph *g, ref x, ref y, const contraction_labels *labels, int result_rank) {
    const type *left = type_at(g, x);
    const type *right = type_at(g, y);
    node n = blank(OP_CONTRACT, &(type){.dtype = left->dtype, .rank = result_rank}, (ref[]){x, y});
    memcpy(n.labels.left, labels->left, (size_t)left->rank);
    memcpy(n.labels.right, labels->right, (size_t)right->rank);
    memcpy(n.labels.result, labels->result, (size_t)result_rank);
    for (int i = 0; i < result_rank; i++) {
        const uint8_t *in_left = memchr(labels->left, labels->result[i], (size_t)left->rank);
        const uint8_t *in_right = memchr(labels->right, labels->result[i], (size_t)right->rank);
        if (in_left)
            n.type.dims[i] = left->dims[in_left - labels->left];
        else if (in_right)
            n.type.dims[i] = right->dims[in_right - labels->right];
    }
    return graph_add(g, &n);
}

ref g_einsum(graph *g, const char *equation, ref x, ref y) {
    contraction_labels labels = {0};
    uint8_t *term = labels.left;
    int rank = 0;
    for (const char *c = equation; *c; c++) {
        if (*c == ',' || *c == '>') {
            term = *c == ',' ? labels.right : labels.result;
            rank = 0;
        } else if (*c != '-') {
            term[rank++] = (uint8_t)(*c - 'a');
        }
    }
    return g_contract(g, x, y, &labels, rank);
}
