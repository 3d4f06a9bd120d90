"""A piece of a PyTorch graph as a compiled function, and a call of that on PyTorch's own memory.

frit's arguments are row-major, so the function takes each tensor with its axes in the order of its
memory, and permutes them itself. Weights are captured instead, so that frit prepares them once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

import frit

from .. import _C
from .._tracing.trace import tracing
from . import translate
from .translate import DTYPES, Step, examples, memory_order, unpermuted, value_of
from .weights import Weight

_address = torch.Tensor.data_ptr


@dataclass
class Piece:
    steps: dict[Node, Step]
    inputs: list[Node]
    outputs: list[Node]
    device: Any


def new_input(shape: Sequence[int], dtype: frit.dtype) -> Any:
    return _C.input(frit.empty(shape, dtype=dtype))


def _unexpanded(shape: Sequence[Any], strides: Sequence[int]) -> list[Any]:
    return [n if step else min(n, 1) for n, step in zip(shape, strides, strict=True)]


def has_gaps(tensor: Any) -> bool:
    strides = tensor.stride()
    return not translate.is_dense(_unexpanded(tensor.shape, strides), strides)


def _memory_shape(tensor: Any, shape: Sequence[Any]) -> list[Any]:
    """That of the input that is the tensor's memory. `shape` is the tensor's, or stands for it."""
    strides = tensor.stride()
    if has_gaps(tensor):
        return [sum((n - 1) * step for n, step in zip(shape, strides, strict=True)) + 1]
    stored = _unexpanded(shape, strides)
    return [stored[axis] for axis in memory_order(strides)]


def _view_of(memory: Any, tensor: Any, shape: Sequence[Any]) -> Any:
    if has_gaps(tensor):
        return memory.as_strided(shape, tensor.stride(), 0)
    return unpermuted(memory, memory_order(tensor.stride())).expand(shape)


def _order_of(result: Node) -> list[int]:
    return result.meta.get("memory_order") or memory_order(examples(value_of(result).stride()))


class Function:
    """`bounds` has the formula, bound and present value of each size that may differ in a call."""

    def __init__(
        self,
        piece: Piece,
        arguments: Sequence[Any],
        weights: dict[int, Weight | None],
        bounds: Sequence[tuple[Any, int, int]],
        is_general: bool,
    ) -> None:
        self.piece = piece
        self.passed: list[int] = []  # The positions of the arguments that are its inputs.
        values, inputs = {}, []
        with translate.device_of(piece.device), frit.no_grad(), tracing():
            sizes = {f: _C.size_new(f"size{i}", 2, *rest) for i, (f, *rest) in enumerate(bounds)}

            def stand_in(expected: Any, given: Any) -> Any:
                return sizes.get(translate.formula_of(expected), given)

            for i, (node, given) in enumerate(zip(piece.inputs, arguments, strict=True)):
                if weight := weights.get(i):
                    values[node.name] = _view_of(weight.memory, given, given.shape)
                elif isinstance(given, torch.Tensor):
                    shape = list(map(stand_in, value_of(node).shape, given.shape))
                    memory = new_input(_memory_shape(given, shape), DTYPES[given.dtype])
                    values[node.name] = _view_of(memory, given, shape)
                    inputs.append((node.name, memory))
                    self.passed.append(i)
                else:
                    values[node.name] = stand_in(value_of(node), given)
            for step in piece.steps.values():
                step.take(values)
            results = [values[node.name] for node in piece.outputs]
            outputs = [
                (node.name, result.permute(_order_of(node)))
                for node, result in zip(piece.outputs, results, strict=True)
                if isinstance(value_of(node), torch.Tensor)
            ]
            self.compiled = (_C.compile_general if is_general else _C.compile)(inputs, outputs)
            # The shape of each tensor and the value of each number, unless they may differ.
            self.results = [x.shape if frit.is_tensor(x) else x for x in results if not bounds]


def _strides_for(shape: Sequence[int], result: Node) -> list[int]:
    expected = value_of(result)
    strides = examples(expected.stride())
    is_as_traced = list(shape) == examples(expected.shape) and "memory_order" not in result.meta
    if is_as_traced and translate.is_dense(shape, strides):
        return strides  # Those of axes of size 1 too, by which PyTorch guesses a memory format.
    return translate.dense_strides(shape, _order_of(result))


class Call:
    """All that is the same in the calls of a function with one set of sizes and strides."""

    def __init__(self, function: Function, arguments: Sequence[Any], results: list[Any]) -> None:
        self.compiled, self.passed = function.compiled, function.passed
        self.device = function.piece.device
        self.layouts: list[tuple[Any, ...]] = []  # Of the results that are tensors.
        self.numbers: list[tuple[int, Any]] = []  # The others, by position.
        tensors = [arguments[i] for i in self.passed]
        types = [(_memory_shape(x, x.shape), x.dtype) for x in tensors]
        for i, (node, result) in enumerate(zip(function.piece.outputs, results, strict=True)):
            if isinstance(value_of(node), torch.Tensor):
                self.layouts.append((result, _strides_for(result, node), value_of(node).dtype))
                types.append(([result[axis] for axis in _order_of(node)], value_of(node).dtype))
            else:
                self.numbers.append((i, result))
        with translate.device_of(self.device):
            self.models = tuple(frit.empty(shape, dtype=DTYPES[dtype]) for shape, dtype in types)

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
