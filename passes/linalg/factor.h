// Factorisations of a matrix that is not empty, with derivatives of any order.
#pragma once

#include "passes/linalg/eliminate.h"
#include "passes/linalg/solve.h"

// The lower triangle L with L L^T = a. Its derivative is for changes that keep `a` symmetric.
ref cholesky(graph *g, ref a);
eliminated lu(graph *g, ref a);
// `a` with its LU factors, which here need no derivative.
factored lu_for_solving(graph *g, ref a, ref *swaps);

typedef struct qr_factors {
    ref q, r;
} qr_factors;
// With `complete`, Q is square. Otherwise it has at most as many columns as `a`.
qr_factors qr(graph *g, ref a, bool complete);
