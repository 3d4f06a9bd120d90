"""Tensors to and from other libraries."""

from __future__ import annotations

import typing as _typing

import numpy as _np

from . import _C, _errors, _types

if _typing.TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._tensor import Tensor

_DL_CPU, _DL_CUDA, _DL_CUDA_MANAGED = 1, 2, 13
_DEFAULT_STREAM = 1


class _ExchangeError(_errors.Error, BufferError):
    """DLPack cannot describe this tensor, or frit cannot hold it."""


def _call_dlpack(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except _errors.Error as error:
        if type(error) is not _errors.Error:  # Computing the tensor failed, which says more.
            raise
        raise _ExchangeError(*error.args) from None


def _dlpack_device(self: Tensor) -> tuple[int, int]:
    return (_DL_CUDA, self.device.index or 0) if self.is_cuda else (_DL_CPU, 0)


def _dlpack(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.requires_grad and not _C.is_tracing():  # A trace has a better message.
        raise BufferError("a tensor that requires grad cannot be shared: detach() it first")
    kind, index = _dlpack_device(self) if dl_device is None else dl_device
    moves = (kind, index) != _dlpack_device(self)
    if moves and (copy is False or kind not in (_DL_CPU, _DL_CUDA)):
        raise BufferError(f"cannot share a tensor on {self.device} with device {dl_device}")
    versioned = max_version is not None and max_version[0] >= 1
    # The elements are there when these return, so the consumer's stream has nothing to wait for.
    if not copy and not moves:
        return _call_dlpack(_C.to_dlpack if versioned else _C.to_dlpack_legacy, self)
    target = _types.device("cpu" if kind == _DL_CPU else index) if moves else self.device
    if versioned:
        return _call_dlpack(_C.to_dlpack_copy, self, *target._code)
    return _call_dlpack(_C.to_dlpack_legacy, self.to(target) if moves else self.clone())


def from_dlpack(source: Any) -> Tensor:
    """Shares the memory of another library's tensor, or of a DLPack capsule."""
    if hasattr(source, "__dlpack__"):
        kind, index = source.__dlpack_device__()
        on_gpu = kind in (_DL_CUDA, _DL_CUDA_MANAGED)
        stream = (_C.cuda_current_stream(index) or _DEFAULT_STREAM) if on_gpu else None
        try:
            source = source.__dlpack__(stream=stream, max_version=(1, 1))
        except TypeError:  # The producer is older than DLPack 1.0.
            source = source.__dlpack__(stream=stream)
    # Python shows a capsule's name only in its repr.
    legacy = '"dltensor"' in repr(source)
    if not legacy and '"dltensor_versioned"' not in repr(source):
        raise TypeError(f"expected an object with __dlpack__ or an unused capsule, not {source!r}")
    return _call_dlpack(_C.from_dlpack_legacy if legacy else _C.from_dlpack, source)


def from_numpy(ndarray: _np.ndarray) -> Tensor:
    """Shares the array's memory. Changing it never changes a result recorded earlier."""
    if not isinstance(ndarray, _np.ndarray):
        raise TypeError(f"expected a NumPy array, not {type(ndarray).__name__}")
    return from_dlpack(ndarray)


def _read(tensor: Tensor) -> _np.ndarray:
    """A copy from any device. NumPy lacks bfloat16, which is widened."""
    dtype = _types.float32 if tensor.dtype is _types.bfloat16 else tensor.dtype
    array = _np.empty(tensor.shape, dtype._name)
    _C.read(tensor, array, array.size, dtype._code)
    return array
