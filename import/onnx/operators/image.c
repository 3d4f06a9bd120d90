// Resampling.
#include "import/onnx/operators/operators.h"

#include <math.h>

static int64_t length_of(const onnx_step *s, int i) {
    return has_input(s, i) ? fixed(s, count_in(s, in_item(s, i)->shape)) : 0;
}

// The `count` floats of input `i`.
static const double *in_reals(const onnx_step *s, int i, int count) {
    EXPECT(s, length_of(s, i) == count && count && element_is_float(in_item(s, i)->type),
           "input %d needs %d floats", i, count);
    const number *given = item_numbers(s, s->inputs[i]);
    double *reals = NEW_ARRAY(s->arena, double, count);
    for (int k = 0; k < count; k++)
        reals[k] = given[k].is_size ? (double)fixed(s, given[k].whole) : given[k].real;
    return reals;
}

// A dynamic size can be scaled by a whole number of 1024ths.
static int64_t scaled_size(const onnx_step *s, int64_t size, double scale) {
    EXPECT(s, scale > 0 && scale < 0x1p20, "it cannot scale by so much, or so little");
    if (!frit_size_is_dynamic(size) || scale * 1024 != trunc(scale * 1024))
        return (int64_t)fmin((float)((double)fixed(s, size) * scale), 0x1p55);
    int64_t parts = 1;
    while (scale * (double)parts != trunc(scale * (double)parts))
        parts *= 2;
    return over(s, times(s, size, (int64_t)(scale * (double)parts)), parts);
}

static void take_sizes(const onnx_step *s, frit_dims axes, frit_dims *shape,
                       frit_resample_options *o) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy = choice_attribute(s, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    int64_vec sizes = in_ints(s, 3);
    EXPECT(s, sizes.count == axes.count, "it has %d sizes for %d axes", sizes.count, axes.count);
    double scale = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; policy != STRETCH && i < axes.count; i++)
        scale = (policy == NOT_LARGER ? fmin : fmax)(
            scale, (double)fixed(s, sizes.at[i]) / (double)fixed(s, shape->at[axes.at[i]]));
    for (int i = 0; i < axes.count; i++) {
        int64_t *size = &shape->at[axes.at[i]];
        *size = policy == STRETCH ? sizes.at[i]
                                  : (int64_t)fmin(fmax(scale * (double)*size + 0.5, 0), 0x1p55);
        o->scales[axes.at[i]] = scale;
    }
}

static frit_resample_options resize_options(const onnx_step *s, bool is_old) {
    frit_resample_options o = {
        .mode = choice_attribute(s, "mode", "nearest linear cubic bilinear"),
        .coordinates =
            choice_attribute(s, "coordinate_transformation_mode",
                             "half_pixel half_pixel_symmetric pytorch_half_pixel "
                             "align_corners asymmetric tf_crop_and_resize tf_half_pixel_for_nn"),
        .rounding =
            choice_attribute(s, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
        .has_cubic_coefficient = true,
        .cubic_coefficient = real_attribute(s, "cubic_coeff_a", -0.75),
        .exclude_outside = int_attribute(s, "exclude_outside", 0),
        .antialias = int_attribute(s, "antialias", 0),
        .extrapolation_value = real_attribute(s, "extrapolation_value", 0),
    };
    o.mode = o.mode > FRIT_INTERPOLATION_CUBIC ? FRIT_INTERPOLATION_LINEAR : o.mode;
    if (o.coordinates > FRIT_COORDINATES_CROP_AND_RESIZE) { // It is half a pixel further on.
        EXPECT(s, o.mode == FRIT_INTERPOLATION_NEAREST && o.rounding == FRIT_ROUND_FLOOR,
               "frit takes tf_half_pixel_for_nn only with the nearest mode that rounds down");
        o.coordinates = FRIT_COORDINATES_HALF_PIXEL;
        o.rounding = FRIT_ROUND_PREFER_CEIL;
    }
    o.coordinates = is_old ? FRIT_COORDINATES_ASYMMETRIC : o.coordinates;
    o.rounding = is_old ? FRIT_ROUND_FLOOR : o.rounding;
    return o;
}

// The old nearest mode rounds up along the axes that shrink. This does those, and leaves the rest.
static frit_tensor shrunk(const onnx_step *s, frit_dims shape, frit_resample_options *rest) {
    frit_resample_options first = *rest;
    first.rounding = FRIT_ROUND_CEIL;
    for (int i = 0; i < shape.count; i++) {
        bool shrinks = rest->mode == FRIT_INTERPOLATION_NEAREST && rest->scales[i] < 1;
        (shrinks ? rest : &first)->scales[i] = 1;
        shape.at[i] = shrinks ? shape.at[i] : s->inputs[0]->shape.at[i];
    }
    return frit_resample(in_tensor(s, 0), shape, &first);
}

// Before opset 11, and as Upsample, it has only scales.
static void resize(onnx_step *s) {
    bool is_old = s->opset < 11 || s->op->variant;
    frit_resample_options o = resize_options(s, is_old);
    frit_dims shape = in_item(s, 0)->shape, axes = dims_of(s, ints_attribute(s, "axes"));
    axes = axes.count ? axes : axes_from(0, shape.count);
    for (int i = 0; i < axes.count; i++)
        axes.at[i] = axis_in(s, axes.at[i], shape.count);
    const double *roi =
        o.coordinates == FRIT_COORDINATES_CROP_AND_RESIZE ? in_reals(s, 1, 2 * axes.count) : NULL;
    for (int i = 0; roi && i < axes.count; i++) {
        o.roi_start[axes.at[i]] = roi[i];
        o.roi_end[axes.at[i]] = roi[axes.count + i];
    }
    if (length_of(s, 3)) {
        take_sizes(s, axes, &shape, &o);
    } else {
        const onnx_attribute *listed = find_attribute(s, "scales");
        EXPECT(s, !listed || listed->reals.count == axes.count, "it needs a scale for each axis");
        const double *scales = listed ? listed->reals.at : in_reals(s, is_old ? 1 : 2, axes.count);
        for (int i = 0; i < axes.count; i++)
            shape.at[axes.at[i]] =
                scaled_size(s, shape.at[axes.at[i]], o.scales[axes.at[i]] = scales[i]);
    }
    give(s, 0, frit_resample(is_old ? shrunk(s, shape, &o) : in_tensor(s, 0), shape, &o));
}

static void grid_sample(onnx_step *s) {
    static const frit_interpolation modes[] = {FRIT_INTERPOLATION_LINEAR, FRIT_INTERPOLATION_CUBIC,
                                               FRIT_INTERPOLATION_NEAREST};
    frit_interpolation mode =
        modes[choice_attribute(s, "mode", "linear cubic nearest bilinear bicubic") % 3];
    frit_tensor grid = in_full_precision(in_tensor(s, 1)),
                x = frit_cast(in_tensor(s, 0), frit_dtype_of(grid));
    give_rounded(s, 0,
                 frit_grid_sample(x, grid, mode,
                                  choice_attribute(s, "padding_mode", "zeros border reflection"),
                                  int_attribute(s, "align_corners", 0)));
}

static void affine_grid(onnx_step *s) {
    give(s, 0,
         frit_affine_grid(in_tensor(s, 0), dims_of(s, in_ints(s, 1)),
                          int_attribute(s, "align_corners", 0)));
}

// Sampling at computed points.

// The four terms of bilinear interpolation, each [points..., channels], in the `image` of x
// [images, channels, height, width]. What is outside it counts as zero.
static void bilinear_terms(const onnx_step *s, frit_tensor x, frit_tensor image,
                           const frit_tensor point[2], frit_tensor terms[4]) {
    frit_dims shape = shape_of(s, x);
    for (int corner = 0; corner < 4; corner++) {
        frit_subscript at[3] = {{FRIT_SUBSCRIPT_TENSOR, .tensor = image}};
        frit_tensor weight = frit_scalar(1), zero = frit_scalar_int(0);
        for (int i = 0; i < 2; i++) {
            frit_tensor low = frit_floor(point[i]), part = frit_sub(point[i], low);
            bool is_high = corner >> i & 1;
            frit_tensor whole = frit_cast(frit_add(low, frit_scalar(is_high)), FRIT_I64);
            frit_tensor inside =
                frit_clamp(whole, zero, frit_scalar_int(minus(s, shape.at[2 + i], 1)));
            part = is_high ? part : frit_sub(frit_scalar(1), part);
            weight = frit_mul(weight, frit_where(frit_eq(whole, inside), part, zero));
            at[1 + i] = (frit_subscript){FRIT_SUBSCRIPT_TENSOR, .tensor = inside};
        }
        terms[corner] =
            frit_mul(frit_index(moved_axis(s, x, 1, 3), at, 3), frit_unsqueeze(weight, -1));
    }
}

static frit_tensor of_all_four(frit_tensor (*combine)(frit_tensor, frit_tensor),
                               const frit_tensor *terms) {
    return combine(combine(terms[0], terms[1]), combine(terms[2], terms[3]));
}

// Points are [regions, rows, columns, samples down, samples across]. Unless their number is given,
// each region has a sample for each element of a bin, and the largest region decides the shape.
static void roi_align(onnx_step *s) {
    frit_dims image = in_shape(s, 0, 4);
    bool is_shifted = s->opset >= 16 && !choice_attribute(s, "coordinate_transformation_mode",
                                                          "half_pixel output_half_pixel");
    int64_t ratio = int_attribute(s, "sampling_ratio", 0);
    frit_tensor zero = frit_scalar(0), one = frit_scalar(1), count = one, point[2], terms[4];
    frit_tensor corners =
        scaled(in_full_precision(in_tensor(s, 1)), real_attribute(s, "spatial_scale", 1));
    frit_tensor is_taken = frit_scalar_bool(true), is_near = is_taken;
    for (int i = 0; i < 2; i++) {
        int64_t bins = positive_attribute(s, i ? "output_width" : "output_height", 1), most = ratio;
        frit_tensor start = with_trailing_axes(s, frit_select(corners, 1, 1 - i), 4);
        frit_tensor size =
            frit_sub(with_trailing_axes(s, frit_select(corners, 1, 3 - i), 4), start);
        frit_tensor bin =
            frit_div(is_shifted ? size : frit_clamp_min(size, one), frit_scalar((double)bins));
        frit_tensor samples = ratio > 0 ? frit_scalar((double)ratio) : frit_ceil(bin);
        if (ratio <= 0)
            most = in_shape(s, 1, 2).at[0]
                       ? item_ints(s, item_of(s, frit_amax(samples, FRIT_NO_DIMS, false), 0)).at[0]
                       : 1;
        frit_tensor sample = positions_along(s, most < 1 ? 1 : most, 1 - i);
        frit_tensor within_bin =
            frit_div(frit_add(sample, frit_scalar(0.5)), frit_clamp_min(samples, one));
        frit_tensor at = frit_mul(frit_add(positions_along(s, bins, 3 - i), within_bin), bin);
        at = frit_add(frit_sub(start, frit_scalar(is_shifted ? 0.5 : 0)), at);
        is_taken = frit_logical_and(is_taken, frit_lt(sample, samples));
        is_near = frit_logical_and(is_near,
                                   frit_logical_and(frit_ge(at, frit_scalar(-1)),
                                                    frit_le(at, frit_scalar_int(image.at[2 + i]))));
        point[i] = frit_clamp(at, zero, frit_scalar_int(minus(s, image.at[2 + i], 1)));
        count = frit_mul(count, frit_clamp_min(samples, one));
    }
    bilinear_terms(s, in_full_precision(in_tensor(s, 0)), with_trailing_axes(s, in_tensor(s, 2), 4),
                   point, terms);
    bool takes_largest = choice_attribute(s, "mode", "avg max");
    frit_tensor y = frit_where(frit_unsqueeze(is_near, -1),
                               of_all_four(takes_largest ? frit_maximum : frit_add, terms), zero);
    y = frit_where(frit_unsqueeze(is_taken, -1), y, frit_scalar(takes_largest ? -INFINITY : 0));
    y = takes_largest ? frit_nan_to_num(frit_amax(y, FRIT_DIMS(3, 4), false), frit_scalar(NAN),
                                        frit_scalar(INFINITY), zero)
                      : frit_sum(frit_div(y, frit_unsqueeze(count, -1)), FRIT_DIMS(3, 4), false);
    give_rounded(s, 0, moved_axis(s, y, 3, 1));
}

static int64_t entry_or(const onnx_step *s, const char *name, int i, int64_t otherwise) {
    int64_vec list = ints_attribute(s, name);
    return i < list.count ? list.at[i] : otherwise;
}

// Each group of channels that shares its offsets counts as an image. Points are [images, taps down,
// taps across, rows, columns], and what is sampled there goes through a pointwise convolution.
static void deformable_conv(onnx_step *s) {
    frit_dims x = in_shape(s, 0, 4), w = in_shape(s, 1, 4), out = in_shape(s, 2, 4);
    int64_t shared = positive_attribute(s, "offset_group", 1), images = times(s, x.at[0], shared);
    frit_dims points = FRIT_DIMS(images, w.at[2], w.at[3], out.at[2], out.at[3]);
    frit_tensor offsets =
        frit_reshape(in_tensor(s, 2), FRIT_DIMS(images, w.at[2], w.at[3], 2, out.at[2], out.at[3]));
    frit_tensor point[2], terms[4];
    for (int i = 0; i < 2; i++) {
        frit_tensor tap = frit_mul(positions_along(s, w.at[2 + i], 3 - i),
                                   frit_scalar_int(entry_or(s, "dilations", i, 1)));
        frit_tensor start = frit_mul(positions_along(s, out.at[2 + i], 1 - i),
                                     frit_scalar_int(entry_or(s, "strides", i, 1)));
        start = frit_sub(start, frit_scalar_int(entry_or(s, "pads", i, 0)));
        point[i] = frit_add(frit_add(start, tap), in_full_precision(frit_select(offsets, 3, i)));
    }
    frit_tensor grouped =
        frit_flatten(split_axis(s, in_full_precision(in_tensor(s, 0)), 1, shared), 0, 1);
    bilinear_terms(s, grouped, positions_along(s, images, 4), point, terms);
    frit_tensor y = of_all_four(frit_add, terms);
    y = has_input(s, 4) ? frit_mul(y, frit_unsqueeze(frit_reshape(in_tensor(s, 4), points), -1))
                        : y;
    y = frit_reshape(moved_axis(s, y, 5, 1),
                     FRIT_DIMS(x.at[0], times(s, x.at[1], span(s, w, 2, 4)), out.at[2], out.at[3]));
    frit_tensor weight =
        with_trailing_axes(s, frit_flatten(in_full_precision(in_tensor(s, 1)), 1, 3), 2);
    give_rounded(s, 0,
                 frit_conv2d(y, weight, in_full_precision(in_optional(s, 3)),
                             &(frit_conv_options){.groups = positive_attribute(s, "group", 1)}));
}

const onnx_operator image_operators[] = {
    {"Resize", resize, .settings = 3 << 1},
    {"Upsample", resize, 0, true, .settings = 1 << 1},
    {"GridSample", grid_sample},
    {"AffineGrid", affine_grid},
    {"RoiAlign", roi_align},
    {"DeformConv", deformable_conv},
    {0},
};
