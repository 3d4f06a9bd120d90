"""The functions of torch.linalg that frit has."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _reduce, _types
from ._linalg import matmul as matmul

if TYPE_CHECKING:
    from ._hints import Dims
    from ._tensor import Tensor


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
) -> Tensor:
    return _reduce.norm(x, ord, dim, keepdim, dtype=dtype)
