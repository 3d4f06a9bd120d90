// Resampling and rearranging images: tensors [batch, channels, positions...] with any number of
// axes of positions. A null pointer to options means the defaults, which are all zeros.
#ifndef FRIT_IMAGE_H
#define FRIT_IMAGE_H

#include <frit/nn.h>

/// How a value between elements is found.
typedef enum frit_interpolation {
    FRIT_INTERPOLATION_NEAREST = 0,
    FRIT_INTERPOLATION_LINEAR = 1, ///< Along each axis, so bilinear and trilinear too.
    FRIT_INTERPOLATION_CUBIC = 2,
    FRIT_INTERPOLATION_NEAREST_EXACT = 3, ///< Only for frit_interpolate(), like the next.
    FRIT_INTERPOLATION_AREA = 4,
} frit_interpolation;

/// Options of frit_interpolate(). Give either `size` or `scale_factor`.
typedef struct frit_interpolate_options {
    frit_dims size;         ///< An entry for each axis of positions, or one for all.
    double scale_factor[3]; ///< The same. Zeros end the list.
    frit_interpolation mode;
    bool align_corners;          ///< The first and last elements keep their places.
    bool recompute_scale_factor; ///< Use the ratio of the sizes that `scale_factor` leads to.
    bool antialias;              ///< Widen the filter along an axis that shrinks.
} frit_interpolate_options;

/// x with its one to three axes of positions resized, by PyTorch's conventions.
FRIT_API frit_tensor frit_interpolate(frit_tensor x, const frit_interpolate_options *options);

/// Where position i of a result that is m long lies in an operand that is n long. The names are
/// those of ONNX's Resize.
typedef enum frit_coordinates {
    FRIT_COORDINATES_HALF_PIXEL = 0,           ///< (i + 0.5) / scale - 0.5
    FRIT_COORDINATES_HALF_PIXEL_SYMMETRIC = 1, ///< The same, shifted so that the centres meet.
    FRIT_COORDINATES_PYTORCH_HALF_PIXEL = 2,   ///< The first, but 0 if m is 1.
    FRIT_COORDINATES_ALIGN_CORNERS = 3,        ///< i (n - 1) / (m - 1)
    FRIT_COORDINATES_ASYMMETRIC = 4,           ///< i / scale
    FRIT_COORDINATES_CROP_AND_RESIZE = 5,      ///< Aligned corners, within a region of interest.
} frit_coordinates;

/// Which element is the nearest.
typedef enum frit_rounding {
    FRIT_ROUND_PREFER_FLOOR = 0,
    FRIT_ROUND_PREFER_CEIL = 1,
    FRIT_ROUND_FLOOR = 2,
    FRIT_ROUND_CEIL = 3,
} frit_rounding;

/// Options of frit_resample(). The arrays have an entry for every axis of x.
typedef struct frit_resample_options {
    frit_interpolation mode;
    frit_coordinates coordinates;
    frit_rounding rounding;
    double scales[FRIT_MAX_RANK]; ///< 0 means m / n.
    bool has_cubic_coefficient;   ///< Whether `cubic_coefficient` replaces -0.75.
    double cubic_coefficient;
    bool exclude_outside; ///< Share out the weight of what is past an edge, and do not repeat it.
    bool antialias;       ///< Widen the filter along an axis that shrinks.
    /// The region of interest as fractions of each axis. 0 and 0 mean all of it.
    double roi_start[FRIT_MAX_RANK], roi_end[FRIT_MAX_RANK];
    double extrapolation_value; ///< The result where the region is outside x.
} frit_resample_options;

/// x resized to `shape` along any of its axes, as by ONNX's Resize. Integers are rounded.
FRIT_API frit_tensor frit_resample(frit_tensor x, frit_dims shape,
                                   const frit_resample_options *options);

/// What frit_grid_sample() finds outside its image.
typedef enum frit_grid_padding {
    FRIT_GRID_ZEROS = 0,
    FRIT_GRID_BORDER = 1,
    FRIT_GRID_REFLECTION = 2,
} frit_grid_padding;

/// x read at the points in `grid` [batch, positions..., coordinates]. A coordinate runs from -1 to
/// 1, and the first is along x's last axis.
FRIT_API frit_tensor frit_grid_sample(frit_tensor x, frit_tensor grid, frit_interpolation mode,
                                      frit_grid_padding padding, bool align_corners);
/// The grid that applies the affine maps `theta` [batch, 2, 3] or [batch, 3, 4], for a result of
/// shape `size`.
FRIT_API frit_tensor frit_affine_grid(frit_tensor theta, frit_dims size, bool align_corners);

/// [..., channels * factor^2, height, width] as [..., channels, height * factor, width * factor].
FRIT_API frit_tensor frit_pixel_shuffle(frit_tensor x, int64_t factor);
/// The inverse of frit_pixel_shuffle().
FRIT_API frit_tensor frit_pixel_unshuffle(frit_tensor x, int64_t factor);
/// x with the channels of `groups` equal groups interleaved.
FRIT_API frit_tensor frit_channel_shuffle(frit_tensor x, int64_t groups);

/// The windows of x as columns [batch, channels * kernel elements, windows]: `unfold` of
/// torch.nn.functional. `kernel_size` has an entry for each of one to three axes. Of the options,
/// only stride, padding and dilation count.
FRIT_API frit_tensor frit_im2col(frit_tensor x, frit_dims kernel_size,
                                 const frit_conv_options *options);
/// Adds such columns back into an image with `output_size` positions: `fold`.
FRIT_API frit_tensor frit_col2im(frit_tensor x, frit_dims output_size, frit_dims kernel_size,
                                 const frit_conv_options *options);

#endif
