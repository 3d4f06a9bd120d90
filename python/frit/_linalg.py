"""Products of vectors, matrices and batches of them, and the solvers that are also methods."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments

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


def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    return _C.addmm(input, mat1, mat2, beta, alpha)


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return _C.addmv(input, mat, vec, beta, alpha)


def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return _C.addr(input, vec1, vec2, beta, alpha)


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    return _C.baddbmm(input, batch1, batch2, beta, alpha)


def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    return _C.addbmm(input, batch1, batch2, beta, alpha)


def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] = 2) -> Tensor:
    if isinstance(dims, int):
        if dims < 0:
            raise ValueError(f"dims must not be negative, but is {dims}")
        dims = range(-dims, 0), range(dims)
    return _C.tensordot(a, b, *dims)


def inner(input: Tensor, other: Tensor) -> Tensor:
    return _C.tensordot(input, other, -1, -1) if input.ndim and other.ndim else input * other


def vdot(input: Tensor, other: Tensor) -> Tensor:
    return _C.dot(_C.conj(input), other)


def kron(input: Tensor, other: Tensor) -> Tensor:
    return _C.kron(input, other)


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    count = x.size(-1) if N is None else N
    factors = x[..., None].expand(*x.shape, count)
    powers: Tensor = _C.cumprod(_C.pad(factors, (1, -1), 0, 1) if count else factors, -1)
    return powers if increasing else powers.flip(-1)


def matrix_power(input: Tensor, n: int) -> Tensor:
    return _C.matrix_power(input, n)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str | None = None) -> Tensor:
    """Always from the differences, whatever `compute_mode` says."""
    return _C.cdist(x1, x2, p)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    return _C.pdist(input, p)


def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    return _C.renorm(input, p, dim, maxnorm)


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


def _regular_or_identity(input: Tensor) -> tuple[Tensor, Tensor]:
    """Which matrices are finite and have an inverse, and the matrices with I for the others."""
    regular = slogdet(input.detach()).logabsdet.isfinite()
    identity = _C.diag_embed(input.new_ones(input.shape[-1:]), 0, 0, 1)
    return regular, _C.where(regular[..., None, None], input, identity)


def matrix_exp(input: Tensor) -> Tensor:
    return _C.matrix_exp(input)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    return _C.pinv(input, None, rcond)


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Along the first dimension of size 3, unless `dim` is given."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    return _C.cross(input, other, dim)


def logdet(input: Tensor) -> Tensor:
    sign, logarithm = slogdet(input)
    return _C.where(sign < 0, float("nan"), logarithm)


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    return cholesky_solve(_C.diag_embed(input.new_ones(input.shape[-1:]), 0, 0, 1), input, upper)


addmm_ = _arguments.in_place(addmm)
addmv_ = _arguments.in_place(addmv)
addr_ = _arguments.in_place(addr)
baddbmm_ = _arguments.in_place(baddbmm)
addbmm_ = _arguments.in_place(addbmm)
renorm_ = _arguments.in_place(renorm)
ger = outer
