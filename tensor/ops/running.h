// The step of a running sum of exponentials, for other recurrences.
#pragma once

#include "ir/graph/graph.h"

// log(exp(a) + exp(b)). An infinity is the result by itself, and alone gets the derivative.
ref log_add_exp(graph *g, ref a, ref b);
