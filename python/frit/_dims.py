"""Which axes of a function's arguments may change from call to call."""

from __future__ import annotations

import dataclasses as _dataclasses
import inspect as _inspect
import operator as _operator
import typing as _typing

from . import _C, _errors

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


@_dataclasses.dataclass(frozen=True)
class Dim:
    """A size that each call supplies, from `min` up to and including `max`.

    In `dynamic_shapes`, axes with the same Dim have the same size.
    """

    name: str
    _: _dataclasses.KW_ONLY
    max: int
    min: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not 0 < len(self.name.encode()) < 64:
            raise ValueError(f"the name of a Dim needs from 1 to 63 bytes, but is {self.name!r}")
        low, high = _operator.index(self.min), _operator.index(self.max)
        if not (0 <= low <= high and 0 < high < 2**32):
            raise ValueError(f"{self} needs 0 <= min <= max, and 0 < max < 2**32")


def _dims_in(spec: Any) -> Iterator[Dim]:
    if isinstance(spec, Dim):
        yield spec
    elif isinstance(spec, dict | tuple | list):
        for item in spec.values() if isinstance(spec, dict) else spec:
            yield from _dims_in(item)
    elif spec is not None:
        raise TypeError(f"dynamic_shapes holds Dims and None, not {type(spec).__name__}")


def _entries(spec: Any) -> Any:
    return spec.items() if isinstance(spec, dict) else enumerate(spec)


class _DynamicAxes:
    """Those of the tensors of one call."""

    def __init__(self) -> None:
        self.of_tensor: dict[int, dict[int, Dim]] = {}  # By address, of those that have any.
        self.examples: dict[Dim, int] = {}
        self.sizes: dict[Dim, Any] = {}  # Those of the trace, in the order that they were made.

    def add(self, value: Any, spec: Any, label: str) -> None:
        if spec is None or value is None:
            return
        if isinstance(spec, Dim):
            raise TypeError(f"dynamic_shapes needs an axis for {label}: write {{0: {spec.name}}}")
        if isinstance(value, _C.TensorBase):
            self._add_tensor(value, spec, label)
        elif isinstance(value, dict | tuple | list):
            for key, item in _entries(spec):
                if key not in (value if isinstance(value, dict) else range(len(value))):
                    raise _errors.SizeError(
                        f"dynamic_shapes names {label}[{key!r}], which is missing"
                    )
                self.add(value[key], item, f"{label}[{key!r}]")
        elif spec:
            raise TypeError(f"{label} has dynamic_shapes, but is a {type(value).__name__}")

    def _add_tensor(self, tensor: Any, spec: Any, label: str) -> None:
        shape = _C.sizes(tensor)
        for axis, dim in _entries(spec):
            if dim is None:
                continue
            if not isinstance(axis, int) or not isinstance(dim, Dim):
                raise TypeError(f"dynamic_shapes needs {{axis: Dim}} for {label}, not {spec}")
            if not -len(shape) <= axis < len(shape):
                raise _errors.SizeError(f"{label} has the shape {shape}, and so no axis {axis}")
            size = shape[axis]
            if not dim.min <= size <= dim.max:
                wanted = f"must be from {dim.min} to {dim.max}"
            elif self.examples.setdefault(dim, size) != size:
                wanted = f"is {self.examples[dim]} elsewhere"
            else:
                self.of_tensor.setdefault(id(tensor), {}).setdefault(axis % len(shape), dim)
                continue
            raise _errors.SizeError(f'"{dim.name}" {wanted}, but axis {axis} of {label} is {size}')

    def shape_of(self, tensor: Any) -> list[Any]:
        """Inside a trace, the shape of an input that stands for `tensor`."""
        shape = list(_C.sizes(tensor))
        for axis, dim in sorted(self.of_tensor.get(id(tensor), {}).items()):
            if dim not in self.sizes:
                self.sizes[dim] = _C.size_new(dim.name, dim.min, dim.max, self.examples[dim])
            shape[axis] = self.sizes[dim]
        return shape


class _DynamicShapes:
    """What a user gave as `dynamic_shapes`: an entry for each argument, by position or by name."""

    def __init__(self, function: Callable[..., Any], given: Any) -> None:
        if not isinstance(given, tuple | list | dict):
            raise TypeError("dynamic_shapes must be a tuple with an entry for each argument")
        by_name: dict[str, Dim] = {}
        for dim in _dims_in(given):
            if by_name.setdefault(dim.name, dim) != dim:
                raise ValueError(f"{by_name[dim.name]} and {dim} have one name")
        try:
            parameters = list(_inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.optional = {p.name for p in parameters if p.default is not p.empty}
        self.count = None if isinstance(given, dict) else len(given)
        self.entries: list[tuple[int | None, str, Any]] = []  # Position, name and axes.
        for key, spec in _entries(given):
            if isinstance(key, str):
                self.entries.append((names.index(key) if key in names else None, key, spec))
            elif self.count is None:
                raise TypeError(
                    f"dynamic_shapes needs an entry for each argument: write ({given},)"
                )
            else:
                self.entries.append(
                    (key, names[key] if key < len(names) else f"argument {key}", spec)
                )

    def axes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _DynamicAxes:
        """Raises SizeError if the arguments do not fit."""
        if self.count is not None and len(args) > self.count:
            raise TypeError(f"dynamic_shapes has {self.count} entries for {len(args)} arguments")
        found = _DynamicAxes()
        for position, name, spec in self.entries:
            if position is not None and position < len(args):
                found.add(args[position], spec, name)
            elif name in kwargs:
                found.add(kwargs[name], spec, name)
            elif spec and name not in self.optional:
                raise TypeError(f"dynamic_shapes has an entry for {name}, which is not given")
        return found
