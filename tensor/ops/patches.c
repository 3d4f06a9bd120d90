// Moving the elements of an image between its channels and its positions. Each is one view, but for
// the sum that adds overlapping windows back.
#include "tensor/ops/sum.h"
#include "tensor/ops/window.h"

#include <frit/image.h>
#include <inttypes.h>

// Fails unless `axis` of x, which may count from the end, is there and divides by `factor`.
static int divisible_axis(const value *x, int axis, int64_t factor) {
    REQUIRE(fixed_size(factor, "the factor") > 0, "the factor must be positive, not %" PRId64,
            factor);
    REQUIRE(x->type.rank >= 3, "it needs at least 3 dimensions, not %s", NAME_OF(x));
    axis = checked_axis(axis, x->type.rank);
    int64_t size = x->type.dims[axis];
    REQUIRE(size_equal(size_product(size_quotient(size, factor), factor), size),
            "dimension %d of %s does not divide by %" PRId64, axis, NAME_OF(x), factor);
    return axis;
}

// Splits `axis` in two, of which the second is `count` long.
static value *split_off(value *x, int axis, int64_t count) {
    type t =
        type_resized(&v_unsqueeze(x, axis)->type, axis, size_quotient(x->type.dims[axis], count));
    t.dims[axis + 1] = count;
    return v_reshape(x, &t);
}

frit_tensor frit_pixel_shuffle(frit_tensor x, int64_t factor) {
    OPERATION();
    value *v = take(x);
    int c = divisible_axis(v, -3, factor > 0 ? size_product(factor, factor) : factor);
    v = split_off(split_off(v, c, factor), c, factor); // [channels, down, across, height, width]
    v = v_move_axis(v_move_axis(v, c + 2, c + 4), c + 1, c + 2);
    return result(v_merge_axes(v_merge_axes(v, c + 1, 2), c + 2, 2));
}

frit_tensor frit_pixel_unshuffle(frit_tensor x, int64_t factor) {
    OPERATION();
    value *v = take(x);
    int height = divisible_axis(v, -2, factor), width = divisible_axis(v, -1, factor);
    v = split_off(split_off(v, width, factor), height, factor);
    v = v_move_axis(v_move_axis(v, height + 1, height), height + 3, height + 1);
    return result(v_merge_axes(v, height - 1, 3));
}

frit_tensor frit_channel_shuffle(frit_tensor x, int64_t groups) {
    OPERATION();
    value *v = take(x);
    v = v_split_axis(v, divisible_axis(v, 1, groups), groups);
    return result(v_merge_axes(v_move_axis(v, 1, 2), 1, 2));
}

static window patch_window(frit_dims size, const frit_conv_options *options) {
    REQUIRE(size.count >= 1 && size.count <= MAX_WINDOW_RANK,
            "the kernel size needs 1 to %d entries", MAX_WINDOW_RANK);
    window w = {.rank = size.count};
    for (int i = 0; i < w.rank; i++) {
        w.size[i] = window_setting(size, i, w.rank, 0, 1, "kernel size");
        read_window(&w, i, options ? options : &(frit_conv_options){0});
    }
    return w;
}

frit_tensor frit_im2col(frit_tensor x, frit_dims kernel_size, const frit_conv_options *options) {
    OPERATION();
    value *v = take(x);
    window w = patch_window(kernel_size, options);
    require_channels(v, w.rank);
    int first = v->type.rank - w.rank;
    window_view view = windows_of(v, &w);
    v = v_view(v, &view.type, view.map);
    for (int i = 0; i < w.rank; i++)
        v = v_move_axis(v, first + w.rank + i, first + i);
    return result(v_merge_axes(v_merge_axes(v, first - 1, 1 + w.rank), first, w.rank));
}

// Either way a position sums over a few candidates, and the way with fewer is taken.
value *v_overlap_add(value *x, int axis, int64_t stride, int64_t dilation) {
    int64_t windows = x->type.dims[axis], size = x->type.dims[axis + 1];
    int64_t reach = size_product(size - 1, dilation) + 1;
    stride = windows == 1 ? reach : stride;
    int64_t hops = ceil_div(reach, stride);
    view_axis *map = identity_map(x->type.rank);
    if (size <= hops) { // Position p has element k of window (p - k * dilation) / stride.
        map[axis].divisor = stride;
        map[axis].step[axis + 1] = -dilation;
        int64_t length = size_sum(size_product(size_sum(windows, -1), stride), reach);
        x = v_view(x, (type[]){type_resized(&x->type, axis, length)}, map);
        return v_merge_axes(v_sum(x, BIT(axis + 1)), axis, 2);
    }
    // Each window is cut into hops of one stride. Hop j of the result has hop k of window j - k.
    map[axis + 1].divisor = dilation;
    x = v_view(x, (type[]){type_resized(&x->type, axis + 1, hops * stride)}, map);
    x = v_split_axis(x, axis + 1, hops);
    map = identity_map(x->type.rank);
    map[axis].step[axis + 1] = -1;
    x = v_view(x, (type[]){type_resized(&x->type, axis, size_sum(windows, hops - 1))}, map);
    return v_merge_axes(v_sum(x, BIT(axis + 1)), axis, 3);
}

frit_tensor frit_col2im(frit_tensor x, frit_dims output_size, frit_dims kernel_size,
                        const frit_conv_options *options) {
    OPERATION();
    value *given = take(x);
    window w = patch_window(kernel_size, options);
    require_channels(given, 1);
    type image = checked_type(output_size, given->type.dtype), columns = given->type;
    REQUIRE(image.rank == w.rank, "the output size has %d entries for %d dimensions", image.rank,
            w.rank);
    int first = --columns.rank;
    uint64_t taps = (BIT(w.rank) - 1) << first;
    for (int i = 0; i < w.rank; i++)
        push_axis(&columns, w.size[i]);
    int64_t channels = size_quotient(columns.dims[first - 1], count_along(&columns, taps));
    columns.dims[first - 1] = channels;
    for (int i = 0; i < w.rank; i++)
        push_axis(&columns, size_max(window_count(&w, i, image.dims[i]), 0));
    int64_t windows = count_along(&columns, taps << w.rank);
    REQUIRE(size_equal(size_product(channels, count_along(&columns, taps)),
                       given->type.dims[first - 1]) &&
                size_less(0, windows) && size_equal(windows, given->type.dims[first]),
            "%s does not hold the %s windows of an image of %s", NAME_OF(given), size_text(windows),
            type_name(&image).text);
    value *sums = v_reshape(summable(given), &columns);
    for (int i = 0; i < w.rank; i++) { // It is [positions..., elements..., windows...].
        int axis = first + i;
        sums = v_move_axis(sums, first + w.rank, axis);
        sums = v_overlap_add(sums, axis, w.stride[i], w.dilation[i]);
        sums = v_slice(sums, axis, w.before[i], image.dims[i]);
    }
    return result_like(sums, given);
}
