// Reductions, running sums and sorting.
#include "tests/tensor/ops/examples.h"

LAZY_TEST(reduce, reductions_cover_the_axes_they_are_given) {
    frit_tensor x = COUNTING(2, 2, 3), m = SHAPED(F32S(3, 0, 4, -1, 8, 8), 2, 3);
    example table[] = {
        IS(frit_sum(x, FRIT_DIMS(0, -1), false), 24, 42),
        IS(frit_mean(x, FRIT_DIMS(1, 2), true), 2.5, 8.5),
        IS(frit_prod(VECTOR(FRIT_I8, 100, 100), ALL, false), 10000),
        IS(frit_any(F32S(0, NAN), ALL, false), 1),
        IS(frit_all(m, FRIT_DIMS(1), false), 0, 1),
        IS(frit_count_nonzero(m, FRIT_DIMS(0), false), 2, 1, 2),
        IS(frit_argmax(m, ALL, false), 4),
        IS(frit_argmin(m, FRIT_DIMS(0), false), 1, 0, 0),
        IS(frit_argmax(x, FRIT_DIMS(0, 2), false), 5, 5),
        IS(frit_var(m, FRIT_DIMS(0), 0, false), 4, 16, 4),
        NEAR(frit_std(F32S(1, 3), ALL, 1, false), M_SQRT2),
        IS(frit_var(F32S(1), ALL, 1, false), NAN),
        NEAR(frit_norm(F32S(3, -4), 2, ALL, false), 5),
        IS(frit_norm(m, 1, ALL, false), 24),
        IS(frit_norm(m, 0, ALL, false), 5),
        IS(frit_norm(m, INFINITY, ALL, false), 8),
        NEAR(frit_norm(F32S(3, -4, 5), 3, ALL, false), 6),
        NEAR(frit_logsumexp(F32S(1000, 1000), ALL, false), 1000 + M_LN2),
        IS(frit_logsumexp(F32S(INFINITY, 1), ALL, false), INFINITY),
        NEAR(frit_softmax(F32S(0, log(3), -INFINITY), 0), 0.25, 0.75, 0),
        IS(frit_log_softmax(F32S(0, -1000), -1), 0, -1000),
        IS(frit_cumsum(m, 1), 3, 3, 7, -1, 7, 15),
        IS(frit_cumsum(BOOLS(1, 0, 1), 0), 1, 1, 2),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(reduce, orders_are_stable_and_count_nan_as_largest) {
    frit_tensor x = F32S(2, NAN, -1, 2), m = SHAPED(I32S(3, 0, 4, -1, 8, 8), 2, 3);
    frit_ranked sorted = frit_sort(x, 0, false), best = frit_topk(m, 2, 1, true);
    frit_ranked largest = frit_max(m, 1, false), least = frit_min(x, 0, true);
    example table[] = {
        IS(sorted.values, -1, 2, 2, NAN),
        IS(sorted.indices, 2, 0, 3, 1),
        IS(best.values, 4, 3, 8, 8),
        IS(best.indices, 2, 0, 1, 2),
        IS(largest.values, 4, 8),
        IS(largest.indices, 2, 1),
        IS(least.values, NAN),
        IS(least.indices, 1),
        IS(frit_argsort(x, -1, true), 1, 0, 3, 2),
    };
    EXPECT_ALL(table);
}

// Each column has ever rarer exceptions to one value, down to none, so that ties, NaN and the
// filling of the last block all reach the top.
LAZY_TEST(reduce, topk_of_a_long_axis_is_the_start_of_its_sort) {
    enum { LENGTH = 331, COLUMNS = 40, K = 4 };
    static double numbers[LENGTH][COLUMNS];
    const double kinds[] = {NAN, INFINITY, -INFINITY, 1, 2};
    uint32_t state = 1;
    for (int i = 0; i < LENGTH; i++) {
        for (int c = 0; c < COLUMNS; c++) {
            state = state * 1664525 + 1013904223;
            bool exception = (state >> 12) % (1u << (c / 5 * 2)) == 0;
            numbers[i][c] = kinds[exception ? (state >> 28) % 5 : (uint32_t)c % 5];
        }
    }
    frit_tensor got[4], expected[4];
    for (int i = 0; i < 4; i++) {
        frit_tensor x = vector_of(i < 2 ? FRIT_F32 : FRIT_I16, *numbers, LENGTH * COLUMNS);
        got[i] = frit_topk(SHAPED(x, LENGTH, COLUMNS), K, 0, i % 2).indices;
        expected[i] = frit_narrow(frit_argsort(SHAPED(x, LENGTH, COLUMNS), 0, i % 2), 0, 0, K);
    }
    EXPECT_SAME(frit_cat(got, 4, 0), frit_cat(expected, 4, 0), 0);
}

RECORDING_TEST(reduce, max_along_a_dimension_gives_its_derivative_to_the_first) {
    frit_tensor x = frit_variable(F32S(7, 1, 7)), largest = frit_max(x, 0, false).values;
    EXPECT_VALUES(largest, 7);
    EXPECT_VALUES(slope(largest, x), 1, 0, 0);
}

RECORDING_TEST(reduce, a_tensor_with_no_dimensions_has_an_axis_0) {
    frit_tensor x = frit_full(ALL, 5, FRIT_F32);
    example table[] = {
        IS(frit_sum(x, FRIT_DIMS(0), true), 5),
        IS(frit_argmax(x, FRIT_DIMS(-1), false), 0),
        IS(frit_softmax(x, 0), 1),
        IS(frit_cumsum(x, 0), 5),
        IS(frit_sort(x, 0, true).values, 5),
        IS(frit_max(x, 0, true).indices, 0),
    };
    EXPECT_ALL(table);
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        cr_expect_eq(frit_dim(table[i].got), 0);
}

RECORDING_TEST(reduce, bad_axes_and_dtypes_are_refused) {
    frit_tensor x = COUNTING(2, 3);
    EXPECT_SHAPE(frit_sum(x, FRIT_DIMS(0), true), 1, 3);
    EXPECT_ERROR(frit_sum(x, FRIT_DIMS(2), false), FRIT_ERROR_INDEX, "dimension 2 is out of range");
    EXPECT_REFUSED(frit_sum(x, FRIT_DIMS(1, -1), false), "dimension 1 is listed twice");
    EXPECT_REFUSED(frit_mean(I32S(1), ALL, false), "frit_mean: it needs floats, not i32[1]");
    EXPECT_REFUSED(frit_topk(x, 4, 1, true).values, "cannot take 4 elements");
    EXPECT_REFUSED(frit_max(COUNTING(2, 0), 1, false).indices, "has no elements");
}
