// Tables of small examples. A table is realized at once, so that one compiler run serves it all.
#pragma once

#include "tests/support/modes.h"

typedef struct example {
    source_line where;
    frit_tensor got;
    double tolerance;
    const double *expected;
    int64_t count;
} example;

#define IS(t, ...) ((example){HERE, (t), 0, NUMBERS(__VA_ARGS__)})
#define NEAR(t, ...) ((example){HERE, (t), 2e-6, NUMBERS(__VA_ARGS__)})

static inline void expect_examples(const example *table, int count) {
    frit_tensor all[64];
    cr_assert_leq(count, 64);
    for (int i = 0; i < count; i++) {
        all[i] = table[i].got;
        expect_status(table[i].where, frit_check(all[i]), FRIT_OK, "");
    }
    EXPECT_OK(frit_realize_all(all, count));
    for (const example *e = table; e < table + count; e++)
        expect_values(e->where, e->got, e->tolerance, e->expected, e->count);
}
#define EXPECT_ALL(table) expect_examples((table), (int)(sizeof(table) / sizeof(example)))

// Eager mode would compile every operation of a table apart, so few tables run in it.
#define LAZY_TEST(suite, name) TEST_IN(MODE_REFERENCE | MODE_FUSED, suite, name)
// For what is decided while recording.
#define RECORDING_TEST(suite, name) TEST_IN(MODE_REFERENCE, suite, name)
#define EXPECT_REFUSED(t, words) EXPECT_ERROR((t), FRIT_ERROR_ARGUMENT, (words))
#define EXPECT_DTYPE(t, dtype) cr_expect_str_eq(frit_dtype_name(frit_dtype_of(t)), (dtype))

#define BOOLS(...) VECTOR(FRIT_BOOL, __VA_ARGS__)
#define SHAPED(t, ...) frit_view((t), FRIT_DIMS(__VA_ARGS__))
#define COUNTING(...) counting(FRIT_DIMS(__VA_ARGS__), FRIT_F32)
#define ALL FRIT_NO_DIMS
#define NONE FRIT_UNDEFINED

// The gradient of the sum of `y`.
static inline frit_tensor slope(frit_tensor y, frit_tensor x) {
    frit_tensor gradient;
    frit_grad(frit_sum(y, ALL, false), &x, 1, &gradient);
    return gradient;
}
