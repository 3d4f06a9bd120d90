"""Making sparse tensors."""

from __future__ import annotations

import typing as _typing

from . import _C, _create, _types

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ._hints import Device
    from ._tensor import Tensor


def _indices(given: Any, values: Tensor) -> Tensor:
    dtype = None if hasattr(given, "dtype") else _types.int64
    return _create.as_tensor(given, dtype, values.device)


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
) -> Tensor:
    values = _create.as_tensor(values, dtype, device)
    return _C.sparse_coo_tensor(_indices(indices, values), values, size)


def sparse_csr_tensor(
    crow_indices: Any,
    col_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
) -> Tensor:
    values = _create.as_tensor(values, dtype, device)
    rows, columns = _indices(crow_indices, values), _indices(col_indices, values)
    return _C.sparse_csr_tensor(rows, columns, values, size)
