// For tests that build graphs.
#pragma once

#include "ir/graph/build.h"

#include <criterion/criterion.h>

#define TYPE(dtype, ...)                                                                           \
    (&(type){                                                                                      \
        FRIT_##dtype, (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define SCALAR_TYPE(d) (&(type){.dtype = FRIT_##d})

// A test whose body runs inside arena_try, with an empty graph `g`, and must not fail out of it.
#define GRAPH_TEST(suite, name)                                                                    \
    static void suite##_##name##_body(graph *g);                                                   \
    static void suite##_##name##_work(arena *a, void *context) {                                   \
        (void)context;                                                                             \
        suite##_##name##_body(graph_new(a));                                                       \
    }                                                                                              \
    Test(suite, name) {                                                                            \
        arena a = {0};                                                                             \
        cr_expect_eq(arena_try(&a, suite##_##name##_work, NULL), FRIT_OK, "%s", error_message());  \
        arena_free(&a);                                                                            \
    }                                                                                              \
    static void suite##_##name##_body(graph *g)

static inline const char *graph_text(const graph *g) {
    text out = {.arena = g->arena};
    graph_print(&out, g);
    return text_string(&out);
}
