// Operations that follow the order along one axis: running sums, sorting, and extremes with their
// positions. Sorted values are a gather by the sorting positions, which gives them a derivative.
#include "tensor/ops/gather.h"
#include "tensor/ops/reduce.h"

#include <frit/reduce.h>
#include <inttypes.h>

value *v_cumsum(value *x, int axis) {
    node n = {.op = OP_CUMSUM, .arity = 1, .type = x->type};
    n.axis = axis;
    return record(&n, &x);
}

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

static frit_ranked ranked_failure(void) {
    frit_tensor both[2];
    failure_in_each(both, 2);
    return (frit_ranked){both[0], both[1]};
}

// Ends the operation, with the axes in `dropped` squeezed out.
static frit_ranked ranked(value *values, value *indices, uint64_t dropped) {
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

static frit_ranked first_in_order(value *x, int axis, int64_t count, bool descending) {
    value *v = v_with_axis(x);
    value *order = v_slice(v_argsort(v, axis, descending), axis, 0, count);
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
    REQUIRE(k >= 0 && k <= v_with_axis(v)->type.dims[axis],
            "cannot take %" PRId64 " elements along dimension %d of %s", k, axis, NAME_OF(v));
    return first_in_order(v, axis, k, largest);
}
