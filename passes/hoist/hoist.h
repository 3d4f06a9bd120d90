// Moving work out of recurrences, where it is done once, or for all steps at once.
#pragma once

#include "ir/graph/graph.h"

// An equal graph, but for the order of sums. `g` is simple, and the result has to be made so again.
const graph *hoist_from_recurrences(arena *a, const graph *g);
