// Runs test bodies in each mode, and compares tensors on the host.
#include "tests/support/modes.h"

#include "ir/graph/type.h"

#include <stdlib.h>
#include <string.h>

static int mode = MODE_FUSED;

int test_mode(void) { return mode; }

static const char *mode_name(void) {
    return mode == MODE_REFERENCE ? "reference" : mode == MODE_FUSED ? "fused" : "eager";
}

#define ASSERT_AT(where, condition, format, ...)                                                   \
    cr_assert((condition), "%s:%d, %s: " format, (where).file, (where).line, mode_name(),          \
              __VA_ARGS__)

void run_in_modes(int modes, void (*body)(void)) {
    for (mode = MODE_REFERENCE; mode <= MODE_EAGER; mode *= 2) {
        if (!(modes & mode))
            continue;
        frit_scope scope = frit_scope_begin();
        frit_set_eager(mode == MODE_EAGER);
        if (mode == MODE_REFERENCE)
            EXPECT_OK(frit_set_device((frit_device){FRIT_REFERENCE, -1}));
        body();
        EXPECT_OK(frit_scope_end(scope));
    }
}

static void *room_for(int64_t count) {
    void *room = calloc((size_t)count + 1, sizeof(double));
    cr_assert_not_null(room);
    return room;
}

static frit_tensor tensor_of_numbers(frit_dims shape, frit_dtype dtype, const double *numbers,
                                     int64_t count) {
    char *data = room_for(count);
    for (int64_t i = 0; i < count; i++) {
        scalar number = {.f = numbers ? numbers[i] : (double)i};
        scalar_store(dtype, data + i * dtype_size(dtype), scalar_cast(number, FRIT_F64, dtype));
    }
    frit_tensor t = frit_from_data(data, shape, dtype);
    free(data);
    return t;
}

frit_tensor vector_of(frit_dtype dtype, const double *numbers, int64_t count) {
    return tensor_of_numbers(FRIT_DIMS(count), dtype, numbers, count);
}

frit_tensor counting(frit_dims shape, frit_dtype dtype) {
    int64_t count = 1;
    for (int i = 0; i < shape.count; i++)
        count *= shape.at[i];
    return tensor_of_numbers(shape, dtype, NULL, count);
}

static bool agrees(double got, double expected, double tolerance) {
    if (isnan(got) || isnan(expected))
        return isnan(got) && isnan(expected);
    if (tolerance == 0 || isinf(expected))
        return got == expected && !signbit(got) == !signbit(expected);
    return fabs(got - expected) <= tolerance * fmax(1, fabs(expected));
}

static double *elements(source_line where, frit_tensor t, int64_t count) {
    double *numbers = room_for(count);
    expect_status(where, frit_read(t, numbers, count, FRIT_F64), FRIT_OK, "");
    return numbers;
}

void expect_values(source_line where, frit_tensor t, double tolerance, const double *expected,
                   int64_t count) {
    double *got = elements(where, t, count);
    for (int64_t i = 0; i < count; i++)
        if (!agrees(got[i], expected[i], tolerance))
            ASSERT_AT(where, false, "element %lld is %.17g, expected %.17g", (long long)i, got[i],
                      expected[i]);
    free(got);
}

void expect_same(source_line where, frit_tensor t, frit_tensor expected, double tolerance) {
    expect_status(where, frit_realize_all((frit_tensor[]){t, expected}, 2), FRIT_OK, "");
    expect_dims(where, frit_sizes(t), frit_sizes(expected));
    ASSERT_AT(where, frit_dtype_of(t) == frit_dtype_of(expected), "the dtype is %s, expected %s",
              frit_dtype_name(frit_dtype_of(t)), frit_dtype_name(frit_dtype_of(expected)));
    double *numbers = elements(where, expected, frit_numel(expected));
    expect_values(where, t, tolerance, numbers, frit_numel(expected));
    free(numbers);
}

void expect_dims(source_line where, frit_dims dims, frit_dims expected) {
    ASSERT_AT(where, dims.count == expected.count, "%d dimensions, expected %d (last error: %s)",
              dims.count, expected.count, frit_last_error());
    for (int i = 0; i < dims.count; i++)
        ASSERT_AT(where, dims.at[i] == expected.at[i], "item %d is %lld, expected %lld", i,
                  (long long)dims.at[i], (long long)expected.at[i]);
}

void expect_status(source_line where, frit_status status, frit_status expected, const char *words) {
    const char *message = status == FRIT_OK ? "" : frit_last_error();
    ASSERT_AT(where, status == expected && strstr(message, words),
              "got status %d \"%s\", expected %d with \"%s\"", status, message, expected, words);
}
