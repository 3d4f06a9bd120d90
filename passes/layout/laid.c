// Reading an old node in the new graph.
#include "passes/layout/laid.h"

#include "base/integer.h"
#include "ir/graph/view.h"

laid laid_in_order(ref value) {
    laid x = {value};
    for (int i = 0; i < MAX_RANK; i++)
        x.order[i] = i;
    return x;
}

bool laid_is_moved(const graph *g, const laid *x) {
    int last = -1;
    each_bit (i, type_long_axes(type_at(g, x->value))) {
        if (x->order[i] < last)
            return true;
        last = x->order[i];
    }
    return false;
}

reading reading_of(const layout *l, ref r) {
    const node *n = node_at(l->old, r);
    view_axis same[MAX_RANK];
    view_identity(same, n->type.rank);
    const view_axis *map = n->op == OP_VIEW ? n->map : same;
    reading x = {n->op == OP_VIEW ? n->in[0] : r, .type = n->type};
    const laid *source = &l->nodes[x.node];
    x.source = source->value;
    for (int i = 0; i < type_at(l->g, x.source)->rank; i++)
        x.map[i] = map[source->order[i]];
    return x;
}

int64_t reading_stride(const graph *g, const reading *x, int axis) {
    const type *source = type_at(g, x->source);
    int64_t strides[MAX_RANK], stride = 0;
    type_strides(source, strides);
    for (int a = 0; a < source->rank && x->type.dims[axis] > 1; a++)
        stride += abs64(x->map[a].step[axis]) * strides[a];
    return stride;
}

bool reading_has_windows(const graph *g, const reading *x) {
    for (int a = 0; a < type_at(g, x->source)->rank; a++) {
        int movers = 0;
        each_bit (axis, type_long_axes(&x->type))
            movers += x->map[a].step[axis] != 0;
        if (movers > 1)
            return true;
    }
    return false;
}

ref laid_as(graph *g, const laid *x, const int *order) {
    int rank = type_at(g, x->value)->rank, place[MAX_RANK] = {0}, from[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        place[x->order[i]] = i;
    for (int i = 0; i < rank; i++)
        from[i] = place[order ? order[i] : i];
    return g_permute(g, x->value, from);
}
