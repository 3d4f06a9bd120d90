"""The rules for complex tensors and Fourier transforms.

PyTorch's conjugate is a view that marks its tensor. Here it is a result like any other.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import frit
from frit import Tensor

_SAME = """angle bartlett_window blackman_window complex conj_physical hamming_window hann_window
    imag kaiser_window polar real resolve_conj sgn view_as_real"""

# By ATen's code for what the result is divided by: nothing, the root of the length, or the length.
_FORWARD: Any = "backward", "ortho", "forward"
_INVERSE: Any = _FORWARD[::-1]


def _complex_to_complex(x: Tensor, dim: list[int], scale: int, forward: bool) -> Tensor:
    if not dim:
        return x.clone()
    if forward:
        return frit.fft.fftn(x, None, dim, _FORWARD[scale])
    return frit.fft.ifftn(x, None, dim, _INVERSE[scale])


def _real_to_complex(x: Tensor, dim: list[int], scale: int, onesided: bool) -> Tensor:
    return (frit.fft.rfftn if onesided else frit.fft.fftn)(x, None, dim, _FORWARD[scale])


def _complex_to_real(x: Tensor, dim: list[int], scale: int, length: int) -> Tensor:
    return frit.fft.irfftn(x, [-1] * (len(dim) - 1) + [length], dim, _INVERSE[scale])


RULES: dict[str, Callable[..., Any]] = {
    **{name: getattr(frit, name) for name in _SAME.split()},
    **dict.fromkeys(("_conj", "_conj_physical", "conj"), frit.conj),
    "_fft_c2c": _complex_to_complex,
    "_fft_c2r": _complex_to_real,
    "_fft_r2c": _real_to_complex,
    "view_as_complex": lambda x: frit.view_as_complex(x.clone()),
}
