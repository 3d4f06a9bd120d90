"""Discrete Fourier transforms, as in torch.fft."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments, _create, _errors

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal, Protocol

    from typing_extensions import Unpack

    from ._create import _Keywords
    from ._hints import Dims
    from ._tensor import Tensor

    _Norm = Literal["backward", "forward", "ortho"] | None
    _Sizes = Sequence[int] | None

    class _Along(Protocol):
        def __call__(
            self, input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None
        ) -> Tensor: ...

    class _Over(Protocol):
        def __call__(
            self, input: Tensor, s: _Sizes = None, dim: Dims | None = ..., norm: _Norm = None
        ) -> Tensor: ...


def _code(norm: _Norm) -> int:
    return _arguments.choose("norm", norm, {None: 0, "backward": 0, "forward": 1, "ortho": 2})


def _transforms(name: str) -> tuple[_Along, _Over, _Over]:
    """The forms for one dimension, for two, and for any number."""
    along, over = getattr(_C, name), getattr(_C, name + "n")

    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
        if n is not None and n < 1:
            raise _errors.Error(f"n must be positive, but is {n}")
        return along(input, -1 if n is None else n, dim, _code(norm))

    def many(
        input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None
    ) -> Tensor:
        if any(isinstance(given, tuple | list) and not given for given in (s, dim)):
            raise _errors.Error("there must be a dimension to transform")
        return over(input, s, dim, _code(norm))

    def two(
        input: Tensor, s: _Sizes = None, dim: Dims | None = (-2, -1), norm: _Norm = None
    ) -> Tensor:
        return many(input, s, dim, norm)

    for function, suffix in (one, ""), (two, "2"), (many, "n"):
        function.__name__ = function.__qualname__ = name + suffix
    return one, two, many


fft, fft2, fftn = _transforms("fft")
ifft, ifft2, ifftn = _transforms("ifft")
rfft, rfft2, rfftn = _transforms("rfft")
irfft, irfft2, irfftn = _transforms("irfft")
hfft, hfft2, hfftn = _transforms("hfft")
ihfft, ihfft2, ihfftn = _transforms("ihfft")


def fftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    return _C.fftshift(input, dim)


def ifftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    return _C.ifftshift(input, dim)


def fftfreq(n: int, d: float = 1.0, **keywords: Unpack[_Keywords]) -> Tensor:
    return _create._create(_C.fftfreq, (n, d), **keywords)


def rfftfreq(n: int, d: float = 1.0, **keywords: Unpack[_Keywords]) -> Tensor:
    return _create._create(_C.rfftfreq, (n, d), **keywords)


globals().pop("annotations")
