"""Products of vectors, matrices and batches of them, and the solvers that are also methods."""

from __future__ import annotations

import typing as _typing

from . import _C

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence

    from ._tensor import Tensor


class LogDeterminant(_typing.NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def matmul(input: Tensor, other: Tensor) -> Tensor:
    return _C.matmul(input, other)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    return _C.mm(input, mat2)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    return _C.bmm(input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    return _C.mv(input, vec)


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    return _C.dot(input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    return _C.outer(input, vec2)


def trace(input: Tensor) -> Tensor:
    return _C.trace(input)


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    listed = len(operands) == 1 and not isinstance(operands[0], _C.TensorBase)
    return _C.einsum(equation, operands[0] if listed else operands)


def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    return _C.cholesky(input, upper)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solves for the right side `input`, given the Cholesky factor `input2`."""
    return _C.cholesky_solve(input, input2, upper)


def inverse(input: Tensor) -> Tensor:
    return _C.inv(input)


def det(input: Tensor) -> Tensor:
    return _C.det(input)


def slogdet(input: Tensor) -> LogDeterminant:
    return LogDeterminant(*_C.slogdet(input))
