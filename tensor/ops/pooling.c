// Pooling: a reduction over the last axes of the view of all windows.
#include "tensor/ops/gather.h"
#include "tensor/ops/order.h"
#include "tensor/ops/reduce.h"
#include "tensor/ops/window.h"

#include <frit/nn.h>

static window pooling_window(const value *x, int rank, frit_dims size, const frit_pool_options *o) {
    require_channels(x, rank);
    window w = {.rank = rank, .overhang = o->ceil_mode};
    frit_conv_options steps = {o->stride.count ? o->stride : size, o->padding, o->dilation,
                               .padding_after = o->padding_after};
    for (int i = 0; i < rank; i++) {
        w.size[i] = window_setting(size, i, rank, 0, 1, "kernel size");
        read_window(&w, i, &steps);
        REQUIRE(o->padding_after.count || w.before[i] <= w.size[i] / 2,
                "the padding must be at most half the kernel size");
    }
    return w;
}

static uint64_t within_window(const value *windows, const window *w) {
    return (BIT(w->rank) - 1) << (windows->type.rank - w->rank);
}

static value *window_maxima(value *x, const window *w) {
    require_kind(x->type.dtype, ON_NUMBER);
    window_view view = windows_of(x, w);
    value *lowest = record_const(&(type){.dtype = x->type.dtype}, dtype_lowest(x->type.dtype));
    value *windows = v_padded_view(x, &view.type, view.map, lowest);
    uint64_t axes = within_window(windows, w);
    return v_squeeze(v_first_extreme(OP_AMAX, windows, axes), axes);
}

value *v_places_in_channel(const value *x, int rank) {
    type channel = {0};
    for (int axis = x->type.rank - rank; axis < x->type.rank; axis++)
        push_axis(&channel, x->type.dims[axis]);
    return v_reshape(v_positions(&(type){.rank = 1, .dims = {count_of(&channel)}}, 0), &channel);
}

// The place p of a NaN competes as -1 - p, so that the last of them is the least.
value *v_place_of(value *maxima, value *windows, value *places, uint64_t axes) {
    value *none = record_const(&places->type, dtype_highest(places->type.dtype));
    value *keys =
        v_where(v_is_nan(windows), v_not(places), v_where(v_eq(windows, maxima), places, none));
    value *least = v_reduce(OP_AMIN, keys, axes);
    return record_cast(v_where(v_is_negative(least), v_not(least), least), FRIT_I64);
}

static value *window_sums(value *x, const window *w) {
    window_view view = windows_of(x, w);
    value *windows = v_view(x, &view.type, view.map);
    return v_squeeze(v_sum(windows, within_window(windows, w)), within_window(windows, w));
}

// How many elements of each window count along axis i of the window: those within the data, and
// with `padding_counts` within its padding.
static value *counted_along(const value *x, const value *sums, const window *w, int i,
                            bool padding_counts) {
    int axis = x->type.rank - w->rank + i;
    if (!w->overhang && (padding_counts || !(w->before[i] || w->after[i])))
        return v_number(x, (double)w->size[i]);
    type taps = {FRIT_I64, 2, {sums->type.dims[axis], w->size[i]}};
    value *at = v_add(v_times(record_iota(&taps, 0), (double)w->stride[i]),
                      v_times(record_iota(&taps, 1), (double)w->dilation[i]));
    int64_t end = size_sum(x->type.dims[axis], w->before[i] + (padding_counts ? w->after[i] : 0));
    value *counts = v_and(v_le(v_const(at, padding_counts ? 0 : (double)w->before[i]), at),
                          v_lt(at, v_integer(FRIT_I64, end)));
    value *count = v_sum(record_cast(counts, FRIT_I64), BIT(1));
    return v_along(record_cast(count, x->type.dtype), axis, x->type.rank);
}

static value *window_means(value *given, const window *w, const frit_pool_options *o) {
    require_kind(given->type.dtype, ON_FLOAT);
    value *x = widened(given), *sums = window_sums(x, w), *count = NULL;
    if (o->divisor_override)
        return v_div(sums, v_integer(x->type.dtype, o->divisor_override));
    for (int i = 0; i < w->rank; i++) {
        value *along = counted_along(x, sums, w, i, !o->exclude_padding);
        count = count ? v_mul(count, along) : along;
    }
    return v_div(sums, count);
}

static frit_pool_options or_defaults(const frit_pool_options *o) {
    return o ? *o : (frit_pool_options){0};
}

static frit_tensor pool(int rank, bool largest, value *x, frit_dims size, frit_pool_options o) {
    window w = pooling_window(x, rank, size, &o);
    return result_like(largest ? window_maxima(x, &w) : window_means(x, &w, &o), x);
}

static frit_ranked pool_with_indices(int rank, value *x, frit_dims size, frit_pool_options o) {
    window w = pooling_window(x, rank, size, &o);
    value *maxima = window_maxima(x, &w), *places = v_places_in_channel(x, rank);
    window_view data = windows_of(x, &w), where = windows_of(places, &w);
    value *windows = v_view(record_stop_gradient(x), &data.type, data.map);
    value *none =
        record_const(&(type){.dtype = places->type.dtype}, dtype_highest(places->type.dtype));
    uint64_t axes = within_window(windows, &w);
    value *found = v_place_of(v_reshape(maxima, (type[]){type_reduced(&data.type, axes)}), windows,
                              v_padded_view(places, &where.type, where.map, none), axes);
    return ranked(maxima, v_squeeze(found, axes), 0);
}

// A window that hangs over the end is scaled up to a whole one, as in PyTorch.
static frit_tensor power_pool(int rank, value *x, double p, frit_dims size, frit_pool_options o) {
    REQUIRE(p != 0, "the power must not be 0");
    window w = pooling_window(x, rank, size, &o);
    value *sums = window_means(v_power(widened(x), p), &w, &o);
    for (int i = 0; i < rank; i++)
        sums = v_scaled(sums, (double)w.size[i]);
    value *roots = v_power(sums, 1 / p);
    return result_like(v_where(v_is_zero(sums), record_stop_gradient(roots), roots), x);
}

static frit_tensor unpool(int rank, frit_tensor given, frit_tensor indices, frit_dims size) {
    value *x = take(given), *at = take_index(indices);
    require_channels(x, rank);
    REQUIRE(shapes_agree(&x->type, &at->type), "shapes differ: %s and the indices %s", NAME_OF(x),
            NAME_OF(at));
    REQUIRE(size.count == rank, "the output size has %d entries for %d dimensions", size.count,
            rank);
    int axis = x->type.rank - rank;
    type sizes = checked_type(size, x->type.dtype), t = x->type;
    for (int i = 0; i < rank; i++)
        t.dims[axis + i] = sizes.dims[i];
    x = v_merge_axes(x, axis, rank);
    at = checked_index(v_merge_axes(at, axis, rank), 0, count_of(&sizes));
    value *zeros = v_zeros((type[]){type_resized(&x->type, axis, count_of(&sizes))});
    value *y = v_scatter(OP_SCATTER, zeros, at, x, axis);
    // As in PyTorch, all that are written to one place get its gradient.
    return result(v_reshape(v_derived_as(y, v_scatter(OP_SCATTER_ADD, zeros, at, x, axis)), &t));
}

#define POOLING(rank)                                                                              \
    frit_tensor frit_max_pool##rank##d(frit_tensor x, frit_dims kernel_size,                       \
                                       const frit_pool_options *options) {                         \
        OPERATION();                                                                               \
        return pool(rank, true, take(x), kernel_size, or_defaults(options));                       \
    }                                                                                              \
    frit_tensor frit_avg_pool##rank##d(frit_tensor x, frit_dims kernel_size,                       \
                                       const frit_pool_options *options) {                         \
        OPERATION();                                                                               \
        return pool(rank, false, take(x), kernel_size, or_defaults(options));                      \
    }                                                                                              \
    frit_ranked frit_max_pool##rank##d_with_indices(frit_tensor x, frit_dims kernel_size,          \
                                                    const frit_pool_options *options) {            \
        OPERATION_OR(ranked_failure());                                                            \
        return pool_with_indices(rank, take(x), kernel_size, or_defaults(options));                \
    }                                                                                              \
    frit_tensor frit_lp_pool##rank##d(frit_tensor x, double p, frit_dims kernel_size,              \
                                      const frit_pool_options *options) {                          \
        OPERATION();                                                                               \
        return power_pool(rank, take_float(x), p, kernel_size, or_defaults(options));              \
    }                                                                                              \
    frit_tensor frit_max_unpool##rank##d(frit_tensor x, frit_tensor indices,                       \
                                         frit_dims output_size) {                                  \
        OPERATION();                                                                               \
        return unpool(rank, x, indices, output_size);                                              \
    }

POOLING(1)
POOLING(2)
POOLING(3)
