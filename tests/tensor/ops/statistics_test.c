// Statistics, searches and special functions as C calls them. The differential test has their
// cases.
#include "tests/tensor/ops/examples.h"

#include <math.h>

RECORDING_TEST(statistics, searching_and_counting_give_positions_and_counts) {
    frit_tensor x = F32S(3, 1, 3, 2), labels = I64S(2, 0, 2);
    frit_distinct distinct = frit_unique(x, ALL);
    example table[] = {
        IS(frit_searchsorted(F32S(1, 3, 3), x, true, NONE), 3, 1, 3, 1),
        IS(frit_bucketize(x, F32S(1, 3, 3), false), 1, 0, 1, 1),
        IS(frit_isin(x, F32S(2, 1)), 0, 1, 0, 1),
        IS(frit_bincount(labels, F32S(1, 2, 4), 4), 2, 0, 5, 0),
        IS(frit_histc(x, 2, 0, 0), 1, 3),
        IS(distinct.values, 1, 2, 3),
        IS(distinct.inverse, 2, 0, 2, 1),
        IS(distinct.counts, 1, 1, 2),
        IS(distinct.first, 1, 3, 0),
        IS(frit_repeat_interleave_by(F32S(4, 5, 6), labels, 0, -1), 4, 4, 6, 6),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(statistics, order_statistics_pass_nan_on_or_skip_it) {
    frit_tensor x = F32S(4, NAN, 1, 2, 2), half = frit_scalar(0.5);
    example table[] = {
        IS(frit_median(x, 0, false).indices, 1),
        IS(frit_median_of_all(x, true), 2),
        IS(frit_kthvalue(x, 4, 0, false).values, 4),
        IS(frit_mode(x, 0, false).values, 2),
        IS(frit_quantile(F32S(1, 4), half, 0, false, FRIT_QUANTILE_LINEAR), 2.5),
        IS(frit_nanquantile(x, F32S(0, 1), 0, false, FRIT_QUANTILE_LOWER), 1, 4),
        IS(frit_nanmean(x, ALL, false), 2.25),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(statistics, only_the_first_of_a_bag_s_equal_maxima_has_a_gradient) {
    frit_tensor table = frit_variable(SHAPED(F32S(1, 5, 5), 3, 1));
    frit_tensor bags =
        frit_embedding_bag(I64S(0, 2, 1), table, I64S(0, 3), FRIT_COMBINE_AMAX, NONE, NULL);
    example examples[] = {IS(bags, 5, 0), IS(slope(bags, table), 0, 0, 1)};
    EXPECT_ALL(examples);
}

RECORDING_TEST(special, functions_have_their_known_values) {
    frit_tensor x = F32S(0.5), wide = frit_cast(x, FRIT_F64);
    example table[] = {
        NEAR(frit_erfc(x), erfc(0.5)),
        NEAR(frit_erfc(wide), erfc(0.5)),
        NEAR(frit_erf(frit_erfinv(x)), 0.5),
        NEAR(frit_erf(frit_erfinv(wide)), 0.5),
        NEAR(frit_ndtri(frit_ndtr(x)), 0.5),
        NEAR(frit_lgamma(x), log(M_PI) / 2),
        NEAR(frit_polygamma(1, x), M_PI * M_PI / 2),
        NEAR(frit_i0(F32S(0)), 1),
    };
    EXPECT_ALL(table);
}
