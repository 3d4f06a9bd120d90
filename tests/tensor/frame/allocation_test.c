// Every allocation of a representative program fails in turn. The linker sends the library's calls
// to the wrappers here, which also count the blocks that are out.
#include "tests/support/modes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_long countdown = -1, blocks;
static atomic_bool failed, stays_failing;

static bool fails(void) {
    if (countdown < 0 || (countdown > 0 && countdown--))
        return false;
    countdown = stays_failing ? 0 : -1;
    failed = true;
    return true;
}

static void *counted(void *block) {
    blocks += block != NULL;
    return block;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *block);

void *__wrap_malloc(size_t size) { return fails() ? NULL : counted(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
    if (fails())
        return NULL;
    return block ? __real_realloc(block, size) : counted(__real_realloc(block, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return fails() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

void __wrap_free(void *block) {
    blocks -= block != NULL;
    __real_free(block);
}

// The free lists would hide both failures and leaks.
void *__wrap_free_list_take(size_t size) { return __wrap_calloc(1, size); }

void __wrap_free_list_give(void *block, size_t size) {
    (void)size;
    __wrap_free(block);
}

static frit_status first_failure;

static bool ok(frit_status status) {
    first_failure = first_failure ? first_failure : status;
    return status == FRIT_OK;
}

static frit_tensor numbers(float a, float b, float c, float d) {
    return frit_from_data((float[]){a, b, c, d}, FRIT_DIMS(2, 2), FRIT_F32);
}

static void learn(frit_tensor w, frit_tensor x) {
    frit_scope scope = frit_scope_begin();
    frit_tensor row = frit_vmap_input(x, 0);
    frit_tensor input = frit_input(row);
    frit_tensor y = frit_matmul(input, w);
    frit_tensor recomputed;
    ok(frit_checkpoint(&y, 1, &input, 1, &recomputed));
    ok(frit_vmap(&recomputed, 1, &row, 1, &x, NULL, &y));
    frit_tensor loss = frit_sum(frit_square(y), FRIT_NO_DIMS, false);
    frit_gradients *gradients = NULL;
    ok(frit_backward(loss, NULL, &gradients));
    frit_sgd_(w, frit_gradients_get(gradients, w), FRIT_UNDEFINED, frit_scalar(0.25), NULL);
    frit_gradients_free(gradients);
    ok(frit_realize(loss));
    ok(frit_scope_end(scope));
}

static frit_tensor compile_and_call(frit_tensor state, frit_tensor x) {
    frit_scope trace = frit_trace_begin();
    frit_named input = {"x", frit_input(x)};
    frit_add_(frit_select(state, 0, 0), frit_select(input.tensor, 1, 1));
    frit_named output = {"y", frit_add(state, frit_floor(frit_rand_like(state)))};
    frit_function *f = NULL;
    ok(frit_compile(&input, 1, &output, 1, &f));
    ok(frit_scope_end(trace));
    frit_tensor turned = frit_transpose(x, 0, 1);
    frit_tensor y = FRIT_UNDEFINED;
    if (f)
        ok(frit_call(f, &turned, 1, &y, 1));
    frit_function_free(f);
    return y;
}

// Backward through a move, a write that it does not see, and a variable that is a view.
static void follow_history(void) {
    frit_scope scope = frit_scope_begin();
    frit_tensor part = frit_requires_grad_(frit_select(numbers(1, 2, 3, 4), 0, 1), true);
    frit_tensor y = frit_neg(part);
    ok(frit_check(frit_zero_(frit_detach(y))));
    // After a failure this would run another graph, whose cached plan would look like a leak.
    frit_tensor moved = first_failure ? y : frit_to_device(y, (frit_device){FRIT_REFERENCE, -1});
    frit_gradients *gradients = NULL;
    ok(frit_backward(frit_sum(moved, FRIT_NO_DIMS, false), NULL, &gradients));
    frit_gradients_free(gradients);
    ok(frit_scope_end(scope));
}

// A branch that draws, inside a scan. Neither is run.
static void record_loops(frit_tensor x) {
    frit_scope scan = frit_body_begin();
    frit_tensor carry = frit_body_input(x), row = frit_body_row(x);
    frit_scope branch = frit_body_begin();
    frit_tensor drawn = frit_rand_like(carry), next;
    ok(frit_cond(branch, frit_any(row, FRIT_NO_DIMS, false), &drawn, &carry, 1, &next));
    ok(frit_scan(scan, &next, 1, FRIT_NO_LIMIT, false, &next));
    cr_assert_not(frit_is_in_body());
}

static void program(float result[4]) {
    float outside[] = {1, 0, 0, 1};
    frit_scope scope = frit_scope_begin();
    frit_tensor x = frit_from_blob(outside, FRIT_DIMS(2, 2), FRIT_F32, NULL);
    frit_tensor w = frit_variable(numbers(2, 4, 6, 8));
    follow_history();
    record_loops(w);
    learn(w, x);
    frit_tensor state = frit_clone(frit_detach(w));
    frit_tensor earlier = frit_retain(frit_neg(state));
    float *pointer = frit_data_ptr(state);
    if (pointer)
        pointer[3] = 10;
    else
        ok(FRIT_ERROR_MEMORY);
    frit_mul_(x, frit_scalar(3));
    frit_tensor sum = compile_and_call(state, x);
    frit_assign(&sum, frit_sub(sum, earlier));
    frit_reset(&earlier);
    char *text = NULL;
    if (!first_failure)
        ok(frit_to_string(sum, &text));
    free(text);
    if (!first_failure)
        ok(frit_read(sum, result, 4, FRIT_F32));
    frit_reset(&sum);
    ok(frit_scope_end(scope));
}

// Returns whether an allocation was made to fail.
static bool run_failing_at(long allocation) {
    float result[4] = {0};
    first_failure = FRIT_OK;
    failed = false;
    countdown = allocation;
    program(result);
    countdown = -1;
    if (first_failure == FRIT_OK)
        cr_assert_arr_eq(result, ((float[]){2, 7, 6, 14}), sizeof result, "at %ld", allocation);
    else
        cr_assert(failed && first_failure == FRIT_ERROR_MEMORY, "at %ld, status %d: %s", allocation,
                  first_failure, frit_last_error());
    return failed;
}

static long blocks_after_a_clean_run(void) {
    run_failing_at(-1);
    frit_empty_cache();
    return blocks;
}

static void fail_each_in_turn(bool for_good) {
    stays_failing = for_good;
    blocks_after_a_clean_run();
    long before = blocks_after_a_clean_run();
    long allocation = 0;
    for (; run_failing_at(allocation); allocation++) {
        cr_assert_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), 0, "at %ld", allocation);
        if (blocks_after_a_clean_run() == before)
            continue;
        // Saving the pending writes may take a plan of its own. That is cached, but a leak repeats.
        before = blocks;
        run_failing_at(allocation);
        cr_assert_eq(blocks_after_a_clean_run(), before, "at %ld", allocation);
    }
    cr_assert_gt(allocation, 100);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, allocation, one_failure_is_an_error_and_leaks_nothing) {
    fail_each_in_turn(false);
}

TEST_IN(MODE_REFERENCE, allocation, lasting_failure_is_an_error_and_leaks_nothing) {
    fail_each_in_turn(true);
    frit_set_eager(true);
    fail_each_in_turn(true);
}

// The sum of the elements, found with no kernel.
static float sum_of_four(frit_tensor t) {
    float x[4];
    EXPECT_OK(frit_read(t, x, 4, FRIT_F32));
    return x[0] + x[1] + x[2] + x[3];
}

// One state could be overwritten, one is seen by a clone, and one is given by `argument`.
static void fail_a_step_in_turn(frit_tensor (*argument)(frit_tensor)) {
    frit_tensor states[] = {numbers(0, 0, 0, 0), numbers(0, 0, 0, 0), numbers(0, 0, 0, 0)};
    frit_scope trace = frit_trace_begin();
    frit_named input = {"x", frit_input(states[2])};
    frit_add_(states[0], frit_scalar(1));
    frit_add_(states[1], frit_scalar(1));
    frit_add_(input.tensor, frit_scalar(1));
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&input, 1, NULL, 0, &f));
    EXPECT_OK(frit_scope_end(trace));
    frit_tensor x = argument(states[2]);
    EXPECT_OK(frit_call(f, &x, 1, NULL, 0));
    long allocation = 0;
    float steps = 1;
    for (failed = true; failed; allocation++) {
        frit_clone(states[1]);
        failed = false;
        countdown = allocation;
        steps += frit_call(f, &x, 1, NULL, 0) == FRIT_OK;
        countdown = -1;
        for (int i = 0; i < 3; i++)
            cr_assert_eq(sum_of_four(states[i]), 4 * steps, "state %d at %ld", i, allocation);
    }
    cr_assert_gt(allocation, 1);
    frit_function_free(f);
}

static frit_tensor whole(frit_tensor t) { return t; }
static frit_tensor strided(frit_tensor t) { return frit_transpose(t, 0, 1); }

static frit_tensor strided_and_shared(frit_tensor t) {
    cr_assert_not_null(frit_device_ptr(t));
    return strided(t);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, allocation, call_changes_all_of_its_state_or_none) {
    fail_a_step_in_turn(whole);
    fail_a_step_in_turn(strided);
    fail_a_step_in_turn(strided_and_shared);
}

// Each tensor has a pending write that must stay.
TEST_IN(MODE_REFERENCE, allocation, optimiser_changes_all_of_its_state_or_none) {
    long allocation = 0;
    for (failed = true; failed; allocation++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor t[3], gradient = numbers(3, 3, 3, 3), one = frit_scalar(1);
        for (int i = 0; i < 3; i++)
            t[i] = frit_add_(frit_transpose(numbers(0, 0, 0, 0), 0, 1), one);
        failed = false;
        countdown = allocation;
        frit_tensor stepped = frit_adamw_(t[0], gradient, t[1], t[2], one, one, NULL);
        countdown = -1;
        bool succeeded = frit_check(stepped) == FRIT_OK;
        frit_realize(gradient); // which reports the failure
        for (int i = 0; i < 3; i++)
            cr_assert_eq(sum_of_four(t[i]) != 4, succeeded, "tensor %d at %ld", i, allocation);
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_assert_gt(allocation, 20);
}

// A new size each time, so that the plan cache misses and every pass runs.
TEST_IN(MODE_FUSED, allocation, failure_while_planning_leaves_the_library_usable) {
    stays_failing = false;
    long allocation = 0;
    for (failed = true; failed; allocation++) {
        frit_scope scope = frit_scope_begin();
        int64_t length = 1000 + allocation;
        frit_tensor sum =
            frit_sum(frit_abs(counting(FRIT_DIMS(length), FRIT_I64)), FRIT_NO_DIMS, false);
        failed = false;
        countdown = allocation;
        frit_status status = frit_realize(sum);
        countdown = -1;
        cr_assert(status == FRIT_OK || status == FRIT_ERROR_MEMORY, "%s", frit_last_error());
        EXPECT_VALUES(sum, (double)length * (double)(length - 1) / 2);
        EXPECT_OK(frit_scope_end(scope));
    }
    cr_assert_gt(allocation, 3);
}
