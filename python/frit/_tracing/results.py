"""What a traced function returned or assigned, as a way to make it again on each call."""

from __future__ import annotations

import types
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _C, _create, _errors, _sparse, _types, autograd
from . import foreign, places, state, walk
from .attributes import declared_slots
from .floats import Float
from .foreign import Uncompilable
from .guards import MISSING

# Makes a value from the registers of the guards and the tensors that the call gave.
Builder = Callable[[list[Any], Any], Any]


def extent(tensor: Any) -> int:
    """How many elements of the storage lie from its first to its last."""
    sizes, strides = _C.sizes(tensor), _C.strides(tensor)
    return 0 if 0 in sizes else 1 + sum((n - 1) * s for n, s in zip(sizes, strides, strict=True))


def _is_padded(tensor: Any) -> bool:
    """Whether its place depends on dynamic sizes. Such a result shares memory with nothing."""
    return _C.storage_offset(tensor) < 0


def _view(tensor: Any, base: Any, find_base: Builder) -> Builder:
    """Makes what lies in the storage of a call's tensor as `tensor` lies in that of `base`."""
    sizes, strides = _C.sizes(tensor), _C.strides(tensor)
    offset, has_history = tensor.storage_offset() - base.storage_offset(), tensor.requires_grad

    def build(registers: list[Any], outputs: Any) -> Any:
        found = find_base(registers, outputs)
        found = found if has_history else _C.detach(found)
        return _C.as_strided(found, sizes, strides, _C.storage_offset(found) + offset)

    return build


def _same(value: Any) -> Any:
    return value


def _register(index: int) -> Builder:
    return lambda registers, outputs: registers[index]


def _output(index: int) -> Builder:
    return lambda registers, outputs: outputs[index]


class Results:
    """Collects the new tensors in some values. The builders work once `finish` has been called."""

    def __init__(self, reached: state.State) -> None:
        self.reached = reached
        self.tensors: list[Any] = []
        self.positions: dict[int, int] = {}  # By address.
        self.objects: set[int] = set()

    def builder(self, value: Any) -> Builder:
        node, kind = self.reached.nodes.get(id(value)), type(value)
        if node:
            return _register(node.register)
        if kind is Float:
            return _register(value._register)
        if kind in walk.ATOMS or isinstance(
            value, (*foreign.IMMUTABLE, *foreign.EQUATABLE, np.generic)
        ):
            return lambda registers, outputs: value
        if isinstance(value, _C.TensorBase):
            return self._sparse(value) if _C.layout_of(value) else _output(self._position(value))
        base = foreign.native_base(kind)
        if base is not tuple:
            if id(value) in self.objects:
                raise Uncompilable(f"it leaves one new {kind.__name__} in several places")
            self.objects.add(id(value))
        if kind is np.ndarray and not value.dtype.hasobject and not self.reached.arrays:
            return lambda registers, outputs: value.copy()
        if base in (object, types.SimpleNamespace):
            return self._instance(value, base)
        if kind in (dict, OrderedDict):
            pairs = [(self.builder(key), self.builder(item)) for key, item in value.items()]
            return lambda *call: kind([(key(*call), item(*call)) for key, item in pairs])
        if kind in (list, set, frozenset) or (base is tuple and not getattr(value, "__dict__", 0)):
            items = [self.builder(item) for item in value]
            if base is tuple:
                return lambda *call: tuple.__new__(kind, [item(*call) for item in items])
            return lambda *call: kind([item(*call) for item in items])
        if kind is deque:
            listed, limit = self.builder(tuple(value)), value.maxlen
            return lambda *call: deque(listed(*call), limit)
        raise Uncompilable(f"it makes a {kind.__name__}, which a compiled call cannot make again")

    def _instance(self, value: Any, base: Any) -> Builder:
        kind = type(value)
        attributes = _C.attributes_of(value) if kind.__dictoffset__ else {}
        named = [(name, self.builder(item)) for name, item in attributes.items()]
        held = ((m, places.read(value, m)) for m in declared_slots(kind).values())
        declared = [(m, self.builder(item)) for m, item in held if item is not MISSING]

        def build(registers: list[Any], outputs: Any) -> Any:
            made = base.__new__(kind)
            for name, item in named:
                _C.attributes_of(made)[name] = item(registers, outputs)
            for member, item in declared:
                member.__set__(made, item(registers, outputs))
            return made

        return build

    def _sparse(self, tensor: Any) -> Builder:
        """Indices that the trace can read are the same in every call, so they are no outputs."""
        if vars(tensor) or id(tensor) in self.objects:
            raise Uncompilable("it makes a sparse tensor that has attributes or several places")
        self.objects.add(id(tensor))
        *indices, values = _sparse._parts(tensor).values()
        new_values = self.builder(values)
        try:
            _C.realize_all(indices)
        except _errors.Error:
            parts, shape = [*map(self.builder, indices), new_values], tensor.shape
            is_coo = tensor.layout is _types.sparse_coo
            make = _C.sparse_coo_tensor if is_coo else _C.sparse_csr_tensor
            finish = _C.coalesce if is_coo and tensor.is_coalesced() else _same
            return lambda *call: finish(make(*(part(*call) for part in parts), shape))
        model = _C.sparse_like(tensor, _create.empty(values.shape, device=values.device))
        return lambda *call: _C.sparse_like(model, new_values(*call))

    def _position(self, tensor: Any) -> int:
        if _C.is_variable(tensor):
            raise Uncompilable("it makes a variable that outlives the call")
        if vars(tensor) or tensor.grad is not None:
            raise Uncompilable("it makes a tensor that has attributes or a gradient")
        if id(tensor) not in self.positions:
            self.positions[id(tensor)] = len(self.tensors)
            self.tensors.append(tensor)
        return self.positions[id(tensor)]

    def finish(self) -> tuple[list[Any], list[Builder] | None]:
        """The outputs to compile, and how to get the new tensors from them, unless they are those.

        A view of an older tensor must stay one, and new tensors that share a storage must go on
        sharing it, or a later write to one would not show in the other.
        """
        older = sorted(self.reached.tensors, key=lambda node: not node.value.requires_grad)
        older = [node for node in older if not _is_padded(node.value)]
        bases = tuple(node.value for node in older)
        builders: dict[int, Builder] = {}
        groups: dict[int, list[int]] = {}
        fresh = tuple(self.tensors)
        shared = tuple(None if _is_padded(tensor) else tensor for tensor in fresh)
        for i, tensor in enumerate(fresh):
            if shared[i] is None:
                groups[i] = [i]
            elif (found := _C.find_alias(tensor, bases)) is None:
                groups.setdefault(_C.find_alias(tensor, shared), []).append(i)
            else:
                builders[i] = _view(tensor, bases[found], _register(older[found].register))
        if len(groups) == len(fresh):
            return self.tensors, None
        outputs: list[Any] = []
        for group in groups.values():
            members, find = [fresh[i] for i in group], _output(len(outputs))
            outputs.append(members[0] if len(group) == 1 else _union(members))
            for i in group:
                builders[i] = find if len(group) == 1 else _view(fresh[i], outputs[-1], find)
        return outputs, [builders[i] for i in range(len(fresh))]


def _union(views: list[Any]) -> Any:
    start = min(view.storage_offset() for view in views)
    end = max(view.storage_offset() + extent(view) for view in views)
    with autograd.enable_grad():
        return _C.as_strided(max(views, key=_C.requires_grad), (end - start,), (1,), start)
