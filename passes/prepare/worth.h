// Which steady nodes are worth keeping from one run to the next.
#pragma once

#include "ir/graph/graph.h"

// For each node, whether it is steady and keeping it would repay its memory.
bool *worth_keeping(arena *a, const graph *g, const bool *steady);
