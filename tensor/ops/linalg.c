// Solving and factoring. The algorithms and their derivatives are in passes/linalg. What is here
// are the rules for arguments, the empty cases, and the checks that make a bad matrix an error.
#include "passes/linalg/determinant.h"
#include "passes/linalg/factor.h"
#include "passes/linalg/matrix.h"
#include "tensor/ops/matrices.h"

#include <frit/linalg.h>
#include <math.h>

enum { UPPER = 1, ON_THE_RIGHT = 2, UNIT = 4, COMPLETE = 8, UNCHECKED = 16 };

// One matrix.

// `x`, once the diagonal of `factor` has passed. The check sees the place of the first element that
// fails, from 1, or one past them all. Its range is wider than that, or it would be a constant.
static ref if_regular(graph *g, check_kind kind, ref factor, ref x) {
    if (type_count(type_at(g, factor)) == 0)
        return x;
    ref diagonal = m_diagonal(g, factor), zero = m_number(g, diagonal, 0);
    ref good = m_binary(g, kind == CHECK_SINGULAR ? OP_NE : OP_LT, zero, diagonal);
    int64_t none = height(g, diagonal) + 1;
    ref places = m_positions(g, 0, height(g, diagonal));
    places = m_where(g, good, m_number(g, places, (double)none),
                     m_add(g, places, m_number(g, places, 1)));
    ref first = g_check(g, g_reduce(g, OP_AMIN, places, BIT(0)),
                        (check){kind, none, none + 2, operation_name()});
    ref passed = m_eq(g, first, m_number(g, first, (double)none));
    return m_where(g, passed, x, m_number(g, x, dtype_is_float(type_at(g, x)->dtype) ? NAN : 0));
}

static void build_solve(graph *g, const ref *in, unsigned options) {
    if (is_empty(g, in[1])) {
        graph_output(g, in[1]);
        return;
    }
    factored a = lu_for_solving(g, in[0], NULL);
    a.transposed = options & ON_THE_RIGHT;
    ref x = m_transpose_if(g, a.transposed, solve(g, &a, m_transpose_if(g, a.transposed, in[1])));
    graph_output(g, if_regular(g, CHECK_SINGULAR, a.factor.matrix, x));
}

static void build_solve_triangular(graph *g, const ref *in, unsigned options) {
    triangle t = {in[0], options & UPPER, options & UNIT};
    graph_output(g, is_empty(g, in[1])       ? in[1]
                    : options & ON_THE_RIGHT ? solve_triangle_right(g, t, in[1])
                                             : solve_triangle(g, t, in[1]));
}

static void build_cholesky_solve(graph *g, const ref *in, unsigned options) {
    ref lower = m_transpose_if(g, options & UPPER, in[0]);
    factored a = {
        FACTORED_CHOLESKY, m_product(g, lower, m_transpose(g, lower)), {in[0], options & UPPER}};
    graph_output(g, is_empty(g, in[1]) ? in[1] : solve(g, &a, in[1]));
}

static void build_inv(graph *g, const ref *in, unsigned options) {
    (void)options;
    if (is_empty(g, in[0])) {
        graph_output(g, in[0]);
        return;
    }
    factored a = lu_for_solving(g, in[0], NULL);
    graph_output(g, if_regular(g, CHECK_SINGULAR, a.factor.matrix, inverse(g, &a)));
}

static void build_cholesky(graph *g, const ref *in, unsigned options) {
    ref l = is_empty(g, in[0]) ? in[0] : cholesky(g, m_transpose_if(g, options & UPPER, in[0]));
    ref factor = m_transpose_if(g, options & UPPER, l);
    graph_output(g, options & UNCHECKED ? factor : if_regular(g, CHECK_INDEFINITE, l, factor));
}

static void build_lu_factor(graph *g, const ref *in, unsigned options) {
    eliminated e = is_empty(g, in[0]) ? (eliminated){in[0], m_positions(g, 0, 0)} : lu(g, in[0]);
    ref pivots = g_cast(g, m_add(g, e.notes, m_number(g, e.notes, 1)), FRIT_I32);
    bool checks = !(options & UNCHECKED);
    graph_output(g, checks ? if_regular(g, CHECK_SINGULAR, e.packed, e.packed) : e.packed);
    output_flat(g, checks ? if_regular(g, CHECK_SINGULAR, e.packed, pivots) : pivots, 1);
}

static void build_det(graph *g, const ref *in, unsigned options) {
    (void)options;
    bool empty = is_empty(g, in[0]);
    output_flat(g, empty ? g_reduce(g, OP_PROD, in[0], BIT(0) | BIT(1)) : determinant(g, in[0]), 0);
}

static void build_slogdet(graph *g, const ref *in, unsigned options) {
    if (is_empty(g, in[0])) {
        build_det(g, in, options);
        output_flat(g, g_reduce(g, OP_SUM, in[0], BIT(0) | BIT(1)), 0);
        return;
    }
    ref swaps = NO_REF;
    factored a = lu_for_solving(g, in[0], &swaps);
    output_flat(g, determinant_sign(g, &a, swaps), 0);
    output_flat(g, log_abs_determinant(g, &a), 0);
}

static void build_qr(graph *g, const ref *in, unsigned options) {
    int64_t m = height(g, in[0]), k = options & COMPLETE ? m : 0;
    qr_factors f = is_empty(g, in[0]) ? (qr_factors){m_identity(g, type_at(g, in[0])->dtype, m, k),
                                                     m_rows(g, in[0], 0, k)}
                                      : qr(g, in[0], options & COMPLETE);
    graph_output(g, f.q);
    graph_output(g, f.r);
}

// Arguments.

value *take_matrices(frit_tensor t) {
    value *a = take_alone(t);
    REQUIRE(a->type.dtype == FRIT_F32 || a->type.dtype == FRIT_F64, "it needs f32 or f64, not %s",
            NAME_OF(a));
    REQUIRE(a->type.rank >= 2, "it needs a matrix or a batch of them, not %s", NAME_OF(a));
    return a;
}

value *take_square(frit_tensor t) {
    value *a = take_matrices(t);
    REQUIRE(size_equal(size_from_end(a, 1), size_from_end(a, 2)),
            "it needs square matrices, not %s", NAME_OF(a));
    return a;
}

static value *solution(routine_builder *build, value *a, value *b, unsigned options) {
    REQUIRE(b->type.rank >= 2, "the right side must be a matrix or a batch of them, not %s",
            NAME_OF(b));
    REQUIRE(size_equal(size_from_end(b, options & ON_THE_RIGHT ? 1 : 2), size_from_end(a, 1)),
            "the matrix %s does not fit the right side %s", NAME_OF(a), NAME_OF(b));
    for (int back = 3; back <= a->type.rank && back <= b->type.rank; back++) {
        int64_t m = size_from_end(a, back), n = size_from_end(b, back);
        REQUIRE(n == 1 || size_spreads(m, n), "batch sizes do not broadcast: %s and %s", NAME_OF(a),
                NAME_OF(b));
    }
    return run_routine(&(routine){build, options, 2, 2}, (value *[]){a, b})[0];
}

bool holds_vectors(const value *a, const value *b) {
    type columns = a->type;
    columns.rank--;
    return b->type.rank == 1 || shapes_agree(&b->type, &columns);
}

frit_tensor frit_solve(frit_tensor a, frit_tensor b, bool left) {
    OPERATION();
    value *matrix = take_square(a), *side = take_like(b, matrix, "right side");
    if (!holds_vectors(matrix, side))
        return result(solution(build_solve, matrix, side, left ? 0 : ON_THE_RIGHT));
    REQUIRE(left, "a vector can only be solved for with the matrix on its left: %s and %s",
            NAME_OF(matrix), NAME_OF(side));
    value *x = solution(build_solve, matrix, v_unsqueeze(side, side->type.rank), 0);
    return result(v_squeeze(x, BIT(x->type.rank - 1)));
}

frit_tensor frit_solve_triangular(frit_tensor a, frit_tensor b, bool upper, bool left,
                                  bool unitriangular) {
    OPERATION();
    value *matrix = take_square(a), *side = take_like(b, matrix, "right side");
    unsigned options = (upper ? UPPER : 0) | (left ? 0 : ON_THE_RIGHT) | (unitriangular ? UNIT : 0);
    return result(solution(build_solve_triangular, matrix, side, options));
}

frit_tensor frit_cholesky_solve(frit_tensor b, frit_tensor factor, bool upper) {
    OPERATION();
    value *matrix = take_square(factor), *side = take_like(b, matrix, "right side");
    return result(solution(build_cholesky_solve, matrix, side, upper ? UPPER : 0));
}

frit_tensor frit_inv(frit_tensor a) {
    OPERATION();
    return result(of_matrices(build_inv, take_square(a), 0)[0]);
}

frit_tensor frit_cholesky(frit_tensor a, bool upper) {
    OPERATION();
    return result(of_matrices(build_cholesky, take_square(a), upper ? UPPER : 0)[0]);
}

frit_tensor frit_cholesky_unchecked(frit_tensor a, bool upper) {
    OPERATION();
    return result(of_matrices(build_cholesky, take_square(a), UNCHECKED | (upper ? UPPER : 0))[0]);
}

frit_tensor frit_det(frit_tensor a) {
    OPERATION();
    return result(of_matrices(build_det, take_square(a), 0)[0]);
}

frit_log_determinant frit_slogdet(frit_tensor a) {
    frit_tensor both[2];
    OPERATION_OR((failure_in_each(both, 2), (frit_log_determinant){both[0], both[1]}));
    results(of_matrices(build_slogdet, take_square(a), 0), 2, both);
    return (frit_log_determinant){both[0], both[1]};
}

frit_lu_factors frit_lu_factor(frit_tensor a) {
    frit_tensor both[2];
    OPERATION_OR((failure_in_each(both, 2), (frit_lu_factors){both[0], both[1]}));
    results(of_matrices(build_lu_factor, take_matrices(a), 0), 2, both);
    return (frit_lu_factors){both[0], both[1]};
}

frit_lu_factors frit_lu_factor_unchecked(frit_tensor a) {
    frit_tensor both[2];
    OPERATION_OR((failure_in_each(both, 2), (frit_lu_factors){both[0], both[1]}));
    results(of_matrices(build_lu_factor, take_matrices(a), UNCHECKED), 2, both);
    return (frit_lu_factors){both[0], both[1]};
}

frit_qr_factors frit_qr(frit_tensor a, bool complete) {
    frit_tensor both[2];
    OPERATION_OR((failure_in_each(both, 2), (frit_qr_factors){both[0], both[1]}));
    results(of_matrices(build_qr, take_matrices(a), complete ? COMPLETE : 0), 2, both);
    return (frit_qr_factors){both[0], both[1]};
}
