// Products of vectors, matrices and batches of them. Operands have one dtype and any strides; f16
// and bf16 accumulate in f32.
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

/// The sum of a matrix's diagonal.
FRIT_API frit_tensor frit_trace(frit_tensor x);
/// Einstein summation, such as "bij,bjk->bik", with `...`, repeated letters and implicit output.
/// Operands are contracted in pairs, cheapest first. A sum over one operand of integers is i64.
FRIT_API frit_tensor frit_einsum(const char *equation, const frit_tensor *operands, int count);

#endif
