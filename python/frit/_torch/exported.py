"""A module that `torch.export` has traced, as a function of frit's tensors.

Each call replays the graph's operations, so a transform sees them as it would any function's.
"""

from __future__ import annotations

import dataclasses
import inspect
import operator
from collections.abc import Mapping
from typing import Any
from unittest import mock

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils import _pytree

import frit

from .. import _tree
from .._tracing.foreign import Unwatched
from . import translate
from .control import steps_of
from .translate import value_of


def _to_frit(leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    return frit.from_dlpack(leaf.detach().clone(memory_format=torch.contiguous_format)).seal()


def _to_torch(leaf: Any) -> Any:
    if frit.is_tensor(leaf):
        return torch.from_dlpack(leaf.detach().clone())
    if isinstance(leaf, frit.Dim):
        return torch.export.Dim(leaf.name, min=leaf.min, max=leaf.max)
    return leaf


def _plain(tree: Any) -> Any:
    """A model's own classes of results become dicts and tuples, which frit's transforms know."""
    if isinstance(tree, Mapping):
        return {key: _plain(item) for key, item in tree.items()}
    if dataclasses.is_dataclass(tree):
        return _plain({key: item for key, item in vars(tree).items() if item is not None})
    if isinstance(tree, tuple | list):
        items = [_plain(item) for item in tree]
        kind: Any = type(tree)
        return kind(*items) if hasattr(tree, "_fields") else items if kind is list else tuple(items)
    leaves = _pytree.tree_leaves(tree)
    return tree if len(leaves) == 1 and leaves[0] is tree else tuple(leaves)


class _Argument:
    """What the graph assumes of one input."""

    def __init__(self, node: Node, ranges: dict[Any, Any]) -> None:
        self.name, value = node.name, value_of(node)
        self.is_tensor = isinstance(value, torch.Tensor)
        self.is_constant = not self.is_tensor and not isinstance(value, translate.SYMBOLS)
        self.constant = value if self.is_constant else None
        self.dtype = translate.DTYPES.get(value.dtype) if self.is_tensor else None
        self.sizes: list[tuple[str, int, int]] = []  # A formula, and its bounds.
        for size in value.shape if self.is_tensor else ():
            bounds = ranges.get(size.node.expr) if isinstance(size, torch.SymInt) else None
            if bounds is None:
                self.sizes.append((str(size), *(translate.example(size),) * 2))
            else:  # PyTorch traces with sizes of 2 or more, and lets the graph serve smaller ones.
                low = int(bounds.lower) if bounds.lower > 2 else 0
                self.sizes.append((str(size), low, int(min(bounds.upper, 2**32))))

    def check(self, given: Any, known: dict[str, Any]) -> None:
        if not self.is_tensor:
            if self.is_constant and (frit.is_tensor(given) or given != self.constant):
                raise ValueError(f"the module was converted for {self.name}={self.constant!r}")
            return
        if not frit.is_tensor(given) or given.dtype is not self.dtype:
            found = given.dtype if frit.is_tensor(given) else type(given)
            raise TypeError(f"{self.name} must be a frit tensor of {self.dtype}, not {found}")
        if given.ndim != len(self.sizes):
            raise frit.SizeError(f"{self.name} must have {len(self.sizes)} axes, not {given.ndim}")
        for axis, size in enumerate(given.shape):
            formula, low, high = self.sizes[axis]
            if not low <= size <= high:
                wanted = f"{low}: see dynamic_shapes" if low == high else f"from {low} to {high}"
            elif known.setdefault(formula, size) != size:
                wanted = f"{known[formula]}, as elsewhere"
            else:
                continue
            raise frit.SizeError(f"axis {axis} of {self.name} is {size}, but must be {wanted}")


class _Program(Unwatched):
    def __init__(self, exported: Any, examples: Any, names: dict[str, str]) -> None:
        graph, signature = exported.graph, exported.graph_signature
        self.steps = steps_of(graph)
        self.structure = _tree.flatten(examples)[1]
        self.arguments: list[_Argument] = []
        self.state: dict[str, str] = {}  # For a node, the name of a weight or a buffer.
        for node, spec in zip(
            graph.find_nodes(op="placeholder"), signature.input_specs, strict=True
        ):
            if spec.kind is InputKind.USER_INPUT:
                self.arguments.append(_Argument(node, exported.range_constraints))
            else:
                self.state[node.name] = names[spec.target]
        holders = {name: node for node, name in self.state.items()}
        self.writes: list[tuple[str, str]] = []  # Nodes: an input, and its new value.
        results = []
        for result, spec in zip(graph.output_node().args[0], signature.output_specs, strict=True):
            if spec.kind is OutputKind.USER_OUTPUT:
                results.append(translate.template(result))
            else:
                is_input = spec.kind is OutputKind.USER_INPUT_MUTATION
                holder = spec.target if is_input else holders[names[spec.target]]
                self.writes.append((holder, result.name))
        stand_ins = [torch.empty(0) for _ in results]  # Which the classes of results accept.
        tree = _plain(_pytree.tree_unflatten(stand_ins, exported.call_spec.out_spec))
        leaves, self.result_structure = _tree.flatten(tree)
        by_address = dict(zip(map(id, stand_ins), results, strict=True))
        self.results = [by_address.get(id(leaf), leaf) for leaf in leaves]

    def run(self, state: dict[str, Any], args: Any, kwargs: Any) -> Any:
        values = {node: state[name] for node, name in self.state.items()}
        known: dict[str, Any] = {}
        leaves = _tree.align("the arguments", (args, kwargs), self.structure)
        for argument, given in zip(self.arguments, leaves, strict=True):
            argument.check(given, known)
            values[argument.name] = given
        tensor = next(filter(frit.is_tensor, (*leaves, *state.values())), None)
        with frit.get_default_device() if tensor is None else tensor.device:
            for step in self.steps:
                step.take(values)
        for holder, value in [(values[a], values[b].clone()) for a, b in self.writes]:
            holder.copy_(value.detach())
        return _tree.unflatten(self.result_structure, translate.filled(self.results, values))


class TorchFunction:
    """What `frit.from_torch` gives. Call it as the module was called, with frit's tensors."""

    def __init__(self, module: Any, exported: Any, args: Any, kwargs: Any) -> None:
        self.weights: dict[str, frit.Tensor] = {}
        self.buffers: dict[str, frit.Tensor] = {}
        parameters = dict(module.named_parameters(remove_duplicate=False))
        tensors = exported.state_dict | exported.constants | parameters
        first: dict[int, str] = {}  # Tied weights are one, under the first of their names.
        names = {name: first.setdefault(id(x), name) for name, x in (parameters | tensors).items()}
        for name in first.values():
            (self.weights if name in parameters else self.buffers)[name] = _to_frit(tensors[name])
        self._program = _Program(exported, (args, kwargs), names)
        self.example_inputs = _tree.map_leaves(_to_frit, kwargs or args)
        self.__name__ = type(module).__name__
        self.__signature__ = inspect.signature(module.forward)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._program.run({**self.buffers, **self.weights}, args, kwargs)

    def with_weights(self, weights: Mapping[str, frit.Tensor], /, *args: Any, **kwargs: Any) -> Any:
        """A call with these in place of some or all of the function's own weights and buffers."""
        state = {**self.buffers, **self.weights}
        for name, weight in weights.items():
            if name not in state:
                raise KeyError(f"the module has no weight {name!r}")
            if weight.shape != state[name].shape:
                raise frit.SizeError(f"{name} must be {state[name].shape}, not {weight.shape}")
        return self._program.run({**state, **weights}, args, kwargs)


def convert(module: Any, example_inputs: Any, dynamic_shapes: Any) -> TorchFunction:
    examples = _tree.map_leaves(_to_torch, example_inputs)
    args, kwargs = (), examples
    if not isinstance(examples, dict):
        args, kwargs = tuple(examples) if isinstance(examples, tuple | list) else (examples,), {}
    shapes = _tree.map_leaves(_to_torch, dynamic_shapes)
    # PyTorch's division for a pool's size is a floor too, but would fix the remainder as traced.
    with mock.patch("torch._meta_registrations.div_rtn", operator.floordiv, create=True):
        # What PyTorch cannot prove of all sizes becomes a condition that each call checks.
        exported = torch.export.export(
            module,
            args,
            kwargs,
            dynamic_shapes=shapes,
            prefer_deferred_runtime_asserts_over_guards=True,
        ).run_decompositions(dict(translate.decompositions()))
    return TorchFunction(module, exported, args, kwargs)
