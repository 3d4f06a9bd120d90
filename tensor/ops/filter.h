// The filters of interpolation, as weights by distance.
#pragma once

#include "tensor/ops/promote.h"

static const double usual_cubic_coefficient = -0.75;

// Keys' cubic with the coefficient `a`, for distances up to 1 and from 1 to 2.
static inline value *v_cubic_near(value *d, double a) {
    return v_plus(v_mul(v_shifted(v_scaled(d, a + 2), -a - 3), v_square(d)), 1);
}
static inline value *v_cubic_far(value *d, double a) {
    return v_scaled(v_mul(v_plus(d, -1), v_square(v_plus(d, -2))), a);
}
