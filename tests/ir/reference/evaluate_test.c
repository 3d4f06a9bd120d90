// The evaluator judges everything else, so here it meets answers that were worked out by hand.
#include "ir/graph/callee.h"
#include "ir/reference/evaluate.h"
#include "tests/support/graphs.h"

#include <math.h>
#include <string.h>

#define LIST(...) (double[]){__VA_ARGS__}, (int)(sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static const void *params[16];

static ref input(graph *g, const type *t, const double *values, int count) {
    cr_assert_eq(count, type_count(t));
    char *data = arena_alloc(g->arena, (size_t)count, 8);
    for (int i = 0; i < count; i++)
        scalar_store(t->dtype, data + i * dtype_size(t->dtype),
                     scalar_cast((scalar){.f = values[i]}, FRIT_F64, t->dtype));
    params[g->params.count] = data;
    return graph_param(g, t, false);
}

static frit_status run(graph *g, ref r, void *output) {
    g->outputs.count = 0;
    graph_output(g, r);
    return evaluate_graph(g, params, &output);
}

static void expect_at(int line, graph *g, ref r, const double *values, int count) {
    double actual[32];
    cr_assert_eq(count, type_count(type_at(g, r)), "line %d", line);
    cr_assert_eq(run(g, g_cast(g, r, FRIT_F64), actual), FRIT_OK, "%s", error_message());
    for (int i = 0; i < count; i++)
        cr_expect(isnan(values[i])
                      ? isnan(actual[i])
                      : actual[i] == values[i] && !signbit(actual[i]) == !signbit(values[i]),
                  "line %d: element %d is %g, not %g", line, i, actual[i], values[i]);
}
#define EXPECT(r, ...) expect_at(__LINE__, g, (r), LIST(__VA_ARGS__))

GRAPH_TEST(evaluate, special_values_follow_each_rule) {
    ref x = input(g, TYPE(F32, 4), LIST(INFINITY, NAN, -3, -0.0));
    ref zero = g_number(g, TYPE(F32, 4), 0);
    EXPECT(g_binary(g, OP_MUL, x, zero), NAN, NAN, -0.0, -0.0);
    EXPECT(g_binary(g, OP_MAX, x, zero), INFINITY, NAN, 0, -0.0);
    EXPECT(g_binary(g, OP_MIN, zero, x), 0, NAN, -3, 0);
    EXPECT(g_binary(g, OP_NE, x, x), 0, 1, 0, 0);
    EXPECT(g_unary(g, OP_SIGMOID, g_binary(g, OP_DIV, x, zero)), 1, NAN, 0, NAN);
    EXPECT(g_unary(g, OP_ROUND, input(g, TYPE(F16, 3), LIST(0.5, 1.5, -2.5))), 0, 2, -2);
}

GRAPH_TEST(evaluate, integers_wrap_and_round_down) {
    ref x = input(g, TYPE(I32, 5), LIST(-11, 11, 2e9, INT32_MIN, 5));
    ref y = input(g, TYPE(I32, 5), LIST(4, -4, 5e8, -1, 0));
    EXPECT(g_binary(g, OP_ADD, x, y), -7, 7, -1794967296, INT32_MAX, 5);
    EXPECT(g_binary(g, OP_FLOOR_DIV, x, y), -3, -3, 4, INT32_MIN, 0);
    EXPECT(g_binary(g, OP_FLOOR_MOD, x, y), 1, -1, 0, 0, 0);
    EXPECT(g_binary(g, OP_SHL, x, y), -176, 0, 0, 0, 5);
    EXPECT(g_binary(g, OP_SHR, x, y), -1, 0, 0, -1, 5);
    EXPECT(g_binary(g, OP_POW, x, y), 14641, 0, 0, 0, 1);
    EXPECT(g_bitcast(g, g_number(g, TYPE(F32, 1), 1), FRIT_I32), 0x3f800000);
}

GRAPH_TEST(evaluate, reductions_keep_their_axes_and_define_the_empty_case) {
    ref x = input(g, TYPE(F32, 2, 3), LIST(1, 2, 3, 4, NAN, 6));
    EXPECT(g_reduce(g, OP_SUM, x, 1), 5, NAN, 9);
    EXPECT(g_reduce(g, OP_PROD, x, 2), 6, NAN);
    EXPECT(g_reduce(g, OP_AMAX, x, 2), 3, NAN);
    EXPECT(g_cumsum(g, x, 1), 1, 3, 6, 4, NAN, NAN);
    ref none = g_slice(g, x, 1, 0, 0);
    EXPECT(g_reduce(g, OP_SUM, none, 2), 0, 0);
    EXPECT(g_reduce(g, OP_PROD, none, 2), 1, 1);
    EXPECT(g_reduce(g, OP_AMIN, none, 3), INFINITY);
    EXPECT(g_reduce(g, OP_SUM, g_number(g, TYPE(F32, 500000, 2), 0.3), 1), 150000, 150000);
}

GRAPH_TEST(evaluate, sorting_is_stable_with_nan_largest) {
    ref x = input(g, TYPE(F32, 6), LIST(0, NAN, -1, -0.0, INFINITY, -2));
    EXPECT(g_argsort(g, x, 0, false), 5, 2, 0, 3, 4, 1);
    EXPECT(g_argsort(g, x, 0, true), 1, 4, 0, 3, 2, 5);
}

GRAPH_TEST(evaluate, views_pad_dilate_and_slide) {
    ref x = input(g, TYPE(I8, 3), LIST(1, 2, 3));
    EXPECT(g_view(g, x, TYPE(I8, 6), &(view_axis){-1, 2, {1}}), 0, 1, 0, 2, 0, 3);
    EXPECT(g_view(g, x, TYPE(I8, 3, 2), &(view_axis){2, 1, {-1, 1}}), 3, 0, 2, 3, 1, 2);
    EXPECT(g_update(g, x, g_slice(g, x, 0, 0, 2), &(view_axis){2, 1, {-2}}), 2, 2, 1);
    ref column = g_reshape(g, x, TYPE(I8, 3, 1));
    ref parts[] = {column, g_number(g, TYPE(I8, 3, 0), 0), g_number(g, TYPE(I8, 3, 2), 7)};
    EXPECT(g_cat(g, parts, 3, 1), 1, 7, 7, 2, 7, 7, 3, 7, 7);
    EXPECT(g_iota(g, TYPE(I32, 2, 2, 2), 1), 0, 0, 1, 1, 0, 0, 1, 1);
}

GRAPH_TEST(evaluate, indices_are_clamped_and_the_last_write_wins) {
    ref x = input(g, TYPE(F64, 3), LIST(4, 5, 6));
    ref index = input(g, TYPE(I64, 3), LIST(1, 1, 9));
    ref zeros = g_number(g, TYPE(F64, 3), 0);
    EXPECT(g_gather(g, x, index, 0), 5, 5, 6);
    EXPECT(g_scatter(g, OP_SCATTER, zeros, index, x, 0), 0, 5, 6);
    EXPECT(g_scatter(g, OP_SCATTER_ADD, zeros, index, x, 0), 0, 9, 6);
    EXPECT(g_segment_sum(g, x, index, 0), 0, 11);
}

GRAPH_TEST(evaluate, contractions_follow_their_labels) {
    ref x = input(g, TYPE(I32, 2, 3), LIST(1, 2, 3, 4, 5, 6));
    EXPECT(g_einsum(g, "ab,cb->ac", x, x), 14, 32, 32, 77);
    EXPECT(g_einsum(g, "ab,ab->b", x, x), 17, 29, 45);
    EXPECT(g_einsum(g, "ab,ab->", g_cast(g, x, FRIT_F16), g_cast(g, x, FRIT_F16)), 91);
    EXPECT(g_einsum(g, "ab,ab->ba", x, x), 1, 16, 4, 25, 9, 36);
}

// Threefry-2x32 of 20 rounds turns a zero key and block into 6b200159 99ba4efe. The expected words
// are those of the blocks 0 and 1 under that key.
GRAPH_TEST(evaluate, random_bits_are_threefry) {
    ref zero = g_number(g, SCALAR_TYPE(I64), 0);
    EXPECT(g_random(g, TYPE(I32, 2), zero, zero), (int32_t)0xf84e8312, (int32_t)0x62d8fba1);
}

GRAPH_TEST(evaluate, a_failed_check_names_the_value_and_writes_nothing) {
    ref x = input(g, TYPE(I64, 2), LIST(0, 5));
    int64_t output[2] = {7, 7};
    cr_expect_eq(run(g, g_check(g, x, (check){CHECK_INDEX, 0, 3, "frit_gather"}), output),
                 FRIT_ERROR_INDEX);
    cr_expect(strstr(error_message(), "frit_gather: index 5"));
    cr_expect_eq(
        run(g, g_check(g, x, (check){.kind = CHECK_DIVISOR, .who = "frit_remainder"}), output),
        FRIT_ERROR_ZERO_DIVISION);
    cr_expect(output[0] == 7 && output[1] == 7);
}

GRAPH_TEST(evaluate, outputs_may_be_the_memory_of_parameters) {
    float x = 1, y = 2;
    ref first = graph_param(g, SCALAR_TYPE(F32), false);
    graph_output(g, graph_param(g, SCALAR_TYPE(F32), false));
    graph_output(g, first);
    cr_assert_eq(evaluate_graph(g, (const void *[]){&x, &y}, (void *[]){&x, &y}), FRIT_OK);
    cr_expect(x == 2 && y == 1);
}

GRAPH_TEST(evaluate, a_call_runs_its_body) {
    graph *body = graph_new(g->arena);
    ref parameter = graph_param(body, TYPE(I16, 3), false);
    graph_output(body, g_cast(body, parameter, FRIT_BOOL));
    graph_output(body, g_unary(body, OP_NEG, parameter));
    ref x = input(g, TYPE(I16, 3), LIST(1, 0, 3));
    ref call = graph_add(
        g, &(node){OP_CALL, 1, &x, .callee = callee_new(g->arena, body, DERIVE_BODY, NULL)});
    EXPECT(graph_add(g, &(node){OP_RESULT, 1, &call, *TYPE(I16, 3), .result = 1}), -1, 0, -3);
}
