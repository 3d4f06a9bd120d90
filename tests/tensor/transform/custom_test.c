// Custom derivatives and checkpoints.
#include "fixture.h"

// Rounds, but has the derivative of the identity.
static frit_tensor straight_through(frit_tensor t) {
    frit_tensor x = frit_input(t);
    frit_tensor seed = frit_input(t);
    frit_tensor y = frit_round(x);
    frit_custom_jvp(&y, 1, &x, 1, &seed, &seed, &y);
    return y;
}

// The identity, with its gradient held between -1 and 1.
static frit_tensor clip_gradient(frit_tensor t) {
    frit_tensor x = frit_input(t);
    frit_tensor seed = frit_input(t);
    frit_tensor clipped = frit_clamp(seed, frit_scalar(-1), frit_scalar(1));
    frit_custom_vjp(&x, 1, &x, 1, &seed, &clipped, &x);
    return x;
}

TEST_IN(MODE_REFERENCE, custom, a_forward_rule_replaces_the_derivative_in_both_modes) {
    frit_tensor x = frit_variable(F64S(1.2, 2.7));
    frit_tensor y = frit_square(straight_through(x));
    EXPECT_NEAR(y, 1, 9);
    EXPECT_NEAR(grad_of(total(y), x), 2, 6);
    EXPECT_NEAR(tangent_of(y, x, F64S(1, 10)), 2, 60);
    EXPECT_NEAR(grad_of(total(grad_of(total(y), x)), x), 2, 2);
}

TEST_IN(MODE_REFERENCE, custom, a_reverse_rule_need_not_be_linear_but_then_serves_one_mode) {
    frit_tensor x = frit_variable(F64S(0.25, 3, -4));
    frit_tensor y = frit_square(clip_gradient(x));
    EXPECT_NEAR(grad_of(total(y), x), 0.5, 1, -1);
    EXPECT_REFUSED(frit_check(tangent_of(y, x, x)), "not linear");
}

TEST_IN(MODE_REFERENCE, custom, a_rule_survives_vmap) {
    frit_tensor batch = frit_variable(F64S(0.25, 3, -4));
    frit_tensor x = frit_vmap_input(batch, 0);
    EXPECT_NEAR(grad_of(total(mapped(frit_square(clip_gradient(x)), x, batch)), batch), 0.5, 1, -1);
}

TEST_IN(MODE_REFERENCE, custom, rules_that_do_not_fit_are_refused) {
    frit_tensor x = frit_input(F64S(1, 2));
    frit_tensor seed = frit_input(F64S(1, 2));
    frit_tensor y = frit_exp(x);
    frit_tensor found;
    EXPECT_REFUSED(frit_custom_jvp(&y, 1, &x, 1, &seed, LIST(total(seed)), &found),
                   "derivative 0 is f64[]");
    EXPECT_REFUSED(frit_custom_vjp(&y, 1, &x, 1, LIST(frit_input(F64S(1))), &y, &found),
                   "seed 0 is f64[1]");
    EXPECT_REFUSED(frit_custom_jvp(&y, 1, &x, 1, &y, &y, &found), "seed 0 is not from frit_input");
    EXPECT_REFUSED(frit_custom_jvp(LIST(frit_add(x, seed)), 1, &x, 1, &seed, &seed, &found),
                   "depend on seed 0");
    frit_tensor scaled = frit_mul(x, frit_variable(F64S(3)));
    EXPECT_REFUSED(frit_custom_jvp(&scaled, 1, &x, 1, &seed, &seed, &found), "list it as an input");
}

TEST_IN(MODE_REFERENCE, custom, calls_nest_up_to_a_limit) {
    frit_tensor x = frit_input(F64S(2));
    frit_tensor y = x;
    for (int depth = 0; depth < 32; depth++)
        EXPECT_OK(frit_checkpoint(LIST(frit_add(y, x)), 1, &x, 1, &y));
    EXPECT_NEAR(grad_of(y, x), 33);
    cr_expect_eq(frit_checkpoint(&y, 1, &x, 1, &y), FRIT_ERROR_LIMIT);
}

MODES_TEST(checkpoint, recomputes_with_the_same_random_draws) {
    frit_tensor x = frit_variable(frit_ones(FRIT_DIMS(64), FRIT_F64));
    frit_tensor inner = frit_input(x);
    frit_tensor y = frit_square(frit_dropout(inner, 0.5, true));
    EXPECT_OK(frit_checkpoint(&y, 1, &inner, 1, &y));
    EXPECT_OK(frit_realize(y));
    EXPECT_SAME(grad_of(total(y), x), times(2, y), 0);
}

enum { BLOCKS = 5, LAYERS = 4, ROWS = 4096, WIDTH = 16 };

// The gradient of a deep network's weights, and the most memory that it took.
static frit_tensor deep_gradient(frit_tensor h, frit_tensor weights, bool checkpointed,
                                 int64_t *peak) {
    frit_scope scope = frit_scope_begin();
    for (int block = 0; block < BLOCKS; block++) {
        frit_tensor x = h = frit_input(h);
        for (int layer = 0; layer < LAYERS; layer++)
            h = frit_tanh(frit_matmul(h, weights));
        if (checkpointed)
            EXPECT_OK(frit_checkpoint(&h, 1, &x, 1, &h));
    }
    frit_tensor gradient = frit_keep(frit_detach(grad_of(total(h), weights)));
    frit_scope_end(scope);
    frit_reset_counters();
    EXPECT_OK(frit_realize(gradient));
    *peak = frit_counter_value(FRIT_COUNTER_PEAK_BYTES);
    return gradient;
}

TEST_IN(MODE_FUSED, checkpoint, gives_the_same_gradient_in_less_memory) {
    frit_tensor x = sample(FRIT_DIMS(ROWS, WIDTH), -1, 1);
    frit_tensor weights = frit_variable(sample(FRIT_DIMS(WIDTH, WIDTH), -0.5, 0.5));
    int64_t lean, plain;
    frit_tensor recomputed = deep_gradient(x, weights, true, &lean);
    frit_tensor stored = deep_gradient(x, weights, false, &plain);
    EXPECT_SAME(recomputed, stored, 1e-9);
    if (frit_get_device().type != FRIT_REFERENCE)
        cr_expect_lt(lean, plain * 6 / 10, "%lld bytes against %lld", (long long)lean,
                     (long long)plain);
}
