// Solving with a Jacobian that is too large to store, from its products with vectors alone.
#pragma once

#include "ir/graph/graph.h"

// `f` maps its first parameter, a column, to a column of that type. J is the Jacobian of that at
// `point`, which has a value for each parameter. Returns the x with J x = b, or NaN if the search
// does not converge.
ref jacobian_solve(graph *g, const graph *f, const ref *point, ref b);
