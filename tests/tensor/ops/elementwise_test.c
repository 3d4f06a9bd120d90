// Promotion, broadcasting, and the elementwise operations that are more than one primitive.
#include "tests/tensor/ops/examples.h"

static frit_tensor ones_of(frit_dtype dtype) { return frit_ones(FRIT_DIMS(3), dtype); }

RECORDING_TEST(promotion, a_lower_rank_counts_only_if_it_is_of_a_higher_kind) {
    EXPECT_DTYPE(frit_add(ones_of(FRIT_I16), ones_of(FRIT_I64)), "i64");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_U8), ones_of(FRIT_I8)), "i16");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_F16), ones_of(FRIT_BF16)), "f32");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_I64), ones_of(FRIT_F16)), "f16");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_F32), frit_ones(ALL, FRIT_F64)), "f32");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_I8), frit_ones(ALL, FRIT_F64)), "f64");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_I8), frit_scalar_int(1)), "i8");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_BOOL), frit_scalar_int(1)), "i64");
    EXPECT_DTYPE(frit_add(ones_of(FRIT_I8), frit_scalar(0.5)), "f32");
    EXPECT_DTYPE(frit_add(frit_scalar(1), frit_scalar_int(1)), "f32");
    EXPECT_DTYPE(frit_div(ones_of(FRIT_I64), ones_of(FRIT_I64)), "f32");
    EXPECT_DTYPE(frit_sqrt(ones_of(FRIT_BOOL)), "f32");
    EXPECT_DTYPE(frit_sum(ones_of(FRIT_U8), ALL, false), "i64");
    EXPECT_DTYPE(frit_lt(ones_of(FRIT_F64), frit_scalar(1)), "bool");
}

RECORDING_TEST(elementwise, errors_name_the_operation_and_its_operands) {
    EXPECT_REFUSED(frit_exp(frit_add(COUNTING(2, 3), I64S(1, 2))),
                   "frit_add: shapes do not broadcast: f32[2, 3] and i64[2]");
    EXPECT_REFUSED(frit_bitwise_and(F32S(1), F32S(1)), "needs integers or bool, not f32");
    EXPECT_REFUSED(frit_sub(BOOLS(1), I32S(1)), "bools cannot be subtracted");
    EXPECT_REFUSED(frit_pow(I32S(2), frit_scalar_int(-1)), "negative power");
    EXPECT_REFUSED(frit_where(I32S(1), F32S(1), F32S(2)), "mask must be bool");
    EXPECT_REFUSED(frit_clamp(F32S(1), NONE, NONE), "at least one bound");
    EXPECT_REFUSED(frit_masked_fill(I32S(1), BOOLS(1), frit_scalar(1e10)), "does not fit i32");
    EXPECT_REFUSED(frit_cast(F32S(1), (frit_dtype)99), "99 is not a dtype");
    EXPECT_REFUSED(frit_div_(I32S(4), I32S(2)), "frit_div_: the result f32[1] cannot be cast");
    EXPECT_REFUSED(frit_add_(F32S(1), F32S(1, 2)), "frit_add_: the result f32[2] does not fit");
}

LAZY_TEST(elementwise, composites_of_one_operand) {
    frit_tensor x = F32S(-2.5, 0, 1.5);
    example table[] = {
        IS(frit_sign(F32S(-2, 0, 3, NAN)), -1, 0, 1, 0),
        IS(frit_round(x), -2, 0, 2),
        IS(frit_floor(I32S(-3)), -3),
        IS(frit_frac(x), -0.5, 0, 0.5),
        IS(frit_square(x), 6.25, 0, 2.25),
        IS(frit_bitwise_not(I32S(0, 5)), -1, -6),
        IS(frit_logical_not(F32S(0, NAN, 2)), 1, 0, 0),
        IS(frit_isfinite(F32S(1, INFINITY, NAN)), 1, 0, 0),
        IS(frit_isinf(F32S(1, -INFINITY, NAN)), 0, 1, 0),
        IS(frit_isnan(F32S(1, INFINITY, NAN)), 0, 0, 1),
        IS(frit_log2(F32S(8, 0x1p-140, 0)), 3, -140, -INFINITY),
        IS(frit_log2(F64S(0x1p29, 0x1p-1000, 0, INFINITY, -1)), 29, -1000, -INFINITY, INFINITY,
           NAN),
        IS(frit_log10(F64S(1000, 1e15)), 3, 15),
        IS(frit_exp2(I32S(10, -2)), 1024, 0.25),
        NEAR(frit_sinh(F32S(-1, 89, -INFINITY)), sinh(-1), sinh(89), -INFINITY),
        NEAR(frit_mul(frit_sinh(F32S(1e-20)), frit_scalar(1e20)), 1),
        NEAR(frit_cosh(F32S(0, -89)), 1, cosh(89)),
        NEAR(frit_atanh(F32S(0.5, -1, 2)), atanh(0.5), -INFINITY, NAN),
        IS(frit_nan_to_num(VECTOR(FRIT_F16, NAN, INFINITY, -INFINITY), NONE, NONE, frit_scalar(-1)),
           0, 65504, -1),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(elementwise, composites_of_several_operands) {
    frit_tensor x = F32S(-7, 7, 1, -0.0, 1), y = F32S(2, -2, 0.1, 3, 0), four = F32S(4);
    example table[] = {
        IS(frit_floor_divide(x, y), -4, -4, 9, -0.0, INFINITY),
        IS(frit_trunc_divide(x, y), -3, -3, 10, -0.0, INFINITY),
        NEAR(frit_remainder(x, y), 1, -1, 0.1, 0, NAN),
        NEAR(frit_fmod(x, y), -1, 1, 0.1, 0, NAN),
        IS(frit_trunc_divide(I32S(-11, 11, -8), I32S(4, -4, 4)), -2, -2, -2),
        IS(frit_fmod(I32S(-11, 11, -8), I32S(4, -4, 4)), -3, 3, 0),
        IS(frit_pow(four, frit_scalar(3)), 64),
        IS(frit_pow(four, frit_scalar(0.5)), 2),
        NEAR(frit_pow(four, frit_scalar(-0.5)), 0.5),
        IS(frit_pow(four, frit_scalar(-2)), 0.0625),
        NEAR(frit_pow(four, frit_scalar(1.5)), 8),
        IS(frit_pow(F32S(NAN), frit_scalar(0)), 1),
        IS(frit_pow(I64S(3), frit_scalar_int(5)), 243),
        NEAR(frit_logaddexp(F32S(1000, -INFINITY, 0), F32S(1000, -INFINITY, -INFINITY)),
             1000 + M_LN2, -INFINITY, 0),
        IS(frit_ge(SHAPED(F32S(1, 2), 2, 1), I32S(1, 2, 3)), 1, 0, 0, 1, 1, 0),
        IS(frit_eq(VECTOR(FRIT_F16, 0.1), frit_scalar(0.1)), 1),
        IS(frit_logical_xor(F32S(0.5, 0, 2), I32S(0, 0, 3)), 1, 0, 0),
        IS(frit_bitwise_right_shift(I32S(-8, 8), I32S(1, 40)), -4, 0),
        IS(frit_clamp(F32S(-1, 0.5, 2, NAN), frit_scalar(0), frit_scalar(1)), 0, 0.5, 1, NAN),
        IS(frit_clamp_min(F32S(1, 1), F32S(NAN, 2)), NAN, 2),
        IS(frit_clamp_max(I32S(1, 3), frit_scalar(1.5)), 1, 1.5),
        IS(frit_lerp(F32S(1e8), F32S(1), F32S(0, 1)), 1e8, 1),
        IS(frit_isclose(F32S(1, 1, INFINITY, NAN), F32S(1.05, INFINITY, INFINITY, NAN), 0.1, 0,
                        true),
           1, 0, 1, 1),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(elementwise, whole_tensors_compare_by_shape_and_value) {
    bool same;
    EXPECT_OK(frit_equal(F32S(1, 2), I64S(1, 2), &same));
    cr_expect(same);
    EXPECT_OK(frit_equal(F32S(1, 1), F32S(1), &same));
    cr_expect_not(same);
    EXPECT_OK(frit_allclose(F32S(1, 2), F32S(1, 2.00001), 1e-5, 0, false, &same));
    cr_expect(same);
    EXPECT_OK(frit_allclose(F32S(1, 2), F32S(1, 2.001), 1e-5, 0, false, &same));
    cr_expect_not(same);
}

RECORDING_TEST(elementwise, composites_have_the_right_derivative_at_their_seams) {
    frit_tensor x = frit_variable(F32S(0)), zero = frit_scalar(0);
    example table[] = {
        IS(slope(frit_relu(x), x), 0),
        IS(slope(frit_clamp(x, zero, zero), x), 1),
        IS(slope(frit_sinh(x), x), 1),
        IS(slope(frit_logaddexp(x, zero), x), 0.5),
        IS(slope(frit_softplus(x, 1, 20), x), 0.5),
        IS(slope(frit_logsigmoid(x), x), 0.5),
        IS(slope(slope(frit_logsigmoid(x), x), x), -0.25),
        IS(slope(frit_leaky_relu(x, 0.25), x), 0.25),
        IS(slope(frit_norm(x, 2, ALL, false), x), 0),
    };
    EXPECT_ALL(table);
}
