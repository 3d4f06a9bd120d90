"""Moves weights out of the file that they were loaded from, so that weights.py can watch them.

safetensors and `torch.load(mmap=True)` leave each tensor in a private mapping of the file, and
PyTorch cannot mark such memory. A tensor that is alone in its part of the mapping is given a copy
instead. It stays the same tensor, so whoever changes it changes the copy.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from .weights import is_sole_user

_moving = threading.Lock()


def _open_files() -> Iterator[str]:
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            yield os.readlink(descriptor)


def _private_mappings() -> list[range]:
    """Those of whole files. Python's own mappings, which NumPy uses, are left out, since they can
    be written behind PyTorch's back. They are told by their keeping the file open."""
    found, in_use = [], set(_open_files())
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        span, mode, offset, _, inode, *path = line.split(maxsplit=5)
        if mode == "rw-p" and int(inode) and not int(offset, 16) and path[0] not in in_use:
            found.append(range(*(int(end, 16) for end in span.split("-"))))
    return found


def _is_checkpoint(mapping: range) -> bool:
    """That of safetensors has JSON after a length, and that of torch.save is a zip archive."""
    start = ctypes.string_at(mapping.start, 9)
    return start.endswith(b"{") or start.startswith(b"PK\3\4")


def _move(tensor: Any) -> None:
    old = tensor.untyped_storage()
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        tensor.data = tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)
    # Another thread may be reading the mapping, so it stays. The system can take its pages back.
    weakref.finalize(tensor.untyped_storage(), id, old).atexit = False


def move_out_of_files(tensors: Iterable[Any]) -> None:
    with _moving:
        foreign = [x for x in tensors if not x.untyped_storage().resizable() and is_sole_user(x)]
        if not foreign or not os.path.exists("/proc/self/maps"):
            return
        mappings = _private_mappings()
        for tensor in foreign:
            address = tensor.data_ptr()
            if any(address in mapping and _is_checkpoint(mapping) for mapping in mappings):
                _move(tensor)
