"""Floats among the arguments, as parameters of a trace.

The function gets a stand-in for each. Arithmetic on stand-ins becomes steps of the guards, so
Python itself repeats it on each call. Whatever else is asked of one, be it a comparison or its
value, is answered, and the answer is guarded. Those that meet tensors make up one more input.
"""

from __future__ import annotations

import math
import operator
from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _C, _create, _types
from .foreign import Uncompilable
from .guards import ARGS, Check, Fetch, Guards

if TYPE_CHECKING:
    from .watch import Watch

_FITS_EVERY_FLOAT = 65504.0
_TAKE_ANY_VALUE = frozenset("add sub mul div eq ne lt le gt ge maximum minimum".split())


class NeedsRealFloats(Uncompilable):
    """No stand-in will do, so the function is traced with the floats themselves."""


def _fits_every_float(value: float) -> bool:
    return abs(value) <= _FITS_EVERY_FLOAT or not math.isfinite(value)


class Floats:
    """The stand-ins of one trace. There is `room` for that many to meet tensors."""

    def __init__(self, guards: Guards, watch: Watch, room: int) -> None:
        self.guards, self.watch, self.room = guards, watch, room
        self.count = 0  # Among the arguments.
        self.positions: dict[int, int] = {}  # In the input, by register.
        self.input: Any = None

    def replace(self, argument: Any) -> Any:
        """Lists and dicts stay as they are, since a copy would be another object."""
        if type(argument) is tuple:
            return tuple(map(self.replace, argument))
        if type(argument) is not float or not self.room:
            return argument
        self.count += 1
        return Float(self, argument)

    def open_input(self, device: Any) -> None:
        self.input = _C.input(_create.empty(self.room, dtype=_types.float64, device=device))

    def step(self, function: Callable[..., Any], first: Any, second: Any = None) -> Any:
        """Applies `function` to one or two numbers, now and on each call."""
        operands = [first] if second is None else [first, second]
        label = next(each._label for each in operands if type(each) is Float)
        registers = [
            each._register
            if type(each) is Float
            else self.guards.add(ARGS, Fetch.CONSTANT, each, Check.NOTHING, None, label)
            for each in operands
        ]
        fetch, key = (
            (Fetch.CALL, function) if second is None else (Fetch.PAIR, (function, registers[1]))
        )
        try:
            result = function(*(each._value if type(each) is Float else each for each in operands))
        except ArithmeticError:  # The function may catch it.
            raise self.watch.stop(NeedsRealFloats(f"arithmetic on {label} fails")) from None
        if type(result) is not float:
            self.guards.add(registers[0], fetch, key, Check.SAME, result, label)
            return result
        return Float(
            self, result, self.guards.add(registers[0], fetch, key, Check.TYPE, float, label), label
        )

    def value_of(self, number: Float) -> float:
        self.guards.add(
            number._register, Fetch.SELF, None, Check.SAME, number._value, number._label
        )
        return number._value

    def operand(self, number: Float) -> Any:
        """A power picks its formula by the exponent, and what stores a number checks its range."""
        name = self.watch.operation.rstrip("_")
        with self.watch.paused():
            if name == "pow" or not (
                name in _TAKE_ANY_VALUE or self.step(_fits_every_float, number)
            ):
                return self.value_of(number)
            position = self.positions.setdefault(number._register, len(self.positions))
            return _C.scalar_of(_C.select(self.input, 0, position % self.room))

    def input_maker(self) -> Callable[[list[Any]], Any]:
        """What makes the input from the registers of a call."""
        sources, shape, device = list(self.positions), (self.room,), self.input.device
        padding = [0.0] * (self.room - len(sources))
        moves = device != _create.empty(0).device

        def make(registers: list[Any]) -> Any:
            values = array("d", [registers[i] for i in sources] + padding)
            made = _C.from_data(values, shape, _types.float64._code)
            return made.to(device) if moves else made

        return make


class Float:
    """It is no subclass of float, because native code would read the value of one unseen."""

    __slots__ = "_floats", "_label", "_register", "_value"

    def __init__(self, floats: Floats, value: float, register: int = 0, label: str = "") -> None:
        self._floats, self._value, self._register, self._label = floats, value, register, label

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def _as_operand(self) -> Any:
        """The binding calls this where it wants a tensor or a number."""
        return self._floats.operand(self)

    def __getattr__(self, name: str) -> Any:
        getattr(self._value, name)
        return getattr(self._floats.value_of(self), name)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise self._floats.watch.stop(NeedsRealFloats("NumPy promotes a float in its own way"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return float, (self._floats.value_of(self),)


def _add_binary(name: str, function: Callable[..., Any], reflected: bool = False) -> None:
    def method(self: Float, other: Any) -> Any:
        if isinstance(other, _C.TensorBase):
            return NotImplemented
        if type(other) in (Float, float, int, bool):
            return self._floats.step(function, *((other, self) if reflected else (self, other)))
        value = self._floats.value_of(self)
        return function(other, value) if reflected else function(value, other)

    setattr(Float, f"__{name}__", method)


def _add_unary(name: str, function: Callable[..., Any]) -> None:
    setattr(Float, f"__{name}__", lambda self: self._floats.step(function, self))


def _add_reader(name: str, function: Callable[..., Any]) -> None:
    setattr(Float, f"__{name}__", lambda self, *rest: function(self._floats.value_of(self), *rest))


for _name in "add", "sub", "mul", "truediv", "floordiv", "mod", "pow":
    _add_binary(_name, getattr(operator, _name))
    _add_binary(f"r{_name}", getattr(operator, _name), reflected=True)
for _name in "eq", "ne", "lt", "le", "gt", "ge":
    _add_binary(_name, getattr(operator, _name))
for _function in operator.neg, operator.pos, abs, bool, int, math.trunc, math.floor, math.ceil:
    _add_unary(_function.__name__, _function)
for _reader in float, hash, repr, str, format, round, divmod:
    _add_reader(_reader.__name__, _reader)
_add_reader("rdivmod", lambda value, other: divmod(other, value))
