// Axes that a primitive lines up are joined in one set, and a set is spoiled if a primitive moves
// or combines elements along it. Only what depends on a carry counts, since anything else can be
// read or computed at any index.
#include "passes/lower/axes.h"

#include "base/integer.h"

typedef struct axis_sets {
    const graph *graph;
    bool *reads_carry;
    int *parent;
    bool *spoiled; // of a set's root
} axis_sets;

static int set_of(const axis_sets *s, ref r, int axis) {
    int at = r * MAX_RANK + axis;
    for (; s->parent[at] != at; at = s->parent[at])
        s->parent[at] = s->parent[s->parent[at]];
    return at;
}

static void join(axis_sets *s, ref a, int a_axis, ref b, int b_axis) {
    int kept = set_of(s, a, a_axis), other = set_of(s, b, b_axis);
    s->spoiled[kept] |= s->spoiled[other];
    s->parent[other] = kept;
}

// The axis of a view that is the whole of its operand's `axis`, in order, or -1.
static int view_follows(const node *n, const type *operand, int axis) {
    const view_axis *along = &n->map[axis];
    int found = -1;
    for (int k = 0; k < n->type.rank; k++) {
        if (along->step[k] && (found >= 0 || along->step[k] != 1))
            return -1;
        found = along->step[k] ? k : found;
    }
    bool whole = found >= 0 && along->offset == 0 && along->divisor == 1 &&
                 n->type.dims[found] == operand->dims[axis];
    return whole ? found : -1;
}

static int reshape_follows(const node *n, const type *operand, int axis) {
    int64_t from[MAX_RANK], to[MAX_RANK];
    type_strides(operand, from);
    type_strides(&n->type, to);
    for (int k = 0; k < n->type.rank; k++)
        if (to[k] == from[axis] && n->type.dims[k] == operand->dims[axis])
            return k;
    return -1;
}

static int contraction_follows(const node *n, int side, int axis) {
    for (int k = 0; k < n->type.rank; k++)
        if (n->labels.result[k] == (side ? n->labels.right : n->labels.left)[axis])
            return k;
    return -1;
}

// The axis of `n` at whose own position it reads `axis` of an operand, or -1 if there is none.
static int follows(const graph *g, const node *n, int operand, int axis) {
    const type *t = type_at(g, n->in[operand]);
    switch (ops[n->op].rule) {
    case RULE_REDUCE: return n->axes & BIT(axis) ? -1 : axis;
    case RULE_ALONG: return axis == n->axis ? -1 : axis;
    case RULE_INDEX: return axis != n->axis || (n->op == OP_GATHER && operand == 1) ? axis : -1;
    case RULE_MOVE:
        return n->op == OP_VIEW ? view_follows(n, t, axis) : reshape_follows(n, t, axis);
    case RULE_CONTRACT: return contraction_follows(n, operand, axis);
    default: return axis;
    }
}

// The axes of `n` along which it reads different positions of an axis that it does not follow.
static uint64_t moving_axes(const node *n, const type *operand, int axis) {
    if (n->op == OP_RESHAPE) {
        uint64_t unmatched = type_long_axes(&n->type);
        for (int a = 0; a < operand->rank; a++)
            if (reshape_follows(n, operand, a) >= 0)
                unmatched &= ~BIT(reshape_follows(n, operand, a));
        return unmatched;
    }
    uint64_t axes = 0;
    for (int k = 0; n->op == OP_VIEW && k < n->type.rank; k++)
        axes |= (uint64_t)(n->map[axis].step[k] != 0) << k;
    bool along =
        ops[n->op].rule == RULE_ALONG || (ops[n->op].rule == RULE_INDEX && n->op != OP_GATHER);
    return along ? BIT(n->axis) : axes;
}

static void relate(axis_sets *s, ref r, int operand) {
    const node *n = node_at(s->graph, r);
    ref from = n->in[operand];
    const type *t = type_at(s->graph, from);
    for (int axis = 0; axis < t->rank; axis++) {
        int follower = follows(s->graph, n, operand, axis);
        if (follower >= 0 && t->dims[axis] > 1) {
            join(s, r, follower, from, axis);
        } else if (follower < 0) {
            s->spoiled[set_of(s, from, axis)] = true;
            each_bit (k, moving_axes(n, t, axis))
                s->spoiled[set_of(s, r, k)] = true;
        }
    }
}

// One variable cannot run along two axes of a value, as it would in x + transposed(x).
static void spoil_repeats(axis_sets *s, ref r) {
    for (int axis = 0; axis < type_at(s->graph, r)->rank; axis++)
        for (int other = 0; other < axis; other++)
            s->spoiled[set_of(s, r, axis)] |= set_of(s, r, axis) == set_of(s, r, other);
}

static axis_sets find_sets(arena *a, const callee *c) {
    const graph *g = c->body;
    int count = g->nodes.count * MAX_RANK;
    axis_sets s = {g, NEW_ARRAY(a, bool, g->nodes.count), NEW_ARRAY(a, int, count),
                   NEW_ARRAY(a, bool, count)};
    for (int i = 0; i < count; i++)
        s.parent[i] = i;
    for (int i = 0; i < c->recurrence->carries; i++) {
        s.reads_carry[g->params.at[i]] = true;
        for (int axis = 0; axis < type_at(g, g->params.at[i])->rank; axis++)
            join(&s, g->params.at[i], axis, g->outputs.at[i], axis);
    }
    for (ref r = 0; r < g->nodes.count; r++)
        for (int i = 0; i < node_at(g, r)->arity; i++)
            if (s.reads_carry[node_at(g, r)->in[i]]) {
                s.reads_carry[r] = true;
                relate(&s, r, i);
            }
    for (ref r = 0; r < g->nodes.count; r++)
        spoil_repeats(&s, r);
    return s;
}

// Those that are too short for a loop are better written out.
static uint64_t free_axes(const axis_sets *s, ref r, int64_t *points) {
    const type *t = type_at(s->graph, r);
    uint64_t axes = 0;
    *points = 1;
    for (int axis = 0; axis < t->rank; axis++)
        if (!s->spoiled[set_of(s, r, axis)] && t->dims[axis] > WRITTEN_OUT_AXIS) {
            axes |= BIT(axis);
            *points *= t->dims[axis];
        }
    return axes;
}

// The grid is that of the output with the most points.
recurrence_axes find_recurrence_axes(arena *a, const callee *c) {
    const graph *g = c->body;
    axis_sets s = find_sets(a, c);
    recurrence_axes found = {.var = arena_alloc(a, (size_t)g->outputs.count, sizeof *found.var),
                             .reads_carry = s.reads_carry};
    int grid[MAX_RANK];
    int64_t most = 1, points = 0;
    vec_each (r, &g->outputs) {
        uint64_t axes = free_axes(&s, *r, &points);
        if (points <= most)
            continue;
        most = points;
        found.rank = 0;
        each_bit (axis, axes) {
            grid[found.rank] = set_of(&s, *r, axis);
            found.extent[found.rank++] = type_at(g, *r)->dims[axis];
        }
    }
    for (int i = 0; i < g->outputs.count; i++)
        for (int axis = 0; axis < MAX_RANK; axis++) {
            found.var[i][axis] = -1;
            for (int v = 0; v < found.rank; v++)
                if (grid[v] == set_of(&s, g->outputs.at[i], axis))
                    found.var[i][axis] = v;
        }
    return found;
}
