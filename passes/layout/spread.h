// Sums of windows that a stride has spread out, as in the gradient of a pool.
#pragma once

#include "passes/layout/laid.h"

// The sum of `x` over `axes`, with no term for the gaps. NO_REF if it has none, or that is too
// long.
ref sum_without_gaps(graph *g, const reading *x, uint64_t axes);
