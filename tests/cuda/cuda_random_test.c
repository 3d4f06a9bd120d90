// Random graphs on the GPU, against the evaluator.
#include "tests/support/random_graph.h"

#include <criterion/criterion.h>

enum { BATCH = 16, BATCHES = 3 };

static const char *judge_gpu(arena *a, const sample *s) {
    return judge_on_device(a, s, (device){DEVICE_CUDA, 0});
}

Test(gpu_graphs, agree_with_the_evaluator_under_each_size_policy) {
    for (uint64_t batch = 0; batch < BATCHES; batch++) {
        arena a = {0};
        const char *fault = judge_programs(&a, judge_gpu, batch * BATCH, BATCH,
                                           (sample_options){.sizes = (size_policy)batch});
        cr_expect_null(fault, "%s", fault);
        arena_free(&a);
    }
}

Test(gpu_graphs, loops_and_branches_agree_with_the_unrolled_program) {
    arena a = {0};
    sample_options options = {.loops = true, .most_elements = 300, .sizes = SIZES_FIXED};
    const char *fault = judge_programs(&a, judge_gpu, 0, BATCH / 2, options);
    cr_expect_null(fault, "%s", fault);
    arena_free(&a);
}
