// Binary search, for the operations that are made of it.
#pragma once

#include "tensor/ops/promote.h"

// How many elements along `axis` of `sorted` come before each of `values`, counting equal ones if
// `right`. NaN counts as largest. The two have equal sizes along the other axes.
value *v_search(value *sorted, value *values, int axis, bool right);
