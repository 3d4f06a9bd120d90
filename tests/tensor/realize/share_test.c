// Pointers and shared storage. Host pointers need host memory, so a GPU is not used here.
#include "tests/support/modes.h"

#include <stdlib.h>
#include <string.h>

#define HOST_TEST(name)                                                                            \
    static void name(void);                                                                        \
    MODES_TEST(share, name) {                                                                      \
        if (frit_get_device().type == FRIT_CUDA)                                                   \
            EXPECT_OK(frit_set_device((frit_device){FRIT_CPU, -1}));                               \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

static const frit_dims ranks[] = {{1, {4}}, {2, {2, 2}}, {3, {2, 1, 2}}, {4, {1, 2, 2, 1}}};

static frit_tensor twice(frit_tensor t) { return frit_mul(t, frit_scalar(2)); }

HOST_TEST(detach_keeps_everything_but_history) {
    const frit_dtype dtypes[] = {FRIT_F32, FRIT_F64, FRIT_I32, FRIT_I64};
    for (int i = 0; i < 16; i++) {
        frit_tensor t = counting(ranks[i / 4], dtypes[i % 4]);
        frit_tensor detached = frit_detach(t);
        EXPECT_SAME(detached, t, 0);
        cr_assert_eq(frit_data_ptr(detached), frit_data_ptr(t));
        memset(frit_data_ptr(t), 0, 2 * (size_t)frit_element_size(t));
        EXPECT_VALUES(detached, 0, 0, 2, 3);
        memset(frit_data_ptr(detached), 0, 3 * (size_t)frit_element_size(t));
        EXPECT_VALUES(t, 0, 0, 0, 3);
    }
    frit_tensor y = twice(frit_variable(F32S(1)));
    cr_assert(frit_requires_grad(y) && !frit_requires_grad(frit_detach(y)));
    cr_assert_eq(frit_const_data_ptr(frit_detach(y)), frit_const_data_ptr(y));
    cr_assert_eq(frit_detach_(y).id, y.id);
    cr_assert_not(frit_requires_grad(y));
}

HOST_TEST(reciprocal_in_place_keeps_the_address) {
    for (int i = 0; i < 4; i++) {
        frit_tensor x = frit_view(F64S(3, -7, 0.1, 49), ranks[i]);
        frit_tensor y = frit_reciprocal(x);
        const void *address = frit_const_data_ptr(x);
        cr_assert_neq(frit_const_data_ptr(y), address);
        EXPECT_VALUES(y, 1 / 3.0, -1 / 7.0, 1 / 0.1, 1 / 49.0);
        frit_tensor before = frit_clone(x);
        cr_assert_eq(frit_reciprocal_(x).id, x.id);
        cr_assert_eq(frit_const_data_ptr(x), address);
        EXPECT_SAME(x, y, 0);
        EXPECT_VALUES(before, 3, -7, 0.1, 49);
    }
}

HOST_TEST(writes_show_through_the_mutable_pointer) {
    frit_tensor t = frit_ones(FRIT_DIMS(3), FRIT_F32);
    const void *constant = frit_const_data_ptr(t);
    float *p = frit_data_ptr(t);
    cr_assert(p == constant && p == frit_data_ptr_as(t, FRIT_F32) && p == frit_device_ptr(t));
    cr_assert_null(frit_data_ptr_as(t, FRIT_I32));
    frit_fill_(t, 5);
    cr_assert(p[0] == 5 && p[2] == 5);
    frit_zero_(frit_select(t, 0, 1));
    cr_assert(p[0] == 5 && p[1] == 0);
    frit_copy_(t, I32S(7, 8, 9));
    p[0] = 1;
    frit_add_(t, t);
    cr_assert(p[0] == 2 && p[1] == 16 && p[2] == 18);
}

HOST_TEST(view_points_into_its_storage) {
    frit_tensor t = frit_view(frit_arange(0, 60, 1, FRIT_F32), FRIT_DIMS(3, 4, 5));
    const float *start = frit_const_data_ptr(t);
    for (int64_t i = 0; i < 3; i++)
        cr_assert_eq(frit_const_data_ptr(frit_select(t, 0, i)), start + 20 * i);
    cr_assert_not(frit_is_shared(t));
    cr_assert_neq(frit_const_data_ptr(frit_clone(t)), start);
}

HOST_TEST(becoming_shared_secures_earlier_readers) {
    frit_tensor t = F32S(1, 2);
    frit_tensor doubled = twice(t);
    frit_tensor copy = frit_clone(t);
    float *p = frit_data_ptr(t);
    p[0] = 50;
    frit_tensor later = twice(t);
    p[1] = 60;
    EXPECT_VALUES(doubled, 2, 4);
    EXPECT_VALUES(copy, 1, 2);
    EXPECT_VALUES(later, 100, 4);
}

HOST_TEST(blob_may_be_freed_once_it_has_been_read) {
    float *data = malloc(2 * sizeof *data);
    data[0] = 1;
    data[1] = 2;
    frit_tensor blob = frit_from_blob(data, FRIT_DIMS(2), FRIT_F32, NULL);
    frit_tensor doubled = twice(blob);
    frit_tensor copy = frit_clone(blob);
    data[0] = 10;
    frit_tensor sealed = twice(frit_seal(blob));
    frit_release(blob);
    data[0] = data[1] = -1;
    free(data);
    EXPECT_VALUES(doubled, 2, 4);
    EXPECT_VALUES(copy, 1, 2);
    EXPECT_VALUES(sealed, 20, 4);
}

HOST_TEST(blob_keeps_every_bit) {
    int target = 42;
    int64_t addresses[] = {(int64_t)(intptr_t)&target, INT64_MIN + 1};
    frit_tensor blob = frit_from_blob(addresses, FRIT_DIMS(2), FRIT_I64, NULL);
    cr_assert_eq(frit_const_data_ptr(blob), addresses);
    int64_t read[2];
    EXPECT_OK(frit_read(frit_clone(blob), read, 2, FRIT_I64));
    cr_assert(*(int *)(intptr_t)read[0] == 42 && read[1] == INT64_MIN + 1);
    frit_release(blob);
}

HOST_TEST(blob_strides_may_skip_and_run_backwards) {
    float data[] = {0, 1, 2, 3, 4, 5};
    frit_blob_options options = {.strides = FRIT_DIMS(-3, 2)};
    frit_tensor blob = frit_from_blob(data + 3, FRIT_DIMS(2, 2), FRIT_F32, &options);
    EXPECT_VALUES(twice(blob), 6, 10, 0, 4);
    frit_copy_(blob, F32S(7, 8));
    cr_assert_arr_eq(data, ((float[]){7, 1, 8, 7, 4, 8}), sizeof data);
    options.read_only = true;
    frit_tensor fixed = frit_from_blob(data + 3, FRIT_DIMS(2, 2), FRIT_F32, &options);
    EXPECT_FAILURE(frit_check(frit_zero_(fixed)), FRIT_ERROR_ARGUMENT, "read-only");
    cr_assert(!frit_data_ptr(fixed) && frit_const_data_ptr(fixed) == data + 3);
    EXPECT_ERROR(frit_from_blob((char *)data + 1, FRIT_DIMS(1), FRIT_F32, NULL),
                 FRIT_ERROR_ARGUMENT, "aligned");
}

static int deletions;

// It calls frit, as the deleter of a DLPack tensor that came from frit does.
static void count_deletion(void *handle) {
    deletions++;
    frit_reset(handle);
}

HOST_TEST(deleter_runs_once_when_the_last_reader_is_done) {
    static float data[] = {1, 2};
    static frit_tensor other;
    other = frit_retain(F32S(0));
    deletions = 0;
    frit_blob_options options = {.deleter = count_deletion, .context = &other};
    EXPECT_ERROR(frit_from_blob(data, FRIT_DIMS(-2), FRIT_F32, &options), FRIT_ERROR_ARGUMENT, "");
    frit_tensor blob = frit_seal(frit_from_blob(data, FRIT_DIMS(2), FRIT_F32, &options));
    frit_tensor doubled = twice(blob);
    frit_release(blob);
    cr_assert_eq(deletions, test_mode() == MODE_EAGER);
    EXPECT_VALUES(doubled, 2, 4);
    cr_assert(deletions == 1 && !frit_defined(other));
}

HOST_TEST(clone_never_writes_the_memory_it_came_from) {
    static float data[] = {1, 2};
    static frit_tensor nothing;
    frit_blob_options options = {.deleter = count_deletion, .context = &nothing};
    frit_tensor blob = frit_seal(frit_from_blob(data, FRIT_DIMS(2), FRIT_F32, &options));
    frit_tensor copy = frit_clone(blob);
    frit_release(blob);
    EXPECT_VALUES(frit_neg_(copy), -1, -2);
    cr_assert(data[0] == 1 && data[1] == 2);
}

HOST_TEST(only_the_part_read_is_copied_and_none_once_sealed) {
    frit_tensor t = counting(FRIT_DIMS(1000, 100), FRIT_F32);
    cr_assert(frit_data_ptr(t) && frit_is_shared(t));
    int64_t before = frit_counter_value(FRIT_COUNTER_LIVE_BYTES);
    frit_tensor row = twice(frit_select(t, 0, 3));
    cr_assert_lt(frit_counter_value(FRIT_COUNTER_LIVE_BYTES) - before, 1000);
    cr_assert_not(frit_is_shared(frit_seal(t)));
    int64_t allocations = frit_counter_value(FRIT_COUNTER_ALLOCATIONS);
    twice(t);
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_ALLOCATIONS) - allocations,
                 test_mode() == MODE_EAGER);
    EXPECT_VALUES(frit_select(row, 0, 1), 602);
}

HOST_TEST(failed_write_leaves_shared_memory_alone) {
    int32_t data[] = {8, 6};
    frit_tensor blob = frit_from_blob(data, FRIT_DIMS(2), FRIT_I32, NULL);
    frit_floor_divide_(blob, I32S(2, 0));
    cr_assert(data[0] == 8 && data[1] == 6);
    EXPECT_ERROR(blob, FRIT_ERROR_ZERO_DIVISION, "");
    EXPECT_VALUES(blob, 8, 6);
}

HOST_TEST(gradient_uses_the_values_that_were_read) {
    float data[] = {1, 2};
    frit_tensor w = frit_requires_grad_(frit_from_blob(data, FRIT_DIMS(2), FRIT_F32, NULL), true);
    frit_tensor squares = frit_mul(w, w);
    float *raw = frit_data_ptr(squares);
    data[0] = raw[1] = 100;
    frit_tensor gradient;
    EXPECT_OK(frit_grad(frit_sum(squares, FRIT_NO_DIMS, false), &w, 1, &gradient));
    EXPECT_VALUES(gradient, 2, 4);
}

HOST_TEST(example_of_an_open_vmap_cannot_be_read) {
    frit_tensor batch = F32S(1, 2);
    frit_tensor example = frit_vmap_input(batch, 0);
    frit_tensor doubled = twice(example);
    double item = 0;
    EXPECT_FAILURE(frit_item(doubled, &item), FRIT_ERROR_ARGUMENT, "inside vmap");
    cr_assert_null(frit_const_data_ptr(doubled));
    frit_tensor all;
    EXPECT_OK(frit_vmap(&doubled, 1, &example, 1, &batch, NULL, &all));
    EXPECT_VALUES(all, 2, 4);
}
