// Order statistics, searching, counting, and reductions that skip NaN. `dims` and `keepdim` are as
// in reduce.h.
#ifndef FRIT_STATISTICS_H
#define FRIT_STATISTICS_H

#include <frit/reduce.h>

/// The sum of what is not NaN.
FRIT_API frit_tensor frit_nansum(frit_tensor x, frit_dims dims, bool keepdim);
/// The mean of what is not NaN.
FRIT_API frit_tensor frit_nanmean(frit_tensor x, frit_dims dims, bool keepdim);

/// The k-th smallest element along `dim`, counted from 1, and its position.
FRIT_API frit_ranked frit_kthvalue(frit_tensor x, int64_t k, int dim, bool keepdim);
/// The lower of the middle elements along `dim`, or the first NaN, and its position.
FRIT_API frit_ranked frit_median(frit_tensor x, int dim, bool keepdim);
/// The same among what is not NaN.
FRIT_API frit_ranked frit_nanmedian(frit_tensor x, int dim, bool keepdim);
/// The median of all elements, or with `skip_nan` of those that are not NaN. Equal elements share
/// the derivative.
FRIT_API frit_tensor frit_median_of_all(frit_tensor x, bool skip_nan);
/// The smallest of the commonest elements along `dim`, and its last position.
FRIT_API frit_ranked frit_mode(frit_tensor x, int dim, bool keepdim);

/// What a quantile is when it falls between two elements.
typedef enum frit_quantile_method {
    FRIT_QUANTILE_LINEAR = 0,
    FRIT_QUANTILE_LOWER = 1,
    FRIT_QUANTILE_HIGHER = 2,
    FRIT_QUANTILE_MIDPOINT = 3,
    FRIT_QUANTILE_NEAREST = 4,
} frit_quantile_method;

/// The quantiles `q` of x along `dim`. `q` is a scalar, or a vector whose axis comes first in the
/// result. One that is not from 0 to 1 is FRIT_ERROR_INDEX, when the result is computed.
FRIT_API frit_tensor frit_quantile(frit_tensor x, frit_tensor q, int dim, bool keepdim,
                                   frit_quantile_method method);
/// The same among what is not NaN.
FRIT_API frit_tensor frit_nanquantile(frit_tensor x, frit_tensor q, int dim, bool keepdim,
                                      frit_quantile_method method);

/// The covariances of the rows of x. The weights of its columns are optional.
FRIT_API frit_tensor frit_cov(frit_tensor x, double correction, frit_tensor fweights,
                              frit_tensor aweights);
/// The correlation coefficients of the rows of x.
FRIT_API frit_tensor frit_corrcoef(frit_tensor x);

/// The i64 positions along the last axis of `sorted` at which `values` would keep it in order:
/// before equal elements, or after them if `right`. `sorted` is a vector, or has the other axes of
/// `values`. The optional `sorter` holds positions that sort it.
FRIT_API frit_tensor frit_searchsorted(frit_tensor sorted, frit_tensor values, bool right,
                                       frit_tensor sorter);
/// frit_searchsorted() in the vector `boundaries`.
FRIT_API frit_tensor frit_bucketize(frit_tensor x, frit_tensor boundaries, bool right);
/// Whether each of `elements` is among `candidates`.
FRIT_API frit_tensor frit_isin(frit_tensor elements, frit_tensor candidates);

/// How often each number from 0 up occurs in the vector x, or the sum of its optional `weights`.
/// The length depends on the largest, so this realizes x.
FRIT_API frit_tensor frit_bincount(frit_tensor x, frit_tensor weights, int64_t minlength);
/// Counts in `bins` equal bins from `min` to `max`, or if those are equal over the range of x.
FRIT_API frit_tensor frit_histc(frit_tensor x, int64_t bins, double min, double max);

/// The distinct elements or slices of a tensor. All but the first are i64.
typedef struct frit_distinct {
    frit_tensor values;
    frit_tensor inverse; ///< For each element or slice, its position in `values`.
    frit_tensor counts;  ///< How often each occurs.
    frit_tensor first;   ///< Where each first occurs.
} frit_distinct;

/// The distinct elements of x in order, or with one entry in `dim` its distinct slices along that.
/// The shape depends on the data, so this realizes x.
FRIT_API frit_distinct frit_unique(frit_tensor x, frit_dims dim);
/// The same without sorting, so that only equal neighbours merge.
FRIT_API frit_distinct frit_unique_consecutive(frit_tensor x, frit_dims dim);

#endif
