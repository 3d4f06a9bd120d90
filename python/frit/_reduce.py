"""Reductions, scans and sorting."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments, _errors

if _typing.TYPE_CHECKING:
    from typing import Any

    from . import _types
    from ._hints import Dims
    from ._tensor import Tensor

    _Dtype = _types.dtype | None


class Ranked(_typing.NamedTuple):
    values: Tensor
    indices: Tensor


class Extremes(_typing.NamedTuple):
    min: Tensor
    max: Tensor


def _accumulate(operation: Any, input: Tensor, dtype: _Dtype, *arguments: Any) -> Tensor:
    return _arguments.cast(operation(_arguments.cast(input, dtype), *arguments), dtype)


def sum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _accumulate(_C.sum, input, dtype, dim, keepdim)


def prod(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _accumulate(_C.prod, input, dtype, dim, keepdim)


def mean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _accumulate(_C.mean, input, dtype, dim, keepdim)


def nansum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _accumulate(_C.nansum, input, dtype, dim, keepdim)


def nanmean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _accumulate(_C.nanmean, input, dtype, dim, keepdim)


def amax(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.amax(input, dim, keepdim)


def amin(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.amin(input, dim, keepdim)


def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Extremes:
    return Extremes(amin(input, dim, keepdim), amax(input, dim, keepdim))


def argmax(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.argmax(input, dim, keepdim)


def argmin(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.argmin(input, dim, keepdim)


def any(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.any(input, dim, keepdim)


def all(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.all(input, dim, keepdim)


def logsumexp(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    return _C.logsumexp(input, dim, keepdim)


def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    return _C.count_nonzero(input, dim, False)


def _spread(name: str, operation: Any) -> Any:
    def spread(
        input: Tensor,
        dim: Dims | None = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        if isinstance(dim, bool):  # var(input, unbiased)
            return operation(input, None, dim, False)
        return operation(input, dim, unbiased if correction is None else correction, keepdim)

    spread.__name__ = spread.__qualname__ = name
    return spread


def _with_mean(operation: Any) -> Any:
    return lambda x, dim, correction, keepdim: (
        operation(x, dim, correction, keepdim),
        _C.mean(x, dim, keepdim),
    )


var: _typing.Callable[..., Tensor] = _spread("var", _C.var)
std: _typing.Callable[..., Tensor] = _spread("std", _C.std)
var_mean: _typing.Callable[..., tuple[Tensor, Tensor]] = _spread("var_mean", _with_mean(_C.var))
std_mean: _typing.Callable[..., tuple[Tensor, Tensor]] = _spread("std_mean", _with_mean(_C.std))


def norm(
    input: Tensor,
    p: float | _typing.Literal["fro", "nuc"] | None = "fro",
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: _Dtype = None,
) -> Tensor:
    x = _arguments.cast(input, dtype)
    if not isinstance(p, str) or not _arguments.choose("p", p, {"fro": False, "nuc": True}):
        return _C.norm(x, 2 if p in ("fro", None) else p, dim, keepdim)
    axes = tuple(range(x.ndim)) if dim is None else dim
    sums: Tensor = _C.nuclear_norm(x.movedim(axes, (-2, -1)))
    return sums[..., None, None].movedim((-2, -1), axes) if keepdim else sums


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    return norm(input - other, p)


def _extreme(
    forms: Any, input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None
) -> Tensor | Ranked:
    of_all, of_two, along = forms
    if other is not None or isinstance(dim, _C.TensorBase):
        return of_two(input, dim if other is None else other)
    return of_all(input, None, False) if dim is None else Ranked(*along(input, dim, keepdim))


@_typing.overload
def max(input: Tensor, other: Tensor | None = None) -> Tensor: ...
@_typing.overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> Ranked: ...
def max(input: Tensor, *args: Any, **kwargs: Any) -> Tensor | Ranked:
    return _extreme((_C.amax, _C.maximum, _C.max), input, *args, **kwargs)


@_typing.overload
def min(input: Tensor, other: Tensor | None = None) -> Tensor: ...
@_typing.overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> Ranked: ...
def min(input: Tensor, *args: Any, **kwargs: Any) -> Tensor | Ranked:
    return _extreme((_C.amin, _C.minimum, _C.min), input, *args, **kwargs)


def softmax(input: Tensor, dim: int, dtype: _Dtype = None) -> Tensor:
    return _accumulate(_C.softmax, input, dtype, dim)


def log_softmax(input: Tensor, dim: int, dtype: _Dtype = None) -> Tensor:
    return _accumulate(_C.log_softmax, input, dtype, dim)


def cumsum(input: Tensor, dim: int, *, dtype: _Dtype = None) -> Tensor:
    return _accumulate(_C.cumsum, input, dtype, dim)


def cumsum_(input: Tensor, dim: int) -> Tensor:
    return _C.cumsum_(input, dim)


def cumprod(input: Tensor, dim: int, *, dtype: _Dtype = None) -> Tensor:
    return _accumulate(_C.cumprod, input, dtype, dim)


def cumprod_(input: Tensor, dim: int) -> Tensor:
    return _C.cumprod_(input, dim)


def cummax(input: Tensor, dim: int) -> Ranked:
    return Ranked(*_C.cummax(input, dim))


def cummin(input: Tensor, dim: int) -> Ranked:
    return Ranked(*_C.cummin(input, dim))


def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    return _C.logcumsumexp(input, dim)


def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Ranked:
    """Always stable."""
    return Ranked(*_C.sort(input, dim, descending))


def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = True
) -> Tensor:
    """Always stable."""
    return _C.argsort(input, dim, descending)


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Ranked:
    """Always sorted."""
    return Ranked(*_C.topk(input, k, dim, largest))


def msort(input: Tensor) -> Tensor:
    return sort(input, 0).values


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    parts = [part for part in (prepend, input, append) if part is not None]
    return _C.diff(_C.cat(parts, dim) if n and len(parts) > 1 else input, n, dim)


def _slopes(input: Tensor, spacing: Any, dim: int, edge_order: int) -> Tensor:
    """Inside, that of the parabola through an element and its neighbours."""
    y = input.movedim(dim, -1)
    if edge_order not in (1, 2) or y.size(-1) <= edge_order:
        raise _errors.Error(f"gradient: no edge of order {edge_order} fits {y.size(-1)} elements")
    are_places = getattr(spacing, "ndim", 0) > 0
    if are_places and spacing.shape != y.shape[-1:]:
        raise _errors.Error(f"gradient: the positions {spacing.shape} do not fit {y.shape[-1:]}")
    steps = diff(spacing) if are_places else spacing
    chords = diff(y) / steps
    share = steps[:-1] / (steps[:-1] + steps[1:]) if are_places else 0.5
    inner = chords[..., :-1] * (1 - share) + chords[..., 1:] * share
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return _C.movedim(_C.cat([first, inner, last], -1), -1, dim)


def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims | None = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    dims: Any = range(input.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    spacing = 1 if spacing is None else spacing
    spacings = spacing if isinstance(spacing, tuple | list) else [spacing] * len(dims)
    return tuple(_slopes(input, *each, edge_order) for each in zip(spacings, dims, strict=True))


def _trapezoids(y: Tensor, x: Tensor | None, dx: float, dim: int) -> tuple[Tensor, int]:
    return _C.trapezoids(y, dx if x is None else x, dim), dim - y.ndim if dim >= 0 else dim


def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float = 1, dim: int = -1) -> Tensor:
    return sum(*_trapezoids(y, x, dx, dim))


def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float = 1, dim: int = -1
) -> Tensor:
    return cumsum(*_trapezoids(y, x, dx, dim))


trapz = trapezoid
