// What is chosen for a processor that the test describes, and that emitting follows a schedule
// which has been changed by hand.
#include "passes/cpu/choose.h"
#include "passes/plan/plan.h"
#include "tests/passes/formulas.h"
#include "tests/passes/with_data.h"

#include <string.h>

static const target avx512 = {ISA_AVX512, 64, 32, 32 << 10, 1 << 20, .threads = 2};
static const target avx2 = {ISA_AVX2, 32, 16, 32 << 10, 256 << 10, .threads = 2};

// The linker sends the library's calls of cpu_choose here.
static void (*alter)(cpu_schedule *s);
__typeof__(cpu_choose) real_choose __asm__("__real_cpu_choose");
__typeof__(cpu_choose) wrapped_choose __asm__("__wrap_cpu_choose");

cpu_schedule *wrapped_choose(pool *p, const group *g, const target *t, int lanes, bool general) {
    cpu_schedule *s = real_choose(p, g, t, lanes, general);
    if (alter)
        alter(s);
    return s;
}

static const kernel *first_kernel(graph *g, const target *t) {
    const plan *p = plan_graph(g->arena, g, t, &(plan_options){0});
    step_list steps = steps_list(g->arena, &p->steps);
    vec_each (s, &steps)
        if ((*s)->kernel)
            return (*s)->kernel;
    return NULL;
}

static const cpu_schedule *chosen(graph *g, const target *t) {
    return first_kernel(g, t)->schedule;
}

static const char *printed(graph *g, const target *t) {
    const kernel *k = first_kernel(g, t);
    text out = {.arena = g->arena};
    k->print_schedule(&out, k->schedule);
    return text_string(&out);
}

GRAPH_TEST(cpu_choice, a_small_map_is_one_tile_on_one_thread) {
    graph_output(g, g_unary(g, OP_NEG, INPUT(F64, 100)));
    cr_expect_str_eq(printed(g, &avx512), "schedule: tiles, 8 lanes, one thread, tile 100\n"
                                          "  sweep of stages 0: lanes along i0, 1 at a time\n");
}

GRAPH_TEST(cpu_choice, a_softmax_sweeps_rows_that_stay_in_cache) {
    graph_output(g, softmax(g, INPUT(F32, 4096, 1024), 1));
    const cpu_schedule *s = chosen(g, &avx512);
    cr_expect(s->kind == CPU_TILES && s->parallel && s->rank == 1 && s->strip == NO_AXIS);
    cr_expect_leq(s->size[0] * 1024 * 4, avx512.l1_bytes);
    cr_assert_eq(s->sweep_count, 3);
    for (int i = 0; i < 3; i++)
        cr_expect_eq(s->sweeps[i].loops.axis, 1);
}

GRAPH_TEST(cpu_choice, short_rows_have_a_lane_each) {
    graph_output(g, softmax(g, INPUT(F32, 5003, 10), 1));
    cr_expect_eq(chosen(g, &avx512)->strip, 0);
}

GRAPH_TEST(cpu_choice, a_register_tile_follows_the_registers) {
    graph_output(g, matmul(g, INPUT(F32, 1024, 1024), INPUT(F32, 1024, 1024)));
    const cpu_schedule *wide = chosen(g, &avx512), *narrow = chosen(g, &avx2);
    cr_assert(wide->kind == CPU_PRODUCT && wide->sweeps[0].kind == SWEEP_PRODUCT);
    const product_choice *c = &wide->sweeps[0].product;
    cr_expect(c->tile_rows == 6 && c->vectors == 4 && narrow->sweeps[0].product.vectors == 2);
    cr_expect(c->second_across && c->packs_panel && !c->packs_rows);
}

GRAPH_TEST(cpu_choice, a_wide_panel_stays_in_a_large_l1_if_many_rows_use_it) {
    target roomy = avx512;
    roomy.l1_bytes = 48 << 10;
    ref weights = INPUT(F32, 1024, 1024);
    graph_output(g, matmul(g, INPUT(F32, 512, 1024), weights));
    cr_expect_lt(chosen(g, &roomy)->sweeps[0].product.block_depth * 4 * 64, roomy.l1_bytes);
    cr_expect_gt(chosen(g, &avx512)->sweeps[0].product.block_depth * 4 * 64, avx512.l1_bytes);
    g->outputs.at[0] = matmul(g, INPUT(F32, 32, 1024), weights);
    cr_expect_gt(chosen(g, &roomy)->sweeps[0].product.block_depth * 4 * 64, roomy.l1_bytes);
}

typedef struct stores {
    int streamed, strided;
} stores;

static stores count_stores(graph *g, const target *t) {
    stores counts = {0};
    stmt_vec all = stmt_list(g->arena, first_kernel(g, t)->body);
    vec_each (s, &all)
        if ((*s)->kind == S_STORE) {
            counts.streamed += (*s)->stream;
            counts.strided += shape_of_access((*s)->to.index).stride > 1;
        }
    return counts;
}

GRAPH_TEST(cpu_choice, a_product_is_stored_past_the_caches_only_if_it_would_not_fit) {
    ref weights = INPUT(F32, 1024, 1024);
    graph_output(g, matmul(g, INPUT(F32, 1024, 1024), weights));
    cr_expect_gt(count_stores(g, &avx512).streamed, 0);
    g->outputs.at[0] = matmul(g, INPUT(F32, 64, 1024), weights);
    cr_expect_eq(count_stores(g, &avx512).streamed, 0);
}

GRAPH_TEST(cpu_choice, a_sheet_that_is_asked_for_is_stored_in_whole_vectors) {
    ref scores = g_einsum(g, "abd,acd->abc", INPUT(F32, 2, 100, 32), INPUT(F32, 2, 150, 32));
    ref weights = softmax(g, scores, 2);
    graph_output(g, g_einsum(g, "abc,acd->abd", weights, INPUT(F32, 2, 150, 32)));
    graph_output(g, weights);
    cr_assert_eq(chosen(g, &avx512)->kind, CPU_CHAIN);
    cr_expect_eq(count_stores(g, &avx512).strided, 0);
    sample s = with_data(g, 97);
    const char *fault = judge_cpu(g->arena, &s);
    cr_expect_null(fault, "%s", fault);
}

GRAPH_TEST(cpu_choice, attention_goes_a_strip_at_a_time) {
    graph_output(g, causal_attention(g, INPUT(F32, 8, 512, 64), INPUT(F32, 8, 512, 64),
                                     INPUT(F32, 8, 512, 64), 0));
    const cpu_schedule *s = chosen(g, &avx512);
    cr_assert_eq(s->kind, CPU_CHAIN);
    cr_expect_eq(s->size[s->strip], 64);
}

static void scatter_rows(graph *g) {
    ref rows = g_broadcast(g, INPUT(I64, 4001, 1), TYPE(I64, 4001, 67));
    graph_output(g,
                 g_scatter(g, OP_SCATTER_ADD, INPUT(F32, 97, 67), rows, INPUT(F32, 4001, 67), 0));
}

GRAPH_TEST(cpu_choice, a_large_scatter_is_shared_by_destination) {
    scatter_rows(g);
    cr_expect_eq(chosen(g, &avx2)->kind, CPU_SCATTER);
}

// With `change`, the first kernel must have `tasks`, a schedule that says `words`, and right
// results.
static void expect_followed(graph *g, void (*change)(cpu_schedule *), int64_t tasks,
                            const char *words) {
    cr_assert_neq(first_kernel(g, &avx2)->tasks, tasks);
    alter = change;
    cr_expect_eq(first_kernel(g, &avx2)->tasks, tasks);
    cr_expect(strstr(printed(g, &avx2), words), "%s", printed(g, &avx2));
    sample s = with_data(g, 97);
    const char *fault = judge_cpu(g->arena, &s);
    cr_expect_null(fault, "%s", fault);
    alter = NULL;
}

static void turn_the_product(cpu_schedule *s) {
    s->parallel = true;
    s->size[0] = s->span[0] = 37;
    s->size[1] = s->span[1] = 70;
    s->sweeps[0].product =
        (product_choice){!s->sweeps[0].product.second_across, 4, 3, 48, 16, true, true};
}

GRAPH_TEST(cpu_choice, a_product_can_have_other_tiles_and_packing) {
    graph_output(g, matmul(g, INPUT(F32, 101, 130), INPUT(F32, 130, 150)));
    expect_followed(g, turn_the_product, 9, "4 rows x 3 vectors, first factor across lanes");
}

static void turn_the_sweeps(cpu_schedule *s) {
    s->parallel = true;
    s->size[0] = s->span[0] = 40;
    s->sweeps[0].loops = (loops_choice){NO_AXIS, 1};
    s->sweeps[1].loops = (loops_choice){0, 2};
    s->sweeps[2].loops = (loops_choice){1, 4};
}

GRAPH_TEST(cpu_choice, sweeps_can_have_other_axes_and_unrolling) {
    graph_output(g, softmax(g, INPUT(F32, 101, 203), 1));
    expect_followed(g, turn_the_sweeps, 3,
                    "0: scalar\n  sweep of stages 1 2: lanes along i0, 2 at");
}

static void cut_across_columns(cpu_schedule *s) {
    if (s->size[0] != 301)
        return;
    s->parallel = true;
    s->size[0] = 25;
    s->span[0] = 50;
    s->sweeps[0].loops.axis = 7; // there is none, so emitting chooses
}

GRAPH_TEST(cpu_choice, tasks_that_cut_a_reduction_leave_parts) {
    graph_output(g, g_reduce(g, OP_SUM, INPUT(F32, 301, 45), BIT(0)));
    expect_followed(g, cut_across_columns, 7, "task 50 x 45\n  sweep of stages 0: lanes along i1");
}

static void share_coarsely(cpu_schedule *s) { s->scatter = (scatter_choice){30, 100, 2}; }

GRAPH_TEST(cpu_choice, a_scatter_can_have_other_tasks) {
    scatter_rows(g);
    expect_followed(g, share_coarsely, 4, "30 destinations a task");
}
