// Solving and factoring, on matrices whose results can be worked out by hand.
#include "tests/tensor/ops/examples.h"

#include <math.h>

#define SQUARE(...) SHAPED(F32S(__VA_ARGS__), 2, 2)

LAZY_TEST(solve, each_form_gives_its_solution) {
    frit_tensor a = SQUARE(0, 2, 4, 1), b = SHAPED(F32S(2, 5), 2, 1);
    example table[] = {
        IS(frit_solve(a, F32S(2, 5), true), 1, 1),
        IS(frit_solve(a, SHAPED(F32S(4, 3), 1, 2), false), 1, 1),
        IS(frit_solve_triangular(SQUARE(2, NAN, 1, 4), b, false, true, false), 1, 1),
        IS(frit_solve_triangular(SQUARE(NAN, 3, NAN, NAN), b, true, true, true), -13, 5),
        IS(frit_cholesky_solve(b, SQUARE(1, 0, 2, 1), false), 0, 1),
        IS(frit_inv(a), -0.125, 0.25, 0.5, 0),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(factor, each_form_gives_its_factors) {
    frit_tensor a = SQUARE(3, 1, 4, 3);
    frit_lu_factors lu = frit_lu_factor(a);
    frit_qr_factors qr = frit_qr(a, false);
    frit_log_determinant det = frit_slogdet(SQUARE(0, 2, 4, 1));
    example table[] = {
        IS(frit_cholesky(SQUARE(4, NAN, 2, 10), false), 2, 0, 1, 3),
        IS(lu.lu, 4, 3, 0.75, -1.25),
        IS(lu.pivots, 2, 2),
        NEAR(qr.q, -0.6, -0.8, -0.8, 0.6),
        NEAR(qr.r, -5, -3, 0, 1),
        IS(frit_det(a), 5),
        IS(frit_det(COUNTING(0, 0)), 1),
        IS(det.sign, -1),
        NEAR(det.logabsdet, log(8)),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(factor, the_unchecked_forms_leave_a_bad_pivot_on_the_diagonal) {
    frit_lu_factors lu = frit_lu_factor_unchecked(SQUARE(1, 2, 2, 4));
    example table[] = {
        IS(lu.lu, 2, 4, 0.5, 0),
        IS(lu.pivots, 2, 2),
        IS(frit_cholesky_unchecked(SQUARE(4, 2, NAN, 10), true), 2, 1, 0, 3),
        IS(frit_diagonal(frit_cholesky_unchecked(SQUARE(4, 2, 2, -1), false), 0, 0, 1), 2, NAN),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(factor, spectra_and_what_is_made_of_them) {
    frit_tensor a = SQUARE(3, 0, 4, 5);
    frit_tensor chain = SHAPED(
        F32S(2, 9, 9, 9, 9, -1, 2, 9, 9, 9, 0, -1, 2, 9, 9, 0, 0, -1, 2, 9, 0, 0, 0, -1, 2), 5, 5);
    example table[] = {
        NEAR(frit_eigh(chain, false).values, 2 - sqrt(3), 1, 2, 3, 2 + sqrt(3)),
        NEAR(frit_svd(a, false).s, sqrt(45), sqrt(5)),
        NEAR(frit_lstsq(SQUARE(1, 1, 1, 1), F32S(1, 3), FRIT_UNDEFINED), 1, 1),
        NEAR(frit_matrix_exp(SQUARE(0, 2, -2, 0)), cos(2), sin(2), -sin(2), cos(2)),
        IS(frit_matrix_norm(a, INFINITY), 9),
        IS(frit_cross(F32S(1, 2, 3), F32S(4, 5, 6), 0), -3, 6, -3),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(solve, a_root_has_the_derivative_of_its_equation) {
    frit_tensor p = frit_input(F32S(8, 27)), x = frit_input(F32S(2, 3)), root, slope;
    frit_tensor residual = frit_sub(frit_mul(x, frit_mul(x, x)), p);
    EXPECT_OK(frit_custom_root(&residual, 1, &x, 1, &root));
    EXPECT_OK(frit_grad(frit_sum(root, FRIT_NO_DIMS, false), &p, 1, &slope));
    example table[] = {IS(root, 2, 3), NEAR(slope, 1.0 / 12, 1.0 / 27)};
    EXPECT_ALL(table);
}

LAZY_TEST(solve, a_bad_matrix_fails_when_it_is_computed) {
    frit_tensor x = frit_solve(SQUARE(1, 2, 2, 4), F32S(1, 1), true);
    EXPECT_OK(frit_check(x));
    EXPECT_ERROR(x, FRIT_ERROR_LINALG, "frit_solve: the matrix is singular: pivot 2 is zero");
    EXPECT_ERROR(frit_cholesky(SQUARE(NAN, 0, 0, 1), false), FRIT_ERROR_LINALG, "of order 1");
}

RECORDING_TEST(solve, wrong_arguments_are_named) {
    frit_tensor a = COUNTING(2, 2);
    EXPECT_REFUSED(frit_inv(COUNTING(2, 3)), "it needs square matrices, not f32[2, 3]");
    EXPECT_REFUSED(frit_qr(F32S(1, 2), false).r, "it needs a matrix or a batch of them");
    EXPECT_REFUSED(frit_slogdet(SHAPED(I32S(1), 1, 1)).sign, "it needs f32 or f64");
    EXPECT_REFUSED(frit_solve(a, COUNTING(3, 1), true), "does not fit the right side f32[3, 1]");
    EXPECT_REFUSED(frit_solve(COUNTING(2, 2, 2), COUNTING(3, 2, 1), true), "do not broadcast");
}
