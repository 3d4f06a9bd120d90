// The random draw that attention needs too.
#pragma once

#include "tensor/ops/promote.h"

// x with each element zeroed with probability `p`, and the others scaled to keep the mean.
value *v_dropout(value *x, double p);
