// Eigenvalues, singular values, and what is made of them. The algorithms are in passes/linalg.
#include "passes/linalg/spectrum.h"

#include "base/integer.h"
#include "passes/linalg/exponential.h"
#include "passes/linalg/matrix.h"
#include "tensor/ops/matrices.h"

#include <frit/frit.h>
#include <math.h>

// One matrix.

static void build_eigh(graph *g, const ref *in, unsigned upper) {
    eigensystem e = is_empty(g, in[0]) ? (eigensystem){in[0], in[0]}
                                       : symmetric_eigensystem(g, m_transpose_if(g, upper, in[0]));
    output_flat(g, e.values, 1);
    graph_output(g, e.vectors);
}

static void build_svd(graph *g, const ref *in, unsigned complete) {
    frit_dtype dtype = type_at(g, in[0])->dtype;
    int64_t m = height(g, in[0]), n = width(g, in[0]);
    singular_system f = is_empty(g, in[0])
                            ? (singular_system){m_identity(g, dtype, m, complete ? m : 0), in[0],
                                                m_identity(g, dtype, n, complete ? n : 0)}
                            : singular_values(g, in[0], complete);
    graph_output(g, f.u);
    output_flat(g, f.s, 1);
    graph_output(g, m_transpose(g, f.v));
}

static void build_pinv(graph *g, const ref *in, unsigned options) {
    (void)options;
    graph_output(g, is_empty(g, in[0]) ? m_transpose(g, in[0]) : pseudo_inverse(g, in[0], in[1]));
}

static void build_matrix_rank(graph *g, const ref *in, unsigned options) {
    (void)options;
    ref counts =
        is_empty(g, in[0]) ? in[0] : counting_values(g, singular_values(g, in[0], false).s, in[1]);
    output_flat(g, g_reduce(g, OP_SUM, g_cast(g, counts, FRIT_I64), BIT(0) | BIT(1)), 0);
}

static void build_matrix_exp(graph *g, const ref *in, unsigned options) {
    (void)options;
    graph_output(g, is_empty(g, in[0]) ? in[0] : matrix_exponential(g, in[0]));
}

// Arguments.

frit_eigensystem frit_eigh(frit_tensor a, bool upper) {
    frit_tensor both[2];
    OPERATION_OR((failure_in_each(both, 2), (frit_eigensystem){both[0], both[1]}));
    results(of_matrices(build_eigh, take_square(a), upper), 2, both);
    return (frit_eigensystem){both[0], both[1]};
}

frit_svd_factors frit_svd(frit_tensor a, bool full_matrices) {
    frit_tensor all[3];
    OPERATION_OR((failure_in_each(all, 3), (frit_svd_factors){all[0], all[1], all[2]}));
    results(of_matrices(build_svd, take_matrices(a), full_matrices), 3, all);
    return (frit_svd_factors){all[0], all[1], all[2]};
}

frit_tensor frit_matrix_exp(frit_tensor a) {
    OPERATION();
    return result(of_matrices(build_matrix_exp, take_square(a), 0)[0]);
}

// The two tolerances of each matrix go to `build` as a matrix of one row.
static value *with_tolerances(routine_builder *build, frit_tensor a, frit_tensor atol,
                              frit_tensor rtol) {
    value *matrix = take_matrices(a);
    int64_t longer = max64(fixed_size(size_from_end(matrix, 1), "the size of a matrix"),
                           fixed_size(size_from_end(matrix, 2), "the size of a matrix"));
    frit_tensor zero = frit_sum(frit_zeros_like(a), FRIT_NO_DIMS, false);
    frit_tensor usual = frit_scalar((double)longer * epsilon_of(matrix->type.dtype));
    atol = atol.id ? frit_add(zero, atol) : zero;
    rtol = rtol.id ? rtol : frit_where(frit_gt(atol, zero), zero, usual);
    frit_tensor both[] = {frit_add(atol, frit_zeros_like(rtol)),
                          frit_add(frit_zeros_like(atol), rtol)};
    frit_tensor row = frit_cast(frit_unsqueeze(frit_stack(both, 2, -1), -2), matrix->type.dtype);
    return run_routine(&(routine){build, 0, 2, 2}, (value *[]){matrix, take(frit_detach(row))})[0];
}

frit_tensor frit_pinv(frit_tensor a, frit_tensor atol, frit_tensor rtol) {
    OPERATION();
    return result(with_tolerances(build_pinv, a, atol, rtol));
}

frit_tensor frit_matrix_rank(frit_tensor a, frit_tensor atol, frit_tensor rtol) {
    OPERATION();
    return result(with_tolerances(build_matrix_rank, a, atol, rtol));
}

frit_tensor frit_lstsq(frit_tensor a, frit_tensor b, frit_tensor rtol) {
    OPERATION();
    value *matrix = take_matrices(a), *side = take_like(b, matrix, "right side");
    bool vectors = holds_vectors(matrix, side);
    REQUIRE(side->type.rank > 0 &&
                size_equal(size_from_end(side, vectors ? 1 : 2), size_from_end(matrix, 2)),
            "the matrix %s does not fit the right side %s", NAME_OF(matrix), NAME_OF(side));
    frit_tensor x =
        frit_matmul(frit_pinv(a, FRIT_UNDEFINED, rtol), vectors ? frit_unsqueeze(b, -1) : b);
    return result(take(vectors ? frit_select(x, -1, 0) : x));
}

// Norms.

static frit_tensor values_of(frit_tensor a) { return frit_svd(a, false).s; }

frit_tensor frit_matrix_norm(frit_tensor a, double order) {
    OPERATION();
    const value *matrix = take_alone(a);
    REQUIRE(matrix->type.rank >= 2 && dtype_is_float(matrix->type.dtype),
            "it needs a matrix of floats or a batch of them, not %s", NAME_OF(matrix));
    double kind = fabs(order);
    REQUIRE(kind == 1 || kind == 2 || isinf(kind),
            "the order must be 1, 2, infinity or the negative of one, not %g", order);
    frit_tensor sizes =
        kind == 2 ? values_of(a) : frit_norm(a, 1, FRIT_DIMS(kind == 1 ? -2 : -1), false);
    frit_tensor (*choose)(frit_tensor, frit_dims, bool) = order < 0              ? frit_amin
                                                          : frit_size(sizes, -1) ? frit_amax
                                                                                 : frit_sum;
    return result(take(choose(sizes, FRIT_DIMS(-1), false)));
}

frit_tensor frit_nuclear_norm(frit_tensor a) {
    OPERATION();
    return result(take(frit_sum(values_of(a), FRIT_DIMS(-1), false)));
}
