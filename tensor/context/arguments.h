// Checks of the dtypes, shapes and axes that users give, inside an operation.
#pragma once

#include "ir/graph/type.h"

#include <frit/tensor.h>

frit_dtype checked_dtype(frit_dtype dtype);
type checked_type(frit_dims shape, frit_dtype dtype);
// Counts a negative axis from the end. As in PyTorch, rank 0 has an axis 0.
int checked_axis(int64_t axis, int rank);
frit_dims checked_dims(frit_dims dims);

// Whether the operation is named in `list`, where each name is between spaces and lacks "frit_".
// A name stands for its in-place form too.
bool operation_is_among(const char *list);
// Fails unless the operation takes complex tensors.
void require_complex_allowed(void);
