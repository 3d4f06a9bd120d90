"""Complex tensors, and their real parts."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments, _types

if _typing.TYPE_CHECKING:
    from ._tensor import Tensor


def is_complex(input: Tensor) -> bool:
    return input.dtype.is_complex


def complex(real: Tensor, imag: Tensor) -> Tensor:
    return _C.complex(real, imag)


def polar(abs: Tensor, angle: Tensor) -> Tensor:
    return _C.polar(abs, angle)


def real(input: Tensor) -> Tensor:
    return _C.real(input)


def imag(input: Tensor) -> Tensor:
    return _C.imag(input)


def conj(input: Tensor) -> Tensor:
    """A new tensor, and not a view as in PyTorch."""
    return _C.conj(input)


def resolve_conj(input: Tensor) -> Tensor:
    """`input` itself, since no conjugate is a view."""
    return input


def adjoint(input: Tensor) -> Tensor:
    return conj(input.mT if input.ndim else input)


def angle(input: Tensor) -> Tensor:
    return _C.angle(input)


def sgn(input: Tensor) -> Tensor:
    return _C.sgn(input)


def isreal(input: Tensor) -> Tensor:
    return imag(input) == 0 if is_complex(input) else input.new_ones(input.shape, dtype=_types.bool)


def view_as_real(input: Tensor) -> Tensor:
    return _C.view_as_real(input)


def view_as_complex(input: Tensor) -> Tensor:
    return _C.view_as_complex(input)


conj_physical, resolve_neg = conj, resolve_conj
sgn_ = _arguments.in_place(sgn)
