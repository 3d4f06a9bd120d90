// Sparse tensors, for the dense operations that accept one and for their arithmetic.
#pragma once

#include "tensor/ops/promote.h"

static inline bool is_sparse(frit_tensor t) { return tensor_of(t)->sparse != NULL; }

// Fails unless it has that layout.
const sparse *sparse_in_encoding(frit_tensor t, frit_layout encoding);

// The stored values, and the same structure around other values of that shape.
frit_tensor sparse_values(frit_tensor sparse);
frit_tensor sparse_with_values(frit_tensor sparse, frit_tensor values);

// A sparse tensor of either encoding, read as a list of entries.
typedef struct entries {
    type type;
    int sparse_rank;
    value *values;                // [nnz, dense dims...]
    value *coordinates[MAX_RANK]; // i64 [nnz] for each sparse axis
    value *row_bounds;            // i64, if it is CSR
    frit_dtype index_dtype;       // as they are stored
    const int64_t *keys;          // their row-major positions, if the host has coalesced them
} entries;

entries take_entries(frit_tensor sparse);
// Each entry's row-major position over those of the sparse axes that are in `axes`.
value *entry_positions(const entries *e, uint64_t axes);
// For each of the `length` positions, how many of `marks` are at it or before it.
value *running_count(value *marks, int64_t length);

// New handles, for indices that need no check.
frit_tensor sparse_coo(const entries *e, bool coalesced);
frit_tensor sparse_csr(const type *t, value *values, value *rows, value *columns, bool coalesced);
