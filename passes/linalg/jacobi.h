// Jacobi's method, which both eigenvalues and singular values come from.
#pragma once

#include "ir/graph/graph.h"

// rows = rotation * x, where `rotation` is orthogonal and the rows are orthogonal to each other.
typedef struct orthogonalised {
    ref rows, rotation;
} orthogonalised;

// `x` has no more rows than columns, and its largest element is near 1.
orthogonalised orthogonalise_rows(graph *g, ref x);
