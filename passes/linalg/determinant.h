// Determinants of a matrix that is not empty, with derivatives of any order.
#pragma once

#include "passes/linalg/solve.h"

// These three give 1 x 1 matrices.
ref determinant(graph *g, ref a);
ref log_abs_determinant(graph *g, const factored *a);
ref determinant_sign(graph *g, const factored *a, ref swaps);
