"""The functions of torch.linalg that frit has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _C, _factors, _linalg, _reduce, _types
from ._errors import Error
from ._errors import LinAlgError as LinAlgError
from ._factors import cholesky_ex as cholesky_ex
from ._factors import inv_ex as inv_ex
from ._factors import lu as lu
from ._factors import lu_factor_ex as lu_factor_ex
from ._factors import solve_ex as solve_ex
from ._linalg import cholesky as cholesky
from ._linalg import cholesky_solve as cholesky_solve
from ._linalg import matmul as matmul
from ._linalg import matrix_exp as matrix_exp
from ._linalg import matrix_power as matrix_power

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._hints import Dims, Operand
    from ._tensor import Tensor


class LUFactors(NamedTuple):
    LU: Tensor
    pivots: Tensor


class Eigensystem(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDFactors(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class LeastSquares(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
) -> Tensor:
    return _reduce.norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
) -> Tensor:
    if len(dim) != 2 or (isinstance(ord, str) and ord not in ("fro", "nuc")):
        raise Error(f"matrix_norm: there is no norm {ord!r} over the dimensions {tuple(dim)}")
    matrices = (input.to(dtype) if dtype else input).movedim(tuple(dim), (-2, -1))
    if ord == "fro":
        result = vector_norm(matrices, 2, (-2, -1))
    else:
        result = _C.nuclear_norm(matrices) if ord == "nuc" else _C.matrix_norm(matrices, ord)
    for axis in sorted(each % input.ndim for each in dim) if keepdim else ():
        result = result.unsqueeze(axis)
    return result


def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
) -> Tensor:
    """A matrix norm over two dimensions, and otherwise a vector norm."""
    if ord is None:
        return vector_norm(input, 2, dim, keepdim, dtype=dtype)
    dims = range(input.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    if len(dims) == 1 and not isinstance(ord, str):
        return vector_norm(input, ord, dim, keepdim, dtype=dtype)
    return matrix_norm(input, ord, dims, keepdim, dtype=dtype)


def cond(input: Tensor, p: float | str | None = None) -> Tensor:
    if p not in (None, 2, -2):
        assert p is not None
        regular, safe = _linalg._regular_or_identity(input)
        return matrix_norm(input, p) * _C.where(regular, matrix_norm(inv(safe), p), float("inf"))
    values = svdvals(input)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    return _C.cross(input, other, dim)


def eigh(input: Tensor, UPLO: str = "L") -> Eigensystem:
    if UPLO.upper() not in ("L", "U"):
        raise Error(f"eigh: UPLO must be 'L' or 'U', not {UPLO!r}")
    return Eigensystem(*_C.eigh(input, UPLO.upper() == "U"))


def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    return eigh(input, UPLO).eigenvalues


def svd(A: Tensor, full_matrices: bool = True) -> SVDFactors:
    return SVDFactors(*_C.svd(A, full_matrices))


def svdvals(A: Tensor) -> Tensor:
    return svd(A, False).S


def _from_lower_if(hermitian: bool, A: Tensor) -> Tensor:
    """The gradient still goes to both triangles, as in PyTorch."""
    if not hermitian:
        return A
    return (A.tril() + A.tril(-1).mT).detach() + (A - A.detach())


def pinv(
    input: Tensor,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    return _C.pinv(_from_lower_if(hermitian, input), atol, rcond if rtol is None else rtol)


def matrix_rank(
    input: Tensor,
    tol: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    return _C.matrix_rank(_from_lower_if(hermitian, input), tol if atol is None else atol, rtol)


def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> LeastSquares:
    """Always by singular values. `driver` only decides which results are empty, as in PyTorch."""
    if driver not in (None, "gels", "gelsy", "gelsd", "gelss"):
        raise Error(f"lstsq: there is no driver {driver!r}")
    x, nothing = _C.lstsq(input, b, rcond), input.new_empty(0)
    residuals = nothing
    if driver not in (None, "gelsy") and input.shape[-2] > input.shape[-1]:
        columns = (x, b) if x.ndim >= input.ndim else (x[..., None], b[..., None])
        residuals = (input @ columns[0] - columns[1]).square().sum(-2)
    rank = nothing.long() if driver == "gels" else matrix_rank(input, rtol=rcond)
    values = svdvals(input.detach()) if driver in ("gelsd", "gelss") else nothing
    return LeastSquares(x, residuals, rank, values)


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
    return LUFactors(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


lu_solve = _factors.solve_with_lu


def qr(A: Tensor, mode: Literal["reduced", "complete", "r"] = "reduced") -> _factors.QRFactors:
    """With mode "r", Q is empty."""
    if mode not in ("reduced", "complete", "r"):
        raise Error(f"qr: the mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = _factors.qr(A, mode != "complete")
    return _factors.QRFactors(q.new_empty(0) if mode == "r" else q, r)


def tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    if ind < 1:
        raise Error(f"tensorinv: ind must be positive, but is {ind}")
    rows, columns = _types.Size(A.shape[:ind]), _types.Size(A.shape[ind:])
    return inv(A.reshape(rows.numel(), columns.numel())).reshape(columns + rows)


def tensorsolve(A: Tensor, B: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    moved = A.movedim(tuple(dims), tuple(range(-len(dims), 0))) if dims else A
    unknowns = _types.Size(moved.shape[B.ndim :])
    return solve(moved.reshape(B.numel(), unknowns.numel()), B.flatten()).reshape(unknowns)


def vander(x: Tensor, N: int | None = None) -> Tensor:
    return _linalg.vander(x if x.ndim else x[None], N, True)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return _C.diagonal(A, offset, dim1, dim2)


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    return _reduce.sum(x.conj() * y, dim)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    if not 2 <= len(tensors) <= 25:
        raise Error(f"multi_dot: it takes from 2 to 25 tensors, not {len(tensors)}")
    terms = [chr(ord("a") + i) + chr(ord("b") + i) for i in range(len(tensors))]
    ends = terms[0][: tensors[0].ndim - 1], terms[-1][1 : tensors[-1].ndim]
    terms[0], terms[-1] = ends[0] + terms[0][1], terms[-1][0] + ends[1]
    return _C.einsum(f"{','.join(terms)}->{''.join(ends)}", tensors)
