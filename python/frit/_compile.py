"""Python functions as compiled functions, and as exported source."""

from __future__ import annotations

import functools as _functools
import inspect as _inspect
import typing as _typing

from . import _C, _dims, _runtime, _sparse, _tree
from . import autograd as _autograd
from ._tracing import cache as _cache
from ._tracing import trace as _trace
from ._tracing import walk as _walk

if _typing.TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._hints import Path

_Arguments = _typing.ParamSpec("_Arguments")
_Result = _typing.TypeVar("_Result")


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


def _dense_results(results: Any) -> list[tuple[str | None, Any]]:
    """The named results, with the parts of a sparse one in its place."""
    dense = []
    for name, tensor in _named(results):
        if not _C.layout_of(tensor):
            dense.append((name, tensor))
            continue
        dense += [(name and f"{name}_{role}", x) for role, x in _sparse._parts(tensor).items()]
    return dense


def _by_parameter(function: Callable[..., Any], args: tuple[Any, ...]) -> dict[Any, Any]:
    """The arguments under their parameters' names, which explanations and exports show."""
    try:
        return _inspect.signature(function).bind_partial(*args).arguments
    except (TypeError, ValueError):
        return {None: args}


def _inputs(function: Callable[..., Any], args: Any, kwargs: Any) -> list[tuple[str | None, Any]]:
    return _named(_by_parameter(function, args)) + _named(kwargs)


def _stand_in(axes: _dims._DynamicAxes, leaf: Any) -> Any:
    if _is_tensor(leaf):
        return _trace.new_input(leaf, axes.shape_of(leaf))[0]
    if not isinstance(leaf, _typing.Hashable):  # It becomes a part of the source.
        kind = type(leaf).__name__
        raise TypeError(f"expected a tensor or a constant, not {kind}: convert it with frit.tensor")
    return leaf


def _differentiable_stand_in(axes: _dims._DynamicAxes, leaf: Any) -> Any:
    given = _stand_in(axes, leaf)
    return _C.input(given) if _is_tensor(leaf) else given


def _freeze(
    function: Callable[..., Any], arguments: Any, dynamic_shapes: Any, stand_in: Any = _stand_in
) -> Any:
    """What `function` does in the present state, with named inputs and outputs."""
    axes = _dims._DynamicAxes()
    if dynamic_shapes is not None:
        axes = _dims._DynamicShapes(function, dynamic_shapes).axes(*arguments)
    with _trace.tracing():
        args, kwargs = _tree.map_leaves(_functools.partial(stand_in, axes), arguments)
        inputs = _inputs(function, args, kwargs)
        return _C.function_new(inputs, _dense_results(function(*args, **kwargs)))


def compile(
    function: Callable[_Arguments, _Result], *, dynamic_shapes: Any = None
) -> Callable[_Arguments, _Result]:
    """Gives what `function` would, but traces it once and then only runs its kernels.

    Each call checks the arguments and all that the trace read: variables, attributes, containers,
    `requires_grad` and `grad`. After a change the function is traced again. One that reads a
    tensor's value, changes Python's state or uses a state that cannot be checked runs uncompiled,
    and `explain` says why. A compiled call does not repeat a `print` of plain text.

    Floats among the arguments are parameters. A new value needs a new trace only if a comparison
    comes out differently, or if the function needs the number itself, as `math.sqrt` does.

    `dynamic_shapes` has an entry for each argument: None, or `{axis: Dim}` for the axes whose size
    may change. One trace then serves every size up to the bounds.
    """
    shapes = None if dynamic_shapes is None else _dims._DynamicShapes(function, dynamic_shapes)
    cache = _cache.Cache(function, shapes)

    @_functools.wraps(function)
    def compiled(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if _C.is_tracing() or _C.is_in_body():  # It becomes a part of the outer function.
            return function(*args, **kwargs)
        return cache.call(args, kwargs)

    vars(compiled)["_traces"] = cache
    return compiled


def _describe(obstacle: str | None, compiled: Any, format: _runtime._Format) -> str:
    code = _runtime._format_code(format)
    if obstacle is None:
        return _C.function_explain(compiled, code)
    line = " ".join(f"The function runs uncompiled: {obstacle}".split()).rstrip("\\")
    return {"text": "{}\n", "source": "// {}\n", "dot": "// {}\ndigraph {{}}\n"}[format].format(
        line
    )


def _explain_compiled(function: Any, format: _runtime._Format) -> str:
    cache = getattr(function, "_traces", None)
    if not isinstance(cache, _cache.Cache):
        raise TypeError("expected a tensor or a compiled function: see explain_function for others")
    if not cache.trace_count:
        raise ValueError("the function has not been called yet: see explain_function")
    kernels = _describe(cache.obstacle, cache.traces[0].compiled if cache.traces else None, format)
    return "\n".join((*cache.history, kernels)) if format == "text" else kernels


def explain_function(
    function: Callable[..., Any], *example_inputs: Any, format: _runtime._Format = "text"
) -> str:
    """The kernels that `compile(function)` runs on such inputs, or why it runs uncompiled."""
    trace = _trace.make_trace(function, example_inputs, {}, _walk.Routes())
    return _describe(trace.obstacle.reason if trace.obstacle else None, trace.compiled, format)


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
    plain_weights: bool = False,
    dynamic_shapes: Any = None,
    main: bool = False,
    casadi: bool = False,
) -> None:
    """Writes `function(*example_inputs)` to NAME.h and NAME.c, as source that needs no library.

    A dict of examples is passed as keywords. The entry point takes the tensor arguments, then the
    results, then a workspace. `name` is the function's own by default. The other options are those
    of frit/export.h. `main` adds a program that runs the function on .npy files, and checks it on
    the examples. `casadi` writes the functions that `casadi.external` loads instead.

    `dynamic_shapes` is as in `compile`. The entry point then starts with an `int64_t` for each Dim,
    in the order in which the arguments' axes first use them.
    """
    if name is None and not hasattr(function, "__name__"):
        raise TypeError("the function has no name of its own: give one with name=")
    args, kwargs = (), example_inputs
    if not isinstance(example_inputs, dict):
        listed = isinstance(example_inputs, tuple | list)
        args, kwargs = tuple(example_inputs) if listed else (example_inputs,), {}
    stand_in = _differentiable_stand_in if casadi else _stand_in
    with _autograd.set_grad_enabled(casadi or _C.is_grad_enabled()):
        compiled = _freeze(function, (args, kwargs), dynamic_shapes, stand_in)
    examples = [tensor for _, tensor in _inputs(function, args, kwargs)] if main else None
    name = function.__name__ if name is None else name
    options = target, threads, batch, batch_block, examples, plain_weights, casadi
    _C.export(compiled, name, directory, *options)
