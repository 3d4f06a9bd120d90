"""The rules for linear algebra.

ATen's factorisations never fail. They give an `info`, and PyTorch does not trace its check of that.
Its determinants and solves also give LU factors, which the backward graph solves with.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import frit
from frit import Tensor, linalg

from .. import _C


def _first_failure(good: Tensor) -> Tensor:
    """LAPACK's `info`, given whether each pivot is good: a place from 1, or 0 if all are."""
    return ((~good).cumsum(-1) == 0).sum(-1).add(1).remainder(good.shape[-1] + 1)


def _cholesky(a: Tensor, upper: bool = False, check_errors: bool = False) -> Any:
    factor = (_C.cholesky if check_errors else _C.cholesky_unchecked)(a, upper)
    return factor, _first_failure(linalg.diagonal(factor) > 0)


def _lu_factor(a: Tensor, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot:
        raise NotImplementedError("frit always pivots")
    lu, pivots = (_C.lu_factor if check_errors else _C.lu_factor_unchecked)(a)
    return lu, pivots, _first_failure(linalg.diagonal(lu) != 0)


def _row_order(pivots: Tensor, height: int) -> Tensor:
    """The rows of A that make L U. Each swap is a table, and neighbours are composed in pairs."""
    rows, turn = frit.arange(height), frit.arange(pivots.shape[-1])[:, None]
    other = pivots[..., None] - 1
    tables = frit.where(rows == turn, other, frit.where(rows == other, turn, rows))
    while (count := tables.shape[-2]) != 1:
        if count % 2 or not count:
            tables = frit.cat([tables, rows.expand(*pivots.shape[:-1], 1, height)], -2)
        else:
            tables = tables[..., ::2, :].gather(-1, tables[..., 1::2, :])
    return tables[..., 0, :]


def _unpack(lu: Tensor, pivots: Tensor, data: bool = True, order: bool = True) -> Any:
    (height, width), nothing = lu.shape[-2:], lu.new_empty(0)
    rank = min(height, width)
    p = (
        frit.arange(height)[:, None] == _row_order(pivots, height)[..., None, :]
        if order
        else nothing
    )
    if not data:
        return p, nothing, nothing
    return p, lu[..., :rank].tril(-1) + frit.eye(height, rank), lu[..., :rank, :].triu()


def _lu_solve(
    lu: Tensor, pivots: Tensor, b: Tensor, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return _lu_solve(lu, pivots, b.mT, True, not adjoint).mT
    rows, b = frit.broadcast_tensors(_row_order(pivots, lu.shape[-1])[..., None], b)
    if adjoint:
        y = linalg.solve_triangular(lu.mT, b, upper=False)
        y = linalg.solve_triangular(lu.mT, y, upper=True, unitriangular=True)
        return frit.zeros_like(y).scatter(-2, rows, y)
    y = linalg.solve_triangular(lu, b.gather(-2, rows), upper=False, unitriangular=True)
    return linalg.solve_triangular(lu, y, upper=True)


def _factors_transpose(node: Any) -> bool:
    """LAPACK reads columns, so ATen factors the transpose of a contiguous matrix."""
    return node.args[0].meta["val"].is_contiguous()


def _saved_factors(node: Any, a: Tensor) -> Any:
    return _C.lu_factor_unchecked((a.mT if _factors_transpose(node) else a).detach())


def _solve(node: Any, a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False) -> Any:
    transposed = _factors_transpose(node)
    lu, pivots, info = _lu_factor(a.mT if transposed else a, True, check_errors)
    are_vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    x = _lu_solve(lu, pivots, b[..., None] if are_vectors else b, left, transposed)
    return x[..., 0] if are_vectors else x, lu, pivots, info


def _inverse(node: Any, a: Tensor, check_errors: bool = False) -> Any:
    identity = frit.eye(a.shape[-1], dtype=a.dtype).expand(a.shape)
    x, _, _, info = _solve(node, a, identity, True, check_errors)
    return x, info


def _triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unit: bool = False
) -> Any:
    matrix = a.mT if transpose else a
    x = linalg.solve_triangular(matrix, b, upper=upper != transpose, unitriangular=unit)
    return x, a.expand(*x.shape[:-2], -1, -1).clone()


def _eigh(a: Tensor, triangle: str = "L", with_vectors: bool = True) -> Any:
    values, vectors = linalg.eigh(a, triangle)
    return values, vectors if with_vectors else a.new_empty(0)


def _svd(a: Tensor, full: bool = False, with_vectors: bool = True, driver: Any = None) -> Any:
    if with_vectors:
        return tuple(linalg.svd(a, full))
    return a.new_empty(0), linalg.svdvals(a), a.new_empty(0)


RULES: dict[str, Callable[..., Any]] = {
    "cholesky": frit.cholesky,
    "cholesky_inverse": frit.cholesky_inverse,
    "cholesky_solve": frit.cholesky_solve,
    "linalg_cholesky_ex": _cholesky,
    "linalg_cross": linalg.cross,
    "linalg_lu": lambda a, pivot=True: _unpack(*_lu_factor(a, pivot)[:2]),
    "linalg_lu_factor_ex": _lu_factor,
    "linalg_lu_solve": _lu_solve,
    "linalg_matrix_exp": linalg.matrix_exp,
    "linalg_pinv.atol_rtol_tensor": linalg.pinv,
    "linalg_qr": linalg.qr,
    "linalg_solve_triangular": linalg.solve_triangular,
    "lu_unpack": _unpack,
    "triangular_solve": _triangular_solve,
    "_linalg_eigh": _eigh,
    "_linalg_svd": _svd,
}

RULES_OF_NODES: dict[str, Callable[..., Any]] = {
    "linalg_inv_ex": _inverse,
    "_linalg_det": lambda node, a: (linalg.det(a), *_saved_factors(node, a)),
    "_linalg_slogdet": lambda node, a: (*linalg.slogdet(a), *_saved_factors(node, a)),
    "_linalg_solve_ex": _solve,
}
