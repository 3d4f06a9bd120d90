// Which outputs are written in place, and how much workspace a plan takes.
#include "passes/plan/plan.h"
#include "tests/support/graphs.h"

static const type large = {FRIT_F32, 2, {1024, 1024}};
enum { LARGE_BYTES = 4 << 20 };

static const plan *plan_of(const graph *g, const int *replaces) {
    static const target cpu = {ISA_AVX2, 32, 16, .l1_bytes = 32 << 10, .l2_bytes = 512 << 10};
    return plan_graph(g->arena, g, &cpu, &(plan_options){.replaces = replaces});
}

static int64_t traffic(const plan *p) {
    int64_t bytes = 0;
    for (int i = 0; i < p->steps.count; i++)
        bytes += p->steps.at[i].bytes;
    return bytes;
}

GRAPH_TEST(memory, an_elementwise_result_takes_the_place_of_its_input) {
    graph_output(g, g_unary(g, OP_EXP, graph_param(g, &large, false)));
    cr_expect(plan_of(g, (int[]){0})->in_place[0]);
    cr_expect_not(plan_of(g, NULL)->in_place[0]);
}

GRAPH_TEST(memory, a_result_that_reads_across_its_input_does_not) {
    ref x = graph_param(g, &large, false);
    graph_output(g, g_binary(g, OP_ADD, x, g_permute(g, x, (int[]){1, 0})));
    cr_expect_not(plan_of(g, (int[]){0})->in_place[0]);
}

GRAPH_TEST(memory, an_update_in_place_moves_only_what_it_writes) {
    ref flat = graph_param(g, TYPE(F32, 1 << 20), false);
    ref row = graph_param(g, TYPE(F32, 1, 1024), false);
    ref updated = g_update_slice(g, g_reshape(g, flat, &large), row, 0, 7);
    graph_output(g, g_reshape(g, updated, type_at(g, flat)));
    const plan *p = plan_of(g, (int[]){0});
    cr_expect(p->in_place[0]);
    cr_expect_eq(traffic(p), 2 * 4096);
    cr_expect_geq(traffic(plan_of(g, NULL)), LARGE_BYTES);
}

GRAPH_TEST(memory, nothing_is_overwritten_before_the_last_check) {
    ref x = graph_param(g, &large, false);
    ref index = g_check(g, graph_param(g, TYPE(I64, 1024, 1), false),
                        (check){CHECK_INDEX, 0, 1024, "test"});
    ref y = g_unary(g, OP_EXP, x);
    graph_output(g, y);
    graph_output(g, g_gather(g, y, index, 1));
    const plan *p = plan_of(g, (int[]){0, -1});
    int checks = 0;
    for (const step *s = p->steps.at; s < p->steps.at + p->steps.count; s++) {
        cr_expect_not(s->destructive && s->kernel && s->kernel->checks.count);
        checks += s->kernel ? s->kernel->checks.count : 0;
    }
    cr_expect_eq(checks, 1);
    cr_expect(p->in_place[0]);
}

GRAPH_TEST(memory, a_long_chain_of_products_reuses_its_buffers) {
    ref x = graph_param(g, &large, false);
    ref w = graph_param(g, &large, false);
    for (int i = 0; i < 12; i++)
        x = g_unary(g, OP_TANH, g_einsum(g, "ab,bc->ac", x, w));
    graph_output(g, x);
    cr_expect_lt(plan_of(g, NULL)->workspace_bytes, 4 * LARGE_BYTES);
}

GRAPH_TEST(memory, the_parts_of_a_concatenation_are_computed_into_it) {
    ref x = graph_param(g, &large, false);
    graph_output(g, g_cat(g, (ref[]){g_unary(g, OP_SIN, x), g_unary(g, OP_COS, x)}, 2, 0));
    const plan *p = plan_of(g, NULL);
    cr_expect_eq(p->workspace_bytes, 0);
    cr_expect_leq(traffic(p), 4 * LARGE_BYTES);
}

GRAPH_TEST(memory, equal_layers_share_a_kernel_and_each_is_still_in_place) {
    ref x = graph_param(g, &large, false), y = graph_param(g, &large, false);
    ref z = graph_param(g, &large, false);
    graph_output(g, g_binary(g, OP_ADD, x, g_number(g, &large, 1)));
    graph_output(g, g_binary(g, OP_ADD, g_unary(g, OP_BARRIER, y), g_number(g, &large, 1)));
    graph_output(g, g_binary(g, OP_ADD, g_unary(g, OP_BARRIER, z), g_number(g, &large, 2)));
    const plan *p = plan_of(g, (int[]){0, 1, 2});
    cr_assert_eq(p->steps.count, 3);
    cr_expect(p->in_place[0] && p->in_place[1] && p->in_place[2]);
    const step *s = p->steps.at;
    cr_expect_eq((s[0].kernel == s[1].kernel) + (s[1].kernel == s[2].kernel) +
                     (s[0].kernel == s[2].kernel),
                 1);
}
