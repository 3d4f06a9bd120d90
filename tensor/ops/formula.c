// The vocabulary in which operations are written. Each function records one or two primitives.
#include "tensor/ops/formula.h"

#include "ir/graph/callee.h"
#include "ir/graph/view.h"

#include <math.h>

void push_axis(type *t, int64_t size) {
    if (t->rank == MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "it would need more than %d dimensions", MAX_RANK);
    t->dims[t->rank++] = size;
}

// The size of the axis that is `back` from the end, taking missing ones as 1.
static int64_t size_from_end(const type *t, int back) {
    return back <= t->rank ? t->dims[t->rank - back] : 1;
}

void require_broadcast(const type *a, const type *b) {
    for (int back = 1; back <= a->rank && back <= b->rank; back++) {
        int64_t m = a->dims[a->rank - back], n = b->dims[b->rank - back];
        REQUIRE(m == n || n == 1 || size_spreads(m, n) || size_equal(n, 1),
                "shapes do not broadcast: %s and %s", type_name(a).text, type_name(b).text);
    }
}

static int64_t broadcast_size(int64_t m, int64_t n) { return m != 1 && size_spreads(n, m) ? m : n; }

type broadcast_type(const type *a, const type *b) {
    require_broadcast(a, b);
    type both = a->rank > b->rank ? *a : *b;
    both.dtype = a->dtype;
    for (int back = 1; back <= both.rank; back++)
        both.dims[both.rank - back] =
            broadcast_size(size_from_end(a, back), size_from_end(b, back));
    return both;
}

bool broadcasts_to(const type *from, const type *to) {
    for (int back = 1; back <= from->rank; back++)
        if (!size_spreads(size_from_end(from, back), size_from_end(to, back)))
            return false;
    return from->rank <= to->rank;
}

type resolved_shape(const type *from, frit_dims shape) {
    int inferred = -1;
    for (int i = 0; i < checked_dims(shape).count; i++) {
        REQUIRE(shape.at[i] != -1 || inferred < 0, "only one size can be -1");
        if (shape.at[i] == -1)
            shape.at[inferred = i] = 1;
    }
    type to = checked_type(shape, from->dtype);
    int64_t known = count_of(&to), count = count_of(from);
    int64_t rest = inferred >= 0 && size_less(0, known) ? size_quotient(count, known) : 1;
    bool fits =
        (inferred < 0 || size_less(0, known)) && size_equal(count, size_product(known, rest));
    if (inferred >= 0)
        to.dims[inferred] = fits ? rest : -1;
    REQUIRE(fits, "cannot give %s the shape of %s", type_name(from).text, type_name(&to).text);
    return to;
}

uint64_t checked_axes(frit_dims dims, int rank) {
    uint64_t axes = 0;
    for (int i = 0, count = checked_dims(dims).count; i < count; i++) {
        int axis = checked_axis(dims.at[i], rank);
        REQUIRE(!(axes & BIT(axis)), "dimension %d is listed twice", axis);
        axes |= BIT(axis);
    }
    return rank ? axes : 0;
}

value *v_const(const value *like, double constant) {
    return record_const(&like->type,
                        scalar_cast((scalar){.f = constant}, FRIT_F64, like->type.dtype));
}

value *v_zeros(const type *t) { return record_const(t, (scalar){0}); }

value *v_number(const value *like, double number) {
    frit_dtype dtype = like->type.dtype;
    return record_number(dtype, scalar_cast((scalar){.f = number}, FRIT_F64, dtype));
}

value *v_integer(frit_dtype dtype, int64_t number) {
    if (either_is_dynamic(number, 0))
        return record_cast(record_size(number), dtype);
    return record_scalar(dtype, scalar_cast((scalar){.i = number}, FRIT_I64, dtype));
}

value *v_positions(const type *shape, int axis) {
    type t = type_as(shape, size_capacity(shape->dims[axis]) < INT32_MAX ? FRIT_I32 : FRIT_I64);
    return record_iota(&t, axis);
}

value *v_range(frit_dtype dtype, int64_t count) {
    return record_cast(v_positions(&(type){.rank = 1, .dims = {count}}, 0), dtype);
}

value *v_binary(op o, value *x, value *y) {
    if (type_same_shape(&x->type, &y->type))
        return record_binary(o, x, y);
    type both = broadcast_type(&x->type, &y->type);
    return record_binary(o, v_expand(x, &both), v_expand(y, &both));
}

value *v_where(value *condition, value *x, value *y) {
    type both = broadcast_type(&x->type, &y->type);
    type all = broadcast_type(&condition->type, &both);
    return record_where(v_expand(condition, &all), v_expand(x, &all), v_expand(y, &all));
}

value *v_is_infinite(value *x) { return v_eq(v_abs(x), v_const(x, INFINITY)); }

// Measured from the nearer end, so that both ends are reached exactly.
value *v_lerp(value *from, value *to, value *weight) {
    value *near_first = v_below(v_abs(weight), 0.5);
    value *share = v_where(near_first, weight, v_plus(weight, -1));
    return v_add(v_where(near_first, from, to), v_mul(share, v_sub(to, from)));
}

value *v_power(value *x, double exponent) {
    if (exponent == 1)
        return x;
    if (exponent == 2)
        return v_square(x);
    if (exponent == 3)
        return v_mul(v_square(x), x);
    if (exponent == 0.5)
        return v_sqrt(x);
    if (exponent == -0.5)
        return record_unary(OP_RSQRT, x);
    if (exponent == -1 || exponent == -2)
        return v_reciprocal(v_power(x, -exponent));
    return v_binary(OP_POW, x, v_number(x, exponent));
}

value *v_bitcast(value *x, frit_dtype dtype) {
    return record(&(node){.op = OP_BITCAST, .arity = 1, .type = type_as(&x->type, dtype)}, &x);
}

value *v_bits(value *x) {
    int size = dtype_size(x->type.dtype);
    return v_bitcast(record_stop_gradient(x), size == 8   ? FRIT_I64
                                              : size == 4 ? FRIT_I32
                                                          : FRIT_I16);
}

value *v_sign_bit(value *x) { return v_is_negative(v_bits(x)); }

value *v_derived_as(value *x, value *model) { return v_with_slope(x, model, NULL); }

// A call of (x, model) that gives x, and whose rule gives the model's tangent times any slope.
value *v_with_slope(value *x, value *model, slope_formula *slope) {
    x = record_stop_gradient(x);
    if (!value_is_tracked(model))
        return x;
    value *operands[] = {padded(x), padded_like(v_expand(model, &x->type), &x->type)};
    const type *t = &operands[0]->type;
    arena *a = operation_arena();
    graph *body = graph_new(a), *rule = graph_new(a);
    graph_output(body, graph_param(body, t, false));
    graph_param(body, t, false);
    enum { RESULT = 2, MODELS_TANGENT = 4 }; // Each follows the two operands, or their tangents.
    ref in[MODELS_TANGENT + 1];
    for (int i = 0; i <= MODELS_TANGENT; i++)
        in[i] = graph_param(rule, t, false);
    ref tangent = in[MODELS_TANGENT];
    graph_output(rule, slope ? g_binary(rule, OP_MUL, tangent, slope(rule, in[RESULT])) : tangent);
    node call = {.op = OP_CALL, .arity = 2, .callee = callee_new(a, body, DERIVE_FORWARD, rule)};
    value *called = record(&call, operands);
    return with_sizes(record(&(node){.op = OP_RESULT, .arity = 1, .type = *t}, &called), &x->type);
}

value *v_flatten(value *x) { return record_reshape(x, 1, (int64_t[]){count_of(&x->type)}); }

value *v_unsqueeze(value *x, int axis) {
    type t = {0};
    for (int i = 0; i <= x->type.rank; i++)
        push_axis(&t, i == axis ? 1 : x->type.dims[i - (i > axis)]);
    return v_reshape(x, &t);
}

value *v_split_axis(value *x, int axis, int64_t count) {
    type t = {0};
    for (int i = 0; i < x->type.rank; i++) {
        if (i == axis)
            push_axis(&t, count);
        push_axis(&t, i == axis ? size_quotient(x->type.dims[i], count) : x->type.dims[i]);
    }
    return v_reshape(x, &t);
}

value *v_merge_axes(value *x, int axis, int count) {
    uint64_t merged = (BIT(count) - 1) << axis;
    type t = {0};
    for (int i = 0; i <= x->type.rank; i++) {
        if (i == axis)
            push_axis(&t, count_along(&x->type, merged));
        if (i < x->type.rank && !(merged & BIT(i)))
            push_axis(&t, x->type.dims[i]);
    }
    return v_reshape(x, &t);
}

value *v_move_axis(value *x, int from, int to) {
    int order[MAX_RANK] = {0};
    for (int i = 0; i < x->type.rank; i++) {
        int other = i - (i > to);
        order[i] = i == to ? from : other + (other >= from);
    }
    return v_permute(x, order);
}

value *v_squeeze(value *x, uint64_t axes) {
    type t = {0};
    each_bit (axis, all_axes(x) & ~axes)
        push_axis(&t, x->type.dims[axis]);
    return v_reshape(x, &t);
}

value *v_along(value *x, int axis, int rank) {
    type t = {0};
    for (int i = 0; i < rank; i++)
        push_axis(&t, i == axis ? count_of(&x->type) : 1);
    return v_reshape(x, &t);
}

view_axis *identity_map(int rank) {
    view_axis *map = NEW_ARRAY(operation_arena(), view_axis, rank);
    view_identity(map, rank);
    return map;
}

value *v_permute(value *x, const int *order) {
    view_axis map[MAX_RANK];
    view_permute(map, x->type.rank, order);
    type to = x->type;
    for (int i = 0; i < to.rank; i++)
        to.dims[i] = x->type.dims[order[i]];
    return view_is_identity(map, &x->type, &to) ? x : v_view(x, &to, map);
}

value *v_slice(value *x, int axis, int64_t start, int64_t length) {
    if (start == 0 && length == x->type.dims[axis])
        return x;
    view_axis *map = identity_map(x->type.rank);
    map[axis].offset = start;
    type to = type_resized(&x->type, axis, length);
    return v_view(x, &to, map);
}

value *v_flip(value *x, uint64_t axes) {
    view_axis *map = identity_map(x->type.rank);
    each_bit (axis, axes) {
        map[axis].offset = size_sum(x->type.dims[axis], -1);
        map[axis].step[axis] = -1;
    }
    return v_view(x, &x->type, map);
}

value *v_padded_view(value *x, const type *to, const view_axis *map, value *fill) {
    value *view = v_view(x, to, map);
    if (!type_is_dynamic(&x->type) && !type_is_dynamic(to) && view_in_range(map, &x->type, to))
        return view;
    type flags = type_as(&x->type, FRIT_BOOL);
    value *inside = v_view(record_const(&flags, (scalar){.i = 1}), to, map);
    return v_where(inside, view, fill);
}

value *v_repeat(value *x, int axis, int beside, int64_t times) {
    REQUIRE(size_at_most(0, times), "cannot repeat %s times", size_text(times));
    type merged = type_resized(&x->type, axis, size_product(x->type.dims[axis], times));
    if (times == 1 || x->type.dims[axis] == 1)
        return v_expand(x, &merged);
    value *split = v_unsqueeze(x, beside);
    type copies = type_resized(&split->type, beside, times);
    return v_reshape(v_expand(split, &copies), &merged);
}

value *v_cat(value *const *parts, int count, int axis) {
    node n = {.op = OP_CAT, .arity = count, .type = parts[0]->type};
    n.axis = axis;
    for (int i = 1; i < count; i++)
        n.type.dims[axis] = size_sum(n.type.dims[axis], parts[i]->type.dims[axis]);
    return count == 1 ? parts[0] : record(&n, parts);
}
