"""Making sparse tensors, and exchanging them with SciPy."""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

from . import _C, _create, _exchange, _types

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


def sparse_like(input: Tensor, values: Tensor) -> Tensor:
    """A sparse tensor with the layout, shape and indices of `input`, and other values."""
    return _C.sparse_like(input, values)


def _parts(tensor: Tensor) -> dict[str, Tensor]:
    """The dense tensors that a sparse one stores, in the order of its constructor."""
    if tensor.layout is _types.sparse_coo:
        return {"indices": _C.raw_indices(tensor), "values": _C.raw_values(tensor)}
    rows, columns = _C.crow_indices(tensor), _C.col_indices(tensor)
    return {"crow_indices": rows, "col_indices": columns, "values": _C.values(tensor)}


def from_scipy(
    array: Any, *, dtype: _types.dtype | None = None, device: Device | None = None
) -> Tensor:
    """A copy of a sparse array or matrix of SciPy's. COO stays COO, and other matrices give CSR."""
    if not hasattr(array, "tocsr"):
        raise TypeError(f"expected a sparse array of SciPy's, not {type(array).__name__}")
    if array.format == "coo" or array.ndim != 2:
        array = array.tocoo()
        coordinates = array.coords if hasattr(array, "coords") else (array.row, array.col)
        indices = _create.tensor(coordinates, dtype=_types.int64, device=device)
        values = _create.tensor(array.data, dtype=dtype, device=device)
        return _C.sparse_coo_tensor(indices, values, array.shape)
    array = array.tocsr()
    rows = _create.tensor(array.indptr, device=device)
    columns = _create.tensor(array.indices[: array.nnz], dtype=rows.dtype, device=device)
    values = _create.tensor(array.data[: array.nnz], dtype=dtype, device=device)
    return _C.sparse_csr_tensor(rows, columns, values, array.shape)


def _to_scipy(self: Tensor) -> Any:
    """A copy of a sparse tensor as SciPy's `csr_array` or `coo_array`. Halves become float32."""
    if self.sparse_dim() != self.ndim:
        raise ValueError("SciPy has no arrays with both sparse and dense dimensions")
    scipy = _importlib.import_module("scipy.sparse")
    *indices, values = map(_exchange._read, _parts(self).values())
    values = values.astype("float32") if self.dtype is _types.float16 else values
    if self.layout is _types.sparse_coo:
        return scipy.coo_array((values, tuple(indices[0])), shape=tuple(self.shape))
    return scipy.csr_array((values, *reversed(indices)), shape=tuple(self.shape))
