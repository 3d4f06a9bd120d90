// Adaptive average pooling, which is also interpolation by area.
#pragma once

#include "tensor/ops/promote.h"

// The means of `count` windows that cover `axis`.
value *v_adaptive_means(value *x, int axis, int64_t count);
