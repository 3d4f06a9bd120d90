// The rules. An element is reached by what reaches the elements that it is computed from.
// Primitives that only move elements move sets just as they would integers, so the reference
// evaluator does those. It also computes the indices and conditions that are the same for every
// input. Any other condition counts as both true and false, and any other index as every position
// on its axis.
#include "passes/sparsity/reach.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/reference/node.h"

#include <string.h>

block *block_new(reach_store *s, int64_t bytes) {
    map_value *spare = map_find(&s->free_blocks, (uint64_t)bytes);
    block *b = spare ? spare->pointer : NULL;
    if (b) {
        spare->pointer = b->next_free;
        memset(b->data, 0, b->bytes);
    } else {
        b = arena_alloc(s->arena, 1, sizeof *b + (size_t)bytes);
    }
    *b = (block){1, (size_t)bytes};
    return b;
}

static block *block_retain(block *b) {
    if (b)
        b->references++;
    return b;
}

static void block_release(reach_store *s, block *b) {
    if (!b || --b->references > 0)
        return;
    map_value *spare = map_slot(s->arena, &s->free_blocks, b->bytes);
    b->next_free = spare->pointer;
    spare->pointer = b;
}

reach reach_retain(reach r) { return (reach){block_retain(r.sets), block_retain(r.known)}; }

void reach_release(reach_store *s, reach r) {
    block_release(s, r.sets);
    block_release(s, r.known);
}

static bool block_equal(const block *a, const block *b) {
    return a == b || (a && b && memcmp(a->data, b->data, a->bytes) == 0);
}

bool reach_equal(reach a, reach b) {
    return block_equal(a.sets, b.sets) && block_equal(a.known, b.known);
}

// Element by element. Either may be NULL.
static block *united(reach_store *s, block *a, block *b) {
    if (!a || !b || a == b)
        return block_retain(a ? a : b);
    block *both = block_new(s, (int64_t)a->bytes);
    for (size_t i = 0; i < a->bytes / sizeof(set); i++)
        sets_in(both)[i] = set_union(s->sets, sets_in(a)[i], sets_in(b)[i]);
    return both;
}

reach reach_either(reach_store *s, reach a, reach b) {
    return (reach){united(s, a.sets, b.sets),
                   block_equal(a.known, b.known) ? block_retain(a.known) : NULL};
}

// One rule at work.
typedef struct step {
    reach_store *store;
    const graph *g;
    const node *n;
    const reach *in;
} step;

static const type *operand_type(const step *s, int i) { return type_at(s->g, s->n->in[i]); }

// Runs the primitive on what is known of its integers, and on sets in place of its floats.
static block *evaluated(const step *s) {
    const node *n = s->n;
    struct {
        type type;
        block *data;
    } few[3], *given = n->arity <= 3 ? few : arena_alloc(s->store->arena, n->arity, sizeof *few);
    dense few_in[3], *in = n->arity <= 3 ? few_in : NEW_ARRAY(s->store->arena, dense, n->arity);
    for (int i = 0; i < n->arity; i++) {
        const type *t = operand_type(s, i);
        bool is_float = dtype_is_float(t->dtype);
        given[i].type = is_float ? type_as(t, FRIT_I32) : *t;
        given[i].data = block_retain(is_float ? s->in[i].sets : s->in[i].known);
        given[i].data = given[i].data ? given[i].data : sets_new(s->store, t);
        in[i] = (dense){&given[i].type, given[i].data->data};
    }
    type t = dtype_is_float(n->type.dtype) ? type_as(&n->type, FRIT_I32) : n->type;
    block *out = block_new(s->store, type_bytes(&t));
    arena_require(s->store->arena, evaluate_node(n, in, (dense){&t, out->data}));
    for (int i = 0; i < n->arity; i++)
        block_release(s->store, given[i].data);
    return out;
}

// Visits each position of `shape`, and adds the set that `from` has there to the one in `to`. A
// stride of 0 in `to` reduces an axis, and one in `from` broadcasts it.
static void add_strided(set_store *store, const type *shape, set *to, const int64_t *to_strides,
                        const set *from, const int64_t *from_strides) {
    int64_t position[MAX_RANK] = {0};
    for (int64_t left = type_count(shape); left > 0; left--) {
        *to = set_union(store, *to, *from);
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            int64_t change = position[axis] + 1 < shape->dims[axis] ? 1 : -position[axis];
            position[axis] += change;
            to += change * to_strides[axis];
            from += change * from_strides[axis];
            if (change == 1)
                break;
        }
    }
}

// Unites operand `i` along `axes`, and adds that to every element of `out` that it goes into. Axis
// k of the operand is axis place[k] of the result, or axis k if `place` is NULL.
static void add_lines(const step *s, block *out, int i, uint64_t axes, const int *place) {
    if (!s->in[i].sets)
        return;
    const type *from = operand_type(s, i), lines = type_reduced(from, axes);
    int64_t own[MAX_RANK], kept[MAX_RANK], spread[MAX_RANK] = {0};
    type_strides(&lines, kept);
    for (int axis = 0; axis < from->rank; axis++)
        if (axes & BIT(axis))
            kept[axis] = 0;
        else
            spread[place ? place[axis] : axis] = kept[axis];
    block *reduced = sets_new(s->store, &lines);
    type_strides(from, own);
    add_strided(s->store->sets, from, sets_in(reduced), kept, sets_in(s->in[i].sets), own);
    type_strides(&s->n->type, own);
    add_strided(s->store->sets, &s->n->type, sets_in(out), own, sets_in(reduced), spread);
    block_release(s->store, reduced);
}

static void add_factor(const step *s, block *out, int i) {
    const contraction_labels *labels = &s->n->labels;
    int place[MAX_RANK] = {0};
    uint64_t summed = 0;
    for (int axis = 0; axis < operand_type(s, i)->rank; axis++) {
        int label = (i ? labels->right : labels->left)[axis];
        const uint8_t *same = memchr(labels->result, label, (size_t)s->n->type.rank);
        if (same)
            place[axis] = (int)(same - labels->result);
        else
            summed |= BIT(axis);
    }
    add_lines(s, out, i, summed, place);
}

static int64_t clamped(int64_t x, int64_t high) { return min64(max64(x, 0), high); }

// The sums along one line of `length` terms, whose elements are `stride` apart.
static void add_line(const step *s, set *out, const set *terms, int64_t length, int64_t stride,
                     const int64_t *index) {
    set_store *store = s->store->sets;
    int64_t count = s->n->type.dims[s->n->axis];
    for (int64_t k = 0; s->n->op == OP_CUMSUM && k < length; k++)
        out[k * stride] = set_union(store, k ? out[(k - 1) * stride] : 0, terms[k * stride]);
    for (int64_t k = 0; s->n->op == OP_SCATTER_ADD && k < length; k++) {
        set *sum = &out[clamped(index[k * stride], count - 1) * stride];
        *sum = set_union(store, *sum, terms[k * stride]);
    }
    for (int64_t i = 0; s->n->op == OP_SEGMENT_SUM && i < count; i++)
        for (int64_t k = clamped(index[i], length); k < clamped(index[i + 1], length); k++)
            out[i * stride] = set_union(store, out[i * stride], terms[k * stride]);
}

// For the primitives that add the elements of operand `i` along an axis, in an order that is known.
static void add_along(const step *s, block *out, int i) {
    const node *n = s->n;
    const type *from = operand_type(s, i);
    if (!s->in[i].sets)
        return;
    int64_t strides[MAX_RANK], length = from->dims[n->axis];
    type_strides(from, strides);
    int64_t stride = strides[n->axis], lines = type_count(from) / length;
    const int64_t *index = n->op == OP_CUMSUM ? NULL : (const void *)s->in[1].known->data;
    for (int64_t line = 0; line < lines; line++) {
        int64_t outer = line / stride * stride, inner = line % stride;
        int64_t first = outer * length + inner;
        add_line(s, sets_in(out) + outer * n->type.dims[n->axis] + inner,
                 sets_in(s->in[i].sets) + first, length, stride,
                 n->op == OP_SCATTER_ADD ? index + first : index);
    }
}

static block *indexed(const step *s) {
    const node *n = s->n;
    if (s->in[1].known && (n->op == OP_GATHER || n->op == OP_SCATTER))
        return evaluated(s);
    bool has_base = n->arity == 3;
    block *out = sets_new(s->store, &n->type);
    if (has_base && s->in[0].sets)
        memcpy(out->data, s->in[0].sets->data, out->bytes);
    if (s->in[1].known)
        add_along(s, out, has_base ? 2 : 0);
    else
        add_lines(s, out, has_base ? 2 : 0, BIT(n->axis), NULL);
    return out;
}

static block *sets_of_result(const step *s) {
    const node *n = s->n;
    op_rule rule = ops[n->op].rule;
    if (rule == RULE_MOVE || (rule == RULE_SELECT && s->in[0].known))
        return evaluated(s);
    if (op_is_elementwise(n->op))
        return united(s->store, s->in[n->arity - 1].sets, s->in[max64(n->arity - 2, 0)].sets);
    if (rule == RULE_INDEX)
        return indexed(s);
    block *out = sets_new(s->store, &n->type);
    if (rule == RULE_CONTRACT) {
        add_factor(s, out, 0);
        add_factor(s, out, 1);
    } else if (n->op == OP_CUMSUM) {
        add_along(s, out, 0);
    } else {
        add_lines(s, out, 0, rule == RULE_REDUCE ? n->axes : BIT(n->axis), NULL);
    }
    return out;
}

reach reach_of_node(reach_store *store, const graph *g, const node *n, const reach *in) {
    // A bad index is for the run to report.
    if (op_is_identity(n->op) || n->op == OP_RESHAPE || n->op == OP_CHECK)
        return reach_retain(in[0]);
    step s = {store, g, n, in};
    bool any_sets = false, all_known = n->op != OP_RANDOM && n->op != OP_EMPTY;
    for (int i = 0; i < n->arity; i++) {
        any_sets |= in[i].sets != NULL;
        all_known &= in[i].known != NULL;
    }
    if (!dtype_is_float(n->type.dtype))
        return (reach){.known = all_known ? evaluated(&s) : NULL};
    return (reach){.sets = any_sets && type_count(&n->type) ? sets_of_result(&s) : NULL};
}
