// Scans, while loops and branches, through the public API.
#include "fixture.h"

#include <pthread.h>
#include <string.h>

static frit_tensor plus(frit_tensor t, int64_t k) { return frit_add(t, frit_scalar_int(k)); }
static frit_tensor below(frit_tensor t, double limit) { return frit_lt(t, frit_scalar(limit)); }
static frit_tensor integer(int64_t k) { return frit_full_int(ALL, k, FRIT_I64); }
static frit_tensor number(double x) { return frit_full(ALL, x, FRIT_F64); }

// carry = carry * rate + row, giving the last carry and each carry before its step.
static frit_status horner(frit_tensor first, frit_tensor rate, frit_tensor rows, bool reverse,
                          frit_tensor *results) {
    frit_scope body = frit_body_begin();
    frit_tensor carry = frit_body_input(first);
    frit_tensor next = frit_add(frit_mul(carry, rate), frit_body_row(rows));
    return frit_scan(body, LIST(next, carry), 2, FRIT_NO_LIMIT, reverse, results);
}

// Multiplies x by `rate` while its sum is below `limit`.
static frit_tensor grown(frit_tensor first, frit_tensor rate, double limit, int64_t max_steps) {
    frit_scope body = frit_body_begin();
    frit_tensor x = frit_body_input(first), last;
    frit_while_loop(body, below(total(x), limit), LIST(frit_mul(x, rate)), 1, max_steps, &last);
    return last;
}

// The root of a positive x, and three times any other.
static frit_tensor root_or_triple(frit_tensor x) {
    frit_scope body = frit_body_begin();
    frit_tensor result;
    frit_cond(body, frit_gt(x, frit_scalar(0)), LIST(frit_sqrt(x)), LIST(times(3, x)), 1, &result);
    return result;
}

// x = sin(x) + 1, `steps` times.
static frit_tensor iterated(frit_tensor first, int64_t steps) {
    frit_scope body = frit_body_begin();
    frit_tensor last;
    frit_scan(body, LIST(plus(frit_sin(frit_body_input(first)), 1)), 1, steps, false, &last);
    return last;
}

MODES_TEST(loop, a_scan_carries_and_stacks_in_either_direction) {
    frit_tensor results[2];
    EXPECT_OK(horner(number(0), number(10), F64S(1, 2, 3), false, results));
    EXPECT_VALUES(results[0], 123);
    EXPECT_VALUES(results[1], 0, 1, 12);
    EXPECT_OK(horner(number(0), number(10), F64S(1, 2, 3), true, results));
    EXPECT_VALUES(results[0], 321);
    EXPECT_VALUES(results[1], 32, 3, 0);
}

MODES_TEST(loop, a_scan_of_no_rows_gives_its_first_carry) {
    frit_tensor results[2];
    EXPECT_OK(horner(F64S(4, 5), number(10), frit_zeros(FRIT_DIMS(0), FRIT_F64), false, results));
    EXPECT_VALUES(results[0], 4, 5);
    EXPECT_SHAPE(results[1], 0, 2);
}

MODES_TEST(loop, a_while_loop_stops_at_its_condition_or_its_limit) {
    EXPECT_VALUES(grown(F64S(1, 2), number(2), 20, FRIT_NO_LIMIT), 8, 16);
    EXPECT_VALUES(grown(F64S(30, 2), number(2), 20, FRIT_NO_LIMIT), 30, 2);
    EXPECT_VALUES(grown(F64S(1, 2), number(2), 20, 2), 4, 8);
    EXPECT_VALUES(grown(F64S(1, 2), number(2), 20, 0), 1, 2);
}

static frit_tensor entry_or_minus_one(frit_tensor table, frit_tensor at) {
    frit_scope body = frit_body_begin();
    frit_tensor entry = total(frit_narrow_at(table, 0, at, 1)), result;
    frit_cond(body, below(at, 3), &entry, LIST(frit_scalar(-1)), 1, &result);
    return result;
}

MODES_TEST(loop, only_the_branch_that_is_taken_checks_its_index) {
    frit_tensor table = F32S(10, 20, 30), positions = I64S(2, 7, 0);
    EXPECT_VALUES(entry_or_minus_one(table, integer(1)), 20);
    EXPECT_VALUES(entry_or_minus_one(table, integer(7)), -1);
    frit_tensor at = frit_vmap_input(positions, 0);
    EXPECT_VALUES(mapped(entry_or_minus_one(table, at), at, positions), 30, -1, 10);
    EXPECT_ERROR(entry_or_minus_one(table, integer(-9)), FRIT_ERROR_INDEX, "out of range");
}

// Fibonacci's numbers, each written beside the two that it is the sum of.
static frit_tensor fibonacci(frit_tensor first, int64_t steps) {
    frit_scope body = frit_body_begin();
    frit_tensor table = frit_body_input(first), at = frit_body_input(integer(0)), results[2];
    frit_copy_(frit_narrow_at(table, 0, plus(at, 2), 1), total(frit_narrow_at(table, 0, at, 2)));
    frit_scan(body, LIST(table, plus(at, 1)), 2, steps, false, results);
    return results[0];
}

MODES_TEST(loop, a_body_updates_its_carry_in_part_and_leaves_the_first_alone) {
    frit_tensor first = F64S(1, 1, 0, 0, 0, 0);
    EXPECT_VALUES(fibonacci(first, 4), 1, 1, 2, 3, 5, 8);
    EXPECT_ERROR(fibonacci(first, 5), FRIT_ERROR_INDEX, "out of range");
    EXPECT_VALUES(first, 1, 1, 0, 0, 0, 0);
}

MODES_TEST(loop, a_body_indexes_what_it_has_indexed) {
    frit_tensor table = counting(FRIT_DIMS(40), FRIT_F64), picked;
    frit_tensor rows = frit_view(I64S(9, 8, 7, 6, 5, 4), FRIT_DIMS(2, 3)), places = I64S(2, 0);
    frit_scope body = frit_body_begin();
    frit_tensor sum = frit_body_input(F64S(0));
    frit_tensor entries = frit_gather(table, 0, frit_body_row(rows));
    frit_tensor at = frit_add(frit_body_row(places), frit_cast(below(sum, 0), FRIT_I64));
    EXPECT_OK(
        frit_scan(body, LIST(frit_add(sum, frit_gather(entries, 0, at))), 1, 2, false, &picked));
    EXPECT_VALUES(picked, 13);
}

// For each start, how many steps Collatz's sequence takes to reach 1.
static frit_tensor collatz_steps(frit_tensor start) {
    frit_scope loop = frit_body_begin();
    frit_tensor n = frit_body_input(start), count = frit_body_input(integer(0)), next, results[2];
    frit_scope branch = frit_body_begin();
    frit_cond(branch, frit_eq(frit_remainder(n, frit_scalar_int(2)), frit_scalar_int(0)),
              LIST(frit_floor_divide(n, frit_scalar_int(2))),
              LIST(plus(frit_mul(n, frit_scalar_int(3)), 1)), 1, &next);
    frit_while_loop(loop, frit_ne(n, frit_scalar_int(1)), LIST(next, plus(count, 1)), 2,
                    FRIT_NO_LIMIT, results);
    return results[1];
}

MODES_TEST(loop, the_three_nest_and_are_mapped) {
    frit_tensor starts = I64S(1, 6, 27, 7), counts;
    frit_scope body = frit_body_begin();
    EXPECT_OK(frit_scan(body, LIST(collatz_steps(frit_body_row(starts))), 1, 4, false, &counts));
    EXPECT_VALUES(counts, 0, 8, 111, 16);
    frit_tensor start = frit_vmap_input(starts, 0);
    EXPECT_VALUES(mapped(collatz_steps(start), start, starts), 0, 8, 111, 16);
}

MODES_TEST(loop, recording_runs_nothing) {
    frit_tensor first = F64S(1, 2);
    frit_reset_counters();
    frit_scope body = frit_body_begin();
    frit_tensor x = frit_body_input(first);
    for (int i = 0; i < 10000; i++)
        frit_add_(x, frit_exp(first));
    cr_expect(frit_is_in_body());
    EXPECT_OK(frit_scope_end(body));
    cr_expect_not(frit_is_in_body());
    EXPECT_VALUES(first, 1, 2);
    cr_expect_eq(
        frit_counter_value(FRIT_COUNTER_PLANS) + frit_counter_value(FRIT_COUNTER_PLAN_HITS), 0);
}

MODES_TEST(loop, a_body_cannot_write_to_a_tensor_from_outside) {
    frit_tensor outside = F64S(1, 2), last;
    frit_scope body = frit_body_begin();
    frit_tensor x = frit_body_input(number(1));
    frit_add_(frit_select(outside, 0, 1), x);
    EXPECT_REFUSED(frit_scan(body, &x, 1, 3, false, &last), "from outside");
    EXPECT_ERROR(last, FRIT_ERROR_ARGUMENT, "from outside");
    cr_expect_not(frit_is_in_body());
    EXPECT_VALUES(outside, 1, 2);
}

MODES_TEST(loop, a_body_reads_only_what_is_the_same_in_every_step) {
    frit_tensor outside = plus(number(1), 2), last;
    frit_scope body = frit_body_begin();
    frit_tensor x = frit_body_input(number(1)), escaped = frit_retain(plus(x, 1));
    double read = 0;
    EXPECT_REFUSED(frit_item(plus(x, 1), &read), "depends on the inputs");
    EXPECT_REFUSED(frit_item(frit_rand(ALL, FRIT_F32), &read), "random draws");
    cr_expect_null(frit_const_data_ptr(x));
    EXPECT_OK(frit_item(times(2, outside), &read));
    EXPECT_OK(frit_scan(body, LIST(times(read, x)), 1, 2, false, &last));
    EXPECT_VALUES(last, 36);
    EXPECT_ERROR(escaped, FRIT_ERROR_ARGUMENT, "recorded in the body");
    frit_release(escaped);
}

TEST_IN(MODE_REFERENCE, loop, mistakes_are_named_and_end_the_body) {
    frit_tensor x = F64S(1, 2), r[2];
    frit_scope body = frit_body_begin();
    EXPECT_REFUSED(
        frit_scan(body, LIST(frit_body_input(x), total(frit_body_input(x))), 2, 3, false, r),
        "f64[2], but a step makes it f64[]");
    body = frit_body_begin();
    EXPECT_REFUSED(frit_scan(body, LIST(frit_cast(frit_body_input(x), FRIT_F32)), 1, 3, false, r),
                   "carry 0 starts as f64[2], but a step makes it f32[2]");
    body = frit_body_begin();
    EXPECT_REFUSED(frit_scan(body, LIST(frit_body_row(x)), 1, 3, false, r), "f64[2] has 2 rows");
    EXPECT_REFUSED(frit_scan(frit_body_begin(), &x, 1, FRIT_NO_LIMIT, false, r), "number of steps");
    body = frit_body_begin();
    frit_body_input(x);
    EXPECT_REFUSED(frit_scan(body, NULL, 0, 3, false, r), "no output for carry 0");
    body = frit_body_begin();
    frit_body_input(frit_rand_like(x));
    EXPECT_REFUSED(frit_scan(body, &x, 1, 3, false, r), "make it before frit_body_begin");
    EXPECT_REFUSED(frit_while_loop(frit_body_begin(), below(x, 1), NULL, 0, 3, r), "one bool");
    EXPECT_REFUSED(frit_cond(frit_body_begin(), below(total(x), 1), &x, LIST(total(x)), 1, r),
                   "result 0 is f64[2] if the condition holds, but f64[] if not");
    cr_expect_not(frit_is_in_body());
    EXPECT_FAILURE(frit_scan(body, &x, 1, 3, false, r), FRIT_ERROR_HANDLE, "not the one");
    EXPECT_REFUSED(frit_check(frit_body_input(x)), "no body is open");
}

static void *add_one(void *t) {
    frit_scope scope = frit_scope_begin();
    frit_add_(*(frit_tensor *)t, frit_scalar(1));
    EXPECT_OK(frit_realize(*(frit_tensor *)t));
    frit_scope_end(scope);
    return NULL;
}

TEST_IN(MODE_REFERENCE, loop, a_body_does_not_hinder_other_threads) {
    frit_tensor x = F64S(1);
    frit_scope body = frit_body_begin();
    pthread_t other;
    cr_assert(pthread_create(&other, NULL, add_one, &x) == 0 && pthread_join(other, NULL) == 0);
    frit_scope_end(body);
    EXPECT_VALUES(x, 2);
}

// Draws.

// Three steps of two steps, and a draw in each step of both.
static frit_tensor nested_draws(void) {
    frit_scope outer = frit_body_begin();
    frit_tensor own = frit_rand(FRIT_DIMS(1), FRIT_F64), nested, all;
    frit_scope inner = frit_body_begin();
    frit_scan(inner, LIST(frit_rand(ALL, FRIT_F64)), 1, 2, false, &nested);
    frit_scan(outer, LIST(frit_cat(LIST(own, nested), 2, 0)), 1, 3, false, &all);
    return frit_flatten(all, 0, 1);
}

static void expect_all_different(frit_tensor numbers) {
    frit_tensor equal = frit_eq(numbers, frit_unsqueeze(numbers, 1));
    EXPECT_VALUES(total(equal), (double)frit_numel(numbers));
}

MODES_TEST(loop, draws_are_fresh_in_every_step_and_call_and_follow_the_seed) {
    frit_manual_seed(3);
    frit_tensor first = nested_draws(), second = nested_draws();
    expect_all_different(frit_cat(LIST(first, second, frit_rand_like(first)), 3, 0));

    frit_scope trace = frit_trace_begin();
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(NULL, 0, &(frit_named){"draws", nested_draws()}, 1, &f));
    frit_scope_end(trace);
    frit_manual_seed(3);
    frit_tensor called;
    EXPECT_OK(frit_call(f, NULL, 0, &called, 1));
    EXPECT_SAME(called, first, 0);
    EXPECT_OK(frit_call(f, NULL, 0, &called, 1));
    EXPECT_SAME(called, second, 0);
    frit_function_free(f);
}

// Adds draws to `first` until the sum reaches 4.
static frit_tensor random_walk(frit_tensor first) {
    frit_scope body = frit_body_begin();
    frit_tensor x = frit_body_input(first), last;
    frit_while_loop(body, below(x, 4), LIST(frit_add(x, frit_rand_like(x))), 1, FRIT_NO_LIMIT,
                    &last);
    return last;
}

static frit_tensor random_walks(frit_tensor firsts, frit_randomness randomness) {
    frit_tensor first = frit_vmap_input(firsts, 0), lasts;
    frit_vmap(LIST(random_walk(first)), 1, &first, 1, &firsts,
              &(frit_vmap_options){.randomness = randomness}, &lasts);
    return lasts;
}

MODES_TEST(loop, vmap_chooses_whether_examples_share_a_loops_draws) {
    frit_tensor firsts = F64S(0, 3, 0);
    frit_manual_seed(1);
    frit_tensor same = random_walks(firsts, FRIT_RANDOMNESS_SAME);
    for (int i = 0; i < 3; i++) {
        frit_manual_seed(1);
        EXPECT_SAME(frit_select(same, 0, i), random_walk(frit_select(firsts, 0, i)), 0);
    }
    expect_all_different(random_walks(firsts, FRIT_RANDOMNESS_DIFFERENT));
    EXPECT_ERROR(random_walks(firsts, FRIT_RANDOMNESS_ERROR), FRIT_ERROR_ARGUMENT, "randomness");
}

// Derivatives.

MODES_TEST(loop, derivatives_reach_the_carry_the_rows_and_what_is_captured) {
    frit_tensor first = frit_variable(number(2)), rate = frit_variable(number(10));
    frit_tensor rows = frit_variable(F64S(1, 2, 3)), results[2];
    EXPECT_OK(horner(first, rate, rows, false, results)); // 2 r^3 + r^2 + 2 r + 3
    EXPECT_VALUES(tangent_of(results[1], rate, number(1)), 0, 2, 41);
    EXPECT_VALUES(grad_of(grad_of(results[0], rate), rate), 122);
    frit_gradients *gradients = NULL;
    EXPECT_OK(frit_backward(results[0], NULL, &gradients));
    EXPECT_VALUES(frit_gradients_get(gradients, first), 1000);
    EXPECT_VALUES(frit_gradients_get(gradients, rate), 622);
    EXPECT_VALUES(frit_gradients_get(gradients, rows), 100, 10, 1);
    frit_gradients_free(gradients);
    frit_set_grad_enabled(false);
    EXPECT_OK(horner(first, rate, rows, false, results));
    cr_expect_not(frit_requires_grad(results[0]));
}

MODES_TEST(loop, the_gradient_of_a_while_loop_needs_a_limit) {
    frit_tensor rate = frit_input(number(2));
    frit_tensor unlimited = grown(number(1), rate, 20, FRIT_NO_LIMIT);
    EXPECT_VALUES(tangent_of(unlimited, rate, number(1)), 80);
    EXPECT_ERROR(grad_of(unlimited, rate), FRIT_ERROR_ARGUMENT, "max_steps");
    EXPECT_VALUES(grad_of(grown(number(1), rate, 20, 50), rate), 80);
}

MODES_TEST(loop, the_branch_that_is_not_taken_puts_no_nan_in_a_gradient) {
    frit_tensor points = F64S(-4, 0, 16), x = frit_vmap_input(points, 0);
    EXPECT_VALUES(mapped(grad_of(root_or_triple(x), x), x, points), 3, 3, 0.125);
    frit_tensor all = frit_input(points);
    x = frit_vmap_input(all, 0);
    EXPECT_VALUES(grad_of(total(mapped(root_or_triple(x), x, all)), all), 3, 3, 0.125);
    x = frit_input(number(-4));
    EXPECT_VALUES(grad_of(root_or_triple(x), x), 3);
}

MODES_TEST(loop, a_gradient_sees_the_draws_that_the_result_saw) {
    frit_tensor first = frit_input(F64S(1, 1)), last;
    frit_scope body = frit_body_begin();
    frit_tensor x = frit_body_input(first);
    EXPECT_OK(frit_scan(body, LIST(frit_mul(x, frit_rand_like(x))), 1, 5, false, &last));
    EXPECT_SAME(frit_div(grad_of(total(last), first), last), first, 1e-14);
}

// Growth and interruption.

TEST_IN(MODE_FUSED, loop, a_million_steps_cost_what_a_hundred_do) {
    EXPECT_OK(frit_set_device((frit_device){FRIT_CPU, -1}));
    frit_tensor first = F64S(1, 2, 3);
    char *text[2];
    int64_t kernels[2], peak[2];
    for (int i = 0; i < 2; i++) {
        frit_scope scope = frit_scope_begin();
        frit_tensor last = iterated(first, i ? 1000000 : 100);
        EXPECT_OK(frit_explain(last, FRIT_EXPLAIN_SOURCE, &text[i]));
        frit_reset_counters();
        EXPECT_OK(frit_realize(last));
        cr_expect_leq(frit_counter_value(FRIT_COUNTER_COMPILES), 1);
        kernels[i] = frit_counter_value(FRIT_COUNTER_KERNELS);
        peak[i] = frit_counter_value(FRIT_COUNTER_PEAK_BYTES);
        EXPECT_CLOSE(frit_select(last, 0, 0), 1e-12, 1.9345632107520243);
        frit_scope_end(scope);
    }
    cr_expect(kernels[0] == kernels[1] && peak[0] == peak[1]);
    cr_expect_lt(strlen(text[1]), strlen(text[0]) + 100);
    free(text[0]);
    free(text[1]);
}

TEST_IN(MODE_FUSED, loop, a_new_number_in_a_body_needs_no_new_plan) {
    frit_tensor first = F64S(1);
    EXPECT_VALUES(grown(first, frit_scalar(2), 20, FRIT_NO_LIMIT), 32);
    frit_reset_counters();
    EXPECT_VALUES(grown(first, frit_scalar(3), 50, FRIT_NO_LIMIT), 81);
    cr_expect_eq(frit_counter_value(FRIT_COUNTER_PLANS), 0);
}

static bool once_running(void *polls) {
    return (test_mode() == MODE_REFERENCE || frit_counter_value(FRIT_COUNTER_KERNELS) > 0) &&
           ++*(int *)polls > 2;
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, loop, an_endless_loop_is_interrupted_and_changes_nothing) {
    // A short carry takes its steps in one kernel, which the stand-in for a GPU is too slow for.
    bool on_gpu = frit_get_device().type == FRIT_CUDA;
    for (int64_t length = on_gpu ? 20000 : 2; length <= 20000; length *= 10000) {
        frit_tensor x = frit_ones(FRIT_DIMS(length), FRIT_F64), rate = F64S(1);
        EXPECT_OK(frit_realize(x));
        frit_reset_counters();
        frit_set_interrupt(once_running, &(int){0});
        EXPECT_ERROR(grown(x, rate, 1e9, FRIT_NO_LIMIT), FRIT_ERROR_INTERRUPTED, "");
        frit_set_interrupt(NULL, NULL);
        EXPECT_VALUES(total(x), (double)length);
    }
}
