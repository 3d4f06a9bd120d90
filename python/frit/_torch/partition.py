"""Cuts a graph into the segments that frit runs, and what is left for PyTorch between them.

A view belongs to neither side. Whoever needs one makes it from its base, so nothing is copied for
it, and a result that is a view in PyTorch's eager mode is one here too.
"""

from __future__ import annotations

import operator
from collections.abc import Container
from typing import Any

import torch
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

import frit

from .._tracing.trace import tracing
from . import report, translate
from .function import Piece, new_input
from .segment import Segment
from .translate import Step, examples, tensors_in, value_of

aten = torch.ops.aten


def is_view(node: Node) -> bool:
    target = node.args[0].target if node.target is operator.getitem else node.target
    return target is aten._unsafe_view.default or getattr(target, "is_view", False)


def _device(node: Node) -> Any:
    """Where its tensors are, or None if it has none."""
    nodes = node, *node.all_input_nodes
    devices = {tensor.device for each in nodes for tensor in tensors_in(value_of(each))}
    if len(devices) > 1:
        raise NotImplementedError("its tensors are on several devices")
    return devices.pop() if devices else None


def _has_gaps(value: Any) -> bool:
    return not all(map(translate.fills_its_memory, tensors_in(value)))


class _Trial(dict[str, Any]):
    """The values of a trial of each node, at the sizes that PyTorch has traced the graph with."""

    def __init__(self, graph: Graph) -> None:
        self.nodes = {node.name: node for node in graph.nodes}
        self.reads_memory = any("as_strided" in str(node.target) for node in graph.nodes)

    def __missing__(self, name: str) -> Any:
        value = value_of(self.nodes[name])
        if not isinstance(value, torch.Tensor):
            return translate.example(value)
        self[name] = new_input(examples(value.shape), translate.DTYPES[value.dtype])
        return self[name]

    def step_for(self, node: Node) -> Step:
        step, device, expected = Step(node), _device(node), value_of(node)
        if node.target is aten.copy_.default:
            if not translate.is_dense(examples(expected.shape), examples(expected.stride())):
                raise NotImplementedError("it writes a tensor that has gaps")
        elif self.reads_memory and not is_view(node) and _has_gaps(expected):
            raise NotImplementedError("its result has gaps, which as_strided may read")
        with translate.device_of(device) if device else frit.get_default_device():
            result = step.take(self)
        listed = isinstance(expected, tuple | list)
        for ours, theirs in zip(result, expected, strict=True) if listed else [(result, expected)]:
            are_tensors = frit.is_tensor(ours) and theirs is not None
            if are_tensors and list(ours.shape) != examples(theirs.shape):
                raise NotImplementedError("frit gives another shape for these arguments")
        return step


def _find_steps(graph: Graph) -> dict[Node, Step]:
    """Those of the nodes that frit can run. The others are reported."""
    steps: dict[Node, Step] = {}
    with tracing(), frit.no_grad():
        trial = _Trial(graph)
        for node in graph.nodes:
            is_item = node.target is operator.getitem
            if node.op != "call_function" or (is_item and node.args[0] not in steps):
                continue
            try:
                steps[node] = trial.step_for(node)
            except Exception as error:  # Whatever it is, PyTorch can still run the node.
                trial.pop(node.name, None)
                if is_item:
                    raise
                report.add(translate.name_of(node.target), str(error))
    return steps


class _Run:
    """A run of nodes that will be a segment."""

    def __init__(self) -> None:
        self.device: Any = None
        self.members: dict[Node, None] = {}  # In an order that they can be taken in.
        self.inputs: dict[Node, None] = {}
        self.outputs: dict[Node, None] = {}


class _Partition:
    def __init__(self, graph: Graph) -> None:
        self.steps = _find_steps(graph)
        self.views = {node for node in self.steps if is_view(node)}
        self.homes: dict[Node, _Run] = {}
        self.order: list[Node | _Run] = []
        self.outer, self.copies = Graph(), dict[Node, Node]()
        for node in graph.nodes:
            if node not in self.steps:
                self.order.append(node)
                for source in node.all_input_nodes:
                    self._hand_over(source)
            elif node not in self.views:
                self._add(self._run_for(node), node)

    def _run_for(self, node: Node) -> _Run:
        if node.target is operator.getitem:
            return self.homes[node.args[0]]
        last = next((each for each in reversed(self.order) if not _is_constant(each)), None)
        device = _device(node)
        if not isinstance(last, _Run) or len({last.device, device} - {None}) > 1:
            last = _Run()
            self.order.append(last)
        last.device = last.device or device
        return last

    def _add(self, run: _Run, node: Node) -> None:
        for source in node.all_input_nodes:
            if source in run.members or source in run.inputs:
                continue
            if source in self.views:
                self._add(run, source)
            else:
                run.inputs[source] = None
                self._hand_over(source)
        run.members[node] = None
        if node not in self.views:
            self.homes[node] = run

    def _hand_over(self, node: Node) -> None:
        """Sees to it that PyTorch has the node's value."""
        if node in self.homes:
            self.homes[node].outputs[node] = None
        elif node in self.views:
            for source in node.all_input_nodes:
                self._hand_over(source)

    def _copy(self, node: Node) -> Node:
        if node not in self.copies:
            self.copies[node] = self.outer.node_copy(node, self._copy)
        return self.copies[node]

    def outer_graph(self, weights: set[Node] | None) -> Graph:
        for each in self.order:
            if isinstance(each, Node):
                self._copy(each)
                continue
            steps = {node: self.steps[node] for node in each.members}
            device = each.device or torch.device("cpu")
            segment = Segment(Piece(steps, list(each.inputs), list(each.outputs), device), weights)
            call = self.outer.call_function(segment.run, tuple(map(self._copy, each.inputs)))
            for i, node in enumerate(each.outputs):
                self.copies[node] = self.outer.call_function(operator.getitem, (call, i))
        return self.outer


def _is_constant(each: Node | _Run) -> bool:
    return isinstance(each, Node) and each.op == "get_attr"


def partitioned(module: GraphModule, steady: Container[int] | None) -> GraphModule:
    """In inference, `steady` has the positions of the inputs that should stay the same."""
    if (context := TracingContext.try_get()) and context.fw_metadata:
        # Nothing writes over what the forward graph has saved, so retain_graph need not be refused.
        context.fw_metadata.bw_donated_idxs = []
    inputs = module.graph.find_nodes(op="placeholder")
    weights = {
        node for i, node in enumerate(inputs) if i in (steady or ()) and tensors_in(value_of(node))
    }
    for write in module.graph.find_nodes(op="call_function", target=aten.copy_.default):
        write.replace_all_uses_with(write.args[0])
        weights.discard(write.args[0])
    outer = _Partition(module.graph).outer_graph(None if steady is None else weights)
    return GraphModule(module, outer)
