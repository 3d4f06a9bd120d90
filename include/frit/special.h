// Special functions, as in torch.special. All are elementwise, and turn integers and bools to f32.
#ifndef FRIT_SPECIAL_H
#define FRIT_SPECIAL_H

#include <frit/tensor.h>

/// 1 - erf(x), accurate for large x.
FRIT_API frit_tensor frit_erfc(frit_tensor x);
/// exp(x^2) erfc(x).
FRIT_API frit_tensor frit_erfcx(frit_tensor x);
/// The inverse of the error function.
FRIT_API frit_tensor frit_erfinv(frit_tensor x);
/// The normal distribution function.
FRIT_API frit_tensor frit_ndtr(frit_tensor x);
/// Its logarithm, without underflow.
FRIT_API frit_tensor frit_log_ndtr(frit_tensor x);
/// Its inverse.
FRIT_API frit_tensor frit_ndtri(frit_tensor x);

/// The logarithm of the absolute value of the gamma function.
FRIT_API frit_tensor frit_lgamma(frit_tensor x);
/// The derivative of frit_lgamma().
FRIT_API frit_tensor frit_digamma(frit_tensor x);
/// Derivative `n` of frit_digamma(), for `n` from 0 to 100.
FRIT_API frit_tensor frit_polygamma(int n, frit_tensor x);
/// The logarithm of the multivariate gamma function of dimension `p`, from 1 to 65,536.
FRIT_API frit_tensor frit_mvlgamma(frit_tensor x, int p);

/// The modified Bessel function of the first kind and order 0.
FRIT_API frit_tensor frit_i0(frit_tensor x);
/// exp(-|x|) times frit_i0().
FRIT_API frit_tensor frit_i0e(frit_tensor x);
/// The modified Bessel function of the first kind and order 1.
FRIT_API frit_tensor frit_i1(frit_tensor x);
/// exp(-|x|) times frit_i1().
FRIT_API frit_tensor frit_i1e(frit_tensor x);

/// sin(pi x) / (pi x), and 1 at 0.
FRIT_API frit_tensor frit_sinc(frit_tensor x);
/// -x log(x): 0 at 0, and -inf below.
FRIT_API frit_tensor frit_entr(frit_tensor x);
/// log(x / (1 - x)), with x first kept from `eps` to 1 - `eps` unless that is negative.
FRIT_API frit_tensor frit_logit(frit_tensor x, double eps);
/// x log(y), and 0 where x is 0 and y is not NaN.
FRIT_API frit_tensor frit_xlogy(frit_tensor x, frit_tensor y);
/// x log(1 + y), likewise.
FRIT_API frit_tensor frit_xlog1py(frit_tensor x, frit_tensor y);

#endif
