// Finding the work that turns packed weights into numbers. It is cheap, and its result is many
// times larger than its source. So no pass gives any of it an array, or moves it away from its
// user.
#pragma once

#include "ir/graph/graph.h"

// Packed weights are small integers, or levels. Four that follow each other in a row are a quad,
// and the quads of this many rows lie side by side.
enum { INTERLEAVED_ROWS = 16, BLOCK_LEVELS = 32, QUAD_LEVELS = 4, BLOCK_QUADS = 8 };

// For each node, whether it is an OP_DECODED or lies between one and the arrays that it reads.
bool *decoding_nodes(arena *a, const graph *g);
