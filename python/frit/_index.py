"""Reading and writing by position and by mask."""

from __future__ import annotations

import operator as _operator
import typing as _typing

import numpy as _np

from . import _C, _arguments, _arrange, _create, _errors, _shape, _types
from ._dynamic_size import DynamicSize as _DynamicSize

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ._hints import Operand
    from ._tensor import Tensor

_AT, _SLICE, _NEW_AXIS, _ELLIPSIS, _TENSOR = range(1, 6)
_END = 2**63 - 1


def _bound(given: Any, default: int) -> Any:
    if given is None or type(given) is _DynamicSize:
        return default if given is None else given
    return max(-_END, min(_operator.index(given), _END))


def _subscript(target: Tensor, item: Any) -> tuple[int, Any, Any, int, Any]:
    """The fields of a frit_subscript."""
    if isinstance(item, slice):
        return _SLICE, _bound(item.start, 0), _bound(item.stop, _END), _bound(item.step, 1), None
    if item is None or item is Ellipsis:
        return _NEW_AXIS if item is None else _ELLIPSIS, 0, 0, 0, None
    if isinstance(item, bool | list | tuple | range | _np.ndarray | _np.bool_):
        dtype = None if _np.size(item) else _types.int64
        item = _create.tensor(item, dtype=dtype, device=target.device)
    if isinstance(item, _C.TensorBase):
        return _TENSOR, 0, 0, 0, item
    return _AT, item if type(item) is _DynamicSize else _operator.index(item), 0, 0, None


def _subscripts(target: Tensor, key: Any) -> tuple[Any, ...]:
    return tuple(_subscript(target, item) for item in (key if isinstance(key, tuple) else (key,)))


def _is_position(tensor: Any) -> bool:
    return not tensor.ndim and tensor.dtype in (_types.int64, _types.int32)


def _view_at_unknown_positions(target: Tensor, subscripts: tuple[Any, ...]) -> Tensor:
    whole = _subscript(target, slice(None))
    view = _C.index(target, tuple(whole if s[0] == _TENSOR else s for s in subscripts))
    unnamed = target.ndim - sum(s[0] in (_AT, _SLICE, _TENSOR) for s in subscripts)
    axis = 0
    for kind, *_, position in subscripts:
        if kind == _TENSOR:
            view = _C.select(_C.narrow_at(view, axis, position, 1), axis, 0)
        elif kind != _AT:
            axis += unnamed if kind == _ELLIPSIS else 1
    return view


def _get_item(target: Tensor, key: Any) -> Tensor:
    """An integer tensor with no dimensions is a position, as an int is, and so gives a view."""
    subscripts = _subscripts(target, key)
    tensors = [s[-1] for s in subscripts if s[0] == _TENSOR]
    if not tensors or not all(map(_is_position, tensors)):
        return _C.index(target, subscripts)
    if _C.is_tracing() or _C.is_in_body():
        return _view_at_unknown_positions(target, subscripts)
    try:
        known = [(_AT, int(s[-1]), 0, 0, None) if s[0] == _TENSOR else s for s in subscripts]
    except _errors.Error as error:
        if type(error) is not _errors.Error:  # It is not the mere refusal of a vmap or a loop.
            raise
        return _view_at_unknown_positions(target, subscripts)
    return _C.index(target, tuple(known))


def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    return _C.index_put(input, _subscripts(input, tuple(indices)), values, accumulate)


def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    return _C.index_put_(input, _subscripts(input, tuple(indices)), values, accumulate)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    return _C.gather(input, dim, index)


def take(input: Tensor, index: Tensor) -> Tensor:
    if index.dtype in (_types.bool, _types.uint8):  # As a subscript, it would be a mask.
        raise _errors.Error(f"take: indices must be int64 or int32, not {index.dtype}")
    return _C.index(input.flatten(), _subscripts(input, index))


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    if dim is None:
        return gather(input.flatten(), 0, indices.flatten())
    if input.ndim != indices.ndim:
        raise _errors.Error(f"ranks differ: {input.shape} and the indices {indices.shape}")
    x, at = input.movedim(dim, 0), indices.movedim(dim, 0)
    others = _arrange.broadcast_shapes(x.shape[1:], at.shape[1:])
    at = _C.where(at < 0, at + input.size(dim), at)
    return gather(x.expand(-1, *others), 0, at.expand(-1, *others)).movedim(0, dim)


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return index_put(input.flatten(), (index.flatten(),), source.flatten(), accumulate).view(
        input.shape
    )


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    return _C.index_select(input, dim, index)


def _combination(name: str) -> int:
    return _arguments.choose("reduce", name, {"sum": 0, "prod": 1, "mean": 2, "amax": 3, "amin": 4})


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: float | None = None,
    reduce: str | None = None,
) -> Tensor:
    source = value if src is None else src
    if reduce is None:
        return _C.scatter(input, dim, index, source)
    how = _arguments.choose("reduce", reduce, {"add": 0, "multiply": 1})
    return _C.scatter_reduce(input, dim, index, source, how, True)


def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: float | None = None,
    reduce: str | None = None,
) -> Tensor:
    if reduce is None:
        return _C.scatter_(input, dim, index, value if src is None else src)
    return _C.copy_(input, scatter(input, dim, index, src, value=value, reduce=reduce))


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    return _C.scatter_reduce(input, dim, index, src, _combination(reduce), include_self)


def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    return _C.index_reduce(input, dim, index, source, _combination(reduce), include_self)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return _C.scatter_add(input, dim, index, src)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return _C.scatter_add_(input, dim, index, src)


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    return _C.index_add(input, dim, index, source if alpha == 1 else source * alpha)


def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    return _C.index_add_(input, dim, index, source if alpha == 1 else source * alpha)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _C.index_copy(input, dim, index, source)


def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _C.index_copy_(input, dim, index, source)


def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    return _C.index_fill(input, dim, index, value)


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    return _C.index_fill_(input, dim, index, value)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return _C.masked_fill(input, mask, value)


def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return _C.masked_fill_(input, mask, value)


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    return _C.masked_scatter(input, mask, source)


def fill(input: Tensor, value: Operand) -> Tensor:
    return input.clone().fill_(value)


def argwhere(input: Tensor) -> Tensor:
    return _C.nonzero(input)


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    if indices.dtype._kind != _types.int64._kind:
        raise _errors.Error(f"unravel_index: indices must be integers, not {indices.dtype}")
    coordinates, indices = [], indices.long()
    for size in reversed(shape if isinstance(shape, tuple | list) else (shape,)):
        coordinates.append(indices % size)
        indices = indices // size
    return tuple(coordinates[::-1])


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    return _C.masked_select(input, mask)


@_typing.overload
def nonzero(input: Tensor, *, as_tuple: _typing.Literal[False] = False) -> Tensor: ...
@_typing.overload
def nonzero(input: Tensor, *, as_tuple: _typing.Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    if as_tuple:
        return _shape.unbind(_C.nonzero(input if input.ndim else input[None]), 1)
    return _C.nonzero(input)


@_typing.overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@_typing.overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
def where(condition: Tensor, input: Any = None, other: Any = None) -> Tensor | tuple[Tensor, ...]:
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    return _C.where(condition, input, other)


scatter_reduce_ = _arguments.in_place(scatter_reduce)
index_reduce_ = _arguments.in_place(index_reduce)
masked_scatter_ = _arguments.in_place(masked_scatter)
put_ = _arguments.in_place(put)
