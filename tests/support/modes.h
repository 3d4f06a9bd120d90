// Tests of the public API. A result must not depend on how it was computed, so a test's body runs
// on the reference device, fused and eagerly, each time in a scope of its own:
//
//     MODES_TEST(view, transpose_swaps_rows_and_columns) {
//         frit_tensor x = frit_view(F32S(1, 2, 3, 4), FRIT_DIMS(2, 2));
//         EXPECT_VALUES(frit_transpose(x, 0, 1), 1, 3, 2, 4);
//     }
//
// Fused and eager runs use the device that FRIT_DEVICE names, so the same tests check a GPU. With
// FRIT_DEVICE=reference nothing is compiled.
#pragma once

#include <criterion/criterion.h>
#include <frit/frit.h>
#include <math.h>

enum { MODE_REFERENCE = 1, MODE_FUSED = 2, MODE_EAGER = 4, MODE_ALL = 7 };

void run_in_modes(int modes, void (*body)(void));
// The mode that is running now.
int test_mode(void);

#define TEST_IN(modes, suite, name)                                                                \
    static void suite##_##name##_body(void);                                                       \
    Test(suite, name) { run_in_modes((modes), suite##_##name##_body); }                            \
    static void suite##_##name##_body(void)
#define MODES_TEST(suite, name) TEST_IN(MODE_ALL, suite, name)

#define NUMBERS(...)                                                                               \
    (const double[]){__VA_ARGS__}, (int64_t)(sizeof((double[]){__VA_ARGS__}) / sizeof(double))

// A realized vector of these numbers, made without a kernel.
frit_tensor vector_of(frit_dtype dtype, const double *numbers, int64_t count);
#define VECTOR(dtype, ...) vector_of((dtype), NUMBERS(__VA_ARGS__))
#define F32S(...) VECTOR(FRIT_F32, __VA_ARGS__)
#define F64S(...) VECTOR(FRIT_F64, __VA_ARGS__)
#define I32S(...) VECTOR(FRIT_I32, __VA_ARGS__)
#define I64S(...) VECTOR(FRIT_I64, __VA_ARGS__)
// A realized tensor that holds 0, 1, 2, ... in row-major order.
frit_tensor counting(frit_dims shape, frit_dtype dtype);

typedef struct source_line {
    const char *file;
    int line;
} source_line;
#define HERE ((source_line){__FILE__, __LINE__})

// Within `tolerance` times the larger of 1 and the expected magnitude. NaN equals NaN, and with no
// tolerance the signs of zeros must agree too.
void expect_values(source_line where, frit_tensor t, double tolerance, const double *expected,
                   int64_t count);
void expect_same(source_line where, frit_tensor t, frit_tensor expected, double tolerance);
void expect_dims(source_line where, frit_dims dims, frit_dims expected);
void expect_status(source_line where, frit_status status, frit_status expected, const char *words);

#define EXPECT_VALUES(t, ...) expect_values(HERE, (t), 0, NUMBERS(__VA_ARGS__))
#define EXPECT_CLOSE(t, tolerance, ...) expect_values(HERE, (t), (tolerance), NUMBERS(__VA_ARGS__))
// Equal shapes, dtypes and elements.
#define EXPECT_SAME(t, expected, tolerance) expect_same(HERE, (t), (expected), (tolerance))
#define EXPECT_DIMS(dims, ...) expect_dims(HERE, (dims), FRIT_DIMS(__VA_ARGS__))
#define EXPECT_SHAPE(t, ...) EXPECT_DIMS(frit_sizes(t), __VA_ARGS__)
#define EXPECT_OK(call) expect_status(HERE, (call), FRIT_OK, "")
// The call fails with `status`, and its description contains `words`.
#define EXPECT_FAILURE(call, status, words) expect_status(HERE, (call), (status), (words))
// Making or realizing `t` does.
#define EXPECT_ERROR(t, status, words) EXPECT_FAILURE(frit_realize(t), (status), (words))
