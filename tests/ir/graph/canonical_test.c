// What the rest of the compiler relies on index expressions to cancel.
#include "ir/loop/index.h"
#include "ir/loop/rewrite.h"
#include "tests/support/graphs.h"

GRAPH_TEST(canonical, an_address_taken_apart_and_put_together_is_itself) {
    pool p = {.arena = g->arena};
    const expr *x = i_var(&p, 0, 105);
    const expr *digits[] = {i_digit(&p, x, 35, 3), i_digit(&p, x, 7, 5), i_digit(&p, x, 1, 7)};
    cr_expect_eq(i_affine(&p, FRIT_I64, 0, 3, digits, (int64_t[]){35, 7, 1}), x);
}

GRAPH_TEST(canonical, the_digits_of_a_row_major_address_are_its_variables) {
    pool p = {.arena = g->arena};
    const expr *vars[] = {i_var(&p, 0, 3), i_var(&p, 1, 5), i_var(&p, 2, 7)};
    const expr *address = i_affine(&p, FRIT_I64, 0, 3, vars, (int64_t[]){35, 7, 1});
    cr_expect_eq(i_digit(&p, address, 7, 5), vars[1]);
    cr_expect_eq(i_stride(address, 1), 7);
    cr_expect_eq(i_stride(i_div(&p, address, 2), 1), IRREGULAR);
    cr_expect(x_is(i_below(&p, address, 105), 1));
    cr_expect_neq(i_below(&p, address, 104)->kind, X_CONST);
}

GRAPH_TEST(canonical, lanes_are_compared_in_i32_only_where_that_fits) {
    pool p = {.arena = g->arena};
    for (int bits = 20; bits <= 40; bits += 20) {
        const expr *at = i_add(&p, i_var(&p, 0, (int64_t)1 << bits), i_lane(&p, 8));
        const expr *test = x_binary(&p, OP_LT, at, i_const(&p, 1000));
        cr_expect_eq(test->in[0]->dtype, bits < 32 ? FRIT_I32 : FRIT_I64);
    }
}

GRAPH_TEST(canonical, rewriting_a_very_deep_expression_needs_no_stack) {
    pool p = {.arena = g->arena};
    const expr *e = x_cast(&p, FRIT_F64, i_var(&p, 0, 10)), *one = x_number(&p, FRIT_F64, 1);
    for (int i = 0; i < 100000; i++)
        e = x_binary(&p, OP_ADD, e, one);
    cr_expect_eq(x_substitute(&p, e, 0, i_const(&p, 7)), x_number(&p, FRIT_F64, 100007));
}
