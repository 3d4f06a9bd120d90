"""Other forms of the factorisations: with an `info` for an error, with pivots, and older ones."""

from __future__ import annotations

import typing as _typing

from . import _C, _arrange, _create, _errors, _shape

if _typing.TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["lu_solve", "lu_unpack", "qr", "svd", "triangular_solve"]


class CholeskyAndInfo(_typing.NamedTuple):
    L: Tensor
    info: Tensor


class LUAndInfo(_typing.NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor


class SolutionAndInfo(_typing.NamedTuple):
    result: Tensor
    info: Tensor


class InverseAndInfo(_typing.NamedTuple):
    inverse: Tensor
    info: Tensor


class UnpackedLU(_typing.NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class QRFactors(_typing.NamedTuple):
    Q: Tensor
    R: Tensor


class UntransposedSVD(_typing.NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


class TriangularSolution(_typing.NamedTuple):
    solution: Tensor
    cloned_coefficient: Tensor


def _first_failure(good: Tensor) -> Tensor:
    """Given whether each pivot is good: a place from 1, or 0 if all are."""
    return ((~good).cumsum(-1) == 0).sum(-1).add(1).remainder(good.shape[-1] + 1).int()


def cholesky_ex(
    input: Tensor, *, upper: bool = False, check_errors: bool = False
) -> CholeskyAndInfo:
    """`info` is the order of the first leading minor that is not positive, or 0."""
    factor = (_C.cholesky if check_errors else _C.cholesky_unchecked)(input, upper)
    return CholeskyAndInfo(factor, _first_failure(factor.diagonal(0, -2, -1) > 0))


def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> LUAndInfo:
    """`info` is the place of the first pivot that is zero, from 1, or 0."""
    if not pivot:
        raise _errors.Error("lu_factor: it cannot factor without pivoting")
    lu, pivots = (_C.lu_factor if check_errors else _C.lu_factor_unchecked)(A)
    return LUAndInfo(lu, pivots, _first_failure(lu.diagonal(0, -2, -1) != 0))


def _regular(A: Tensor, check_errors: bool) -> tuple[Tensor, Tensor]:
    """`A` with the identity in place of each singular matrix, and the `info` of each."""
    info = lu_factor_ex(A.detach()).info
    identity = _create.eye(*A.shape[-2:], dtype=A.dtype, device=A.device)
    return A if check_errors else _C.where(info[..., None, None] == 0, A, identity), info


def _nan_unless_zero(info: Tensor, x: Tensor, rank: int) -> Tensor:
    return _C.where(info[(..., *[None] * rank)] == 0, x, float("nan"))


def inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    """A singular matrix gives NaN, and the `info` of `lu_factor_ex`."""
    regular, info = _regular(A, check_errors)
    return InverseAndInfo(_nan_unless_zero(info, _C.inv(regular), 2), info)


def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False
) -> SolutionAndInfo:
    """A singular matrix gives NaN, and the `info` of `lu_factor_ex`."""
    regular, info = _regular(A, check_errors)
    rank = 1 if B.ndim == 1 or B.shape == A.shape[:-1] else 2
    return SolutionAndInfo(_nan_unless_zero(info, _C.solve(regular, B, left), rank), info)


def _row_order(pivots: Tensor, height: int) -> Tensor:
    """The rows of A that make L U. Each swap is a table, and neighbours are composed in pairs."""
    rows = _create.arange(height, device=pivots.device)
    turn, other = rows[: pivots.shape[-1], None], pivots[..., None] - 1
    tables = _C.where(rows == turn, other, _C.where(rows == other, turn, rows))
    while (count := tables.shape[-2]) != 1:
        if count % 2 or not count:
            tables = _shape.cat([tables, rows.expand(*pivots.shape[:-1], 1, height)], -2)
        else:
            tables = tables[..., ::2, :].gather(-1, tables[..., 1::2, :])
    return tables[..., 0, :]


def _require_factors(lu: Tensor, pivots: Tensor) -> None:
    if lu.ndim < 2 or pivots.shape != (*lu.shape[:-2], min(lu.shape[-2:])):
        raise _errors.Error(f"the pivots {pivots.shape} are not those of the factors {lu.shape}")


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> UnpackedLU:
    p = lower = upper = LU_data.new_empty(0)
    height, rank = LU_data.size(-2), min(LU_data.shape[-2:])
    identity = _create.eye(height, dtype=LU_data.dtype, device=LU_data.device)
    if unpack_pivots:
        _require_factors(LU_data, LU_pivots)
        p = identity[_row_order(LU_pivots, height)].mT
    if unpack_data:
        lower = LU_data[..., :rank].tril(-1) + identity[:, :rank]
        upper = LU_data[..., :rank, :].triu()
    return UnpackedLU(p, lower, upper)


def lu(A: Tensor, *, pivot: bool = True) -> UnpackedLU:
    return lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2])


def solve_with_lu(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return solve_with_lu(LU, pivots, B.mT, adjoint=not adjoint).mT
    _require_factors(LU, pivots)
    if B.size(-2) != LU.size(-1):
        raise _errors.Error(f"the factors {LU.shape} do not fit the right side {B.shape}")
    rows, b = _arrange.broadcast_tensors(_row_order(pivots, LU.shape[-1])[..., None], B)
    if adjoint:
        y = _C.solve_triangular(LU.mT, b, False, True, False)
        y = _C.solve_triangular(LU.mT, y, True, True, True)
        return _create.zeros_like(y).scatter(-2, rows, y)
    y = _C.solve_triangular(LU, b.gather(-2, rows), False, True, True)
    return _C.solve_triangular(LU, y, True, True, False)


def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """The older spelling of `linalg.lu_solve`."""
    return solve_with_lu(LU_data, LU_pivots, input)


def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> TriangularSolution:
    """The older spelling of `linalg.solve_triangular`."""
    matrix = A.mT if transpose else A
    x = _C.solve_triangular(matrix, input, upper != transpose, True, unitriangular)
    return TriangularSolution(x, A.expand(*x.shape[:-2], -1, -1).clone())


def qr(input: Tensor, some: bool = True) -> QRFactors:
    """The older spelling of `linalg.qr`."""
    return QRFactors(*_C.qr(input, not some))


def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> UntransposedSVD:
    """The older spelling of `linalg.svd`, which gives V and not its transpose."""
    u, values, vh = _C.svd(input, compute_uv and not some)
    if compute_uv:
        return UntransposedSVD(u, values, vh.mT)
    u, v = (input.new_zeros(*input.shape[:-2], n, n) for n in input.shape[-2:])
    return UntransposedSVD(u, values, v)
