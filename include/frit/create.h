// Making tensors. They go to the thread's current device, and the `_like` forms to their model's.
#ifndef FRIT_CREATE_H
#define FRIT_CREATE_H

#include <frit/tensor.h>

/// A plain number as an operand. It goes with tensors of any device and takes their floating dtype,
/// or f32 if they have none. A new value never causes a new kernel.
FRIT_API frit_tensor frit_scalar(double value);
/// As frit_scalar(), for an integer: it takes the other operands' dtype unless that is bool.
FRIT_API frit_tensor frit_scalar_int(int64_t value);
/// As frit_scalar(), for a truth value: it takes the other operands' dtype.
FRIT_API frit_tensor frit_scalar_bool(bool value);

/// A copy of the row-major elements at `data`, which is host memory.
FRIT_API frit_tensor frit_from_data(const void *data, frit_dims shape, frit_dtype dtype);
/// Elements that hold anything until they are written.
FRIT_API frit_tensor frit_empty(frit_dims shape, frit_dtype dtype);
/// 0 in every element.
FRIT_API frit_tensor frit_zeros(frit_dims shape, frit_dtype dtype);
/// 1 in every element.
FRIT_API frit_tensor frit_ones(frit_dims shape, frit_dtype dtype);
/// `value` in every element. A value that `dtype` cannot hold is an error.
FRIT_API frit_tensor frit_full(frit_dims shape, double value, frit_dtype dtype);
/// As frit_full(), exact for every 64-bit integer.
FRIT_API frit_tensor frit_full_int(frit_dims shape, int64_t value, frit_dtype dtype);
/// As frit_empty(), with the shape, dtype and device of `t`.
FRIT_API frit_tensor frit_empty_like(frit_tensor t);
/// As frit_zeros(), with the shape, dtype and device of `t`.
FRIT_API frit_tensor frit_zeros_like(frit_tensor t);
/// As frit_ones(), with the shape, dtype and device of `t`.
FRIT_API frit_tensor frit_ones_like(frit_tensor t);
/// As frit_full(), with the shape, dtype and device of `t`.
FRIT_API frit_tensor frit_full_like(frit_tensor t, double value);
/// start, start + step, ... up to but not including `end`.
FRIT_API frit_tensor frit_arange(double start, double end, double step, frit_dtype dtype);
/// As frit_arange(), exact for every 64-bit integer.
FRIT_API frit_tensor frit_arange_int(int64_t start, int64_t end, int64_t step, frit_dtype dtype);
/// `steps` evenly spaced values from `start` to `end`, both included. An integer dtype truncates
/// the two ends first, and then each value.
FRIT_API frit_tensor frit_linspace(double start, double end, int64_t steps, frit_dtype dtype);
/// A matrix with ones on its diagonal and zeros elsewhere.
FRIT_API frit_tensor frit_eye(int64_t rows, int64_t columns, frit_dtype dtype);

#endif
