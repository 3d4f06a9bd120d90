// Arithmetic on the maps of views (see view_axis), with no graph in sight. Throughout, `from` is
// the type of the operand, `to` that of the view, and a map has one entry for each axis of `from`.
#pragma once

#include "ir/graph/graph.h"

// The positions that `axis` reaches over the shape `to`, before its division.
typedef struct view_span {
    int64_t low, high; // both included
} view_span;
view_span view_axis_span(const view_axis *axis, const type *to);

void view_identity(view_axis *map, int rank);
// Aligns the last axes, and repeats those of `from` that are 1 long.
void view_broadcast(view_axis *map, const type *from, const type *to);
// Axis i of the view is axis order[i] of the operand.
void view_permute(view_axis *map, int rank, const int *order);
// The view that reads element `offset + strides[0] * i[0] + ...` of `from` in row-major order, if
// there is one that stays in range. For a vector there always is, given that those elements exist.
bool view_from_strides(view_axis *map, const type *from, const type *to, const int64_t *strides,
                       int64_t offset);
// The reverse, for a view that stays in range. Returns the offset.
int64_t view_strides(int64_t *strides, const view_axis *map, const type *from, const type *to);
// The view equal to reshaping `from` to `to`, if there is one: that is, if no axes merge.
bool view_from_reshape(view_axis *map, const type *from, const type *to);

// Whether every element of the view is one of the operand's, so that it pads nothing.
bool view_in_range(const view_axis *map, const type *from, const type *to);
bool view_is_identity(const view_axis *map, const type *from, const type *to);
// A bit for each axis of `to`, longer than 1, along which the view only repeats.
uint64_t view_repeated_axes(const view_axis *map, int from_rank, const type *to);
// Whether the view is a reshape: all of the operand's elements, in their order.
bool view_keeps_order(const view_axis *map, const type *from, const type *to);

// The one map equal to reading `from` through `inner`, giving `middle`, and that through `outer`,
// giving `to`, if there is one. `map` may not overlap the other two.
bool view_compose(view_axis *map, const view_axis *inner, const view_axis *outer, const type *from,
                  const type *middle, const type *to);
// The view of `to`, shaped like `from`, that puts each element back where `map` read it and is zero
// elsewhere, if `map` only slices (with any step), flips and permutes.
bool view_invert(view_axis *inverse, const view_axis *map, const type *from, const type *to);
// Spells a map one way: axes of `to` that are 1 long get no steps, and common factors cancel.
void view_normalize(view_axis *map, int from_rank, const type *to);
