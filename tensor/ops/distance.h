// Distances, for the losses that are made of them.
#pragma once

#include "tensor/ops/promote.h"

// Gives `values` the tensors in the dtype that they compute in together, and returns the float
// dtype that they promote to.
frit_dtype take_floats(const frit_tensor *tensors, int count, value **values);
// The norm of x - y + eps along the last axis.
value *v_distance(value *x, value *y, double p, double eps, bool keepdim);
