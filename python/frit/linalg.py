"""The functions of torch.linalg that frit has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _C, _linalg, _reduce, _types
from ._errors import Error
from ._errors import LinAlgError as LinAlgError
from ._linalg import cholesky as cholesky
from ._linalg import cholesky_solve as cholesky_solve
from ._linalg import matmul as matmul
from ._linalg import matrix_power as matrix_power

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._hints import Dims
    from ._tensor import Tensor


class LUFactors(NamedTuple):
    LU: Tensor
    pivots: Tensor


class QRFactors(NamedTuple):
    Q: Tensor
    R: Tensor


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
) -> Tensor:
    return _reduce.norm(x, ord, dim, keepdim, dtype=dtype)


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    return _C.solve(A, B, left)


def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    return _C.solve_triangular(input, B, upper, left, unitriangular)


def inv(A: Tensor) -> Tensor:
    return _C.inv(A)


def det(A: Tensor) -> Tensor:
    return _C.det(A)


def slogdet(A: Tensor) -> _linalg.LogDeterminant:
    return _linalg.slogdet(A)


def lu_factor(A: Tensor, *, pivot: bool = True) -> LUFactors:
    """Always pivots, as PyTorch does on a CPU."""
    if not pivot:
        raise Error("lu_factor: it cannot factor without pivoting")
    return LUFactors(*_C.lu_factor(A))


def qr(A: Tensor, mode: Literal["reduced", "complete", "r"] = "reduced") -> QRFactors:
    """With mode "r", Q is empty."""
    if mode not in ("reduced", "complete", "r"):
        raise Error(f"qr: the mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = _C.qr(A, mode == "complete")
    return QRFactors(q.new_empty(0) if mode == "r" else q, r)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return _C.diagonal(A, offset, dim1, dim2)


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    return _reduce.sum(x * y, dim)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    if not 2 <= len(tensors) <= 25:
        raise Error(f"multi_dot: it takes from 2 to 25 tensors, not {len(tensors)}")
    terms = [chr(ord("a") + i) + chr(ord("b") + i) for i in range(len(tensors))]
    ends = terms[0][: tensors[0].ndim - 1], terms[-1][1 : tensors[-1].ndim]
    terms[0], terms[-1] = ends[0] + terms[0][1], terms[-1][0] + ends[1]
    return _C.einsum(f"{','.join(terms)}->{''.join(ends)}", tensors)
