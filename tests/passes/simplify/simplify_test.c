#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/simplify/simplify.h"
#include "tests/support/graphs.h"
#include "tests/support/random_graph.h"

// The ops that are left, parameters apart, once `r` has been simplified.
static const char *remains(graph *g, ref r) {
    g->outputs.count = 0;
    graph_output(g, r);
    const graph *simple = simplify(g->arena, g);
    text names = {.arena = g->arena};
    for (ref i = simple->params.count; i < simple->nodes.count; i++)
        text_printf(&names, "%s%s", names.length ? " " : "", ops[node_at(simple, i)->op].name);
    return text_string(&names);
}

#define REMAINS(r, names)                                                                          \
    do {                                                                                           \
        const char *left = remains(g, (r));                                                        \
        cr_expect_str_eq(left, (names), "left: %s", left);                                         \
    } while (0)

static ref with(graph *g, op o, ref x, double c) {
    return g_binary(g, o, x, g_number(g, type_at(g, x), c));
}

GRAPH_TEST(simplify, exact_identities_vanish) {
    ref x = graph_param(g, TYPE(F32, 8), false);
    REMAINS(with(g, OP_SUB, with(g, OP_DIV, with(g, OP_MUL, with(g, OP_ADD, x, -0.0), 1), 1), 0),
            "");
    REMAINS(g_unary(g, OP_NEG, g_unary(g, OP_STOP_GRADIENT, g_unary(g, OP_NEG, x))), "");
    REMAINS(g_cast(g, g_cast(g, x, FRIT_F64), FRIT_F32), "");
    REMAINS(g_where(g, g_number(g, TYPE(BOOL, 8), 0), g_unary(g, OP_EXP, x), x), "");
    REMAINS(with(g, OP_DIV, x, 8), "const mul");
    REMAINS(with(g, OP_MUL, g_cast(g, x, FRIT_I32), 0), "const");
}

GRAPH_TEST(simplify, identities_of_real_numbers_stay) {
    ref x = graph_param(g, TYPE(F32, 8), false);
    REMAINS(with(g, OP_MUL, x, 0), "const mul");
    REMAINS(with(g, OP_ADD, x, 0), "const add");
    REMAINS(with(g, OP_DIV, x, 3), "const div");
    REMAINS(g_binary(g, OP_SUB, x, x), "sub");
    REMAINS(g_cast(g, g_cast(g, x, FRIT_F16), FRIT_F32), "cast cast");
    REMAINS(g_unary(g, OP_BARRIER, g_tagged(g, OP_DISTINCT, x)), "distinct barrier");
    REMAINS(g_tagged(g, OP_ALIAS, x), "");
}

GRAPH_TEST(simplify, only_correctly_rounded_operations_fold) {
    ref two = g_broadcast(g, g_number(g, SCALAR_TYPE(F32), 2), TYPE(F32, 3, 4));
    REMAINS(g_unary(g, OP_SQRT, g_reshape(g, with(g, OP_ADD, two, 1), TYPE(F32, 12))), "const");
    REMAINS(g_unary(g, OP_EXP, two), "const exp view");
    REMAINS(g_slice(g, two, 0, -1, 3), "const view");
}

GRAPH_TEST(simplify, a_check_that_can_fail_stays) {
    check c = {CHECK_INDEX, 0, 3, "test"};
    ref ones = g_number(g, TYPE(F32, 3), 1);
    REMAINS(g_gather(g, ones, g_check(g, g_number(g, TYPE(I64, 1), 2), c), 0), "const");
    REMAINS(g_gather(g, ones, g_check(g, g_number(g, TYPE(I64, 1), 5), c), 0),
            "const const check gather");
    c.high = 0;
    REMAINS(g_gather(g, g_slice(g, ones, 0, 0, 0), g_check(g, g_iota(g, TYPE(I64, 2), 0), c), 0),
            "iota check const gather");
}

GRAPH_TEST(simplify, chains_of_movement_become_one_view) {
    ref x = graph_param(g, TYPE(F32, 4, 6), false);
    ref flat = g_reshape(g, x, TYPE(F32, 24));
    REMAINS(g_reshape(g, flat, TYPE(F32, 4, 6)), "");
    REMAINS(g_slice(g, flat, 0, 6, 6), "view");
    REMAINS(g_slice(g, g_slice(g, x, 1, -2, 10), 1, 2, 6), "");
    REMAINS(g_slice(g, g_permute(g, x, (int[]){1, 0}), 0, -1, 8), "view");
    REMAINS(g_slice(g, g_slice(g, x, 1, 2, 2), 1, -1, 4), "view view");
    REMAINS(g_reshape(g, g_broadcast(g, x, TYPE(F32, 2, 3, 4, 6)), TYPE(F32, 6, 4, 6)), "view");
}

GRAPH_TEST(simplify, work_on_broadcasts_is_done_once) {
    ref x = g_broadcast(g, graph_param(g, TYPE(F32, 1, 5), false), TYPE(F32, 8, 5));
    REMAINS(with(g, OP_MUL, g_unary(g, OP_EXP, x), 3), "exp const mul view");
    REMAINS(g_cumsum(g, x, 1), "cumsum view");
    REMAINS(g_reduce(g, OP_SUM, x, 2), "sum view");
    REMAINS(g_reduce(g, OP_SUM, x, 1), "const mul");
    REMAINS(g_reduce(g, OP_AMAX, x, 1), "");
}

GRAPH_TEST(simplify, a_batch_of_products_with_one_matrix_is_one_product) {
    ref x = graph_param(g, TYPE(F32, 8, 3, 4), false);
    ref w = graph_param(g, TYPE(F32, 4, 5), false);
    REMAINS(g_einsum(g, "abc,acd->abd", x, g_broadcast(g, w, TYPE(F32, 8, 4, 5))), "contract");
    REMAINS(g_einsum(g, "ab,cd->abcd", w, w), "view view mul");
}

GRAPH_TEST(simplify, sums_skip_padding_and_one_hot_zeros) {
    const type *t = TYPE(F32, 4, 100);
    ref x = graph_param(g, t, false);
    ref label = g_broadcast(g, graph_param(g, TYPE(I64, 4, 1), false), t);
    ref weight = g_broadcast(g, graph_param(g, TYPE(F32, 4, 1), false), t);
    REMAINS(g_reduce(g, OP_SUM, g_slice(g, x, 1, -3, 110), 2), "sum");
    ref hot = g_binary(g, OP_EQ, g_iota(g, TYPE(I64, 4, 100), 1), label);
    REMAINS(g_reduce(g, OP_SUM, g_where(g, hot, weight, g_number(g, t, 0)), 2),
            "const le const lt const and where");
}

GRAPH_TEST(simplify, small_updates_become_selects_and_large_ones_stay) {
    ref part = graph_param(g, TYPE(F32, 1, 4), false);
    ref small = graph_param(g, TYPE(F32, 3, 4), false);
    ref large = graph_param(g, TYPE(F32, 300, 4), false);
    REMAINS(g_update_slice(g, small, part, 0, 1), "const view view where");
    ref written = g_update_slice(g, g_update_slice(g, large, part, 0, 7), small, 0, 8);
    REMAINS(written, "update update");
    REMAINS(g_slice(g, written, 0, 7, 1), "");
    REMAINS(g_slice(g, written, 0, 0, 8), "update update view");
    REMAINS(g_update_slice(g, g_unary(g, OP_EXP, large), large, 0, 0), "");
    REMAINS(g_cat(g, (ref[]){large, large}, 2, 0), "empty update update");
    REMAINS(g_cat(g, (ref[]){large, large}, 2, 1), "const view view view where");
}

static const char *judge_form(arena *a, const sample *s) {
    const graph *g = simplify(a, s->graph);
    const bool *needed = graph_needed(a, g);
    graph_verify(g);
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        if (n->op == OP_CALL || n->op == OP_STOP_GRADIENT || n->op == OP_CAT)
            return ops[n->op].name;
        if (n->op != OP_PARAM && (!needed[r] || (n->op != OP_EMPTY && !type_count(&n->type))))
            return "a dead or empty node";
        for (int i = 0; i < n->arity; i++)
            if (!type_count(type_at(g, n->in[i])))
                return "an empty operand";
    }
    return judge_simplify(a, s);
}

Test(simplify, random_graphs_keep_their_values_and_take_the_promised_form) {
    for (uint64_t seed = 0; seed < 4000; seed += 20) {
        arena a = {0};
        sample_options options = {.most_elements = seed % 200 ? 60 : 1000};
        const char *fault = judge_programs(&a, judge_form, seed, 20, options);
        cr_assert_null(fault, "%s", fault);
        arena_free(&a);
    }
}
