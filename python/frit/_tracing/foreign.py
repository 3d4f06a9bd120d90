"""Whose code is whose, and which native code depends on nothing but its arguments."""

from __future__ import annotations

import enum
import functools
import operator
import os
import re
import sys
import types
from typing import Any

import numpy as np

from .. import _types


class Uncompilable(BaseException):
    """Stops a trace. It is no Exception, so that the function's own handlers let it pass."""

    def __init__(self, reason: str, lasting: bool = True) -> None:
        super().__init__(reason)
        self.reason = reason
        self.lasting = lasting  # Whether the same state would always end this way.


class Unwatched:
    """An object whose state has no bearing on results."""


class Origin(enum.Enum):
    TRUSTED = enum.auto()  # frit and NumPy, whose own variables need no watching
    STANDARD = enum.auto()
    USER = enum.auto()


_TRUSTED = os.path.dirname(_types.__file__) + os.sep, os.path.dirname(np.__file__) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep, "<frozen "


def _is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


@functools.cache
def origin_of(file: str) -> Origin:
    if file.startswith(_TRUSTED):
        return Origin.TRUSTED
    is_standard = file.startswith(_STANDARD) and not _is_installed(file)
    return Origin.STANDARD if is_standard else Origin.USER


def is_library(module: object) -> bool:
    """Whether a module is somebody else's, rather than a part of the user's program."""
    names = vars(module) if isinstance(module, types.ModuleType) else {}
    file = names.get("__file__")
    if not file:
        return names.get("__name__") in sys.builtin_module_names
    return origin_of(file) is not Origin.USER or _is_installed(file)


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None)).partition(".")[0]


_NATIVE_METHODS = types.WrapperDescriptorType, types.MethodDescriptorType
_HEAP_TYPE = 1 << 9


def is_native(cls: type) -> bool:
    """Whether a class was not made by a class statement, so that it may hold state out of sight."""
    return not cls.__flags__ & _HEAP_TYPE or any(
        (isinstance(each, _NATIVE_METHODS) and each.__objclass__ is cls)
        or (isinstance(each, types.BuiltinFunctionType) and each.__self__ is cls)
        for each in vars(cls).values()
    )


def native_base(cls: type) -> type:
    """The class that says what an instance holds beside its attributes."""
    return next(base for base in cls.__mro__ if base.__module__ != "typing" and is_native(base))


# Objects that never change and hold nothing that does, and those among them compared by value.
EQUATABLE = complex, range, _types.device, np.dtype, re.Pattern
IMMUTABLE = (
    *(type(None), type(...), type(NotImplemented), types.CodeType, types.GenericAlias),
    *(types.UnionType, types.GetSetDescriptorType, types.MemberDescriptorType, *_NATIVE_METHODS),
    *(types.ClassMethodDescriptorType, operator.itemgetter, np.ufunc, type(np.sum), np.finfo),
    *(np.iinfo, type(_types.float32), type(_types.strided), Unwatched),
)

_PURE_PACKAGES = frozenset(
    """builtins math cmath operator _operator itertools functools _functools collections
    _collections _abc types typing _typing _heapq _bisect _struct re _sre _string _json _weakref
    weakref _warnings unicodedata binascii numpy frit""".split()
)
_IMPURE_NAMES = re.compile(
    r"builtins\.(open|input|globals|breakpoint|__import__)$|numpy\.(random|.*fromfile)"
    r"|frit\._C\.(?![gs]et_(grad_enabled|device)$)"
    r".*(seed|rng|random|generator|load|save|file_|counter|profile|[gs]et_(?!data_))"
)
_OUTSIDE_WORLD = frozenset("io _io posix time _random mmap".split())


def _full_name(native: Any) -> str:
    owner = getattr(native, "__self__", None)
    module = native.__module__ or (owner if isinstance(owner, type) else type(owner)).__module__
    return f"{module}.{native.__name__}"


def require_pure(native: Any) -> None:
    """For a native function or class that the user's code can call."""
    name = _full_name(native)
    if name.partition(".")[0] not in _PURE_PACKAGES or _IMPURE_NAMES.match(name):
        raise Uncompilable(f"it uses {name}, which depends on more than its arguments")


def require_harmless(native: Any) -> None:
    """For a native function that frit or NumPy is about to call."""
    if native.__module__ not in (None, "builtins"):
        name = _full_name(native)
        if name.partition(".")[0] in _OUTSIDE_WORLD or _IMPURE_NAMES.match(name):
            require_pure(native)
