"""Runs a piece of a PyTorch graph as a compiled function, on the memory of PyTorch's tensors.

frit's arguments are row-major, so the function takes each tensor with its axes in the order of its
memory, and permutes them itself. There is a function for each set of sizes and strides.
Weights are captured instead of passed, so that frit prepares them once.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Container, Iterator, Sequence
from typing import Any

import torch
from torch.fx import Node

import frit

from .. import _C
from .._tracing.trace import tracing
from . import report, translate
from .translate import DTYPES, Step, dense_strides, examples, memory_order, value_of
from .weights import Weight, watched

_MOST_REPLACEMENTS = 3  # After that many, weights are taken to be as fleeting as any input.
_MOST_FUNCTIONS = 256  # Of one segment. The one that has gone unused the longest goes first.
_address = torch.Tensor.data_ptr
_drawing = threading.Lock()


def new_input(shape: Sequence[int], dtype: frit.dtype) -> Any:
    return _C.input(frit.empty(shape, dtype=dtype))


def _in_place(memory: Any, tensor: Any) -> Any:
    """Puts back the axes of a tensor that is in the order of its memory."""
    order = memory_order(tensor.stride())
    return memory.permute([order.index(axis) for axis in range(len(order))])


def _input_for(tensor: Any) -> tuple[Any, Any]:
    """An input that is the tensor's memory, and the view of it that is the tensor."""
    shape, strides, dtype = tensor.shape, tensor.stride(), DTYPES[tensor.dtype]
    stored = [n if step else min(n, 1) for n, step in zip(shape, strides, strict=True)]
    if not translate.is_dense(stored, strides):
        last = sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        span = new_input([last + 1], dtype)
        return span, span.as_strided(shape, strides, 0)
    memory = new_input([stored[axis] for axis in memory_order(strides)], dtype)
    return memory, _in_place(memory, tensor).expand(shape)


def _strides_for(shape: Sequence[int], expected: Any) -> list[int]:
    strides = examples(expected.stride())
    if list(shape) == examples(expected.shape) and translate.is_dense(shape, strides):
        return strides  # Those of axes of size 1 too, by which PyTorch guesses a memory format.
    return dense_strides(shape, memory_order(strides))


@contextlib.contextmanager
def _seeded_by_torch() -> Iterator[None]:
    """So that torch.manual_seed decides the draws, and frit's own are not disturbed."""
    seed = int(torch.randint(2**62, (), device="cpu"))
    with _drawing:
        state = frit.get_rng_state()
        frit.manual_seed(seed)
        try:
            yield
        finally:
            frit.set_rng_state(state)


class _Function:
    """A segment, compiled for arguments like these."""

    def __init__(
        self, segment: Segment, arguments: Sequence[Any], weights: dict[int, Weight | None]
    ) -> None:
        self.passed: list[int] = []  # The positions of the arguments that are its inputs.
        self.device = segment.device
        self.layouts: list[tuple[Any, ...]] = []  # Of the results that are tensors.
        self.numbers: list[tuple[int, Any]] = []  # The others, by position.
        values, inputs, outputs = {}, [], []
        with translate.device_of(self.device), frit.no_grad():
            with tracing():
                for i, (node, argument) in enumerate(zip(segment.inputs, arguments, strict=True)):
                    values[node.name] = argument
                    if weight := weights.get(i):
                        values[node.name] = _in_place(weight.memory, argument)
                    elif isinstance(argument, torch.Tensor):
                        self.passed.append(i)
                        memory, values[node.name] = _input_for(argument)
                        inputs.append((node.name, memory))
                for step in segment.steps.values():
                    step.take(values)
                for i, node in enumerate(segment.outputs):
                    result, expected = values[node.name], value_of(node)
                    if not frit.is_tensor(result):
                        self.numbers.append((i, result))
                        continue
                    strides = _strides_for(result.shape, expected)
                    self.layouts.append((result.shape, strides, expected.dtype))
                    outputs.append((node.name, result.permute(memory_order(strides))))
                compile = _C.compile_general if segment.has_many_sizes else _C.compile
                self.compiled = compile(inputs, outputs)
                types = [(x.shape, x.dtype) for _, x in inputs + outputs]
            self.models = tuple(frit.empty(shape, dtype=dtype) for shape, dtype in types)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        empty, device = torch.empty_strided, self.device
        results = [
            empty(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype in self.layouts
        ]
        addresses = (*[_address(arguments[i]) for i in self.passed], *map(_address, results))
        if device.type == "cuda":
            stream = torch.cuda.current_stream(device).cuda_stream
            _C.cuda_wait_for_stream(device.index, stream)
        _C.call_at(self.compiled, len(self.passed), self.models, addresses)
        if device.type == "cuda":
            _C.cuda_stream_wait(device.index, stream)
        for position, number in self.numbers:
            results.insert(position, number)
        return results


class Segment:
    def __init__(
        self,
        steps: dict[Node, Step],
        inputs: list[Node],
        outputs: list[Node],
        device: Any,
        weights: Container[Node],
    ) -> None:
        self.steps, self.inputs, self.outputs = steps, inputs, outputs
        self.device = device or torch.device("cpu")
        self.draws = any(map(translate.draws, steps))
        self.weights = [i for i, node in enumerate(inputs) if node in weights]
        self.functions: dict[Any, _Function | None] = {}  # The latest to be used comes last.
        self.first_layouts: Any = None
        self.has_many_sizes = False
        self.replacements = 0  # How often a function has lost its weights.

    def run(self, *arguments: Any) -> list[Any]:
        layouts = [
            (x.shape, x.stride(), x.dtype) if isinstance(x, torch.Tensor) else repr(x)
            for x in arguments
        ]
        weights = {i: watched(arguments[i], layouts[i]) for i in self.weights}
        key = *layouts, *weights.values()
        try:
            function = self.functions.pop(key)
        except KeyError:
            self.first_layouts = self.first_layouts or layouts
            self.has_many_sizes |= layouts != self.first_layouts
            function = self._compile(arguments, weights)
        self.functions[key] = function
        if function is None:
            return self._run_in_pytorch(arguments)
        if not self.draws:
            return function(arguments)
        with _seeded_by_torch():
            return function(arguments)

    def _compile(self, arguments: Any, weights: dict[int, Weight | None]) -> _Function | None:
        for key in list(self.functions)[: 1 - _MOST_FUNCTIONS]:
            self.functions.pop(key, None)
        for weight in filter(None, weights.values()):
            weight.users.add(self)
        try:
            return _Function(self, arguments, weights)
        except (frit.CompilerError, frit.DeviceError, MemoryError):
            raise
        except frit.Error as error:  # The trial passed, so it is these sizes that frit refuses.
            report.add(f"the graph that ends in {next(reversed(self.steps)).target}", str(error))
            return None

    def forget(self, weight: Weight) -> None:
        """Drops the functions that read a weight that is gone, with all that they have prepared."""
        stale = [key for key in list(self.functions) if weight in key]
        for key in stale:
            self.functions.pop(key, None)
        self.replacements += bool(stale)
        if self.replacements > _MOST_REPLACEMENTS:
            self.weights = []

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(self.inputs, arguments, strict=True))
        for node in self.steps:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)
        return [values[node] for node in self.outputs]
