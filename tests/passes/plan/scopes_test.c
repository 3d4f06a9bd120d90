// Planning verifies every kernel's scopes and needs no compiler, so it can be tried at any size and
// for hardware that is not here.
#include "passes/plan/plan.h"
#include "tests/passes/formulas.h"
#include "tests/support/random_graph.h"

static const target cpu = {ISA_AVX2, 32, 16, 32 << 10, .l2_bytes = 512 << 10};
static const target gpu = {ISA_CUDA, 16, 64, 200 << 10, 50 << 20, {90, 132, .tf32 = true}};

GRAPH_TEST(scopes, a_window_that_is_written_out_still_prefetches) {
    enum { PLANES = 576, SIDE = 56 };
    view_axis taps[] = {{.divisor = 1, .step = {1}},
                        {.offset = -1, .divisor = 1, .step = {0, 1, 0, 1}},
                        {.offset = -1, .divisor = 1, .step = {0, 0, 1, 0, 1}}};
    ref image = INPUT(F32, PLANES, SIDE, SIDE);
    ref windows = g_view(g, image, TYPE(F32, PLANES, SIDE, SIDE, 3, 3), taps);
    graph_output(
        g, g_unary(g, OP_ABS, g_einsum(g, "abcde,ade->abc", windows, INPUT(F32, PLANES, 3, 3))));
    const plan *p = plan_graph(g->arena, g, &cpu, &(plan_options){0});
    cr_assert_eq(p->steps.count, 1);
    stmt_vec all = stmt_list(g->arena, p->steps.at[0].kernel->body);
    int prefetches = 0;
    vec_each (s, &all)
        prefetches += (*s)->kind == S_PREFETCH;
    cr_expect_gt(prefetches, 0);
}

static void plan_a_random_graph(arena *a, void *context) {
    uint64_t seed = *(uint64_t *)context;
    sample s = random_sample(a, seed, 1, (sample_options){0});
    plan_options options = {s.replaces.at, seed % 3 == 1, seed % 3 == 2};
    plan_graph(a, s.graph, &cpu, &options);
    plan_graph(a, s.graph, &gpu, &options);
}

Test(scopes, random_graphs_have_sound_kernels_for_both_kinds_of_device) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        arena a = {0};
        cr_expect_eq(arena_try(&a, plan_a_random_graph, &seed), FRIT_OK, "seed %d: %s", (int)seed,
                     error_message());
        arena_free(&a);
    }
}
