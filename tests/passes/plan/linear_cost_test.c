// Ten times the graph must cost about ten times as much, in every pass and for every shape of
// graph. The cost here is arena bytes, which do not depend on the machine. With FRIT_TEST_TIMES
// set, the times are printed beside them.
#include "base/integer.h"
#include "ir/graph/build.h"
#include "passes/derive/batch.h"
#include "passes/derive/differentiate.h"
#include "passes/simplify/simplify.h"
#include "runtime/program/program.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Tables grow fourfold at a time, so tenfold contents can take sixteen times the room.
enum { SHORT = 200, LONG = 10 * SHORT, MOST_GROWTH = 18 };

static const type matrix = {FRIT_F32, 2, {64, 64}};

static ref input(graph *g) { return graph_param(g, &matrix, false); }

static ref chain(graph *g, ref x, int length) {
    ref y = input(g);
    for (int i = 0; i < length; i++)
        x = g_unary(g, OP_TANH, g_binary(g, OP_MUL, x, y));
    return x;
}

// Each value is read twice, so there are exponentially many paths.
static ref ladder(graph *g, ref x, int length) {
    for (int i = 0; i < length; i++)
        x = g_binary(g, OP_ADD, g_slice(g, x, i % 2, 1, 64), g_permute(g, x, (int[]){1, 0}));
    return x;
}

static ref many_inputs(graph *g, ref x, int length) {
    for (int i = 0; i < length; i++)
        x = g_binary(g, OP_ADD, x, input(g));
    return x;
}

static ref many_outputs(graph *g, ref x, int length) {
    ref shared = g_unary(g, OP_EXP, x);
    for (int i = 0; i < length; i++)
        graph_output(g, g_binary(g, OP_MUL, shared, g_number(g, &matrix, i + 2)));
    return shared;
}

static ref layers(graph *g, ref x, int length) {
    for (int i = 0; i < length / 2; i++) {
        ref y = g_einsum(g, "ab,bc->ac", x, input(g));
        x = g_binary(g, OP_SUB, y, g_broadcast(g, g_reduce(g, OP_SUM, y, BIT(1)), &matrix));
    }
    return x;
}

static ref updates(graph *g, ref x, int length) {
    for (int i = 0; i < length; i++)
        x = g_update_slice(g, x, g_unary(g, OP_SIN, g_slice(g, x, 0, (7 * i + 3) % 64, 1)), 0,
                           i % 64);
    return x;
}

static ref many_parts(graph *g, ref x, int length) {
    ref *parts = NEW_ARRAY(g->arena, ref, length);
    for (int i = 0; i < length; i++)
        parts[i] = g_binary(g, OP_MUL, x, g_number(g, &matrix, i + 2));
    return g_cat(g, parts, length, 0);
}

static subgraph whole(arena *a, const graph *original) {
    graph *g = graph_copy(a, original);
    return (subgraph){g, g->params.at, 1, &vec_last(&g->outputs), 1};
}

static void run_simplify(arena *a, const graph *g) { simplify(a, g); }

static void run_forward(arena *a, const graph *g) {
    subgraph f = whole(a, g);
    forward_mode(&f, (ref[]){input(f.g)});
}

static void run_reverse(arena *a, const graph *g) {
    subgraph f = whole(a, g);
    reverse_mode(&f, stand_ins(f.g, f.outputs, 1));
}

static void run_batch(arena *a, const graph *g) {
    subgraph f = whole(a, g);
    type batch = batched_type(f.g, &matrix, 3);
    batch_function(&f, (ref[]){graph_param(f.g, &batch, false)}, 3);
}

static void run_plan_and_emit(arena *a, const graph *g) {
    device cpu = {DEVICE_CPU, 0};
    const plan *p = program_plan(a, g, cpu, NULL, SIZES_FIXED);
    for (int i = 0; i < p->steps.count; i++)
        if (p->steps.at[i].kernel)
            program_source(a, &p->steps.at[i], cpu);
}

typedef struct experiment {
    ref (*shape)(graph *g, ref x, int length);
    void (*pass)(arena *a, const graph *g);
    int length;
    graph *graph;
    double bytes, seconds;
} experiment;

static void build(arena *a, void *context) {
    experiment *e = context;
    e->graph = graph_new(a);
    ref result = e->shape(e->graph, input(e->graph), e->length);
    graph_output(e->graph, result);
}

static void run(arena *a, void *context) {
    experiment *e = context;
    clock_t start = clock();
    e->pass(a, e->graph);
    e->seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    e->bytes = (double)a->bytes;
}

static experiment perform(experiment e) {
    arena graphs = {0}, work = {0};
    cr_assert_eq(arena_try(&graphs, build, &e), FRIT_OK, "%s", error_message());
    cr_assert_eq(arena_try(&work, run, &e), FRIT_OK, "%s", error_message());
    arena_free(&work);
    arena_free(&graphs);
    return e;
}

static void expect_linear(const char *name, void (*pass)(arena *a, const graph *g)) {
    static const struct {
        const char *name;
        ref (*build)(graph *g, ref x, int length);
    } shapes[] = {{"chain", chain},
                  {"ladder", ladder},
                  {"many inputs", many_inputs},
                  {"many outputs", many_outputs},
                  {"layers", layers},
                  {"updates", updates},
                  {"many parts", many_parts}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        experiment small = perform((experiment){shapes[i].build, pass, .length = SHORT});
        experiment large = perform((experiment){shapes[i].build, pass, .length = LONG});
        cr_expect_leq(large.bytes, MOST_GROWTH * small.bytes, "%s of %s grew %.1f times", name,
                      shapes[i].name, large.bytes / small.bytes);
        if (getenv("FRIT_TEST_TIMES"))
            printf("%s of %s: %.1f times the bytes, %.1f times the time, %.1f us a step\n", name,
                   shapes[i].name, large.bytes / small.bytes, large.seconds / small.seconds,
                   1e6 * large.seconds / LONG);
    }
}

Test(linear_cost, simplifying) { expect_linear("simplifying", run_simplify); }
Test(linear_cost, forward_mode) { expect_linear("forward mode", run_forward); }
Test(linear_cost, reverse_mode) { expect_linear("reverse mode", run_reverse); }
Test(linear_cost, batching) { expect_linear("batching", run_batch); }
Test(linear_cost, planning_and_emitting) {
    expect_linear("planning and emitting", run_plan_and_emit);
}
