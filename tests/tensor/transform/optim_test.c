// The optimisers, against their formulas in plain C.
#include "fixture.h"

static frit_tensor quartic_gradient(frit_tensor p) {
    return grad_of(total(frit_square(frit_square(p))), p);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, optim, sgd_follows_its_formula) {
    for (int nesterov = 0; nesterov < 2; nesterov++) {
        frit_tensor p = frit_variable(F64S(0.8));
        frit_tensor velocity = frit_zeros_like(p);
        frit_sgd_options options = {.momentum = 0.9, .weight_decay = 0.1, .nesterov = nesterov};
        double x = 0.8, v = 0;
        for (int step = 0; step < 4; step++) {
            frit_sgd_(p, quartic_gradient(p), velocity, frit_scalar(0.05), &options);
            double g = 4 * x * x * x + 0.1 * x;
            v = 0.9 * v + g;
            x -= 0.05 * (nesterov ? g + 0.9 * v : v);
            EXPECT_NEAR(p, x);
        }
        cr_expect(frit_is_grad_enabled() && frit_is_variable(p) && !frit_requires_grad(velocity));
    }
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, optim, a_compiled_adamw_step_follows_a_schedule) {
    frit_tensor p = frit_variable(F64S(0.8));
    frit_tensor state[] = {frit_zeros_like(p), frit_zeros_like(p), frit_zeros(ALL, FRIT_I64)};
    frit_scope trace = frit_trace_begin();
    frit_named rate = {"rate", frit_input(F64S(0))};
    frit_add_(state[2], frit_scalar_int(1));
    frit_adamw_(
        p, quartic_gradient(p), state[0], state[1], state[2], rate.tensor,
        &(frit_adamw_options){.beta1 = 0.9, .beta2 = 0.95, .eps = 1e-8, .weight_decay = 0.1});
    frit_function *step;
    EXPECT_OK(frit_compile(&rate, 1, NULL, 0, &step));
    frit_scope_end(trace);

    double x = 0.8, m = 0, v = 0;
    for (int t = 1; t <= 5; t++) {
        double lr = 0.1 / t;
        EXPECT_OK(frit_call(step, LIST(F64S(lr)), 1, NULL, 0));
        double g = 4 * x * x * x;
        m = 0.9 * m + 0.1 * g;
        v = 0.95 * v + 0.05 * g * g;
        x = x * (1 - lr * 0.1) - lr * m / (1 - pow(0.9, t)) / (sqrt(v / (1 - pow(0.95, t))) + 1e-8);
        EXPECT_NEAR(p, x);
    }
    frit_function_free(step);
}

TEST_IN(MODE_REFERENCE | MODE_FUSED, optim, a_missing_gradient_or_a_bad_argument_changes_nothing) {
    frit_tensor p = frit_variable(F64S(1, 2));
    frit_tensor m = F64S(0, 0);
    frit_tensor one = frit_scalar(1);
    EXPECT_OK(frit_check(frit_adamw_(p, FRIT_UNDEFINED, m, m, one, one, NULL)));
    EXPECT_REFUSED(frit_check(frit_adamw_(p, p, m, F64S(0), one, one, NULL)),
                   "frit_adamw_: the second moment is f64[1], but the parameter is f64[2]");
    EXPECT_REFUSED(frit_check(frit_adamw_(p, p, m, m, one, one, &(frit_adamw_options){.beta1 = 1})),
                   "betas");
    EXPECT_REFUSED(frit_check(frit_sgd_(p, p, m, m, NULL)), "learning rate must have one element");
    EXPECT_REFUSED(
        frit_check(frit_sgd_(p, p, FRIT_UNDEFINED, one, &(frit_sgd_options){.momentum = 0.5})),
        "velocity is undefined");
    cr_expect(frit_is_grad_enabled());
    EXPECT_NEAR(p, 1, 2);
    EXPECT_NEAR(m, 0, 0);
}

TEST_IN(MODE_REFERENCE, optim, adamw_takes_zeros_as_given_and_defaults_to_pytorchs_settings) {
    frit_tensor p[] = {F64S(1), F64S(1)};
    frit_adamw_options options = frit_adamw_defaults();
    options.beta1 = options.beta2 = options.weight_decay = 0;
    frit_tensor rate = frit_scalar(0.5), step = frit_scalar(1);
    frit_adamw_(p[0], F64S(2), F64S(7), F64S(7), step, rate, &options);
    frit_adamw_(p[1], F64S(2), F64S(0), F64S(0), step, rate, NULL);
    EXPECT_CLOSE(p[0], 1e-8, 0.5);
    EXPECT_CLOSE(p[1], 1e-8, 0.495);
    options = (frit_adamw_options){.weight_decay = 0.1};
    EXPECT_REFUSED(frit_check(frit_adamw_(p[0], p[0], F64S(0), F64S(0), step, rate, &options)),
                   "eps must be positive");
}

TEST_IN(MODE_REFERENCE, optim, state_made_in_a_trace_cannot_serve_a_lasting_parameter) {
    frit_tensor w = F64S(1);
    frit_tensor rate = frit_scalar(0.1);
    frit_sgd_options options = {.momentum = 0.9};
    frit_scope trace = frit_trace_begin();
    frit_tensor velocity = frit_zeros(FRIT_DIMS(1), FRIT_F64);
    EXPECT_OK(frit_check(frit_sgd_(frit_clone(w), w, velocity, rate, &options)));
    EXPECT_OK(frit_check(frit_sgd_(w, w, frit_input(w), rate, &options)));
    EXPECT_ERROR(frit_sgd_(w, w, velocity, rate, &options), FRIT_ERROR_ARGUMENT, "make it before");
    EXPECT_OK(frit_scope_end(trace));
}
