// Sparse tensors in the COO and CSR layouts. Time and memory follow the number of stored entries,
// nnz, and derivatives flow through their values.
//
// Besides the functions here, a sparse tensor is accepted by frit_matmul(), frit_mm() and
// frit_mv(); by frit_sum(), which gives a dense result; by frit_transpose() of two sparse axes; by
// frit_cast() and frit_neg(); and by frit_mul() and frit_div() with a rank-0 factor. frit_add(),
// frit_sub() and frit_mul() take two of one shape, and give a coalesced result in the layout of the
// first. The sum or difference of a sparse tensor and a dense one is dense. Other arithmetic
// refuses it.
#ifndef FRIT_SPARSE_H
#define FRIT_SPARSE_H

#include <frit/tensor.h>

/// A COO tensor from integer `indices` [sparse dims, nnz] and `values` [nnz, dense dims...].
/// Duplicate coordinates mean their sum. With FRIT_NO_DIMS for `size`, it is the least that fits.
/// The indices are realized and checked.
FRIT_API frit_tensor frit_sparse_coo_tensor(frit_tensor indices, frit_tensor values,
                                            frit_dims size);
/// A CSR matrix, whose row i holds the entries from `crow_indices[i]` up to `crow_indices[i + 1]`.
/// Both index vectors are i32 or both i64; they are realized and checked.
FRIT_API frit_tensor frit_sparse_csr_tensor(frit_tensor crow_indices, frit_tensor col_indices,
                                            frit_tensor values, frit_dims size);
/// A tensor with the layout, shape and indices of `sparse`, and other values of the same shape as
/// its own. It checks no index, and takes no time.
FRIT_API frit_tensor frit_sparse_like(frit_tensor sparse, frit_tensor values);

/// The number of stored entries, or -1 on failure.
FRIT_API int64_t frit_nnz(frit_tensor sparse);
/// The number of leading axes that the indices address, or -1 on failure.
FRIT_API int frit_sparse_dim(frit_tensor sparse);
/// Whether a COO tensor is known to be sorted and free of duplicates.
FRIT_API bool frit_is_coalesced(frit_tensor sparse);

/// The values of a COO tensor as they are stored, duplicates apart: PyTorch's `_values`.
FRIT_API frit_tensor frit_raw_values(frit_tensor sparse);
/// The i64 indices of a COO tensor as they are stored: PyTorch's `_indices`.
FRIT_API frit_tensor frit_raw_indices(frit_tensor sparse);
/// The values of a CSR matrix or a coalesced COO tensor.
FRIT_API frit_tensor frit_values(frit_tensor sparse);
/// The indices of a coalesced COO tensor.
FRIT_API frit_tensor frit_indices(frit_tensor sparse);
/// The row pointers of a CSR matrix.
FRIT_API frit_tensor frit_crow_indices(frit_tensor sparse);
/// The columns of a CSR matrix.
FRIT_API frit_tensor frit_col_indices(frit_tensor sparse);
/// A COO tensor with its entries in row-major order and duplicates summed.
FRIT_API frit_tensor frit_coalesce(frit_tensor sparse);

/// x with the strided layout.
FRIT_API frit_tensor frit_to_dense(frit_tensor x);
/// x with the COO layout. Of a dense tensor, which is realized, it keeps the nonzero elements.
FRIT_API frit_tensor frit_to_sparse(frit_tensor x);
/// The matrix x with the CSR layout.
FRIT_API frit_tensor frit_to_sparse_csr(frit_tensor x);

#endif
