"""A loaded model: the names of its inputs, outputs and weights around the C library's call."""

from __future__ import annotations

import collections
import inspect
import itertools
import keyword
import os
import re
import typing

from .. import _C, _create, _types
from .._tracing.foreign import Unwatched

if typing.TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

    from .._hints import Path
    from .._tensor import Tensor


class Port(typing.NamedTuple):
    """An input or an output, as the file declares it. What the file does not say is None.

    `element` is ONNX's name for the type, and `dtype` is what holds it. Each size in `shape` is a
    number, a name or None.
    """

    name: str
    element: str | None
    dtype: _types.dtype | None
    shape: tuple[int | str | None, ...] | None
    is_sequence: bool
    is_optional: bool


def _port(name: str, element: str | None, code: int, *rest: Any) -> Port:
    return Port(name, element, _types._DTYPES[code] if element else None, *rest)


def _identifiers(names: Iterable[str]) -> list[str]:
    """Distinct ones, such as input_1 for "input.1"."""
    made: dict[str, None] = {}
    for name in names:
        name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        name = name if name.isidentifier() and not keyword.iskeyword(name) else f"x_{name}"
        made[f"{name}_{len(made)}" if name in made else name] = None
    return list(made)


def _as_tensor(value: Any, port: Port, device: _types.device) -> Any:
    if isinstance(value, _C.TensorBase):
        return value
    return _create.tensor(
        value, dtype=None if hasattr(value, "dtype") else port.dtype, device=device
    )


class _File(Unwatched):
    """All of a model that never changes."""

    def __init__(self, handle: object, inputs: Any, outputs: Any, weights: Iterable[str]) -> None:
        self.handle, self.inputs, self.weight_names = handle, inputs, tuple(weights)
        self.device = _create.empty(0).device
        self.parameters = _identifiers(port.name for port in inputs)
        self.positions = {name: i for i, name in enumerate(self.parameters)}
        self.positions |= {port.name: i for i, port in enumerate(inputs)}
        fields = _identifiers(port.name for port in outputs)
        named = len(set(fields)) == len(outputs)
        make: Any = collections.namedtuple
        self.result = make("Outputs", fields)._make if named else tuple

    def arranged(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        names = [port.name for port in self.inputs]
        if len(args) > len(names):
            raise TypeError(f"the model takes the inputs {names}, but is given {len(args)}")
        values = [*args, *[None] * (len(names) - len(args))]
        for name, value in kwargs.items():
            if name not in self.positions:
                raise TypeError(f"the model has no input {name!r}: it takes {names}")
            if values[self.positions[name]] is not None:
                raise TypeError(f"the input {name!r} is given twice")
            values[self.positions[name]] = value
        for i, (port, value) in enumerate(zip(self.inputs, values, strict=True)):
            if value is None and not port.is_optional:
                raise TypeError(f"the input {port.name!r} is missing: the model takes {names}")
            if value is not None and port.is_sequence:
                values[i] = tuple(_as_tensor(each, port, self.device) for each in value)
            elif value is not None:
                values[i] = _as_tensor(value, port, self.device)
        return tuple(values)

    def listed(self, weights: Mapping[str, Tensor]) -> tuple[Tensor | None, ...]:
        listed = tuple(map(weights.get, self.weight_names))
        if len(weights) != sum(weight is not None for weight in listed):
            unknown = next(
                name for name in weights if name not in self.weight_names or weights[name] is None
            )
            raise KeyError(f"the model has no weight {unknown!r}")
        return listed

    def call(self, weights: Mapping[str, Tensor], args: Any, kwargs: Any) -> tuple[Any, ...]:
        outputs = _C.onnx_call(self.handle, self.arranged(args, kwargs), self.listed(weights))
        return tuple(list(each) if type(each) is tuple else each for each in outputs)

    def shaped(self, outputs: tuple[Any, ...]) -> Any:
        return outputs[0] if len(outputs) == 1 else self.result(outputs)


class Model:
    """A model from `load`. Call it with its inputs, by position or by name.

    An input is a tensor, or an array or list to be made one. The result is a tensor, or a named
    tuple if there are several. A sequence is a list of tensors.

    `inputs` and `outputs` are tuples of `Port`. `weights` is a dict of the tensors that each call
    uses: make them variables to fine-tune the model. `operators` counts the nodes of each kind.
    """

    def __init__(self, handle: object, name: str) -> None:
        inputs, outputs, weights, operators, self.opset = _C.onnx_describe(handle)
        self.inputs = tuple(_port(*fields) for fields in inputs)
        self.outputs = tuple(_port(*fields) for fields in outputs)
        self.weights: dict[str, Tensor] = dict(weights)
        self.operators: dict[str, int] = dict(operators)
        self._file = _File(handle, self.inputs, self.outputs, self.weights)
        self.__name__ = _identifiers([name])[0]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name, kind) for name in self._file.parameters]
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._file.shaped(self._file.call(self.weights, args, kwargs))

    def apply(self, weights: Mapping[str, Tensor], /, *args: Any, **kwargs: Any) -> Any:
        """A call with `weights` in place of those of the same names, as `func.grad` needs."""
        return self._file.shaped(self._file.call({**self.weights, **weights}, args, kwargs))

    def bounded(self, max_size: int | None = None) -> Callable[..., dict[str, Tensor]]:
        """The model as a function to export, if it has sizes that depend on the data.

        The function gives a dict of the outputs. One with such a size is filled up with zeros to
        its bound, and "NAME_shape" has its true shape. No such size may be over `max_size`, which
        is needed only for one that has no bound of its own, such as the length of a Range.
        """
        if max_size is not None and max_size < 1:
            raise ValueError(f"max_size must be positive, not {max_size}")

        def function(*args: Any, **kwargs: Any) -> dict[str, Tensor]:
            file = self._file
            results: dict[str, Tensor] = {}
            given = file.arranged(args, kwargs), file.listed(self.weights), max_size or 0
            for port, y, shape in zip(
                self.outputs, *_C.onnx_call(file.handle, *given), strict=True
            ):
                results |= {port.name: y} | ({} if shape is None else {f"{port.name}_shape": shape})
            return results

        function.__name__, vars(function)["__signature__"] = self.__name__, self.__signature__
        return function

    def __repr__(self) -> str:
        sides = (", ".join(port.name for port in ports) for ports in (self.inputs, self.outputs))
        return "<ONNX model {}({}) -> {}>".format(self.__name__, *sides)


def load(source: Path | bytes | Any, *, directory: Path | None = None) -> Model:
    """Reads a model from a path, from the bytes of a file, or from an `onnx.ModelProto`.

    Its weights go to the default device. For a model that has no path, `directory` says where its
    external data is.
    """
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        if "\0" in os.fsdecode(path):
            raise ValueError("the path has a null character")
        name = os.path.splitext(os.path.basename(os.fsdecode(path)))[0]
        return Model(_C.onnx_load(os.fsencode(path), None), name)
    if not isinstance(source, bytes | bytearray | memoryview) and not hasattr(
        source, "SerializeToString"
    ):
        raise TypeError(f"expected a path, bytes or a ModelProto, not {type(source).__name__}")
    data = source.SerializeToString() if hasattr(source, "SerializeToString") else bytes(source)
    return Model(_C.onnx_load(None if directory is None else os.fsencode(directory), data), "model")


def supported_operators() -> list[str]:
    """The names of the operators that a model may use."""
    return sorted(itertools.takewhile(bool, map(_C.onnx_supported_operator, itertools.count())))
