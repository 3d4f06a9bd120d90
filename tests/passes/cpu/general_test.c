// General kernels: many sizes share few of them, and they give the bits of the exact ones.
#include "codegen/c/c.h"
#include "runtime/host/profiler.h"
#include "runtime/program/program.h"
#include "tests/passes/formulas.h"

#include <frit/profile.h>
#include <frit/settings.h>
#include <string.h>
#include <xxhash.h>

static const target avx512 = {ISA_AVX512, 64, 32, 32 << 10, 1 << 20, .threads = 2};
static const target avx2 = {ISA_AVX2, 32, 16, 32 << 10, 256 << 10, .threads = 2};

typedef ref formula(graph *g, int64_t n);

static ref layer(graph *g, int64_t n) {
    ref product = g_einsum(g, "ab,cb->ac", INPUT(F32, n, 600), INPUT(F32, 80, 600));
    return g_unary(g, OP_TANH, apply(g, OP_ADD, product, INPUT(F32, 1, 80)));
}

static ref weight_gradient(graph *g, int64_t n) {
    return g_einsum(g, "ab,ac->bc", INPUT(F32, n, 70), INPUT(F32, n, 130));
}

static ref softmax_of_rows(graph *g, int64_t n) { return softmax(g, INPUT(F32, n, 300), 1); }
static ref softmax_along(graph *g, int64_t n) { return softmax(g, INPUT(F32, 300, n), 1); }
static ref column_sums(graph *g, int64_t n) {
    return g_reduce(g, OP_SUM, INPUT(F64, n, 100), BIT(0));
}

static ref attention(graph *g, int64_t n) {
    ref q = INPUT(F32, 4, n, 32), k = INPUT(F32, 4, n, 32), v = INPUT(F32, 4, n, 32);
    return causal_attention(g, q, k, v, 0);
}

static formula *const formulas[] = {layer,         weight_gradient, softmax_of_rows,
                                    softmax_along, column_sums,     attention};

static graph *graph_of(arena *a, formula *f, int64_t n) {
    graph *g = graph_new(a);
    graph_output(g, f(g, n));
    return g;
}

static size_t templates(arena *a, formula *f, const target *t, bool general) {
    map seen = {0};
    for (int64_t n = 70; n < 300; n += 7) {
        const plan *p = plan_graph(a, graph_of(a, f, n), t, &(plan_options){.general = general});
        vec_each (s, &p->steps) {
            const text *source = &c_kernel_source(a, s->kernel, t)->text;
            map_slot(a, &seen, XXH3_64bits(source->data, source->length));
        }
    }
    return seen.count;
}

GRAPH_TEST(general, many_sizes_share_few_templates) {
    for (int i = 0; i < COUNT_OF(formulas); i++) {
        size_t most = formulas[i] == layer || formulas[i] == weight_gradient ? 1 : 4;
        cr_expect_leq(templates(g->arena, formulas[i], &avx512, true), most, "formula %d", i);
        cr_expect_leq(templates(g->arena, formulas[i], &avx2, true), most, "formula %d", i);
    }
    cr_expect_gt(templates(g->arena, layer, &avx512, false), 4);
}

// Their sums are not exact, so another order would show.
static void **inexact_data(const graph *g) {
    void **params = NEW_ARRAY(g->arena, void *, g->params.count);
    uint64_t state = 1;
    for (int k = 0; k < g->params.count; k++) {
        const type *t = type_at(g, g->params.at[k]);
        char *data = params[k] = arena_alloc(g->arena, (size_t)type_bytes(t), 1);
        for (int64_t i = 0; i < type_count(t); i++) {
            state = hash_mix(state, 0);
            scalar value = {.f = (double)(state % 10007) / 50000 - 0.1};
            scalar_store(t->dtype, data + i * dtype_size(t->dtype), value);
        }
    }
    return params;
}

static program *program_for(const graph *g, size_policy sizes) {
    program *p = NULL;
    cr_assert_eq(program_new(g, (device){DEVICE_CPU, 0}, NULL, sizes, &p), FRIT_OK);
    return p;
}

static uint64_t hash_of_result(const graph *g, program *p, void *const *params) {
    size_t bytes = (size_t)type_bytes(type_at(g, g->outputs.at[0]));
    void *result = malloc(bytes);
    cr_assert_eq(program_run(p, params, &result), FRIT_OK);
    uint64_t hash = XXH3_64bits(result, bytes);
    free(result);
    return hash;
}

GRAPH_TEST(general, bits_are_those_of_the_exact_kernels) {
    static const int64_t sizes[] = {2, 9, 16, 45, 64, 131, 530};
    cr_assert_eq(frit_set_compile_policy("never"), FRIT_OK);
    for (int i = 0; i < COUNT_OF(formulas); i++)
        for (int k = 0; k < COUNT_OF(sizes); k++) {
            const graph *sized = graph_of(g->arena, formulas[i], sizes[k]);
            void **params = inexact_data(sized);
            program *exact = program_for(sized, SIZES_HOT);
            program *general = program_for(sized, SIZES_GENERAL);
            cr_expect_eq(hash_of_result(sized, exact, params),
                         hash_of_result(sized, general, params), "formula %d, size %d", i,
                         (int)sizes[k]);
            program_release(exact);
            program_release(general);
        }
}

GRAPH_TEST(general, a_program_that_runs_long_is_planned_once_more_and_keeps_its_bits) {
    graph_output(g, layer(g, 300));
    void **params = inexact_data(g);
    program *p = program_for(g, SIZES_GENERAL);
    uint64_t first = hash_of_result(g, p, params);
    int64_t plans = frit_counter_value(FRIT_COUNTER_PLANS), start = clock_now();
    while (frit_counter_value(FRIT_COUNTER_PLANS) == plans && clock_now() - start < 60000000000)
        cr_assert_eq(hash_of_result(g, p, params), first);
    for (int i = 0; i < 10; i++)
        cr_assert_eq(hash_of_result(g, p, params), first);
    cr_expect_eq(frit_counter_value(FRIT_COUNTER_PLANS), plans + 1);
    program_release(p);
}
