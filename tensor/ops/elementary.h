// Real functions that are no primitives, and that the complex ones are made of.
#pragma once

#include "tensor/ops/formula.h"

value *v_hypot(value *x, value *y);
value *v_sinh(value *x);
value *v_cosh(value *x);
value *v_asinh(value *x);
value *v_acosh(value *x);
