// History through writes that derivatives do not see, and through moves between devices.
#include "fixture.h"

static frit_tensor gradient_by_backward(frit_tensor loss, frit_tensor x) {
    frit_gradients *store;
    EXPECT_OK(frit_backward(loss, NULL, &store));
    frit_tensor gradient = frit_gradients_get(store, x);
    frit_gradients_free(store);
    return gradient;
}

MODES_TEST(history, a_write_in_no_grad_mode_changes_elements_and_keeps_history) {
    frit_tensor x = frit_variable(F64S(1, 2, 3));
    frit_tensor y = times(2, x);
    frit_set_grad_enabled(false);
    frit_clamp_max_(y, frit_scalar(3));
    frit_set_grad_enabled(true);
    frit_fill_(frit_select(frit_detach(y), 0, 0), INFINITY);
    EXPECT_VALUES(y, INFINITY, 3, 3);
    EXPECT_VALUES(tangent_of(y, x, F64S(1, 2, 3)), 2, 4, 6);
    EXPECT_VALUES(gradient_by_backward(total(frit_mul(y, F64S(1, 10, 100))), x), 2, 20, 200);
}

TEST_IN(MODE_REFERENCE, history, many_unseen_writes_keep_memory_flat) {
    frit_tensor x = frit_variable(counting(FRIT_DIMS(1000), FRIT_F64));
    frit_tensor y = times(2, x);
    for (int i = 0; i < 100; i++)
        EXPECT_OK(frit_realize(frit_neg_(frit_detach(y))));
    cr_expect_lt(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), 10 * 8000);
    EXPECT_VALUES(total(grad_of(total(y), x)), 2000);
}

static frit_tensor item(frit_tensor t, int64_t at) { return frit_select(t, 0, at); }

MODES_TEST(history, detached_aliases_share_elements_and_each_keep_their_own) {
    frit_tensor w = frit_variable(F64S(1, 1)), base = F64S(0, 0);
    frit_tensor a = frit_detach(base), b = frit_detach(base);
    frit_copy_(item(a, 0), times(3, item(w, 0)));
    frit_copy_(item(b, 1), times(5, item(w, 1)));
    cr_expect(frit_requires_grad(a) && frit_requires_grad(b) && !frit_requires_grad(base));
    EXPECT_VALUES(a, 3, 5);
    EXPECT_VALUES(grad_of(total(a), w), 3, 0);
    EXPECT_VALUES(grad_of(total(b), w), 0, 5);
    frit_mul_(a, frit_scalar(2));
    frit_fill_(item(b, 1), 1);
    EXPECT_VALUES(base, 6, 1);
    EXPECT_VALUES(gradient_by_backward(total(frit_add(a, b)), w), 6, 0);
}

MODES_TEST(history, outlasts_a_write_with_history_through_a_detached_alias) {
    frit_tensor x = frit_variable(F64S(1, 2)), w = frit_variable(F64S(4));
    frit_tensor y = times(2, x), alias = frit_detach(y);
    frit_copy_(item(alias, 0), item(w, 0));
    EXPECT_VALUES(y, 4, 4);
    EXPECT_VALUES(grad_of(total(y), x), 2, 2);
    EXPECT_VALUES(grad_of(total(y), w), 0);
    EXPECT_VALUES(grad_of(total(alias), w), 1);
}

TEST_IN(MODE_REFERENCE, history, of_aliases_holds_inside_a_compiled_function) {
    frit_tensor w = frit_variable(F64S(1, 1));
    frit_scope trace = frit_trace_begin();
    frit_tensor a = frit_zeros(FRIT_DIMS(2), FRIT_F64), b = frit_detach(a);
    frit_copy_(item(a, 0), times(3, item(w, 0)));
    frit_copy_(item(b, 1), times(5, item(w, 1)));
    frit_named output = {"loss", total(frit_add(a, b))};
    frit_function *f;
    EXPECT_OK(frit_compile(NULL, 0, &output, 1, &f));
    frit_scope_end(trace);
    frit_tensor loss;
    EXPECT_OK(frit_call(f, NULL, 0, &loss, 1));
    frit_function_free(f);
    EXPECT_VALUES(gradient_by_backward(loss, w), 3, 5);
}

TEST_IN(MODE_REFERENCE, history, of_an_alias_ends_with_it) {
    frit_tensor w = frit_variable(counting(FRIT_DIMS(1000), FRIT_F64));
    frit_tensor buffer = frit_zeros(FRIT_DIMS(1000), FRIT_F64), alias = FRIT_UNDEFINED;
    for (int i = 0; i < 100; i++) {
        frit_scope scope = frit_scope_begin();
        frit_assign(&alias, frit_copy_(frit_detach(buffer), frit_square(w)));
        EXPECT_OK(frit_realize(alias));
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_expect_lt(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), 10 * 8000);
    frit_release(alias);
}

static const frit_device REFERENCE = {FRIT_REFERENCE, -1};

TEST_IN(MODE_FUSED | MODE_EAGER, history, backward_follows_moves_between_devices) {
    if (frit_get_device().type == FRIT_REFERENCE)
        frit_set_device((frit_device){FRIT_CPU, -1});
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_tensor w = frit_variable(frit_to_device(F64S(3, 5), REFERENCE));
    frit_tensor there = frit_to_device(times(2, x), REFERENCE);
    frit_tensor back = frit_zeros_like(x);
    frit_copy_(back, frit_mul(frit_square(there), w));
    frit_tensor loss = total(frit_add(there, frit_to_device(frit_add(back, x), REFERENCE)));
    EXPECT_REFUSED(frit_check(grad_of(loss, x)), "only backward follows a move");

    frit_gradients *store;
    EXPECT_OK(frit_backward(loss, NULL, &store));
    cr_expect_eq(frit_gradients_count(store), 2);
    cr_expect_eq(frit_device_of(frit_gradients_get(store, x)).type, frit_device_of(x).type);
    EXPECT_VALUES(frit_gradients_get(store, x), 27, 83);
    EXPECT_VALUES(frit_gradients_get(store, w), 4, 16);
    frit_gradients_free(store);
}

TEST_IN(MODE_REFERENCE, history, vmap_refuses_to_write_an_example_into_an_outer_tensor) {
    frit_tensor outer = F64S(0, 0);
    frit_tensor batch = counting(FRIT_DIMS(2, 2), FRIT_F64);
    frit_tensor row = frit_vmap_input(batch, 0);
    EXPECT_REFUSED(frit_check(frit_add_(outer, row)), "made outside");
    EXPECT_OK(frit_check(frit_add_(outer, frit_scalar(1))));
    EXPECT_VALUES(mapped(frit_add_(frit_clone(outer), row), row, batch), 1, 2, 3, 4);
    EXPECT_VALUES(outer, 1, 1);
}

static frit_tensor variable_in(frit_tensor view) {
    return frit_requires_grad_(frit_detach(view), true);
}

MODES_TEST(history, variables_that_are_views_keep_sharing_their_storage) {
    frit_tensor flat = counting(FRIT_DIMS(7), FRIT_F64);
    frit_tensor a = variable_in(frit_narrow(flat, 0, 1, 2));
    frit_tensor b =
        variable_in(frit_transpose(frit_view(frit_narrow(flat, 0, 3, 4), FRIT_DIMS(2, 2)), 0, 1));
    cr_expect(frit_is_variable(a) && frit_is_variable(b) && !frit_is_contiguous(b));
    frit_mul_(flat, frit_scalar(2));
    frit_tensor loss = total(frit_mul(frit_select(b, 0, 1), frit_select(a, 0, 1)));
    EXPECT_VALUES(grad_of(loss, a), 0, 20);
    EXPECT_VALUES(grad_of(loss, b), 0, 0, 4, 4);
    frit_set_grad_enabled(false);
    frit_zero_(a);
    EXPECT_VALUES(flat, 0, 0, 0, 6, 8, 10, 12);
}

MODES_TEST(history, a_compiled_function_that_counts_its_calls_is_differentiated) {
    frit_tensor flat = F64S(1, 2, 3, 4);
    frit_tensor a = variable_in(frit_narrow(flat, 0, 0, 2));
    frit_tensor b = variable_in(frit_narrow(flat, 0, 2, 2));
    frit_tensor calls = F64S(0);
    frit_scope trace = frit_trace_begin();
    frit_add_(calls, frit_scalar(1));
    frit_named output = {"loss", total(frit_mul(a, b))};
    frit_function *f;
    EXPECT_OK(frit_compile(NULL, 0, &output, 1, &f));
    frit_scope_end(trace);
    frit_tensor loss;
    EXPECT_OK(frit_call(f, NULL, 0, &loss, 1));
    frit_function_free(f);
    EXPECT_VALUES(grad_of(loss, a), 3, 4);
    EXPECT_VALUES(gradient_by_backward(loss, b), 1, 2);
    EXPECT_VALUES(calls, 1);
}

TEST_IN(MODE_REFERENCE, history, a_compiled_write_into_an_argument_is_differentiated) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_scope trace = frit_trace_begin();
    frit_named input = {"y", frit_input(F64S(0, 0))};
    frit_mul_(input.tensor, input.tensor);
    frit_function *f;
    EXPECT_OK(frit_compile(&input, 1, NULL, 0, &f));
    frit_scope_end(trace);
    frit_tensor y = times(3, x);
    EXPECT_OK(frit_call(f, &y, 1, NULL, 0));
    frit_function_free(f);
    EXPECT_VALUES(gradient_by_backward(total(y), x), 18, 36);
}
