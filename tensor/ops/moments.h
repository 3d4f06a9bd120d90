// Means and sums of squares that overflow or underflow only where what is made of them would. Like
// other reductions they keep their axes, and work in the dtype that they are given.
#pragma once

#include "tensor/ops/reduce.h"

// A power of two near the mean size of the elements, as a constant. It is no less than the power of
// two below `least`. Measuring in such a unit changes no bit of a result.
value *v_unit(value *x, uint64_t axes, double least);
static inline value *v_in_units(value *x, value *unit) { return v_mul(x, v_reciprocal(unit)); }
value *v_sum_of_squares(value *x, uint64_t axes);

typedef struct moments {
    value *mean;
    value *centred, *squares; // in units: the deviations from the mean, and their sum of squares
} moments;

// Two passes over `x`, the first of which can also find the unit.
moments moments_of(value *x, uint64_t axes, value *unit);
