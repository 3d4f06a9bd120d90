// The vocabulary in which operations are written. Each function records one or two primitives.
#include "tensor/ops/formula.h"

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

value *v_flatten(value *x) { return record_reshape(x, 1, (int64_t[]){count_of(&x->type)}); }

value *v_unsqueeze(value *x, int axis) {
    type t = {0};
    for (int i = 0; i <= x->type.rank; i++)
        push_axis(&t, i == axis ? 1 : x->type.dims[i - (i > axis)]);
    return v_reshape(x, &t);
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
