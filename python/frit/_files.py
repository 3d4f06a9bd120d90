"""Tensors to and from files."""

from __future__ import annotations

import itertools as _itertools
import json as _json
import os as _os
import typing as _typing
import warnings as _warnings
from collections.abc import Mapping as _Mapping

from . import _C, _errors, _nested

if _typing.TYPE_CHECKING:
    from typing import Any, NoReturn

    from ._hints import Path

_OUTLINE_KEY = "frit.outline"


class UnsupportedTensor:
    """What `load` gives in place of a tensor that frit cannot hold. Using it raises an error."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __repr__(self) -> str:
        return f"UnsupportedTensor({self.reason!r})"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # Python and other libraries probe for these.
            raise AttributeError(name)
        raise _errors.FileError(self.reason)


def _tensors(file: object, path: str) -> dict[str, Any]:
    tensors, reasons = {}, []
    for index in range(_C.file_count(file)):
        name = _C.file_name(file, index)
        if reason := _C.file_unsupported(file, name):
            reasons.append(f"{path}: {reason}")
        tensors[name] = UnsupportedTensor(reasons[-1]) if reason else _C.file_get(file, name)
    if reasons:
        count = f"{len(reasons)} of {len(tensors)} tensors could not be loaded"
        _warnings.warn(f"{reasons[0]} ({count})", stacklevel=3)
    return tensors


def load(path: Path, *, mmap: bool = False) -> Any:
    """Reads a .npy, .npz, safetensors or GGUF file, or a sharded checkpoint by its index.json.

    The result is a tensor for .npy, the nested containers if `save` was given some, and otherwise
    a dict of tensors. With `mmap`, large tensors stay in the file until they are used, and no
    program may rewrite it in place while they live.
    """
    path = _os.fsdecode(path)
    file = _C.file_open(path, mmap)
    tensors = _tensors(file, path)
    if _C.file_format(file) == "npy":
        return tensors[""]
    outline = _C.file_metadata(file, _OUTLINE_KEY)
    try:
        return tensors if outline is None else _nested.put_together(tensors, outline)
    except ValueError as error:
        raise _errors.FileError(f"{path}: the metadata {_OUTLINE_KEY} is wrong: {error}") from None


def _metadata(file: object, key: str) -> Any:
    text = _C.file_metadata(file, key)
    return _json.loads(text) if _C.file_metadata_is_json(file, key) else text


def load_metadata(path: Path) -> dict[str, Any]:
    """The strings that a file carries, and GGUF's numbers and lists. It reads no tensors."""
    file = _C.file_open(path, False)
    keys = (_C.file_metadata_key(file, i) for i in _itertools.count())
    present = _itertools.takewhile(lambda key: key is not None, keys)
    return {key: _metadata(file, key) for key in present if key != _OUTLINE_KEY}


def _is_flat(obj: object) -> bool:
    return isinstance(obj, _Mapping) and all(
        isinstance(key, str) and _nested.is_array(value) for key, value in obj.items()
    )


def save(
    obj: Any, path: Path, metadata: _Mapping[str, str] | None = None, *, compress: bool = False
) -> None:
    """Writes the format that the extension names. After any failure the old file is still whole.

    A .npy file takes one tensor. A .npz or safetensors file takes dicts, lists and tuples, nested
    freely, of tensors, numbers, strings and None. Only .npz can be compressed.
    """
    path, strings = _os.fsdecode(path), dict(metadata or {})
    _C.check_save_extension(path)
    is_npy = path.lower().endswith(".npy")
    if _nested.is_array(obj) != is_npy or (strings and is_npy):
        raise ValueError("a .npy file holds one tensor; any other holds a dict and its metadata")
    if _OUTLINE_KEY in strings:
        raise ValueError(f"the metadata key {_OUTLINE_KEY} is frit's own")
    if is_npy:
        tensors = {"": _nested.as_tensor(obj)}
    elif _is_flat(obj):
        tensors = {name: _nested.as_tensor(array) for name, array in obj.items()}
    else:
        tensors, strings[_OUTLINE_KEY] = _nested.take_apart(obj)
    _C.save(path, tensors.items(), strings, strings.values(), compress)
