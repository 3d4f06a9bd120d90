// Elementwise operations. Operands broadcast and promote as in PyTorch; a number is passed as
// frit_scalar(), and does not widen a tensor of its own kind.
//
// A form that ends in an underscore writes into its first operand and returns that handle. The
// result must have the operand's shape, and a dtype of its kind or a lower one (bool, integer,
// float).
#ifndef FRIT_MATH_H
#define FRIT_MATH_H

#include <frit/tensor.h>

/// x converted to `dtype`, or a view of x if it has that dtype. Floats saturate to integers, and
/// NaN gives 0.
FRIT_API frit_tensor frit_cast(frit_tensor x, frit_dtype dtype);

// One operand, giving its dtype.

/// -x. Not for bool.
FRIT_API frit_tensor frit_neg(frit_tensor x);
/// |x|.
FRIT_API frit_tensor frit_abs(frit_tensor x);
/// -1, 0 or 1; 0 for NaN.
FRIT_API frit_tensor frit_sign(frit_tensor x);
/// x * x.
FRIT_API frit_tensor frit_square(frit_tensor x);
/// Rounds down. Integers stay as they are, here and in the next three.
FRIT_API frit_tensor frit_floor(frit_tensor x);
/// Rounds up.
FRIT_API frit_tensor frit_ceil(frit_tensor x);
/// Rounds toward zero.
FRIT_API frit_tensor frit_trunc(frit_tensor x);
/// Rounds to the nearest integer, halves to the even one.
FRIT_API frit_tensor frit_round(frit_tensor x);
/// Rounds floats to a multiple of 10^-`decimals`.
FRIT_API frit_tensor frit_round_decimals(frit_tensor x, int decimals);
/// x - trunc(x), for floats.
FRIT_API frit_tensor frit_frac(frit_tensor x);
/// Flips each bit of an integer or bool.
FRIT_API frit_tensor frit_bitwise_not(frit_tensor x);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_neg_(frit_tensor x);
FRIT_API frit_tensor frit_abs_(frit_tensor x);
FRIT_API frit_tensor frit_sign_(frit_tensor x);
FRIT_API frit_tensor frit_square_(frit_tensor x);
FRIT_API frit_tensor frit_floor_(frit_tensor x);
FRIT_API frit_tensor frit_ceil_(frit_tensor x);
FRIT_API frit_tensor frit_trunc_(frit_tensor x);
FRIT_API frit_tensor frit_round_(frit_tensor x);
FRIT_API frit_tensor frit_frac_(frit_tensor x);
FRIT_API frit_tensor frit_bitwise_not_(frit_tensor x);
/// @}

// One operand, giving a float: integers and bools become f32.

/// 1 / x.
FRIT_API frit_tensor frit_reciprocal(frit_tensor x);
/// The square root.
FRIT_API frit_tensor frit_sqrt(frit_tensor x);
/// 1 / sqrt(x).
FRIT_API frit_tensor frit_rsqrt(frit_tensor x);
/// e^x.
FRIT_API frit_tensor frit_exp(frit_tensor x);
/// 2^x.
FRIT_API frit_tensor frit_exp2(frit_tensor x);
/// e^x - 1, accurate near 0.
FRIT_API frit_tensor frit_expm1(frit_tensor x);
/// The natural logarithm.
FRIT_API frit_tensor frit_log(frit_tensor x);
/// The logarithm to base 2.
FRIT_API frit_tensor frit_log2(frit_tensor x);
/// The logarithm to base 10.
FRIT_API frit_tensor frit_log10(frit_tensor x);
/// log(1 + x), accurate near 0.
FRIT_API frit_tensor frit_log1p(frit_tensor x);
/// The sine of radians.
FRIT_API frit_tensor frit_sin(frit_tensor x);
/// The cosine of radians.
FRIT_API frit_tensor frit_cos(frit_tensor x);
/// The tangent of radians.
FRIT_API frit_tensor frit_tan(frit_tensor x);
/// The inverse sine.
FRIT_API frit_tensor frit_asin(frit_tensor x);
/// The inverse cosine.
FRIT_API frit_tensor frit_acos(frit_tensor x);
/// The inverse tangent.
FRIT_API frit_tensor frit_atan(frit_tensor x);
/// The hyperbolic sine.
FRIT_API frit_tensor frit_sinh(frit_tensor x);
/// The hyperbolic cosine.
FRIT_API frit_tensor frit_cosh(frit_tensor x);
/// The hyperbolic tangent.
FRIT_API frit_tensor frit_tanh(frit_tensor x);
/// The inverse hyperbolic tangent.
FRIT_API frit_tensor frit_atanh(frit_tensor x);
/// The inverse hyperbolic sine.
FRIT_API frit_tensor frit_asinh(frit_tensor x);
/// The inverse hyperbolic cosine.
FRIT_API frit_tensor frit_acosh(frit_tensor x);
/// Degrees as radians.
FRIT_API frit_tensor frit_deg2rad(frit_tensor x);
/// Radians as degrees.
FRIT_API frit_tensor frit_rad2deg(frit_tensor x);
/// The error function.
FRIT_API frit_tensor frit_erf(frit_tensor x);
/// 1 / (1 + e^-x).
FRIT_API frit_tensor frit_sigmoid(frit_tensor x);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_reciprocal_(frit_tensor x);
FRIT_API frit_tensor frit_sqrt_(frit_tensor x);
FRIT_API frit_tensor frit_rsqrt_(frit_tensor x);
FRIT_API frit_tensor frit_exp_(frit_tensor x);
FRIT_API frit_tensor frit_exp2_(frit_tensor x);
FRIT_API frit_tensor frit_expm1_(frit_tensor x);
FRIT_API frit_tensor frit_log_(frit_tensor x);
FRIT_API frit_tensor frit_log2_(frit_tensor x);
FRIT_API frit_tensor frit_log10_(frit_tensor x);
FRIT_API frit_tensor frit_log1p_(frit_tensor x);
FRIT_API frit_tensor frit_sin_(frit_tensor x);
FRIT_API frit_tensor frit_cos_(frit_tensor x);
FRIT_API frit_tensor frit_tan_(frit_tensor x);
FRIT_API frit_tensor frit_asin_(frit_tensor x);
FRIT_API frit_tensor frit_acos_(frit_tensor x);
FRIT_API frit_tensor frit_atan_(frit_tensor x);
FRIT_API frit_tensor frit_sinh_(frit_tensor x);
FRIT_API frit_tensor frit_cosh_(frit_tensor x);
FRIT_API frit_tensor frit_tanh_(frit_tensor x);
FRIT_API frit_tensor frit_atanh_(frit_tensor x);
FRIT_API frit_tensor frit_asinh_(frit_tensor x);
FRIT_API frit_tensor frit_acosh_(frit_tensor x);
FRIT_API frit_tensor frit_erf_(frit_tensor x);
FRIT_API frit_tensor frit_sigmoid_(frit_tensor x);
/// @}

// One operand, giving bool.

/// Whether x is NaN.
FRIT_API frit_tensor frit_isnan(frit_tensor x);
/// Whether x is an infinity.
FRIT_API frit_tensor frit_isinf(frit_tensor x);
/// Whether x is neither NaN nor an infinity.
FRIT_API frit_tensor frit_isfinite(frit_tensor x);
/// Whether x is inf.
FRIT_API frit_tensor frit_isposinf(frit_tensor x);
/// Whether x is -inf.
FRIT_API frit_tensor frit_isneginf(frit_tensor x);
/// Whether the sign bit of x is set, as that of -0 is.
FRIT_API frit_tensor frit_signbit(frit_tensor x);

/// Whether x is zero.
FRIT_API frit_tensor frit_logical_not(frit_tensor x);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_logical_not_(frit_tensor x);
/// @}

// Two operands, giving their promoted dtype.

/// x + y. For bools, x or y.
FRIT_API frit_tensor frit_add(frit_tensor x, frit_tensor y);
/// x - y. Not for bool.
FRIT_API frit_tensor frit_sub(frit_tensor x, frit_tensor y);
/// x * y. For bools, x and y.
FRIT_API frit_tensor frit_mul(frit_tensor x, frit_tensor y);
/// x / y. Integers and bools become f32.
FRIT_API frit_tensor frit_div(frit_tensor x, frit_tensor y);
/// x / y rounded down. An integer divisor of zero is an error when the result is realized.
FRIT_API frit_tensor frit_floor_divide(frit_tensor x, frit_tensor y);
/// x / y rounded toward zero: PyTorch's `div(rounding_mode="trunc")`.
FRIT_API frit_tensor frit_trunc_divide(frit_tensor x, frit_tensor y);
/// What frit_floor_divide() leaves, with the sign of y.
FRIT_API frit_tensor frit_remainder(frit_tensor x, frit_tensor y);
/// What frit_trunc_divide() leaves, with the sign of x.
FRIT_API frit_tensor frit_fmod(frit_tensor x, frit_tensor y);
/// x to the power y. An integer to a negative scalar power is an error.
FRIT_API frit_tensor frit_pow(frit_tensor x, frit_tensor y);
/// The angle of the point (y, x): atan(x / y) in the right quadrant. Integers become f32.
FRIT_API frit_tensor frit_atan2(frit_tensor x, frit_tensor y);
/// x & y, for integers and bools.
FRIT_API frit_tensor frit_bitwise_and(frit_tensor x, frit_tensor y);
/// x | y, for integers and bools.
FRIT_API frit_tensor frit_bitwise_or(frit_tensor x, frit_tensor y);
/// x ^ y, for integers and bools.
FRIT_API frit_tensor frit_bitwise_xor(frit_tensor x, frit_tensor y);
/// x << y, for integers. A count outside the width shifts everything out.
FRIT_API frit_tensor frit_bitwise_left_shift(frit_tensor x, frit_tensor y);
/// x >> y, for integers, keeping the sign.
FRIT_API frit_tensor frit_bitwise_right_shift(frit_tensor x, frit_tensor y);
/// y where x is below it, else x. At the bound the whole derivative goes to x.
FRIT_API frit_tensor frit_clamp_min(frit_tensor x, frit_tensor y);
/// y where x is above it, else x. At the bound the whole derivative goes to x.
FRIT_API frit_tensor frit_clamp_max(frit_tensor x, frit_tensor y);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_add_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_sub_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_mul_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_div_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_floor_divide_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_trunc_divide_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_remainder_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_fmod_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_pow_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_atan2_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_bitwise_and_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_bitwise_or_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_bitwise_xor_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_bitwise_left_shift_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_bitwise_right_shift_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_clamp_min_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_clamp_max_(frit_tensor x, frit_tensor y);
/// @}

/// The larger, or NaN if either is. Equal operands share the derivative.
FRIT_API frit_tensor frit_maximum(frit_tensor x, frit_tensor y);
/// The smaller, or NaN if either is. Equal operands share the derivative.
FRIT_API frit_tensor frit_minimum(frit_tensor x, frit_tensor y);
/// log(e^x + e^y) of floats, without overflow.
FRIT_API frit_tensor frit_logaddexp(frit_tensor x, frit_tensor y);
/// The same to base 2.
FRIT_API frit_tensor frit_logaddexp2(frit_tensor x, frit_tensor y);
/// The larger, or the one that is not NaN. In a tie x gets the derivative.
FRIT_API frit_tensor frit_fmax(frit_tensor x, frit_tensor y);
/// The smaller, likewise.
FRIT_API frit_tensor frit_fmin(frit_tensor x, frit_tensor y);
/// sqrt(x^2 + y^2) of floats, without overflow.
FRIT_API frit_tensor frit_hypot(frit_tensor x, frit_tensor y);
/// 0 where x is negative, y where it is 0, and else 1.
FRIT_API frit_tensor frit_heaviside(frit_tensor x, frit_tensor y);
/// The float next to x in the direction of y.
FRIT_API frit_tensor frit_nextafter(frit_tensor x, frit_tensor y);
/// |x| with the sign bit of y. Integers become f32.
FRIT_API frit_tensor frit_copysign(frit_tensor x, frit_tensor y);
/// x * 2^y. Integers become f32.
FRIT_API frit_tensor frit_ldexp(frit_tensor x, frit_tensor y);

// Two operands, giving bool.

/// x == y.
FRIT_API frit_tensor frit_eq(frit_tensor x, frit_tensor y);
/// x != y.
FRIT_API frit_tensor frit_ne(frit_tensor x, frit_tensor y);
/// x < y.
FRIT_API frit_tensor frit_lt(frit_tensor x, frit_tensor y);
/// x <= y.
FRIT_API frit_tensor frit_le(frit_tensor x, frit_tensor y);
/// x > y.
FRIT_API frit_tensor frit_gt(frit_tensor x, frit_tensor y);
/// x >= y.
FRIT_API frit_tensor frit_ge(frit_tensor x, frit_tensor y);
/// Whether both are nonzero.
FRIT_API frit_tensor frit_logical_and(frit_tensor x, frit_tensor y);
/// Whether either is nonzero.
FRIT_API frit_tensor frit_logical_or(frit_tensor x, frit_tensor y);
/// Whether just one is nonzero.
FRIT_API frit_tensor frit_logical_xor(frit_tensor x, frit_tensor y);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_eq_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_ne_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_lt_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_le_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_gt_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_ge_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_logical_and_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_logical_or_(frit_tensor x, frit_tensor y);
FRIT_API frit_tensor frit_logical_xor_(frit_tensor x, frit_tensor y);
/// @}

// Three operands.

/// x kept between `min` and `max`, either of which may be undefined. `max` wins if they cross.
FRIT_API frit_tensor frit_clamp(frit_tensor x, frit_tensor min, frit_tensor max);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_clamp_(frit_tensor x, frit_tensor min, frit_tensor max);
/// @}

/// x + weight * (end - x), exact at weights 0 and 1.
FRIT_API frit_tensor frit_lerp(frit_tensor x, frit_tensor end, frit_tensor weight);

/// @name In-place forms
/// @{
FRIT_API frit_tensor frit_lerp_(frit_tensor x, frit_tensor end, frit_tensor weight);
/// @}

/// x + scale * first * second, for a scalar `scale`.
FRIT_API frit_tensor frit_addcmul(frit_tensor x, frit_tensor first, frit_tensor second,
                                  frit_tensor scale);
/// x + scale * first / second, likewise.
FRIT_API frit_tensor frit_addcdiv(frit_tensor x, frit_tensor first, frit_tensor second,
                                  frit_tensor scale);
/// x where the bool `condition` holds, else y.
FRIT_API frit_tensor frit_where(frit_tensor condition, frit_tensor x, frit_tensor y);
/// Whether |x - y| <= atol + rtol * |y|, or the two are equal. PyTorch's defaults are 1e-5 and
/// 1e-8.
FRIT_API frit_tensor frit_isclose(frit_tensor x, frit_tensor y, double rtol, double atol,
                                  bool equal_nan);
/// x with NaN and the two infinities replaced by scalars. Undefined ones mean 0 and the dtype's
/// largest and lowest finite values.
FRIT_API frit_tensor frit_nan_to_num(frit_tensor x, frit_tensor nan, frit_tensor posinf,
                                     frit_tensor neginf);

// Whole tensors. These two realize.

/// Sets `*result` to whether x and y have one shape and equal elements.
FRIT_API frit_status frit_equal(frit_tensor x, frit_tensor y, bool *result);
/// Sets `*result` to whether frit_isclose() holds everywhere.
FRIT_API frit_status frit_allclose(frit_tensor x, frit_tensor y, double rtol, double atol,
                                   bool equal_nan, bool *result);

#endif
