// Products with a Fourier matrix, as butterflies.
#pragma once

#include "passes/layout/laid.h"

// Gives the old node `r` its place in the new graph, if it is such a product and that pays.
bool lay_butterflies(layout *l, ref r);
