// The vector norm, for distances and the layers that are made of it.
#pragma once

#include "tensor/ops/reduce.h"

// It keeps its axes, and has the dtype that it is given.
value *v_norm(value *x, uint64_t axes, double p);
// The same of order 2, with nothing to keep the squares in range.
value *v_plain_length(value *x, uint64_t axes);
