// Compiled functions with sizes that are known only at run time.
#include "tests/support/modes.h"

#include <stdlib.h>
#include <string.h>

// Compiles `body` for one input of f32[rows, columns], with at most 4 rows and 6 columns.
static frit_function *compile(frit_tensor (*body)(frit_tensor x)) {
    frit_scope trace = frit_trace_begin();
    int64_t rows = frit_size_new("rows", 0, 4, 2);
    int64_t columns = frit_size_new("columns", 1, 6, 4);
    frit_named x = {"x", frit_input(frit_empty(FRIT_DIMS(rows, columns), FRIT_F32))};
    frit_named y = {"y", body(x.tensor)};
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&x, 1, &y, 1, &f));
    EXPECT_OK(frit_scope_end(trace));
    return f;
}

static frit_tensor call(frit_function *f, int64_t rows, int64_t columns) {
    frit_tensor x = counting(FRIT_DIMS(rows, columns), FRIT_F32), y;
    frit_call(f, &x, 1, &y, 1);
    return y;
}

static frit_tensor means_of_pairs(frit_tensor x) {
    int64_t pairs = frit_size_div(frit_numel(x), 2);
    return frit_mean(frit_view(x, FRIT_DIMS(pairs, 2)), FRIT_DIMS(1), false);
}

MODES_TEST(size, one_function_serves_every_size_that_meets_its_conditions) {
    frit_function *f = compile(means_of_pairs);
    EXPECT_VALUES(call(f, 2, 3), 0.5, 2.5, 4.5);
    EXPECT_VALUES(call(f, 4, 1), 0.5, 2.5);
    EXPECT_SHAPE(call(f, 4, 6), 12);
    EXPECT_ERROR(call(f, 5, 2), FRIT_ERROR_ARGUMENT, "\"rows\" must be from 0 to 4, but is 5");
    EXPECT_ERROR(call(f, 3, 3), FRIT_ERROR_ARGUMENT,
                 "frit_view was traced for rows * columns == 2 * ((rows * columns) // 2)");
    cr_assert(frit_function_accepts(f, (int64_t[]){3, 2}, 2));
    cr_assert(!frit_function_accepts(f, (int64_t[]){3, 1}, 2));
    frit_function_free(f);
}

static frit_tensor gradient_of_mean_square(frit_tensor x) {
    frit_tensor gradient;
    frit_grad(frit_mean(frit_square(x), FRIT_NO_DIMS, false), &x, 1, &gradient);
    return gradient;
}

MODES_TEST(size, a_result_goes_into_a_tensor_of_its_actual_size) {
    frit_function *f = compile(gradient_of_mean_square);
    frit_tensor x = counting(FRIT_DIMS(2, 2), FRIT_F32), all = frit_ones(FRIT_DIMS(3, 2), FRIT_F32);
    frit_tensor part = frit_narrow(all, 0, 0, 2);
    EXPECT_OK(frit_call_into(f, &x, 1, &part, 1));
    EXPECT_VALUES(all, 0, 0.5, 1, 1.5, 1, 1);
    EXPECT_FAILURE(frit_call_into(f, &x, 1, &all, 1), FRIT_ERROR_ARGUMENT, "must be f32[2, 2]");
    frit_function_free(f);
}

static bool is_named(int64_t size, const char *expected) {
    char *name = NULL;
    bool same = frit_size_name(size, &name) == FRIT_OK && strcmp(name, expected) == 0;
    free(name);
    return same;
}

TEST_IN(MODE_REFERENCE, size, equal_formulas_are_one_size) {
    frit_scope trace = frit_trace_begin();
    int64_t a = frit_size_new("a", 1, 8, 2), b = frit_size_new("b", 2, 9, 3);
    int64_t product = frit_size_mul(a, frit_size_sub(b, 1));
    cr_assert(is_named(product, "a * b - a"));
    cr_assert(frit_size_div(product, frit_size_add(b, -1)) == a);
    cr_assert(frit_size_sub(frit_size_add(a, 5), a) == 5);
    cr_assert(is_named(frit_size_div(frit_size_add(frit_size_mul(2, a), 3), 2), "a + 1"));
    cr_assert(is_named(frit_size_div(frit_size_sub(b, 3), 2), "((b + 1) // 2) - 2"));
    cr_assert(frit_size_add(frit_size_div(a, 0), 1) == FRIT_BAD_SIZE);
    cr_assert(frit_size_mul(a, INT64_MAX) == FRIT_BAD_SIZE);
    EXPECT_OK(frit_scope_end(trace));
}

TEST_IN(MODE_REFERENCE, size, misuse_is_an_error) {
    cr_assert(frit_size_new("n", 0, 4, 2) == FRIT_BAD_SIZE);
    frit_scope trace = frit_trace_begin();
    cr_assert(frit_size_new("n", 0, 4, 5) == FRIT_BAD_SIZE);
    int64_t n = frit_size_new("n", 0, 4, 2);
    EXPECT_ERROR(frit_zeros(FRIT_DIMS(n + 1), FRIT_F32), FRIT_ERROR_ARGUMENT, "as a plain number");
    EXPECT_ERROR(frit_randperm(n, FRIT_I64), FRIT_ERROR_ARGUMENT, "frit_randperm: it does not");
    frit_named y = {"y", frit_zeros(FRIT_DIMS(n), FRIT_F32)};
    frit_function *f = NULL;
    EXPECT_FAILURE(frit_compile(NULL, 0, &y, 1, &f), FRIT_ERROR_ARGUMENT, "no input has an axis");
    frit_tensor kept = frit_retain(y.tensor);
    EXPECT_OK(frit_scope_end(trace));
    EXPECT_ERROR(kept, FRIT_ERROR_ARGUMENT, "outside its own trace");
    frit_release(kept);
}

static int64_t first_row_total(frit_tensor x, int64_t most) {
    frit_tensor total = frit_sum(frit_slice(x, 0, 0, 1, 1), FRIT_NO_DIMS, false);
    return frit_size_from(frit_cast(total, FRIT_I64), most);
}

static frit_tensor largest_below_the_total(frit_tensor x) {
    return frit_amax(frit_arange_int(0, first_row_total(x, 10), 1, FRIT_F32), FRIT_NO_DIMS, false);
}

MODES_TEST(size, a_computed_size_is_checked_against_its_bound_and_its_conditions) {
    frit_function *f = compile(largest_below_the_total);
    EXPECT_VALUES(call(f, 2, 3), 2);
    EXPECT_VALUES(call(f, 1, 5), 9);
    EXPECT_ERROR(call(f, 1, 6), FRIT_ERROR_INDEX, "frit_size_from: the data gives a size of 15");
    EXPECT_ERROR(call(f, 1, 1), FRIT_ERROR_INDEX, "a condition on a computed size");
    frit_function_free(f);
}

TEST_IN(MODE_REFERENCE, size, no_result_has_a_computed_size) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x",
                    frit_input(frit_empty(FRIT_DIMS(frit_size_new("n", 1, 4, 2), 3), FRIT_F32))};
    int64_t twice = frit_size_mul(first_row_total(x.tensor, 10), 2);
    cr_assert(frit_size_is_computed(twice) && !frit_size_is_computed(frit_numel(x.tensor)));
    cr_assert(frit_size_bound(twice) == 20 && frit_size_new("late", 0, 4, 2) == FRIT_BAD_SIZE);
    frit_named y = {"y", frit_zeros(FRIT_DIMS(twice), FRIT_F32)};
    frit_function *f = NULL;
    EXPECT_FAILURE(frit_compile(&x, 1, &y, 1, &f), FRIT_ERROR_ARGUMENT, "pad it to its bound");
    EXPECT_OK(frit_scope_end(trace));
}
