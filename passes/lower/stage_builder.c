// Each kind of stored node as loops: a variable for every axis longer than one, except short axes
// that are unrolled into several results.
#include "passes/lower/stage_builder.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/simplify/simplify.h"
#include "passes/stage/packed.h"

#include <string.h>

ref same_elements(const graph *g, ref r) {
    while (only_reshapes(g, r) || op_is_identity(node_at(g, r)->op))
        r = node_at(g, r)->in[0];
    return r;
}

array *node_array(lowering *l, ref r) {
    const type *t = type_at(l->graph, r);
    if (!l->facts[r].array)
        l->facts[r].array = array_new(l->pool, SPACE_MEMORY, t->dtype, type_count(t));
    return l->facts[r].array;
}

// The stage runs before those that its node has already.
static stage_builder *builder_new(lowering *l, ref owner, stage_kind kind, array *to,
                                  const char *reason) {
    arena *a = l->pool->arena;
    stage_builder *b = NEW(a, stage_builder);
    *b = (stage_builder){
        .stage = NEW(a, stage), .number = l->builders++, .next = l->facts[owner].builders};
    *b->stage = (stage){.kind = kind, .combine = OP_COUNT, .array = to, .reason = reason};
    vec_push(a, &b->stage->nodes, owner);
    l->facts[owner].builders = b;
    return b;
}

static void add_vars(pool *p, stage *s, const type *t, uint64_t along, uint64_t unrolled,
                     const expr **index) {
    for (int axis = 0; axis < t->rank; axis++)
        index[axis] =
            stage_add_var(p, s, unrolled & BIT(axis) ? 1 : t->dims[axis], along & BIT(axis));
}

static site *want(lowering *l, stage_builder *b, ref r, const expr *const *index, double weight) {
    return site_request(l, r, &(site){.builder = b, .weight = weight}, index,
                        x_bool(l->pool, true));
}

static double all_points(const stage_builder *b) {
    return (double)stage_count(b->stage, ~(uint64_t)0);
}

static void add_result(lowering *l, stage_builder *b, const expr *index, site *value) {
    vec_push(l->pool->arena, &b->stage->results, (result){.index = index});
    vec_push(l->pool->arena, &b->roots, value);
}

static uint64_t axes_to_unroll(const lowering *l, const type *t, uint64_t axes, int64_t most) {
    uint64_t chosen = 0;
    int64_t copies = 1;
    for (int axis = t->rank - 1; axis >= 0; axis--)
        if (axes & BIT(axis) && copies * t->dims[axis] <= most) {
            chosen |= BIT(axis);
            copies *= t->dims[axis];
        }
    return worth_unrolling(l, type_count(t) / copies) ? chosen : 0;
}

// Steps the unrolled axes of `index` on, and returns false after the last position.
static bool next_position(pool *p, const type *t, uint64_t unrolled, const expr **index) {
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (!(unrolled & BIT(axis)))
            continue;
        index[axis] = i_const(p, (index[axis]->value.i + 1) % t->dims[axis]);
        if (!x_is(index[axis], 0))
            return true;
    }
    return false;
}

// The axes of `t` that an OP_SLAB of its elements, perhaps in another shape, wants unrolled.
static uint64_t slab_axes(const node *slab, const type *t) {
    int64_t wanted[MAX_RANK], strides[MAX_RANK];
    uint64_t axes = 0;
    type_strides(&slab->type, wanted);
    type_strides(t, strides);
    each_bit (own, slab->axes)
        each_bit (axis, type_long_axes(t))
            if (strides[axis] == wanted[own] && t->dims[axis] == slab->type.dims[own])
                axes |= BIT(axis);
    return axes;
}

static void begin_map(lowering *l, ref r, const char *reason) {
    pool *p = l->pool;
    const type *t = type_at(l->graph, r);
    stage_builder *b = builder_new(l, r, STAGE_MAP, node_array(l, r), reason);
    const node *slab = l->facts[r].slab;
    uint64_t unrolled =
        slab ? slab_axes(slab, t) : axes_to_unroll(l, t, l->facts[r].short_axes, MOST_UNROLLED);
    const expr *index[MAX_RANK];
    add_vars(p, b->stage, t, 0, unrolled, index);
    do {
        site *own =
            site_new(l, r, &(site){.builder = b, .weight = all_points(b)}, index, x_bool(p, true));
        site_open(l, own);
        add_result(l, b, flat_index(p, t, index), own);
    } while (next_position(p, t, unrolled, index));
}

void begin_copy(lowering *l, ref owner, ref r, array *to, const char *reason) {
    const type *t = type_at(l->graph, r);
    stage_builder *b = builder_new(l, owner, STAGE_MAP, to, reason);
    const expr *index[MAX_RANK];
    add_vars(l->pool, b->stage, t, 0, 0, index);
    add_result(l, b, flat_index(l->pool, t, index), want(l, b, r, index, all_points(b)));
}

static void begin_reduce(lowering *l, ref r, const node *n, const char *reason) {
    pool *p = l->pool;
    const type *t = type_at(l->graph, n->in[0]);
    stage_builder *b = builder_new(l, r, STAGE_REDUCE, node_array(l, r), reason);
    b->stage->combine = combining_op(n->op);
    uint64_t unrolled =
        l->facts[r].slab
            ? 0
            : axes_to_unroll(l, t, l->facts[n->in[0]].short_axes & ~n->axes, SHORT_AXIS);
    const expr *index[MAX_RANK], *kept[MAX_RANK];
    add_vars(p, b->stage, t, n->axes, unrolled, index);
    do {
        for (int axis = 0; axis < t->rank; axis++)
            kept[axis] = n->axes & BIT(axis) ? i_const(p, 0) : index[axis];
        add_result(l, b, flat_index(p, &n->type, kept), want(l, b, n->in[0], index, all_points(b)));
    } while (next_position(p, t, unrolled, index));
}

static void begin_contract(lowering *l, ref r, const node *n, const char *reason) {
    pool *p = l->pool;
    stage_builder *b = builder_new(l, r, STAGE_CONTRACT, node_array(l, r), reason);
    b->stage->combine = OP_ADD;
    const expr *by_label[MAX_LABELS], *index[MAX_RANK];
    int64_t size[MAX_LABELS];
    add_vars(p, b->stage, &n->type, 0, 0, index);
    vec_push(p->arena, &b->stage->results, (result){.index = flat_index(p, &n->type, index)});
    for (int axis = 0; axis < n->type.rank; axis++)
        by_label[n->labels.result[axis]] = index[axis];
    summed_labels(l->graph, n, size);
    for (int label = 0; label < MAX_LABELS; label++)
        if (size[label])
            by_label[label] = stage_add_var(p, b->stage, size[label], true);
    for (int side = 0; side < 2; side++) {
        const type *t = type_at(l->graph, n->in[side]);
        label_index(side ? n->labels.right : n->labels.left, t->rank, by_label, index);
        double count = (double)type_count(t);
        double packed = all_points(b) / PACKED_REUSE > count ? all_points(b) / PACKED_REUSE : count;
        site *factor =
            want(l, b, n->in[side], index, dtype_is_float(t->dtype) ? packed : all_points(b));
        vec_push(p->arena, &b->roots, factor);
    }
}

static int64_t positions_read(const lowering *l, ref r, const node *n) {
    int64_t size = n->type.dims[n->axis], most = l->facts[r].array ? size : 1;
    for (const site *s = l->facts[r].sites; s; s = s->next)
        most = max64(most, min64(s->index[n->axis]->high, size - 1) + 1);
    return most;
}

static void begin_along(lowering *l, ref r, const node *n, const char *reason) {
    int64_t wanted = positions_read(l, r, n);
    stage_kind kind = n->op == OP_CUMSUM ? STAGE_CUMULATIVE : STAGE_SORT;
    stage_builder *b = builder_new(l, r, kind, node_array(l, r), reason);
    b->stage->combine = kind == STAGE_CUMULATIVE ? OP_ADD : OP_COUNT;
    b->stage->wanted = wanted;
    const expr *index[MAX_RANK];
    add_vars(l->pool, b->stage, &n->type, BIT(n->axis), 0, index);
    add_result(l, b, flat_index(l->pool, &n->type, index),
               want(l, b, n->in[0], index, all_points(b)));
}

static void begin_segments(lowering *l, ref r, const node *n, const char *reason) {
    pool *p = l->pool;
    const type *terms = type_at(l->graph, n->in[0]);
    stage_builder *b = builder_new(l, r, STAGE_REDUCE, node_array(l, r), reason);
    b->stage->combine = OP_ADD;
    const expr *index[MAX_RANK];
    add_vars(p, b->stage, &n->type, 0, 0, index);
    const expr *at = flat_index(p, &n->type, index), *segment = index[n->axis];
    const expr *following = i_offset(p, segment, 1);
    b->begin = want(l, b, n->in[1], &segment, (double)n->type.dims[n->axis]);
    b->end = want(l, b, n->in[1], &following, (double)n->type.dims[n->axis]);
    b->limit = terms->dims[n->axis];
    index[n->axis] = stage_add_var(p, b->stage, max64(b->limit, 2), true);
    add_result(l, b, at, want(l, b, n->in[0], index, (double)type_count(terms)));
}

static bool has_one_use(const lowering *l, ref r, ref root) {
    for (;; r = node_at(l->graph, r)->in[0]) {
        if (l->facts[r].users > 1 || l->facts[r].is_output)
            return false;
        if (r == root)
            return true;
    }
}

// Sees to it that the array of `s`, which changes part of its first operand, starts as that. A base
// that nothing else reads is simply computed into the same array.
static void start_from_base(lowering *l, ref r, stage *s) {
    ref operand = node_at(l->graph, r)->in[0], base = same_elements(l->graph, operand);
    const node *n = node_at(l->graph, base);
    s->shares_array = true;
    if (n->op == OP_EMPTY)
        return;
    bool is_stored = needs_loops(l, base) || l->facts[base].is_output;
    if (n->op != OP_PARAM && has_one_use(l, operand, base))
        l->facts[base].array = s->array;
    else if (n->op == OP_PARAM ? !n->param.by_value : is_stored && s->array->count > SMALL_ARRAY)
        s->base = node_array(l, base);
    else
        begin_copy(l, r, operand, s->array, "part of it is then changed");
}

static void begin_update(lowering *l, ref r, const node *n, const char *reason) {
    const type *source = type_at(l->graph, n->in[1]);
    stage_builder *b = builder_new(l, r, STAGE_MAP, node_array(l, r), reason);
    const expr *index[MAX_RANK], *mapped[MAX_RANK];
    add_vars(l->pool, b->stage, source, 0, 0, index);
    map_index(l->pool, n->map, &n->type, source->rank, index, mapped);
    add_result(l, b, flat_index(l->pool, &n->type, mapped),
               want(l, b, n->in[1], index, all_points(b)));
    start_from_base(l, r, b->stage);
}

static void begin_scatter(lowering *l, ref r, const node *n, const char *reason) {
    pool *p = l->pool;
    stage_builder *b = builder_new(l, r, STAGE_SCATTER, node_array(l, r), reason);
    b->stage->combine = n->op == OP_SCATTER_ADD ? OP_ADD : OP_COUNT;
    const expr *index[MAX_RANK];
    int64_t strides[MAX_RANK];
    add_vars(p, b->stage, type_at(l->graph, n->in[2]), BIT(n->axis), 0, index);
    b->position = want(l, b, n->in[1], index, all_points(b));
    site *value = want(l, b, n->in[2], index, all_points(b));
    type_strides(&n->type, strides);
    b->limit = n->type.dims[n->axis] - 1;
    b->stride = strides[n->axis];
    index[n->axis] = i_const(p, 0);
    add_result(l, b, flat_index(p, &n->type, index), value);
    start_from_base(l, r, b->stage);
}

void begin_stages(lowering *l, ref r, const char *reason) {
    const node *n = node_at(l->graph, r);
    if (!needs_loops(l, r))
        begin_map(l, r, reason);
    else if (ops[n->op].rule == RULE_REDUCE)
        begin_reduce(l, r, n, reason);
    else if (ops[n->op].rule == RULE_ALONG)
        begin_along(l, r, n, reason);
    else if (n->op == OP_CONTRACT)
        begin_contract(l, r, n, reason);
    else if (n->op == OP_SEGMENT_SUM)
        begin_segments(l, r, n, reason);
    else if (n->op == OP_UPDATE)
        begin_update(l, r, n, reason);
    else
        begin_scatter(l, r, n, reason);
}

// An integer that sorts as `value` does: the bits of a float, with the negative ones reversed.
static const expr *sort_key(pool *p, const expr *value, bool descending) {
    frit_dtype dtype = dtype_size(value->dtype) == 8 ? FRIT_I64 : FRIT_I32;
    const expr *key = NULL;
    if (dtype_is_float(value->dtype)) {
        const expr *x = x_cast(p, working_dtype(value->dtype), value);
        const expr *largest = x_const(p, dtype, dtype_highest(dtype));
        const expr *bits = x_bitcast(p, dtype, x_binary(p, OP_ADD, x, x_number(p, x->dtype, 0)));
        const expr *negative = x_binary(p, OP_LT, bits, x_number(p, dtype, 0));
        key = x_where(p, negative, x_binary(p, OP_XOR, bits, largest), bits);
        key = x_where(p, x_binary(p, OP_NE, x, x), largest, key);
    } else {
        key = x_cast(p, dtype, value);
    }
    return descending ? x_unary(p, OP_NOT, key) : key;
}

static bool is_matrix_product(const stage *s) {
    int64_t rows = stage_count(s, stage_side(s, false)),
            columns = stage_count(s, stage_side(s, true));
    const result *r = &s->results.at[0];
    return dtype_is_float(r->value->dtype) && s->along && !(s->along & ~r->value->vars) &&
           !(s->along & ~r->factor->vars) &&
           !(stage_vars(s) & ~r->value->vars & ~r->factor->vars) && min64(rows, columns) >= 2 &&
           max64(rows, columns) >= SHORT_AXIS && s->points >= SMALL_PRODUCT;
}

void demote_small_product(pool *p, stage *s) {
    if (s->kind == STAGE_CONTRACT && !is_matrix_product(s)) {
        s->kind = STAGE_REDUCE;
        stage_update(p, s);
    }
}

static void take_values(lowering *l, const node *n, stage_builder *b) {
    pool *p = l->pool;
    stage *s = b->stage;
    frit_dtype dtype = s->combine == OP_COUNT ? s->array->dtype : working_dtype(s->array->dtype);
    if (s->kind == STAGE_CUMULATIVE && dtype_is_float(dtype))
        dtype = FRIT_F64; // a running sum cannot be pairwise
    site **root = b->roots.at;
    vec_each (r, &s->results) {
        if (!(*root)->value)
            site_compute(l, *root);
        const expr *value = (*root++)->value;
        r->value =
            s->kind == STAGE_SORT ? sort_key(p, value, n->descending) : x_cast(p, dtype, value);
        if (s->kind == STAGE_CONTRACT)
            r->factor = x_cast(p, dtype, (*root++)->value);
    }
    if (b->begin) {
        s->begin = clamp_index(p, b->begin->value, b->limit);
        s->end = clamp_index(p, b->end->value, b->limit);
    }
    if (b->position) {
        s->position = clamp_index(p, b->position->value, b->limit);
        s->results.at[0].index = i_mix(p, s->results.at[0].index, b->stride, s->position);
    }
}

// Whether the variables of `s` are kept whole until settle_packed_product has seen it.
static bool may_be_packed(const lowering *l, const stage *s) {
    vec_each (r, &s->nodes)
        if (node_at(l->graph, *r)->op == OP_DECODED)
            return l->options.finds_packed && !s->in_slabs && stage_reduces(s) &&
                   s->results.at[0].factor;
    return false;
}

void settle_packed_product(const lowering *l, stage *s) {
    packed_product found;
    if (!may_be_packed(l, s))
        return;
    if (find_packed_product(l->pool, s, &found)) {
        s->kind = STAGE_PACKED;
        stage_update(l->pool, s);
        return;
    }
    stage_split_divisions(l->pool, s);
    demote_small_product(l->pool, s);
}

stage *builder_finish(lowering *l, ref r, stage_builder *b) {
    stage *s = b->stage;
    take_values(l, node_at(l->graph, r), b);
    if (!s->along && s->kind != STAGE_SCATTER)
        stage_make_map(l->pool, s);
    stage_update(l->pool, s);
    if (may_be_packed(l, s))
        return s;
    stage_split_divisions(l->pool, s);
    demote_small_product(l->pool, s);
    return s;
}

array *array_in_memory(lowering *l, ref r) {
    const node *n = node_at(l->graph, r);
    if (n->op == OP_EMPTY || type_count(&n->type) == 0)
        return NULL;
    if (n->op != OP_PARAM || !n->param.by_value)
        return node_array(l, r);
    array *copy = array_new(l->pool, SPACE_MEMORY, n->type.dtype, 1);
    begin_copy(l, r, r, copy, "it is needed in memory");
    return copy;
}
