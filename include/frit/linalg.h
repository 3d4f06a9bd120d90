// Products of vectors, matrices and batches of them. Operands have one dtype and any strides; f16
// and bf16 accumulate in f32. Then solving and factoring, which take f32 or f64 matrices in the
// last two axes; the axes before those are batches, and broadcast.
#ifndef FRIT_LINALG_H
#define FRIT_LINALG_H

#include <frit/tensor.h>

/// The matrix product over the last two axes; the others broadcast. A vector counts as a row on the
/// left and a column on the right. One operand may be a sparse matrix, if the other is a dense
/// vector or matrix.
FRIT_API frit_tensor frit_matmul(frit_tensor x, frit_tensor y);
/// The product of two matrices.
FRIT_API frit_tensor frit_mm(frit_tensor x, frit_tensor y);
/// The products of two equally long batches of matrices.
FRIT_API frit_tensor frit_bmm(frit_tensor x, frit_tensor y);
/// The product of a matrix and a vector.
FRIT_API frit_tensor frit_mv(frit_tensor x, frit_tensor y);
/// The inner product of two vectors.
FRIT_API frit_tensor frit_dot(frit_tensor x, frit_tensor y);
/// The matrix of the products of two vectors' elements, in their promoted dtype.
FRIT_API frit_tensor frit_outer(frit_tensor x, frit_tensor y);

/// beta * input + alpha * frit_mm(x, y). With `beta` 0, NaN in `input` is ignored.
FRIT_API frit_tensor frit_addmm(frit_tensor input, frit_tensor x, frit_tensor y, double beta,
                                double alpha);
/// The same with frit_mv().
FRIT_API frit_tensor frit_addmv(frit_tensor input, frit_tensor x, frit_tensor y, double beta,
                                double alpha);
/// The same with frit_outer().
FRIT_API frit_tensor frit_addr(frit_tensor input, frit_tensor x, frit_tensor y, double beta,
                               double alpha);
/// The same with frit_bmm().
FRIT_API frit_tensor frit_baddbmm(frit_tensor input, frit_tensor x, frit_tensor y, double beta,
                                  double alpha);
/// The same with the sum of frit_bmm() over its batch.
FRIT_API frit_tensor frit_addbmm(frit_tensor input, frit_tensor x, frit_tensor y, double beta,
                                 double alpha);
/// The products of x and y, summed over the pairs of axes in `x_dims` and `y_dims`. The other axes
/// of x come first.
FRIT_API frit_tensor frit_tensordot(frit_tensor x, frit_tensor y, frit_dims x_dims,
                                    frit_dims y_dims);
/// The cross products of the vectors of 3 along `dim`. The operands have one rank, and broadcast.
FRIT_API frit_tensor frit_cross(frit_tensor x, frit_tensor y, int dim);
/// The Kronecker product: x with each element replaced by that multiple of y.
FRIT_API frit_tensor frit_kron(frit_tensor x, frit_tensor y);
/// A square matrix to the power n, which may be negative.
FRIT_API frit_tensor frit_matrix_power(frit_tensor x, int64_t n);

/// The distances of order `p` from each row of x to each row of y, as a matrix.
FRIT_API frit_tensor frit_cdist(frit_tensor x, frit_tensor y, double p);
/// Those from each row of the matrix x to each later one, as a vector.
FRIT_API frit_tensor frit_pdist(frit_tensor x, double p);
/// x with each slice along `dim` scaled down to a norm of at most `maxnorm`.
FRIT_API frit_tensor frit_renorm(frit_tensor x, double p, int dim, double maxnorm);

/// The sum of a matrix's diagonal.
FRIT_API frit_tensor frit_trace(frit_tensor x);
/// Einstein summation, such as "bij,bjk->bik", with `...`, repeated letters and implicit output.
/// Operands are contracted in pairs, cheapest first. A sum over one operand of integers is i64.
FRIT_API frit_tensor frit_einsum(const char *equation, const frit_tensor *operands, int count);

/// The x with a x = b, or with x a = b if not `left`, by LU with partial pivoting. `b` holds
/// vectors if it has one axis, or the shape of `a` without its last. A pivot of zero is
/// FRIT_ERROR_LINALG, when the result is computed.
FRIT_API frit_tensor frit_solve(frit_tensor a, frit_tensor b, bool left);
/// The same for matrices `b`, reading only one triangle of `a`, and not its diagonal if it is
/// `unitriangular`. A zero there is no error: it gives infinities or NaN.
FRIT_API frit_tensor frit_solve_triangular(frit_tensor a, frit_tensor b, bool upper, bool left,
                                           bool unitriangular);
/// The inverse. A pivot of zero is FRIT_ERROR_LINALG.
FRIT_API frit_tensor frit_inv(frit_tensor a);

/// The lower triangle L with L L^T = a, or its transpose if `upper`. Only that triangle of `a` is
/// read. A matrix that is not positive definite is FRIT_ERROR_LINALG. The gradient is symmetric.
FRIT_API frit_tensor frit_cholesky(frit_tensor a, bool upper);
/// The same, but a bad matrix is no error. Its factor has a zero or a NaN on the diagonal.
FRIT_API frit_tensor frit_cholesky_unchecked(frit_tensor a, bool upper);
/// The x with a x = b for matrices `b`, given the `factor` that frit_cholesky() made of a.
FRIT_API frit_tensor frit_cholesky_solve(frit_tensor b, frit_tensor factor, bool upper);

/// The factors of P a = L U, in LAPACK's form.
typedef struct frit_lu_factors {
    frit_tensor lu;     ///< U, and below it L without its diagonal of ones.
    frit_tensor pivots; ///< i32: the row, counted from 1, that each row in turn was swapped with.
} frit_lu_factors;
/// Factors matrices of any shape, with partial pivoting. A pivot of zero is FRIT_ERROR_LINALG.
FRIT_API frit_lu_factors frit_lu_factor(frit_tensor a);
/// The same, but a pivot of zero is no error. It is left on the diagonal of U.
FRIT_API frit_lu_factors frit_lu_factor_unchecked(frit_tensor a);

/// The factors of a = Q R.
typedef struct frit_qr_factors {
    frit_tensor q; ///< Its columns are orthonormal.
    frit_tensor r; ///< Upper triangular. Its diagonal may be negative.
} frit_qr_factors;
/// Factors m x n matrices by Householder reflections. Q has min(m, n) columns, or m if `complete`.
/// The derivative is finite only if the first min(m, n) columns are independent.
FRIT_API frit_qr_factors frit_qr(frit_tensor a, bool complete);

/// The determinant. Its gradient is the matrix of cofactors, at a singular matrix too.
FRIT_API frit_tensor frit_det(frit_tensor a);

/// A determinant, in a form that does not overflow.
typedef struct frit_log_determinant {
    frit_tensor sign;      ///< 1, -1, or 0 for a singular matrix.
    frit_tensor logabsdet; ///< The logarithm of its absolute value.
} frit_log_determinant;
/// The sign and the logarithm of the determinant.
FRIT_API frit_log_determinant frit_slogdet(frit_tensor a);

/// The factors of a = V diag(values) V^T.
typedef struct frit_eigensystem {
    frit_tensor values;  ///< In ascending order.
    frit_tensor vectors; ///< Orthonormal columns, each of either sign.
} frit_eigensystem;
/// Factors a symmetric matrix, reading only its lower triangle, or its `upper` one. The gradient is
/// symmetric. That of the vectors is finite only if the values differ.
FRIT_API frit_eigensystem frit_eigh(frit_tensor a, bool upper);

/// The factors of a = U diag(s) V^T.
typedef struct frit_svd_factors {
    frit_tensor u;  ///< Orthonormal columns.
    frit_tensor s;  ///< The singular values, in descending order.
    frit_tensor vh; ///< Orthonormal rows.
} frit_svd_factors;
/// The singular value decomposition. With `full_matrices`, U and V are square. The derivative of
/// the vectors is finite only if the values differ and are not zero.
FRIT_API frit_svd_factors frit_svd(frit_tensor a, bool full_matrices);
/// The pseudo-inverse. A singular value counts as zero unless it is above `atol`, and above `rtol`
/// times the largest. Either may be undefined: `atol` is then 0, and `rtol` is the dtype's epsilon
/// times the longer side, or 0 if `atol` is positive. They broadcast with the batch.
FRIT_API frit_tensor frit_pinv(frit_tensor a, frit_tensor atol, frit_tensor rtol);
/// The number of singular values that frit_pinv() would count, as i64.
FRIT_API frit_tensor frit_matrix_rank(frit_tensor a, frit_tensor atol, frit_tensor rtol);
/// The shortest x that makes a x closest to `b`, for matrices of any shape and rank. `b` is as in
/// frit_solve(), and `rtol` as in frit_pinv().
FRIT_API frit_tensor frit_lstsq(frit_tensor a, frit_tensor b, frit_tensor rtol);
/// The matrix exponential.
FRIT_API frit_tensor frit_matrix_exp(frit_tensor a);

/// The largest sum of magnitudes in a column for `order` 1, or in a row for infinity, or the
/// largest singular value for 2. Their negatives give the smallest. frit_norm() has the Frobenius
/// norm.
FRIT_API frit_tensor frit_matrix_norm(frit_tensor a, double order);
/// The sum of the singular values.
FRIT_API frit_tensor frit_nuclear_norm(frit_tensor a);

#endif
