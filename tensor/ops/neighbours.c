// Differences and areas between neighbouring elements.
#include "tensor/ops/promote.h"

#include <frit/reduce.h>

// `o` of each element along `axis` and the one before it.
static value *with_previous(op o, value *x, int axis) {
    int64_t count = size_max(size_sum(x->type.dims[axis], -1), 0);
    return v_binary(o, v_slice(x, axis, 1, count), v_slice(x, axis, 0, count));
}

static int take_axis(const value *x, int dim) {
    REQUIRE(x->type.rank, "it needs at least one dimension, not %s", NAME_OF(x));
    return checked_axis(dim, x->type.rank);
}

frit_tensor frit_diff(frit_tensor x, int n, int dim) {
    OPERATION();
    value *given = take(x), *v = widened(given);
    int axis = take_axis(v, dim);
    REQUIRE(n >= 0, "the order must not be negative");
    for (int i = 0; i < n && v->type.dims[axis]; i++)
        v = with_previous(v->type.dtype == FRIT_BOOL ? OP_XOR : OP_SUB, v, axis);
    return result_like(v, given);
}

frit_tensor frit_trapezoids(frit_tensor y, frit_tensor x, int dim) {
    OPERATION();
    value *heights = take(y), *at = take(x);
    require_kind(heights->type.dtype, ON_NUMBER);
    int axis = take_axis(heights, dim), back = heights->type.rank - axis;
    frit_dtype dtype = floating_dtype(promoted_dtype((value *[]){heights, at}, 2));
    value *widths = operand_for(at, dtype);
    if (at->type.rank) {
        widths = at->type.rank == 1 ? v_along(widths, axis, heights->type.rank) : widths;
        REQUIRE(widths->type.rank >= back && size_equal(widths->type.dims[widths->type.rank - back],
                                                        heights->type.dims[axis]),
                "%s needs a position for each element along dimension %d of %s", NAME_OF(at), axis,
                NAME_OF(heights));
        widths = with_previous(OP_SUB, widths, widths->type.rank - back);
    }
    value *sums = with_previous(OP_ADD, operand_for(heights, dtype), axis);
    return result(record_cast(v_mul(v_times(sums, 0.5), widths), dtype));
}
