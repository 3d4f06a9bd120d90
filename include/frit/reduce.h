// Reductions, scans and sorting. `dims` lists the axes to reduce, negative ones counting from the
// end; FRIT_NO_DIMS means all of them. With `keepdim` they stay in the result, 1 long.
#ifndef FRIT_REDUCE_H
#define FRIT_REDUCE_H

#include <frit/tensor.h>

/// Chosen elements, and their i64 positions along the axis they were chosen from.
typedef struct frit_ranked {
    frit_tensor values;
    frit_tensor indices;
} frit_ranked;

/// The sum, added pairwise. Integers and bools give i64.
FRIT_API frit_tensor frit_sum(frit_tensor x, frit_dims dims, bool keepdim);
/// The product. Integers and bools give i64.
FRIT_API frit_tensor frit_prod(frit_tensor x, frit_dims dims, bool keepdim);
/// The mean of floats; NaN of nothing.
FRIT_API frit_tensor frit_mean(frit_tensor x, frit_dims dims, bool keepdim);
/// The largest element, or NaN if there is one. Ties share the derivative. An empty axis is an
/// error.
FRIT_API frit_tensor frit_amax(frit_tensor x, frit_dims dims, bool keepdim);
/// The smallest element, likewise.
FRIT_API frit_tensor frit_amin(frit_tensor x, frit_dims dims, bool keepdim);
/// The i64 position of the first largest element or NaN, counted row-major over `dims`.
FRIT_API frit_tensor frit_argmax(frit_tensor x, frit_dims dims, bool keepdim);
/// The i64 position of the first smallest element or NaN, counted row-major over `dims`.
FRIT_API frit_tensor frit_argmin(frit_tensor x, frit_dims dims, bool keepdim);
/// Whether any element is nonzero.
FRIT_API frit_tensor frit_any(frit_tensor x, frit_dims dims, bool keepdim);
/// Whether every element is nonzero.
FRIT_API frit_tensor frit_all(frit_tensor x, frit_dims dims, bool keepdim);
/// How many elements are nonzero, as i64.
FRIT_API frit_tensor frit_count_nonzero(frit_tensor x, frit_dims dims, bool keepdim);
/// log(sum(exp(x))), without overflow.
FRIT_API frit_tensor frit_logsumexp(frit_tensor x, frit_dims dims, bool keepdim);

/// The sum of squared deviations from the mean over (count - correction). PyTorch's default
/// correction is 1. This and the next two overflow or underflow only if their result does.
FRIT_API frit_tensor frit_var(frit_tensor x, frit_dims dims, double correction, bool keepdim);
/// The square root of frit_var().
FRIT_API frit_tensor frit_std(frit_tensor x, frit_dims dims, double correction, bool keepdim);
/// The vector norm of order `p`, which may be 0 or an infinity: PyTorch's `linalg.vector_norm`.
FRIT_API frit_tensor frit_norm(frit_tensor x, double p, frit_dims dims, bool keepdim);

/// The first largest element along `dim` and its position. It alone gets the derivative.
FRIT_API frit_ranked frit_max(frit_tensor x, int dim, bool keepdim);
/// The first smallest element along `dim` and its position. It alone gets the derivative.
FRIT_API frit_ranked frit_min(frit_tensor x, int dim, bool keepdim);

/// exp(x) over its sum along `dim`, for floats.
FRIT_API frit_tensor frit_softmax(frit_tensor x, int dim);
/// The logarithm of frit_softmax(), without underflow.
FRIT_API frit_tensor frit_log_softmax(frit_tensor x, int dim);
/// Running sums along `dim`. Integers and bools give i64.
FRIT_API frit_tensor frit_cumsum(frit_tensor x, int dim);
/// The in-place form of frit_cumsum().
FRIT_API frit_tensor frit_cumsum_(frit_tensor x, int dim);
/// Running products along `dim`. Integers and bools give i64.
FRIT_API frit_tensor frit_cumprod(frit_tensor x, int dim);
/// The in-place form of frit_cumprod().
FRIT_API frit_tensor frit_cumprod_(frit_tensor x, int dim);
/// The largest element so far along `dim`, and its position: the last among equals, or the last
/// NaN. It alone gets the derivative.
FRIT_API frit_ranked frit_cummax(frit_tensor x, int dim);
/// The smallest element so far, likewise.
FRIT_API frit_ranked frit_cummin(frit_tensor x, int dim);
/// The logarithm of the running sums of exp(x) along `dim`, for floats, without overflow.
FRIT_API frit_tensor frit_logcumsumexp(frit_tensor x, int dim);
/// Differences of neighbours along `dim`, taken `n` times. Those of bools say whether they differ.
FRIT_API frit_tensor frit_diff(frit_tensor x, int n, int dim);
/// The area under each step of y along `dim`, by the trapezoidal rule. `x` is a scalar step, or the
/// positions: a vector, or a tensor that broadcasts. Sum the result for an integral.
FRIT_API frit_tensor frit_trapezoids(frit_tensor y, frit_tensor x, int dim);

/// Sorts along `dim`. The sort is always stable, and NaN counts as largest.
FRIT_API frit_ranked frit_sort(frit_tensor x, int dim, bool descending);
/// The indices of frit_sort().
FRIT_API frit_tensor frit_argsort(frit_tensor x, int dim, bool descending);
/// The `k` largest or smallest elements along `dim`, in order, earlier ones first among equals.
FRIT_API frit_ranked frit_topk(frit_tensor x, int64_t k, int dim, bool largest);

#endif
