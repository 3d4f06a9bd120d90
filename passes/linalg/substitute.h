// Solving with a triangular matrix, by substitution. solve.h gives this a derivative.
#pragma once

#include "ir/graph/graph.h"

// One triangle of a square matrix. The other is never read, so it may hold another factor.
typedef struct triangle {
    ref matrix;
    bool upper;      // which triangle of `matrix`
    bool unit;       // the diagonal is taken to be ones
    bool transposed; // it stands for the transpose of that
    bool in_loops;   // it is part of something large, and so is not written out
} triangle;

// The x with t x = b.
ref substitute(graph *g, triangle t, ref b);
