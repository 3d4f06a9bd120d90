// Solving linear systems whose matrix has been factored, with derivatives of any order.
#pragma once

#include "passes/linalg/substitute.h"

typedef enum factoring { FACTORED_TRIANGLE, FACTORED_LU, FACTORED_CHOLESKY } factoring;

// A square matrix, and what makes it cheap to solve with. Values come from the factors alone, and
// derivatives go to the matrix alone.
typedef struct factored {
    factoring kind;
    ref matrix;
    triangle factor; // with LU, only its `matrix` counts, which is packed
    ref order;       // of LU's rows
    bool transposed; // it stands for the transpose of `matrix`
} factored;

// The x with a x = b.
ref solve(graph *g, const factored *a, ref b);
ref inverse(graph *g, const factored *a);
// The x with t x = b.
ref solve_triangle(graph *g, triangle t, ref b);
// The x with x t = b.
ref solve_triangle_right(graph *g, triangle t, ref b);
