// The transpose of a view, against adding each element back where it was read.
#include "ir/graph/build.h"
#include "ir/graph/view.h"
#include "ir/reference/evaluate.h"
#include "passes/derive/differentiate.h"

#include <criterion/criterion.h>

static uint64_t state = 1;

static int64_t between(int64_t low, int64_t high) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((state >> 33) % (uint64_t)(high - low + 1));
}

static type random_type(int most_rank, int64_t most_size) {
    type t = {FRIT_F64, (int)between(0, most_rank), {0}};
    for (int a = 0; a < t.rank; a++)
        t.dims[a] = between(1, most_size);
    return t;
}

static double *random_values(arena *a, const type *t) {
    double *values = NEW_ARRAY(a, double, type_count(t));
    for (int64_t i = 0; i < type_count(t); i++)
        values[i] = (double)between(-9, 9);
    return values;
}

// The position in the operand that element `flat` of the view reads, or -1.
static int64_t source_of(int64_t flat, const view_axis *map, const type *from, const type *to) {
    int64_t source = 0;
    for (int a = 0; a < from->rank; a++) {
        int64_t at = map[a].offset;
        for (int64_t j = to->rank - 1, rest = flat; j >= 0; rest /= to->dims[j--])
            at += map[a].step[j] * (rest % to->dims[j]);
        if (at < 0 || at % map[a].divisor || at / map[a].divisor >= from->dims[a])
            return -1;
        source = source * from->dims[a] + at / map[a].divisor;
    }
    return source;
}

// Makes the gradient of parameter 0 the output of `g`, with its last parameter as the seed.
static graph *gradient_graph(graph *g, ref y) {
    ref x = g->params.at[0];
    ref seed = graph_param(g, type_at(g, y), false);
    ref *gradient = reverse_mode(&(subgraph){g, &x, 1, &y, 1}, &seed);
    graph_output(g, *gradient);
    return graph_copy(g->arena, g);
}

static void check_view(arena *a, type from, type to, const view_axis *map) {
    graph *g = graph_new(a);
    g = gradient_graph(g, g_view(g, graph_param(g, &from, false), &to, map));

    double *seed = random_values(a, &to);
    double *expected = NEW_ARRAY(a, double, type_count(&from));
    for (int64_t i = 0; i < type_count(&to); i++)
        if (source_of(i, map, &from, &to) >= 0)
            expected[source_of(i, map, &from, &to)] += seed[i];
    double *found = random_values(a, &from);
    cr_assert_eq(evaluate_graph(g, (const void *[]){expected, seed}, (void *[]){found}), FRIT_OK);
    int64_t wrong = 0;
    for (int64_t i = 0; i < type_count(&from); i++)
        wrong += found[i] != expected[i];
    cr_assert_eq(wrong, 0, "%s viewed as %s", type_name(&from).text, type_name(&to).text);
}

static void check_random_view(arena *a, void *unused) {
    (void)unused;
    type from = random_type(3, between(0, 1) ? 6 : 20);
    type to = random_type(4, 4);
    view_axis map[MAX_RANK] = {0};
    for (int k = 0; k < from.rank; k++) {
        map[k] = (view_axis){between(-2, from.dims[k]), between(0, 3) ? 1 : between(2, 3), {0}};
        for (int j = 0; j < to.rank; j++)
            map[k].step[j] = between(0, 1) ? 0 : between(0, 1) ? between(-1, 2) : between(-6, 8);
    }
    check_view(a, from, to, map);
}

static void run(void (*work)(arena *a, void *context)) {
    arena a = {0};
    cr_assert_eq(arena_try(&a, work, NULL), FRIT_OK, "%s", error_message());
    arena_free(&a);
}

Test(transpose_view, any_map_returns_each_element_to_where_it_was_read) {
    for (int i = 0; i < 4000; i++)
        run(check_random_view);
}

static void check_random_windows(arena *a, void *unused) {
    (void)unused;
    type from = {FRIT_F64, 2, {between(20, 200), 3}};
    type to = {FRIT_F64, 3, {between(8, 16), between(1, 3), between(8, 30)}};
    int64_t step = between(0, 1) ? 1 : between(-2, 2);
    view_axis map[] = {{between(-9, 40), between(0, 3) ? 1 : 2, {between(-8, 16), 0, step}},
                       {0, 1, {0, 1, between(0, 5) == 0}}};
    check_view(a, from, to, map);
}

Test(transpose_view, long_windows_return_each_element_to_where_it_was_read) {
    for (int i = 0; i < 400; i++)
        run(check_random_windows);
}

static void check_frames(arena *a, void *unused) {
    (void)unused;
    graph *g = graph_new(a);
    ref signal = graph_param(g, &(type){FRIT_F32, 1, {480240}}, false);
    view_axis map = {.divisor = 1, .step = {160, 1}};
    g = gradient_graph(g, g_view(g, signal, &(type){FRIT_F32, 2, {3000, 400}}, &map));
    for (ref r = 0; r < g->nodes.count; r++)
        cr_assert_leq(type_count(type_at(g, r)), 4 * 480240L);
}

Test(transpose_view, a_sample_sums_only_the_frames_that_hold_it) { run(check_frames); }

static int count_of(const graph *g, op o) {
    int count = 0;
    for (ref r = 0; r < g->nodes.count; r++)
        count += node_at(g, r)->op == o;
    return count;
}

static void check_strided_storage(arena *a, void *unused) {
    (void)unused;
    graph *g = graph_new(a);
    ref flat = graph_param(g, &(type){FRIT_F32, 1, {1 << 30}}, false);
    view_axis map = {.offset = 5, .divisor = 1, .step = {1, 1 << 20, 1 << 10}};
    g = gradient_graph(g, g_view(g, flat, &(type){FRIT_F32, 3, {1000, 900, 1024}}, &map));
    cr_assert_eq(count_of(g, OP_SUM) + count_of(g, OP_SCATTER_ADD), 0);
}

Test(transpose_view, strides_over_flat_storage_need_no_sum) { run(check_strided_storage); }

static void check_convolution(arena *a, void *unused) {
    (void)unused;
    graph *g = graph_new(a);
    ref image = graph_param(g, &(type){FRIT_F32, 4, {2, 5, 9, 9}}, false);
    ref weights = graph_param(g, &(type){FRIT_F32, 4, {7, 5, 3, 3}}, false);
    view_axis map[] = {
        {0, 1, {1}}, {0, 1, {0, 1}}, {-1, 1, {0, 0, 1, 0, 1}}, {-1, 1, {0, 0, 0, 1, 0, 1}}};
    ref windows = g_view(g, image, &(type){FRIT_F32, 6, {2, 5, 9, 9, 3, 3}}, map);
    g = gradient_graph(g, g_einsum(g, "abcdef,gbef->agcd", windows, weights));
    cr_assert_eq(count_of(g, OP_SUM), 0);
    cr_assert_eq(node_at(g, g->outputs.at[0])->op, OP_CONTRACT);
}

Test(transpose_view, gradient_of_a_convolution_is_one_contraction) { run(check_convolution); }
