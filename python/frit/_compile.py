"""Python functions as compiled functions, and as exported source."""

from __future__ import annotations

import contextlib as _contextlib
import functools as _functools
import inspect as _inspect
import typing as _typing

from . import _C, _runtime, _tree

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterator
    from typing import Any

    from ._hints import Path

_Arguments = _typing.ParamSpec("_Arguments")
_Result = _typing.TypeVar("_Result")

_MOST_TRACES = 256  # Of one function. The oldest goes first.


def _is_tensor(leaf: Any) -> bool:
    return isinstance(leaf, _C.TensorBase)


def _tensors_of(leaves: list[Any]) -> tuple[Any, ...]:
    return tuple(filter(_is_tensor, leaves))


def _named(tree: Any) -> list[tuple[str | None, Any]]:
    """The tensors in order, each with the key that it has in a dict or named tuple, if any."""
    tree = tree._asdict() if hasattr(tree, "_asdict") else tree
    items = tree.items() if isinstance(tree, dict) else [(None, tree)]
    return [
        (key if leaf is item and isinstance(key, str) else None, leaf)
        for key, item in items
        for leaf in _tensors_of(_tree.flatten(item)[0])
    ]


def _by_parameter(function: Callable[..., Any], args: tuple[Any, ...]) -> dict[Any, Any]:
    """The arguments under their parameters' names, which explanations and exports show."""
    try:
        return _inspect.signature(function).bind_partial(*args).arguments
    except (TypeError, ValueError):
        return {None: args}


def _constant(leaf: Any) -> Hashable:
    """An argument that becomes part of the function, so it must be one that cannot change."""
    if not isinstance(leaf, _typing.Hashable):
        kind = type(leaf).__name__
        raise TypeError(f"expected a tensor or a constant, not {kind}: convert it with frit.tensor")
    return leaf


def _stand_in(leaf: Any) -> Any:
    return _C.input(leaf) if _is_tensor(leaf) else _constant(leaf)


@_contextlib.contextmanager
def _tracing() -> Iterator[None]:
    scope = _C.trace_begin()
    try:
        yield
    finally:
        _C.scope_end(scope)


class _Trace:
    """A function compiled for one signature, and the way from its flat outputs to its result."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        with _tracing():
            stand_ins = _tree.map_leaves(_stand_in, arguments)
            inputs = _named(_by_parameter(function, stand_ins[0])) + _named(stand_ins[1])
            result = function(*stand_ins[0], **stand_ins[1])
            outputs = _named(result)
            self.compiled = _C.compile(inputs, outputs)
        leaves, self.structure = _tree.flatten(result)
        self.count = len(outputs)
        self.keeps_history = True  # Until a call shows otherwise.
        # Results that are not tensors are those of the trace on every call.
        self.constants = {i: leaf for i, leaf in enumerate(leaves) if not _is_tensor(leaf)}
        self.flat_tuple = self.structure == (tuple, None, (None,) * self.count)

    def run(self, tensors: tuple[Any, ...]) -> Any:
        outputs = _C.call(self.compiled, tensors, self.count)
        if self.keeps_history:  # Then C records the call instead of running it.
            self.keeps_history = _C.is_tracing() or any(map(_C.requires_grad, outputs))
            if not _C.is_tracing():
                _C.realize_all(outputs)
        if not self.constants:
            if self.structure is None:
                return outputs[0]
            if self.flat_tuple:
                return outputs
        leaves = list(outputs)
        for position, constant in self.constants.items():
            leaves.insert(position, constant)
        return _tree.unflatten(self.structure, leaves)


def _frozen(leaf: Any) -> tuple[type, Hashable]:
    """A key for an argument that is not a tensor, which tells 1 from 1.0 and 0.0 from -0.0."""
    return type(leaf), leaf.hex() if isinstance(leaf, float) else _constant(leaf)


def compile(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Traces `function` once for each signature, and then runs its kernels without running it.

    A signature is the shape, dtype, device and `requires_grad` of each tensor argument, the value
    of each other one, and the grad mode. Tensors that the function captures are read, and updated,
    on each call. Results are realized.
    """
    traces: dict[Hashable, _Trace] = {}

    @_functools.wraps(function)
    def compiled(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        tensors: tuple[Any, ...] = args
        key = None if kwargs else _C.signature(tensors)
        if key is None:
            leaves, structure = _tree.flatten((args, kwargs))
            tensors = _tensors_of(leaves)
            others = tuple(None if _is_tensor(leaf) else _frozen(leaf) for leaf in leaves)
            key = _C.signature(tensors), structure, others
        trace = traces.get(key)
        if trace is None:
            if _C.is_tracing():  # What it captures may exist only in the outer trace.
                return function(*args, **kwargs)
            trace = traces[key] = _Trace(function, (args, kwargs))
            for oldest in list(traces)[:-_MOST_TRACES]:
                traces.pop(oldest, None)
        return trace.run(tensors)

    return compiled


def explain_function(
    function: Callable[..., Any], *example_inputs: Any, format: _runtime._Format = "text"
) -> str:
    """`explain` for the kernels that `compile(function)` runs on such inputs."""
    trace = _Trace(function, (example_inputs, {}))
    return _C.function_explain(trace.compiled, _runtime._format_code(format))


def export(
    function: Callable[..., Any],
    example_inputs: Any,
    *,
    name: str | None = None,
    directory: Path = ".",
    target: str | None = None,
    threads: int = 0,
    batch: bool = False,
    batch_block: int = 0,
) -> None:
    """Writes `function(*example_inputs)` to NAME.h and NAME.c, as source that needs no library.

    A dict of examples is passed as keywords. The entry point takes the tensor arguments, then the
    results, then a workspace. `name` is the function's own by default. The other options are those
    of frit/export.h.
    """
    if name is None and not hasattr(function, "__name__"):
        raise TypeError("the function has no name of its own: give one with name=")
    if isinstance(example_inputs, dict):
        trace = _Trace(function, ((), example_inputs))
    else:
        listed = isinstance(example_inputs, tuple | list)
        trace = _Trace(function, (tuple(example_inputs) if listed else (example_inputs,), {}))
    name = function.__name__ if name is None else name
    _C.export(trace.compiled, name, directory, target, threads, batch, batch_block)
