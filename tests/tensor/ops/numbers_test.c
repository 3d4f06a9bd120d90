// The rules of docs/numerics.md, on the reference device, fused and eagerly.
#include "tests/tensor/ops/examples.h"

#include <stdlib.h>
#include <string.h>

MODES_TEST(numbers, rewrites_keep_nan_infinity_and_negative_zero) {
    frit_tensor zero = frit_scalar(0), special = F32S(INFINITY, NAN, -3, 5);
    example table[] = {
        IS(frit_mul(special, zero), NAN, NAN, -0.0, 0),
        IS(frit_mul(special, frit_zeros_like(special)), NAN, NAN, -0.0, 0),
        IS(frit_reciprocal(frit_add(F32S(-0.0), zero)), INFINITY),
        IS(frit_sub(special, special), NAN, NAN, 0, 0),
        IS(frit_cast(frit_cast(F32S(2049, 1e6), FRIT_F16), FRIT_F32), 2048, INFINITY),
        IS(frit_masked_fill(special, BOOLS(1, 1, 0, 0), zero), 0, 0, -3, 5),
    };
    EXPECT_ALL(table);
}

MODES_TEST(numbers, causal_attention_agrees_with_its_definition_within_rounding) {
    enum { LENGTH = 37, WIDTH = 5 };
    double x[LENGTH][WIDTH], expected[LENGTH][WIDTH] = {0};
    for (int i = 0; i < LENGTH; i++) {
        for (int d = 0; d < WIDTH; d++)
            x[i][d] = (float)sin(i * WIDTH + d);
        double total = 0;
        for (int j = 0; j <= i; j++) {
            double score = 0;
            for (int d = 0; d < WIDTH; d++)
                score += x[i][d] * x[j][d] / sqrt(WIDTH);
            total += exp(score);
            for (int d = 0; d < WIDTH; d++)
                expected[i][d] += exp(score) * x[j][d];
        }
        for (int d = 0; d < WIDTH; d++)
            expected[i][d] /= total;
    }
    frit_tensor t = SHAPED(vector_of(FRIT_F32, (double *)x, LENGTH * WIDTH), LENGTH, WIDTH);
    frit_attention_options causal = {.is_causal = true};
    expect_values(HERE, frit_scaled_dot_product_attention(t, t, t, &causal), 2e-6,
                  (double *)expected, LENGTH * WIDTH);
}

MODES_TEST(numbers, halves_compute_in_f32_and_round_after_each_operation) {
    frit_tensor one = frit_scalar(1), large = VECTOR(FRIT_F16, 2048);
    example table[] = {
        IS(frit_layer_norm(VECTOR(FRIT_F16, 300, -300), FRIT_DIMS(2), NONE, NONE, 1e-5), 1, -1),
        IS(frit_mul(VECTOR(FRIT_F16, 0x1p-10), frit_scalar(0x1p20)), 1024),
        IS(frit_add(frit_add(large, one), one), 2048),
        IS(frit_sum(VECTOR(FRIT_BF16, 256, 1, 1), ALL, false), 258),
    };
    EXPECT_ALL(table);
}

MODES_TEST(numbers, a_product_is_never_contracted_into_the_sum_that_follows) {
    EXPECT_VALUES(frit_softmax(frit_mul(F32S(3.3, 1.7, -2.9), frit_scalar(7e10)), 0), 1, 0, 0);
}

MODES_TEST(numbers, an_element_has_the_same_bits_in_every_lane_and_tail) {
    enum { COUNT = 67 };
    double same[COUNT];
    float got[COUNT];
    for (int i = 0; i < COUNT; i++)
        same[i] = 0.7321;
    frit_tensor x = vector_of(FRIT_F32, same, COUNT);
    EXPECT_OK(frit_read(frit_tanh(frit_mul(frit_exp(x), x)), got, COUNT, FRIT_F32));
    for (int i = 0; i < COUNT; i++)
        cr_assert_eq(got[i], got[0]);
    frit_tensor first = F32S(0.7321), inner = frit_exp(first);
    EXPECT_OK(frit_realize(inner));
    EXPECT_VALUES(frit_tanh(frit_mul(inner, first)), got[0]);
}

MODES_TEST(numbers, math_functions_hold_at_the_ends_of_their_range) {
    frit_tensor got[] = {frit_sin(F32S(1e20)), frit_exp(F32S(-100)), frit_log(F32S(1e-42)),
                         frit_pow(F32S(-2), F32S(3))};
    float expected[] = {(float)sin((double)1e20f), (float)exp(-100), (float)log((double)1e-42f),
                        -8};
    EXPECT_OK(frit_realize_all(got, 4));
    for (int i = 0; i < 4; i++) {
        double value, magnitude = fabsf(expected[i]);
        EXPECT_OK(frit_item(got[i], &value));
        cr_expect_leq(fabs(value - expected[i]),
                      4 * (nextafterf(fabsf(expected[i]), INFINITY) - magnitude), "case %d", i);
    }
}

MODES_TEST(numbers, extremes_pass_nan_on_and_argmax_takes_the_first) {
    frit_tensor x = F32S(4, NAN, 9);
    example table[] = {
        IS(frit_amax(x, ALL, false), NAN),
        IS(frit_amin(x, ALL, false), NAN),
        IS(frit_maximum(x, F32S(NAN, 1, 1)), NAN, NAN, 9),
        IS(frit_argmax(x, ALL, false), 1),
        IS(frit_argmax(F32S(4, 9, 9), ALL, false), 1),
    };
    EXPECT_ALL(table);
}

MODES_TEST(numbers, integers_wrap_and_division_rounds_down) {
    frit_tensor x = I32S(-11, 11), y = I32S(4, -4);
    example table[] = {
        IS(frit_add(I32S(2000000000), I32S(500000000)), -1794967296),
        IS(frit_floor_divide(x, y), -3, -3),
        IS(frit_remainder(x, y), 1, -1),
        IS(frit_floor_divide(I32S(INT32_MIN, 7), I32S(-1, -1)), INT32_MIN, -7),
    };
    EXPECT_ALL(table);
    EXPECT_ERROR(frit_floor_divide(x, I32S(1, 0)), FRIT_ERROR_ZERO_DIVISION, "frit_floor_divide");
    EXPECT_ERROR(frit_remainder(x, I32S(0, 1)), FRIT_ERROR_ZERO_DIVISION, "frit_remainder");
}

MODES_TEST(numbers, floats_saturate_to_integers_whether_folded_or_run) {
    example table[] = {
        IS(frit_cast(F32S(3e9, NAN, -3e9), FRIT_I32), INT32_MAX, 0, INT32_MIN),
        IS(frit_cast(frit_full(FRIT_DIMS(1), 3e9, FRIT_F32), FRIT_I32), INT32_MAX),
        IS(frit_cast(frit_scalar(NAN), FRIT_I32), 0),
    };
    EXPECT_ALL(table);
}

MODES_TEST(numbers, long_sums_and_variances_stay_accurate) {
    frit_tensor rows = frit_full(FRIT_DIMS(500000, 2), 0.3, FRIT_F32);
    EXPECT_OK(frit_realize(rows));
    EXPECT_CLOSE(frit_sum(rows, FRIT_DIMS(0), false), 1.0 / 150000, 150000, 150000);
    EXPECT_VALUES(frit_var(F32S(1e6 + 1, 1e6 + 2, 1e6 + 3), ALL, 1, false), 1);
}

MODES_TEST(numbers, empty_and_infinite_reductions_are_defined) {
    frit_tensor empty = COUNTING(2, 0), yes = BOOLS(1, 1);
    example table[] = {
        IS(frit_sum(empty, FRIT_DIMS(1), false), 0, 0),
        IS(frit_prod(empty, FRIT_DIMS(1), false), 1, 1),
        IS(frit_mean(empty, FRIT_DIMS(1), false), NAN, NAN),
        IS(frit_logsumexp(F32S(-INFINITY, -INFINITY), ALL, false), -INFINITY),
        IS(frit_add(yes, yes), 1, 1),
        IS(frit_sum(yes, ALL, false), 2),
    };
    EXPECT_ALL(table);
    EXPECT_REFUSED(frit_amax(empty, FRIT_DIMS(1), false), "frit_amax: f32[2, 0] has no elements");
}

TEST_IN(MODE_FUSED | MODE_EAGER, numbers, bits_do_not_depend_on_the_number_of_threads) {
    frit_tensor x = frit_randn(FRIT_DIMS(300, 1001), FRIT_F32);
    frit_tensor rows = frit_randint(0, 7, FRIT_DIMS(300), FRIT_I64), first[2];
    EXPECT_OK(frit_realize_all((frit_tensor[]){x, rows}, 2));
    for (int threads = 1; threads <= 7; threads += 3) {
        EXPECT_OK(frit_set_num_threads(threads));
        frit_tensor got[] = {frit_sum(x, ALL, false),
                             frit_index_add(frit_narrow(x, 0, 0, 7), 0, rows, x)};
        EXPECT_OK(frit_realize_all(got, 2));
        if (threads == 1)
            memcpy(first, got, sizeof got);
        for (int i = 0; i < (frit_is_cuda(x) ? 1 : 2); i++)
            EXPECT_SAME(got[i], first[i], 0);
    }
}

// The pages of the block are never touched, but for the last.
MODES_TEST(numbers, offsets_reach_past_32_bits) {
    if (frit_get_device().type == FRIT_CUDA)
        return;
    const int64_t side = 50000;
    int8_t *block = calloc((size_t)(side * side), 1);
    cr_assert_not_null(block);
    block[side * side - 1] = 42;
    frit_scope scope = frit_scope_begin();
    frit_tensor x = frit_from_blob(block, FRIT_DIMS(side, side), FRIT_I8, NULL);
    frit_seal(x);
    frit_tensor last_column = frit_narrow(x, 1, side - 1, 1);
    EXPECT_VALUES(frit_index_select(last_column, 0, I64S(0, side - 1)), 0, 42);
    EXPECT_VALUES(frit_neg(frit_select(last_column, 0, -1)), -42);
    EXPECT_OK(frit_scope_end(scope));
    free(block);
}

MODES_TEST(numbers, an_index_out_of_range_is_an_error_that_names_it) {
    frit_tensor x = F32S(1, 2, 3), many = frit_zeros(FRIT_DIMS(200000), FRIT_I64);
    EXPECT_ERROR(frit_gather(x, 0, I64S(5)), FRIT_ERROR_INDEX, "frit_gather: index 5");
    frit_fill_(frit_select(many, 0, 123456), -77);
    EXPECT_OK(frit_realize(many));
    EXPECT_ERROR(frit_gather(x, 0, many), FRIT_ERROR_INDEX, "index -77");
    frit_scatter_(x, 0, I64S(0, 3), F32S(8, 9));
    EXPECT_ERROR(x, FRIT_ERROR_INDEX, "index 3");
    EXPECT_VALUES(x, 1, 2, 3);
}

MODES_TEST(numbers, a_draw_is_fixed_when_it_is_recorded) {
    frit_tensor a[2], b[2];
    for (int round = 0; round < 2; round++) {
        frit_manual_seed(7);
        a[round] = frit_rand(FRIT_DIMS(3), FRIT_F32);
        b[round] = frit_rand(FRIT_DIMS(3), FRIT_F32);
        EXPECT_OK(frit_realize(round ? a[round] : b[round]));
    }
    EXPECT_VALUES(frit_sub(a[0], a[0]), 0, 0, 0);
    EXPECT_SAME(a[0], a[1], 0);
    EXPECT_SAME(b[0], b[1], 0);
    EXPECT_VALUES(frit_eq(a[0], b[0]), 0, 0, 0);
}
