// Gathers and scatters. The primitives take an index for every element; selecting whole slices is
// the same with a broadcast index, which costs nothing. An index is checked before it is broadcast.
#include "tensor/ops/gather.h"

#include "tensor/ops/sum.h"
#include "tensor/realize/read.h"

#include <frit/index.h>

value *take_index(frit_tensor t) {
    value *index = take(t);
    frit_dtype dtype = index->type.dtype;
    REQUIRE(dtype == FRIT_I64 || dtype == FRIT_I32, "indices must be i64 or i32, not %s",
            NAME_OF(index));
    return record_cast(index, FRIT_I64);
}

value *checked_index(value *index, int64_t low, int64_t size) {
    if (size == 0 && type_count(&index->type))
        refuse(FRIT_ERROR_INDEX, "every index is out of range for a dimension of size 0");
    return record_check(index, (check){.kind = CHECK_INDEX, .low = low, .high = size});
}

// Only a bad index is replaced, so one whose range is known to be good stays as it is.
value *checked_unless_empty(value *index, int64_t low, int64_t size, const type *t, uint64_t axes) {
    for (int axis = 0; axis < t->rank; axis++) {
        int64_t n = t->dims[axis];
        int64_t least = size_is_dynamic(n) ? size_range_of(table_of(&n, 1), n).low : n;
        if (!(axes & BIT(axis)) || least > 0)
            continue;
        value *bad = v_or(v_lt(index, record_size(low)), v_le(record_size(size), index));
        index = v_unless(v_and(bad, v_is_zero(record_size(n))), 0, index);
    }
    return checked_index(index, low, size);
}

// The check's range is wider than 1 alone, or it would be a constant.
value *v_only_if(value *holds, condition which, value *x) {
    value *one = v_plus(v_zeros(&(type){.dtype = FRIT_I64}), 1);
    value *seen = v_where(holds, one, v_const(one, -(int)which));
    return v_mask(v_equals(record_check(seen, (check){CHECK_CONDITION, 1, 3}), 1), x);
}

value *v_checked_share(value *x, condition which) {
    return v_only_if(v_and(v_le(v_const(x, 0), x), v_le(x, v_const(x, 1))), which, x);
}

void *read_to_host(value *x) {
    REQUIRE(!type_is_dynamic(&x->type),
            "it cannot read a tensor with sizes known only at run time");
    void *data = arena_alloc(operation_arena(), (size_t)type_bytes(&x->type), 1);
    value_read(x, data);
    return data;
}

static value *record_indexed(op o, const type *t, value *const *operands, int axis) {
    node n = {.op = o, .arity = ops[o].arity, .type = type_as(t, operands[0]->type.dtype)};
    n.axis = axis;
    return record(&n, operands);
}

value *v_gather(value *x, value *index, int axis) {
    return record_indexed(OP_GATHER, &index->type, (value *[]){x, index}, axis);
}

// Bools are added as integers, and halves as f32.
static value *addable(value *x) {
    return x->type.dtype == FRIT_BOOL ? record_cast(x, FRIT_I64) : widened(x);
}

value *v_scatter(op o, value *base, value *index, value *source, int axis) {
    frit_dtype dtype = base->type.dtype;
    if (o == OP_SCATTER_ADD) {
        base = addable(base);
        source = addable(source);
    }
    value *operands[] = {base, index, v_expand(source, &index->type)};
    return record_cast(record_indexed(o, &base->type, operands, axis), dtype);
}

value *v_segment_sum(value *x, value *bounds) {
    type t = type_resized(&x->type, 0, bounds->type.dims[0] - 1);
    value *sums = record_indexed(OP_SEGMENT_SUM, &t, (value *[]){addable(x), bounds}, 0);
    return record_cast(sums, x->type.dtype);
}

static value *index_of_slices(const value *x, value *index, int axis) {
    type t = type_resized(&x->type, axis, count_of(&index->type));
    return v_expand(v_along(index, axis, t.rank), &t);
}

value *v_gather_slices(value *x, value *index, int axis) {
    return v_gather(x, index_of_slices(x, index, axis), axis);
}

value *v_scatter_slices(op o, value *base, value *index, value *source, int axis) {
    return v_scatter(o, base, index_of_slices(base, index, axis), source, axis);
}

// An index for every element.

// The corner of `x` that is as large as `index`, except along `whole_axis`.
static value *corner(value *x, const value *index, int whole_axis) {
    value *part = x;
    REQUIRE(x->type.rank == index->type.rank, "the index %s must have the rank of %s",
            NAME_OF(index), NAME_OF(x));
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (axis == whole_axis)
            continue;
        REQUIRE(size_at_most(index->type.dims[axis], x->type.dims[axis]),
                "the index %s is larger than %s along dimension %d", NAME_OF(index), NAME_OF(x),
                axis);
        part = v_slice(part, axis, 0, index->type.dims[axis]);
    }
    return part;
}

static value *with_corner(value *x, value *part) {
    if (type_same_shape(&x->type, &part->type))
        return part;
    node n = {.op = OP_UPDATE, .arity = 2, .type = x->type};
    n.map = identity_map(x->type.rank);
    n.map_rank = x->type.rank;
    return record(&n, (value *[]){x, part});
}

frit_tensor frit_gather(frit_tensor x, int dim, frit_tensor index) {
    OPERATION();
    value *v = v_with_axis(take_alone(x)), *given = take_index(index), *at = v_with_axis(given);
    int axis = checked_axis(dim, v->type.rank);
    if (!type_count(&at->type) && at->type.rank != v->type.rank)
        return result_like(at, v);
    at = checked_index(at, 0, v->type.dims[axis]);
    return result(v_reshape(v_gather(corner(v, at, axis), at, axis), &given->type));
}

scattering take_scattering(frit_tensor x, int dim, frit_tensor index, frit_tensor source) {
    value *given = take_alone(x), *v = v_with_axis(given), *at = v_with_axis(take_index(index));
    value *from = take(source);
    int axis = checked_axis(dim, v->type.rank);
    bool uniform = from->weak;
    from = uniform ? stored_as(from, v->type.dtype) : take_like(source, v, "source");
    if (!type_count(&at->type))
        return (scattering){.whole = given};
    value *base = corner(v, at, axis);
    from = uniform ? from : corner(v_with_axis(from), at, -1);
    scattering s = {given, base, checked_index(at, 0, v->type.dims[axis]), from, axis};
    const layout *l = &dense_of(index)->layout;
    for (int i = 0; i < l->type.rank; i++)
        s.repeats |= l->strides[i] ? 0 : BIT(i);
    return s;
}

frit_tensor scattered(const scattering *s, value *written) {
    return result(v_reshape(with_corner(v_with_axis(s->whole), written), &s->whole->type));
}

// An index for every slice.

static value *take_slice_index(frit_tensor index, const value *x, int axis) {
    value *at = take_index(index);
    REQUIRE(at->type.rank <= 1, "the index must be a vector, not %s", NAME_OF(at));
    return checked_unless_empty(at, 0, x->type.dims[axis], &x->type, ~BIT(axis));
}

frit_tensor frit_index_select(frit_tensor x, int dim, frit_tensor index) {
    OPERATION();
    value *given = take_alone(x), *v = v_with_axis(given);
    int axis = checked_axis(dim, v->type.rank);
    value *slices = v_gather_slices(v, take_slice_index(index, v, axis), axis);
    if (given->type.rank)
        return result(slices);
    REQUIRE(size_equal(slices->type.dims[0], 1),
            "a tensor with no dimensions takes just one index");
    return result(v_reshape(slices, &given->type));
}

scattering take_slice_scattering(frit_tensor x, int dim, frit_tensor index, frit_tensor source) {
    value *given = take_alone(x), *v = v_with_axis(given);
    int axis = checked_axis(dim, v->type.rank);
    value *at = take_slice_index(index, v, axis);
    value *from = v_with_axis(take_like(source, v, "source"));
    type expected = type_resized(&v->type, axis, count_of(&at->type));
    REQUIRE(shapes_agree(&from->type, &expected), "the source must be %s, not %s",
            type_name(&expected).text, NAME_OF(from));
    return (scattering){given, v, index_of_slices(v, at, axis), from, axis, all_axes(v)};
}

static scattering take_filling(frit_tensor x, int dim, frit_tensor index, frit_tensor source) {
    value *given = take_alone(x), *v = v_with_axis(given);
    int axis = checked_axis(dim, v->type.rank);
    value *at = take_slice_index(index, v, axis), *fill = take(source);
    REQUIRE(fill->type.rank == 0, "the value must have no dimensions, but is %s", NAME_OF(fill));
    fill = stored_as(fill, v->type.dtype);
    return (scattering){given, v, index_of_slices(v, at, axis), fill, axis};
}

static frit_tensor scatter(op o, scattering s) {
    return s.index ? scattered(&s, v_scatter(o, s.base, s.index, s.source, s.axis))
                   : result(s.whole);
}

#define SCATTER(name, take_operands, o)                                                            \
    frit_tensor frit_##name(frit_tensor x, int dim, frit_tensor index, frit_tensor source) {       \
        OPERATION();                                                                               \
        return scatter(o, take_operands(x, dim, index, source));                                   \
    }                                                                                              \
    frit_tensor frit_##name##_(frit_tensor x, int dim, frit_tensor index, frit_tensor source) {    \
        IN_PLACE(x, frit_##name(x, dim, index, source));                                           \
    }

SCATTER(scatter, take_scattering, OP_SCATTER)
SCATTER(scatter_add, take_scattering, OP_SCATTER_ADD)
SCATTER(index_copy, take_slice_scattering, OP_SCATTER)
SCATTER(index_add, take_slice_scattering, OP_SCATTER_ADD)
SCATTER(index_fill, take_filling, OP_SCATTER)

frit_tensor frit_one_hot(frit_tensor labels, int64_t classes) {
    OPERATION();
    value *at = take_index(labels);
    if (classes == -1) {
        REQUIRE(type_count(&at->type), "the number of classes cannot be told from no labels");
        classes = size_sum(*(int64_t *)read_to_host(v_reduce(OP_AMAX, at, all_axes(at))), 1);
    }
    REQUIRE(size_less(0, classes), "there must be a class, but there are %s", size_text(classes));
    value *each = v_positions(&(type){.rank = 1, .dims = {classes}}, 0);
    at = record_cast(checked_index(at, 0, classes), each->type.dtype);
    return result(record_cast(v_eq(v_unsqueeze(at, at->type.rank), each), FRIT_I64));
}

// Shapes that depend on data. The host has to learn the count anyway, so it lists the positions.

value *v_nonzero(value *x) {
    const bool *set = read_to_host(record_cast(x, FRIT_BOOL));
    int64_t total = type_count(&x->type), count = 0;
    for (int64_t i = 0; i < total; i++)
        count += set[i];
    int rank = x->type.rank;
    int64_t *coordinates = NEW_ARRAY(operation_arena(), int64_t, size_product(rank, count));
    for (int64_t i = 0, found = 0; found < count; found += set[i++]) {
        int64_t rest = i;
        for (int axis = rank - 1; set[i] && axis >= 0; axis--) {
            coordinates[axis * count + found] = rest % x->type.dims[axis];
            rest /= x->type.dims[axis];
        }
    }
    return record_data(&(type){FRIT_I64, 2, {rank, count}}, coordinates);
}

frit_tensor frit_nonzero(frit_tensor x) {
    OPERATION();
    return result(v_permute(v_nonzero(take(x)), (int[]){1, 0}));
}

frit_tensor frit_masked_select(frit_tensor x, frit_tensor mask) {
    OPERATION();
    value *v = take_alone(x), *chosen = take_mask(mask);
    type both = broadcast_type(&v->type, &chosen->type);
    value *positions = v_nonzero(v_flatten(v_expand(chosen, &both)));
    return result(v_gather_slices(v_flatten(v_expand(v, &both)), positions, 0));
}

// Each chosen place reads the next element.
frit_tensor frit_masked_scatter(frit_tensor x, frit_tensor mask, frit_tensor source) {
    OPERATION();
    value *v = take_alone(x), *chosen = take_mask(mask),
          *from = v_flatten(take_like(source, v, "source"));
    type both = broadcast_type(&v->type, &chosen->type);
    value *flags = v_flatten(v_expand(chosen, &both));
    value *used = v_mask(flags, v_cumsum(summable(flags), 0));
    value *at = v_only_if(v_le(used, v_size(used, from->type.dims[0])), SOURCE_SUFFICES, used);
    value *read = v_gather(from->type.dims[0] ? from : v_slice(from, 0, 0, 1), v_plus(at, -1), 0);
    return result(v_where(v_reshape(v_above(at, 0), &both), v_reshape(read, &both), v));
}
