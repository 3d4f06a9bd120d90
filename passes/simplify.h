// Exact rewrites that leave less to fuse.
#pragma once

#include "ir/graph.h"

// An equal graph with the same parameters and outputs, and its nodes in the order of those they
// came from. It has no dead nodes, calls, stop_gradient or cat; and only parameters, outputs that
// are OP_EMPTY, and nothing that is computed have no elements.
graph *simplify(arena *a, const graph *g);
