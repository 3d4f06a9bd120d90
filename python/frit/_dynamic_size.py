"""What a shape holds, while a function is traced, for a size that each call supplies."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from . import _C, _errors, _types

Method = Callable[["DynamicSize", Any], Any]


def _is_whole(number: Any) -> bool:
    return isinstance(number, numbers.Integral)


def _is_real(number: Any) -> bool:
    return isinstance(number, numbers.Real)


def _real(number: Any) -> Any:
    make = _C.full_int if _is_whole(number) else _C.full
    return make((), number, _types.float64._code)


def _operators(whole: Callable[[Any, Any], Any] | None, real: Any) -> tuple[Method, Method]:
    """An operator and its reflection. With a float they give a tensor that acts as a number."""

    def apply(a: Any, b: Any) -> Any:
        if whole and _is_whole(a) and _is_whole(b):
            return whole(a, b)
        if _is_real(a) and _is_real(b):
            return _C.scalar_of(real(_real(a), _real(b)))
        return NotImplemented

    return apply, lambda self, other: apply(other, self)


def _comparison(whole: Callable[[Any, Any], bool], plain: Callable[[Any, Any], Any]) -> Method:
    def compare(self: DynamicSize, other: Any) -> Any:
        if _is_whole(other):
            return whole(self, other)
        if not _is_real(other):
            return NotImplemented
        if abs(other) < 2**56 and other == int(other):
            return whole(self, int(other))
        if abs(other) < 2**56:  # Only the side of it that the size is on matters.
            return plain(other - 1 if self <= int(other // 1) else other + 1, other)
        return plain(0, other)

    return compare


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, DynamicSize):
        return _C.scalar_of(_C.pow(base, _C.full_int((), exponent, _types.int64._code)))
    if exponent < 0:
        return base ** float(exponent)
    return 1 if exponent == 0 else base * _power(base, exponent - 1)


@numbers.Integral.register
class DynamicSize:
    """Arithmetic with integers gives another such size. A comparison gives the answer for the
    example, and makes it a condition that each call checks."""

    __slots__ = ("_code",)

    def __init__(self, code: int) -> None:
        self._code = code

    __add__, __radd__ = _operators(_C.size_add, _C.add)
    __sub__, __rsub__ = _operators(_C.size_sub, _C.sub)
    __mul__, __rmul__ = _operators(_C.size_mul, _C.mul)
    __floordiv__, __rfloordiv__ = _operators(_C.size_div, _C.floor_divide)
    __mod__, __rmod__ = _operators(lambda a, b: a - a // b * b, _C.remainder)
    __divmod__ = _operators(lambda a, b: (a // b, a % b), None)[0]
    __truediv__, __rtruediv__ = _operators(None, _C.div)
    __pow__, __rpow__ = _operators(_power, _C.pow)

    __eq__ = _comparison(_C.size_equal, operator.eq)
    __ne__ = _comparison(lambda a, b: not _C.size_equal(a, b), operator.ne)
    __lt__ = _comparison(_C.size_less, operator.lt)
    __gt__ = _comparison(lambda a, b: _C.size_less(b, a), operator.gt)
    __le__ = _comparison(lambda a, b: not _C.size_less(b, a), operator.le)
    __ge__ = _comparison(lambda a, b: not _C.size_less(a, b), operator.ge)

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __bool__(self) -> bool:
        return not _C.size_equal(self, 0)

    def __repr__(self) -> str:
        return _C.size_name(self)

    def _refuse(self, use: str) -> NoReturn:
        raise _errors.SizeError(f"the size {self} is known only at run time, so {use}")

    def __index__(self) -> int:
        self._refuse(
            "it cannot be a plain int, as int, len, range or a loop over its axis need: "
            "use shape in place of len, and frit.scan in place of a loop"
        )

    def __float__(self) -> float:
        self._refuse("it cannot be a plain float: use operators, such as ** 0.5 for math.sqrt")

    def __hash__(self) -> int:
        self._refuse("it cannot be a key of a dict or a set")
