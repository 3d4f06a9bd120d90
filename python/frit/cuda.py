"""NVIDIA GPUs. A stream is the address of a `cudaStream_t`; `device` is optional everywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _C, _types

if TYPE_CHECKING:
    from ._hints import Device

is_available: Callable[[], bool] = _C.cuda_is_available
device_count: Callable[[], int] = _C.cuda_device_count
get_allow_tf32: Callable[[], bool] = _C.cuda_get_allow_tf32
set_allow_tf32: Callable[[bool], None] = _C.cuda_set_allow_tf32
get_deferred_checks: Callable[[], bool] = _C.cuda_get_deferred_checks
set_deferred_checks: Callable[[bool], None] = _C.cuda_set_deferred_checks


def current_device() -> int:
    return _types.get_default_device().index or 0


def _index(device: Device | None) -> int:
    index = None if device is None else _types.device(device).index
    return current_device() if index is None else index


def synchronize(device: Device | None = None) -> None:
    _C.cuda_synchronize(_index(device))


def empty_cache(device: Device | None = None) -> None:
    _C.cuda_empty_cache(_index(device))


def current_stream(device: Device | None = None) -> int:
    return _C.cuda_current_stream(_index(device))


def set_stream(stream: int, device: Device | None = None) -> None:
    _C.cuda_set_stream(_index(device), stream)


def stream_wait(stream: int, device: Device | None = None) -> None:
    """Makes `stream` wait for all that frit has started. The host does not wait."""
    _C.cuda_stream_wait(_index(device), stream)


def wait_for_stream(stream: int, device: Device | None = None) -> None:
    """Makes frit's later work wait for what `stream` holds now. Only `synchronize` blocks."""
    _C.cuda_wait_for_stream(_index(device), stream)
