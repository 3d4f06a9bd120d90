// Reading and writing by position and by mask. Indices are i32 or i64 tensors. One that is out of
// range is an error when the result is realized, and nothing is written out of bounds.
//
// A form that ends in an underscore writes into its first operand and returns that handle.
#ifndef FRIT_INDEX_H
#define FRIT_INDEX_H

#include <frit/tensor.h>

/// Of `index`'s shape: x at that position, with its coordinate along `dim` taken from `index`.
FRIT_API frit_tensor frit_gather(frit_tensor x, int dim, frit_tensor index);
/// The slices of x along `dim` that the vector `index` lists.
FRIT_API frit_tensor frit_index_select(frit_tensor x, int dim, frit_tensor index);

/// x with `source`, a tensor or a scalar, written where frit_gather() would read. Of writes to one
/// place the last wins, and alone gets the derivative.
FRIT_API frit_tensor frit_scatter(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
/// x with `source` added where frit_gather() would read. On the CPU the order of the additions is
/// fixed.
FRIT_API frit_tensor frit_scatter_add(frit_tensor x, int dim, frit_tensor index,
                                      frit_tensor source);
/// x with the slices of `source` added to those that the vector `index` lists.
FRIT_API frit_tensor frit_index_add(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
/// x with the slices of `source` in place of those that the vector `index` lists.
FRIT_API frit_tensor frit_index_copy(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
/// x with the rank-0 `source` in the slices that the vector `index` lists.
FRIT_API frit_tensor frit_index_fill(frit_tensor x, int dim, frit_tensor index, frit_tensor source);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_scatter_(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
FRIT_API frit_tensor frit_scatter_add_(frit_tensor x, int dim, frit_tensor index,
                                       frit_tensor source);
FRIT_API frit_tensor frit_index_add_(frit_tensor x, int dim, frit_tensor index, frit_tensor source);
FRIT_API frit_tensor frit_index_copy_(frit_tensor x, int dim, frit_tensor index,
                                      frit_tensor source);
FRIT_API frit_tensor frit_index_fill_(frit_tensor x, int dim, frit_tensor index,
                                      frit_tensor source);
/// @}

/// x with the rank-0 `value` where the bool `mask` holds.
FRIT_API frit_tensor frit_masked_fill(frit_tensor x, frit_tensor mask, frit_tensor value);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_masked_fill_(frit_tensor x, frit_tensor mask, frit_tensor value);
/// @}

/// A last axis of `classes` i64 elements, 1 at each label and 0 elsewhere. With `classes` -1 it
/// realizes the labels to find the largest.
FRIT_API frit_tensor frit_one_hot(frit_tensor labels, int64_t classes);

/// The coordinates of the nonzero elements as i64 [count, rank], in row-major order. The shape
/// depends on the data, so this realizes x.
FRIT_API frit_tensor frit_nonzero(frit_tensor x);
/// A vector of the elements where the bool `mask` holds. This realizes the mask.
FRIT_API frit_tensor frit_masked_select(frit_tensor x, frit_tensor mask);

/// What one item between the brackets of `x[...]` is.
typedef enum frit_subscript_kind {
    FRIT_SUBSCRIPT_ALL = 0,      ///< `:`
    FRIT_SUBSCRIPT_AT = 1,       ///< The position `start`, which removes the axis.
    FRIT_SUBSCRIPT_SLICE = 2,    ///< `start:stop:step`, clamped to the axis. The step is positive.
    FRIT_SUBSCRIPT_NEW_AXIS = 3, ///< `None`
    FRIT_SUBSCRIPT_ELLIPSIS = 4, ///< `...`
    FRIT_SUBSCRIPT_TENSOR = 5,   ///< Positions, or a bool mask over as many axes as it has.
} frit_subscript_kind;

/// One item between the brackets of `x[...]`. Negative positions count from the end.
typedef struct frit_subscript {
    frit_subscript_kind kind;
    int64_t start, stop, step;
    frit_tensor tensor;
} frit_subscript;

/// `x[subscripts]`, by PyTorch's rules: a view of x, unless a subscript is a tensor. Masks are
/// realized.
FRIT_API frit_tensor frit_index(frit_tensor x, const frit_subscript *subscripts, int count);
/// x after `x[subscripts] = value`, or with `accumulate` after adding `value` there, once for each
/// time a place is named. The value is broadcast, and cast to x's dtype.
FRIT_API frit_tensor frit_index_put(frit_tensor x, const frit_subscript *subscripts, int count,
                                    frit_tensor value, bool accumulate);
/// The in-place form of frit_index_put().
FRIT_API frit_tensor frit_index_put_(frit_tensor x, const frit_subscript *subscripts, int count,
                                     frit_tensor value, bool accumulate);

/// How frit_scatter_reduce() combines what meets in one place.
typedef enum frit_combination {
    FRIT_COMBINE_SUM = 0,
    FRIT_COMBINE_PROD = 1,
    FRIT_COMBINE_MEAN = 2, ///< That of integers is rounded down.
    FRIT_COMBINE_AMAX = 3, ///< Ties share the derivative.
    FRIT_COMBINE_AMIN = 4,
} frit_combination;

/// x with `source` combined into it where frit_gather() would read. Without `include_self`, an
/// element of x that is written to does not take part.
FRIT_API frit_tensor frit_scatter_reduce(frit_tensor x, int dim, frit_tensor index,
                                         frit_tensor source, frit_combination how,
                                         bool include_self);
/// The same for the slices that the vector `index` lists.
FRIT_API frit_tensor frit_index_reduce(frit_tensor x, int dim, frit_tensor index,
                                       frit_tensor source, frit_combination how, bool include_self);
/// x with the elements of `source`, in row-major order, where the bool `mask` holds. Too few of
/// them is FRIT_ERROR_INDEX, when the result is computed.
FRIT_API frit_tensor frit_masked_scatter(frit_tensor x, frit_tensor mask, frit_tensor source);

#endif
