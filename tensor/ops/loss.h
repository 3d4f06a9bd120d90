// What all losses end with.
#pragma once

#include "tensor/ops/promote.h"

#include <frit/nn.h>

// `total` is what the mean divides by, or NULL for the number of terms.
value *v_combined(value *terms, value *total, frit_reduction reduction);
