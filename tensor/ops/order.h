// Sorting, for other operations.
#pragma once

#include "tensor/ops/promote.h"

value *v_argsort(value *x, int axis, bool descending);
