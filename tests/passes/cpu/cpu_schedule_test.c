// Each schedule that only large or oddly shaped work reaches, against the evaluator, at sizes that
// leave partial tiles and vectors. Each runs on this processor's vectors and on 64-byte ones.
#include "runtime/device/backend.h"
#include "tests/passes/formulas.h"
#include "tests/passes/with_data.h"

#include <frit/settings.h>

static void expect_right(graph *g, int64_t indices) {
    sample s = with_data(g, indices);
    for (int wide = 0; wide < 2; wide++) {
        cr_assert_eq(frit_set_cpu_target(wide ? "baseline64" : "native"), FRIT_OK);
        const char *fault = judge_cpu(g->arena, &s);
        cr_expect_null(fault, "%s: %s", frit_get_cpu_target(), fault);
    }
}

GRAPH_TEST(cpu_schedule, products_with_ragged_tiles_and_several_blocks) {
    graph_output(g, g_einsum(g, "ba,bc->ac", INPUT(F32, 413, 157), INPUT(F32, 413, 181)));
    graph_output(g, g_einsum(g, "ab,cb->ac", INPUT(F64, 5, 700), INPUT(F64, 203, 700)));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, a_product_cut_for_many_threads_has_the_same_bits) {
    enum { ROWS = 301, DEPTH = 700, COLUMNS = 203 };
    ref left = g_unary(g, OP_SIN, INPUT(F32, ROWS, DEPTH));
    graph_output(g, matmul(g, left, INPUT(F32, DEPTH, COLUMNS)));
    sample s = with_data(g, 1);
    static float results[2][ROWS * COLUMNS];
    int64_t tasks[2];
    for (int many = 0; many < 2; many++) {
        cr_assert_eq(frit_set_num_threads(many ? 64 : 1), FRIT_OK);
        program *p = NULL;
        cr_assert_eq(program_new(g, (device){0}, NULL, SIZES_FIXED, &p), FRIT_OK);
        cr_assert_eq(program_run(p, (void **)s.params.at, (void *[]){results[many]}), FRIT_OK);
        tasks[many] = p->launches[p->launch_count - 1].tasks;
        program_release(p);
    }
    cr_expect_gt(tasks[1], tasks[0]);
    cr_expect_arr_eq(results[0], results[1], sizeof results[0]);
}

GRAPH_TEST(cpu_schedule, a_deep_product_in_parts) {
    ref y = matmul(g, INPUT(F32, 23, 8400), INPUT(F32, 8400, 25));
    graph_output(g, g_unary(g, OP_ABS, y));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, a_small_product_that_is_then_scattered_into) {
    ref y = matmul(g, INPUT(F32, 29, 16), INPUT(F32, 16, 24));
    graph_output(g, g_scatter(g, OP_SCATTER_ADD, y, INPUT(I64, 9, 24), INPUT(F32, 9, 24), 0));
    expect_right(g, 29);
}

// The loop reads and writes the same lanes each time, which a C compiler must not see as invariant.
GRAPH_TEST(cpu_schedule, a_scatter_that_adds_to_one_column_again_and_again) {
    ref column = g_broadcast(g, INPUT(I64, 1, 1), TYPE(I64, 4, 16));
    ref terms = g_broadcast(g, INPUT(I64, 4, 1), TYPE(I64, 4, 16));
    graph_output(
        g, g_scatter(g, OP_SCATTER_ADD, g_unary(g, OP_ABS, INPUT(I64, 4, 16)), column, terms, 1));
    expect_right(g, 16);
}

GRAPH_TEST(cpu_schedule, attention_that_skips_masked_keys) {
    ref q = INPUT(F32, 2, 141, 12), k = INPUT(F32, 2, 170, 12);
    graph_output(g, causal_attention(g, q, k, INPUT(F32, 2, 170, 10), 9));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, a_masked_sum_beside_one_that_is_not) {
    ref scores = g_einsum(g, "abd,acd->abc", INPUT(F32, 2, 141, 12), INPUT(F32, 2, 170, 12));
    type shape = *type_at(g, scores), positions = type_as(&shape, FRIT_I32);
    ref seen = g_binary(g, OP_LE, g_iota(g, &positions, 2), g_iota(g, &positions, 1));
    ref masked = g_where(g, seen, g_unary(g, OP_TANH, scores), g_number(g, &shape, -INFINITY));
    ref top = g_reduce(g, OP_AMAX, masked, BIT(2));
    ref part = g_reduce(g, OP_SUM, g_unary(g, OP_EXP, apply(g, OP_SUB, masked, top)), BIT(2));
    ref whole = g_reduce(g, OP_AMAX, apply(g, OP_SUB, INPUT(F32, 2, 141, 170), top), BIT(2));
    graph_output(g, g_binary(g, OP_ADD, part, whole));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, scatters_shared_by_destination) {
    ref rows = g_broadcast(g, INPUT(I64, 1301, 1), TYPE(I64, 1301, 67));
    ref base = INPUT(F32, 97, 67), source = INPUT(F32, 1301, 67);
    graph_output(g, g_scatter(g, OP_SCATTER_ADD, base, rows, source, 0));
    graph_output(g, g_scatter(g, OP_SCATTER, base, rows, source, 0));
    expect_right(g, 97);
}

GRAPH_TEST(cpu_schedule, column_reductions_beside_row_reductions) {
    ref x = INPUT(F32, 1031, 203), y = softmax(g, x, 1);
    graph_output(g, y);
    graph_output(g, g_reduce(g, OP_SUM, y, BIT(0)));
    graph_output(g, g_reduce(g, OP_AMIN, x, BIT(0)));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, transposes_and_short_rows) {
    ref across = g_permute(g, INPUT(F32, 301, 267), (int[]){1, 0});
    graph_output(g, g_binary(g, OP_SUB, INPUT(F32, 267, 301), across));
    graph_output(g, softmax(g, INPUT(F32, 5003, 10), 1));
    graph_output(g, apply(g, OP_MUL, INPUT(F32, 5003, 3), INPUT(F32, 3)));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, the_start_of_a_sort) {
    ref order = g_argsort(g, INPUT(F32, 9, 3001), 1, true);
    graph_output(g, g_slice(g, order, 1, 0, 7));
    expect_right(g, 1);
}

GRAPH_TEST(cpu_schedule, an_output_large_enough_to_stream) {
    graph_output(g, apply(g, OP_ADD, g_broadcast(g, INPUT(F64, 4099, 1), TYPE(F64, 4099, 801)),
                          INPUT(F64, 801)));
    expect_right(g, 1);
}

// The terms are computed, so nothing makes the tile short but the sum's own blocks.
GRAPH_TEST(cpu_schedule, a_very_long_fused_sum_stays_accurate) {
    enum { ROWS = 32, LENGTH = 3000000 };
    ref terms = g_broadcast(g, INPUT(F32, ROWS, 1), TYPE(F32, ROWS, LENGTH));
    ref present = g_binary(g, OP_NE, g_iota(g, TYPE(I32, ROWS, LENGTH), 1),
                           g_number(g, TYPE(I32, ROWS, LENGTH), 5));
    terms = g_where(g, present, terms, g_number(g, type_at(g, terms), 0));
    graph_output(g, g_unary(g, OP_ABS, g_reduce(g, OP_SUM, terms, BIT(1))));
    float values[ROWS], sums[ROWS];
    for (int i = 0; i < ROWS; i++)
        values[i] = 0.3F + (float)i / 7;
    program *p = NULL;
    cr_assert_eq(program_new(g, (device){0}, NULL, SIZES_ADAPT, &p), FRIT_OK);
    cr_assert_eq(program_run(p, (void *[]){values}, (void *[]){sums}), FRIT_OK);
    for (int i = 0; i < ROWS; i++)
        cr_expect_float_eq(sums[i] / values[i], LENGTH - 1, 5e-6 * LENGTH);
    program_release(p);
}
