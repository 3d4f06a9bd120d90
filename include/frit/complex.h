// Complex tensors, of FRIT_C64 or FRIT_C128. They have at most FRIT_MAX_RANK - 1 dimensions. The
// gradient of a real loss L by z is dL/d(real z) + i dL/d(imag z), as in PyTorch. An operation that
// does not take them fails with a message that says so.
#ifndef FRIT_COMPLEX_H
#define FRIT_COMPLEX_H

#include <frit/tensor.h>

/// A plain number, like frit_scalar(). It makes a result complex, and never widens its parts.
FRIT_API frit_tensor frit_scalar_complex(double real, double imag);
/// `real + i imag`, from two tensors of f32 or of f64 that broadcast together.
FRIT_API frit_tensor frit_complex(frit_tensor real, frit_tensor imag);
/// `abs * exp(i angle)`, from the same.
FRIT_API frit_tensor frit_polar(frit_tensor abs, frit_tensor angle);
/// A view of the real parts. Of a real tensor, that tensor.
FRIT_API frit_tensor frit_real(frit_tensor z);
/// A view of the imaginary parts of a complex tensor.
FRIT_API frit_tensor frit_imag(frit_tensor z);
/// The conjugate, which is a new tensor. Of a real tensor, that tensor.
FRIT_API frit_tensor frit_conj(frit_tensor z);
/// The angle in radians, from -pi to pi. That of a real number is 0 or pi.
FRIT_API frit_tensor frit_angle(frit_tensor z);
/// `z / abs(z)`, and 0 at 0. Of a real tensor, frit_sign().
FRIT_API frit_tensor frit_sgn(frit_tensor z);
/// A real view with one more dimension, last and of size 2, for the two parts.
FRIT_API frit_tensor frit_view_as_real(frit_tensor z);
/// The reverse. The last dimension must have size 2 and stride 1, and the other strides and the
/// offset must be even.
FRIT_API frit_tensor frit_view_as_complex(frit_tensor pairs);

#endif
