// Putting the entries of sparse tensors in order, which the host does.
#pragma once

#include "tensor/ops/sparse.h"

// `e` with its `keys`: in row-major order, and with duplicates summed.
entries entries_coalesced(entries e);
// The entries of both, coalesced. They have one type.
entries entries_joined(const entries *x, const entries *y);
// Keeps only the entries that both have. They are coalesced and of one shape.
void entries_intersect(entries *x, entries *y);
// A copy of host integers as a vector of `dtype`, which is i32 or i64.
value *index_vector(const int64_t *data, int64_t count, frit_dtype dtype);
