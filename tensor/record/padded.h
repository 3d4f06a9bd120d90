// Values with sizes known only at run time. Such a value is a mark that gives dynamic sizes to a
// *padded* value: an ordinary one, with each axis as long as its capacity. Only the first positions
// of an axis count, and the others hold anything, NaN included.
//
// Recording a primitive on them records it on the padded values, with a *mask*, which replaces the
// padding by something harmless, wherever padding could reach a position that counts. The padding
// of a gradient holds anything too. So where reverse mode will combine the positions of an axis, as
// it does for a broadcast, the result gets a mask: transposed, that one comes first.
#pragma once

#include "tensor/record/sizes.h"
#include "tensor/record/value.h"

// Whether a primitive must be recorded by record_padded.
bool involves_dynamic_sizes(const node *n, value *const *operands);
value *record_padded(const node *n, value *const *operands);

// The i64 of rank 0 that a size is.
value *record_size(int64_t size);
// Each returns `x` itself if there are no dynamic sizes.
value *padded(value *x);
// The padded value `x` with the shape of `t`.
value *with_sizes(value *x, const type *t);
// padded(x), once `x` has been required to have the shape of `t`, and with the capacities of `t`.
value *padded_like(value *x, const type *t);

// The rest work on padded values, whose true shape is that of `t`.

// `x`, with `other` in the padding of those of `axes` that have any.
value *masked_by(value *x, const type *t, uint64_t axes, value *other);
value *masked_to_zero(value *x, const type *t, uint64_t axes);
// The mask of a result, which it needs only if it may be differentiated.
value *masked_for_gradient(value *x, const type *t, uint64_t axes);
// Says that only the positions which count need be computed.
value *trimmed(value *x, const type *t, uint64_t axes);

// padded(x), with what the reduction `o` ignores in the padding of `axes`.
value *masked_for_reduction(op o, value *x, uint64_t axes);

// padded_like(x, t), with the first example in the padding of the batch axes `axes`. A function
// that runs on every example can then meet nothing there that it does not meet anyway.
value *padded_batch(value *x, const type *t, uint64_t axes);

// padded_moves.c: the rules of the primitives that rearrange elements.

value *padded_reshape(value *x, const type *to);
value *padded_view(value *x, const type *to, const view_axis *map);
value *padded_update(value *base, value *source, const view_axis *map);
value *padded_cat(value *const *parts, int count, int axis, const type *to);
// Whether the padded values of two shapes have each element that counts in the same place.
bool same_padding(const type *a, const type *b);
// `length` positions from the start of `axis`, with zeros past its end.
value *resized(value *x, int axis, int64_t length);
