// What can be seen at a glance in a simple graph.
#pragma once

#include "ir/graph/graph.h"

// A bit for each axis, longer than 1, along which `x` is known not to change.
uint64_t repeated_axes(const graph *g, ref x);
// Whether `x` has the elements of its operand, in the same order.
bool only_reshapes(const graph *g, ref x);
