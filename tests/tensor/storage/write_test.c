// In-place writes: who sees them, and when they run.
#include "tests/support/modes.h"

static frit_tensor twice(frit_tensor t) { return frit_mul(t, frit_scalar(2)); }

MODES_TEST(write, pending_reader_keeps_old_value) {
    frit_tensor a = F32S(3, 5, 7);
    frit_tensor b = twice(a);
    frit_fill_(frit_slice(a, 0, 1, 2, 1), 100);
    EXPECT_VALUES(a, 3, 100, 7);
    EXPECT_VALUES(b, 6, 10, 14);
}

MODES_TEST(write, source_is_read_first) {
    frit_tensor a = F32S(1, 2, 3, 4);
    frit_add_(frit_slice(a, 0, 1, INT64_MAX, 1), frit_slice(a, 0, 0, -1, 1));
    EXPECT_VALUES(a, 1, 3, 5, 7);
    frit_tensor m = counting(FRIT_DIMS(2, 2), FRIT_F32);
    frit_copy_(m, frit_transpose(m, 0, 1));
    EXPECT_VALUES(m, 0, 2, 1, 3);
}

MODES_TEST(write, shows_through_every_view) {
    frit_tensor m = frit_zeros(FRIT_DIMS(3, 3), FRIT_I32);
    frit_tensor column = frit_select(m, 1, 2);
    frit_fill_(frit_diagonal(m, 0, 0, 1), 1);
    frit_copy_(frit_select(frit_transpose(m, 0, 1), 0, 0), I32S(7, 8, 9));
    frit_fill_(frit_slice(frit_view(m, FRIT_DIMS(9)), 0, 1, 9, 4), 5);
    EXPECT_VALUES(column, 0, 5, 1);
    EXPECT_VALUES(m, 7, 5, 0, 8, 1, 5, 9, 0, 1);
}

MODES_TEST(write, simplifying_never_shares_memory) {
    frit_tensor a = F32S(1, 2);
    frit_tensor same[] = {frit_mul(a, frit_scalar(1)), frit_clone(a), frit_neg(frit_neg(a))};
    EXPECT_OK(frit_realize_all(same, 3));
    frit_zero_(a);
    frit_fill_(same[0], 5);
    EXPECT_VALUES(same[1], 1, 2);
    EXPECT_VALUES(same[2], 1, 2);
    EXPECT_VALUES(a, 0, 0);
}

MODES_TEST(write, view_that_overlaps_itself_is_refused) {
    frit_tensor a = F32S(1, 2, 3, 4, 5, 6, 7, 8);
    frit_fill_(frit_expand(a, FRIT_DIMS(2, 8)), 0);
    EXPECT_ERROR(a, FRIT_ERROR_ARGUMENT, "frit_fill_: cannot write into f32[2, 8]");
    frit_zero_(frit_unfold(a, 0, 3, 1));
    EXPECT_ERROR(a, FRIT_ERROR_ARGUMENT, "share memory");
    // These axes interleave, and yet reach no element twice.
    frit_zero_(frit_as_strided(a, FRIT_DIMS(3, 2), FRIT_DIMS(2, 3), 0));
    EXPECT_VALUES(a, 0, 2, 0, 0, 0, 0, 7, 0);
}

MODES_TEST(write, failure_is_reported_once_and_loses_nothing) {
    frit_tensor a = I32S(1, 2, 3);
    frit_add_(a, I32S(1, 2));
    frit_add_(a, frit_scalar(0.5));
    EXPECT_ERROR(a, FRIT_ERROR_ARGUMENT, "frit_add_");
    EXPECT_VALUES(a, 1, 2, 3);

    frit_scope scope = frit_scope_begin();
    frit_add_(a, frit_scalar(0.5));
    EXPECT_FAILURE(frit_scope_end(scope), FRIT_ERROR_ARGUMENT, "cannot be cast");
    EXPECT_FAILURE(frit_check(frit_copy_(a, F32S(1, 2))), FRIT_ERROR_ARGUMENT,
                   "does not broadcast");
    EXPECT_VALUES(a, 1, 2, 3);
}

TEST_IN(MODE_FUSED, write, any_realize_commits_pending_writes) {
    frit_tensor a = F32S(1, 2);
    frit_mul_(a, a);
    EXPECT_OK(frit_realize(F32S(0)));
    int64_t kernels = frit_counter_value(FRIT_COUNTER_KERNELS);
    EXPECT_VALUES(a, 1, 4);
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_KERNELS), kernels);
}

TEST_IN(MODE_FUSED | MODE_EAGER, write, filling_and_copying_need_no_compiler) {
    if (frit_get_device().type == FRIT_CUDA)
        return;
    EXPECT_OK(frit_set_cache_dir(""));
    EXPECT_OK(frit_set_compiler("/nonexistent/cc"));
    frit_tensor big = frit_full(FRIT_DIMS(300, 300), 2, FRIT_F32);
    frit_copy_(frit_select(big, 1, 1), frit_clone(counting(FRIT_DIMS(300), FRIT_F32)));
    frit_zero_(frit_select(big, 0, 1));
    frit_tensor turned = frit_contiguous(frit_transpose(big, 0, 1));
    EXPECT_VALUES(frit_narrow(frit_narrow(turned, 0, 0, 2), 1, 0, 3), 2, 0, 2, 0, 0, 2);
}

static void adamw(frit_tensor p, frit_tensor g, frit_tensor m, frit_tensor v) {
    frit_scope scope = frit_scope_begin();
    frit_add_(frit_mul_(m, frit_scalar(0.9)), frit_mul(g, frit_scalar(0.1)));
    frit_add_(frit_mul_(v, frit_scalar(0.999)), frit_mul(frit_mul(g, g), frit_scalar(0.001)));
    frit_tensor step = frit_div(m, frit_add(frit_sqrt(v), frit_scalar(1e-8)));
    frit_sub_(frit_mul_(p, frit_scalar(1 - 1e-5)), frit_mul(step, frit_scalar(1e-3)));
    EXPECT_OK(frit_realize(p));
    EXPECT_OK(frit_scope_end(scope));
}

TEST_IN(MODE_FUSED, write, adamw_on_large_tensors_is_one_kernel_in_place) {
    if (frit_get_device().type != FRIT_CPU)
        return;
    frit_tensor state[4];
    for (int i = 0; i < 4; i++)
        state[i] = frit_full(FRIT_DIMS(1 << 24), 1, FRIT_F32);
    EXPECT_OK(frit_realize_all(state, 4));
    frit_reset_counters();
    int64_t bytes = frit_counter_value(FRIT_COUNTER_PEAK_BYTES);
    adamw(state[0], state[1], state[2], state[3]);
    cr_assert_eq(frit_counter_value(FRIT_COUNTER_KERNELS), 1);
    cr_assert_lt(frit_counter_value(FRIT_COUNTER_PEAK_BYTES) - bytes, 1 << 20);
    EXPECT_CLOSE(frit_select(state[0], 0, -1), 1e-6, 1 - 1e-5 - 1e-3);
}

// A host's signal handler may well release a tensor.
static bool release_and_stop(void *handle) {
    frit_reset(handle);
    return true;
}

TEST_IN(MODE_FUSED, write, interrupt_leaves_writes_pending) {
    frit_tensor a = F32S(1, 2);
    frit_tensor spare = F32S(0);
    EXPECT_OK(frit_set_cache_dir(""));
    frit_mul_(a, F32S(3, 4));
    frit_set_interrupt(release_and_stop, &spare);
    frit_status status = frit_realize(a);
    frit_set_interrupt(NULL, NULL);
    cr_assert(status == FRIT_ERROR_INTERRUPTED || frit_get_device().type != FRIT_CPU);
    EXPECT_VALUES(a, 3, 8);
}
