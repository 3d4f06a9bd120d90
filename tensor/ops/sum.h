// Sums, which dense and sparse reductions are both made of. They keep their axes, 1 long.
#pragma once

#include "tensor/ops/promote.h"

static inline value *v_reduce(op o, value *x, uint64_t axes) {
    return axes ? record_reduce(o, x, axes) : x;
}
static inline value *v_sum(value *x, uint64_t axes) { return v_reduce(OP_SUM, x, axes); }
// `x` in the dtype that its sums are taken in.
value *summable(value *x);
value *v_cumsum(value *x, int axis);
