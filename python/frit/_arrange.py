"""Other spellings of the views and rearrangements, many of them NumPy's."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments, _errors, _types
from . import _shape as _s

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Literal

    from ._hints import Dims
    from ._tensor import Tensor


def _listed(given: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """The tensors of both `f(a, b)` and `f([a, b])`."""
    return tuple(given[0]) if len(given) == 1 and not _s.is_tensor(given[0]) else given


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    return function


def _at_least(rank: int) -> Callable[..., Any]:
    def widen(x: Tensor) -> Tensor:
        for axis in (0, 0, 2)[x.ndim : rank]:
            x = x.unsqueeze(axis)
        return x

    def at_least(*tensors: Any) -> Any:
        alone = len(tensors) == 1 and _s.is_tensor(tensors[0])
        return widen(tensors[0]) if alone else tuple(map(widen, _listed(tensors)))

    return _named(f"atleast_{rank}d", at_least)


atleast_1d, atleast_2d, atleast_3d = map(_at_least, (1, 2, 3))


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    parts = atleast_1d(tensors)
    return _s.cat(parts, 0 if parts and parts[0].ndim == 1 else 1)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return _s.cat(atleast_2d(tensors), 0)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return _s.cat(atleast_3d(tensors), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    return _s.cat([x if x.ndim > 1 else x.reshape(x.numel(), 1) for x in tensors], 1)


def _split_evenly(input: Tensor, given: Dims, dim: int, rank: int) -> tuple[Tensor, ...]:
    if input.ndim < rank:
        raise _errors.Error(f"it needs at least {rank} dimensions, not {input.ndim}")
    if isinstance(given, int) and given > 0 and input.size(dim) % given:
        raise _errors.Error(f"dimension {dim} of {input.shape} does not divide by {given}")
    return _s.tensor_split(input, given, dim)


def hsplit(input: Tensor, indices_or_sections: Dims) -> tuple[Tensor, ...]:
    return _split_evenly(input, indices_or_sections, int(input.ndim > 1), 1)


def vsplit(input: Tensor, indices_or_sections: Dims) -> tuple[Tensor, ...]:
    return _split_evenly(input, indices_or_sections, 0, 2)


def dsplit(input: Tensor, indices_or_sections: Dims) -> tuple[Tensor, ...]:
    return _split_evenly(input, indices_or_sections, 2, 3)


def ravel(input: Tensor) -> Tensor:
    return _s.flatten(input).contiguous()


def fliplr(input: Tensor) -> Tensor:
    return _s.flip(input, 1)


def flipud(input: Tensor) -> Tensor:
    return _s.flip(input, 0)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    return _s.diag_embed(_s.flatten(input), offset)


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    first, second = dims
    half_turn = _s.flip(input, dims)  # It also checks the dimensions.
    if k % 2:
        return _s.flip(input, second if k % 4 == 1 else first).transpose(first, second)
    return half_turn if k % 4 else _s.clone(input)


def tile(input: Tensor, *reps: Dims, dims: Dims | None = None) -> Tensor:
    given = _arguments.sizes(reps) if dims is None else dims
    counts = tuple(given) if isinstance(given, tuple | list) else (given,)
    return _C.repeat(input, (1,) * (input.ndim - len(counts)) + counts)


def broadcast_shapes(*shapes: Dims) -> _types.Size:
    listed = [tuple(shape) if isinstance(shape, tuple | list) else (shape,) for shape in shapes]
    result: list[Any] = [1] * max(map(len, listed), default=0)
    for shape in listed:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if isinstance(result[axis], int) and result[axis] == 1:
                result[axis] = size
            elif size != result[axis] and size != 1:
                raise _errors.Error(f"shapes do not broadcast: {listed}")
    return _types.Size(result)


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(x.expand(shape) for x in tensors)


def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: Literal["ij", "xy"] | None = "ij"
) -> tuple[Tensor, ...]:
    vectors = _listed(tensors)
    grids: tuple[Tensor, ...] = _C.meshgrid(vectors, len(vectors))
    swapped = _arguments.choose("indexing", indexing or "ij", {"ij": False, "xy": len(grids) > 1})
    return tuple(grid.transpose(0, 1) for grid in grids) if swapped else grids


def cartesian_prod(*tensors: Tensor) -> Tensor:
    grids = meshgrid(*tensors)
    return _s.stack([grid.flatten() for grid in grids], 1) if len(grids) > 1 else grids[0]


def _through(name: str, view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A copy of `input` with `src` written into a view of it."""

    def scatter(input: Tensor, src: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result = _s.clone(input)
        part = view(result, *args, **kwargs)
        if part.shape != src.shape:
            raise _errors.Error(
                f"{name}: the source must have the shape {part.shape}, not {src.shape}"
            )
        part.copy_(src)
        return result

    return _named(name, scatter)


def _slice(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    return input.transpose(0, dim)[start:end:step].transpose(0, dim)


select_scatter = _through("select_scatter", _s.select)
slice_scatter = _through("slice_scatter", _slice)
diagonal_scatter = _through("diagonal_scatter", _s.diagonal)


def _copying(name: str, view: Callable[..., Any]) -> Callable[..., Any]:
    def copy(*args: Any, **kwargs: Any) -> Any:
        seen = view(*args, **kwargs)
        return tuple(map(_s.clone, seen)) if isinstance(seen, tuple) else _s.clone(seen)

    return _named(f"{name}_copy", copy)


as_strided_copy = _copying("as_strided", _s.as_strided)
diagonal_copy = _copying("diagonal", _s.diagonal)
narrow_copy = _copying("narrow", _s.narrow)
permute_copy = _copying("permute", _s.permute)
select_copy = _copying("select", _s.select)
split_copy = _copying("split", _s.split)
split_with_sizes_copy = _copying("split_with_sizes", _s.split_with_sizes)
squeeze_copy = _copying("squeeze", _s.squeeze)
t_copy = _copying("t", _s.t)
transpose_copy = _copying("transpose", _s.transpose)
unbind_copy = _copying("unbind", _s.unbind)
unsqueeze_copy = _copying("unsqueeze", _s.unsqueeze)
alias_copy = _copying("alias", lambda input: input)
expand_copy = _copying("expand", _s.broadcast_to)
slice_copy = _copying("slice", _slice)
unfold_copy = _copying("unfold", _C.unfold)
view_copy = _copying("view", _s.reshape)
row_stack = vstack
