"""Dtypes, layouts, devices and sizes."""

from __future__ import annotations

import builtins as _builtins
import math as _math
import threading as _threading
import typing as _typing

from . import _C

if _typing.TYPE_CHECKING:
    from ._hints import Device


class _Constant:
    """A member of one of the C enumerations. There is one object for each."""

    def __init__(self, name: str, code: _builtins.int) -> None:
        self._name, self._code = name, code

    def __repr__(self) -> str:
        return f"frit.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class dtype(_Constant):
    @property
    def itemsize(self) -> _builtins.int:
        return _C.dtype_size(self._code)

    @property
    def is_floating_point(self) -> _builtins.bool:
        return "float" in self._name

    @property
    def is_complex(self) -> _builtins.bool:
        return "complex" in self._name

    @property
    def _kind(self) -> _builtins.int:
        """Bool, integer, float or complex, in the order in which each can hold the one before."""
        return (self is not bool) + self.is_floating_point + 2 * self.is_complex


class layout(_Constant):
    pass


class memory_format(_Constant):
    """An order of the axes in memory. The results of operations are always contiguous."""


_DTYPE_NAMES = (
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
)
_DTYPES = tuple(dtype(name, code) for code, name in enumerate(_DTYPE_NAMES.split()))
bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64 = _DTYPES[:-2]
complex64, complex128 = cfloat, cdouble = _DTYPES[-2:]
short, int, long, half, float, double = int16, int32, int64, float16, float32, float64

_LAYOUTS = layout("strided", 0), layout("sparse_coo", 1), layout("sparse_csr", 2)
strided, sparse_coo, sparse_csr = _LAYOUTS

# The code is the rank of a format that has its channels last.
contiguous_format, preserve_format = (
    memory_format(f"{n}_format", 0) for n in ("contiguous", "preserve")
)
channels_last, channels_last_3d = (
    memory_format("channels_last", 4),
    memory_format("channels_last_3d", 5),
)

e, inf, nan, pi = _math.e, _math.inf, _math.nan, _math.pi


def can_cast(from_: dtype, to: dtype) -> _builtins.bool:
    """Whether `to` is of the kind of `from_` or a higher one: bool, integer, float, complex."""
    return from_._kind <= to._kind


def get_default_dtype() -> dtype:
    """Always float32."""
    return float32


class Size(tuple[_builtins.int, ...]):
    __slots__ = ()

    def numel(self) -> _builtins.int:
        return _math.prod(self)


class _OuterDevices(_threading.local):
    def __init__(self) -> None:
        self.stack: list[device] = []


class device:
    """One of cpu, cuda, cuda:N and reference. New tensors go there inside `with device:`."""

    _outer = _OuterDevices()

    def __init__(self, type: Device, index: _builtins.int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, _builtins.int) else str(type)
        self._code = _C.device_parse(name if index is None else f"{name}:{index}")

    @classmethod
    def _from_code(cls, code: tuple[_builtins.int, _builtins.int]) -> device:
        result = cls.__new__(cls)
        result._code = code
        return result

    @property
    def type(self) -> str:
        return ("cpu", "cuda", "reference")[self._code[0]]

    @property
    def index(self) -> _builtins.int | None:
        return None if self._code[1] < 0 else self._code[1]

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"frit.device('{self}')"

    def __eq__(self, other: object) -> _builtins.bool:
        return isinstance(other, device) and self._code == other._code

    def __hash__(self) -> _builtins.int:
        return hash(self._code)

    def __enter__(self) -> device:
        outer = get_default_device()
        set_default_device(self)
        self._outer.stack.append(outer)
        return self

    def __exit__(self, *exception: object) -> None:
        set_default_device(self._outer.stack.pop())


def get_default_device() -> device:
    return device._from_code(_C.get_device())


def set_default_device(where: Device) -> None:
    """Sets where this thread's new tensors go."""
    _C.set_device(*device(where)._code)
