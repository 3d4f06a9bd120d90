// Finding the convolutions among a graph's contractions.
#pragma once

#include "passes/layout/laid.h"

// Whether the graph could have one.
bool may_convolve(const graph *g);
// If node `r` is a convolution that gains by it, adds its fast form and sets where that is.
bool lay_convolution(layout *l, ref r);
