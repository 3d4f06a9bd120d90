// Running products, extremes and sums of exponentials, at zeros, ties, NaN and infinities.
#include "tests/tensor/ops/examples.h"

#include <math.h>

LAZY_TEST(running, special_values_are_passed_on) {
    frit_ranked high = frit_cummax(F32S(1, 3, 3, NAN, 5, NAN), 0);
    example table[] = {
        IS(frit_cumprod(SHAPED(I32S(2, 3, 4, 5), 2, 2), -1), 2, 6, 4, 20),
        IS(frit_cumprod(F32S(2, 0, INFINITY), 0), 2, 0, NAN),
        IS(high.values, 1, 3, 3, NAN, NAN, NAN),
        IS(high.indices, 0, 1, 2, 3, 3, 5),
        IS(frit_cummin(I32S(4, 5, 4, 1), 0).indices, 0, 0, 2, 3),
        NEAR(frit_logcumsumexp(F32S(-INFINITY, -INFINITY, 500, 500, INFINITY, INFINITY, NAN), 0),
             -INFINITY, -INFINITY, 500, 500 + M_LN2, INFINITY, INFINITY, NAN),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(running, derivatives_are_right_at_zeros_ties_and_infinities) {
    frit_tensor x = frit_variable(F32S(2, 0, 3, 0, 5)), tied = frit_variable(F32S(1, 1, 0));
    frit_tensor masked = frit_variable(F32S(-INFINITY, 0, 0, -INFINITY));
    example table[] = {
        IS(slope(frit_cumprod(x, 0), x), 1, 8, 0, 0, 0),
        IS(slope(frit_cummax(tied, 0).values, tied), 1, 2, 0),
        NEAR(slope(frit_narrow(frit_logcumsumexp(masked, 0), 0, 1, 3), masked), 0, 2, 1, 0),
    };
    EXPECT_ALL(table);
}
