"""Quantised tensors: weights that are kept as small integers and scales."""

from __future__ import annotations

import typing as _typing

from . import _C

if _typing.TYPE_CHECKING:
    from ._tensor import Tensor


def quantize(weight: Tensor, format: str) -> Tensor:
    """`weight` rounded to "q8_0" or "q4_0", as a read-only float32 tensor that stays packed."""
    return _C.quantize(weight, format)


def quantized_from_levels(
    levels: Tensor, bits: int, scales: Tensor, zeros: Tensor | None = None
) -> Tensor:
    """The quantised tensor `(levels - zeros) * scales`, with a scale for each run of a row."""
    return _C.quantized_from_levels(levels, bits, scales, zeros)


def quantize_activations(input: Tensor) -> Tensor:
    """`input` rounded to 8 bits, so that its product with a quantised weight runs in integers."""
    return _C.quantize_activations(input)


def quantization(input: Tensor) -> str | None:
    """The format of a quantised tensor, such as "q4_k", or None for any other."""
    return _typing.cast("str | None", _C.quantization(input))
