#include "ir/graph/view.h"
#include "tests/support/graphs.h"

#include <string.h>

GRAPH_TEST(graph, equal_nodes_merge_and_others_do_not) {
    ref x = graph_param(g, TYPE(F32, 4), false);
    ref y = graph_param(g, TYPE(F32, 4), false);
    cr_expect_neq(x, y);
    cr_expect_eq(g_binary(g, OP_SUB, x, y), g_binary(g, OP_SUB, x, y));
    cr_expect_neq(g_binary(g, OP_SUB, x, y), g_binary(g, OP_SUB, y, x));
    cr_expect_eq(g_slice(g, x, 0, 1, 2), g_slice(g, x, 0, 1, 2));
    cr_expect_neq(g_slice(g, x, 0, 1, 2), g_slice(g, x, 0, 2, 2));
    cr_expect_neq(g_number(g, TYPE(F32, 4), 0.0), g_number(g, TYPE(F32, 4), -0.0));
    cr_expect_neq(g_tagged(g, OP_DISTINCT, x), g_tagged(g, OP_DISTINCT, x));
    cr_expect_neq(g_argsort(g, x, 0, true), g_argsort(g, x, 0, false));
    graph_verify(g);
}

GRAPH_TEST(graph, a_copy_keeps_parameters_and_drops_dead_nodes) {
    graph_param(g, SCALAR_TYPE(I64), true);
    ref x = graph_param(g, TYPE(F32, 2, 3), false);
    g_unary(g, OP_EXP, x);
    view_axis map[] = {{.divisor = 1, .step = {0, 1}},
                       {.offset = -1, .divisor = 2, .step = {-3, 1}}};
    ref view = g_view(g, x, TYPE(F32, 4, 2), map);
    ref scaled = g_binary(g, OP_MUL, view, g_number(g, TYPE(F32, 4, 2), 0.1));
    graph_output(g, g_reduce(g, OP_SUM, g_einsum(g, "ab,bc->ac", scaled, x), 3));
    cr_expect_str_eq(graph_text(graph_copy(g->arena, g)),
                     "%0 = param 0 by value : i64[]\n"
                     "%1 = param 1 : f32[2, 3]\n"
                     "%2 = view %1 [i1, (-3*i0 + i1 - 1) / 2] : f32[4, 2]\n"
                     "%3 = const 0.1 : f32[4, 2]\n"
                     "%4 = mul %2, %3 : f32[4, 2]\n"
                     "%5 = contract %4, %1 ab,bc->ac : f32[4, 3]\n"
                     "%6 = sum %5 over 0 1 : f32[1, 1]\n"
                     "return %6\n");
}

enum { MISTAKES = 12 };

static void make_mistake(arena *a, void *context) {
    graph *g = graph_new(a);
    ref x = graph_param(g, TYPE(F32, 2, 3), false);
    ref y = graph_param(g, TYPE(F32, 3, 2), false);
    ref i = graph_param(g, TYPE(I32, 2, 3), false);
    view_axis repeating[] = {{.divisor = 1, .step = {1}}, {.divisor = 1}};
    switch (*(int *)context) {
    case 0: g_binary(g, OP_ADD, x, y); break;
    case 1: g_binary(g, OP_ADD, x, i); break;
    case 2: g_unary(g, OP_EXP, i); break;
    case 3: g_where(g, x, x, x); break;
    case 4: g_reshape(g, x, TYPE(F32, 5)); break;
    case 5: g_update_slice(g, x, x, 1, 1); break;
    case 6: g_update(g, x, x, repeating); break;
    case 7: g_gather(g, x, i, 0); break;
    case 8: g_einsum(g, "ab,ac->bc", x, y); break;
    case 9: g_cat(g, (ref[]){x, y}, 2, 0); break;
    case 10: g_const(g, TYPE(U8, 1), (scalar){.i = 256}); break;
    case 11: g_broadcast(g, x, TYPE(F32, 2, 4)); break;
    default: g_broadcast(g, x, TYPE(F32, INT64_C(1) << 40, INT64_C(1) << 40, 2, 3));
    }
}

Test(graph, a_node_that_breaks_its_rule_is_refused) {
    for (int mistake = 0; mistake <= MISTAKES; mistake++) {
        arena a = {0};
        frit_status status = arena_try(&a, make_mistake, &mistake);
        cr_expect_eq(status, mistake < MISTAKES ? FRIT_ERROR_INTERNAL : FRIT_ERROR_LIMIT, "%d",
                     mistake);
        cr_expect(strchr(error_message(), '['), "no type is named in: %s", error_message());
        arena_free(&a);
    }
}
