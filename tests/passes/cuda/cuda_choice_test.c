// What is chosen for a GPU that the test describes. Nothing here is compiled or run.
#include "passes/cuda/schedule.h"
#include "passes/plan/plan.h"
#include "tests/passes/formulas.h"

static const target gpu = {ISA_CUDA, .l1_bytes = 227 << 10, .l2_bytes = 50 << 20, .gpu = {90, 132}};

// Of the kernel that is `back` from the last.
static const cuda_schedule *chosen(graph *g, ref result, const target *t, int back) {
    g->outputs.count = 0;
    graph_output(g, result);
    const plan *p = plan_graph(g->arena, g, t, &(plan_options){0});
    step_list steps = steps_list(g->arena, &p->steps);
    return steps.at[steps.count - 1 - back]->kernel->schedule;
}

GRAPH_TEST(cuda_choice, a_map_gives_each_thread_sixteen_bytes) {
    text out = {.arena = g->arena};
    cuda_schedule_print(&out, chosen(g, g_unary(g, OP_NEG, INPUT(F32, 1 << 20)), &gpu, 0));
    cr_expect_str_eq(text_string(&out),
                     "schedule: teams of 1 in 256 threads, 1 apart, 1 x 4 points "
                     "each, 1 x 1 elements in hand\n");
}

GRAPH_TEST(cuda_choice, a_team_holds_a_whole_row) {
    const cuda_schedule *s = chosen(g, softmax(g, INPUT(F32, 4096, 1024), 1), &gpu, 0);
    cr_assert_eq(s->kind, CUDA_TEAMS);
    cr_expect_eq(s->teams.members * s->teams.unrolled * s->teams.inner_width, 1024);
}

GRAPH_TEST(cuda_choice, blocks_share_a_long_sum) {
    ref sum = g_reduce(g, OP_SUM, INPUT(F32, 1 << 24), BIT(0));
    cr_expect_geq(chosen(g, sum, &gpu, 1)->teams.splits, gpu.gpu.multiprocessors);
    cr_expect_eq(chosen(g, sum, &gpu, 0)->teams.splits, 1);
}

GRAPH_TEST(cuda_choice, a_product_follows_its_size_and_the_target) {
    ref large = matmul(g, INPUT(F32, 2048, 512), INPUT(F32, 512, 2048));
    const cuda_schedule *s = chosen(g, large, &gpu, 0);
    cr_assert_eq(s->kind, CUDA_PRODUCT);
    cr_expect(s->product.block.rows == 128 && !s->product.block.tensor_cores);
    s = chosen(g, matmul(g, INPUT(F32, 256, 256), INPUT(F32, 256, 256)), &gpu, 0);
    cr_expect_eq(s->product.block.rows, 32);
    target other = gpu;
    other.gpu.tf32 = true;
    cr_expect(chosen(g, large, &other, 0)->product.block.tensor_cores);
    other.gpu.library = true;
    cr_expect_eq(chosen(g, large, &other, 0)->kind, CUDA_LIBRARY);
}

GRAPH_TEST(cuda_choice, long_rows_and_crossed_reads_have_their_own_kinds) {
    ref x = INPUT(F32, 512, 512), short_rows = INPUT(F32, 512, 20), q = INPUT(F32, 8, 512, 64);
    cr_expect_eq(chosen(g, g_cumsum(g, x, 1), &gpu, 0)->kind, CUDA_CUMULATIVE);
    cr_expect_eq(chosen(g, g_cumsum(g, short_rows, 1), &gpu, 0)->kind, CUDA_TEAMS);
    cr_expect_eq(chosen(g, g_argsort(g, x, 1, false), &gpu, 0)->kind, CUDA_SORT);
    cr_expect_eq(chosen(g, g_argsort(g, short_rows, 1, false), &gpu, 0)->kind, CUDA_TEAMS);
    cr_expect_eq(chosen(g, g_permute(g, x, (int[]){1, 0}), &gpu, 0)->kind, CUDA_TRANSPOSING);
    cr_expect_eq(chosen(g, causal_attention(g, q, q, q, 0), &gpu, 0)->kind, CUDA_ATTENTION);
}
