// What a bad index, a zero divisor or a missing compiler undoes, and what it must leave.
#include "tests/support/modes.h"

#include <string.h>

#define LAZY_TEST(name) TEST_IN(MODE_REFERENCE | MODE_FUSED, undo, name)

// The element of [10, 20, 30] at `index`, as a vector of one.
static frit_tensor looked_up(double index) { return frit_gather(F32S(10, 20, 30), 0, I64S(index)); }

static frit_tensor count(frit_tensor counts, double index) {
    return frit_scatter_add_(counts, 0, I64S(index), F32S(1));
}

static frit_tensor item(frit_tensor t, int64_t at) { return frit_narrow(t, 0, at, 1); }

MODES_TEST(undo, bad_index_spares_the_steps_before_it) {
    frit_tensor counts = F32S(0, 0, 0);
    count(counts, 0);
    count(counts, 0);
    count(counts, 9);
    EXPECT_ERROR(counts, FRIT_ERROR_INDEX, "9");
    EXPECT_VALUES(counts, 2, 0, 0);
}

MODES_TEST(undo, zero_divisor_spares_the_steps_before_it) {
    frit_tensor x = I32S(100, 60);
    frit_floor_divide_(x, I32S(2, 3));
    frit_floor_divide_(x, I32S(5, 0));
    EXPECT_ERROR(x, FRIT_ERROR_ZERO_DIVISION, "zero");
    EXPECT_VALUES(x, 50, 20);
}

LAZY_TEST(failure_spreads_to_the_writes_that_read_it_and_no_others) {
    frit_tensor a = F32S(1), b = F32S(2), c = F32S(3), d = F32S(4);
    frit_add_(a, looked_up(0));
    frit_add_(b, a);
    frit_add_(c, looked_up(1));
    frit_add_(a, frit_mul(c, looked_up(7)));
    frit_add_(b, a);
    frit_add_(c, looked_up(2));
    frit_copy_(d, b);
    EXPECT_ERROR(c, FRIT_ERROR_INDEX, "3 in-place writes that depend on it were undone");
    EXPECT_VALUES(frit_cat((frit_tensor[]){a, b, c, d}, 4, 0), 11, 13, 53, 4);
}

LAZY_TEST(overwritten_value_comes_back) {
    frit_tensor x = F32S(1);
    frit_copy_(x, F32S(5));
    frit_copy_(x, looked_up(1));
    frit_copy_(x, looked_up(3));
    EXPECT_ERROR(x, FRIT_ERROR_INDEX, "1 in-place write that depends on it was undone");
    EXPECT_VALUES(x, 20);
}

MODES_TEST(undo, writes_to_other_parts_of_the_storage_are_kept) {
    frit_tensor m = counting(FRIT_DIMS(2, 3), FRIT_F32), sum = F32S(0, 0);
    frit_add_(frit_select(m, 1, 0), looked_up(0));
    frit_add_(frit_select(m, 1, 1), looked_up(5));
    frit_mul_(frit_select(m, 1, 0), frit_scalar(2));
    frit_add_(sum, frit_select(frit_detach(m), 1, 0));
    frit_add_(frit_select(m, 1, 2), looked_up(-8));
    frit_fill_(frit_select(m, 1, 2), 7);
    frit_add_(sum, frit_select(m, 1, 2));
    EXPECT_ERROR(m, FRIT_ERROR_INDEX, "");
    EXPECT_VALUES(m, 20, 1, 7, 26, 4, 7);
    EXPECT_VALUES(sum, 27, 33);
}

LAZY_TEST(write_that_reads_a_damaged_part_is_undone) {
    frit_tensor x = F32S(1, 2, 3);
    frit_copy_(item(x, 0), looked_up(3));
    frit_add_(item(x, 1), item(x, 0));
    frit_add_(item(x, 2), F32S(1));
    frit_neg_(x);
    EXPECT_ERROR(x, FRIT_ERROR_INDEX, "3 in-place writes");
    EXPECT_VALUES(x, 1, 2, 4);
}

LAZY_TEST(failing_read_undoes_nothing) {
    frit_tensor x = F32S(1);
    frit_add_(x, looked_up(2));
    EXPECT_ERROR(frit_add(x, looked_up(3)), FRIT_ERROR_INDEX, "3");
    cr_expect_null(strstr(frit_last_error(), "undone"));
    EXPECT_VALUES(x, 31);
}

LAZY_TEST(tensor_that_failed_from_the_start_fails_only_its_readers) {
    frit_tensor broken = frit_gather(F32S(1, 2), 0, I64S(0, 2));
    frit_fill_(item(broken, 0), 1);
    EXPECT_ERROR(broken, FRIT_ERROR_INDEX, "2");
    EXPECT_VALUES(frit_neg(F32S(1)), -1);
    EXPECT_ERROR(broken, FRIT_ERROR_INDEX, "2");
}

LAZY_TEST(write_to_shared_memory_outlasts_an_unrelated_failure) {
    if (frit_get_device().type == FRIT_CUDA)
        return;
    float outside[] = {1, 2};
    frit_tensor shared = frit_from_blob(outside, FRIT_DIMS(2), FRIT_F32, NULL), counts = F32S(0);
    count(counts, 4);
    EXPECT_FAILURE(frit_check(frit_neg_(shared)), FRIT_ERROR_INDEX, "1 in-place write");
    cr_expect(outside[0] == -1 && outside[1] == -2);
    frit_release(shared);
}

LAZY_TEST(check_inside_a_checkpoint_is_found) {
    frit_tensor x = F32S(0);
    for (int i = 1; i <= 3; i++) {
        frit_tensor table = frit_input(F32S(10, 20, 30));
        frit_tensor y = frit_gather(table, 0, I64S(i)), called;
        EXPECT_OK(frit_checkpoint(&y, 1, &table, 1, &called));
        frit_add_(x, called);
    }
    EXPECT_ERROR(x, FRIT_ERROR_INDEX, "1 in-place write");
    EXPECT_VALUES(x, 50);
}

LAZY_TEST(kept_writes_keep_their_history) {
    frit_tensor w = frit_variable(F32S(1, 2, 3)), y = frit_mul(w, w), gradient;
    frit_copy_(item(frit_detach(y), 0), frit_gather(w, 0, I64S(3)));
    EXPECT_ERROR(y, FRIT_ERROR_INDEX, "1 in-place write");
    frit_copy_(item(y, 0), frit_gather(w, 0, I64S(3)));
    frit_mul_(item(y, 1), item(w, 2));
    EXPECT_ERROR(y, FRIT_ERROR_INDEX, "1 in-place write");
    EXPECT_VALUES(y, 1, 12, 9);
    EXPECT_OK(frit_grad(frit_sum(y, FRIT_NO_DIMS, false), &w, 1, &gradient));
    EXPECT_VALUES(gradient, 2, 12, 10);
}

// Each index is computed from all the steps before it.
TEST_IN(MODE_REFERENCE, undo, long_chain_takes_a_few_plans_and_little_memory) {
    enum { STEPS = 400, LENGTH = 1000 };
    frit_tensor x = frit_zeros(FRIT_DIMS(LENGTH), FRIT_F32);
    for (int step = 0; step < STEPS; step++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor least = frit_argmin(x, FRIT_DIMS(0), true);
        frit_scatter_add_(x, 0, frit_add(least, I64S(step == 300 ? LENGTH : 0)), F32S(1));
        EXPECT_OK(frit_scope_end(scope));
    }
    frit_reset_counters();
    EXPECT_ERROR(x, FRIT_ERROR_INDEX, "100 in-place writes");
    cr_expect_lt(frit_counter_value(FRIT_COUNTER_PLANS), 12);
    cr_expect_lt(frit_counter_value(FRIT_COUNTER_PEAK_BYTES), 50 * LENGTH * 8);
    EXPECT_VALUES(frit_sum(x, FRIT_NO_DIMS, false), 300);
}

TEST_IN(MODE_REFERENCE, undo, writes_that_nobody_reads_do_not_pile_up) {
    frit_tensor x = F32S(0);
    for (int step = 0; step < 20000; step++) {
        frit_scope scope = frit_scope_begin();
        frit_copy_(x, looked_up(step % 3));
        EXPECT_OK(frit_scope_end(scope));
    }
    int64_t holding = frit_counter_value(FRIT_COUNTER_LIVE_BYTES);
    frit_tensor one_step = looked_up(0);
    int64_t each = frit_counter_value(FRIT_COUNTER_LIVE_BYTES) - holding;
    cr_expect_lt(holding, 5000 * each);
    EXPECT_VALUES(frit_add(x, one_step), 30);
}

TEST_IN(MODE_FUSED, undo, checked_writes_still_happen_in_place) {
    if (frit_get_device().type != FRIT_CPU)
        return;
    frit_tensor m = frit_zeros(FRIT_DIMS(1 << 20), FRIT_F32);
    EXPECT_OK(frit_realize(m));
    frit_reset_counters();
    int64_t bytes = frit_counter_value(FRIT_COUNTER_PEAK_BYTES);
    for (int i = 0; i < 3; i++) {
        frit_scope scope = frit_scope_begin();
        frit_copy_(item(frit_select(frit_view(m, FRIT_DIMS(1024, 1024)), 0, i), 1), looked_up(i));
        EXPECT_OK(frit_scope_end(scope));
    }
    EXPECT_VALUES(item(m, 1025), 20);
    cr_expect_lt(frit_counter_value(FRIT_COUNTER_PEAK_BYTES) - bytes, 1 << 20);
}

TEST_IN(MODE_FUSED, undo, without_a_compiler_writes_go_back_together_or_not_at_all) {
    if (frit_get_device().type != FRIT_CPU)
        return;
    EXPECT_OK(frit_set_cache_dir(""));
    EXPECT_OK(frit_set_compiler("/nonexistent/cc"));
    frit_tensor a = F32S(1, 2), b = F32S(3, 4);
    frit_fill_(item(a, 0), 5);
    EXPECT_ERROR(frit_exp(b), FRIT_ERROR_COMPILER, "");
    EXPECT_VALUES(a, 5, 2);

    frit_zero_(a);
    frit_exp_(b);
    EXPECT_ERROR(b, FRIT_ERROR_COMPILER, "2 tensors are back at the last realized value");
    EXPECT_VALUES(a, 5, 2);
    EXPECT_VALUES(b, 3, 4);
}
