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


def _lu_factor(a: Tensor, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot:
        raise NotImplementedError("frit always pivots")
    return linalg.lu_factor_ex(a, check_errors=check_errors)


def _factors_transpose(node: Any) -> bool:
    """LAPACK reads columns, so ATen factors the transpose of a contiguous matrix."""
    return node.args[0].meta["val"].is_contiguous()


def _saved_factors(node: Any, a: Tensor) -> Any:
    return _C.lu_factor_unchecked((a.mT if _factors_transpose(node) else a).detach())


def _solve(node: Any, a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False) -> Any:
    transposed = _factors_transpose(node)
    lu, pivots, info = _lu_factor(a.mT if transposed else a, True, check_errors)
    are_vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    x = linalg.lu_solve(
        lu, pivots, b[..., None] if are_vectors else b, left=left, adjoint=transposed
    )
    return x[..., 0] if are_vectors else x, lu, pivots, info


def _inverse(node: Any, a: Tensor, check_errors: bool = False) -> Any:
    identity = frit.eye(a.shape[-1], dtype=a.dtype).expand(a.shape)
    x, _, _, info = _solve(node, a, identity, True, check_errors)
    return x, info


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
    "linalg_cholesky_ex": linalg.cholesky_ex,
    "linalg_cross": linalg.cross,
    "linalg_lu": lambda a, pivot=True: frit.lu_unpack(*_lu_factor(a, pivot)[:2]),
    "linalg_lu_factor_ex": _lu_factor,
    "linalg_lu_solve": linalg.lu_solve,
    "linalg_matrix_exp": linalg.matrix_exp,
    "linalg_pinv.atol_rtol_tensor": linalg.pinv,
    "linalg_qr": linalg.qr,
    "linalg_solve_triangular": linalg.solve_triangular,
    "lu_unpack": frit.lu_unpack,
    "triangular_solve": frit.triangular_solve,
    "_linalg_eigh": _eigh,
    "_linalg_svd": _svd,
}

RULES_OF_NODES: dict[str, Callable[..., Any]] = {
    "linalg_inv_ex": _inverse,
    "_linalg_det": lambda node, a: (linalg.det(a), *_saved_factors(node, a)),
    "_linalg_slogdet": lambda node, a: (*linalg.slogdet(a), *_saved_factors(node, a)),
    "_linalg_solve_ex": _solve,
}
