// The transpose of each linear primitive: what an operand receives of the result's gradient. A
// product is linear in each factor.
#include "passes/derive/rules.h"

#include "ir/graph/build.h"
#include "ir/graph/view.h"

#include <string.h>

bool op_is_linear(op o) {
    return o == OP_CAST || op_is_identity(o) || o == OP_NEG || o == OP_ADD || o == OP_SUB ||
           o == OP_WHERE || o == OP_SUM || o == OP_CUMSUM || ops[o].rule == RULE_MOVE ||
           ops[o].rule == RULE_INDEX;
}

bool has_transpose(const node *n, ref *const *sums) {
    if (n->op == OP_MUL)
        return !sums[0] || !sums[1];
    return n->op == OP_CONTRACT || op_is_linear(n->op);
}

static ref zeros_like(graph *g, ref r) { return g_number(g, type_at(g, r), 0); }

static ref flip(graph *g, ref x, int axis) {
    const type *t = type_at(g, x);
    view_axis map[MAX_RANK];
    view_identity(map, t->rank);
    map[axis].offset = t->dims[axis] - 1;
    map[axis].step[axis] = -1;
    return g_view(g, x, t, map);
}

// Of the elements written to one place only the last gets the gradient. Scattering positions in
// place of values tells which that is.
static ref transpose_scatter_source(graph *g, const node *n, ref gradient) {
    ref index = n->in[1];
    ref position = g_iota(g, type_at(g, index), n->axis);
    ref unwritten = g_number(g, (type[]){type_as(&n->type, FRIT_I64)}, 0);
    ref writer = g_scatter(g, OP_SCATTER, unwritten, index, position, n->axis);
    ref is_last = g_binary(g, OP_EQ, g_gather(g, writer, index, n->axis), position);
    return g_where(g, is_last, g_gather(g, gradient, index, n->axis), zeros_like(g, n->in[2]));
}

// Each element gets the gradient of its segment, which is found by counting the bounds up to it. A
// zero before and after the gradients serves the elements in no segment.
static ref transpose_segment_sum(graph *g, const node *n, ref gradient) {
    const type *from = type_at(g, n->in[0]);
    ref bounds = n->in[1];
    type places = {FRIT_I64, 1, {from->dims[n->axis] + 1}};
    ref starts = g_scatter(g, OP_SCATTER_ADD, g_number(g, &places, 0), bounds,
                           g_number(g, type_at(g, bounds), 1), 0);
    view_axis along = {.divisor = 1};
    along.step[n->axis] = 1;
    ref segment = g_view(g, g_cumsum(g, starts, 0), from, &along);
    ref padded = g_slice(g, gradient, n->axis, -1, n->type.dims[n->axis] + 2);
    return g_gather(g, padded, segment, n->axis);
}

// The gradient takes the place of the operand, and the operand that of the result.
static ref transpose_contract(graph *g, const node *n, int i, ref gradient) {
    contraction_labels labels = n->labels;
    uint8_t *own = i == 0 ? labels.left : labels.right;
    memcpy(labels.result, own, MAX_RANK);
    memcpy(own, n->labels.result, MAX_RANK);
    return g_contract(g, i == 0 ? gradient : n->in[0], i == 0 ? n->in[1] : gradient, &labels,
                      type_at(g, n->in[i])->rank);
}

static ref transposed(graph *g, const node *n, int i, ref gradient) {
    const type *from = type_at(g, n->in[i]);
    switch (n->op) {
    case OP_ALIAS:
    case OP_DISTINCT:
    case OP_BARRIER:
    case OP_ADD: return gradient;
    case OP_CAST: return g_cast(g, gradient, from->dtype);
    case OP_NEG: return g_unary(g, OP_NEG, gradient);
    case OP_SUB: return i == 0 ? gradient : g_unary(g, OP_NEG, gradient);
    case OP_MUL: return g_binary(g, OP_MUL, gradient, n->in[1 - i]);
    case OP_WHERE:
        return i == 1 ? g_where(g, n->in[0], gradient, zeros_like(g, gradient))
                      : g_where(g, n->in[0], zeros_like(g, gradient), gradient);
    case OP_TRIM: return g_mask(g, gradient, n->in[1], n->axis, 0);
    case OP_SUM: return g_broadcast(g, gradient, from);
    case OP_CUMSUM: return flip(g, g_cumsum(g, flip(g, gradient, n->axis), n->axis), n->axis);
    case OP_RESHAPE: return g_reshape(g, gradient, from);
    case OP_VIEW: return transpose_view(g, gradient, n->map, from);
    case OP_UPDATE:
        return i == 0 ? g_update(g, gradient, zeros_like(g, n->in[1]), n->map)
                      : g_view(g, gradient, from, n->map);
    case OP_SCATTER:
        return i == 0
                   ? g_scatter(g, OP_SCATTER, gradient, n->in[1], zeros_like(g, n->in[2]), n->axis)
                   : transpose_scatter_source(g, n, gradient);
    case OP_SCATTER_ADD: return i == 0 ? gradient : g_gather(g, gradient, n->in[1], n->axis);
    case OP_SEGMENT_SUM: return transpose_segment_sum(g, n, gradient);
    case OP_CONTRACT: return transpose_contract(g, n, i, gradient);
    default: arena_fail(g->arena, FRIT_ERROR_INTERNAL, "%s has no transpose", ops[n->op].name);
    }
}

// Adding a whole array for each of many small slices would take time by the square of their count.
static bool is_small_slice(graph *g, const node *n) {
    enum { LEAST_WHOLE = 1 << 16, LEAST_PARTS = 32 };
    if (n->op != OP_VIEW)
        return false;
    const type *from = type_at(g, n->in[0]);
    int64_t whole = type_count(from), part = type_count(&n->type);
    if (whole < LEAST_WHOLE || !part || part > whole / LEAST_PARTS)
        return false;
    for (int a = 0; a < from->rank; a++) { // Along each axis it takes one position, or a range.
        int steps = 0;
        for (int j = 0; j < n->type.rank; j++)
            steps += n->type.dims[j] > 1 && n->map[a].step[j];
        if (steps > 1 || n->map[a].divisor != 1)
            return false;
    }
    return view_in_range(n->map, from, &n->type) &&
           !view_repeated_axes(n->map, from->rank, &n->type);
}

void transpose_rule(graph *g, const node *n, ref gradient, ref *const *sums) {
    int64_t start = 0;
    for (int i = 0; i < n->arity; i++) {
        int64_t length = n->op == OP_CAT ? type_at(g, n->in[i])->dims[n->axis] : 0;
        start += length;
        ref *sum = sums[i];
        if (!sum)
            continue;
        if (n->op == OP_CAT) {
            *sum = tangent_add(g, *sum, g_slice(g, gradient, n->axis, start - length, length));
        } else if (n->op == OP_GATHER) {
            // Adding straight into what is there spares a table of zeros, such as an embedding's.
            ref base = *sum != NO_REF ? *sum : zeros_like(g, n->in[0]);
            *sum = g_scatter(g, OP_SCATTER_ADD, base, n->in[1], gradient, n->axis);
        } else if (*sum != NO_REF && is_small_slice(g, n)) {
            ref there = g_view(g, *sum, &n->type, n->map);
            *sum = g_update(g, *sum, g_binary(g, OP_ADD, there, gradient), n->map);
        } else {
            *sum = tangent_add(g, *sum, transposed(g, n, i, gradient));
        }
    }
}
