// Handles, scopes and error tensors.
#include "tests/support/modes.h"

static int64_t live_bytes(void) { return frit_counter_value(FRIT_COUNTER_LIVE_BYTES); }

Test(handle, making_a_tensor_needs_a_scope) {
    frit_tensor t = frit_ones(FRIT_DIMS(2), FRIT_F32);
    cr_assert_not(frit_defined(t));
    EXPECT_ERROR(frit_neg(t), FRIT_ERROR_HANDLE, "frit_scope_begin");
}

MODES_TEST(handle, scope_end_releases_its_handles_and_inner_scopes) {
    int64_t before = live_bytes();
    frit_scope outer = frit_scope_begin();
    frit_tensor a = F32S(1, 2);
    frit_scope inner = frit_scope_begin();
    frit_tensor b = frit_neg(a);
    EXPECT_OK(frit_scope_end(outer));
    cr_assert_eq(live_bytes(), before);
    EXPECT_ERROR(a, FRIT_ERROR_HANDLE, "stale");
    EXPECT_ERROR(frit_neg(b), FRIT_ERROR_HANDLE, "frit_neg: the handle is stale");
    EXPECT_FAILURE(frit_scope_end(inner), FRIT_ERROR_HANDLE, "not open");
}

MODES_TEST(handle, stale_handle_never_names_a_newer_tensor) {
    frit_tensor old = F32S(1);
    frit_release(old);
    frit_tensor next = F32S(2);
    frit_release(old);
    cr_assert_not(frit_defined(old));
    EXPECT_VALUES(next, 2);
    EXPECT_ERROR((frit_tensor){0x1234567812345678}, FRIT_ERROR_HANDLE, "stale");
    EXPECT_ERROR((frit_tensor){frit_scope_begin().id}, FRIT_ERROR_HANDLE, "stale");
}

Test(handle, scope_end_restores_grad_mode_and_device) {
    frit_device before = frit_get_device();
    frit_scope scope = frit_scope_begin();
    frit_set_grad_enabled(false);
    EXPECT_OK(frit_set_device((frit_device){FRIT_REFERENCE, -1}));
    cr_assert_eq(frit_device_of(F32S(1)).type, FRIT_REFERENCE);
    EXPECT_OK(frit_scope_end(scope));
    cr_assert(frit_is_grad_enabled());
    cr_assert_eq(frit_get_device().type, before.type);
}

MODES_TEST(handle, kept_result_outlives_its_scope) {
    frit_scope scope = frit_scope_begin();
    frit_tensor kept = frit_keep(frit_neg(F32S(1, 2)));
    frit_tensor failed = frit_keep(frit_add(F32S(1, 2), F32S(1, 2, 3)));
    EXPECT_OK(frit_scope_end(scope));
    EXPECT_VALUES(kept, -1, -2);
    EXPECT_ERROR(failed, FRIT_ERROR_ARGUMENT, "frit_add");
}

MODES_TEST(handle, assign_carries_a_value_through_a_loop) {
    frit_tensor sum = F32S(0);
    frit_tensor last = FRIT_UNDEFINED;
    for (int i = 1; i <= 4; i++) {
        frit_scope scope = frit_scope_begin();
        frit_assign(&sum, frit_add(sum, F32S(i)));
        frit_assign(&last, F32S(i));
        frit_assign(&sum, sum);
        EXPECT_OK(frit_scope_end(scope));
    }
    EXPECT_VALUES(sum, 10);
    EXPECT_VALUES(last, 4);
    frit_reset(&last);
}

MODES_TEST(handle, reset_leaves_a_retained_handle_valid) {
    frit_tensor t = F32S(1, 2);
    frit_tensor second = frit_retain(t);
    frit_reset(&t);
    frit_reset(&t);
    cr_assert_not(frit_defined(t));
    cr_assert_null(frit_const_data_ptr(t));
    cr_assert_null(frit_data_ptr(t));
    cr_assert_str_eq(frit_type_name(t), "UndefinedType");
    EXPECT_OK(frit_check(t));
    EXPECT_ERROR(t, FRIT_ERROR_HANDLE, "undefined");
    EXPECT_VALUES(second, 1, 2);
    frit_release(second);
}

MODES_TEST(handle, first_failure_is_the_one_reported) {
    frit_tensor wrong = frit_matmul(frit_zeros(FRIT_DIMS(128, 784), FRIT_F32),
                                    frit_zeros(FRIT_DIMS(256, 10), FRIT_F32));
    frit_tensor later = frit_sum(frit_select(frit_exp(wrong), 7, 0), FRIT_DIMS(9), false);
    EXPECT_VALUES(frit_neg(F32S(1)), -1);
    EXPECT_ERROR(later, FRIT_ERROR_ARGUMENT, "frit_matmul: ");
    EXPECT_FAILURE(frit_check(later), FRIT_ERROR_ARGUMENT, "f32[128, 784] and f32[256, 10]");
}

TEST_IN(MODE_REFERENCE, handle, an_error_of_ones_own_is_passed_on) {
    frit_tensor failed = frit_error(FRIT_ERROR_FILE, "my_reader: 100% unreadable");
    EXPECT_ERROR(frit_neg(failed), FRIT_ERROR_FILE, "my_reader: 100% unreadable");
    EXPECT_ERROR(frit_error(FRIT_OK, ""), FRIT_ERROR_ARGUMENT, "the status of a failure");
}
