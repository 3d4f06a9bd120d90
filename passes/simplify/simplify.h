// Exact rewrites that leave less to fuse.
#pragma once

#include "passes/simplify/facts.h"

// An equal graph with the same parameters and outputs, and its nodes in the order of those they
// came from. It has no dead nodes, stop_gradient or cat, and no calls but recurrences, whose bodies
// are simple too. A value with no elements is a parameter, or an output that is OP_EMPTY, and no
// node reads one.
graph *simplify(arena *a, const graph *g);
