// What only C can ask of the operations on images. PyTorch judges the rest, in tests/python.
#include "tests/tensor/ops/examples.h"

#define ROW(...) SHAPED(VECTOR(FRIT_F32, __VA_ARGS__), 1, 1, -1)
#define RESAMPLED(x, count, ...)                                                                   \
    frit_resample((x), FRIT_DIMS(count), &(frit_resample_options){__VA_ARGS__})
#define LINEAR .mode = FRIT_INTERPOLATION_LINEAR

LAZY_TEST(image, each_kind_of_coordinates_reads_its_own_places) {
    frit_tensor x = COUNTING(4); // An element is its own coordinate.
    example table[] = {
        NEAR(RESAMPLED(x, 2, LINEAR), 0.5, 2.5),
        NEAR(RESAMPLED(x, 2, LINEAR, .scales = {0.625}), 0.3, 1.9),
        NEAR(RESAMPLED(x, 2, LINEAR, .scales = {0.625},
                       .coordinates = FRIT_COORDINATES_HALF_PIXEL_SYMMETRIC),
             0.7, 2.3),
        NEAR(RESAMPLED(x, 1, LINEAR), 1.5),
        IS(RESAMPLED(x, 1, LINEAR, .coordinates = FRIT_COORDINATES_PYTORCH_HALF_PIXEL), 0),
        NEAR(RESAMPLED(x, 3, LINEAR, .coordinates = FRIT_COORDINATES_ALIGN_CORNERS), 0, 1.5, 3),
        NEAR(RESAMPLED(x, 5, LINEAR, .coordinates = FRIT_COORDINATES_ASYMMETRIC), 0, 0.8, 1.6, 2.4,
             3),
        NEAR(RESAMPLED(x, 3, LINEAR, .coordinates = FRIT_COORDINATES_CROP_AND_RESIZE,
                       .roi_start = {0.25}, .roi_end = {1.25}, .extrapolation_value = 9),
             0.75, 2.25, 9),
        IS(RESAMPLED(x, 2, .rounding = FRIT_ROUND_PREFER_FLOOR), 0, 2),
        IS(RESAMPLED(x, 2, .rounding = FRIT_ROUND_PREFER_CEIL), 1, 3),
        IS(RESAMPLED(x, 3, .rounding = FRIT_ROUND_CEIL), 1, 2, 3),
        IS(RESAMPLED(x, 8, .rounding = FRIT_ROUND_FLOOR), 0, 0, 0, 1, 1, 2, 2, 3),
        // Keys' cubic with -0.5 keeps a line. Without the outside, the weights are 9, 9 and -1.
        NEAR(RESAMPLED(x, 2, .mode = FRIT_INTERPOLATION_CUBIC, .has_cubic_coefficient = true,
                       .cubic_coefficient = -0.5, .exclude_outside = true),
             7.0 / 17, 44.0 / 17),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(image, padding_may_differ_at_the_two_ends) {
    frit_tensor x = ROW(1, 2, 3), w = ROW(1, 10);
    frit_conv_options after = {.padding_after = FRIT_DIMS(1)};
    frit_conv_options cropped = {
        .stride = FRIT_DIMS(2), .padding = FRIT_DIMS(1), .padding_after = FRIT_DIMS(2)};
    frit_pool_options wide = {.stride = FRIT_DIMS(1),
                              .padding_after = FRIT_DIMS(2),
                              .dilation = FRIT_DIMS(2),
                              .exclude_padding = true};
    example table[] = {
        IS(frit_conv1d(x, w, NONE, &after), 21, 32, 3),
        IS(frit_conv_transpose1d(x, w, NONE, &cropped), 10, 2, 20),
        IS(frit_avg_pool1d(x, FRIT_DIMS(2), &wide), 2, 2, 3),
        IS(frit_max_pool1d_with_indices(x, FRIT_DIMS(2), &wide).indices, 2, 1, 2),
        IS(frit_col2im(frit_im2col(x, FRIT_DIMS(2), &after), FRIT_DIMS(3), FRIT_DIMS(2), &after), 1,
           4, 6),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(image, an_infinity_reaches_only_its_own_window_of_a_transposed_convolution) {
    frit_conv_options o = {.stride = FRIT_DIMS(2)};
    example table[] = {IS(frit_conv_transpose1d(ROW(INFINITY, 1), ROW(1, 2, 3), NONE, &o), INFINITY,
                          INFINITY, INFINITY, 2, 3)};
    EXPECT_ALL(table);
}

RECORDING_TEST(image, bad_options_are_refused) {
    frit_tensor x = ROW(1, 2, 3);
    EXPECT_REFUSED(frit_interpolate(x, NULL), "either a size or a scale factor");
    EXPECT_REFUSED(frit_interpolate(x, &(frit_interpolate_options){.scale_factor = {NAN}}),
                   "out of range");
    EXPECT_REFUSED(RESAMPLED(x, 2, LINEAR), "cannot be resized");
    EXPECT_REFUSED(RESAMPLED(COUNTING(4), 2, .scales = {-1}), "not positive");
    EXPECT_REFUSED(frit_pixel_shuffle(x, 2), "does not divide");
    EXPECT_REFUSED(frit_col2im(x, FRIT_DIMS(9), FRIT_DIMS(1), NULL), "windows");
}
