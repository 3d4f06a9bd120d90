// What is fused, what is stored and what is overwritten, counted on plans for one fixed processor.
#include "passes/plan/plan.h"
#include "tests/passes/formulas.h"

#include <string.h>

enum { MB = 1 << 20 };

static const plan *plan_with(graph *g, const int *replaces) {
    static const target cpu = {ISA_AVX2, 32, 16, 32 << 10, .l2_bytes = 512 << 10};
    return plan_graph(g->arena, g, &cpu, &(plan_options){.replaces = replaces});
}

static const plan *plan_of(graph *g, ref last_output) {
    graph_output(g, last_output);
    return plan_with(g, NULL);
}

static int64_t traffic(const plan *p) {
    int64_t bytes = 0;
    vec_each (s, &p->steps)
        bytes += s->bytes;
    return bytes;
}

GRAPH_TEST(fusion, reductions_of_a_row_share_one_read_of_it) {
    const plan *p = plan_of(g, softmax(g, softmax(g, INPUT(F32, 1024, 1024), 1), 1));
    cr_expect_eq(p->steps.count, 1);
    cr_expect_eq(traffic(p), 8 * MB);
    cr_expect_leq(p->scratch_bytes, 32 << 10);
}

GRAPH_TEST(fusion, a_column_that_would_not_stay_in_cache_is_streamed_and_says_so) {
    ref x = INPUT(F32, 8192, 1024);
    const plan *p = plan_of(g, apply(g, OP_SUB, x, g_reduce(g, OP_SUM, x, BIT(0))));
    cr_assert_eq(p->steps.count, 3);
    cr_expect(strstr(p->steps.at[1].boundary, "cache"), "%s", p->steps.at[1].boundary);
    cr_expect_lt(p->workspace_bytes, MB);
}

GRAPH_TEST(fusion, row_and_column_results_share_their_input) {
    ref x = INPUT(F32, 4096, 1024);
    graph_output(g, softmax(g, x, 1));
    graph_output(g, g_reduce(g, OP_SUM, x, BIT(0)));
    cr_expect_lt(traffic(plan_of(g, g_reduce(g, OP_AMAX, x, BIT(0)))), 34 * MB);
}

GRAPH_TEST(fusion, a_total_does_not_part_a_row_from_its_later_user) {
    ref e = g_unary(g, OP_EXP, INPUT(F32, 512, 8192)), sums = g_reduce(g, OP_SUM, e, BIT(1));
    ref total = g_reduce(g, OP_SUM, g_unary(g, OP_LOG, sums), BIT(0));
    graph_output(g, g_unary(g, OP_NEG, total));
    cr_expect_lt(traffic(plan_of(g, apply(g, OP_DIV, e, sums))), 33 * MB);
}

GRAPH_TEST(fusion, costly_work_is_not_repeated_for_a_broadcast) {
    ref wave = g_unary(g, OP_SIN, INPUT(F32, 1, 1024));
    const plan *p = plan_of(g, apply(g, OP_MUL, INPUT(F32, 4096, 1024), wave));
    cr_assert_eq(p->steps.count, 2);
    cr_expect_eq(p->steps.at[0].flops, 1024);
}

GRAPH_TEST(fusion, reshaping_between_steps_does_not_part_them) {
    ref y = matmul(g, INPUT(F32, 512, 256), INPUT(F32, 256, 384));
    ref shifted = apply(g, OP_ADD, g_reshape(g, y, TYPE(F32, 4, 128, 384)), INPUT(F32, 128, 384));
    const plan *p = plan_of(g, g_unary(g, OP_TANH, shifted));
    cr_expect_eq(p->steps.count, 1);
    cr_expect_eq(p->workspace_bytes, 0);
}

GRAPH_TEST(fusion, a_scale_for_each_row_does_not_cost_a_contraction_its_epilogue) {
    ref scale = g_unary(g, OP_RSQRT, INPUT(F32, 512, 1));
    ref y = matmul(g, INPUT(F32, 512, 512), INPUT(F32, 512, 512));
    cr_expect_leq(plan_of(g, apply(g, OP_MUL, y, scale))->workspace_bytes, 2048);
}

GRAPH_TEST(fusion, attention_stores_no_scores) {
    ref q = INPUT(F32, 2, 4096, 32);
    const plan *p = plan_of(g, causal_attention(g, q, INPUT(F32, 2, 4096, 32), q, 0));
    cr_expect_eq(p->steps.count, 1);
    cr_expect_lt(p->scratch_bytes, 2 * MB);
}

GRAPH_TEST(fusion, small_unrelated_work_is_one_kernel) {
    graph_output(g, g_cumsum(g, INPUT(F32, 20), 0));
    graph_output(g, g_argsort(g, INPUT(F64, 3, 9), 1, false));
    cr_expect_eq(plan_of(g, softmax(g, INPUT(F32, 11, 13), 0))->steps.count, 1);
}

GRAPH_TEST(fusion, hundreds_of_inputs_are_split_among_kernels) {
    ref total = INPUT(F32, 100);
    for (int i = 0; i < 600; i++)
        total = g_binary(g, OP_ADD, total, INPUT(F32, 100));
    const plan *p = plan_of(g, total);
    vec_each (s, &p->steps)
        cr_expect_leq(s->kernel->arguments.count, 128);
    cr_expect_leq(p->steps.count, 16);
}

GRAPH_TEST(fusion, a_vector_times_a_large_matrix_streams_whole_rows) {
    ref hidden = g_unary(g, OP_TANH, matmul(g, INPUT(F32, 1, 256), INPUT(F32, 256, 2048)));
    const plan *p = plan_of(g, matmul(g, hidden, INPUT(F32, 2048, 256)));
    vec_each (s, &p->steps)
        cr_expect_lt(s->bytes, 3 * MB, "%s reads both matrices", s->kernel->name);
}

GRAPH_TEST(tasks, large_work_divides_among_many_threads) {
    ref a = INPUT(F32, 2048, 2048);
    graph_output(g, matmul(g, a, a));
    graph_output(g, matmul(g, INPUT(F32, 32, 65536), INPUT(F32, 65536, 32)));
    graph_output(g, g_reduce(g, OP_SUM, INPUT(F32, 1 << 24), BIT(0)));
    const plan *p = plan_of(g, softmax(g, INPUT(F32, 4096, 1024), 1));
    vec_each (s, &p->steps)
        cr_expect(s->kernel->tasks >= 32 || s->bytes < MB, "%s", s->kernel->name);
}

GRAPH_TEST(tasks, a_product_is_cut_finer_for_many_threads) {
    ref a = INPUT(F32, 1024, 1024);
    graph_output(g, g_unary(g, OP_TANH, matmul(g, a, a)));
    target many = {ISA_AVX512, 64, 32, 32 << 10, .l2_bytes = MB, .threads = 64};
    const plan *p = plan_graph(g->arena, g, &many, &(plan_options){0});
    cr_expect_geq(p->steps.at[0].kernel->tasks, 64);
}

GRAPH_TEST(memory, a_chain_of_layers_takes_turns_in_two_buffers) {
    ref x = INPUT(F32, 512, 512), w = INPUT(F32, 512, 512);
    for (int layer = 0; layer < 10; layer++)
        x = matmul(g, x, w);
    cr_expect_lt(plan_of(g, x)->workspace_bytes, 3 * MB);
}

GRAPH_TEST(memory, work_that_frees_its_input_is_not_left_to_the_end) {
    ref x = INPUT(F32, 1024, 256), w = INPUT(F32, 256, 256), squares[10];
    for (int layer = 0; layer < COUNT_OF(squares); layer++) {
        x = matmul(g, x, w);
        squares[layer] = g_einsum(g, "ab,ac->bc", x, x);
    }
    for (int layer = 0; layer < COUNT_OF(squares); layer++)
        graph_output(g, g_binary(g, OP_SUB, INPUT(F32, 256, 256), squares[layer]));
    cr_expect_lt(plan_with(g, NULL)->workspace_bytes, 4 * MB);
}

GRAPH_TEST(memory, a_result_replaces_its_input_only_if_no_other_element_reads_it) {
    ref x = INPUT(F32, 512, 512), y = INPUT(F32, 512, 512);
    graph_output(g, g_unary(g, OP_EXP, x));
    graph_output(g, g_binary(g, OP_ADD, y, g_permute(g, y, (int[]){1, 0})));
    const plan *p = plan_with(g, (int[]){0, 1});
    cr_expect(p->in_place[0]);
    cr_expect_not(p->in_place[1]);
}

GRAPH_TEST(memory, writing_a_row_in_place_moves_only_that_row) {
    ref cache = INPUT(F32, 4096, 256);
    graph_output(g, g_update_slice(g, cache, INPUT(F32, 1, 256), 0, 77));
    cr_expect_eq(traffic(plan_with(g, (int[]){0})), 2048);
    cr_expect_gt(traffic(plan_with(g, NULL)), 4 * MB);
}
