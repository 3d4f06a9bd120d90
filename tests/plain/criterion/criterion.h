// The little of Criterion that the threading tests use, for builds with ThreadSanitizer. Criterion
// itself cannot start there: it maps memory at addresses that the sanitizer has reserved.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct plain_suite {
    void (*init)(void);
    unsigned timeout; // seconds, or 0 for none
} plain_suite;

typedef struct plain_test {
    const char *name;
    void (*body)(void);
    const plain_suite *suite;
    bool disabled;
} plain_test;

void plain_add_test(plain_test test);
// Prints where a check failed and, if it is `fatal`, ends the test. The format may be empty.
void plain_fail(bool fatal, const char *file, int line, const char *format, ...);

#define TestSuite(suite, ...) static plain_suite suite##_suite = {__VA_ARGS__}
#define Test(suite, name, ...)                                                                     \
    static plain_suite suite##_suite;                                                              \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void suite##_##name##_add(void) {                          \
        plain_add_test(                                                                            \
            (plain_test){#suite "::" #name, suite##_##name, &suite##_suite, __VA_ARGS__});         \
    }                                                                                              \
    static void suite##_##name(void)

#define PLAIN_CHECK(fatal, condition, ...)                                                         \
    ((condition) ? (void)0 : plain_fail((fatal), __FILE__, __LINE__, "" __VA_ARGS__))
#define cr_assert(condition, ...) PLAIN_CHECK(true, condition, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) PLAIN_CHECK(true, (a) == (b), __VA_ARGS__)
#define cr_assert_null(pointer, ...) PLAIN_CHECK(true, !(pointer), __VA_ARGS__)
#define cr_assert_not_null(pointer, ...) PLAIN_CHECK(true, (pointer) != NULL, __VA_ARGS__)
#define cr_expect(condition, ...) PLAIN_CHECK(false, condition, __VA_ARGS__)
#define cr_expect_eq(a, b, ...) PLAIN_CHECK(false, (a) == (b), __VA_ARGS__)
#define cr_expect_leq(a, b, ...) PLAIN_CHECK(false, (a) <= (b), __VA_ARGS__)
