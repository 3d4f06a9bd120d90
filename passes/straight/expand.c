// Each node becomes an array of terms. Movement only rearranges those, so it leaves nothing behind.
// Short sums are taken in the order of passes/lower/lower.c, and so give the same bits.
#include "passes/straight/expand.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/straight_tuning.h"
#include "passes/lower/lower.h"

#include <string.h>

typedef struct expander {
    const graph *source;
    const void *const *known;
    term_graph *g;
    int **elements; // by node
} expander;

static bool has_terms(op o) { return ops[o].rule == RULE_REDUCE || o == OP_CONTRACT; }

static bool can_expand(const graph *g, ref r) {
    const node *n = node_at(g, r);
    if (dtype_is_half(n->type.dtype))
        return false;
    if (has_terms(n->op))
        return term_count(g, r) <= SHORT_AXIS && type_count(type_at(g, n->in[0]));
    switch (n->op) {
    case OP_PARAM: return !n->param.by_value;
    case OP_CONST:
    case OP_EMPTY:
    case OP_IOTA:
    case OP_RESHAPE:
    case OP_VIEW:
    case OP_UPDATE:
    case OP_CAT:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_SCATTER_ADD:
    case OP_WHERE: return true;
    default: return op_is_elementwise(n->op) && n->arity < 3 && n->op != OP_CHECK;
    }
}

bool is_worth_expanding(arena *a, const graph *g, const void *const *known) {
    bool *varies = NEW_ARRAY(a, bool, g->nodes.count), chooses = false;
    int64_t elements = 0;
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        if (!can_expand(g, r) || (elements += type_count(&n->type)) > MOST_EXPANDED)
            return false;
        varies[r] = n->op == OP_PARAM && !known[n->param.index];
        for (int i = 0; i < n->arity; i++)
            varies[r] |= varies[n->in[i]];
        if (ops[n->op].rule == RULE_INDEX && varies[n->in[1]])
            return false;
        chooses |= n->op == OP_WHERE && !varies[n->in[0]];
    }
    return chooses;
}

// Moves `index` to the next element in row-major order.
static void advance(const type *t, int64_t *index) {
    for (int axis = t->rank - 1; axis >= 0 && ++index[axis] == t->dims[axis]; axis--)
        index[axis] = 0;
}

static int64_t position_of(const type *t, const int64_t *index) {
    int64_t position = 0;
    for (int axis = 0; axis < t->rank; axis++)
        position = position * t->dims[axis] + index[axis];
    return position;
}

// Where in `operand` a view of `rank` axes reads at `index`, or -1 in its padding.
static int64_t mapped(const view_axis *map, const type *operand, int rank, const int64_t *index) {
    int64_t position = 0;
    for (int axis = 0; axis < operand->rank; axis++) {
        int64_t at = map[axis].offset;
        for (int k = 0; k < rank; k++)
            at += map[axis].step[k] * index[k];
        if (at < 0 || at % map[axis].divisor || at / map[axis].divisor >= operand->dims[axis])
            return -1;
        position = position * operand->dims[axis] + at / map[axis].divisor;
    }
    return position;
}

static int zero(expander *x, const node *n) { return term_const(x->g, n->type.dtype, (scalar){0}); }

static int parameter(expander *x, const node *n, int64_t position) {
    const void *known = x->known[n->param.index];
    if (!known)
        return term_load(x->g, n->type.dtype, n->param.index, position);
    const char *address = (const char *)known + position * dtype_size(n->type.dtype);
    return term_const(x->g, n->type.dtype, scalar_load(n->type.dtype, address));
}

static int combined(expander *x, op o, int total, int next) {
    return term_apply(x->g, o, term_at(x->g, total)->dtype, (int[]){total, next});
}

static int reduced(expander *x, ref r, const int64_t *index) {
    const node *n = node_at(x->source, r);
    const type *operand = type_at(x->source, n->in[0]);
    type box = *operand;
    for (int axis = 0; axis < box.rank; axis++)
        box.dims[axis] = n->axes & BIT(axis) ? box.dims[axis] : 1;
    int64_t offset[MAX_RANK] = {0};
    int total = 0;
    for (int64_t i = 0; i < type_count(&box); i++, advance(&box, offset)) {
        int next =
            x->elements[n->in[0]][position_of(operand, index) + position_of(operand, offset)];
        total = i ? combined(x, combining_op(n->op), total, next) : next;
    }
    return total;
}

static int contracted(expander *x, ref r, const int64_t *index) {
    const node *n = node_at(x->source, r);
    int64_t size[MAX_LABELS], by_label[MAX_LABELS] = {0}, at[MAX_RANK];
    summed_labels(x->source, n, size);
    for (int axis = 0; axis < n->type.rank; axis++)
        by_label[n->labels.result[axis]] = index[axis];
    int in[3] = {0};
    for (int64_t i = 0, count = term_count(x->source, r); i < count; i++) {
        for (int64_t label = MAX_LABELS - 1, rest = i; label >= 0; label--)
            if (size[label]) {
                by_label[label] = rest % size[label];
                rest /= size[label];
            }
        for (int side = 0; side < 2; side++) {
            const type *t = type_at(x->source, n->in[side]);
            for (int axis = 0; axis < t->rank; axis++)
                at[axis] = by_label[(side ? n->labels.right : n->labels.left)[axis]];
            in[side] = x->elements[n->in[side]][position_of(t, at)];
        }
        in[2] = term_apply(x->g, i ? OP_FMA : OP_MUL, n->type.dtype, in);
    }
    return in[2];
}

static int joined(expander *x, const node *n, const int64_t *index) {
    int64_t at[MAX_RANK];
    memcpy(at, index, sizeof at);
    const ref *part = n->in;
    for (; at[n->axis] >= type_at(x->source, *part)->dims[n->axis]; part++)
        at[n->axis] -= type_at(x->source, *part)->dims[n->axis];
    return x->elements[*part][position_of(type_at(x->source, *part), at)];
}

// Where in its first operand a gather or a scatter has the element at `index` of its indices.
static int64_t addressed(const expander *x, const node *n, const int64_t *index) {
    const type *t = type_at(x->source, n->in[0]);
    int64_t at[MAX_RANK], position = position_of(type_at(x->source, n->in[1]), index);
    memcpy(at, index, sizeof at);
    int64_t wanted = term_at(x->g, x->elements[n->in[1]][position])->value.i;
    at[n->axis] = min64(max64(wanted, 0), t->dims[n->axis] - 1);
    return position_of(t, at);
}

static int element(expander *x, ref r, int64_t position, const int64_t *index) {
    const node *n = node_at(x->source, r);
    switch (n->op) {
    case OP_PARAM: return parameter(x, n, position);
    case OP_CONST: return term_const(x->g, n->type.dtype, n->value);
    case OP_EMPTY: return zero(x, n);
    case OP_IOTA: return term_const(x->g, n->type.dtype, (scalar){.i = index[n->axis]});
    case OP_VIEW:
        position = mapped(n->map, type_at(x->source, n->in[0]), n->type.rank, index);
        return position < 0 ? zero(x, n) : x->elements[n->in[0]][position];
    case OP_CAT: return joined(x, n, index);
    case OP_GATHER: return x->elements[n->in[0]][addressed(x, n, index)];
    case OP_CONTRACT: return contracted(x, r, index);
    default: break;
    }
    if (has_terms(n->op))
        return reduced(x, r, index);
    if (!op_is_elementwise(n->op) || op_is_identity(n->op))
        return x->elements[n->in[0]][position];
    int in[3];
    for (int i = 0; i < n->arity; i++)
        in[i] = x->elements[n->in[i]][position];
    return term_apply(x->g, n->op, n->type.dtype, in);
}

// Writes the source of an update or a scatter over its base.
static void overwrite(expander *x, const node *n, int *base) {
    ref source = n->in[n->arity - 1];
    const type *t = type_at(x->source, source);
    int64_t index[MAX_RANK] = {0};
    for (int64_t i = 0; i < type_count(t); i++, advance(t, index)) {
        int *to = base + (n->op == OP_UPDATE ? mapped(n->map, &n->type, t->rank, index)
                                             : addressed(x, n, index));
        int next = x->elements[source][i];
        *to = n->op == OP_SCATTER_ADD ? combined(x, OP_ADD, *to, next) : next;
    }
}

// A few values that a view repeats along a long axis are the same for every position on that.
static void mark_shared(expander *x, const node *n, const int *elements) {
    uint64_t repeated = view_repeated_axes(n->map, n->map_rank, &n->type);
    int64_t count = type_count(&n->type), distinct = count, longest = 0;
    each_bit (axis, repeated) {
        distinct /= n->type.dims[axis];
        longest = max64(longest, n->type.dims[axis]);
    }
    for (int64_t i = 0; longest > max64(distinct, SHORT_AXIS) && i < count; i++)
        x->g->terms.at[elements[i]].is_shared = true;
}

// So is whatever is computed from those alone.
static void spread_sharing(term_graph *g) {
    vec_each (t, &g->terms) {
        bool follows = ops[t->op].arity > 0;
        for (int i = 0; i < ops[t->op].arity; i++)
            follows &= term_is_common(term_at(g, t->in[i]));
        t->is_shared |= follows;
    }
}

static bool has_known_indices(const expander *x, const node *n) {
    for (int64_t i = 0; i < type_count(type_at(x->source, n->in[1])); i++)
        if (term_at(x->g, x->elements[n->in[1]][i])->op != OP_CONST)
            return false;
    return type_count(type_at(x->source, n->in[0])) > 0;
}

bool expand_graph(arena *a, const graph *g, const void *const *known, expansion *result) {
    *result = (expansion){{a}, NEW_ARRAY(a, const int *, g->outputs.count)};
    expander x = {g, known, &result->graph, NEW_ARRAY(a, int *, g->nodes.count)};
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        if (ops[n->op].rule == RULE_INDEX && !has_known_indices(&x, n))
            return false;
        int64_t count = type_count(&n->type), index[MAX_RANK] = {0};
        x.elements[r] = NEW_ARRAY(a, int, count);
        for (int64_t i = 0; i < count; i++, advance(&n->type, index))
            x.elements[r][i] = element(&x, r, i, index);
        if (n->op == OP_UPDATE || n->op == OP_SCATTER || n->op == OP_SCATTER_ADD)
            overwrite(&x, n, x.elements[r]);
        if (n->op == OP_VIEW)
            mark_shared(&x, n, x.elements[r]);
    }
    bool *is_result = NEW_ARRAY(a, bool, x.g->terms.count);
    for (int i = 0; i < g->outputs.count; i++) {
        result->outputs[i] = x.elements[g->outputs.at[i]];
        for (int64_t k = 0; k < type_count(type_at(g, g->outputs.at[i])); k++)
            is_result[result->outputs[i][k]] = true;
    }
    terms_finish(x.g, is_result);
    spread_sharing(x.g);
    return true;
}
