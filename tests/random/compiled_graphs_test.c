// Random graphs through the whole compiler, against the evaluator. A failure prints its seed and
// its smallest graph; the program random-programs runs any number more.
#include "tests/support/random_graph.h"

#include <criterion/criterion.h>
#include <frit/settings.h>
#include <string.h>

enum { BATCH = 16 };

static void run_batches(judge *j, uint64_t seed, int batches, sample_options options) {
    for (int i = 0; i < batches; i++) {
        arena a = {0};
        options.sizes = (size_policy)(i % 3);
        const char *fault = judge_programs(&a, j, seed + (uint64_t)i * BATCH, BATCH, options);
        cr_expect_null(fault, "size policy %d, %s", options.sizes, fault);
        arena_free(&a);
    }
}

static void interpret_batches(uint64_t seed, int batches, sample_options options) {
    cr_assert(frit_set_compile_policy("never") == FRIT_OK && frit_set_cache_dir("") == FRIT_OK);
    run_batches(judge_cpu, seed, batches, options);
}

Test(compiled_graphs, agree_with_the_evaluator) {
    run_batches(judge_cpu, 0, 4, (sample_options){0});
}

Test(compiled_graphs, agree_on_the_baseline_target) {
    cr_assert_eq(frit_set_cpu_target("baseline"), FRIT_OK);
    run_batches(judge_cpu, 1000, 2, (sample_options){0});
}

Test(compiled_graphs, agree_with_the_schedules_of_64_byte_vectors) {
    cr_assert_eq(frit_set_cpu_target("baseline64"), FRIT_OK);
    run_batches(judge_cpu, 2000, 1, (sample_options){0});
}

Test(compiled_graphs, loops_and_branches_agree_with_the_unrolled_program) {
    run_batches(judge_cpu, 6000, 2, (sample_options){.loops = true, .most_elements = 2000});
}

Test(compiled_graphs, elementwise_bits_are_the_same_fused_or_not) {
    run_batches(judge_unfused, 3000, 1,
                (sample_options){.elementwise = true, .most_elements = 2000});
}

Test(compiled_graphs, bits_depend_on_neither_threads_nor_general_sizes) {
    run_batches(judge_repeatable, 5000, 1, (sample_options){0});
}

Test(compiled_graphs, a_bad_index_is_reported_before_any_parameter_is_written) {
    run_batches(judge_bad_index, 4000, 2, (sample_options){.most_elements = 2000});
}

// These are the programs of the tests above, so that the cache has their kernels.
Test(compiled_graphs, bits_are_the_same_interpreted) {
    run_batches(judge_interpreted, 0, 4, (sample_options){0});
    cr_assert_eq(frit_set_cpu_target("baseline"), FRIT_OK);
    run_batches(judge_interpreted, 1000, 2, (sample_options){0});
    cr_assert_eq(frit_set_cpu_target("baseline64"), FRIT_OK);
    run_batches(judge_interpreted, 2000, 1, (sample_options){0});
}

Test(compiled_graphs, the_interpreter_agrees_with_the_evaluator_and_reports_bad_indices) {
    interpret_batches(6000, 12, (sample_options){0});
    run_batches(judge_bad_index, 7000, 4, (sample_options){.most_elements = 2000});
}

Test(compiled_graphs, sizes_known_only_at_run_time_agree_with_the_evaluator) {
    interpret_batches(8000, 9, (sample_options){.lengths = true});
    interpret_batches(8500, 2,
                      (sample_options){.lengths = true, .loops = true, .most_elements = 2000});
}

Test(compiled_graphs, prepared_weights_agree_with_the_evaluator) {
    interpret_batches(9000, 3, (sample_options){.weights = true});
}

Test(compiled_graphs, any_work_may_follow_a_convolution_in_its_layout) {
    interpret_batches(10000, 1, (sample_options){.networks = true, .weights = true});
}

static void expect_sound_network(uint64_t seed) {
    arena a = {0};
    sample_options options = {.networks = true, .weights = true};
    const char *fault = judge_programs(&a, judge_cpu, seed, 1, options);
    cr_expect_null(fault, "%s", fault);
    arena_free(&a);
}

// Only one channel of this seed's pooled convolution is read.
Test(compiled_graphs, a_slab_of_one_channel_compiles) {
    cr_assert_eq(frit_set_cpu_target("baseline"), FRIT_OK);
    expect_sound_network(3160000003);
}

// This seed pads a gradient that a mask of pixels has selected.
Test(compiled_graphs, a_slab_reads_no_mask_in_its_padding) {
    cr_assert(frit_set_compile_policy("never") == FRIT_OK && frit_set_cache_dir("") == FRIT_OK);
    if (frit_set_cpu_target("avx2") != FRIT_OK)
        cr_skip_test("the seed needs AVX2's schedules");
    expect_sound_network(77100000054);
}

// Stands for a compiler that gets one primitive wrong.
static const char *judge_with_wrong_maximum(arena *a, const sample *s) {
    graph wrong = *s->graph;
    wrong.nodes.at = arena_copy(a, wrong.nodes.at, (size_t)wrong.nodes.count, sizeof(node));
    vec_each (n, &wrong.nodes)
        n->op = n->op == OP_MAX ? OP_MIN : n->op;
    sample changed = *s;
    changed.graph = &wrong;
    const expected *got = expect_nodes(a, &changed);
    const expected *want = expect_nodes(a, s);
    const char *fault = NULL;
    for (int i = 0; i < wrong.outputs.count && !fault; i++)
        fault = first_mismatch(a, &want[wrong.outputs.at[i]], got[wrong.outputs.at[i]].data);
    return fault;
}

Test(compiled_graphs, a_fault_is_caught_and_shrunk_to_its_node) {
    arena a = {0};
    sample_options options = {.most_elements = 200};
    const char *report = judge_programs(&a, judge_with_wrong_maximum, 0, 4 * BATCH, options);
    cr_assert_not_null(report);
    cr_expect(strstr(report, "\n%2 = max ") && strstr(report, "\nreturn %2\n"), "%s", report);
    arena_free(&a);
}
