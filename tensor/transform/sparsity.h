// The structure of a sparse derivative, as constants on the operation's device. Finding one takes
// far longer than computing the values, so the latest are kept.
#pragma once

#include "tensor/ops/constant.h"
#include "tensor/transform/recorded.h"

// The most structures that are kept, and the most bytes in all of them.
enum { MAX_SPARSITIES = 16, MAX_SPARSITY_BYTES = 256 << 20 };

// The modes, in the order of their products: see passes/sparsity/colour.h.
enum { FORWARD, REVERSE, MODES };

typedef struct sparsity {
    int64_t rows, columns;
    int colour_count[MODES];
    union {
        struct {
            value *starts, *column; // as in a pattern
            value *places;          // as in a compression
            value *colours[MODES];  // of the columns and of the rows
        };
        value *arrays[3 + MODES];
    };
} sparsity;

// That of the Jacobian of `r`, which is a Hessian if it `is_symmetric`. The operation owns its
// arrays.
sparsity sparsity_of(recorded *r, bool is_symmetric, assumptions *assumed);
