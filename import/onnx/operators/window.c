// Convolution and pooling, over one to three axes of positions.
#include "import/onnx/operators/operators.h"

typedef enum padding_rule { AS_LISTED, VALID, SAME_UPPER, SAME_LOWER } padding_rule;

// Each list has an entry for every axis of positions.
typedef struct window {
    int rank;
    padding_rule rule;
    frit_dims positions, kernel, stride, dilation, before, after;
} window;

static frit_dims setting(const onnx_step *s, const char *name, int rank, int64_t otherwise) {
    frit_dims list = dims_of(s, ints_attribute(s, name));
    EXPECT(s, !list.count || list.count == rank, "%s has %d entries, and needs %d", name,
           list.count, rank);
    while (list.count < rank)
        append(s, &list, otherwise);
    return list;
}

static int64_t reach(const onnx_step *s, const window *w, int i) {
    return plus(s, times(s, minus(s, w->kernel.at[i], 1), w->dilation.at[i]), 1);
}

static void share_padding(const onnx_step *s, window *w, int i, int64_t total, bool leans_late) {
    w->before.at[i] = leans_late ? over(s, total, 2) : over_up(s, total, 2);
    w->after.at[i] = minus(s, total, w->before.at[i]);
}

// `kernel` ends in the sizes of the window.
static window window_of(const onnx_step *s, frit_dims x, frit_dims kernel) {
    window w = {x.count - 2, choice_attribute(s, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")};
    EXPECT(s, w.rank >= 1 && 2 * w.rank <= FRIT_MAX_RANK, "it cannot take %d dimensions", x.count);
    EXPECT(s, kernel.count >= w.rank, "its kernel has too few dimensions");
    frit_dims pads = w.rule ? (frit_dims){2 * w.rank} : setting(s, "pads", 2 * w.rank, 0);
    append_part(s, &w.positions, x, 2, x.count);
    append_part(s, &w.kernel, kernel, kernel.count - w.rank, kernel.count);
    append_part(s, &w.before, pads, 0, w.rank);
    append_part(s, &w.after, pads, w.rank, 2 * w.rank);
    w.stride = setting(s, "strides", w.rank, 1);
    w.dilation = setting(s, "dilations", w.rank, 1);
    return w;
}

// With the padding that gives one window for each stride, if the node asks for that.
static window sliding_window(const onnx_step *s, frit_dims x, frit_dims kernel) {
    window w = window_of(s, x, kernel);
    for (int i = 0; w.rule >= SAME_UPPER && i < w.rank; i++) {
        int64_t size = w.positions.at[i], stride = w.stride.at[i], last = minus(s, size, 1);
        int64_t left = minus(s, size, times(s, over(s, last, stride), stride)); // by the last start
        if (frit_size_is_dynamic(left)) // Padding is fixed, so this becomes a condition.
            for (int64_t guess = 1; guess <= stride && frit_size_is_dynamic(left); guess++)
                left = is_same(s, left, guess) ? guess : left;
        int64_t total = minus(s, reach(s, &w, i), left);
        share_padding(s, &w, i, total < 0 ? 0 : total, w.rule == SAME_UPPER);
    }
    return w;
}

static frit_conv_options conv_options(const onnx_step *s, const window *w) {
    return (frit_conv_options){.stride = w->stride,
                               .padding = w->before,
                               .padding_after = w->after,
                               .dilation = w->dilation,
                               .groups = positive_attribute(s, "group", 1)};
}

#define BY_RANK(name, rank, suffix)                                                                \
    (EXPECT(s, (rank) <= 3, "frit takes at most 3 axes of positions"),                             \
     (rank) == 1   ? frit_##name##1d##suffix                                                       \
     : (rank) == 2 ? frit_##name##2d##suffix                                                       \
                   : frit_##name##3d##suffix)

frit_tensor convolved(const onnx_step *s, frit_tensor x, frit_tensor weight, frit_tensor bias) {
    window w = sliding_window(s, shape_of(s, x), shape_of(s, weight));
    frit_conv_options options = conv_options(s, &w);
    return BY_RANK(conv, w.rank, )(x, weight, bias, &options);
}

static void conv(onnx_step *s) {
    give(s, 0, convolved(s, in_tensor(s, 0), in_tensor(s, 1), in_optional(s, 2)));
}

// Padding crops the result. What is asked for past its natural end holds only the bias.
static void conv_transpose(onnx_step *s) {
    window w = window_of(s, in_item(s, 0)->shape, in_item(s, 1)->shape);
    frit_dims more = setting(s, "output_padding", w.rank, 0), margins = {2 * w.rank};
    int64_vec wanted = ints_attribute(s, "output_shape");
    bool has_margins = false;
    EXPECT(s, !wanted.count || wanted.count >= w.rank, "output_shape is too short");
    for (int i = 0; i < w.rank; i++) {
        int64_t steps = times(s, w.positions.at[i], w.stride.at[i]);
        int64_t whole =
            plus(s, minus(s, steps, w.stride.at[i]), plus(s, reach(s, &w, i), more.at[i]));
        if (wanted.count || w.rule >= SAME_UPPER) {
            int64_t total =
                minus(s, whole, wanted.count ? wanted.at[wanted.count - w.rank + i] : steps);
            share_padding(s, &w, i, total, w.rule == SAME_UPPER);
            if (fixed(s, total) < 0)
                w.before.at[i] = 0, w.after.at[i] = total;
        }
        int64_t past = minus(s, more.at[i], w.after.at[i]);
        w.after.at[i] = past < 0 ? -past : 0;
        has_margins |= (margins.at[2 * (w.rank - 1 - i) + 1] = past < 0 ? 0 : past) > 0;
    }
    frit_conv_options options = conv_options(s, &w);
    frit_tensor y = BY_RANK(conv_transpose, w.rank, )(in_tensor(s, 0), in_tensor(s, 1),
                                                      FRIT_UNDEFINED, &options);
    y = has_margins ? frit_pad(y, margins, FRIT_PAD_CONSTANT, FRIT_UNDEFINED) : y;
    give(s, 0, has_input(s, 2) ? frit_add(y, with_trailing_axes(s, in_tensor(s, 2), w.rank)) : y);
}

static void causal_conv(onnx_step *s) {
    frit_dims x = in_shape(s, 0, 3);
    int64_t dilation = positive_attribute(s, "dilation", 1);
    int64_t history = times(s, minus(s, in_shape(s, 1, 3).at[2], 1), dilation);
    frit_tensor input = in_full_precision(in_tensor(s, 0)), y = input;
    frit_tensor all =
        has_input(s, 3) ? frit_cat((frit_tensor[]){in_tensor(s, 3), input}, 2, 2)
                        : frit_pad(input, FRIT_DIMS(history, 0), FRIT_PAD_CONSTANT, FRIT_UNDEFINED);
    frit_conv_options options = {.dilation = FRIT_DIMS(dilation), .groups = x.at[1]};
    if (x.at[2] != 0)
        y = frit_conv1d(all, in_full_precision(in_tensor(s, 1)),
                        in_full_precision(in_optional(s, 2)), &options);
    give_rounded(s, 0, choice_attribute(s, "activation", "none silu swish") ? frit_silu(y) : y);
    give_rounded(s, 1, frit_narrow(all, 2, x.at[2], history));
}

static void columns_to_image(onnx_step *s) {
    frit_dims image = FRIT_DIMS(1, 1);
    frit_dims positions = dims_of(s, in_ints(s, 1));
    append_part(s, &image, positions, 0, positions.count);
    window w = window_of(s, image, dims_of(s, in_ints(s, 2)));
    frit_conv_options options = conv_options(s, &w);
    give(s, 0, frit_col2im(in_tensor(s, 0), positions, w.kernel, &options));
}

// Pooling.

enum { MAX, MEAN, NORM };

static frit_tensor magnitudes(const onnx_step *s) {
    return frit_abs(in_full_precision(in_tensor(s, 0)));
}

// ONNX counts positions over the whole tensor, and in each channel perhaps by columns.
static frit_tensor overall_positions(const onnx_step *s, const window *w,
                                     frit_tensor within_channel) {
    frit_dims x = s->inputs[0]->shape;
    frit_tensor at = within_channel;
    if (int_attribute(s, "storage_order", 0)) {
        at = frit_scalar_int(0);
        for (int i = w->rank - 1; i >= 0; i--) {
            frit_tensor size = frit_scalar_int(w->positions.at[i]);
            at = frit_add(frit_mul(at, size), frit_remainder(within_channel, size));
            within_channel = frit_floor_divide(within_channel, size);
        }
    }
    frit_tensor channel = split_axis(s, positions_along(s, span(s, x, 0, 2), w->rank), 0, x.at[0]);
    return frit_add(at, frit_mul(channel, frit_scalar_int(count_in(s, w->positions))));
}

static void pool(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0);
    window w =
        sliding_window(s, s->inputs[0]->shape, dims_of(s, ints_attribute(s, "kernel_shape")));
    frit_pool_options options = {.stride = w.stride,
                                 .padding = w.before,
                                 .padding_after = w.after,
                                 .dilation = w.dilation,
                                 .ceil_mode =
                                     w.rule == AS_LISTED && int_attribute(s, "ceil_mode", 0),
                                 .exclude_padding = !int_attribute(s, "count_include_pad", 0)};
    if (s->op->variant == MEAN) {
        // With no pads listed, ONNX takes what a last window hangs over for padding.
        if (options.ceil_mode && !options.exclude_padding && !find_attribute(s, "pads"))
            options.divisor_override = count_in(s, w.kernel);
        give(s, 0, BY_RANK(avg_pool, w.rank, )(x, w.kernel, &options));
    } else if (s->op->variant == NORM) {
        double p = (double)positive_attribute(s, "p", 2);
        options.divisor_override = 1;
        frit_tensor sums = BY_RANK(avg_pool, w.rank, )(frit_pow(magnitudes(s), frit_scalar(p)),
                                                       w.kernel, &options);
        give_rounded(s, 0, frit_pow(sums, frit_scalar(1 / p)));
    } else if (wants_output(s, 1)) {
        frit_ranked largest = BY_RANK(max_pool, w.rank, _with_indices)(x, w.kernel, &options);
        give(s, 0, largest.values);
        give(s, 1, overall_positions(s, &w, largest.indices));
    } else {
        give(s, 0, BY_RANK(max_pool, w.rank, )(x, w.kernel, &options));
    }
}

static void global_pool(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0);
    frit_dims axes = axes_from(2, s->inputs[0]->shape.count);
    if (s->op->variant == NORM)
        x = axes.count ? frit_norm(x, (double)positive_attribute(s, "p", 2), axes, true)
                       : frit_abs(x);
    else if (axes.count)
        x = (s->op->variant == MAX ? frit_amax : frit_mean)(x, axes, true);
    give(s, 0, x);
}

static void max_unpool(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape, flat = FRIT_DIMS(count_in(s, shape));
    window w = window_of(s, shape, dims_of(s, ints_attribute(s, "kernel_shape")));
    for (int i = 0; i < w.rank; i++) {
        int64_t whole =
            plus(s, times(s, minus(s, w.positions.at[i], 1), w.stride.at[i]), w.kernel.at[i]);
        shape.at[2 + i] = minus(s, whole, plus(s, w.before.at[i], w.after.at[i]));
    }
    shape = has_input(s, 2) ? dims_of(s, in_ints(s, 2)) : shape;
    frit_tensor x = frit_reshape(in_tensor(s, 0), flat);
    frit_tensor zeros = frit_zeros(FRIT_DIMS(count_in(s, shape)), frit_dtype_of(x));
    give(s, 0, frit_reshape(frit_scatter(zeros, 0, frit_reshape(in_tensor(s, 1), flat), x), shape));
}

const onnx_operator window_operators[] = {
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"CausalConvWithState", causal_conv},
    {"Col2Im", columns_to_image},
    {"MaxPool", pool, 0, MAX},
    {"AveragePool", pool, 0, MEAN},
    {"LpPool", pool, 0, NORM},
    {"GlobalMaxPool", global_pool, 0, MAX},
    {"GlobalAveragePool", global_pool, 0, MEAN},
    {"GlobalLpPool", global_pool, 0, NORM},
    {"MaxUnpool", max_unpool},
    {0},
};
