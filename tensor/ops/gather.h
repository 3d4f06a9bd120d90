// Reading and writing through indices, for the operations that are made of that.
#pragma once

#include "ir/graph/condition.h"
#include "tensor/ops/promote.h"

// An integer tensor as i64.
value *take_index(frit_tensor t);
// `index`, with a failure of the run wherever it is outside [low, size).
value *checked_index(value *index, int64_t low, int64_t size);
// The same for an index of slices. If one of the `axes` of `t` is empty, it selects no element and
// is not refused, whether the sizes are fixed or not.
value *checked_unless_empty(value *index, int64_t low, int64_t size, const type *t, uint64_t axes);
// `x`, with a failure of the run wherever `holds` is false. The two broadcast.
value *v_only_if(value *holds, condition which, value *x);
// The same where `x` is not from 0 to 1.
value *v_checked_share(value *x, condition which);

// The primitives, for indices that are in range. `o` is OP_SCATTER or OP_SCATTER_ADD.
value *v_gather(value *x, value *index, int axis);
value *v_scatter(op o, value *base, value *index, value *source, int axis);
// The same for whole slices along `axis`, one for each element of `index`.
value *v_gather_slices(value *x, value *index, int axis);
value *v_scatter_slices(op o, value *base, value *index, value *source, int axis);
// What a scatter is to do: its operands as the primitive takes them, and the tensor that they are
// part of. `index` is NULL if there is nothing to write.
typedef struct scattering {
    value *whole, *base, *index, *source;
    int axis;
    uint64_t repeats; // a bit for some axes along which the index does not change
} scattering;
// These check what a user gave, with an index for every element or for every slice.
scattering take_scattering(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
scattering take_slice_scattering(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
// Ends the operation, with `written` in place of the base.
frit_tensor scattered(const scattering *s, value *written);

// Sums of x along its first axis, from each element of the vector `bounds` up to the next.
value *v_segment_sum(value *x, value *bounds);

// The coordinates of the nonzero elements, as i64 [rank, count]. It realizes `x`.
value *v_nonzero(value *x);
// Row `row` of a matrix.
static inline value *v_row(value *x, int64_t row) { return v_flatten(v_slice(x, 0, row, 1)); }
// A copy of `x` in the operation's arena.
void *read_to_host(value *x);
