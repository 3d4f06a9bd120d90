// Every array is row-major, so choosing an order in memory is permuting axes. A convolution leaves
// its result with the channels last. This walk does not turn it back, but does the work that
// follows on the permuted value, for as long as that can be done. The next convolution then finds
// its data in the order that it likes. The steps of a Fourier transform are laid out here too. What
// must be row-major, such as an output, reads a view.
#include "passes/layout/layout.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/cpu_tuning.h"
#include "passes/layout/butterfly.h"
#include "passes/layout/convolution.h"
#include "passes/layout/match.h"
#include "passes/layout/spread.h"
#include "passes/simplify/facts.h"

static const laid *operand(const layout *l, const node *n, int i) { return &l->nodes[n->in[i]]; }
static bool is_moved(const layout *l, ref r) { return laid_is_moved(l->g, &l->nodes[r]); }

static type type_in_order(const type *t, const int *order) {
    type permuted = *t;
    for (int i = 0; i < t->rank; i++)
        permuted.dims[i] = t->dims[order[i]];
    return permuted;
}

static int place_of(const laid *x, int axis) {
    int i = 0;
    while (x->order[i] != axis)
        i++;
    return i;
}

// The order that puts the largest of `keys` first, and leaves equal ones as they are.
static laid sorted_by(const int64_t *keys, int rank) {
    laid x = laid_in_order(NO_REF);
    for (int axis = 0; axis < rank; axis++) {
        int at = axis;
        for (; at > 0 && keys[x.order[at - 1]] < keys[axis]; at--)
            x.order[at] = x.order[at - 1];
        x.order[at] = axis;
    }
    return x;
}

// `n` with its result, and each operand of the same rank, in the order of `like`.
static laid lay_like(layout *l, const node *n, laid like) {
    graph *g = l->g;
    node copy = *n;
    ref *in = NEW_ARRAY(g->arena, ref, n->arity);
    for (int i = 0; i < n->arity; i++)
        in[i] = laid_as(g, operand(l, n, i),
                        type_at(l->old, n->in[i])->rank == n->type.rank ? like.order : NULL);
    if (ops[n->op].rule == RULE_REDUCE) {
        copy.axes = 0;
        each_bit (axis, n->axes)
            copy.axes |= BIT(place_of(&like, axis));
    } else if (ops[n->op].rule == RULE_ALONG || n->op == OP_GATHER) {
        copy.axis = place_of(&like, n->axis);
    }
    like.value = g_like(g, &copy, (type[]){type_in_order(&n->type, like.order)}, in);
    return like;
}

static laid lay_plainly(layout *l, const node *n) { return lay_like(l, n, laid_in_order(NO_REF)); }

static laid lay_elementwise(layout *l, const node *n) {
    for (int i = n->arity - 1; i >= 0; i--)
        if (is_moved(l, n->in[i]))
            return lay_like(l, n, *operand(l, n, i));
    return lay_plainly(l, n);
}

// `map`, with its steps in `order`.
static void reorder_steps(view_axis *map, int from_rank, const int *order, int rank) {
    for (int a = 0; a < from_rank; a++) {
        view_axis old = map[a];
        for (int i = 0; i < rank; i++)
            map[a].step[i] = old.step[order[i]];
    }
}

// Its axes go in the order of the memory that they read. One that reads none stays behind the axis
// before it, but not behind the channels.
static laid lay_view(layout *l, ref r) {
    graph *g = l->g;
    reading x = reading_of(l, r);
    int64_t keys[MAX_RANK] = {0};
    for (int axis = 0; axis < x.type.rank; axis++) {
        int64_t stride = reading_stride(g, &x, axis);
        keys[axis] = stride ? 2 * stride : axis ? max64(keys[axis - 1], 3) : INT64_MAX;
    }
    laid result = sorted_by(keys, x.type.rank);
    if (reading_has_windows(g, &x) && type_count(&x.type) > type_count(type_at(g, x.source)))
        x.source = in_slabs(g, x.source, 0); // or else the windows might be stored
    reorder_steps(x.map, type_at(g, x.source)->rank, result.order, x.type.rank);
    result.value = g_view(g, x.source, (type[]){type_in_order(&x.type, result.order)}, x.map);
    return result;
}

// A reshape regroups runs of axes. It needs no copy if each run is in one piece in memory.
static laid lay_reshape(layout *l, const node *n) {
    const laid *x = operand(l, n, 0);
    const type *from = type_at(l->old, n->in[0]), *to = &n->type;
    int64_t in_memory[MAX_RANK], keys[MAX_RANK] = {0}, taken = 1, given = 1, run = INT64_MAX;
    type_strides(type_at(l->g, x->value), in_memory);
    for (int a = 0, axis = 0; axis < to->rank; axis++) {
        bool starts = taken == given;
        for (given *= to->dims[axis]; taken < given; taken *= from->dims[a++]) {
            int64_t stride = in_memory[place_of(x, a)];
            if (from->dims[a] == 1)
                continue;
            if (!starts && run != stride * from->dims[a])
                return lay_plainly(l, n);
            run = stride;
            starts = false;
        }
        keys[axis] = run;
    }
    laid result = sorted_by(keys, to->rank);
    result.value = g_reshape(l->g, x->value, (type[]){type_in_order(to, result.order)});
    return result;
}

// A concatenation is a chain of these, and takes the order of its first part.
static laid lay_update(layout *l, const node *n) {
    graph *g = l->g;
    const laid *source = operand(l, n, 1);
    int rank = type_at(g, source->value)->rank;
    bool is_first = node_at(l->old, n->in[0])->arity == 0 && rank == n->type.rank &&
                    node_at(l->old, n->in[0])->op != OP_PARAM;
    laid result = is_first ? *source : *operand(l, n, 0);
    const int *order = rank == n->type.rank ? result.order : source->order;
    view_axis map[MAX_RANK];
    for (int i = 0; i < n->type.rank; i++)
        map[i] = n->map[result.order[i]];
    reorder_steps(map, n->type.rank, order, rank);
    ref base = laid_as(g, operand(l, n, 0), result.order);
    result.value = g_update(g, base, laid_as(g, source, order), map);
    return result;
}

// Whether `r` is a view of windows, or chooses among such.
static bool is_windows(const layout *l, ref r) {
    const node *n = node_at(l->old, r);
    r = n->op == OP_WHERE ? n->in[1] : r;
    return node_at(l->old, r)->op == OP_VIEW &&
           reading_has_windows(l->g, (reading[]){reading_of(l, r)});
}

static laid lay_reduction(layout *l, const node *n) {
    laid x = lay_like(l, n, *operand(l, n, 0));
    const type *windows = type_at(l->old, n->in[0]);
    if (n->op == OP_SUM && node_at(l->old, n->in[0])->op == OP_VIEW &&
        !dtype_is_half(n->type.dtype)) {
        reading terms = reading_of(l, n->in[0]);
        reorder_steps(terms.map, type_at(l->g, terms.source)->rank, x.order, n->type.rank);
        terms.type = type_in_order(windows, x.order);
        ref sums = sum_without_gaps(l->g, &terms, node_at(l->g, x.value)->axes);
        if (sums != NO_REF) {
            x.value = sums;
            return x;
        }
    }
    bool pools = is_windows(l, n->in[0]) && !(n->axes & BIT(x.order[n->type.rank - 1])) &&
                 type_count(windows) / type_count(&n->type) <= MOST_TAPS;
    x.value = pools ? in_slabs(l->g, x.value, 0) : x.value;
    return x;
}

static laid lay_node(layout *l, ref r) {
    const node *n = node_at(l->old, r);
    if (op_is_elementwise(n->op))
        return lay_elementwise(l, n);
    if (n->op == OP_UPDATE && (is_moved(l, n->in[0]) || is_moved(l, n->in[1])))
        return lay_update(l, n);
    if (n->arity == 0 || ops[n->op].rule == RULE_CALL || !is_moved(l, n->in[0]))
        return lay_plainly(l, n);
    if (ops[n->op].rule == RULE_REDUCE)
        return lay_reduction(l, n);
    if (ops[n->op].rule == RULE_ALONG || n->op == OP_GATHER)
        return lay_like(l, n, *operand(l, n, 0));
    return n->op == OP_VIEW      ? lay_view(l, r)
           : n->op == OP_RESHAPE ? lay_reshape(l, n)
                                 : lay_plainly(l, n);
}

// The trims of an output say how much of it is wanted, and must stay on top.
static bool *find_last_trims(arena *a, const graph *g) {
    bool *is_last = NEW_ARRAY(a, bool, g->nodes.count);
    vec_each (output, &g->outputs)
        for (ref r = *output; only_reshapes(g, r) || op_is_identity(node_at(g, r)->op);
             r = node_at(g, r)->in[0])
            is_last[r] = true;
    return is_last;
}

const graph *lay_out(arena *a, const graph *g, const target *t, const bool *steady) {
    if (t->isa == ISA_CUDA || !may_convolve(g))
        return g;
    layout l = {graph_copy(a, g), graph_new(a), steady, NEW_ARRAY(a, laid, g->nodes.count)};
    const ref *params = graph_params_like(l.g, g);
    const bool *is_last = find_last_trims(a, l.old);
    bool changed = false;
    for (ref r = 0, count = l.old->nodes.count; r < count; r++) {
        const node *n = node_at(l.old, r);
        if (lay_butterflies(&l, r) || lay_convolution(&l, r))
            changed = true;
        else if (n->op == OP_PARAM)
            l.nodes[r] = laid_in_order(params[n->param.index]);
        else
            l.nodes[r] = is_last[r] ? lay_plainly(&l, n) : lay_node(&l, r);
    }
    vec_each (output, &l.old->outputs)
        graph_output(l.g, laid_as(l.g, &l.nodes[*output], NULL));
    return changed ? l.g : g;
}
