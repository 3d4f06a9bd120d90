// What the tests of transforms share: seeded samples, and transforms of one input and one output.
#pragma once

#include "tests/support/modes.h"

#include <stdlib.h>

#define ALL FRIT_NO_DIMS
#define LIST(...) ((frit_tensor[]){__VA_ARGS__})
#define EXPECT_NEAR(t, ...) EXPECT_CLOSE((t), 1e-12, __VA_ARGS__)
#define EXPECT_REFUSED(call, words) EXPECT_FAILURE((call), FRIT_ERROR_ARGUMENT, (words))

static inline frit_tensor total(frit_tensor t) { return frit_sum(t, ALL, false); }
static inline frit_tensor times(double k, frit_tensor t) { return frit_mul(t, frit_scalar(k)); }

// Uniform f64 values that are the same on every run.
static inline frit_tensor sample(frit_dims shape, double low, double high) {
    static uint64_t state = 7;
    int64_t count = 1;
    for (int a = 0; a < shape.count; a++)
        count *= shape.at[a];
    double *values = calloc((size_t)count + 1, sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = low + (high - low) * (double)(state >> 11) / 0x1p53;
    }
    frit_tensor t = frit_from_data(values, shape, FRIT_F64);
    free(values);
    return t;
}

static inline frit_tensor sample_like(frit_tensor t) { return sample(frit_sizes(t), -1, 1); }

// An error tensor if it fails.
static inline frit_tensor grad_of(frit_tensor loss, frit_tensor x) {
    frit_tensor gradient;
    frit_grad(loss, &x, 1, &gradient);
    return gradient;
}

static inline frit_tensor tangent_of(frit_tensor y, frit_tensor x, frit_tensor seed) {
    frit_tensor tangent;
    frit_jvp(&y, 1, &x, 1, &seed, &tangent);
    return tangent;
}

static inline frit_tensor mapped(frit_tensor y, frit_tensor x, frit_tensor batch) {
    frit_tensor stacked;
    frit_vmap(&y, 1, &x, 1, &batch, NULL, &stacked);
    return stacked;
}
