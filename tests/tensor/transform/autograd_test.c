// Variables, backward and its store, and the values of gradients at kinks and singular points.
#include "fixture.h"

static frit_tensor scattered_total(frit_tensor base, frit_tensor source) {
    frit_tensor index = frit_from_data((int64_t[]){0, 1, 2, 0, 1, 2}, FRIT_DIMS(2, 3), FRIT_I64);
    return total(frit_scatter_add(base, 1, index, source));
}

static frit_tensor filled(double value) { return frit_full(FRIT_DIMS(2, 3), value, FRIT_F32); }

static frit_gradients *backward(frit_tensor loss) {
    frit_gradients *store;
    EXPECT_OK(frit_backward(loss, NULL, &store));
    return store;
}

static void expect_nothing(const frit_gradients *store, frit_tensor t) {
    frit_tensor gradient = frit_gradients_get(store, t);
    cr_expect(!frit_defined(gradient) && frit_check(gradient) == FRIT_OK);
}

MODES_TEST(backward, without_variables_the_store_is_empty) {
    frit_tensor base = filled(0);
    frit_gradients *store = backward(scattered_total(base, filled(1)));
    cr_expect_eq(frit_gradients_count(store), 0);
    expect_nothing(store, base);
    frit_gradients_free(store);
}

MODES_TEST(backward, only_the_base_that_is_a_variable_gets_a_gradient) {
    frit_tensor base = frit_requires_grad_(filled(0), true);
    frit_tensor source = filled(1);
    frit_gradients *store = backward(scattered_total(base, source));
    EXPECT_NEAR(frit_gradients_get(store, base), 1, 1, 1, 1, 1, 1);
    expect_nothing(store, source);
    frit_gradients_free(store);
}

MODES_TEST(backward, the_tensor_that_a_variable_was_made_from_gets_nothing) {
    frit_tensor source = filled(1);
    frit_tensor variable = frit_variable(source);
    frit_gradients *store = backward(scattered_total(filled(0), variable));
    frit_tensor gradient = frit_gradients_get(store, variable);
    expect_nothing(store, source);
    frit_gradients_free(store);
    EXPECT_NEAR(gradient, 1, 1, 1, 1, 1, 1);
}

// The gradient of the sum of `result`, a formula in x, at the listed point.
#define GRADIENT(result, ...) (x = frit_variable(F64S(__VA_ARGS__)), grad_of(total(result), x))

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient, broadcast_axes_are_summed_back) {
    frit_tensor a = frit_variable(frit_reshape(F64S(1, 2), FRIT_DIMS(2, 1)));
    frit_tensor b = frit_variable(F64S(10, 20, 30));
    frit_tensor found[2];
    EXPECT_OK(frit_grad(total(frit_square(frit_add(a, b))), LIST(a, b), 2, found));
    EXPECT_OK(frit_realize_all(found, 2));
    EXPECT_NEAR(found[0], 126, 132);
    EXPECT_NEAR(found[1], 46, 86, 126);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient, kinks_are_as_in_pytorch) {
    frit_tensor x, found[6];
    found[0] = GRADIENT(frit_maximum(x, frit_scalar(2)), 1, 2, 3);
    found[1] = GRADIENT(frit_amax(x, ALL, false), 7, 1, 7);
    found[2] = GRADIENT(frit_abs(x), -1, 0, 1);
    found[3] = GRADIENT(frit_relu(x), -1, 0, 1);
    found[4] = GRADIENT(frit_clamp(x, frit_scalar(0), frit_scalar(1)), -1, 0, 1, 2);
    found[5] =
        GRADIENT(frit_max_pool1d(frit_view(x, FRIT_DIMS(1, 1, 3)), FRIT_DIMS(3), NULL), 7, 1, 7);
    EXPECT_OK(frit_realize_all(found, 6));
    EXPECT_NEAR(found[0], 0, 0.5, 1);
    EXPECT_NEAR(found[1], 0.5, 0, 0.5);
    EXPECT_NEAR(found[2], -1, 0, 1);
    EXPECT_NEAR(found[3], 0, 0, 1);
    EXPECT_NEAR(found[4], 0, 1, 1, 0);
    EXPECT_NEAR(found[5], 1, 0, 0);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient, singular_points_give_their_finite_derivative) {
    frit_tensor x, found[6];
    found[0] = GRADIENT(frit_prod(x, ALL, false), 2, 0, 5);
    found[1] = GRADIENT(frit_pow(x, frit_scalar(1)), 0);
    found[2] = GRADIENT(frit_pow(x, F64S(0, 1, 2)), 0, 0, 0);
    found[3] = GRADIENT(frit_pow(F64S(0, 0), x), 0, 2);
    found[4] = GRADIENT(frit_softplus(x, 1, 20), 0, 1000, -1000);
    x = frit_variable(F64S(0, 0, 5));
    EXPECT_OK(frit_hessian(frit_prod(x, ALL, false), &x, 1, &found[5]));
    EXPECT_OK(frit_realize_all(found, 6));
    EXPECT_NEAR(found[0], 0, 10, 0);
    EXPECT_NEAR(found[1], 1);
    EXPECT_NEAR(found[2], 0, 1, 0);
    EXPECT_NEAR(found[3], 0, 0);
    EXPECT_NEAR(found[4], 0.5, 1, 0);
    EXPECT_NEAR(found[5], 0, 5, 0, 5, 0, 0, 0, 0, 0);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient, what_was_not_selected_contributes_nothing) {
    frit_tensor x = frit_variable(F64S(-4, 0, 16));
    frit_tensor y = frit_where(frit_gt(x, frit_scalar(0)), frit_sqrt(x), times(3, x));
    frit_tensor found[3] = {grad_of(total(y), x), tangent_of(y, x, frit_ones_like(x))};
    found[2] = GRADIENT(frit_relu(times(INFINITY, x)), -1);
    EXPECT_OK(frit_realize_all(found, 3));
    EXPECT_NEAR(found[0], 3, 3, 0.125);
    EXPECT_NEAR(found[1], 3, 3, 0.125);
    EXPECT_NEAR(found[2], 0);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient, a_zero_that_was_computed_or_given_does_not_absorb) {
    frit_tensor x = frit_variable(F64S(-4, 0, 16));
    frit_tensor found[3] = {tangent_of(frit_sqrt(x), x, F64S(0, 0, 1))};
    found[1] = GRADIENT(frit_square(frit_sqrt(x)), 0);
    found[2] = GRADIENT(frit_sqrt(times(0, x)), 1);
    EXPECT_OK(frit_realize_all(found, 3));
    EXPECT_NEAR(found[0], NAN, NAN, 0.125);
    EXPECT_NEAR(found[1], NAN);
    EXPECT_NEAR(found[2], NAN);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient,
        scatter_add_shares_and_scatter_serves_the_last_write) {
    frit_tensor x = frit_variable(F64S(4, 5, 6));
    frit_tensor index = frit_from_data((int64_t[]){1, 1, 2}, FRIT_DIMS(3), FRIT_I64);
    frit_tensor found[4] = {frit_scatter_add(frit_zeros_like(x), 0, index, x),
                            frit_scatter(frit_zeros_like(x), 0, index, x)};
    for (int i = 0; i < 2; i++)
        found[2 + i] = grad_of(total(frit_mul(found[i], F64S(10, 20, 30))), x);
    EXPECT_OK(frit_realize_all(found, 4));
    EXPECT_NEAR(found[0], 0, 9, 6);
    EXPECT_NEAR(found[1], 0, 5, 6);
    EXPECT_NEAR(found[2], 20, 20, 30);
    EXPECT_NEAR(found[3], 0, 20, 30);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, gradient, half_precision_rules_do_not_overflow_midway) {
    frit_tensor x = frit_variable(frit_cast(F64S(0x1p-20), FRIT_F16));
    frit_tensor gradient = grad_of(total(times(0x1p-10, frit_log(x))), x);
    cr_expect_eq(frit_dtype_of(gradient), FRIT_F16);
    EXPECT_NEAR(gradient, 1024);
}

TEST_IN(MODE_REFERENCE, gradient, has_the_dtype_of_its_input_and_a_tangent_that_of_its_output) {
    frit_tensor x = frit_variable(F32S(1, 2));
    frit_tensor y = frit_mul(x, F64S(3, 4));
    EXPECT_SAME(grad_of(total(y), x), F32S(3, 4), 0);
    EXPECT_SAME(tangent_of(y, x, F64S(1, 2)), F64S(3, 8), 0);
}

MODES_TEST(history, survives_realizing_and_reading) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_tensor square = frit_mul(x, x);
    EXPECT_NEAR(square, 1, 4);
    EXPECT_NEAR(grad_of(total(frit_mul(square, x)), x), 3, 12);
}

TEST_IN(MODE_REFERENCE, history, is_cut_by_detach_and_by_no_grad_mode) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_scope scope = frit_scope_begin();
    cr_expect(frit_set_grad_enabled(false));
    frit_tensor untracked = frit_keep(times(5, x));
    frit_scope_end(scope);
    cr_expect(frit_is_grad_enabled() && !frit_requires_grad(untracked));
    EXPECT_NEAR(grad_of(total(frit_mul(frit_add(untracked, frit_detach(x)), x)), x), 6, 12);
}

TEST_IN(MODE_REFERENCE, history, tells_variables_from_what_is_computed) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_tensor y = frit_exp(x);
    cr_expect(frit_is_variable(x) && frit_requires_grad(x));
    cr_expect(!frit_is_variable(y) && frit_requires_grad(y));
    cr_expect(!frit_requires_grad(frit_gt(x, y)) && !frit_requires_grad(FRIT_UNDEFINED));
    EXPECT_REFUSED(frit_check(frit_requires_grad_(y, false)), "detach");
    cr_expect(!frit_requires_grad(frit_exp(frit_requires_grad_(x, false))));
}

TEST_IN(MODE_REFERENCE, history, a_variable_is_written_only_in_no_grad_mode) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_tensor before = frit_mul(x, x);
    EXPECT_REFUSED(frit_check(frit_add_(x, frit_scalar(1))), "no-grad");
    frit_set_grad_enabled(false);
    EXPECT_OK(frit_check(frit_add_(x, frit_scalar(10))));
    frit_set_grad_enabled(true);
    frit_tensor both = frit_add(before, frit_mul(x, x));
    frit_tensor jacobian;
    EXPECT_OK(frit_jacfwd(&both, 1, &x, 1, &jacobian));
    EXPECT_NEAR(grad_of(total(both), x), 24, 28);
    EXPECT_NEAR(jacobian, 24, 0, 0, 28);
}

TEST_IN(MODE_REFERENCE, history, is_released_by_backward_unless_retained) {
    frit_tensor x = frit_variable(F64S(3));
    frit_tensor loss = total(frit_mul(x, x));
    frit_gradients *store;
    EXPECT_OK(frit_backward(loss, &(frit_backward_options){.retain_graph = true}, &store));
    cr_expect(!frit_requires_grad(frit_gradients_get(store, x)));
    frit_gradients_free(store);
    store = backward(loss);
    EXPECT_NEAR(frit_gradients_get(store, x), 6);
    EXPECT_NEAR(loss, 9);
    frit_gradients_free(store);
    EXPECT_REFUSED(frit_backward(loss, NULL, &store), "released");
    cr_expect_null(store);
    store = backward(total(times(2, x)));
    EXPECT_NEAR(frit_gradients_get(store, x), 2);
    frit_gradients_free(store);
}

TEST_IN(MODE_REFERENCE, history, backward_takes_a_seed_and_can_create_a_graph) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_backward_options options = {.seed = F64S(1, 10), .create_graph = true};
    frit_gradients *store;
    EXPECT_OK(frit_backward(frit_pow(x, frit_scalar(3)), &options, &store));
    frit_tensor gradient = frit_gradients_get(store, x);
    frit_gradients_free(store);
    EXPECT_NEAR(gradient, 3, 120);
    EXPECT_NEAR(grad_of(total(gradient), x), 6, 120);
}

TEST_IN(MODE_REFERENCE, history, an_input_that_is_unused_or_empty_gets_zeros) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_tensor empty = frit_variable(frit_zeros(FRIT_DIMS(0, 2), FRIT_F64));
    frit_tensor loss = total(frit_mul(empty, x));
    EXPECT_NEAR(grad_of(loss, x), 0, 0);
    EXPECT_NEAR(grad_of(total(F64S(1)), x), 0, 0);
    EXPECT_SAME(grad_of(loss, empty), empty, 1e-11);
}

TEST_IN(MODE_REFERENCE, history, a_long_chain_needs_no_deep_stack) {
    frit_tensor x = frit_variable(F64S(1));
    frit_tensor y = x;
    for (int i = 0; i < 50000; i++)
        y = frit_abs(frit_add(y, x));
    EXPECT_NEAR(grad_of(y, x), 50001);
}

TEST_IN(MODE_REFERENCE, history, bad_arguments_are_named) {
    frit_tensor x = frit_variable(F64S(1, 2));
    frit_tensor y = frit_exp(x);
    frit_tensor integers = frit_arange_int(0, 2, 1, FRIT_I32);
    frit_tensor found[2];
    frit_gradients *store;
    EXPECT_REFUSED(frit_backward(y, NULL, &store),
                   "frit_backward: the loss must be a scalar, but is f64[2]");
    EXPECT_REFUSED(frit_check(frit_gradients_get(store, x)), "store is NULL");
    EXPECT_REFUSED(frit_check(grad_of(y, x)), "scalar");
    EXPECT_REFUSED(frit_check(grad_of(total(integers), x)), "only floats");
    EXPECT_REFUSED(frit_check(frit_variable(integers)), "must be a float tensor, not i32[2]");
    EXPECT_REFUSED(frit_check(frit_requires_grad_(integers, true)), "float");
    EXPECT_REFUSED(frit_check(grad_of(total(y), frit_input(integers))), "input 0 is i32[2]");
    EXPECT_REFUSED(frit_check(grad_of(total(y), y)), "neither a variable nor from frit_input");
    EXPECT_REFUSED(frit_grad(total(y), LIST(x, x), 2, found), "are the same");
    EXPECT_REFUSED(frit_grad(total(y), NULL, 1, found), "NULL");
    EXPECT_REFUSED(frit_grad(total(y), &x, 1, NULL), "NULL");
    EXPECT_REFUSED(frit_grad(total(y), &x, -1, found), "negative");
    EXPECT_REFUSED(frit_vjp(&y, 1, &x, 1, LIST(F64S(1)), found),
                   "seed 0 is f64[1], but must have the shape of f64[2]");
    EXPECT_REFUSED(frit_check(tangent_of(y, x, F64S(1, 2, 3))), "seed 0 is f64[3]");
    EXPECT_SAME(grad_of(total(y), x), y, 1e-11);
}
