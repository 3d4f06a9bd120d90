"""Resampling and rearranging images."""

from __future__ import annotations

import typing as _typing

from .. import _C, _arguments

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Literal

    from .._hints import Dims
    from .._tensor import Tensor


# For each mode, its code and the rank that it needs.
_MODES = {
    "nearest": (0, 0),
    "nearest-exact": (3, 0),
    "area": (4, 0),
    "linear": (1, 3),
    "bilinear": (1, 4),
    "trilinear": (1, 5),
    "bicubic": (2, 4),
}


def interpolate(
    input: Tensor,
    size: Dims | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    code, rank = _arguments.choose("mode", mode, _MODES)
    if rank not in (0, input.ndim):
        raise ValueError(f"the mode {mode!r} needs {rank} dimensions, not {input.ndim}")
    given: Any = () if scale_factor is None else scale_factor
    factors = tuple(given) if isinstance(given, tuple | list) else (given,)
    if len(factors) > 3 or 0 in factors:  # In C, zero ends the list.
        raise ValueError(f"it takes up to 3 positive scale factors, not {factors}")
    return _C.interpolate(
        input,
        size,
        *(*factors, 0, 0, 0)[:3],
        code,
        align_corners,
        recompute_scale_factor,
        antialias,
    )


def upsample_nearest(
    input: Tensor, size: Dims | None = None, scale_factor: float | Sequence[float] | None = None
) -> Tensor:
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Dims | None = None, scale_factor: float | Sequence[float] | None = None
) -> Tensor:
    return interpolate(input, size, scale_factor, "bilinear", True)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    code = _arguments.choose("mode", mode, {"nearest": 0, "bilinear": 1, "bicubic": 2})
    padding = _arguments.choose(
        "padding_mode", padding_mode, {"zeros": 0, "border": 1, "reflection": 2}
    )
    return _C.grid_sample(input, grid, code, padding, align_corners)


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    return _C.affine_grid(theta, size, align_corners)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    return _C.pixel_shuffle(input, upscale_factor)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    return _C.pixel_unshuffle(input, downscale_factor)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    return _C.channel_shuffle(input, groups)


def _two(given: Dims) -> Any:
    return given if isinstance(given, tuple | list) else (given, given)


def unfold(
    input: Tensor, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1
) -> Tensor:
    return _C.im2col(input, _two(kernel_size), stride, padding, dilation, 1, False)


def fold(
    input: Tensor,
    output_size: Dims,
    kernel_size: Dims,
    dilation: Dims = 1,
    padding: Dims = 0,
    stride: Dims = 1,
) -> Tensor:
    return _C.col2im(
        input, _two(output_size), _two(kernel_size), stride, padding, dilation, 1, False
    )


upsample = interpolate
