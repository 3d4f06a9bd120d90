// Variances, norms and normalisations at the ends of the range, and beside a large offset.
#include "tests/tensor/ops/examples.h"

static frit_tensor times(frit_tensor x, double factor) { return frit_mul(x, frit_scalar(factor)); }
static frit_tensor over(frit_tensor x, double divisor) { return frit_div(x, frit_scalar(divisor)); }
static frit_tensor deviation(frit_tensor x) { return frit_std(x, ALL, 0, false); }

static frit_tensor variable(frit_tensor x) {
    frit_tensor value = frit_detach(x);
    EXPECT_OK(frit_realize(value));
    return frit_variable(value);
}

static const struct {
    frit_dtype dtype;
    double size;
} extremes[] = {{FRIT_F32, 3e19},  {FRIT_F32, 8e37},  {FRIT_F32, 3e-25}, {FRIT_F32, 1e-37},
                {FRIT_F64, 1e200}, {FRIT_F64, 4e307}, {FRIT_F64, 1e-300}};

#define EACH_EXTREME(i) for (size_t i = 0; i < sizeof extremes / sizeof *extremes; i++)

LAZY_TEST(spread, deviations_and_norms_scale_with_their_elements) {
    EACH_EXTREME(i) {
        double size = extremes[i].size;
        frit_tensor x = variable(times(VECTOR(extremes[i].dtype, 3, 1, 3, 1), size));
        frit_tensor pair = variable(times(VECTOR(extremes[i].dtype, 1.5, -2), size));
        example table[] = {
            NEAR(over(deviation(x), size), 1),
            NEAR(slope(deviation(x), x), 0.25, -0.25, 0.25, -0.25),
            NEAR(over(frit_norm(pair, 2, ALL, false), size), 2.5),
            NEAR(slope(frit_norm(pair, 2, ALL, false), pair), 0.6, -0.8),
            NEAR(over(frit_norm(pair, 3, ALL, false), size), cbrt(11.375)),
            NEAR(over(frit_norm(pair, -2, ALL, false), size), 1.2),
        };
        EXPECT_ALL(table);
    }
}

LAZY_TEST(spread, normalisations_do_not_depend_on_the_size_of_their_elements) {
    EACH_EXTREME(i) {
        double size = extremes[i].size, eps = size > 1 ? 1e-5 : 0;
        frit_tensor x = variable(times(VECTOR(extremes[i].dtype, 3, 1, 3, 1), size));
        frit_tensor y = frit_layer_norm(x, FRIT_DIMS(4), NONE, NONE, eps);
        double root = sqrt(5);
        example table[] = {
            NEAR(y, 1, -1, 1, -1),
            NEAR(times(slope(frit_select(y, 0, 0), x), size), 0.5, 0, -0.5, 0),
            NEAR(frit_rms_norm(x, FRIT_DIMS(4), NONE, eps), 3 / root, 1 / root, 3 / root, 1 / root),
            NEAR(frit_group_norm(SHAPED(x, 1, 4), 2, NONE, NONE, eps), 1, -1, 1, -1),
            NEAR(frit_batch_norm(SHAPED(x, 4, 1), NONE, NONE, NONE, NONE, true, 0.1, eps), 1, -1, 1,
                 -1),
        };
        EXPECT_ALL(table);
    }
}

LAZY_TEST(spread, a_variance_fits_though_the_sum_of_its_squares_does_not) {
    frit_tensor x = variable(frit_repeat(F32S(1e17, -1e17), FRIT_DIMS(50000)));
    frit_tensor small = variable(F32S(1e-25, -1e-25));
    frit_tensor mean = frit_zeros(FRIT_DIMS(1), FRIT_F32), running = frit_clone(mean);
    frit_batch_norm(SHAPED(frit_detach(x), -1, 1), mean, running, NONE, NONE, true, 1, 1e-5);
    example table[] = {
        NEAR(over(frit_var(x, ALL, 0, false), 1e34), 1),
        NEAR(over(frit_narrow(slope(frit_var(x, ALL, 0, false), x), 0, 0, 2), 2e12), 1, -1),
        NEAR(over(slope(frit_var(small, ALL, 0, false), small), 1e-25), 1, -1),
        NEAR(over(running, 1e34), 1.00001),
        IS(frit_var(F32S(3e19, -3e19), ALL, 0, false), INFINITY),
        IS(deviation(VECTOR(FRIT_BF16, 0x1p100, -0x1p100)), 0x1p100),
        NEAR(frit_norm(F32S(3, 4), 200, ALL, false), 4),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(spread, equal_and_nearly_equal_elements_have_their_true_spread) {
    frit_tensor huge = variable(F32S(0x1p127, 0x1p127)), zeros = variable(F32S(0, 0));
    frit_tensor y = frit_layer_norm(huge, FRIT_DIMS(2), NONE, NONE, 0.25);
    example table[] = {
        IS(frit_var(frit_repeat(F32S(1e7, 1e7 + 1), FRIT_DIMS(500)), ALL, 0, false), 0.25),
        IS(deviation(variable(frit_repeat(F32S(0.1), FRIT_DIMS(1001)))), 0),
        IS(frit_var(F32S(3e38, 3e38, 3e38), ALL, 1, false), 0),
        IS(y, 0, 0),
        NEAR(slope(frit_select(y, 0, 0), huge), 1, -1),
        NEAR(slope(deviation(huge), huge), 0, 0),
        NEAR(slope(frit_norm(zeros, 2, ALL, false), zeros), 0, 0),
        IS(frit_norm(F64S(1, INFINITY), 2, ALL, false), INFINITY),
        IS(frit_norm(F32S(1, INFINITY), 3, ALL, false), INFINITY),
        IS(frit_norm(counting(FRIT_DIMS(0), FRIT_F64), 2, ALL, false), 0),
        IS(deviation(F32S(1, NAN)), NAN),
    };
    EXPECT_ALL(table);
}
