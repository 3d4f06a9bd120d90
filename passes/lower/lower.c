// Each primitive at one site: which elements of its operands it reads, and what it makes of them.
// Movement is only a change of index, so views cost nothing but the address arithmetic that is left
// after simplification.
#include "passes/lower/lower.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/loop/index.h"
#include "ir/loop/rewrite.h"

#include <string.h>

op combining_op(op reduction) {
    return reduction == OP_PROD   ? OP_MUL
           : reduction == OP_AMAX ? OP_MAX
           : reduction == OP_AMIN ? OP_MIN
                                  : OP_ADD;
}

void summed_labels(const graph *g, const node *n, int64_t size[MAX_LABELS]) {
    const type *left = type_at(g, n->in[0]);
    memset(size, 0, MAX_LABELS * sizeof *size);
    for (int axis = 0; axis < left->rank; axis++)
        size[n->labels.left[axis]] = left->dims[axis];
    for (int axis = 0; axis < n->type.rank; axis++)
        size[n->labels.result[axis]] = 0;
}

int64_t term_count(const graph *g, ref r) {
    const node *n = node_at(g, r);
    if (n->op == OP_CUMSUM)
        return n->type.dims[n->axis];
    if (n->op != OP_CONTRACT)
        return type_count(type_at(g, n->in[0])) / max64(type_count(&n->type), 1);
    int64_t size[MAX_LABELS], count = 1;
    summed_labels(g, n, size);
    for (int label = 0; label < MAX_LABELS; label++)
        count *= max64(size[label], 1);
    return count;
}

bool worth_unrolling(const lowering *l, int64_t elements) {
    return l->options.fixed_shapes || elements >= WORTH_UNROLLING;
}

bool needs_loops(const lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    if (ops[n->op].rule == RULE_REDUCE || n->op == OP_CONTRACT || n->op == OP_CUMSUM)
        return term_count(l->graph, r) > SHORT_AXIS || l->facts[r].slab ||
               !worth_unrolling(l, type_count(&n->type));
    return n->op == OP_ARGSORT || n->op == OP_UPDATE || ops[n->op].rule == RULE_CALL ||
           (ops[n->op].rule == RULE_INDEX && n->op != OP_GATHER);
}

const expr *flat_index(pool *p, const type *t, const expr *const *index) {
    int64_t strides[MAX_RANK];
    type_strides(t, strides);
    return i_affine(p, FRIT_I64, 0, t->rank, index, strides);
}

const expr *map_index(pool *p, const view_axis *map, const type *operand, int rank,
                      const expr *const *index, const expr **mapped) {
    const expr *guard = x_bool(p, true);
    for (int axis = 0; axis < operand->rank; axis++) {
        const expr *at = i_affine(p, FRIT_I64, map[axis].offset, rank, index, map[axis].step);
        const expr *exact = x_binary(p, OP_EQ, i_mod(p, at, map[axis].divisor), i_const(p, 0));
        mapped[axis] = i_div(p, at, map[axis].divisor);
        guard = x_binary(p, OP_AND, x_binary(p, OP_AND, guard, exact),
                         i_below(p, mapped[axis], operand->dims[axis]));
        if (operand->dims[axis] == 1)
            mapped[axis] = i_const(p, 0);
    }
    return guard;
}

void label_index(const uint8_t *labels, int rank, const expr *const *by_label, const expr **index) {
    for (int axis = 0; axis < rank; axis++)
        index[axis] = by_label[labels[axis]];
}

// An index that was widened from i32 is clamped before that, where a vector holds twice as many.
const expr *clamp_index(pool *p, const expr *index, int64_t highest) {
    if (index->kind == X_OP && index->op == OP_CAST && index->in[0]->dtype == FRIT_I32 &&
        highest <= INT32_MAX)
        index = index->in[0];
    index = x_binary(p, OP_MAX, index, x_number(p, index->dtype, 0));
    return x_cast(p, FRIT_I64,
                  x_binary(p, OP_MIN, index, x_const(p, index->dtype, (scalar){.i = highest})));
}

site *site_new(lowering *l, ref r, const site *user, const expr *const *index, const expr *guard) {
    arena *a = l->pool->arena;
    size_t rank = (size_t)type_at(l->graph, r)->rank;
    site *s = NEW(a, site);
    *s = (site){.node = r, .builder = user->builder, .weight = user->weight, .guard = guard};
    s->is_scattered = user->is_scattered;
    s->index = index == user->index ? index : arena_copy(a, index, rank, sizeof(expr *));
    return s;
}

static int input_count(const node *n) {
    if (n->op == OP_CONST || n->op == OP_IOTA)
        return 0;
    return n->op == OP_PARAM && n->param.by_value ? 1 : ARRAY_INPUTS;
}

static map_value *wanted_by(lowering *l, const site *s) {
    return map_slot(l->pool->arena, &l->wanted,
                    (uint64_t)s->builder->number << 32 | (uint32_t)s->node);
}

site *site_request(lowering *l, ref r, const site *user, const expr *const *index,
                   const expr *guard) {
    int rank = type_at(l->graph, r)->rank;
    uint64_t key =
        hash_mix(hash_mix((uint64_t)r, (uint64_t)user->builder->number), (uint64_t)guard->id);
    for (int axis = 0; axis < rank; axis++)
        key = hash_mix(key, (uint64_t)index[axis]->id);
    map_value *entry = map_slot(l->pool->arena, &l->sites, key);
    site *s = entry->pointer;
    if (s && s->node == r && s->builder == user->builder && s->guard == guard &&
        memcmp(s->index, index, (size_t)rank * sizeof(expr *)) == 0)
        return s;
    entry->pointer = s = site_new(l, r, user, index, guard);
    s->next = l->facts[r].sites;
    l->facts[r].sites = s;
    // A node counts as an input of the stage from when it is first wanted until it is inlined.
    if (wanted_by(l, s)->number++ == 0)
        s->builder->inputs += input_count(node_at(l->graph, r));
    return s;
}

static void read_guarded(lowering *l, site *s, int operand, const expr *const *index,
                         const expr *guard) {
    site *read = site_request(l, node_at(l->graph, s->node)->in[operand], s, index, guard);
    vec_push(l->pool->arena, &s->operands, read);
}

static void read_at(lowering *l, site *s, int operand, const expr *const *index) {
    read_guarded(l, s, operand, index, s->guard);
}

static bool has_one_key(const graph *g, const node *n) {
    return n->op == OP_RANDOM && type_at(g, n->in[0])->rank == 0;
}

static void open_view(lowering *l, site *s, const node *n) {
    const type *operand = type_at(l->graph, n->in[0]);
    const expr *index[MAX_RANK];
    s->detail = map_index(l->pool, n->map, operand, n->type.rank, s->index, index);
    if (view_in_range(n->map, operand, &n->type))
        s->detail = x_bool(l->pool, true);
    const expr *guard = x_binary(l->pool, OP_AND, s->guard, s->detail);
    if (!x_is(guard, 0))
        read_guarded(l, s, 0, index, guard);
}

static void open_reshape(lowering *l, site *s, const node *n) {
    const type *operand = type_at(l->graph, n->in[0]);
    const expr *flat = flat_index(l->pool, &n->type, s->index), *index[MAX_RANK];
    int64_t strides[MAX_RANK], count = type_count(operand);
    type_strides(operand, strides);
    for (int axis = 0; axis < operand->rank; axis++) {
        int64_t size = operand->dims[axis];
        bool outermost = size > 1 && strides[axis] * size == count;
        index[axis] = outermost ? i_div(l->pool, flat, strides[axis])
                                : i_digit(l->pool, flat, strides[axis], size);
    }
    read_at(l, s, 0, index);
}

// The index that is read is not known until the forward walk, so a stand-in takes its place.
static void open_gather(lowering *l, site *s, const node *n) {
    const expr *index[MAX_RANK];
    memcpy(index, s->index, (size_t)n->type.rank * sizeof(expr *));
    int64_t size = type_at(l->graph, n->in[0])->dims[n->axis];
    s->detail = index[n->axis] = expr_intern(
        l->pool,
        &(expr){.kind = X_LOCAL, .dtype = FRIT_I64, .value.i = -++l->stand_ins, .high = size - 1});
    read_at(l, s, 0, index);
    vec_last(&s->operands)->is_scattered |= type_long_axes(&n->type) >> n->axis == 1;
    read_at(l, s, 1, s->index);
}

// Sets the entries of `index` that have a size to the digits of `term`.
static void set_term(pool *p, int64_t term, const int64_t *size, int count, const expr **index) {
    for (int i = count - 1; i >= 0; i--)
        if (size[i]) {
            index[i] = i_const(p, term % size[i]);
            term /= size[i];
        }
}

static void open_short_reduction(lowering *l, site *s, const node *n) {
    const type *operand = type_at(l->graph, n->in[0]);
    uint64_t axes = n->op == OP_CUMSUM ? BIT(n->axis) : n->axes;
    int64_t size[MAX_RANK] = {0}, terms = term_count(l->graph, s->node);
    const expr *index[MAX_RANK];
    memcpy(index, s->index, (size_t)n->type.rank * sizeof(expr *));
    each_bit (axis, axes)
        size[axis] = operand->dims[axis];
    if (n->op == OP_CUMSUM)
        terms = max64(1, min64(terms, s->index[n->axis]->high + 1));
    for (int64_t term = 0; term < terms; term++) {
        set_term(l->pool, term, size, operand->rank, index);
        read_at(l, s, 0, index);
    }
}

static void open_short_contraction(lowering *l, site *s, const node *n) {
    int64_t size[MAX_LABELS];
    const expr *by_label[MAX_LABELS], *index[MAX_RANK];
    summed_labels(l->graph, n, size);
    for (int axis = 0; axis < n->type.rank; axis++)
        by_label[n->labels.result[axis]] = s->index[axis];
    for (int64_t term = 0; term < term_count(l->graph, s->node); term++) {
        set_term(l->pool, term, size, MAX_LABELS, by_label);
        for (int side = 0; side < 2; side++) {
            int rank = type_at(l->graph, n->in[side])->rank;
            label_index(side ? n->labels.right : n->labels.left, rank, by_label, index);
            read_at(l, s, side, index);
        }
    }
}

void site_open(lowering *l, site *s) {
    const node *n = node_at(l->graph, s->node);
    map_value *wanted = wanted_by(l, s);
    s->builder->inputs -= wanted->number > 0 ? input_count(n) : 0;
    wanted->number = -1;
    if (n->op == OP_VIEW)
        open_view(l, s, n);
    else if (n->op == OP_RESHAPE)
        open_reshape(l, s, n);
    else if (n->op == OP_GATHER)
        open_gather(l, s, n);
    else if (n->op == OP_CONTRACT)
        open_short_contraction(l, s, n);
    else if (ops[n->op].rule == RULE_REDUCE || n->op == OP_CUMSUM)
        open_short_reduction(l, s, n);
    else
        for (int i = 0; i < n->arity; i++)
            read_guarded(l, s, i, s->index,
                         has_one_key(l->graph, n) ? x_bool(l->pool, true) : s->guard);
    s->builder->size += op_is_elementwise(n->op) || n->op == OP_RANDOM
                            ? (int)min64(ops[n->op].cost, LARGEST_OP)
                            : s->operands.count;
}

static const expr *operand_value(const site *s, int i) { return s->operands.at[i]->value; }

static const expr *combine_terms(pool *p, const site *s, const node *n) {
    frit_dtype dtype = working_dtype(n->type.dtype);
    const expr *total = NULL;
    for (int i = 0; i < s->operands.count; i++) {
        const expr *term = x_cast(p, dtype, operand_value(s, i));
        if (n->op == OP_CONTRACT) {
            const expr *other = x_cast(p, dtype, operand_value(s, ++i));
            total = total ? x_fma(p, term, other, total) : x_binary(p, OP_MUL, term, other);
            continue;
        }
        const expr *next = total ? x_binary(p, combining_op(n->op), total, term) : term;
        if (n->op == OP_CUMSUM && total)
            next = x_where(p, x_binary(p, OP_LE, i_const(p, i), s->index[n->axis]), next, total);
        total = next;
    }
    return x_cast(p, n->type.dtype, total);
}

static const expr *gathered(pool *p, const site *s) {
    rewriter r = {.pool = p};
    rewrite_as(&r, s->detail, clamp_index(p, operand_value(s, 1), s->detail->high));
    return rewrite(&r, operand_value(s, 0));
}

// Zeros will do for what is unspecified, and as a mask they show limits.c what is not wanted.
static const expr *trimmed(pool *p, const site *s, const node *n) {
    const expr *within = x_binary(p, OP_LT, s->index[n->axis], operand_value(s, 1));
    return x_where(p, within, operand_value(s, 0), x_number(p, n->type.dtype, 0));
}

static const expr *drawn(pool *p, const site *s, const node *n, int key_rank) {
    type of_one_key = n->type;
    for (int axis = 0; axis < key_rank; axis++)
        of_one_key = type_row(&of_one_key);
    return random_bits(p, operand_value(s, 0), operand_value(s, 1),
                       flat_index(p, &of_one_key, s->index + key_rank));
}

static const expr *computed(pool *p, const graph *g, const site *s, const node *n) {
    frit_dtype dtype = n->type.dtype;
    switch (n->op) {
    case OP_CONST: return x_const(p, dtype, n->value);
    case OP_EMPTY: return x_number(p, dtype, 0);
    case OP_IOTA: return x_cast(p, dtype, s->index[n->axis]);
    case OP_RANDOM: return drawn(p, s, n, type_at(g, n->in[0])->rank);
    case OP_CAST: return x_cast(p, dtype, operand_value(s, 0));
    case OP_BITCAST: return x_bitcast(p, dtype, operand_value(s, 0));
    case OP_CHECK: return x_check(p, &n->check, operand_value(s, 0), s->guard);
    case OP_WHERE: return x_where(p, operand_value(s, 0), operand_value(s, 1), operand_value(s, 2));
    case OP_RESHAPE: return operand_value(s, 0);
    case OP_VIEW:
        return s->operands.count ? x_where(p, s->detail, operand_value(s, 0), x_number(p, dtype, 0))
                                 : x_number(p, dtype, 0);
    case OP_GATHER: return gathered(p, s);
    case OP_TRIM: return trimmed(p, s, n);
    default:
        if (op_is_identity(n->op))
            return operand_value(s, 0);
        if (!op_is_elementwise(n->op))
            return combine_terms(p, s, n);
        return n->arity == 1 ? x_unary(p, n->op, operand_value(s, 0))
                             : x_binary(p, n->op, operand_value(s, 0), operand_value(s, 1));
    }
}

void site_compute(lowering *l, site *s) {
    const node *n = node_at(l->graph, s->node);
    // Where padding makes digits overflow, taking an address apart cannot always be undone.
    bool reads_slab = n->op == OP_RESHAPE && node_at(l->graph, n->in[0])->op == OP_SLAB &&
                      l->facts[node_at(l->graph, n->in[0])->in[0]].builders;
    if (reads_slab)
        s->value = x_load(l->pool, l->facts[node_at(l->graph, n->in[0])->in[0]].array,
                          flat_index(l->pool, &n->type, s->index), s->guard);
    else
        s->value = computed(l->pool, l->graph, s, n);
}

void site_load(lowering *l, site *s) {
    pool *p = l->pool;
    const array *from = l->facts[s->node].array;
    if (from->count <= 1)
        s->value = x_load(p, from, i_const(p, 0), x_bool(p, from->count));
    else
        s->value = x_load(p, from, flat_index(p, type_at(l->graph, s->node), s->index), s->guard);
}
