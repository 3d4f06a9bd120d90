// Sparse tensors from others. Each function gives a new handle.
#pragma once

#include "tensor/ops/sparse.h"

// From entries that are in row-major order and have no duplicates.
frit_tensor sparse_in_layout(const entries *ordered, frit_layout encoding);
frit_tensor sparse_transpose(frit_tensor sparse, int dim0, int dim1);
// A COO tensor of several like `example` along a new first axis. `values` has those of each.
frit_tensor sparse_stacked(frit_tensor example, value *values);
