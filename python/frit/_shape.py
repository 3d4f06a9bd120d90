"""Views, and rearrangements that copy."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence

    from ._hints import Dims
    from ._tensor import Tensor
    from ._types import memory_format


def numel(input: Tensor) -> int:
    return _C.numel(input)


def is_tensor(value: object) -> bool:
    return isinstance(value, _C.TensorBase)


def is_floating_point(input: Tensor) -> bool:
    return input.dtype.is_floating_point


def detach(input: Tensor) -> Tensor:
    return _C.detach(input)


def clone(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    return _arguments.laid_out(_C.clone(input), memory_format)


def reshape(input: Tensor, *sizes: Dims, shape: Dims | None = None) -> Tensor:
    return _C.reshape(input, _arguments.sizes(sizes) if shape is None else shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    return _C.flatten(input, start_dim, end_dim)


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    return _C.unflatten(input, dim, sizes)


def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    offset = _C.storage_offset(input) if storage_offset is None else storage_offset
    return _C.as_strided(input, size, stride, offset)


def permute(input: Tensor, *order: Dims, dims: Dims | None = None) -> Tensor:
    return _C.permute(input, _arguments.sizes(order) if dims is None else dims)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return _C.transpose(input, dim0, dim1)


def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    return _C.movedim(input, source, destination)


def t(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise ValueError(f"t() takes at most 2 dimensions, not {input.ndim}")
    return transpose(input, 0, -1)


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    return _C.expand(input, size)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    return _C.select(input, dim, index)


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """With a tensor as `start`, a compiled function can use a new position on each call."""
    return (_C.narrow_at if is_tensor(start) else _C.narrow)(input, dim, start, length)


def squeeze(input: Tensor, dim: Dims | None = None) -> Tensor:
    return _C.view(input, input.shape) if dim in ((), []) else _C.squeeze(input, dim)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    return _C.unsqueeze(input, dim)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    return _C.diagonal(input, offset, dim1, dim2)


def _pieces(length: int, size: int) -> int:
    return max(1, -(-length // max(1, size)))


def split(tensor: Tensor, split_size_or_sections: Dims, dim: int = 0) -> tuple[Tensor, ...]:
    sizes = split_size_or_sections
    if isinstance(sizes, _typing.SupportsIndex):
        return _C.split(tensor, sizes, dim, _pieces(tensor.size(dim), int(sizes)))
    return _C.split_with_sizes(tensor, tuple(sizes), dim, len(sizes))


def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    return split(input, tuple(split_sizes), dim)


def tensor_split(
    input: Tensor, indices_or_sections: Dims | Tensor, dim: int = 0
) -> tuple[Tensor, ...]:
    given: _typing.Any = indices_or_sections
    given = given.tolist() if is_tensor(given) else given
    if isinstance(given, _typing.SupportsIndex):
        return _C.tensor_split(input, None, dim, given)
    return _C.tensor_split(input, given, dim, len(given) + 1)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    if chunks <= 0:
        raise ValueError(f"chunks must be positive, not {chunks}")
    length = input.size(dim)
    return split(input, _pieces(length, chunks) if length else [0] * chunks, dim)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(_C.select(input, dim, i) for i in range(input.size(dim)))


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return _C.cat(tensors, dim)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return _C.stack(tensors, dim)


def flip(input: Tensor, *axes: Dims, dims: Dims | None = None) -> Tensor:
    return _C.flip(input, _arguments.sizes(axes) if dims is None else dims)


def roll(input: Tensor, shifts: Dims, dims: Dims | None = None) -> Tensor:
    return _C.roll(input, shifts, dims)


def repeat_interleave(
    input: Tensor,
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """With a tensor of repeats, `output_size` saves reading it."""
    if repeats is None:
        input, repeats = input.new_ones(input.shape).cumsum(0).to(input.dtype) - 1, input
    input = flatten(input) if dim is None else input
    if not is_tensor(repeats):
        return _C.repeat_interleave(input, repeats, dim or 0)
    return _C.repeat_interleave_by(
        input, repeats, dim or 0, -1 if output_size is None else output_size
    )


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    return _C.diag(input, diagonal)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return _C.diag_embed(input, offset, dim1, dim2)


def block_diag(*tensors: Tensor) -> Tensor:
    return _C.block_diag(tensors)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    return _C.tril(input, diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    return _C.triu(input, diagonal)


concat, concatenate, swapaxes, swapdims, moveaxis = cat, cat, transpose, transpose, movedim
