// The roots of unity that a Fourier transform multiplies by. Below, w is exp(-2 pi i / order), or
// its conjugate for an inverse.
#pragma once

#include "tensor/record/value.h"

typedef enum dft_table_kind {
    // [parts out, rows, parts in, columns]: w^(row column), as the real matrix that acts on parts.
    TABLE_MATRIX,
    // [3, rows, columns]: the real part of w^(row column), minus its imaginary part, and that part.
    TABLE_TWIDDLES,
    // [length, 2]: w^(j j), at position j for j below `rows`, and at length - j for j below
    // `columns`. Elsewhere it is zero.
    TABLE_CHIRP,
} dft_table_kind;

typedef struct dft_table {
    dft_table_kind kind;
    type type;
    int64_t order, rows, columns;
    bool inverse;
} dft_table;

// The table as data on the operation's device.
value *v_dft_table(const dft_table *t);
