// Exact rewrites that leave less to fuse.
#pragma once

#include "ir/graph/graph.h"

// An equal graph with the same parameters and outputs, and its nodes in the order of those they
// came from. It has no dead nodes, stop_gradient or cat, and no calls but recurrences, whose bodies
// are simple too. A value with no elements is a parameter, or an output that is OP_EMPTY, and no
// node reads one.
graph *simplify(arena *a, const graph *g);

// A bit for each axis, longer than 1, along which `x` is known not to change.
uint64_t repeated_axes(const graph *g, ref x);
// Whether `x` has the elements of its operand, in the same order.
bool only_reshapes(const graph *g, ref x);
