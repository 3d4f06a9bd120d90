// Pooling: a reduction over the last axes of the view of all windows.
#include "tensor/ops/gather.h"
#include "tensor/ops/reduce.h"
#include "tensor/ops/window.h"

#include <frit/nn.h>

static window pooling_window(const value *x, int rank, frit_dims size, const frit_pool_options *o) {
    require_channels(x, rank);
    window w = {.rank = rank, .overhang = o->ceil_mode};
    for (int i = 0; i < rank; i++) {
        w.size[i] = window_setting(size, i, rank, 0, 1, "kernel size");
        w.stride[i] = window_setting(o->stride, i, rank, w.size[i], 1, "stride");
        w.dilation[i] = window_setting(o->dilation, i, rank, 1, 1, "dilation");
        w.before[i] = w.after[i] = window_setting(o->padding, i, rank, 0, 0, "padding");
        REQUIRE(w.before[i] <= w.size[i] / 2, "the padding must be at most half the kernel size");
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
    if (!w->overhang && (padding_counts || !w->before[i]))
        return v_number(x, (double)w->size[i]);
    int64_t margin = padding_counts ? w->before[i] : 0;
    value *index = record_iota(&(type){FRIT_I64, 1, {sums->type.dims[axis]}}, 0);
    value *start = v_plus(v_times(index, (double)w->stride[i]), (double)-w->before[i]);
    value *end = v_binary(OP_MIN, v_plus(start, (double)w->size[i]),
                          v_integer(FRIT_I64, size_sum(x->type.dims[axis], margin)));
    value *count = v_sub(end, v_binary(OP_MAX, start, v_const(start, (double)-margin)));
    return v_along(record_cast(count, x->type.dtype), axis, x->type.rank);
}

static value *window_means(value *given, const window *w, const frit_pool_options *o) {
    require_kind(given->type.dtype, ON_FLOAT);
    REQUIRE(!o->dilation.count, "average pooling has no dilation");
    value *x = widened(given), *sums = window_sums(x, w), *count = NULL;
    for (int i = 0; i < w->rank; i++) {
        value *along = counted_along(x, sums, w, i, !o->exclude_padding);
        count = count ? v_mul(count, along) : along;
    }
    return v_div(sums, count);
}

static frit_tensor pool(int rank, bool largest, value *x, frit_dims size,
                        const frit_pool_options *options) {
    frit_pool_options o = options ? *options : (frit_pool_options){0};
    window w = pooling_window(x, rank, size, &o);
    return result_like(largest ? window_maxima(x, &w) : window_means(x, &w, &o), x);
}

#define POOLING(name, rank, largest)                                                               \
    frit_tensor frit_##name(frit_tensor x, frit_dims kernel_size,                                  \
                            const frit_pool_options *options) {                                    \
        OPERATION();                                                                               \
        return pool(rank, largest, take(x), kernel_size, options);                                 \
    }

POOLING(max_pool1d, 1, true)
POOLING(max_pool2d, 2, true)
POOLING(avg_pool1d, 1, false)
POOLING(avg_pool2d, 2, false)

// Adaptive pooling, one axis at a time. Window i runs from floor(i * size / count) up to
// ceil((i + 1) * size / count). Unless `count` divides `size` that is no view, so each window is
// gathered at the greatest width, and its excess masked.

static value *uneven_means(value *x, int axis, int64_t count, const type *split) {
    int64_t size = x->type.dims[axis];
    type taps = {FRIT_I64, 2, {count, split->dims[axis + 1]}};
    value *index = record_iota(&(type){FRIT_I64, 2, {count, 1}}, 0);
    value *scaled = v_mul(index, v_integer(FRIT_I64, size)), *by = v_integer(FRIT_I64, count);
    value *start = v_binary(OP_FLOOR_DIV, scaled, by);
    value *end =
        v_binary(OP_FLOOR_DIV, v_add(scaled, v_integer(FRIT_I64, size_sum(size, count - 1))), by);
    value *at = v_add(start, record_iota(&taps, 1)), *inside = v_lt(at, end);
    value *windows = v_gather_slices(x, v_mask(inside, at), axis);
    windows = v_reshape(v_mask(v_along(inside, axis, x->type.rank), windows), split);
    value *widths = record_cast(v_sub(end, start), x->type.dtype);
    return v_div(v_sum(windows, BIT(axis + 1)), v_along(widths, axis, split->rank));
}

static value *adaptive_means(value *x, int axis, int64_t count) {
    int64_t size = x->type.dims[axis];
    REQUIRE(size_less(0, size), "dimension %d of %s is empty", axis, NAME_OF(x));
    bool even = size_is_dynamic(size) ? count == 1 : size % count == 0;
    type split = type_resized(&v_unsqueeze(x, axis)->type, axis, count);
    split.dims[axis + 1] =
        even ? size_quotient(size, count) : ceil_div(size_capacity(size), count) + 1;
    value *means =
        even ? v_mean(v_reshape(x, &split), BIT(axis + 1)) : uneven_means(x, axis, count, &split);
    return v_squeeze(means, BIT(axis + 1));
}

static frit_tensor adaptive_pool(int rank, value *x, frit_dims output_size) {
    require_channels(x, rank);
    value *y = widened(x);
    for (int i = rank - 1; i >= 0; i--)
        y = adaptive_means(y, x->type.rank - rank + i,
                           window_setting(output_size, i, rank, 0, 1, "output size"));
    return result_like(y, x);
}

frit_tensor frit_adaptive_avg_pool1d(frit_tensor x, frit_dims output_size) {
    OPERATION();
    return adaptive_pool(1, take_float(x), output_size);
}

frit_tensor frit_adaptive_avg_pool2d(frit_tensor x, frit_dims output_size) {
    OPERATION();
    return adaptive_pool(2, take_float(x), output_size);
}
