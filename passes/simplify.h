// Exact rewrites that leave less to fuse.
#pragma once

#include "ir/graph.h"

// An equal graph with the same parameters and outputs, and its nodes in the order of those they
// came from. It has no dead nodes, calls, stop_gradient or cat. A value with no elements is a
// parameter, or an output that is OP_EMPTY, and no node reads one.
graph *simplify(arena *a, const graph *g);
