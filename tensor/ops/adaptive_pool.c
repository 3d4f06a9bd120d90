// Adaptive pooling, one axis at a time. Window i runs from floor(i * size / count) up to
// ceil((i + 1) * size / count). Unless `count` divides `size` that is no view, so each window is
// gathered at the greatest width, and its excess masked.
#include "tensor/ops/adaptive_pool.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/order.h"
#include "tensor/ops/reduce.h"
#include "tensor/ops/window.h"

// x with `axis` replaced by [windows, elements of a window], and `fill` in the excess. Unless it is
// NULL, `widths` gets the number of elements in each window.
static value *adaptive_windows(value *x, int axis, int64_t count, scalar fill, value **widths) {
    int64_t size = x->type.dims[axis];
    REQUIRE(size_less(0, size), "dimension %d of %s is empty", axis, NAME_OF(x));
    if (size_is_dynamic(size) ? count == 1 : size % count == 0) {
        if (widths)
            *widths = v_size(x, size_quotient(size, count));
        return v_split_axis(x, axis, count);
    }
    type taps = {FRIT_I64, 2, {count, ceil_div(size_capacity(size), count) + 1}};
    value *index = record_iota(&(type){FRIT_I64, 2, {count, 1}}, 0);
    value *scaled = v_mul(index, v_integer(FRIT_I64, size)), *by = v_integer(FRIT_I64, count);
    value *start = v_binary(OP_FLOOR_DIV, scaled, by);
    value *end =
        v_binary(OP_FLOOR_DIV, v_add(scaled, v_integer(FRIT_I64, size_sum(size, count - 1))), by);
    value *at = v_add(start, record_iota(&taps, 1)), *inside = v_lt(at, end);
    if (widths)
        *widths = v_along(record_cast(v_sub(end, start), x->type.dtype), axis, x->type.rank + 1);
    value *windows =
        v_where(v_along(inside, axis, x->type.rank), v_gather_slices(x, v_mask(inside, at), axis),
                record_const(&(type){.dtype = x->type.dtype}, fill));
    return v_split_axis(windows, axis, count);
}

value *v_adaptive_means(value *x, int axis, int64_t count) {
    value *widths = NULL, *windows = adaptive_windows(x, axis, count, (scalar){0}, &widths);
    return v_squeeze(v_div(v_sum(windows, BIT(axis + 1)), widths), BIT(axis + 1));
}

static frit_tensor adaptive_means(int rank, value *x, frit_dims output_size) {
    require_channels(x, rank);
    value *y = widened(x);
    for (int i = rank - 1; i >= 0; i--)
        y = v_adaptive_means(y, x->type.rank - rank + i,
                             window_setting(output_size, i, rank, 0, 1, "output size"));
    return result_like(y, x);
}

// With the last axis first, the first of equals is the first in row-major order.
static frit_ranked adaptive_maxima(int rank, value *x, frit_dims output_size) {
    require_channels(x, rank);
    require_kind(x->type.dtype, ON_NUMBER);
    value *places = v_expand(record_cast(v_places_in_channel(x, rank), FRIT_I64), &x->type);
    for (int i = rank - 1; i >= 0; i--) {
        int axis = x->type.rank - rank + i;
        int64_t count = window_setting(output_size, i, rank, 0, 1, "output size");
        uint64_t within = BIT(axis + 1);
        value *windows = adaptive_windows(x, axis, count, dtype_lowest(x->type.dtype), NULL);
        value *maxima = v_first_extreme(OP_AMAX, windows, within);
        places = adaptive_windows(places, axis, count, dtype_highest(FRIT_I64), NULL);
        places = v_squeeze(v_place_of(maxima, windows, places, within), within);
        x = v_squeeze(maxima, within);
    }
    return ranked(x, places, 0);
}

#define ADAPTIVE_POOLING(rank)                                                                     \
    frit_tensor frit_adaptive_avg_pool##rank##d(frit_tensor x, frit_dims output_size) {            \
        OPERATION();                                                                               \
        return adaptive_means(rank, take_float(x), output_size);                                   \
    }                                                                                              \
    frit_ranked frit_adaptive_max_pool##rank##d(frit_tensor x, frit_dims output_size) {            \
        OPERATION_OR(ranked_failure());                                                            \
        return adaptive_maxima(rank, take(x), output_size);                                        \
    }

ADAPTIVE_POOLING(1)
ADAPTIVE_POOLING(2)
ADAPTIVE_POOLING(3)
