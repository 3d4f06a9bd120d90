// Colouring a pattern, so that few directional derivatives give every entry. Columns that share no
// row can have one colour, and so one seed of forward mode: each element of its tangent then comes
// from just one of them. Rows that share no column do the same for reverse mode.
#pragma once

#include "base/text.h"
#include "passes/sparsity/pattern.h"

enum { NO_COLOUR = -1 };

typedef struct colouring {
    int count;
    int *of; // each column or row, or NO_COLOUR if no seed needs it
} colouring;

// The *products* are the matrix times each seed of the columns, [columns.count, rows], followed by
// each seed of the rows times the matrix, [rows.count, columns].
typedef struct compression {
    colouring columns, rows;
    int64_t *places; // of each entry, among the elements of the products
} compression;

// The columns of `p`, such that no row that `counts` has two of one colour. NULL counts every row.
// `t` is the transpose of `p`.
colouring colour_columns(arena *a, const pattern *p, const pattern *t, const bool *counts);

// In whichever mode takes fewer colours, or in both if a few long rows or columns make that pay.
compression compress_jacobian(arena *a, const pattern *p, bool may_reverse);
// For a symmetric matrix, by columns alone. Entries that mirror each other have one place.
compression compress_symmetric(arena *a, const pattern *p);

// A summary and a picture, for people. `what` names the matrix.
void compression_describe(text *out, const char *what, const pattern *p, const compression *c);
