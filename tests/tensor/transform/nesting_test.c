// Batched forward mode, Jacobians and vmap, alone and inside one another.
#include "fixture.h"

enum { INPUTS = 4, OUTPUTS = 5 };

// Fills the outputs one at a time, each with a weighted sum of the inputs.
static frit_tensor weighted_sums(frit_tensor x, frit_tensor weights) {
    frit_tensor y = frit_empty(FRIT_DIMS(OUTPUTS), FRIT_F64);
    for (int i = 0; i < OUTPUTS; i++)
        frit_copy_(frit_select(y, 0, i), total(frit_mul(x, frit_select(weights, 0, i))));
    return y;
}

MODES_TEST(batched_jvp, both_layouts_and_single_calls_agree_exactly) {
    frit_tensor weights = sample(FRIT_DIMS(OUTPUTS, INPUTS), -3, 3);
    frit_tensor point = sample(FRIT_DIMS(INPUTS), -3, 3);
    frit_tensor x = frit_input(point);
    frit_tensor y = weighted_sums(x, weights);
    frit_tensor identity = frit_eye(INPUTS, INPUTS, FRIT_F64);
    frit_tensor seeds[INPUTS], separate[INPUTS], single[INPUTS], packed, flat;
    for (int d = 0; d < INPUTS; d++) {
        seeds[d] = frit_select(identity, 0, d);
        single[d] = tangent_of(y, x, seeds[d]);
    }
    EXPECT_OK(frit_jvp_batched(&y, 1, &x, 1, &identity, INPUTS, FRIT_JVP_PACKED, &packed));
    EXPECT_OK(frit_jvp_batched(&y, 1, &x, 1, LIST(frit_flatten(identity, 0, 1)), INPUTS,
                               FRIT_JVP_PACKED, &flat));
    EXPECT_OK(frit_jvp_batched(&y, 1, &x, 1, seeds, INPUTS, FRIT_JVP_SEPARATE, separate));
    frit_tensor found[] = {packed, frit_stack(separate, INPUTS, 0), frit_stack(single, INPUTS, 0),
                           flat, y};
    EXPECT_OK(frit_realize_all(found, 5));
    frit_tensor jacobian = frit_transpose(weights, 0, 1);
    for (int i = 0; i < 3; i++)
        EXPECT_SAME(found[i], jacobian, 0);
    EXPECT_SAME(flat, frit_flatten(jacobian, 0, 1), 0);
    EXPECT_SAME(y, weighted_sums(point, weights), 0);
}

TEST_IN(MODE_FUSED, batched_jvp, an_elementwise_chain_is_one_kernel_in_either_layout) {
    enum { WIDTH = 8, LENGTH = 1 << 14 };
    frit_tensor x = frit_input(sample(FRIT_DIMS(LENGTH), -1, 1));
    frit_tensor y = frit_tanh(frit_exp(frit_sin(x)));
    frit_tensor rows = sample(FRIT_DIMS(WIDTH, LENGTH), -1, 1);
    frit_tensor seeds[WIDTH], separate[WIDTH], packed;
    for (int d = 0; d < WIDTH; d++)
        seeds[d] = frit_select(rows, 0, d);
    EXPECT_OK(frit_jvp_batched(&y, 1, &x, 1, seeds, WIDTH, FRIT_JVP_SEPARATE, separate));
    EXPECT_OK(frit_jvp_batched(&y, 1, &x, 1, &rows, WIDTH, FRIT_JVP_PACKED, &packed));
    frit_reset_counters();
    EXPECT_OK(frit_realize_all(separate, WIDTH));
    EXPECT_OK(frit_realize(packed));
    if (frit_get_device().type == FRIT_CPU)
        cr_expect_eq(frit_counter_value(FRIT_COUNTER_KERNELS), 2);
    for (int d = 0; d < WIDTH; d++)
        EXPECT_SAME(separate[d], frit_select(packed, 0, d), 0);
}

TEST_IN(MODE_REFERENCE, nesting, batched_jvp_takes_any_width_and_missing_seeds) {
    frit_tensor x[] = {frit_input(F64S(1, 2)), frit_input(F64S(3))};
    frit_tensor y[] = {frit_mul(x[0], x[1]), frit_square(x[1])};
    for (int width = 0; width <= 40; width = 3 * width + 1) {
        frit_tensor seeds[80] = {{0}}, separate[80], packed[2];
        frit_tensor rows = sample(FRIT_DIMS(width, 2), -1, 1);
        for (int d = 0; d < width; d++)
            seeds[2 * d] = frit_select(rows, 0, d);
        EXPECT_OK(frit_jvp_batched(y, 2, x, 2, LIST(rows, FRIT_UNDEFINED), width, FRIT_JVP_PACKED,
                                   packed));
        EXPECT_OK(frit_jvp_batched(y, 2, x, 2, seeds, width, FRIT_JVP_SEPARATE, separate));
        EXPECT_SAME(packed[0], times(3, rows), 1e-11);
        EXPECT_SAME(packed[1], frit_zeros(FRIT_DIMS(width, 1), FRIT_F64), 1e-11);
        for (int d = 0; d < width; d++) {
            EXPECT_SAME(separate[2 * d], times(3, seeds[2 * d]), 1e-11);
            EXPECT_NEAR(separate[2 * d + 1], 0);
        }
    }
    frit_tensor found[2];
    EXPECT_REFUSED(frit_jvp_batched(y, 2, x, 2, x, 3, FRIT_JVP_PACKED, found),
                   "shape of f64[3, 2]");
    EXPECT_REFUSED(frit_jvp_batched(y, 2, x, 2, x, -1, FRIT_JVP_PACKED, found), "negative");
}

TEST_IN(MODE_REFERENCE, nesting, jacobians_and_hessians_come_in_blocks) {
    frit_tensor x[] = {frit_input(F64S(1, 2)), frit_input(frit_reshape(F64S(3), ALL))};
    frit_tensor loss = total(frit_mul(frit_square(x[0]), frit_square(x[1])));
    frit_tensor blocks[4];
    EXPECT_OK(frit_hessian(loss, x, 2, blocks));
    EXPECT_SAME(blocks[0], times(18, frit_eye(2, 2, FRIT_F64)), 1e-11);
    EXPECT_SAME(blocks[1], F64S(12, 24), 1e-11);
    EXPECT_SAME(blocks[2], F64S(12, 24), 1e-11);
    EXPECT_SAME(blocks[3], frit_reshape(F64S(10), ALL), 1e-11);
}

TEST_IN(MODE_REFERENCE, nesting, jacobians_of_nothing_have_the_right_shape) {
    frit_tensor x[] = {frit_input(frit_zeros(FRIT_DIMS(0), FRIT_F64)), frit_input(F64S(1, 2))};
    frit_tensor y[] = {frit_mul(x[0], total(x[1])), frit_argmax(x[1], ALL, false)};
    frit_tensor blocks[2][4];
    EXPECT_OK(frit_jacfwd(y, 2, x, 2, blocks[0]));
    EXPECT_OK(frit_jacrev(y, 2, x, 2, blocks[1]));
    for (int mode = 0; mode < 2; mode++) {
        EXPECT_OK(frit_realize_all(blocks[mode], 4));
        EXPECT_SHAPE(blocks[mode][0], 0, 0);
        EXPECT_SHAPE(blocks[mode][1], 0, 2);
        EXPECT_SHAPE(blocks[mode][2], 0);
        EXPECT_VALUES(blocks[mode][3], 0, 0);
    }
}

// The gradient of each row of `batch`, through a checkpoint and with noise of its own.
static frit_tensor noisy_row_gradients(frit_tensor batch) {
    frit_tensor row = frit_vmap_input(batch, 0);
    frit_tensor x = frit_input(row);
    frit_tensor y = frit_mul(frit_square(x), frit_add(frit_rand_like(x), frit_scalar(1)));
    frit_checkpoint(&y, 1, &x, 1, &y);
    y = frit_div(grad_of(total(y), row), times(2, row));
    frit_vmap_options options = {.randomness = FRIT_RANDOMNESS_DIFFERENT};
    frit_vmap(&y, 1, &row, 1, &batch, &options, &y);
    return y;
}

MODES_TEST(nesting, a_compiled_transform_matches_the_recorded_one) {
    frit_scope trace = frit_trace_begin();
    frit_named input = {"batch", frit_input(frit_zeros(FRIT_DIMS(3, 4), FRIT_F64))};
    frit_function *f;
    EXPECT_OK(
        frit_compile(&input, 1, &(frit_named){"noise", noisy_row_gradients(input.tensor)}, 1, &f));
    frit_scope_end(trace);
    frit_tensor batch = sample(FRIT_DIMS(3, 4), 1, 2);
    frit_tensor called;
    frit_manual_seed(5);
    EXPECT_OK(frit_call(f, &batch, 1, &called, 1));
    frit_function_free(f);
    frit_manual_seed(5);
    EXPECT_SAME(called, noisy_row_gradients(batch), 1e-12);
    EXPECT_VALUES(
        frit_all(frit_gt(frit_std(called, FRIT_DIMS(0), 0, false), frit_scalar(1e-3)), ALL, false),
        1);
}

TEST_IN(MODE_REFERENCE, nesting, third_derivatives_agree_in_every_order_of_modes) {
    frit_tensor x = frit_input(F64S(0.7));
    for (int modes = 0; modes < 8; modes++) {
        frit_tensor y = frit_mul(frit_sin(x), frit_exp(x));
        for (int order = 0; order < 3; order++)
            y = modes >> order & 1 ? grad_of(y, x) : tangent_of(y, x, F64S(1));
        EXPECT_NEAR(y, 2 * exp(0.7) * (cos(0.7) - sin(0.7)));
    }
}

TEST_IN(MODE_REFERENCE, nesting,
        an_inner_derivative_does_not_confuse_the_outer_input_with_its_own) {
    frit_tensor outer = frit_input(F64S(2));
    frit_tensor inner = frit_input(outer);
    frit_tensor slope = grad_of(frit_mul(outer, frit_square(inner)), inner);
    EXPECT_NEAR(slope, 8);
    EXPECT_NEAR(grad_of(frit_mul(outer, slope), outer), 24);
}

TEST_IN(MODE_REFERENCE, nesting, a_derivative_taken_through_an_input_still_depends_on_it) {
    frit_tensor outer = frit_input(F64S(2));
    frit_tensor inner = frit_input(outer);
    frit_tensor slope = grad_of(frit_mul(outer, frit_square(inner)), outer);
    EXPECT_NEAR(slope, 12);
    EXPECT_NEAR(grad_of(slope, inner), 8);
}

TEST_IN(MODE_REFERENCE, nesting, vmap_of_grad_gives_each_example_its_gradient) {
    frit_tensor weights = sample(FRIT_DIMS(3, 4), -1, 1);
    frit_tensor batches[] = {sample(FRIT_DIMS(5, 3), -1, 1),
                             frit_from_data((int64_t[]){0, 3, 1, 1, 2}, FRIT_DIMS(5), FRIT_I64)};
    frit_tensor example[] = {frit_vmap_input(batches[0], 0), frit_vmap_input(batches[1], 0)};
    frit_tensor w = frit_input(weights);
    frit_tensor gradient =
        grad_of(frit_cross_entropy(frit_matmul(example[0], w), example[1], NULL), w);
    EXPECT_OK(frit_realize(gradient));
    EXPECT_OK(frit_vmap(&gradient, 1, example, 2, batches, NULL, &gradient));
    for (int e = 0; e < 5; e++) {
        frit_tensor logits = frit_matmul(frit_select(batches[0], 0, e), w);
        EXPECT_SAME(frit_select(gradient, 0, e),
                    grad_of(frit_cross_entropy(logits, frit_select(batches[1], 0, e), NULL), w),
                    1e-11);
    }
}

TEST_IN(MODE_REFERENCE, vmap, nests_and_reads_the_outer_example) {
    frit_tensor rows = F64S(1, 2);
    frit_tensor columns = F64S(10, 20, 30);
    frit_tensor row = frit_vmap_input(rows, 0);
    frit_tensor column = frit_vmap_input(columns, 0);
    frit_tensor table = mapped(mapped(frit_mul(row, column), column, columns), row, rows);
    EXPECT_SAME(table, frit_outer(rows, columns), 1e-11);
}

TEST_IN(MODE_REFERENCE, vmap, follows_what_has_no_derivative) {
    frit_tensor batch = frit_reshape(F64S(1, 5, 7, 2), FRIT_DIMS(2, 2));
    frit_tensor x = frit_vmap_input(batch, 0);
    frit_set_grad_enabled(false);
    frit_tensor y = frit_add(frit_detach(x), frit_argmax(x, ALL, false));
    EXPECT_OK(frit_realize(y));
    EXPECT_NEAR(mapped(y, x, batch), 2, 6, 7, 2);
}

TEST_IN(MODE_REFERENCE, vmap, a_value_that_differs_between_examples_cannot_be_read) {
    frit_tensor batch = F64S(3, 0);
    frit_tensor x = frit_vmap_input(batch, 0);
    frit_tensor y = frit_exp(frit_detach(x));
    double number;
    EXPECT_REFUSED(frit_item(y, &number), "inside vmap");
    EXPECT_REFUSED(frit_read(frit_gt(y, x), &number, 1, FRIT_F64), "inside vmap");
    EXPECT_REFUSED(frit_check(frit_nonzero(frit_unsqueeze(x, 0))), "inside vmap");
    EXPECT_VALUES(frit_input(total(batch)), 3);
    EXPECT_NEAR(mapped(y, x, batch), exp(3), 1);
}

TEST_IN(MODE_REFERENCE, vmap, moves_axes_and_repeats_what_is_not_batched) {
    frit_tensor batch = sample(FRIT_DIMS(2, 3, 4), -1, 1);
    frit_tensor x = frit_vmap_input(batch, 1);
    frit_tensor y[] = {frit_exp(x), F64S(1, 2)};
    frit_vmap_options options = {.in_dims = (int[]){1}, .out_dims = (int[]){-1, 1}};
    EXPECT_OK(frit_vmap(y, 2, &x, 1, &batch, &options, y));
    EXPECT_SAME(y[0], frit_exp(frit_transpose(batch, 1, 2)), 1e-11);
    EXPECT_NEAR(y[1], 1, 1, 1, 2, 2, 2);
}

TEST_IN(MODE_REFERENCE, vmap, maps_an_empty_batch) {
    frit_tensor batch = frit_zeros(FRIT_DIMS(0, 3), FRIT_F64);
    frit_tensor x = frit_vmap_input(batch, 0);
    EXPECT_SAME(mapped(frit_softmax(x, 0), x, batch), batch, 1e-11);
}

TEST_IN(MODE_REFERENCE, vmap, draws_inside_are_refused_shared_or_separate_as_asked) {
    frit_tensor batch = frit_zeros(FRIT_DIMS(2, 8), FRIT_F64);
    frit_tensor before = frit_rand(FRIT_DIMS(8), FRIT_F64);
    frit_tensor x = frit_vmap_input(batch, 0);
    frit_tensor y = frit_add(x, frit_rand(FRIT_DIMS(8), FRIT_F64));
    EXPECT_OK(frit_realize(y));
    EXPECT_REFUSED(frit_check(mapped(y, x, batch)), "randomness");
    EXPECT_SAME(mapped(frit_add(x, before), x, batch), frit_add(batch, before), 1e-11);
    frit_tensor same, different;
    EXPECT_OK(frit_vmap(&y, 1, &x, 1, &batch,
                        &(frit_vmap_options){.randomness = FRIT_RANDOMNESS_SAME}, &same));
    EXPECT_OK(frit_vmap(&y, 1, &x, 1, &batch,
                        &(frit_vmap_options){.randomness = FRIT_RANDOMNESS_DIFFERENT}, &different));
    EXPECT_SAME(same, frit_add(batch, y), 1e-11);
    EXPECT_NEAR(total(frit_eq(frit_select(different, 0, 0), frit_select(different, 0, 1))), 0);
}

TEST_IN(MODE_REFERENCE, vmap, batches_that_do_not_fit_are_named) {
    frit_tensor x[] = {frit_input(F64S(1, 2)), frit_input(F64S(3))};
    frit_tensor y = frit_add(x[0], x[1]);
    frit_tensor wide = sample(FRIT_DIMS(3, 2), 0, 1);
    frit_tensor found;
    EXPECT_REFUSED(frit_vmap(&y, 1, x, 2, LIST(wide, sample(FRIT_DIMS(4, 1), 0, 1)), NULL, &found),
                   "batch 1 has 4 examples, but batch 0 has 3");
    EXPECT_REFUSED(frit_vmap(&y, 1, x, 2, LIST(wide, wide), NULL, &found), "batch 1 is f64[3, 2]");
    EXPECT_REFUSED(frit_check(mapped(y, frit_variable(x[0]), wide)), "is a variable");
    EXPECT_REFUSED(frit_vmap(&y, 1, x, 0, x, NULL, &found), "must be a batch");
    EXPECT_REFUSED(frit_check(frit_vmap_input(total(wide), 0)), "rank 0");
    cr_expect_eq(frit_check(frit_vmap_input(wide, 2)), FRIT_ERROR_INDEX);
}
