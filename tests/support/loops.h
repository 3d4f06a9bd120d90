// A function with every kind of control flow, for the tests of exports.
#pragma once

#include "tests/support/modes.h"

// In each step, adds noise to x, halves it until its mean is small, and then flips it or takes its
// sine. The gradient is that of the last x's sum.
static inline frit_function *compile_noisy_loop(int64_t length, int64_t steps) {
    frit_scope trace = frit_trace_begin();
    frit_named in = {"x", frit_input(frit_zeros(FRIT_DIMS(length), FRIT_F64))};
    frit_named out[] = {{"last", FRIT_UNDEFINED}, {"gradient", FRIT_UNDEFINED}};
    frit_scope scan = frit_body_begin();
    frit_tensor x = frit_body_input(in.tensor);
    x = frit_add(frit_mul(x, frit_scalar(2)), frit_rand_like(x));

    frit_scope loop = frit_body_begin();
    x = frit_body_input(x);
    frit_tensor large = frit_gt(frit_mean(x, FRIT_NO_DIMS, false), frit_scalar(1));
    frit_while_loop(loop, large, (frit_tensor[]){frit_mul(x, frit_scalar(0.5))}, 1, 8, &x);

    frit_scope branch = frit_body_begin();
    frit_tensor flipped = frit_flip(x, FRIT_DIMS(0)), bent = frit_sin(x);
    frit_cond(branch, frit_gt(frit_select(x, 0, 0), frit_scalar(0.7)), &flipped, &bent, 1, &x);

    frit_scan(scan, &x, 1, steps, false, &out[0].tensor);
    frit_grad(frit_sum(out[0].tensor, FRIT_NO_DIMS, false), &in.tensor, 1, &out[1].tensor);
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&in, 1, out, 2, &f));
    frit_scope_end(trace);
    return f;
}
