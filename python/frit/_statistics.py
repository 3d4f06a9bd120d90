"""Order statistics, searching and counting."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments
from ._reduce import Ranked as _Ranked

if _typing.TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

    from ._hints import Operand
    from ._tensor import Tensor


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> _Ranked:
    return _Ranked(*_C.kthvalue(input, k, dim, keepdim))


def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> _Ranked:
    return _Ranked(*_C.mode(input, dim, keepdim))


def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """With `dim`, the values and their indices."""
    return (
        _C.median_of_all(input, False) if dim is None else _Ranked(*_C.median(input, dim, keepdim))
    )


def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """With `dim`, the values and their indices."""
    return (
        _C.median_of_all(input, True)
        if dim is None
        else _Ranked(*_C.nanmedian(input, dim, keepdim))
    )


def _quantile(name: str) -> Callable[..., Tensor]:
    operation = getattr(_C, name)
    methods = {"linear": 0, "lower": 1, "higher": 2, "midpoint": 3, "nearest": 4}

    def quantile(
        input: Tensor,
        q: Operand,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: str = "linear",
    ) -> Tensor:
        method = _arguments.choose("interpolation", interpolation, methods)
        if dim is None:
            input, dim = input.reshape(*[1] * (input.ndim - 1) * keepdim, *[-1][: input.ndim]), -1
        return _typing.cast("Tensor", operation(input, q, dim, keepdim, method))

    quantile.__name__ = quantile.__qualname__ = name
    return quantile


quantile, nanquantile = _quantile("quantile"), _quantile("nanquantile")


def cov(
    input: Tensor,
    *,
    correction: float = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    return _C.cov(input, correction, fweights, aweights)


def corrcoef(input: Tensor) -> Tensor:
    return _C.corrcoef(input)


def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Literal["left", "right"] | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    if side is not None:
        right = _arguments.choose(
            "side", side, {"right": True} if right else {"left": False, "right": True}
        )
    found: Tensor = _C.searchsorted(sorted_sequence, input, right, sorter)
    return found.int() if out_int32 else found


def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    found: Tensor = _C.bucketize(input, boundaries, right)
    return found.int() if out_int32 else found


def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    found: Tensor = _C.isin(elements, test_elements)
    return ~found if invert else found


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    return _C.bincount(input, weights, minlength)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    return _C.histc(input, bins, min, max)


def _wanted(distinct: tuple[Tensor, ...], return_inverse: bool, return_counts: bool) -> Any:
    values, inverse, counts, _ = distinct
    others = [inverse] * return_inverse + [counts] * return_counts
    return (values, *others) if others else values


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Always sorted."""
    return _wanted(_C.unique(input, dim), return_inverse, return_counts)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    return _wanted(_C.unique_consecutive(input, dim), return_inverse, return_counts)
