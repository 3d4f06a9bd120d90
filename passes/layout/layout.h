// The layout pass: convolutions in the form that a CPU runs fastest, and the order in memory of
// every array between them.
#pragma once

#include "ir/graph/graph.h"
#include "ir/target/target.h"

// An equal graph, given a simple one. `steady` marks the nodes that will be computed once for many
// runs. Returns `g` if it has no convolution that would gain. Any other result is
// yet to be simplified.
const graph *lay_out(arena *a, const graph *g, const target *t, const bool *steady);
