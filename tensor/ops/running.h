// Recurrences along an axis, for other operations.
#pragma once

#include "tensor/ops/formula.h"

// log(exp(a) + exp(b)). An infinity is the result by itself, and alone gets the derivative.
ref log_add_exp(graph *g, ref a, ref b);
// The running result of the binary `o` along `axis`, which starts again wherever the bool `opens`
// holds. That has the rank of x, broadcasts to it, and holds at position 0.
value *v_running_in_segments(op o, value *x, value *opens, int axis);
