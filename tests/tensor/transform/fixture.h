// What the tests of transforms share: a scope, short constructors, and comparisons.
#pragma once

#include <criterion/criterion.h>
#include <frit/frit.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ALL FRIT_NO_DIMS
#define DOUBLES(...)                                                                               \
    (const double[]){__VA_ARGS__}, (int)(sizeof((double[]){__VA_ARGS__}) / sizeof(double))
#define VECTOR(...) vector_of(DOUBLES(__VA_ARGS__))
#define LIST(...) ((frit_tensor[]){__VA_ARGS__})
#define OK(call) cr_assert_eq((call), FRIT_OK, "%s", frit_last_error())
#define EXPECT_VALUES(t, ...) expect_values((t), DOUBLES(__VA_ARGS__), __LINE__)
#define EXPECT_CLOSE(found, expected) expect_close((found), (expected), 1e-11, #found)
#define EXPECT_FAILURE(call, words)                                                                \
    do {                                                                                           \
        cr_expect_neq((call), FRIT_OK, "%s succeeded", #call);                                     \
        cr_expect(strstr(frit_last_error(), (words)), "the error is: %s", frit_last_error());      \
    } while (0)

static frit_scope test_scope;

static inline void open_scope(void) { test_scope = frit_scope_begin(); }
static inline void close_scope(void) { frit_scope_end(test_scope); }

// For tests of logic that no device changes, which would spend their time compiling.
static inline void open_reference_scope(void) {
    open_scope();
    frit_set_device((frit_device){FRIT_REFERENCE, -1});
}

static inline frit_tensor vector_of(const double *values, int count) {
    return frit_from_data(values, FRIT_DIMS(count), FRIT_F64);
}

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

static inline double *values_of(frit_tensor t, const char *what) {
    double *values = calloc((size_t)frit_numel(t) + 1, sizeof *values);
    cr_assert_eq(frit_read(t, values, frit_numel(t), FRIT_F64), FRIT_OK, "%s: %s", what,
                 frit_last_error());
    return values;
}

static inline void expect_values(frit_tensor t, const double *expected, int count, int line) {
    double *found = values_of(t, "reading");
    cr_assert_eq(frit_numel(t), count, "line %d: %lld elements", line, (long long)frit_numel(t));
    for (int i = 0; i < count; i++)
        cr_expect(found[i] == expected[i] || fabs(found[i] - expected[i]) < 1e-12,
                  "line %d: element %d is %g, not %g", line, i, found[i], expected[i]);
    free(found);
}

static inline void expect_close(frit_tensor found, frit_tensor expected, double tolerance,
                                const char *what) {
    double *a = values_of(found, what);
    double *b = values_of(expected, what);
    frit_dims left = frit_sizes(found);
    frit_dims right = frit_sizes(expected);
    cr_assert(left.count == right.count && !memcmp(left.at, right.at, sizeof *left.at * left.count),
              "%s: the shapes differ", what);
    int64_t count = frit_numel(found);
    int64_t i = 0;
    while (i < count && fabs(a[i] - b[i]) <= tolerance * (1 + fabs(b[i])))
        i++;
    cr_expect_eq(i, count, "%s: element %lld is %.17g, not %.17g", what, (long long)i, a[i], b[i]);
    free(a);
    free(b);
}
