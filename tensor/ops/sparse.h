// Sparse tensors, for the dense operations that accept one and for the two files that build them.
#pragma once

#include "tensor/ops/promote.h"

static inline bool is_sparse(frit_tensor t) { return tensor_of(t)->sparse != NULL; }

// The stored values, and the same structure around other values of that shape.
frit_tensor sparse_values(frit_tensor sparse);
frit_tensor sparse_with_values(frit_tensor sparse, frit_tensor values);

// A sparse tensor of either layout, read as a list of entries.
typedef struct entries {
    type type;
    int sparse_rank;
    value *values;                // [nnz, dense dims...]
    value *coordinates[MAX_RANK]; // i64 [nnz] for each sparse axis
    value *row_bounds;            // i64, if the layout is CSR
} entries;

entries take_entries(frit_tensor sparse);
// Each entry's row-major position over those of the sparse axes that are in `axes`.
value *entry_positions(const entries *e, uint64_t axes);

// These end the operation. `scale` is frit_mul or frit_div.
frit_tensor sparse_scale(frit_tensor sparse, frit_tensor factor,
                         frit_tensor (*scale)(frit_tensor, frit_tensor));
frit_tensor sparse_sum(frit_tensor sparse, frit_dims dims, bool keepdim);
frit_tensor sparse_transpose(frit_tensor sparse, int dim0, int dim1);
frit_tensor sparse_matmul(frit_tensor x, frit_tensor y);
