// The three factorisations that clear a matrix below its diagonal, column by column. factor.h gives
// them derivatives.
#pragma once

#include "ir/graph/graph.h"

typedef enum elimination {
    ELIMINATE_CHOLESKY,    // reads the lower triangle, and leaves L there and zeros above it
    ELIMINATE_GAUSS,       // leaves U, and below it L without its diagonal of ones
    ELIMINATE_HOUSEHOLDER, // leaves R, and below it each reflection's vector without its leading
                           // one
} elimination;

typedef struct eliminated {
    ref packed;
    // A column, with an element for each column that was cleared. Gauss: the row that was swapped
    // with the diagonal's, counted from 0, as i64. Householder: the tau of I - tau v v^T.
    ref notes;
    ref order; // a column, with the row of the matrix that each row of `packed` came from
} eliminated;

// The matrix is not empty. Nothing fails: a bad one leaves a zero or NaN on the diagonal.
eliminated eliminate(graph *g, elimination method, ref matrix);
// The first `count` columns of Q, from Householder's elimination.
ref orthogonal_factor(graph *g, const eliminated *e, int64_t count);
