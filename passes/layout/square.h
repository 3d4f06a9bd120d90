// Small squares of graph values, which Winograd's transforms work on.
#pragma once

#include "base/integer.h"
#include "ir/graph/build.h"

enum { LONGEST_SIDE = 4 };

// Values of one type, in a line or a square. A line is the first row.
typedef struct square {
    ref at[LONGEST_SIDE][LONGEST_SIDE];
    int axes, size;
} square;

typedef void line_transform(graph *g, const ref *in, ref *out);

// `transform` along each axis, which makes lines `size` long.
square square_transformed(graph *g, const square *s, line_transform *transform, int size);
// The views of `x` through `map`, moved on by up to `size` along some axes of `x`.
square square_of_views(graph *g, ref x, const type *to, const view_axis *map, const int *along,
                       int axes, int size);
// The same for axes that the views do not have.
square square_of_slices(graph *g, ref x, const int *along, int axes, int size);
// One value of them all, whose new axes are `along`. Where it is stored, those must be unrolled, so
// that its stage computes the whole square at once and shares the sums.
ref square_stacked(graph *g, const square *s, const int *along);

static inline uint64_t bits_of(const int *along, int axes) {
    return BIT(along[0]) | BIT(along[axes - 1]);
}
