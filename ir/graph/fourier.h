// Passes cannot see the elements of a parameter. So the matrix of a step of a Fourier transform is
// wrapped in an OP_DISTINCT whose tag says what it holds, and a product with it can be taken a
// faster way.
#pragma once

#include "ir/graph/graph.h"

// [parts out, rows, parts in, columns]: w^(row column), as the real matrix that acts on the parts
// of complex numbers. w is exp(-2 pi i / radix), or its conjugate for an inverse.
typedef struct fourier_matrix {
    uint8_t radix, rows, parts_in, columns;
    bool inverse;
} fourier_matrix;

#define FOURIER_TAG ((uint64_t)1 << 62) // far above the tags that count nodes

static inline uint64_t fourier_tag(fourier_matrix m) {
    return FOURIER_TAG | (uint64_t)m.inverse << 32 | (uint64_t)m.columns << 24 |
           (uint64_t)m.parts_in << 16 | (uint64_t)m.rows << 8 | m.radix;
}

static inline bool is_fourier_matrix(const node *n) {
    return n->op == OP_DISTINCT && n->tag >> 33 == FOURIER_TAG >> 33;
}

static inline fourier_matrix fourier_matrix_of(const node *n) {
    return (fourier_matrix){(uint8_t)n->tag, (uint8_t)(n->tag >> 8), (uint8_t)(n->tag >> 16),
                            (uint8_t)(n->tag >> 24), n->tag >> 32 & 1};
}
