// Sparse Jacobians and Hessians. tests/python/test_sparse_derivatives.py judges many more patterns.
#include "fixture.h"

// The first element is the sum of all the squares, and each other is its own input times the first.
static frit_tensor arrow(frit_tensor x) {
    frit_tensor rest = frit_narrow(x, 0, 1, frit_numel(x) - 1);
    frit_tensor parts[] = {frit_sum(frit_square(x), ALL, true),
                           frit_mul(rest, frit_select(x, 0, 0))};
    return frit_cat(parts, 2, 0);
}

TEST_IN(MODE_FUSED, sparse_derivatives, both_modes_fill_one_matrix) {
    frit_tensor x = frit_input(F64S(2, 3, 4, 5, 6, 7, 8)), y = arrow(x);
    frit_tensor jacobian = frit_sparse_jacobian(&y, 1, &x, 1);
    EXPECT_VALUES(frit_crow_indices(jacobian), 0, 7, 9, 11, 13, 15, 17, 19);
    EXPECT_VALUES(frit_values(jacobian), 4, 6, 8, 10, 12, 14, 16, 3, 2, 4, 2, 5, 2, 6, 2, 7, 2, 8,
                  2);
}

TEST_IN(MODE_FUSED, sparse_derivatives, a_hessian_spans_all_its_inputs) {
    frit_tensor in[] = {frit_input(F64S(1, 2)), frit_input(F64S(3, 5))};
    frit_tensor loss = total(frit_mul(frit_square(in[0]), in[1]));
    EXPECT_VALUES(frit_col_indices(frit_hessian_pattern(loss, in, 2)), 0, 2, 1, 3, 0, 1);
    EXPECT_VALUES(frit_values(frit_sparse_hessian(loss, in, 2)), 6, 2, 10, 4, 2, 4);
}

TEST_IN(MODE_FUSED, sparse_derivatives, a_call_fails_if_the_indices_of_its_pattern_have_changed) {
    frit_tensor index = I64S(2, 0), at = F64S(1, 2, 3), values;
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(at)};
    frit_tensor y = frit_square(frit_index_select(x.tensor, 0, index));
    frit_tensor jacobian = frit_sparse_jacobian(&y, 1, &x.tensor, 1);
    EXPECT_VALUES(frit_col_indices(jacobian), 2, 0);
    frit_function *f;
    EXPECT_OK(frit_compile(&x, 1, &(frit_named){"values", frit_values(jacobian)}, 1, &f));
    EXPECT_OK(frit_scope_end(trace));
    EXPECT_OK(frit_call(f, &at, 1, &values, 1));
    EXPECT_VALUES(values, 6, 2);
    frit_copy_(index, I64S(1, 0));
    EXPECT_FAILURE(frit_call(f, &at, 1, &values, 1), FRIT_ERROR_INDEX, "has changed");
    frit_function_free(f);
}

TEST_IN(MODE_REFERENCE, sparse_derivatives, a_pattern_is_right_after_many_others) {
    for (int round = 0; round < 40; round++) {
        int length = 2 + round % 20;
        frit_tensor x = frit_input(sample(FRIT_DIMS(length), 0, 1)), y = arrow(x);
        cr_expect_eq(frit_nnz(frit_jacobian_pattern(&y, 1, &x, 1)), 3 * length - 2);
    }
}

TEST_IN(MODE_REFERENCE, sparse_derivatives, a_variable_is_refused) {
    frit_tensor x = frit_variable(F64S(1, 2)), y = frit_square(x);
    EXPECT_REFUSED(frit_check(frit_sparse_jacobian(&y, 1, &x, 1)), "make it with frit_input");
    EXPECT_REFUSED(frit_check(frit_sparse_jacobian(NULL, 1, &x, 1)), "NULL");
}
