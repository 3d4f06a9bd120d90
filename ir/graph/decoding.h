// Finding the work that turns packed weights into numbers. It is cheap, and its result is many
// times larger than its source. So no pass gives any of it an array, or moves it away from its
// user.
#pragma once

#include "ir/graph/graph.h"

// For each node, whether it is an OP_DECODED or lies between one and the arrays that it reads.
bool *decoding_nodes(arena *a, const graph *g);
