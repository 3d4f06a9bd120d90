// Views, copies and writes. A view shares its argument's storage, costs nothing, and shows every
// write to it. Dimensions and positions count from the end when they are negative.
#ifndef FRIT_VIEW_H
#define FRIT_VIEW_H

#include <frit/tensor.h>

/// The same elements in another shape, of which one size may be -1. An error if the strides do not
/// allow it.
FRIT_API frit_tensor frit_view(frit_tensor t, frit_dims shape);
/// frit_view() where that is possible, and otherwise a copy.
FRIT_API frit_tensor frit_reshape(frit_tensor t, frit_dims shape);
/// Reshapes the dimensions from `start_dim` to `end_dim`, both included, into one.
FRIT_API frit_tensor frit_flatten(frit_tensor t, int start_dim, int end_dim);
/// Reshapes dimension `dim` into `sizes`, of which one may be -1.
FRIT_API frit_tensor frit_unflatten(frit_tensor t, int dim, frit_dims sizes);
/// Any view of the storage of `t`, with `offset` counted from the storage's start. An error if it
/// reaches outside.
FRIT_API frit_tensor frit_as_strided(frit_tensor t, frit_dims shape, frit_dims strides,
                                     int64_t offset);
/// Dimension i of the result is dimension `dims[i]` of `t`.
FRIT_API frit_tensor frit_permute(frit_tensor t, frit_dims dims);
/// Moves the dimensions `source` to the places `destination`. The others keep their order.
FRIT_API frit_tensor frit_movedim(frit_tensor t, frit_dims source, frit_dims destination);
/// Swaps two dimensions. Alone among the views, it accepts a sparse tensor.
FRIT_API frit_tensor frit_transpose(frit_tensor t, int dim0, int dim1);
/// Repeats dimensions of size 1, and adds leading ones, without a copy. A size of -1 is kept.
FRIT_API frit_tensor frit_expand(frit_tensor t, frit_dims shape);
/// `t[start:end:step]` along `dim`. The bounds are clamped, so INT64_MAX is the end; `step` is
/// positive.
FRIT_API frit_tensor frit_slice(frit_tensor t, int dim, int64_t start, int64_t end, int64_t step);
/// Item `index` along `dim`, without that dimension.
FRIT_API frit_tensor frit_select(frit_tensor t, int dim, int64_t index);
/// `length` items along `dim`, from `start`.
FRIT_API frit_tensor frit_narrow(frit_tensor t, int dim, int64_t start, int64_t length);
/// frit_narrow() with the start in a one-element integer tensor, so that a compiled function can
/// read or write at a new position on each call.
FRIT_API frit_tensor frit_narrow_at(frit_tensor t, int dim, frit_tensor start, int64_t length);
/// Drops those of `dims` that have size 1; with FRIT_NO_DIMS, all that have.
FRIT_API frit_tensor frit_squeeze(frit_tensor t, frit_dims dims);
/// Adds a dimension of size 1 at `dim`.
FRIT_API frit_tensor frit_unsqueeze(frit_tensor t, int dim);
/// The diagonal of `dim1` and `dim2`, `offset` above the main one, as the last dimension.
FRIT_API frit_tensor frit_diagonal(frit_tensor t, int64_t offset, int dim1, int dim2);
/// Windows of `size` items along `dim`, one every `step`, with a new last dimension across each.
FRIT_API frit_tensor frit_unfold(frit_tensor t, int dim, int64_t size, int64_t step);
/// Cuts `dim` into `count` views of `size` items, the last perhaps shorter. On failure every part
/// is an error tensor.
FRIT_API frit_status frit_split(frit_tensor t, int64_t size, int dim, frit_tensor *parts,
                                int count);
/// As frit_split(), into views of the `count` given sizes, which add up to that of `dim`.
FRIT_API frit_status frit_split_with_sizes(frit_tensor t, const int64_t *sizes, int dim,
                                           frit_tensor *parts, int count);
/// As frit_split(), at the `count` - 1 given positions, or if those are null into parts whose sizes
/// differ by at most 1.
FRIT_API frit_status frit_tensor_split(frit_tensor t, const int64_t *positions, int dim,
                                       frit_tensor *parts, int count);
/// Views of `count` vectors, each spread over the shape of all their lengths, along its own axis.
FRIT_API frit_status frit_meshgrid(const frit_tensor *vectors, int count, frit_tensor *grids);
/// A view of all of `t` with no history.
FRIT_API frit_tensor frit_detach(frit_tensor t);
/// Cuts the history of `t`, and returns `t`.
FRIT_API frit_tensor frit_detach_(frit_tensor t);

/// A contiguous copy.
FRIT_API frit_tensor frit_clone(frit_tensor t);
/// A view of `t` if it is contiguous, and otherwise a copy.
FRIT_API frit_tensor frit_contiguous(frit_tensor t);

/// Writes `source` into `t`, broadcast, cast and from any device, and returns `t`. Like every
/// in-place operation it acts as if its source had been read first, refuses a view that overlaps
/// itself, and on failure leaves `t` alone and has the next realize, read or scope end report it.
FRIT_API frit_tensor frit_copy_(frit_tensor t, frit_tensor source);
/// Writes `value` into every element of `t`, and returns `t`.
FRIT_API frit_tensor frit_fill_(frit_tensor t, double value);
/// Writes 0 into every element of `t`, and returns `t`.
FRIT_API frit_tensor frit_zero_(frit_tensor t);

#endif
