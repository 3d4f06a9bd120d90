// Making tensors, what they report, and where they live.
#include "tests/support/modes.h"

#include <stdlib.h>

MODES_TEST(create, tensor_reports_its_metadata) {
    frit_tensor t = frit_ones(FRIT_DIMS(2, 3, 4), FRIT_F16);
    cr_assert_eq(frit_dtype_of(t), FRIT_F16);
    cr_assert_eq(frit_element_size(t), 2);
    cr_assert_eq(frit_numel(t), 24);
    cr_assert_eq(frit_dim(t), 3);
    cr_assert_eq(frit_size(t, -1), 4);
    cr_assert_eq(frit_size(t, 3), -1);
    EXPECT_DIMS(frit_strides(t), 12, 4, 1);
    cr_assert_eq(frit_storage_offset(frit_select(t, 0, 1)), 12);
    cr_assert_str_eq(frit_layout_name(frit_layout_of(t)), "Strided");
    cr_assert_str_eq(frit_dtype_name(FRIT_BF16), "bf16");
    cr_assert_eq(frit_dtype_size((frit_dtype)99), 0);
    bool on_gpu = frit_device_of(t).type == FRIT_CUDA;
    cr_assert(frit_is_cuda(t) == on_gpu && frit_is_cpu(t) != on_gpu);
    cr_assert(on_gpu || frit_device_of(t).index == -1);
    cr_assert_str_eq(frit_type_name(t), on_gpu ? "CUDAHalfType" : "CPUHalfType");
}

MODES_TEST(create, fills_have_their_value_and_dtype) {
    cr_assert_eq(frit_numel(frit_empty(FRIT_NO_DIMS, FRIT_F32)), 1);
    frit_tensor t = frit_full(FRIT_DIMS(2), 2.5, FRIT_F64);
    EXPECT_VALUES(t, 2.5, 2.5);
    EXPECT_VALUES(frit_ones_like(t), 1, 1);
    EXPECT_VALUES(frit_zeros_like(t), 0, 0);
    EXPECT_VALUES(frit_full_like(I32S(0, 0), -7.9), -7, -7);
    cr_assert_eq(frit_dtype_of(frit_empty_like(t)), FRIT_F64);
    EXPECT_SAME(frit_ones(FRIT_DIMS(2), frit_dtype_of(t)), F64S(1, 1), 0);
    int64_t item = 0;
    EXPECT_OK(frit_item_int(frit_full_int(FRIT_DIMS(1, 1), INT64_MAX - 1, FRIT_I64), &item));
    cr_assert_eq(item, INT64_MAX - 1);
    EXPECT_ERROR(frit_full(FRIT_DIMS(1), 300, FRIT_I8), FRIT_ERROR_ARGUMENT, "overflow");
    EXPECT_ERROR(frit_full(FRIT_DIMS(1), NAN, FRIT_I32), FRIT_ERROR_ARGUMENT, "overflow");
    EXPECT_FAILURE(frit_item_int(t, &item), FRIT_ERROR_ARGUMENT, "one element");
}

MODES_TEST(create, ranges_end_where_they_should) {
    frit_tensor made[] = {frit_arange(0, 4, 1, FRIT_F32), frit_arange(1, 0, -0.25, FRIT_F64),
                          frit_arange_int(5, -2, -3, FRIT_I16), frit_linspace(0, 0.3, 4, FRIT_F64),
                          frit_eye(2, 3, FRIT_BOOL)};
    EXPECT_OK(frit_realize_all(made, 5));
    EXPECT_VALUES(made[0], 0, 1, 2, 3);
    EXPECT_VALUES(made[1], 1, 0.75, 0.5, 0.25);
    EXPECT_VALUES(made[2], 5, 2, -1);
    EXPECT_CLOSE(made[3], 1e-16, 0, 0.1, 0.2, 0.3);
    EXPECT_VALUES(made[4], 1, 0, 0, 0, 1, 0);
    EXPECT_SHAPE(frit_arange(3, 3, 1, FRIT_F32), 0);
    EXPECT_ERROR(frit_arange(0, 1, 0, FRIT_F32), FRIT_ERROR_ARGUMENT, "zero");
    EXPECT_ERROR(frit_arange(0, 1, -0.5, FRIT_F32), FRIT_ERROR_ARGUMENT, "away");
    EXPECT_ERROR(frit_arange_int(INT64_MIN, INT64_MAX, 1, FRIT_I64), FRIT_ERROR_LIMIT, "2^56");
}

MODES_TEST(create, limits_and_nonsense_are_refused) {
    int64_t big = (int64_t)1 << 32;
    EXPECT_ERROR(frit_zeros(FRIT_DIMS(big, big), FRIT_F32), FRIT_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(frit_expand(F32S(1), FRIT_DIMS(big, big)), FRIT_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(frit_zeros((frit_dims){13, {0}}, FRIT_F32), FRIT_ERROR_LIMIT, "limit is 12");
    frit_tensor deepest = frit_ones(FRIT_DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2), FRIT_F32);
    EXPECT_VALUES(frit_neg(deepest), -1, -1);
    EXPECT_ERROR(frit_unsqueeze(deepest, 0), FRIT_ERROR_LIMIT, "12 dimensions");
    EXPECT_ERROR(frit_zeros(FRIT_DIMS(-1), FRIT_F32), FRIT_ERROR_ARGUMENT, "negative");
    EXPECT_ERROR(frit_zeros(FRIT_DIMS(1), (frit_dtype)12), FRIT_ERROR_ARGUMENT, "not a dtype");
    EXPECT_ERROR(frit_from_data(NULL, FRIT_DIMS(1), FRIT_F32), FRIT_ERROR_ARGUMENT, "NULL");
    float one[1];
    EXPECT_FAILURE(frit_read(deepest, one, 1, FRIT_F32), FRIT_ERROR_ARGUMENT, "has 2 elements");
}

TEST_IN(MODE_FUSED, create, last_element_of_a_huge_tensor_is_read_without_storing_it) {
    frit_tensor rows = frit_view(frit_arange_int(0, 50000, 1, FRIT_I64), FRIT_DIMS(-1, 1));
    frit_tensor huge = frit_cast(frit_add(rows, frit_transpose(rows, 0, 1)), FRIT_I8);
    EXPECT_VALUES(frit_select(frit_view(huge, FRIT_DIMS(-1)), 0, -1), (int8_t)99998);
    cr_assert_lt(frit_counter_value(FRIT_COUNTER_PEAK_BYTES), 1 << 20);
}

MODES_TEST(create, moving_gives_an_equal_tensor_or_says_why_not) {
    frit_tensor t = frit_transpose(counting(FRIT_DIMS(2, 2), FRIT_F32), 0, 1);
    frit_tensor on_cpu = frit_to_device(t, (frit_device){FRIT_CPU, -1});
    cr_assert_eq(frit_device_of(on_cpu).type, FRIT_CPU);
    EXPECT_VALUES(on_cpu, 0, 2, 1, 3);
    frit_tensor on_gpu = frit_to_device(t, (frit_device){FRIT_CUDA, 0});
    if (frit_cuda_is_available())
        EXPECT_VALUES(on_gpu, 0, 2, 1, 3);
    else
        EXPECT_ERROR(on_gpu, FRIT_ERROR_DEVICE, "frit_to_device: ");
    EXPECT_ERROR(frit_to_device(t, (frit_device){(frit_device_type)7, 0}), FRIT_ERROR_DEVICE, "7");
    EXPECT_ERROR(frit_to_device(t, (frit_device){FRIT_CUDA, 999}), FRIT_ERROR_DEVICE, "");
    frit_device d;
    const char *const wrong[] = {"xpu", "ipu", "meta", "cuda:", "cuda:-1", "cuda:99999999999"};
    for (int i = 0; i < 6; i++)
        EXPECT_FAILURE(frit_device_parse(wrong[i], &d), FRIT_ERROR_DEVICE, wrong[i]);
    EXPECT_OK(frit_device_parse("cuda:3", &d));
    cr_assert(d.type == FRIT_CUDA && d.index == 3);
}

TEST_IN(MODE_REFERENCE, create, only_copies_and_plain_numbers_cross_devices) {
    frit_tensor here = F32S(1, 2);
    frit_tensor there = frit_to_device(F32S(3, 4), (frit_device){FRIT_CPU, -1});
    EXPECT_ERROR(frit_add(here, there), FRIT_ERROR_DEVICE, "reference and cpu");
    cr_assert_eq(frit_device_of(frit_mul(frit_scalar(2), there)).type, FRIT_CPU);
    cr_assert_eq(frit_device_of(frit_zeros_like(there)).type, FRIT_CPU);
    EXPECT_VALUES(frit_copy_(here, there), 3, 4);
    cr_expect(frit_requires_grad(frit_to_device(frit_variable(here), frit_device_of(there))));
}

TEST_IN(MODE_FUSED, create, an_infinite_number_is_a_constant_of_the_kernel) {
    frit_tensor x = F32S(1, 2);
    char *texts[2];
    const double numbers[] = {3, -INFINITY};
    for (int i = 0; i < 2; i++) {
        frit_tensor masked = frit_where(frit_gt(x, frit_neg(x)), frit_scalar(numbers[i]), x);
        EXPECT_OK(frit_explain(masked, FRIT_EXPLAIN_SOURCE, &texts[i]));
        EXPECT_VALUES(masked, numbers[i], numbers[i]);
    }
    cr_expect_str_neq(texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
}
