// Sorting, and results with positions, for other operations.
#pragma once

#include "tensor/ops/promote.h"

#include <frit/reduce.h>

value *v_argsort(value *x, int axis, bool descending);

// Ends the operation, with the axes in `dropped` squeezed out.
frit_ranked ranked(value *values, value *indices, uint64_t dropped);
// The failure that jumped, in both.
frit_ranked ranked_failure(void);
