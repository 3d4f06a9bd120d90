// Sizes known only at run time, so that one compiled function serves every size up to a bound.
//
//     frit_scope trace = frit_trace_begin();
//     int64_t batch = frit_size_new("batch", 0, 64, 8);
//     frit_named x = {"x", frit_input(frit_empty(FRIT_DIMS(batch, 784), FRIT_F32))};
//     frit_tensor flat = frit_reshape(x.tensor, FRIT_DIMS(frit_size_mul(batch, 784)));
//
// Inside the trace such a *dynamic* size goes wherever a size or a position does, and frit_sizes()
// and frit_numel() give them back. It is a code, not a number: compute on it and compare it with
// the functions below. An operation that cannot take one says so. Such a tensor has
// no strides, and its storage offset is -1. docs/dynamic-sizes.md has more.
#ifndef FRIT_SIZE_H
#define FRIT_SIZE_H

#include <frit/function.h>

/// What the functions below give for a size after a failure, which frit_last_error() describes.
/// Each of them passes it on.
#define FRIT_BAD_SIZE INT64_MIN

/// A size of the current trace, which each call supplies, from `min` up to and including `max`. It
/// must be the size of an axis of some input. `example` is a typical value: a question that the
/// bounds leave open is answered for it, and each call checks that the answer still holds. The name
/// has at most 63 bytes, and `max` is below 2^32.
FRIT_API int64_t frit_size_new(const char *name, int64_t min, int64_t max, int64_t example);
/// Whether `size` is a code for one that is known only at run time.
FRIT_API bool frit_size_is_dynamic(int64_t size);
/// The most that `size` can be. A plain number is its own bound.
FRIT_API int64_t frit_size_bound(int64_t size);

/// A dynamic size that the trace computes: the one integer in `count`, from 0 to the bound of
/// `max`. That bound is also its example. A call in which it is out of range, or breaks a
/// condition, fails with FRIT_ERROR_INDEX. No result may have such a size: pad it to its bound, and
/// give the count too.
FRIT_API int64_t frit_size_from(frit_tensor count, int64_t max);
/// Whether `size` is a formula of one from frit_size_from().
FRIT_API bool frit_size_is_computed(int64_t size);

/// The sum of two sizes. Like the rest, it takes plain numbers too.
FRIT_API int64_t frit_size_add(int64_t a, int64_t b);
/// Their difference.
FRIT_API int64_t frit_size_sub(int64_t a, int64_t b);
/// Their product.
FRIT_API int64_t frit_size_mul(int64_t a, int64_t b);
/// Their quotient, rounded down.
FRIT_API int64_t frit_size_div(int64_t a, int64_t b);

/// Whether two sizes are equal. Unless the bounds decide it, the answer becomes a condition of the
/// function.
FRIT_API frit_status frit_size_equal(int64_t a, int64_t b, bool *result);
/// Whether `a` is less than `b`, in the same way.
FRIT_API frit_status frit_size_less(int64_t a, int64_t b, bool *result);
/// The formula of a size, such as "2 * length - 1". The caller frees it.
FRIT_API frit_status frit_size_name(int64_t size, char **text);

/// A number computed in a trace, such as the reciprocal of a size, as a plain one: like those of
/// frit_scalar(), it gives way to any tensor's dtype. `x` is an i64 or an f64 of rank 0.
FRIT_API frit_tensor frit_scalar_of(frit_tensor x);

/// Whether a call of `function` may have these sizes, in the order that they were made: whether
/// they are within their bounds and meet every condition. If not, frit_last_error() says why.
FRIT_API bool frit_function_accepts(const frit_function *function, const int64_t *sizes, int count);

#endif
