// Checks of the dtypes, shapes and axes that users give, inside an operation.
#pragma once

#include "ir/graph/type.h"

#include <frit/tensor.h>

frit_dtype checked_dtype(frit_dtype dtype);
type checked_type(frit_dims shape, frit_dtype dtype);
// Counts a negative axis from the end. As in PyTorch, rank 0 has an axis 0.
int checked_axis(int64_t axis, int rank);
frit_dims checked_dims(frit_dims dims);
