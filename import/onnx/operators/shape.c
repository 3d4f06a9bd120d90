// Operators that only rearrange elements. Those that models use on shapes keep them known.
#include "import/onnx/operators/operators.h"

static void identity(onnx_step *s) {
    give_item(s, 0, s->input_count ? s->inputs[0] : &absent_item);
}

static int64_t position_within(const onnx_step *s, int64_t position, int64_t size, int64_t low,
                               int64_t high) {
    return within(s, is_below(s, position, 0) ? plus(s, position, size) : position, low, high);
}

static void shape(onnx_step *s) {
    const frit_dims *sizes = &in_item(s, 0)->shape;
    int rank = sizes->count;
    int64_t start = position_within(s, int_attribute(s, "start", 0), rank, 0, rank);
    int64_t end = position_within(s, int_attribute(s, "end", rank), rank, start, rank);
    give_item(s, 0, item_of_sizes(s, FRIT_DIMS(end - start), sizes->at + start));
}

static void size(onnx_step *s) {
    give_item(s, 0, item_of_sizes(s, FRIT_NO_DIMS, (int64_t[]){count_in(s, in_item(s, 0)->shape)}));
}

static void reshape(onnx_step *s) {
    const item *x = in_item(s, 0);
    frit_dims sizes = dims_of(s, item_sizes(s, in_item(s, 1)));
    int open = -1;
    for (int i = 0; i < sizes.count; i++) {
        if (sizes.at[i] == 0 && !int_attribute(s, "allowzero", 0))
            sizes.at[i] = x->shape.at[axis_in(s, i, x->shape.count)];
        open = sizes.at[i] == -1 ? i : open;
    }
    if (open >= 0 && x->known && span(s, sizes, 0, sizes.count) < 0)
        sizes.at[open] = count_in(s, x->shape) / -span(s, sizes, 0, sizes.count);
    give_item(s, 0, item_reshaped(s, x, sizes));
}

static void flatten(onnx_step *s) {
    const item *x = in_item(s, 0);
    int rank = x->shape.count;
    int axis = int_attribute(s, "axis", 1) == rank ? rank : axis_attribute(s, "axis", 1, rank);
    give_item(
        s, 0,
        item_reshaped(s, x, FRIT_DIMS(span(s, x->shape, 0, axis), span(s, x->shape, axis, rank))));
}

static void squeeze(onnx_step *s) {
    const item *x = in_item(s, 0);
    unsigned axes = axes_in(s, listed_ints(s, "axes", 1), x->shape.count);
    frit_dims sizes = {0};
    for (int i = 0; i < x->shape.count; i++) {
        bool goes = axes ? axes >> i & 1 : is_same(s, x->shape.at[i], 1);
        EXPECT(s, !goes || is_same(s, x->shape.at[i], 1), "the size of axis %d is not 1", i);
        if (!goes)
            append(s, &sizes, x->shape.at[i]);
    }
    give_item(s, 0, item_reshaped(s, x, sizes));
}

static void unsqueeze(onnx_step *s) {
    const item *x = in_item(s, 0);
    int64_vec listed = listed_ints(s, "axes", 1);
    frit_dims sizes = x->shape;
    for (int i = 0; i < listed.count; i++)
        append(s, &sizes, 1);
    unsigned axes = axes_in(s, listed, sizes.count);
    for (int i = 0, next = 0; i < sizes.count; i++)
        sizes.at[i] = axes >> i & 1 ? 1 : x->shape.at[next++];
    give_item(s, 0, item_reshaped(s, x, sizes));
}

static void transpose(onnx_step *s) {
    const item *x = in_item(s, 0);
    int rank = x->shape.count;
    int64_vec given = ints_attribute(s, "perm");
    EXPECT(s, !given.count || axes_in(s, given, rank) == (1U << rank) - 1,
           "perm leaves out an axis");
    frit_dims order = {rank}, sizes = {rank}, strides = {rank}, own = known_strides(x);
    for (int i = 0; i < rank; i++) {
        order.at[i] = given.count ? axis_in(s, given.at[i], rank) : rank - 1 - i;
        sizes.at[i] = x->shape.at[order.at[i]];
        strides.at[i] = own.at[order.at[i]];
    }
    const item *folded = fold_view(s, x, sizes, strides, 0);
    give_item(s, 0, folded ? folded : item_of(s, frit_permute(item_tensor(s, x), order), x->type));
}

static void expand(onnx_step *s) {
    const item *x = in_item(s, 0);
    frit_dims sizes = broadcast_shape(s, x->shape, dims_of(s, item_sizes(s, in_item(s, 1))));
    const item *folded = fold_expand(s, x, sizes);
    give_item(s, 0, folded ? folded : item_of(s, frit_expand(item_tensor(s, x), sizes), x->type));
}

static void tile(onnx_step *s) {
    frit_dims repeats = dims_of(s, item_sizes(s, in_item(s, 1)));
    give(s, 0, repeats.count ? frit_repeat(in_tensor(s, 0), repeats) : in_tensor(s, 0));
}

static void concat(onnx_step *s) {
    const item *first = in_item(s, 0);
    int axis = axis_attribute(s, "axis", 1, first->shape.count);
    const item *folded = fold_concat(s, s->inputs, s->input_count, axis);
    frit_tensor *parts = NEW_ARRAY(s->arena, frit_tensor, s->input_count);
    for (int i = 0; !folded && i < s->input_count; i++)
        parts[i] = in_tensor(s, i);
    give_item(s, 0,
              folded ? folded : item_of(s, frit_cat(parts, s->input_count, axis), first->type));
}

// Slices.

// From `start` toward `end`, which are within the axis and in the order of `step`.
static const item *sliced(const onnx_step *s, const item *x, int axis, int64_t start, int64_t end,
                          int64_t step) {
    int64_t size = x->shape.at[axis], stride = step > 0 ? step : -step;
    if (step == 1 && start == 0 && end == size)
        return x;
    if (x->known) {
        frit_dims sizes = x->shape, strides = known_strides(x);
        sizes.at[axis] = over_up(s, step > 0 ? minus(s, end, start) : minus(s, start, end), stride);
        if (is_small(x->shape) && is_small(sizes) && !frit_size_is_dynamic(start)) {
            int64_t offset = start * strides.at[axis];
            strides.at[axis] *= sizes.at[axis] > 1 ? step : 0;
            return fold_view(s, x, sizes, strides, offset);
        }
    }
    frit_tensor t = item_tensor(s, x);
    if (step < 0) {
        t = frit_slice(t, axis, plus(s, end, 1), plus(s, start, 1), 1);
        return item_of(s, frit_slice(frit_flip(t, FRIT_DIMS(axis)), axis, 0, INT64_MAX, stride),
                       x->type);
    }
    return item_of(s, frit_slice(t, axis, start, end, step), x->type);
}

static void slice(onnx_step *s) {
    const item *x = in_item(s, 0);
    int64_vec starts = listed_ints(s, "starts", 1),
              ends = has_input(s, 2) ? item_sizes(s, in_item(s, 2)) : ints_attribute(s, "ends");
    int64_vec axes = listed_ints(s, "axes", 3), steps = in_ints(s, 4);
    EXPECT(s,
           ends.count == starts.count && (!axes.count || axes.count == starts.count) &&
               (!steps.count || steps.count == starts.count),
           "its lists differ in length");
    for (int i = 0; i < starts.count; i++) {
        int axis = axis_in(s, axes.count ? axes.at[i] : i, x->shape.count);
        int64_t size = x->shape.at[axis], step = steps.count ? fixed(s, steps.at[i]) : 1;
        int64_t last = step > 0 ? size : minus(s, size, 1);
        EXPECT(s, step, "a step is 0");
        int64_t start = position_within(s, starts.at[i], size, 0, last);
        int64_t end = step > 0 ? position_within(s, ends.at[i], size, start, last)
                               : position_within(s, ends.at[i], size, -1, start);
        x = sliced(s, x, axis, start, end, step);
    }
    give_item(s, 0, x);
}

const item **split_item(const onnx_step *s, const item *x, int axis, int64_vec sizes) {
    const item **parts = NEW_ARRAY(s->arena, const item *, sizes.count);
    int64_t total = 0;
    vec_each (size, &sizes) {
        EXPECT(s, !is_below(s, *size, 0), "a part has a negative size");
        total = plus(s, total, *size);
    }
    EXPECT(s, is_same(s, total, x->shape.at[axis]), "the parts do not add up to the axis");
    int64_t start = 0;
    for (int i = 0; i < sizes.count; start = plus(s, start, sizes.at[i++]))
        parts[i] = sliced(s, x, axis, start, plus(s, start, sizes.at[i]), 1);
    return parts;
}

static void split(onnx_step *s) {
    const item *x = in_item(s, 0);
    int axis = axis_attribute(s, "axis", 0, x->shape.count);
    int64_vec sizes = listed_ints(s, "split", 1);
    int64_t left = x->shape.at[axis], each = sizes.count ? 0 : over_up(s, left, s->output_count);
    for (bool is_even = !sizes.count; is_even && sizes.count < s->output_count;) {
        int64_t size = sizes.count + 1 == s->output_count || is_below(s, left, each) ? left : each;
        vec_push(s->arena, &sizes, size);
        left = minus(s, left, size);
    }
    const item **parts = split_item(s, x, axis, sizes);
    for (int i = 0; i < sizes.count; i++)
        give_item(s, i, parts[i]);
}

// Padding.

// The positions that such padding copies, where it is wider than frit_pad() allows.
static frit_tensor far_sources(const onnx_step *s, frit_pad_mode mode, int64_t size, int64_t before,
                               int64_t after) {
    frit_tensor at = frit_arange_int(minus(s, 0, before), plus(s, size, after), 1, FRIT_I64);
    if (mode == FRIT_PAD_CIRCULAR || size == 1)
        return frit_remainder(at, frit_scalar_int(size));
    frit_tensor period = frit_scalar_int(times(s, 2, minus(s, size, 1)));
    return frit_minimum(frit_remainder(at, period), frit_remainder(frit_neg(at), period));
}

static frit_tensor padded_axis(const onnx_step *s, frit_tensor x, int axis, int64_t before,
                               int64_t after, frit_pad_mode mode, frit_tensor fill) {
    if (!before && !after)
        return x;
    int64_t cut[] = {is_below(s, before, 0) ? before : 0, is_below(s, after, 0) ? after : 0};
    if ((cut[0] || cut[1]) && (mode != FRIT_PAD_CONSTANT || cut[0] != before || cut[1] != after)) {
        // Cropping comes first, except that it may cut into a constant's padding.
        int64_t added[] = {minus(s, before, cut[0]), minus(s, after, cut[1])};
        if (mode == FRIT_PAD_CONSTANT)
            return padded_axis(s, padded_axis(s, x, axis, added[0], added[1], mode, fill), axis,
                               cut[0], cut[1], mode, fill);
        x = padded_axis(s, x, axis, cut[0], cut[1], FRIT_PAD_CONSTANT, fill);
        return padded_axis(s, x, axis, added[0], added[1], mode, fill);
    }
    frit_dims sizes = shape_of(s, x), amounts = {0};
    int64_t size = sizes.at[axis];
    if ((mode == FRIT_PAD_REFLECT || mode == FRIT_PAD_CIRCULAR) &&
        !(is_below(s, before, size) && is_below(s, after, size)))
        return frit_index_select(x, axis, far_sources(s, mode, size, before, after));
    append(s, &amounts, before);
    append(s, &amounts, after);
    x = frit_pad(frit_transpose(x, axis, -1), amounts, mode,
                 mode == FRIT_PAD_CONSTANT ? fill : FRIT_UNDEFINED);
    return frit_transpose(x, axis, -1);
}

static void pad(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0), fill = FRIT_UNDEFINED;
    int rank = s->inputs[0]->shape.count;
    int64_vec amounts = listed_ints(s, "pads", 1), axes = in_ints(s, 3);
    int count = has_input(s, 3) ? axes.count : rank;
    frit_pad_mode mode = choice_attribute(s, "mode", "constant reflect edge wrap");
    EXPECT(s, amounts.count == 2 * count, "it has %d pads for %d axes", amounts.count, count);
    if (find_attribute(s, "value"))
        fill = frit_scalar(real_attribute(s, "value", 0));
    else if (has_input(s, 2) && count_in(s, in_item(s, 2)->shape))
        fill = item_tensor(s, item_reshaped(s, s->inputs[2], FRIT_NO_DIMS));
    for (int i = 0; i < count; i++)
        x = padded_axis(s, x, axes.count ? axis_in(s, axes.at[i], rank) : i, amounts.at[i],
                        amounts.at[count + i], mode, fill);
    give(s, 0, x);
}

static void centre_crop_pad(onnx_step *s) {
    frit_tensor x = in_tensor(s, 0);
    frit_dims sizes = s->inputs[0]->shape;
    int64_vec wanted = in_ints(s, 1), axes = ints_attribute(s, "axes");
    EXPECT(s, wanted.count == (axes.count ? axes.count : sizes.count),
           "it needs a size for each axis");
    for (int i = 0; i < wanted.count; i++) {
        int axis = axes.count ? axis_in(s, axes.at[i], sizes.count) : i;
        int64_t more = minus(s, wanted.at[i], sizes.at[axis]);
        int64_t before = is_below(s, more, 0) ? over_up(s, more, 2) : over(s, more, 2);
        x = padded_axis(s, x, axis, before, minus(s, more, before), FRIT_PAD_CONSTANT,
                        FRIT_UNDEFINED);
    }
    give(s, 0, x);
}

static void triangle(onnx_step *s) {
    give(s, 0,
         (int_attribute(s, "upper", 1) ? frit_triu : frit_tril)(in_tensor(s, 0), in_int(s, 1, 0)));
}

static void depth_to_space(onnx_step *s) {
    frit_dims x = in_shape(s, 0, 4);
    int64_t block = positive_attribute(s, "blocksize", 0);
    frit_tensor t = in_tensor(s, 0);
    if (!choice_attribute(s, "mode", "DCR CRD")) // Then the place in the block varies slowest.
        t = frit_reshape(frit_transpose(split_axis(s, t, 1, block * block), 1, 2), x);
    give(s, 0, frit_pixel_shuffle(t, block));
}

static void space_to_depth(onnx_step *s) {
    int64_t channels = in_shape(s, 0, 4).at[1];
    frit_tensor t = frit_pixel_unshuffle(in_tensor(s, 0), positive_attribute(s, "blocksize", 0));
    if (!choice_attribute(s, "mode", "DCR CRD"))
        t = frit_reshape(frit_transpose(split_axis(s, t, 1, channels), 1, 2), shape_of(s, t));
    give(s, 0, t);
}

const onnx_operator shape_operators[] = {
    {"Identity", identity, FOLDS | ANY_ELEMENT},
    {"Optional", identity, ANY_ELEMENT},
    {"Shape", shape, ANY_ELEMENT},
    {"Size", size, ANY_ELEMENT},
    {"Reshape", reshape, FOLDS | ANY_ELEMENT},
    {"Flatten", flatten, FOLDS | ANY_ELEMENT},
    {"Squeeze", squeeze, FOLDS | ANY_ELEMENT},
    {"Unsqueeze", unsqueeze, FOLDS | ANY_ELEMENT},
    {"Transpose", transpose, FOLDS | ANY_ELEMENT},
    {"Expand", expand, FOLDS | ANY_ELEMENT},
    {"Concat", concat, FOLDS | ANY_ELEMENT},
    {"Slice", slice, FOLDS | ANY_ELEMENT},
    {"Split", split, FOLDS | ANY_ELEMENT},
    {"Tile", tile, ANY_ELEMENT},
    {"Pad", pad, ANY_ELEMENT},
    {"CenterCropPad", centre_crop_pad, ANY_ELEMENT},
    {"Trilu", triangle, ANY_ELEMENT},
    {"DepthToSpace", depth_to_space, ANY_ELEMENT},
    {"SpaceToDepth", space_to_depth, ANY_ELEMENT},
    {0},
};
