// Random draws have the moments and the support of their distributions. The seeds are fixed, and
// each tolerance is about five standard errors.
#include "tests/tensor/ops/examples.h"

#define MANY FRIT_DIMS(40000)
#define ABOUT(t, error, ...) ((example){HERE, (t), (error), NUMBERS(__VA_ARGS__)})

static frit_tensor mean_of(frit_tensor x) { return frit_mean(frit_cast(x, FRIT_F64), ALL, false); }

static frit_tensor frequencies(frit_tensor labels, int64_t classes) {
    return frit_mean(frit_cast(frit_one_hot(labels, classes), FRIT_F32), FRIT_DIMS(0), false);
}

LAZY_TEST(distributions, continuous_draws_have_the_right_moments) {
    frit_manual_seed(1);
    frit_tensor even = frit_rand(MANY, FRIT_F32), normal = frit_randn(MANY, FRIT_F32);
    frit_tensor coarse = frit_rand(MANY, FRIT_BF16), fine = frit_rand(MANY, FRIT_F64);
    frit_tensor moved = frit_normal_(frit_rand_like(even), 3, 0.5);
    frit_tensor stretched = frit_uniform_(frit_randn_like(even), -3, -1);
    example table[] = {
        ABOUT(mean_of(even), 0.007, 0.5),
        ABOUT(frit_var(fine, ALL, 1, false), 0.002, 1.0 / 12),
        IS(frit_amax(coarse, ALL, false), 255.0 / 256),
        IS(frit_amin(coarse, ALL, false), 0),
        ABOUT(mean_of(normal), 0.025, 0),
        ABOUT(mean_of(frit_square(frit_square(normal))), 0.08, 3),
        ABOUT(mean_of(moved), 0.004, 3),
        ABOUT(frit_std(moved, ALL, 1, false), 0.01, 0.5),
        ABOUT(mean_of(stretched), 0.007, -2),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(distributions, discrete_draws_follow_their_weights) {
    frit_manual_seed(2);
    frit_tensor weights = F32S(1, 0, 3, 4, 0), ones = frit_ones(MANY, FRIT_F32);
    frit_tensor dice = frit_randint(-1, 3, MANY, FRIT_I32), order = frit_randperm(6, FRIT_I64);
    frit_tensor drawn = frit_multinomial(weights, 40000, true);
    frit_tensor rows = frit_multinomial(frit_expand(weights, FRIT_DIMS(10000, 5)), 3, false);
    frit_tensor dropped = frit_dropout(ones, 0.75, true);
    frit_tensor coins = frit_bernoulli(frit_mul(ones, frit_scalar(0.1)));
    example table[] = {
        ABOUT(frequencies(frit_add(dice, frit_scalar_int(1)), 4), 0.01, 0.25, 0.25, 0.25, 0.25),
        IS(frit_sort(order, 0, false).values, 0, 1, 2, 3, 4, 5),
        ABOUT(frequencies(drawn, 5), 0.012, 0.125, 0, 0.375, 0.5, 0),
        ABOUT(frequencies(frit_select(rows, 1, 0), 5), 0.025, 0.125, 0, 0.375, 0.5, 0),
        IS(mean_of(frit_sum(rows, FRIT_DIMS(1), false)), 0 + 2 + 3),
        ABOUT(mean_of(dropped), 0.04, 1),
        IS(frit_amax(dropped, ALL, false), 4),
        IS(mean_of(frit_dropout(ones, 0.75, false)), 1),
        ABOUT(mean_of(coins), 0.008, 0.1),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(distributions, impossible_draws_are_refused) {
    EXPECT_REFUSED(frit_rand(MANY, FRIT_I32), "it needs floats, not i32");
    EXPECT_REFUSED(frit_randint(3, 3, MANY, FRIT_I64), "is empty");
    EXPECT_REFUSED(frit_randint(0, 300, MANY, FRIT_U8), "u8 cannot hold every number");
    EXPECT_REFUSED(frit_randint(INT64_MIN, INT64_MAX, MANY, FRIT_I64), "shorter than 2^63");
    EXPECT_REFUSED(frit_multinomial(F32S(1, 2), 3, false), "cannot draw 3 samples");
    EXPECT_REFUSED(frit_multinomial(F32S(2, -1), 1, true), "not negative");
    EXPECT_REFUSED(frit_multinomial(F32S(0, 0), 1, true), "not all zero");
}
