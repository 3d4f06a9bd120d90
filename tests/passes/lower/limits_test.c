// Loops that stop at lengths known at run time. Memory is poisoned, so reading what a stopped loop
// has not written spoils a result or crashes.
#include "ir/graph/recurrence.h"
#include "ir/graph/view.h"
#include "ir/reference/evaluate.h"
#include "passes/plan/plan.h"
#include "passes/stage/stage.h"
#include "runtime/interpret/interpret.h"
#include "tests/passes/formulas.h"
#include "tests/passes/with_data.h"

#include <frit/settings.h>
#include <stdlib.h>
#include <string.h>

static const target cpu = {ISA_AVX2, 32, 16, 32 << 10, .l2_bytes = 512 << 10};

static ref length_param(graph *g) { return graph_param(g, SCALAR_TYPE(I64), true); }

static ref masked_sum(graph *g, ref x, ref n, int axis) {
    return g_reduce(g, OP_SUM, g_mask(g, x, n, axis, 0), BIT(axis));
}

static ref layer(graph *g, ref x, int64_t width) {
    ref y = matmul(g, x, INPUT(F32, type_at(g, x)->dims[1], width));
    return g_unary(g, OP_TANH, apply(g, OP_ADD, y, INPUT(F32, width)));
}

// The first parameter takes each of these lengths.
static void expect_right(graph *g, int64_t indices, const int64_t *lengths, int count) {
    sample s = with_data(g, indices);
    for (int i = 0; i < count; i++) {
        scalar_store(type_at(g, g->params.at[0])->dtype, s.params.at[0], (scalar){lengths[i]});
        const char *fault = judge_cpu(g->arena, &s);
        cr_expect_null(fault, "at %d: %s", (int)lengths[i], fault);
    }
}

#define EXPECT_RIGHT(indices, ...)                                                                 \
    expect_right(g, indices, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static stage_vec stages_of(graph *g) {
    pool *p = NEW(g->arena, pool);
    p->arena = g->arena;
    return cut_graph(p, g, (cut_options){.finds_limits = true}).stages;
}

// No graph here has another loop as long as one of its bounds.
static int loops_that_run_to(graph *g, int64_t bound) {
    stage_vec stages = stages_of(g);
    int count = 0;
    vec_each (s, &stages)
        for (int v = 0; v < (*s)->var_count; v++)
            count += (*s)->extent[v] >= bound && !(*s)->limit[v];
    return count;
}

static int selections(graph *g) {
    stage_vec stages = stages_of(g);
    int count = 0;
    vec_each (s, &stages)
        vec_each (e, &(*s)->exprs)
            count += (*e)->kind == X_OP && (*e)->op == OP_WHERE;
    return count;
}

GRAPH_TEST(limits, a_trim_stops_every_layer_before_it) {
    ref n = length_param(g);
    ref y = softmax(g, layer(g, layer(g, INPUT(F32, 700, 40), 70), 20), 1);
    graph_output(g, g_trim(g, y, n, 0));
    cr_expect_eq(loops_that_run_to(g, 700), 0);
    EXPECT_RIGHT(1, -5, 0, 1, 17, 389, 700, INT64_MAX);
}

GRAPH_TEST(limits, few_rows_have_a_kernel_that_leaves_the_weights_in_place) {
    ref n = length_param(g);
    graph_output(
        g, g_trim(g, g_einsum(g, "ab,cb->ac", INPUT(F32, 600, 130), INPUT(F32, 90, 130)), n, 0));
    cr_expect_gt(plan_graph(g->arena, g, &cpu, &(plan_options){0})->steps.count, 1);
    EXPECT_RIGHT(1, 0, 1, 16, 17, 24, 29, 32, 33, 48, 64, 244, 245, 249, 600);
}

GRAPH_TEST(limits, masked_sums_stop_and_lose_their_masks) {
    ref n = length_param(g), x = INPUT(F32, 3000, 40), y = layer(g, x, 50);
    graph_output(g, g_einsum(g, "ab,ac->bc", g_mask(g, x, n, 0, 0), g_mask(g, y, n, 0, 0)));
    graph_output(g, masked_sum(g, y, n, 0));
    graph_output(g, g_reduce(g, OP_AMAX, g_mask(g, y, n, 0, -INFINITY), BIT(0) | BIT(1)));
    cr_expect_eq(loops_that_run_to(g, 3000), 0);
    cr_expect_eq(selections(g), 0);
    EXPECT_RIGHT(1, 0, 1, 300, 2999);
}

GRAPH_TEST(limits, a_mask_that_is_not_the_identity_stops_nothing_but_what_it_hides) {
    ref n = length_param(g);
    graph_output(g, g_reduce(g, OP_SUM, g_mask(g, layer(g, INPUT(F32, 300, 40), 50), n, 0, 1), 1));
    cr_expect_eq(loops_that_run_to(g, 300), 1);
    EXPECT_RIGHT(1, 0, 77, 300);
}

GRAPH_TEST(limits, a_reader_without_a_limit_gets_everything) {
    ref n = length_param(g), y = layer(g, INPUT(F32, 300, 40), 50);
    graph_output(g, masked_sum(g, y, n, 0));
    graph_output(g, g_reduce(g, OP_SUM, y, BIT(1)));
    EXPECT_RIGHT(1, 0, 77);
}

GRAPH_TEST(limits, two_lengths_of_one_axis_share_a_kernel) {
    ref n = length_param(g), m = length_param(g), y = layer(g, INPUT(F32, 600, 40), 50);
    graph_output(g, g_trim(g, g_unary(g, OP_ABS, y), n, 0));
    graph_output(g, masked_sum(g, y, g_binary(g, OP_ADD, m, g_number(g, type_at(g, m), 200)), 0));
    cr_expect_eq(loops_that_run_to(g, 600), 0);
    EXPECT_RIGHT(1, 0, 30, 555);
}

GRAPH_TEST(limits, attention_over_a_cache_stops_at_its_position) {
    ref position = graph_param(g, SCALAR_TYPE(I32), false);
    ref scores = g_einsum(g, "ad,acd->ac", INPUT(F32, 4, 24), INPUT(F32, 4, 900, 24));
    ref seen = apply(g, OP_LE, g_iota(g, TYPE(I32, 4, 900), 1), position);
    ref weights =
        softmax(g, g_where(g, seen, scores, g_number(g, TYPE(F32, 4, 900), -INFINITY)), 1);
    graph_output(g, g_einsum(g, "ac,acd->ad", weights, INPUT(F32, 4, 900, 24)));
    cr_expect_eq(loops_that_run_to(g, 900), 0);
    EXPECT_RIGHT(1, -1, 0, 40, 899, INT32_MAX);
}

GRAPH_TEST(limits, attention_stops_its_queries_and_its_keys) {
    ref n = length_param(g), q = INPUT(F32, 3, 200, 12), k = INPUT(F32, 3, 200, 12);
    ref v = g_mask(g, INPUT(F32, 3, 200, 10), n, 1, 0);
    ref weights = softmax(g, g_mask(g, g_einsum(g, "abd,acd->abc", q, k), n, 2, -INFINITY), 2);
    graph_output(g, g_trim(g, g_einsum(g, "abc,acd->abd", g_mask(g, weights, n, 2, 0), v), n, 1));
    cr_expect_eq(loops_that_run_to(g, 200), 0);
    EXPECT_RIGHT(1, 0, 1, 21, 130, 200);
}

static ref convolution(graph *g, ref x) {
    type windows = *type_at(g, x);
    windows.dims[windows.rank++] = 3;
    view_axis map[] = {{.divisor = 1, .step = {1}},
                       {.divisor = 1, .step = {0, 1}},
                       {.offset = -1, .divisor = 1, .step = {0, 0, 1, 1}}};
    ref filters = INPUT(F32, 12, windows.dims[1], 3);
    return g_einsum(g, "abce,gbe->agc", g_view(g, x, &windows, map), filters);
}

GRAPH_TEST(limits, padded_windows_stop_along_the_batch) {
    ref n = length_param(g);
    graph_output(g, g_trim(g, convolution(g, convolution(g, INPUT(F32, 90, 5, 30))), n, 0));
    cr_expect_eq(loops_that_run_to(g, 90), 0);
    EXPECT_RIGHT(1, 0, 1, 47);
}

GRAPH_TEST(limits, padded_windows_stop_along_their_own_axis) {
    ref n = length_param(g), y = convolution(g, INPUT(F32, 3, 5, 400));
    graph_output(g, g_trim(g, convolution(g, g_mask(g, y, n, 2, 0)), n, 2));
    cr_expect_eq(loops_that_run_to(g, 400), 0);
    EXPECT_RIGHT(1, 0, 1, 47, 400);
}

GRAPH_TEST(limits, rows_that_were_flattened_stop_in_each_example) {
    ref n = length_param(g), y = layer(g, INPUT(F32, 5 * 120, 40), 30);
    graph_output(g, masked_sum(g, g_reshape(g, y, TYPE(F32, 5, 120, 30)), n, 1));
    cr_expect_eq(loops_that_run_to(g, 120), 0);
    EXPECT_RIGHT(1, 0, 13, 120);
}

GRAPH_TEST(limits, scatters_and_running_sums_stop) {
    ref n = length_param(g), y = g_cumsum(g, layer(g, INPUT(F32, 1301, 9), 67), 0);
    ref rows = g_broadcast(g, INPUT(I64, 1301, 1), TYPE(I64, 1301, 67));
    graph_output(g,
                 g_scatter(g, OP_SCATTER_ADD, INPUT(F32, 97, 67), rows, g_mask(g, y, n, 0, 0), 0));
    cr_expect_eq(loops_that_run_to(g, 1301), 0);
    EXPECT_RIGHT(97, 0, 600, 1301);
}

GRAPH_TEST(limits, unwritten_indices_are_never_followed) {
    ref n = length_param(g), order = g_argsort(g, INPUT(F32, 200, 30), 1, false);
    graph_output(g, g_mask(g, g_gather(g, INPUT(F32, 200, 30), order, 1), n, 0, 0));
    cr_expect_eq(loops_that_run_to(g, 200), 1);
    EXPECT_RIGHT(1, 0, 31);
}

GRAPH_TEST(limits, a_check_is_skipped_only_where_its_index_is_masked) {
    ref n = length_param(g), given = INPUT(I64, 500), table = INPUT(F32, 40);
    check c = {CHECK_INDEX, 0, 40, "test"};
    graph_output(
        g, masked_sum(g, g_gather(g, table, g_check(g, g_mask(g, given, n, 0, 0), c), 0), n, 0));
    cr_expect_eq(loops_that_run_to(g, 500), 0);
    graph_output(g, masked_sum(g, g_gather(g, table, g_check(g, given, c), 0), n, 0));
    cr_expect_eq(loops_that_run_to(g, 500), 1);
    EXPECT_RIGHT(40, 0, 123);
}

GRAPH_TEST(limits, a_length_may_be_computed_from_data) {
    ref first = length_param(g);
    ref n = g_binary(g, OP_ADD, first,
                     g_reshape(g, g_reduce(g, OP_AMAX, INPUT(I64, 50), 1), SCALAR_TYPE(I64)));
    graph_output(g, masked_sum(g, layer(g, INPUT(F32, 300, 9), 20), n, 0));
    cr_expect_eq(loops_that_run_to(g, 300), 0);
    EXPECT_RIGHT(30, -100, 0, 200);
}

GRAPH_TEST(limits, a_recurrence_in_one_kernel_leaves_out_the_points_that_are_not_wanted) {
    enum { STEPS = 70, POINTS = 3001, LENGTH = 150, BLOCK = 64 };
    ref n = length_param(g);
    recurrence_builder b = recurrence_begin(g, &(recurrence){STEPS});
    ref state = recurrence_take(&b, ROLE_CARRY, INPUT(F32, POINTS));
    ref row = recurrence_take(&b, ROLE_ROWS, INPUT(F32, STEPS, POINTS));
    ref next = g_unary(b.body, OP_ABS, g_binary(b.body, OP_SUB, state, row));
    ref outputs[] = {next, next};
    recurrence_end_with(&b, &state, 1, outputs, 2);
    graph_output(g, g_trim(g, outputs[0], n, 0));
    graph_output(g, masked_sum(g, outputs[1], n, 1));
    sample s = with_data(g, 1);
    *(int64_t *)s.params.at[0] = LENGTH;
    static float last[2][POINTS], sums[2][STEPS];
    last[1][LENGTH + BLOCK] = -1;
    cr_assert_eq(evaluate_graph(g, (const void *const *)s.params.at, (void *[]){last[0], sums[0]}),
                 FRIT_OK);
    program *p = NULL;
    cr_assert_eq(program_new(g, (device){0}, NULL, SIZES_FIXED, &p), FRIT_OK);
    cr_assert_eq(program_run(p, s.params.at, (void *[]){last[1], sums[1]}), FRIT_OK);
    program_release(p);
    cr_expect_arr_eq(last[1], last[0], LENGTH * sizeof(float));
    cr_expect_arr_eq(sums[1], sums[0], sizeof sums[0], "sixteenths add up exactly");
    cr_expect_eq(last[1][LENGTH + BLOCK], -1);
}

// What the kernel says when it is asked, with parameter 0 as `length`.
static int64_t tasks_at(arena *a, const kernel *k, int64_t length) {
    int64_t *scratch = aligned_alloc(64, (size_t)k->scratch_bytes);
    void **arguments = NEW_ARRAY(a, void *, k->arguments.count);
    for (int i = 0; i < k->arguments.count; i++)
        arguments[i] = &length;
    const register_code *code = interpreter_translate(a, a, k, &cpu);
    char *registers = aligned_alloc(64, (size_t)code->register_bytes);
    interpreter_run(code, arguments, 0, 0, scratch, &(kernel_fault){0}, registers);
    free(registers);
    int64_t tasks = scratch[0];
    free(scratch);
    return tasks;
}

GRAPH_TEST(limits, only_tasks_with_work_are_shared) {
    ref n = length_param(g);
    graph_output(g, g_trim(g, softmax(g, INPUT(F32, 8192, 512), 1), n, 0));
    const kernel *k = plan_graph(g->arena, g, &cpu, &(plan_options){0})->steps.at[0].kernel;
    cr_assert(k->counts_tasks);
    cr_expect_eq(tasks_at(g->arena, k, 8192), k->tasks);
    cr_expect_eq(tasks_at(g->arena, k, 2048), k->tasks / 4);
    cr_expect_eq(tasks_at(g->arena, k, 2), 1, "that is too little to wake a thread for");
}
