// Finding the pattern of a Jacobian from the graph of its tangents.
#pragma once

#include "ir/graph/graph.h"
#include "passes/sparsity/pattern.h"

// The last `seed_count` parameters of `g` are seeds, and its outputs are their tangents. The
// elements of each, one after another, are the columns and the rows. `known` has the elements of
// each other parameter that is an integer or a bool and never changes, and NULL for the rest.
pattern find_pattern(arena *a, const graph *g, int seed_count, const void *const *known);
