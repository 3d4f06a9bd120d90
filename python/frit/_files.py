"""Tensors to and from files."""

from __future__ import annotations

import itertools as _itertools
import os as _os
import typing as _typing

from . import _C

if _typing.TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from ._hints import Path
    from ._tensor import Tensor


def _is_npy(path: Path) -> bool:
    return _os.fspath(path).lower().endswith(".npy")


def load(path: Path) -> Any:
    """The tensor in a file named *.npy, or a dict of those in a safetensors file."""
    if _is_npy(path):
        return _C.load_npy(path)
    file = _C.safetensors_open(path)
    names = (_C.safetensors_name(file, i) for i in range(_C.safetensors_count(file)))
    return {name: _C.safetensors_get(file, name) for name in names}


def load_metadata(path: Path) -> dict[str, str]:
    """The strings that a safetensors file carries."""
    file = _C.safetensors_open(path)
    keys = (_C.safetensors_metadata_key(file, i) for i in _itertools.count())
    present = _itertools.takewhile(lambda key: key is not None, keys)
    return {key: _C.safetensors_metadata(file, key) for key in present}


def save(
    obj: Tensor | Mapping[str, Tensor], path: Path, metadata: Mapping[str, str] | None = None
) -> None:
    """Saves a tensor to a file named *.npy, or a dict of tensors as safetensors, atomically."""
    if isinstance(obj, _C.TensorBase) != _is_npy(path) or (metadata and _is_npy(path)):
        raise ValueError("a .npy file holds one tensor; any other holds a dict and its metadata")
    if isinstance(obj, _C.TensorBase):
        _C.save_npy(path, obj)
    else:
        tensors, strings = dict(obj), dict(metadata or {})
        _C.save_safetensors(path, tensors.items(), strings, strings.values())
