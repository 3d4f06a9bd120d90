// Prepacked panels. A factor that is a settled weight is packed once, by a recipe, and products
// read that where it lies. The order is [batch][lines][depth][columns of a line], where a line is
// a cache line of columns and the last is padded with zeros. It is the same for every target and
// every size of tile, so all the plans that use a weight can share one copy.
#pragma once

#include "passes/cpu/product_shape.h"

typedef struct panels {
    const array *source;
    // The view of `source` that is packed. Its axes are those of the batch, the columns and the
    // sum.
    int rank;
    int64_t offset, dims[MAX_RANK], strides[MAX_RANK];
    int64_t batch, columns, depth; // the sizes of those three
} panels;

static inline int line_elements(frit_dtype dtype) { return CACHE_LINE / dtype_size(dtype); }

// Whether the panel of `p` could be prepacked, given tiles that start at whole lines.
bool can_prepack(const stage *s, const product *p);
// Whether tiles of this `size` do.
bool tiles_start_at_lines(const stage *s, const product *p, const int64_t *size);

// Prepacked panels for `p`, as a load. Its index is right for the first column of each line.
const expr *prepacked_load(pool *pool, const stage *s, const product *p);

// The graph that makes them from their source, which has the type `source`.
graph *packing_graph(arena *a, const panels *p, const type *source);
bool panels_equal(const panels *a, const panels *b);
