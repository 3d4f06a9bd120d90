"""One trace of a function: its guards, its kernels, and the assignments that a call repeats.

Tracing leaves no mark. Tensors are written only in the trace, gradients are kept aside, and Python
state is put back. The call that follows, compiled or plain, does the work.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _C, _create, _dims, _errors, _tree, autograd
from . import places, results
from .floats import Floats, NeedsRealFloats
from .foreign import Uncompilable
from .guards import KWARGS, Check, Fetch
from .state import State
from .walk import Node, Routes
from .watch import Watch

_MOST_ATTEMPTS = 5
_SIZES = KWARGS  # In place of the register that failed. No guard has that one.


class _Again(Uncompilable):
    """A tensor that was captured has to be an input, or more floats need room."""


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    scope = _C.trace_begin()
    try:
        yield
    finally:
        _C.scope_end(scope)


def new_input(model: Any, shape: Sequence[int]) -> tuple[Any, Any]:
    """An input that has history only if `model` has, and the variable that stands for that."""
    with autograd.enable_grad():
        unknown = _C.input(_create.empty(shape, dtype=model.dtype, device=model.device))
        if not (model.dtype.is_floating_point or model.dtype.is_complex):
            return unknown, None
        leaf = _C.requires_grad_(_C.clone(_C.detach(unknown)), True)  # So it can be an input.
        leaf._unknown = unknown  # While that lives, reading a value computed from it is an error.
        if model.is_leaf:
            return _C.requires_grad_(leaf, model.requires_grad), None
        return _C.input(leaf), leaf


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][:count]


def _fixed_part(dynamic: Sequence[int], tensor: Any) -> tuple[Any, ...]:
    """All that a trace may depend on in a tensor with dynamic axes."""
    shape = tuple(None if axis in dynamic else n for axis, n in enumerate(_C.sizes(tensor)))
    role = _C.requires_grad(tensor), _C.is_variable(tensor), _C.layout_of(tensor)
    return shape, role, _C.dtype_of(tensor), _C.device_of(tensor), _C.is_contiguous(tensor)


def _set_gradient(tensor: Any, key: None, gradient: Any) -> None:
    tensor._grad = gradient


def _set_data(tensor: Any, key: None, data: Any) -> None:
    tensor.data = data


class Trace:
    """What a function does in one state. With an `obstacle`, it says to make the plain call."""

    def __init__(self) -> None:
        self.program: tuple[Any, ...] = ()
        self.labels: list[str] = []  # Of the guards, by register.
        self.signature_end = 0
        self.obstacle: Uncompilable | None = None
        self.compiled: Any = None
        self.inputs: list[int] = []  # Registers.
        self.variables: list[int] = []  # Those among them that the function makes variables.
        self.spans: list[tuple[int, int]] = []  # Of each strided input, its position and extent.
        self.sizes: list[tuple[int, int]] = []  # Of each dynamic one, a register and an axis.
        self.only_sizes: list[int] | None = None  # Those for which tracing failed.
        self.floats: Callable[[list[Any]], Any] | None = None  # Makes their input, which is last.
        self.output_count = 0
        self.keeps_history = True  # Until a call shows otherwise.
        self.views: list[results.Builder] | None = None
        self.result: results.Builder = lambda registers, outputs: None
        self.assignments: list[tuple[Callable[..., None], int, Any, results.Builder]] = []

    def check_sizes(self, registers: Any) -> Any:
        """Goes on from `_C.check`, with the conditions that the trace has put on dynamic sizes."""
        if type(registers) is not list or not self.sizes:
            return registers
        sizes = [_C.sizes(registers[register])[axis] for register, axis in self.sizes]
        if self.compiled:
            return registers if _C.function_accepts(self.compiled, sizes) else _SIZES
        return registers if self.only_sizes in (None, sizes) else _SIZES

    def launch(self, registers: list[Any]) -> Any:
        """Runs the kernels. If that fails, nothing has changed."""
        for i in self.variables:
            registers[i].requires_grad_()
        inputs = [registers[i] for i in self.inputs]
        for i, extent in self.spans:
            inputs[i] = _C.as_strided(inputs[i], (extent,), (1,), _C.storage_offset(inputs[i]))
        if self.floats:
            inputs.append(self.floats(registers))
        return _C.call(self.compiled, tuple(inputs), self.output_count)

    def finish(self, registers: list[Any], outputs: Any) -> Any:
        if self.keeps_history:  # Then C may have recorded the call instead of running it.
            _C.realize_all(outputs)
            self.keeps_history = any(map(_C.requires_grad, outputs))
        if self.views:
            outputs = [view(registers, outputs) for view in self.views]
        for assign, holder, key, value in self.assignments:
            assign(registers[holder], key, value(registers, outputs))
        return self.result(registers, outputs)


class _Tracer:
    """Makes a Trace. While it is `autograd.tracing.tracer`, older tensors report to it."""

    def __init__(self, routes: Routes, axes: _dims._DynamicAxes, float_room: int) -> None:
        self.axes = axes
        self.strided: list[int] = []  # The positions of such inputs, if they have dynamic axes.
        self.routes, self.trace = routes, Trace()
        self.reached = State(routes, self._add_input, axes.of_tensor)
        self.watch = Watch(self.reached)
        self.floats = Floats(self.reached.guards, self.watch, float_room)
        self.inputs: dict[str, Any] = {}  # By name.
        self.stand_ins: dict[int, Any] = {}  # By the address of the tensor that each stands for.
        self.histories: list[tuple[Any, str]] = []
        self.displaced = ""  # An input that does not start its storage, as its stand-in does.
        self.gradients: dict[Node, Any] = {}
        self.assigned_gradients: dict[Node, None] = {}
        self.assigned_data: dict[Node, None] = {}

    def _add_input(self, node: Node) -> None:
        tensor, trace = node.value, self.trace
        is_dynamic = id(tensor) in self.axes.of_tensor
        leaf, view, history = (self._dynamic_input if is_dynamic else self._fixed_input)(node)
        if _C.storage_offset(tensor):
            self.displaced = node.label
        if history is not None:
            self.histories.append((history, node.label))
        repeated = f" {len(self.inputs)}" if node.label in self.inputs else ""
        self.inputs[node.label + repeated] = leaf
        trace.inputs.append(node.register)
        self.stand_ins[id(tensor)] = view

    def _fixed_input(self, node: Node) -> tuple[Any, Any, Any]:
        """An input, the view of it that stands for the tensor, and what stands for its history."""
        tensor, trace = node.value, self.trace
        shape, strides = _C.sizes(tensor), _C.strides(tensor)
        is_strided = not _C.is_contiguous(tensor)
        if is_strided:  # Its stand-in has the same strides, since they decide what is a view.
            if min(strides) < 0:
                raise Uncompilable(f"{node.label} has a negative stride")
            trace.spans.append((len(trace.inputs), results.extent(tensor)))
        leaf, history = new_input(tensor, trace.spans[-1][1:] if is_strided else shape)
        with autograd.enable_grad():
            view = _C.as_strided(leaf, shape, strides, 0)
            if is_strided and _C.is_variable(tensor):
                view = _C.requires_grad_(_C.detach(view), True)
        return leaf, view, history

    def _dynamic_input(self, node: Node) -> tuple[Any, Any, Any]:
        tensor, trace = node.value, self.trace
        axes = self.axes.of_tensor[id(tensor)]
        fixed = functools.partial(_fixed_part, tuple(axes))
        self.reached.guards.add(
            node.register, Fetch.CALL, fixed, Check.SAME, fixed(tensor), node.label
        )
        shape = self.axes.shape_of(tensor)
        for dim in list(self.axes.sizes)[len(trace.sizes) :]:
            trace.sizes.append((node.register, next(a for a in axes if axes[a] == dim)))
        if not _C.is_contiguous(tensor):
            self.strided.append(len(trace.inputs))
        leaf, history = new_input(tensor, shape)
        with autograd.enable_grad():
            return leaf, _C.view(leaf, shape), history

    # What tensors report.

    def gradient_of(self, tensor: Any) -> Any:
        node = self.reached.nodes.get(id(tensor))
        if node and node not in self.gradients:
            self.gradients[node] = autograd._stored_grad(tensor)
            with self.watch.paused():
                self.reached.add_gradient(node)
        return self.gradients[node] if node else autograd._stored_grad(tensor)

    def set_gradient(self, tensor: Any, gradient: Any) -> None:
        node = self.reached.nodes.get(id(tensor))
        if node:
            self.gradients[node], self.assigned_gradients[node] = gradient, None
        else:
            tensor._grad = gradient

    def will_redefine(self, tensor: Any, what: str) -> bool:
        """Whether it is in fact a stand-in of the tensor that is about to change."""
        node = self.reached.nodes.get(id(tensor))
        if not node:
            return False
        is_whole_input = node.loose and tensor.is_contiguous() and node not in self.assigned_data
        if what == "requires_grad" and is_whole_input and not tensor.requires_grad:
            self.trace.variables.append(node.register)
            return True
        if what != "data" or not tensor.is_leaf or _C.layout_of(tensor):
            raise self.watch.stop(Uncompilable(f"it changes {node.label}.{what}"))
        self.assigned_data[node] = None
        if not node.loose:  # The trace goes on, to find every other such tensor, and is dropped.
            self.stand_ins.setdefault(id(tensor), new_input(tensor, tensor.shape)[0])
        return True

    def will_differentiate(self, outputs: Sequence[Any]) -> None:
        for output in outputs if self.histories else ():
            store = _C.backward(output, _create.ones_like(output), True, False)
            for history, label in self.histories:
                if _C.gradients_get(store, history) is not None:
                    reason = f"it differentiates through {label}, whose history lies outside it"
                    raise self.watch.stop(Uncompilable(reason))

    # Tracing.

    def make(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Trace:
        trace = self.trace
        try:
            with tracing():
                outer = autograd.tracing.tracer, _C.swap_stand_ins(self.stand_ins)
                autograd.tracing.tracer = self
                try:
                    outputs = self._record(function, args, kwargs)
                finally:
                    autograd.tracing.tracer = outer[0]
                    _C.swap_stand_ins(outer[1])
                trace.compiled = self._compile(outputs)
            self._require_arrays_apart()
            if any(_C.function_writes(trace.compiled, i) for i in self.strided):
                raise Uncompilable("it writes an argument that has dynamic axes and strides")
            if _C.function_drops_history(trace.compiled):
                raise Uncompilable("it writes a variable, and a result is not detached")
        except Uncompilable as obstacle:
            trace.obstacle = type(obstacle)(obstacle.reason, obstacle.lasting)  # With no frames.
        except (_errors.CompilerError, MemoryError):
            raise
        except Exception as error:  # If it is the function's own, the plain call raises it again.
            if trace.sizes and "known only at run time" in str(error):
                raise
            trace.obstacle = Uncompilable(f"tracing it failed: {error}")
            trace.only_sizes = [self.axes.examples[dim] for dim in self.axes.sizes]
        if trace.obstacle:
            trace.compiled = None
        trace.program, trace.labels = self.reached.program(), list(self.reached.guards.labels)
        trace.labels[_SIZES] = "something that was assumed of a dynamic size"
        return trace

    def _compile(self, outputs: list[Any]) -> Any:
        """A function that has had inputs of other shapes is likely to have more."""
        shapes = [_C.sizes(tensor) for tensor in self.inputs.values()]
        first = self.routes.first_shapes = self.routes.first_shapes or shapes
        varies = not self.trace.sizes and any(map(operator.ne, shapes, first))
        inputs = list(self.inputs.items())
        if self.floats.positions:
            inputs.append(("the floats", self.floats.input))
            self.trace.floats = self.floats.input_maker()
        compile = _C.compile_general if varies else _C.compile
        return compile(inputs, [(None, y) for y in outputs])

    def _require_floats_served(self) -> None:
        if self.floats.count and "type" in self.reached.usage.globals:
            raise NeedsRealFloats("it may ask for the type of a float")
        if len(self.floats.positions) > self.floats.room:
            self.routes.float_room = len(self.floats.positions)
            raise _Again("it uses many floats")

    def _record(self, function: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
        trace, reached, modes = self.trace, self.reached, _C.modes(None)
        names = _parameter_names(function, len(args))
        args = self.floats.replace(args)
        kwargs = {name: self.floats.replace(value) for name, value in kwargs.items()}
        trace.signature_end = reached.add_call(function, args, kwargs, names)
        if self.floats.count:
            self.floats.open_input(reached.tensors[0].value.device if reached.tensors else None)
        try:
            result = self.watch.call(function, args, kwargs)
        finally:
            assigned = self._undo()
        self._require_floats_served()
        if _C.modes(None) != modes:
            raise Uncompilable("it changes the grad mode or the default device")
        if self.watch.uses_offsets:
            self._require_no_offsets()
        self._require_inputs([field.old for field, _ in assigned])
        made = results.Results(reached)
        trace.result = made.builder(result)
        for field, value in assigned:
            trace.assignments.append((places.write, field.register, field.key, made.builder(value)))
        for node in self.assigned_gradients:
            gradient = made.builder(self.gradients[node])
            trace.assignments.append((_set_gradient, node.register, None, gradient))
        for node in self.assigned_data:
            data = _C.detach(node.value)
            trace.assignments.append((_set_data, node.register, None, made.builder(data)))
            self.stand_ins[id(node.value)] = self._original(node)
        outputs, trace.views = made.finish()
        if any(map(_C.requires_grad, made.tensors)) and not _C.is_grad_enabled():
            raise Uncompilable("it gives a result with history although grad mode is off")
        trace.output_count = len(outputs)
        return outputs

    def _require_no_offsets(self) -> None:
        if self.displaced:
            raise Uncompilable(f"it may depend on where {self.displaced} lies in its storage")
        guards = self.reached.guards
        for source in self.trace.inputs:
            guards.add(source, Fetch.CALL, _C.storage_offset, Check.SAME, 0, guards.labels[source])

    def _require_arrays_apart(self) -> None:
        """The trace did not see its writes to a tensor in an array over the same memory."""
        arrays = self.reached.arrays
        for node in self.reached.tensors if arrays else ():
            if _C.is_shared(node.value) and node.value.is_cpu:
                shared = node.value.detach().numpy()
                if any(np.may_share_memory(shared, array) for array in arrays):
                    raise Uncompilable(f"it uses both {node.label} and an array of its memory")

    def _original(self, node: Node) -> Any:
        """The input that a tensor stood for before it was given new data."""
        return list(self.inputs.values())[self.trace.inputs.index(node.register)]

    def _undo(self) -> list[tuple[places.Field, Any]]:
        """Puts Python's state back, and returns the assignments, if a call can repeat them all."""
        changes = self.reached.changes()
        own = [place for place in changes if self.reached.may_have_written(place)]
        fields = [(p, places.read(p.holder, p.key)) for p in own if isinstance(p, places.Field)]
        for place in sorted(own, key=lambda place: isinstance(place, places.Field)):
            if place.has_changed():
                place.restore()
        if self.watch.stopped:
            return []
        if len(own) < len(changes):
            raise Uncompilable("another thread changed its state meanwhile", lasting=False)
        others = [place.label for place in own if isinstance(place, places.Contents)]
        others += [field.label for field, new in fields if not _is_renewal(field.old, new)]
        if others:
            raise Uncompilable(f"it changes {others[0]}")
        return fields

    def _require_inputs(self, replaced: list[Any]) -> None:
        """Whatever a call replaces, or gives a history, cannot be captured."""
        nodes = [*self.assigned_data]
        while replaced:
            old = replaced.pop()
            nodes += filter(None, [self.reached.nodes.get(id(old))])
            if isinstance(old, tuple | list | dict):
                replaced += old.values() if isinstance(old, dict) else old
        nodes += (n for n in self.reached.tensors if not n.value.is_leaf)
        fixed = {node.route for node in nodes if not node.loose}
        if fixed - self.routes.varying:
            self.routes.varying |= fixed
            raise _Again("it replaces what it reads")


def _is_renewal(old: Any, new: Any) -> bool:
    """Whether they differ only in their tensors, so that the next call can use the same trace."""
    (before, structure), (after, other) = _tree.flatten(old), _tree.flatten(new)
    return structure == other and all(
        _C.sizes(a) == _C.sizes(b)
        if isinstance(a, _C.TensorBase) and isinstance(b, _C.TensorBase)
        else _C.same(a, b)
        for a, b in zip(before, after, strict=True)
    )


def make_trace(
    function: Callable[..., Any],
    args: Any,
    kwargs: Any,
    routes: Routes,
    shapes: _dims._DynamicShapes | None = None,
) -> Trace:
    def attempt(with_floats: bool) -> _Tracer:
        for _ in range(_MOST_ATTEMPTS):
            axes = shapes.axes(args, kwargs) if shapes else _dims._DynamicAxes()
            tracer = _Tracer(routes, axes, routes.float_room if with_floats else 0)
            if not isinstance(tracer.make(function, args, kwargs).obstacle, _Again):
                break
        return tracer

    tracer = attempt(with_floats=True)
    if tracer.trace.obstacle and tracer.floats.count:  # Their stand-ins may have been the cause.
        tracer = attempt(with_floats=False)
        if not tracer.trace.obstacle:
            routes.float_room = 0
    return tracer.trace
