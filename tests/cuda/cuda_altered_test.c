// Emitting follows a GPU schedule that has been changed by hand, and the results are right.
#include "passes/cuda/method.h"
#include "tests/passes/formulas.h"
#include "tests/passes/with_data.h"

static uint64_t altered; // a bit for each kind

// The linker sends the library's calls of cuda_choose here.
__typeof__(cuda_choose) real_choose __asm__("__real_cuda_choose");
__typeof__(cuda_choose) wrapped_choose __asm__("__wrap_cuda_choose");

cuda_schedule *wrapped_choose(pool *p, const target *t, const void *form, cuda_kind kind) {
    cuda_schedule *s = real_choose(p, t, form, kind);
    if (!s)
        return NULL;
    switch (kind) {
    case CUDA_PRODUCT: s->product = (product_shape){{.rows = 64, .columns = 16}, 16, 2}; break;
    case CUDA_CUMULATIVE: s->cumulative = (cumulative_shape){64, 1}; break;
    case CUDA_SORT: s->sort_chunk = 128; break;
    case CUDA_TEAMS: s->teams.threads = (int)max64(64, s->teams.members * s->teams.columns); break;
    default: return s;
    }
    altered |= BIT(kind);
    return s;
}

static int kernel_count(graph *g, device d) {
    const plan *p = program_plan(g->arena, g, d, NULL, SIZES_ADAPT);
    return steps_list(g->arena, &p->steps).count;
}

GRAPH_TEST(cuda_altered, other_blocks_and_more_kernels_give_right_results) {
    const device gpu = {DEVICE_CUDA, 0};
    graph_output(g, matmul(g, INPUT(F32, 70, 90), INPUT(F32, 90, 37)));
    cr_expect_eq(kernel_count(g, gpu), 2); // three blocks share each tile
    graph_output(g, g_cumsum(g, INPUT(F32, 3, 700), 1));
    graph_output(g, g_argsort(g, INPUT(F32, 2, 300), 1, false));
    cr_expect_eq(kernel_count(g, gpu), 2 + 2 + 3);
    cr_expect_eq(altered,
                 BIT(CUDA_PRODUCT) | BIT(CUDA_CUMULATIVE) | BIT(CUDA_SORT) | BIT(CUDA_TEAMS));
    sample s = with_data(g, 1);
    const char *fault = judge_on_device(g->arena, &s, gpu);
    cr_expect_null(fault, "%s", fault);
}
