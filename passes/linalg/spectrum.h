// Eigenvalues and singular values of a matrix that is not empty, with derivatives of any order.
// One that is not finite gives NaN.
#pragma once

#include "ir/graph/graph.h"

// a = vectors diag(values) vectors^T, with the values in a row, ascending.
typedef struct eigensystem {
    ref values, vectors;
} eigensystem;
// Reads only the lower triangle. The derivative is for changes that keep `a` symmetric.
eigensystem symmetric_eigensystem(graph *g, ref a);

// a = u diag(s) v^T, with `s` a row, descending.
typedef struct singular_system {
    ref u, s, v;
} singular_system;
// With `complete`, u and v are square. Otherwise they have a column for each singular value.
singular_system singular_values(graph *g, ref a, bool complete);

// `tolerances` is a row of two. A singular value counts if it is above the first, and above the
// second times the largest.
ref counting_values(graph *g, ref s, ref tolerances);
// Its derivative is for changes that keep the rank.
ref pseudo_inverse(graph *g, ref a, ref tolerances);
