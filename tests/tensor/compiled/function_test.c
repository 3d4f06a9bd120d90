// Compiled functions.
#include "tests/support/modes.h"

#include <stdlib.h>

static int64_t count_of(frit_counter counter) { return frit_counter_value(counter); }

// Compiles `body` for one input like `example`.
static frit_function *compile(frit_tensor (*body)(frit_tensor x), frit_tensor example) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(example)};
    frit_named y = {"y", body(x.tensor)};
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    EXPECT_OK(frit_scope_end(trace));
    return f;
}

static frit_tensor call(frit_function *f, frit_tensor x) {
    frit_tensor y;
    frit_call(f, &x, 1, &y, 1);
    return y;
}

static frit_tensor doubled_rows(frit_tensor x) {
    return frit_sum(frit_mul(x, frit_scalar(2)), FRIT_DIMS(1), false);
}

static frit_tensor square(void) { return frit_view(F32S(1, 2, 3, 4), FRIT_DIMS(2, 2)); }

MODES_TEST(function, takes_strided_pending_and_offset_arguments) {
    frit_function *f = compile(doubled_rows, square());
    frit_tensor first = call(f, square());
    EXPECT_VALUES(call(f, frit_transpose(square(), 0, 1)), 8, 12);
    EXPECT_VALUES(call(f, frit_expand(F32S(5), FRIT_DIMS(2, 2))), 20, 20);
    EXPECT_VALUES(call(f, frit_neg(square())), -6, -14);
    EXPECT_VALUES(call(f, frit_select(counting(FRIT_DIMS(2, 2, 2), FRIT_F32), 0, 1)), 18, 26);
    EXPECT_VALUES(first, 6, 14);
    frit_function_free(f);
}

MODES_TEST(function, checks_what_it_is_given) {
    frit_function *f = compile(doubled_rows, square());
    EXPECT_ERROR(call(f, F32S(1, 2)), FRIT_ERROR_ARGUMENT,
                 "\"x\" must be f32[2, 2], but is f32[2]");
    EXPECT_ERROR(call(f, counting(FRIT_DIMS(2, 2), FRIT_F64)), FRIT_ERROR_ARGUMENT, "f64");
    frit_device other = {test_mode() == MODE_REFERENCE ? FRIT_CPU : FRIT_REFERENCE, -1};
    if (other.type != frit_get_device().type)
        EXPECT_ERROR(call(f, frit_to_device(square(), other)), FRIT_ERROR_DEVICE, "must be on");
    EXPECT_FAILURE(frit_call(f, NULL, 0, NULL, 0), FRIT_ERROR_ARGUMENT, "has 1 inputs");
    frit_function_free(f);
}

static frit_tensor reversed_sums(frit_tensor x) { return frit_add(x, frit_transpose(x, 0, 1)); }

MODES_TEST(function, writes_into_outputs_whatever_they_overlap) {
    frit_function *f = compile(reversed_sums, square());
    frit_tensor x = square();
    frit_tensor out = frit_empty_like(x);
    EXPECT_OK(frit_call_into(f, &x, 1, &out, 1));
    int64_t before[] = {count_of(FRIT_COUNTER_ALLOCATIONS), count_of(FRIT_COUNTER_PLAN_HITS)};
    EXPECT_OK(frit_call_into(f, &x, 1, &out, 1));
    cr_assert_eq(count_of(FRIT_COUNTER_ALLOCATIONS), before[0]);
    cr_assert_eq(count_of(FRIT_COUNTER_PLAN_HITS), before[1]);

    frit_tensor earlier = frit_clone(out);
    EXPECT_OK(frit_call_into(f, &out, 1, &out, 1));
    EXPECT_VALUES(out, 4, 10, 10, 16);
    EXPECT_VALUES(earlier, 2, 5, 5, 8);
    frit_tensor wide = frit_zeros(FRIT_DIMS(2, 3), FRIT_F32);
    frit_tensor part = frit_narrow(wide, 1, 1, 2);
    EXPECT_OK(frit_call_into(f, &x, 1, &part, 1));
    EXPECT_VALUES(wide, 0, 2, 5, 0, 5, 8);
    frit_function_free(f);
}

static frit_tensor weights, total;

static frit_tensor scaled(frit_tensor x) { return frit_mul(x, frit_neg(weights)); }

MODES_TEST(function, reads_captured_tensors_when_it_is_called) {
    weights = frit_add(F32S(1, 2), frit_scalar(1));
    frit_function *f = compile(scaled, F32S(0, 0));
    EXPECT_VALUES(call(f, F32S(1, 10)), -2, -30);
    frit_fill_(frit_select(weights, 0, 0), 7);
    frit_release(weights);
    EXPECT_VALUES(call(f, F32S(1, 10)), -7, -30);
    frit_function_free(f);
}

TEST_IN(MODE_REFERENCE, function, reads_and_updates_shared_memory_directly) {
    float data[] = {1, 2};
    weights = frit_from_blob(data, FRIT_DIMS(2), FRIT_F32, NULL);
    frit_function *f = compile(scaled, F32S(0, 0));
    data[0] = 5;
    frit_tensor x = F32S(1, 1);
    EXPECT_OK(frit_call_into(f, &x, 1, &weights, 1));
    cr_assert(data[0] == -5 && data[1] == -2);
    frit_function_free(f);
}

static frit_tensor accumulate(frit_tensor x) {
    frit_tensor before = frit_sum(total, FRIT_NO_DIMS, false);
    frit_add_(total, frit_gather(F32S(10, 20, 30), 0, x));
    return before;
}

MODES_TEST(function, updates_state_on_calls_and_not_while_tracing) {
    total = F32S(1, 2);
    frit_function *f = compile(accumulate, I64S(0, 0));
    EXPECT_VALUES(total, 1, 2);
    frit_tensor pending = frit_neg(total);
    EXPECT_VALUES(call(f, I64S(0, 1)), 3);
    EXPECT_VALUES(call(f, I64S(2, 2)), 33);
    EXPECT_ERROR(call(f, I64S(0, 5)), FRIT_ERROR_INDEX, "5");
    EXPECT_VALUES(total, 41, 52);
    EXPECT_VALUES(pending, -1, -2);
    frit_function_free(f);
}

static frit_tensor bump(frit_tensor x) { return frit_add_(x, frit_scalar(1)); }

MODES_TEST(function, write_to_an_input_reaches_the_argument) {
    frit_tensor x = square();
    frit_function *f = compile(bump, F32S(0, 0));
    frit_tensor result = call(f, frit_select(x, 0, 1));
    EXPECT_VALUES(call(f, frit_select(x, 1, 0)), 2, 5);
    EXPECT_VALUES(x, 2, 2, 5, 5);
    EXPECT_VALUES(result, 4, 5);
    frit_function_free(f);
}

static frit_tensor append(frit_tensor position) {
    frit_tensor row = frit_narrow_at(total, 0, position, 1);
    frit_copy_(frit_select(row, 1, 1), frit_add(frit_select(row, 1, 0), frit_scalar(100)));
    return frit_clone(row);
}

MODES_TEST(function, narrows_at_a_position_given_on_each_call) {
    total = counting(FRIT_DIMS(3, 2), FRIT_F32);
    frit_function *f = compile(append, frit_zeros(FRIT_NO_DIMS, FRIT_I64));
    int64_t compiles = count_of(FRIT_COUNTER_COMPILES);
    EXPECT_VALUES(call(f, frit_scalar_int(1)), 2, 102);
    EXPECT_VALUES(call(f, frit_scalar_int(-1)), 4, 104);
    EXPECT_ERROR(call(f, frit_scalar_int(3)), FRIT_ERROR_INDEX, "frit_narrow_at");
    EXPECT_VALUES(total, 0, 1, 2, 102, 4, 104);
    cr_assert_eq(count_of(FRIT_COUNTER_COMPILES), compiles);
    frit_function_free(f);
}

static frit_tensor noisy(frit_tensor x) {
    frit_tensor first = frit_rand_like(x);
    return frit_sub(frit_add(x, first), frit_rand_like(x));
}

MODES_TEST(function, draws_what_uncompiled_code_would) {
    frit_tensor x = F32S(0, 0, 0);
    frit_manual_seed(5);
    frit_function *f = compile(noisy, x);
    frit_tensor first = call(f, x);
    frit_tensor second = call(f, x);
    frit_manual_seed(5);
    EXPECT_SAME(first, noisy(x), 0);
    EXPECT_SAME(second, noisy(x), 0);
    bool equal = true;
    EXPECT_OK(frit_equal(first, second, &equal));
    cr_assert_not(equal);
    frit_function_free(f);
}

static frit_tensor descend(frit_tensor x) {
    frit_tensor loss = frit_sum(frit_square(frit_sub(weights, x)), FRIT_NO_DIMS, false);
    frit_gradients *gradients = NULL;
    EXPECT_OK(frit_backward(loss, NULL, &gradients));
    frit_set_grad_enabled(false);
    frit_sub_(weights, frit_mul(frit_gradients_get(gradients, weights), frit_scalar(0.25)));
    frit_gradients_free(gradients);
    return loss;
}

MODES_TEST(function, whole_training_step_is_one_call) {
    weights = frit_variable(F32S(0, 0));
    frit_tensor x = F32S(4, 8);
    frit_function *f = compile(descend, x);
    EXPECT_VALUES(call(f, x), 80);
    EXPECT_VALUES(call(f, x), 20);
    EXPECT_VALUES(weights, 3, 6);
    frit_function_free(f);
}

static frit_function *inner;
static frit_tensor inner_twice(frit_tensor x) { return call(inner, call(inner, x)); }

MODES_TEST(function, is_recorded_inside_traces_and_derivatives) {
    weights = frit_variable(F32S(2, 3));
    inner = compile(scaled, F32S(0, 0));
    frit_function *outer = compile(inner_twice, F32S(0, 0));
    frit_function_free(inner);
    frit_tensor leaves[] = {frit_variable(F32S(1, 10)), weights};
    frit_tensor y = call(outer, leaves[0]);
    frit_tensor gradients[2];
    EXPECT_OK(frit_grad(frit_sum(y, FRIT_NO_DIMS, false), leaves, 2, gradients));
    EXPECT_VALUES(gradients[0], 4, 9);
    EXPECT_VALUES(gradients[1], 4, 60);
    frit_function_free(outer);
}

MODES_TEST(function, tracing_refuses_what_it_cannot_know) {
    frit_tensor outside = F32S(1);
    frit_function *f = NULL;
    frit_named x = {"x", frit_input(outside)};
    EXPECT_FAILURE(frit_compile(&x, 1, &x, 1, &f), FRIT_ERROR_ARGUMENT, "frit_trace_begin");

    frit_scope trace = frit_trace_begin();
    cr_assert(frit_is_tracing());
    double item = 0;
    frit_named y = {"y", frit_neg(x.tensor)};
    EXPECT_FAILURE(frit_item(y.tensor, &item), FRIT_ERROR_ARGUMENT, "while tracing");
    EXPECT_FAILURE(frit_item(outside, &item), FRIT_ERROR_ARGUMENT, "while tracing");
    EXPECT_FAILURE(frit_compile(&y, 1, &x, 1, &f), FRIT_ERROR_ARGUMENT, "\"y\" is neither");
    EXPECT_FAILURE(frit_compile(&x, 1, &x, 1, &f), FRIT_ERROR_ARGUMENT, "\"x\" is used twice");
    frit_keep(y.tensor);
    EXPECT_OK(frit_scope_end(trace));
    cr_assert(!frit_is_tracing() && !f);
    EXPECT_ERROR(y.tensor, FRIT_ERROR_ARGUMENT, "recorded while tracing");
}

TEST_IN(MODE_REFERENCE, function, using_the_example_instead_of_the_input_is_an_error) {
    frit_tensor whole = F32S(1, 2, 3);
    frit_tensor examples[] = {whole, frit_narrow(whole, 0, 1, 2), frit_variable(whole)};
    frit_tensor other = F32S(4);
    for (int i = 0; i < 3; i++) {
        frit_scope trace = frit_trace_begin();
        frit_named x = {"x", frit_input(examples[i])};
        frit_named y = {"y", frit_neg(examples[i])};
        frit_function *f = NULL;
        EXPECT_FAILURE(frit_compile(&x, 1, &y, 1, &f), FRIT_ERROR_ARGUMENT, "but its example is");
        frit_tensor allowed[] = {frit_add(x.tensor, examples[i]), frit_neg(other)};
        for (int j = 0; j < 2; j++) {
            EXPECT_OK(frit_compile(&x, 1, &(frit_named){"y", allowed[j]}, 1, &f));
            frit_function_free(f);
        }
        EXPECT_OK(frit_scope_end(trace));
    }
}

TEST_IN(MODE_REFERENCE, function, an_input_that_is_a_variable_can_be_read_detached) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_variable(frit_zeros(FRIT_DIMS(1), FRIT_F32))};
    frit_named y = {"y", frit_mul(x.tensor, frit_detach(x.tensor))};
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    EXPECT_OK(frit_scope_end(trace));
    frit_tensor w = frit_variable(F32S(3));
    frit_tensor gradient;
    EXPECT_OK(frit_grad(call(f, w), &w, 1, &gradient));
    EXPECT_VALUES(gradient, 3);
    frit_function_free(f);
}

static frit_tensor half_detached(frit_tensor x) {
    return frit_mul(frit_mul(x, weights), frit_mul(frit_detach(weights), total));
}

MODES_TEST(function, derivative_follows_captured_history_and_stops_at_detach) {
    frit_tensor leaves[] = {weights = frit_variable(F32S(2)), frit_variable(F32S(5))};
    total = frit_neg(leaves[1]);
    frit_function *f = compile(half_detached, F32S(0));
    frit_tensor gradients[2];
    EXPECT_OK(frit_grad(call(f, F32S(3)), leaves, 2, gradients));
    EXPECT_VALUES(gradients[0], -30);
    EXPECT_VALUES(gradients[1], -12);
    frit_function_free(f);
}

TEST_IN(MODE_REFERENCE, function, refuses_overlap_only_where_a_write_would_be_missed) {
    frit_tensor x = F32S(1, 2, 3, 4);
    frit_tensor front = frit_narrow(x, 0, 0, 2), middle = frit_narrow(x, 0, 1, 2);
    frit_scope trace = frit_trace_begin();
    frit_named inputs[] = {{"a", frit_input(front)}, {"b", frit_input(front)}};
    frit_function *reads_first, *reads_last;
    frit_add_(inputs[0].tensor, inputs[1].tensor);
    EXPECT_OK(frit_compile(inputs, 2, NULL, 0, &reads_first));
    frit_neg_(inputs[1].tensor);
    EXPECT_OK(frit_compile(inputs, 2, NULL, 0, &reads_last));
    frit_scope_end(trace);

    EXPECT_OK(frit_call(reads_first, (frit_tensor[]){middle, front}, 2, NULL, 0));
    EXPECT_FAILURE(frit_call(reads_last, (frit_tensor[]){middle, front}, 2, NULL, 0),
                   FRIT_ERROR_ARGUMENT, "uses \"b\" after it writes \"a\"");
    EXPECT_VALUES(x, 1, 3, 5, 4);
    frit_tensor alternate[] = {frit_slice(x, 0, 0, 4, 2), frit_slice(x, 0, 1, 4, 2)};
    EXPECT_OK(frit_call(reads_last, alternate, 2, NULL, 0));
    EXPECT_VALUES(x, 4, -3, 9, -4);
    frit_function_free(reads_first);
    frit_function_free(reads_last);
}

TEST_IN(MODE_REFERENCE, function, failed_call_does_not_use_up_random_numbers) {
    frit_scope trace = frit_trace_begin();
    frit_named index = {"index", frit_input(I64S(0))};
    frit_named drawn = {"drawn", frit_gather(frit_rand(FRIT_DIMS(2), FRIT_F32), 0, index.tensor)};
    frit_function *f;
    EXPECT_OK(frit_compile(&index, 1, &drawn, 1, &f));
    frit_scope_end(trace);
    frit_tensor good = I64S(1), bad = I64S(2), first, second;
    frit_manual_seed(5);
    EXPECT_OK(frit_call(f, &good, 1, &first, 1));
    frit_manual_seed(5);
    EXPECT_FAILURE(frit_call(f, &bad, 1, &second, 1), FRIT_ERROR_INDEX, "index 2");
    EXPECT_OK(frit_call(f, &good, 1, &second, 1));
    EXPECT_SAME(second, first, 0);
    frit_function_free(f);
}
