// Which short axes are worth unrolling. In force[i][k] = d[i][k] / cube(length(d[i])), with k below
// 3, a loop over k would either store the lengths or compute each three times. Writing the three
// results out in one stage shares the length, and leaves the long axis for the lanes. So an axis is
// marked where a costly value is broadcast along it, or where a constant index would settle a pad
// or an iota, and the mark follows the axis through the nodes that use it.
#include "base/integer.h"
#include "passes/lower/lower.h"
#include "passes/simplify/facts.h"

static uint64_t short_axes_of(const type *t) {
    uint64_t axes = 0;
    for (int axis = 0; axis < t->rank; axis++)
        axes |= (uint64_t)(t->dims[axis] > 1 && t->dims[axis] <= SHORT_AXIS) << axis;
    return axes;
}

// A value that a long reduction shares with other users is likely to be stored.
static uint64_t inherited_axes(const lowering *l, ref r) {
    const node_facts *f = &l->facts[r];
    return f->is_output || f->slab || (f->users > 1 && f->feeds_reduction) ? 0 : f->short_axes;
}

static bool is_costly(const lowering *l, ref r) {
    return l->facts[r].cost > LOAD_COST + TRIVIAL_COST;
}

static uint64_t view_short_axes(const lowering *l, const node *n) {
    const type *operand = type_at(l->graph, n->in[0]);
    uint64_t axes = 0, broadcast = 0;
    for (int k = 0; k < n->type.rank; k++)
        broadcast |= (uint64_t)(n->type.dims[k] > 1) << k;
    for (int axis = 0; axis < operand->rank; axis++) {
        uint64_t moving = 0;
        for (int k = 0; k < n->type.rank; k++)
            moving |= (uint64_t)(n->map[axis].step[k] != 0) << k;
        broadcast &= ~moving;
        bool pads = __builtin_popcountll(moving) == 1 &&
                    n->type.dims[next_bit(moving, 0)] > operand->dims[axis];
        axes |= pads || inherited_axes(l, n->in[0]) & BIT(axis) ? moving : 0;
    }
    // A broadcast keeps a short last axis from joining the one before it into a long one.
    int last = n->type.rank - 1;
    if (broadcast && n->type.dims[last] < SHORT_AXIS && type_count(operand) > 1)
        axes |= BIT(last);
    bool all_short = !(broadcast & ~short_axes_of(&n->type));
    return axes | (all_short && is_costly(l, n->in[0]) ? broadcast : 0);
}

static uint64_t reshape_short_axes(const lowering *l, const node *n) {
    const type *operand = type_at(l->graph, n->in[0]);
    int64_t from[MAX_RANK], to[MAX_RANK];
    uint64_t axes = 0;
    type_strides(operand, from);
    type_strides(&n->type, to);
    each_bit (old, inherited_axes(l, n->in[0]))
        for (int axis = 0; axis < n->type.rank; axis++)
            axes |= (uint64_t)(to[axis] < from[old] * operand->dims[old] &&
                               from[old] < to[axis] * n->type.dims[axis])
                    << axis;
    return axes;
}

// The axes along which a short contraction reads the same element of a computed operand.
static uint64_t contraction_short_axes(const lowering *l, const node *n) {
    uint64_t axes = 0;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < n->type.rank; axis++) {
            const uint8_t *labels = side ? n->labels.right : n->labels.left;
            int k = type_at(l->graph, n->in[side])->rank - 1;
            while (k >= 0 && labels[k] != n->labels.result[axis])
                k--;
            bool wanted =
                k < 0 ? is_costly(l, n->in[side]) : inherited_axes(l, n->in[side]) & BIT(k);
            axes |= (uint64_t)wanted << axis;
        }
    return axes;
}

static uint64_t wanted_axes(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    // After a convolution, the channels fill the lanes whatever the other axes are. The parts of
    // complex numbers, after a Fourier transform, do not.
    bool ends_in_pairs = n->type.rank && n->type.dims[n->type.rank - 1] == 2;
    if (needs_loops(l, r) || n->op == OP_GATHER || (l->facts[r].follows_slab && !ends_in_pairs))
        return 0;
    if (n->op == OP_VIEW)
        return view_short_axes(l, n);
    if (n->op == OP_RESHAPE)
        return reshape_short_axes(l, n);
    if (n->op == OP_CONTRACT)
        return contraction_short_axes(l, n);
    uint64_t axes = n->op == OP_IOTA || n->op == OP_CUMSUM ? BIT(n->axis) : 0;
    for (int i = 0; i < n->arity; i++)
        axes |= inherited_axes(l, n->in[i]);
    return axes;
}

bool is_of_matrices(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    int rank = n->type.rank;
    if (n->op == OP_CONTRACT)
        return needs_loops(l, r) && rank > 2 && n->type.dims[rank - 1] > SHORT_AXIS &&
               type_at(l->graph, n->in[0])->rank > 2 && type_at(l->graph, n->in[1])->rank > 2;
    bool follows = false;
    for (int i = 0; (op_is_elementwise(n->op) || only_reshapes(l->graph, r)) && i < n->arity; i++)
        follows |= l->facts[n->in[i]].is_of_matrices;
    return follows;
}

// A batch of products is taken a matrix at a time, and what is to be fused with it must be too.
uint64_t find_short_axes(const lowering *l, ref r) {
    if (l->facts[r].is_of_matrices)
        return 0;
    return wanted_axes(l, r) & short_axes_of(type_at(l->graph, r));
}
