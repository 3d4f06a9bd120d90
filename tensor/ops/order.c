// Operations that follow the order along one axis: running sums, sorting, and extremes with their
// positions. Sorted values are a gather by the sorting positions, which gives them a derivative.
#include "tensor/ops/order.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/reduce.h"

#include <frit/reduce.h>
#include <math.h>

value *v_argsort(value *x, int axis, bool descending) {
    node n = {.op = OP_ARGSORT, .arity = 1, .type = type_as(&x->type, FRIT_I64)};
    n.axis = axis;
    n.descending = descending;
    x = record_stop_gradient(x);
    return record(&n, &x);
}

frit_tensor frit_cumsum(frit_tensor x, int dim) {
    OPERATION();
    value *v = take_alone(x);
    int axis = checked_axis(dim, v->type.rank);
    value *sums = v->type.rank ? v_cumsum(summable(v), axis) : summable(v);
    return dtype_is_float(v->type.dtype) ? result_like(sums, v) : result(sums);
}

frit_tensor frit_cumsum_(frit_tensor x, int dim) { IN_PLACE(x, frit_cumsum(x, dim)); }

frit_tensor frit_argsort(frit_tensor x, int dim, bool descending) {
    OPERATION();
    value *v = take_alone(x);
    int axis = checked_axis(dim, v->type.rank);
    return result(v_reshape(v_argsort(v_with_axis(v), axis, descending), &v->type));
}

frit_ranked ranked_failure(void) {
    frit_tensor both[2];
    failure_in_each(both, 2);
    return (frit_ranked){both[0], both[1]};
}

frit_ranked ranked(value *values, value *indices, uint64_t dropped) {
    frit_tensor both[2];
    results((value *[]){v_squeeze(values, dropped), v_squeeze(indices, dropped)}, 2, both);
    return (frit_ranked){both[0], both[1]};
}

static frit_ranked first_extreme(op o, value *x, int dim, bool keepdim) {
    uint64_t axes = checked_axes(FRIT_DIMS(dim), x->type.rank);
    return ranked(v_first_extreme(o, x, axes), v_position_of_extreme(o, x, axes),
                  keepdim ? 0 : axes);
}

frit_ranked frit_max(frit_tensor x, int dim, bool keepdim) {
    OPERATION_OR(ranked_failure());
    return first_extreme(OP_AMAX, take_alone(x), dim, keepdim);
}

frit_ranked frit_min(frit_tensor x, int dim, bool keepdim) {
    OPERATION_OR(ranked_failure());
    return first_extreme(OP_AMIN, take_alone(x), dim, keepdim);
}

static value *sorted_positions(value *x, int axis, int64_t count, bool descending) {
    return v_slice(v_argsort(x, axis, descending), axis, 0, count);
}

// The element of each block that sorts first. Going up, that is NaN only if they all are.
static value *first_of_blocks(value *blocks, uint64_t within, bool descending) {
    if (descending || !dtype_is_float(blocks->type.dtype))
        return v_reduce(descending ? OP_AMAX : OP_AMIN, blocks, within);
    value *nan = v_is_nan(blocks);
    value *least = v_reduce(OP_AMIN, v_where(nan, v_const(blocks, INFINITY), blocks), within);
    return v_where(v_reduce(OP_AMIN, nan, within), v_const(least, NAN), least);
}

// `x` with `axis` cut into blocks, the last one filled up with what sorts after everything.
static value *in_blocks(value *x, int axis, int64_t width, bool descending) {
    frit_dtype dtype = x->type.dtype;
    scalar highest = dtype_is_float(dtype) ? (scalar){.f = NAN} : dtype_highest(dtype);
    value *last = record_const(&(type){.dtype = dtype}, descending ? dtype_lowest(dtype) : highest);
    int64_t count = ceil_div(x->type.dims[axis], width);
    type filled = type_resized(&x->type, axis, count * width);
    type split = type_resized(&v_unsqueeze(x, axis)->type, axis, count);
    split.dims[axis + 1] = width;
    return v_reshape(v_padded_view(x, &filled, identity_map(filled.rank), last), &split);
}

// The first `count` elements lie in the `count` blocks whose own first elements come first. So two
// sorts of about sqrt(size * count) elements do the work of sorting them all.
static value *first_positions(value *x, int axis, int64_t count, bool descending) {
    enum { NARROWEST_BLOCK = 8 };
    bool is_fixed = !either_is_dynamic(count, x->type.dims[axis]);
    int64_t width =
        count && is_fixed ? (int64_t)sqrt((double)x->type.dims[axis] / (double)count) : 0;
    if (width < NARROWEST_BLOCK || x->type.rank == MAX_RANK)
        return sorted_positions(x, axis, count, descending);
    value *blocks =
        in_blocks(record_stop_gradient(x), axis, round_up(width, NARROWEST_BLOCK), descending);
    value *firsts = first_of_blocks(blocks, BIT(axis + 1), descending);
    value *chosen = sorted_positions(firsts, axis, count, descending);
    chosen = v_gather(chosen, v_argsort(chosen, axis, false), axis); // so that ties stay in order

    type kept = type_as(&blocks->type, FRIT_I64);
    kept.dims[axis] = count;
    type flat = type_resized(&x->type, axis, count * kept.dims[axis + 1]);
    value *candidates = v_reshape(v_gather(blocks, v_expand(chosen, &kept), axis), &flat);
    value *starts = v_mul(chosen, v_integer(FRIT_I64, kept.dims[axis + 1]));
    value *positions = v_reshape(v_add(starts, record_iota(&kept, axis + 1)), &flat);
    return v_gather(positions, sorted_positions(candidates, axis, count, descending), axis);
}

static frit_ranked first_in_order(value *x, int axis, int64_t count, bool descending) {
    value *v = v_with_axis(x), *order = first_positions(v, axis, count, descending);
    return ranked(v_gather(v, order, axis), order, x->type.rank == 0 && count == 1);
}

frit_ranked frit_sort(frit_tensor x, int dim, bool descending) {
    OPERATION_OR(ranked_failure());
    value *v = take_alone(x);
    int axis = checked_axis(dim, v->type.rank);
    return first_in_order(v, axis, v_with_axis(v)->type.dims[axis], descending);
}

frit_ranked frit_topk(frit_tensor x, int64_t k, int dim, bool largest) {
    OPERATION_OR(ranked_failure());
    value *v = take_alone(x);
    int axis = checked_axis(dim, v->type.rank);
    REQUIRE(size_at_most(0, k) && size_at_most(k, v_with_axis(v)->type.dims[axis]),
            "cannot take %s elements along dimension %d of %s", size_text(k), axis, NAME_OF(v));
    return first_in_order(v, axis, k, largest);
}
