// What the dense operations do when they are given a sparse tensor.
#pragma once

#include "tensor/ops/sparse.h"

// These end the operation. `scale` is frit_mul or frit_div.
frit_tensor sparse_scale(frit_tensor sparse, frit_tensor factor,
                         frit_tensor (*scale)(frit_tensor, frit_tensor));
// At least one operand is sparse. `subtracts` negates the second.
frit_tensor sparse_add(frit_tensor x, frit_tensor y, bool subtracts);
// Both are.
frit_tensor sparse_multiply(frit_tensor x, frit_tensor y);
frit_tensor sparse_sum(frit_tensor sparse, frit_dims dims, bool keepdim);
frit_tensor sparse_matmul(frit_tensor x, frit_tensor y);
