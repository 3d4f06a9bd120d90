#include "tests/support/graphs.h"

#include <math.h>

static double rounded(double x, frit_dtype d) {
    return scalar_cast((scalar){.f = x}, FRIT_F64, d).f;
}
static int64_t truncated(double x, frit_dtype d) {
    return scalar_cast((scalar){.f = x}, FRIT_F64, d).i;
}

// Positive patterns count upward through the numbers, so each midpoint goes to the even pattern.
Test(type, halves_round_to_nearest_even_everywhere) {
    for (frit_dtype d = FRIT_F16; d <= FRIT_BF16; d++) {
        uint16_t infinity = d == FRIT_F16 ? 0x7c00 : 0x7f80;
        int wrong = 0;
        for (uint16_t bits = 0, next = 1; next < infinity; bits++, next++) {
            double low = scalar_load(d, &bits).f;
            double high = scalar_load(d, &next).f;
            float middle = (float)((low + high) / 2);
            wrong += !(low < high) || rounded(low, d) != low || rounded(-high, d) != -high;
            wrong += rounded(middle, d) != (bits % 2 ? high : low);
            wrong += rounded(nextafterf(middle, 0), d) != low;
            wrong += rounded(nextafterf(middle, INFINITY), d) != high;
        }
        cr_expect_eq(wrong, 0);
        cr_expect(isinf(scalar_load(d, &infinity).f));
        cr_expect(isnan(rounded(NAN, d)));
        cr_expect(signbit(rounded(-0.0, d)));
    }
    cr_expect_eq(scalar_load(FRIT_F16, &(uint16_t){0x3c00}).f, 1);
    cr_expect_eq(scalar_load(FRIT_F16, &(uint16_t){1}).f, 0x1p-24);
    cr_expect_eq(rounded(65519, FRIT_F16), 65504);
    cr_expect(isinf(rounded(65520, FRIT_F16)));
}

Test(type, floats_saturate_to_integers_and_nan_gives_zero) {
    cr_expect_eq(truncated(3e9, FRIT_I32), INT32_MAX);
    cr_expect_eq(truncated(0x1p63, FRIT_I64), INT64_MAX);
    cr_expect_eq(truncated(-INFINITY, FRIT_I8), -128);
    cr_expect_eq(truncated(-1.5, FRIT_U8), 0);
    cr_expect_eq(truncated(-2.9, FRIT_I16), -2);
    cr_expect_eq(truncated(NAN, FRIT_I32), 0);
    cr_expect_eq(truncated(NAN, FRIT_BOOL), 1);
}

Test(type, integers_wrap_and_reach_floats_with_one_rounding) {
    cr_expect_eq(scalar_cast((scalar){.i = 200}, FRIT_I32, FRIT_I8).i, -56);
    cr_expect_eq(scalar_cast((scalar){.i = -1}, FRIT_I32, FRIT_U8).i, 255);
    cr_expect_eq(scalar_cast((scalar){.i = 256}, FRIT_I32, FRIT_BOOL).i, 1);
    int64_t just_past_a_tie = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1;
    cr_expect_eq(scalar_cast((scalar){.i = just_past_a_tie}, FRIT_I64, FRIT_F32).f,
                 0x1p60 + 0x1p37);
}

Test(type, names_show_dtype_and_shape) {
    cr_expect_str_eq(type_name(TYPE(F32, 128, 784)).text, "f32[128, 784]");
    cr_expect_str_eq(type_name(SCALAR_TYPE(BOOL)).text, "bool[]");
}
