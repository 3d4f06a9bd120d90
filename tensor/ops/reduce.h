// The reductions that other operations are made of. All keep their axes, 1 long, and work in the
// dtype that they are given.
#pragma once

#include "tensor/ops/sum.h"

// The axes that a user listed, or all of them if none.
uint64_t reduced_axes(const value *x, frit_dims dims);
// Ends an operation that has reduced `axes`.
frit_tensor reduced(value *v, uint64_t axes, bool keepdim);

value *v_mean(value *x, uint64_t axes);
// OP_AMAX or OP_AMIN, which fails if there are no elements.
value *v_extreme(op o, value *x, uint64_t axes);

// The largest element, as a constant: subtracting it before exp() changes no derivative.
value *v_peak(value *x, uint64_t axes);
value *v_softmax(value *x, uint64_t axes);
value *v_log_softmax(value *x, uint64_t axes);

// The first largest element if `o` is OP_AMAX, or smallest if it is OP_AMIN, and its row-major
// position over `axes`. NaN comes before both.
value *v_first_extreme(op o, value *x, uint64_t axes);
value *v_position_of_extreme(op o, value *x, uint64_t axes);
