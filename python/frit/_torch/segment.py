"""Runs a piece of a PyTorch graph, and decides which compiled function serves each call.

Planning a network takes longer than generating a token with it does. So in inference, a size that
PyTorch has seen to change is a dynamic size of frit's, bounded by the next power of two. The choice
depends on the sizes alone, so that the same call always gives the same bits.
"""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Container, Iterator, Sequence
from typing import Any

import torch
from torch.fx import Node

import frit

from .. import _C
from . import report, translate
from .function import Call, Function, Piece, has_gaps
from .mapped import move_out_of_files
from .translate import formula_of, memory_order, value_of
from .weights import Weight, watched

_MOST_CALLS = 256  # That a segment remembers. The one that has gone unused the longest goes first.
_MOST_REPLACEMENTS = 3  # After that many, weights are taken to be as fleeting as any input.
_MOST_EXACT = 8  # There are so few sizes up to this that each gets a function of its own.
_LEAST_BOUND = 64
_NOT_THE_SIZES = frit.CompilerError, frit.DeviceError, MemoryError
_WRITE = torch.ops.aten.copy_.default
_drawing = threading.Lock()

Weights = dict[int, Weight | None]  # By the position of the argument.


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


def _is_misaligned(value: Any) -> bool:
    is_tensor = isinstance(value, torch.Tensor)
    return is_tensor and bool(torch._C._data_address(value) % value.element_size())


def _copy_of(tensor: Any) -> Any:
    """With the same strides."""
    memory = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())


def _bound_for(size: int) -> int | None:
    is_round = size <= _MOST_EXACT or size.bit_count() == 1
    return None if is_round else max(1 << size.bit_length(), _LEAST_BOUND)


def _sizes_in(value: Any) -> Sequence[Any]:
    return value.shape if isinstance(value, torch.Tensor) else (value,)


def _evaluated(expected: Any, known: dict[Any, int]) -> Any:
    """A shape or a size. It raises TypeError if `known` does not decide it."""
    if isinstance(expected, torch.Tensor):
        return [_evaluated(size, known) for size in expected.shape]
    formula = formula_of(expected)
    if formula is not None and formula not in known:
        known[formula] = int(formula.xreplace(known))
    return operator.index(expected) if formula is None else known[formula]


class Segment:
    def __init__(self, piece: Piece, weights: Container[Node] | None) -> None:
        """`weights` is None in training."""
        self.piece, self.is_inference = piece, weights is not None
        self.draws = any(map(translate.draws, piece.steps))
        self.conjugated = {i for i, x in enumerate(piece.inputs) if translate.is_conjugated(x)}
        self.weights = [
            i
            for i, x in enumerate(piece.inputs)
            if x in (weights or ()) and i not in self.conjugated
        ]
        # The keys of both end with the weights.
        self.calls: dict[Any, Call | None] = {}  # The latest to be used comes last.
        self.bounded: dict[Any, list[Function] | None] = {}  # None where frit has refused.
        self.first_layouts: Any = None
        self.has_many_sizes = False
        self.replacements = 0  # How often a function has lost its weights.

    def run(self, *arguments: Any) -> list[Any]:
        if self.conjugated:
            arguments = tuple(
                x.resolve_conj() if i in self.conjugated else x for i, x in enumerate(arguments)
            )
        layouts = [
            (x.shape, x.stride(), x.dtype) if isinstance(x, torch.Tensor) else repr(x)
            for x in arguments
        ]
        weights = {i: watched(arguments[i], layouts[i]) for i in self.weights}
        key = *layouts, *weights.values()
        try:
            call = self.calls.pop(key)
        except KeyError:
            unwatched = [i for i, weight in weights.items() if not weight]
            move_out_of_files(arguments[i] for i in unwatched)
            if any(watched(arguments[i], layouts[i]) for i in unwatched):
                return self.run(*arguments)
            self.first_layouts = self.first_layouts or layouts
            self.has_many_sizes |= layouts != self.first_layouts
            call = self._new_call(arguments, weights)
        self.calls[key] = call
        if call is None:
            return self._run_in_pytorch(arguments)
        try:
            return self._make(call, arguments)
        except frit.Error:
            if not any(map(_is_misaligned, arguments)):
                raise
        return self._make_on_aligned_copies(call, arguments)

    def _make(self, call: Call, arguments: Sequence[Any]) -> list[Any]:
        if not self.draws:
            return call(arguments)
        with _seeded_by_torch():
            return call(arguments)

    def _make_on_aligned_copies(self, call: Call, arguments: Sequence[Any]) -> list[Any]:
        """A safetensors file with an unpadded header, such as GPT-2's, puts floats at odd bytes."""
        copies = [_copy_of(x) if _is_misaligned(x) else x for x in arguments]
        results = self._make(call, copies)
        written = {node.args[0] for node in self.piece.steps if node.target is _WRITE}
        for node, given, copy in zip(self.piece.inputs, arguments, copies, strict=True):
            if node in written and copy is not given:
                given.data.copy_(copy)
        return results

    def _new_call(self, arguments: Sequence[Any], weights: Weights) -> Call | None:
        for table in self.calls, self.bounded:
            for key in list(table)[: 1 - _MOST_CALLS]:
                table.pop(key, None)
        for weight in filter(None, weights.values()):
            weight.users.add(self)
        if self.is_inference and (call := self._bounded_call(arguments, weights)):
            return call
        try:
            function = Function(self.piece, arguments, weights, (), self.has_many_sizes)
        except _NOT_THE_SIZES:
            raise
        except frit.Error as error:  # The trial passed, so it is these sizes that frit refuses.
            last = next(reversed(self.piece.steps))
            report.add(f"the graph that ends in {last.target}", str(error))
            return None
        return Call(function, arguments, function.results)

    def _bounded_call(self, arguments: Sequence[Any], weights: Weights) -> Call | None:
        known: dict[Any, int] = {}  # By formula.
        bounds: dict[Any, int] = {}
        pairs = list(zip(map(value_of, self.piece.inputs), arguments, strict=True))
        for expected, given in pairs:
            for symbol, size in zip(_sizes_in(expected), _sizes_in(given), strict=True):
                if (formula := formula_of(symbol)) is not None:
                    known[formula] = size
                    if isinstance(given, torch.Tensor) and (bound := _bound_for(size)):
                        bounds[formula] = bound
        if not bounds:
            return None
        kinds = [self._kind(*pair, bounds) for pair in pairs]
        key = *kinds, *weights.values()
        functions = self.bounded.setdefault(key, [])
        if functions is None or None in kinds:
            return None
        sizes = [known[formula] for formula in bounds]
        try:
            results = [_evaluated(value_of(node), known) for node in self.piece.outputs]
            function = next((f for f in functions if _C.function_accepts(f.compiled, sizes)), None)
            if not function:
                ranges = list(zip(bounds, bounds.values(), sizes, strict=True))
                function = Function(self.piece, arguments, weights, ranges, is_general=False)
                functions.append(function)
        except _NOT_THE_SIZES:
            raise
        except (frit.Error, TypeError):  # Something needs a plain number.
            self.bounded[key] = None
            return None
        return Call(function, arguments, results)

    @staticmethod
    def _kind(expected: Any, given: Any, bounds: dict[Any, int]) -> Any:
        """What is the same in every call of one bounded function. None rules such a one out."""
        formulas = [formula_of(symbol) for symbol in _sizes_in(expected)]
        sizes = zip(formulas, _sizes_in(given), strict=True)
        shape = tuple(bounds.get(formula) or repr(size) for formula, size in sizes)
        if not isinstance(given, torch.Tensor):
            return shape
        strides = given.stride()
        if has_gaps(given):
            return None if bounds.keys() & formulas else (shape, given.dtype, strides)
        return shape, given.dtype, tuple(memory_order(strides)), tuple(map(bool, strides))

    def forget(self, weight: Weight) -> None:
        """Drops the functions that read a weight that is gone, with all that they have prepared."""
        tables: list[dict[Any, Any]] = [self.calls, self.bounded]
        stale = [(table, key) for table in tables for key in list(table) if weight in key]
        for table, key in stale:
            table.pop(key, None)
        self.replacements += bool(stale)
        if self.replacements > _MOST_REPLACEMENTS:
            self.weights = []

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(self.piece.inputs, arguments, strict=True))
        for node in self.piece.steps:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)
        return [values[node] for node in self.piece.outputs]
