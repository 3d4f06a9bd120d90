// Finding the masks of a chain, and proving that the columns which they hide add nothing to it.
#pragma once

#include "passes/fuse/fuse.h"

typedef struct chain_masks {
    // Conditions on an element, which read nothing that the chain writes. A block in which one of
    // them never holds may be left out...
    expr_vec visible;
    // ...if this holds in every row. It may read results that were found with blocks left out.
    const expr *provided;
} chain_masks;

// `provided` may be a condition on each element, and not only on each row, if `by_element`.
chain_masks find_masks(pool *p, const group *chain, bool by_element);
