// Making the time follow lengths that are known only at run time.
#pragma once

#include "passes/lower/lower.h"

// Sees to it that the lengths to which outputs are trimmed will have arrays.
void keep_trimmed_lengths(lowering *l);
// Gives limits to the variables of the stages, and takes out the masks and stages that those make
// needless. A graph with no trim, and no comparison of a position with a length, is left as it is.
void find_limits(lowering *l, staged_graph *cut);
