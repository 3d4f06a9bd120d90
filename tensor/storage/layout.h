// Strides, and their translation into graph views. A layout is metadata: nothing runs to find it.
#pragma once

#include "tensor/record/value.h"

// Where the elements of a tensor lie in its storage, all in elements.
// With dynamic sizes, the strides and the offset are those of the padded values.
typedef struct layout {
    type type;
    int64_t strides[MAX_RANK]; // those past the rank mean nothing
    int64_t offset;
} layout;

layout layout_padded(const layout *l);
layout layout_contiguous(const type *t);
void layout_set_contiguous(layout *l, const type *t);
bool layout_is_contiguous(const layout *l);
bool layout_is_dense(const layout *l);
// Whether two of its elements are one. Works in the operation's arena.
bool layout_overlaps(const layout *l);
// Whether two layouts over one storage may have an element in common, and whether they are the
// same.
bool layouts_meet(const layout *a, const layout *b);
bool layout_equal(const layout *a, const layout *b);
// The lowest and highest position that a layout with elements reaches. False if they overflow.
bool layout_span(const layout *l, int64_t *low, int64_t *high);

// Copies the elements that `l` sees of the host array `base` to `data`, row-major and as `dtype`.
void layout_gather(const layout *l, const char *base, void *data, frit_dtype dtype);

// The strides and offset, in its operand taken flat, of a view that pads nothing.
layout layout_of_view(const value *v);
// What `l` sees of `base`, taken as a row-major array.
value *layout_read(const layout *l, value *base);
// `base` with `source` in the place of what `l` sees. `l` must not overlap itself.
value *layout_write(const layout *l, value *base, value *source);
