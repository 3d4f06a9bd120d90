"""The Python state that a function can reach, found as the names that it uses become known.

Code can change only what it can reach, and its names are added before it runs. So the walk meets
only objects that existed before the call, and meets each before the function has changed it.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
import types
import weakref
from collections import defaultdict
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from .. import _C, autograd
from . import bytecode, foreign, places
from .attributes import Attributes
from .foreign import Origin, Uncompilable
from .guards import ARGS, KWARGS, Check, Fetch
from .walk import ATOMS, MEMBERS, Node, Routes, Walk

# Native classes that cannot be changed, with a way to get at what they hold.
_VIEWS: dict[type, Callable[[Any], Any]] = {
    frozenset: lambda members: tuple(frozenset.__iter__(members)),
    types.MappingProxyType: lambda proxy: tuple(proxy.items()),
    weakref.ref: weakref.ref.__call__,
}
_NAMED_CALLERS = operator.attrgetter, operator.methodcaller


def _cell_of(index: int, function: types.FunctionType) -> Any:
    return (function.__closure__ or ())[index]


class State(Walk):
    def __init__(
        self, routes: Routes, add_input: Callable[[Node], None], dynamic: Container[int]
    ) -> None:
        super().__init__(routes, dynamic)
        self.add_input = add_input
        self.attributes = Attributes(self)
        self.tensors: list[Node] = []
        self.functions: dict[int, list[Node]] = defaultdict(list)  # By the address of their code.
        self.running: set[int] = set()  # The code that has started.

    # Where the walk starts.

    def add_call(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], names: list[str]
    ) -> int:
        """Returns the register that follows those which make up the call's signature."""
        self.guards.add(
            ARGS, Fetch.CALL, _C.modes, Check.SAME, _C.modes(None), "the mode or device"
        )
        positional = Node(args, ARGS, ARGS, "the arguments", in_arguments=True)
        self.add_items(positional, args, names)
        self.add_entries(Node(kwargs, KWARGS, KWARGS, "the keywords", in_arguments=True))
        self._finish()
        signature_end = KWARGS + 1 if self.arrays else len(self.guards.labels)
        self.constant(function, getattr(function, "__name__", "the function"))
        self._finish()
        return signature_end

    def add_code(self, code: types.CodeType) -> None:
        """Adds what the functions that run `code` carry with them."""
        self.running.add(id(code))
        for node in self.functions.get(id(code), ()):
            self._add_function(node)
        self._finish()

    def add_names(self, usage: bytecode.Usage, frame: types.FrameType | None) -> None:
        """Adds what code can reach. The frame is there if its variables count too."""
        known = self.usage
        is_new = usage.any_attribute > known.any_attribute
        is_new |= usage.compares_or_shows > known.compares_or_shows
        is_new |= not known.attributes.keys() >= usage.attributes.keys()
        is_new |= not (known.assigned >= usage.assigned and known.probed >= usage.probed)
        known.attributes |= usage.attributes
        known.globals |= usage.globals
        known.strings |= usage.strings
        known.assigned |= usage.assigned
        known.any_attribute |= usage.any_attribute
        known.mutates_containers |= usage.mutates_containers
        known.compares_or_shows |= usage.compares_or_shows
        known.probed |= usage.probed
        for name, keys in usage.keys.items():
            known.use(name, keys)
        if frame:
            self._add_globals(frame, usage)
        if is_new or known.any_attribute:
            self.attributes.add_newly_named()
        for node, name in list(self.dicts):
            self.add_keys(node, name)
        self._finish()

    def add_gradient(self, tensor: Node) -> None:
        """Adds the `grad` of a tensor, which is so often replaced that it is loose at once."""
        self.routes.varying.add(hash((tensor.route, "grad")))
        getter, label = autograd._stored_grad, f"{tensor.label}.grad"
        self.reach(tensor, Fetch.CALL, getter, getter(tensor.value), label, "grad")
        self._finish()

    def _add_globals(self, frame: types.FrameType, usage: bytecode.Usage) -> None:
        variables = self.namespace(frame.f_globals, "")
        for name in usage.globals:
            if name not in variables.taken and name not in frame.f_globals:
                builtin = frame.f_builtins.get(name)
                if isinstance(builtin, types.BuiltinFunctionType):
                    foreign.require_pure(builtin)
                elif not isinstance(builtin, type):
                    self.add_entry(self.namespace(frame.f_builtins, ""), name, name, name)
            self.add_entry(variables, name, name, name)
        package = frame.f_globals.get("__package__") or ""
        parents = [package.rsplit(".", up)[0] for up in range(package.count(".") + 1)]
        for name in usage.imports:  # Each module that it may mean, whether relative or not.
            meanings = name, name.partition(".")[0], *(f"{p}.{name}".strip(".") for p in parents)
            for meaning in meanings:
                self.constant(sys.modules.get(meaning), meaning)

    def _finish(self) -> None:
        while self.pending:
            self._enter(self.pending.popleft())
        if not self.usage.any_attribute and self.usage.formats_attributes():
            self.add_names(bytecode.Usage(any_attribute=True), None)

    # What each kind of object holds.

    def _enter(self, node: Node) -> None:
        value, kind = node.value, type(node.value)
        base = foreign.native_base(kind)
        if base is _C.TensorBase:
            self.tensors.append(node)
            if node.loose:
                self.add_input(node)
        elif base is tuple:
            self.add_items(node, tuple(tuple.__iter__(value)))
        elif base in (dict, defaultdict):
            if kind is not dict:
                self.add_entries(node)
            self.add_members(node, ("default_factory",) if base is defaultdict else ())
        elif base in places.CONTAINERS:
            self.add_contents(node, base)
        elif base in MEMBERS:
            self.add_members(node, MEMBERS[base])
        elif base in _VIEWS:
            self.reach(node, Fetch.CALL, _VIEWS[base], _VIEWS[base](value), node.label, "view")
        elif issubclass(base, np.generic):
            self.reach(node, Fetch.CALL, base.tobytes, value.tobytes(), node.label, "bytes")
            return
        elif base is types.CellType:
            self.add_field(node, Fetch.CELL, None, node.label, node.label)
        elif base is types.FunctionType:
            self.functions[id(value.__code__)].append(node)
            if id(value.__code__) in self.running:
                self._add_function(node)
        elif issubclass(base, type):
            self.attributes.add_class(node)
            return
        elif base is not types.ModuleType and base not in ATOMS:
            self._add_native(node)
            return
        self.attributes.add_owner(node, base)

    def _add_native(self, node: Node) -> None:
        value = node.value
        if isinstance(value, types.BuiltinFunctionType | types.MethodWrapperType):
            owner = value.__self__
            if owner is not None and not isinstance(owner, types.ModuleType):
                self.constant(owner, node.label)
                return
            foreign.require_pure(value)
            if value.__name__ not in bytecode.ATTRIBUTE_FUNCTIONS:
                return
        elif type(value).__name__ == "_tuplegetter":  # A field of a named tuple.
            return
        elif not isinstance(value, _NAMED_CALLERS):
            kind = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
            raise Uncompilable(
                f"it uses {node.label}, of type {kind}, whose state cannot be checked"
            )
        self.add_names(bytecode.Usage(any_attribute=True), None)

    def _add_function(self, node: Node) -> None:
        function = node.value
        if node.whole:
            return
        node.whole = True
        if node.loose or foreign.origin_of(function.__code__.co_filename) is not Origin.TRUSTED:
            self.add_members(node, ("__code__", "__defaults__", "__kwdefaults__"))
        if node.loose:
            getter = operator.attrgetter("__globals__")
            self.guards.add(
                node.register, Fetch.CALL, getter, Check.SAME, function.__globals__, node.label
            )
        for i, name in enumerate(function.__code__.co_freevars):
            cell = function.__closure__[i]
            if node.loose:
                self.reach(node, Fetch.CALL, functools.partial(_cell_of, i), cell, name, i)
            else:
                self.reach(node, Fetch.CONSTANT, cell, cell, name, i)

    # After the function has run.

    def changes(self) -> list[places.Field | places.Contents]:
        changed = [place for place in self.places if place.has_changed()]
        return [*changed, *self.attributes.created()]

    def may_have_written(self, place: places.Field | places.Contents) -> bool:
        """False if the change must be another thread's."""
        usage = self.usage
        if threading.active_count() == 1 or usage.any_attribute:
            return True
        return place.name in usage.assigned if place.name else usage.mutates_containers

    def program(self) -> tuple[Any, ...]:
        fixed = {address for address, node in self.nodes.items() if not node.loose}
        if "id" in self.usage.globals:  # Then a dict may know an object by its address.
            for address in self.integer_keys & (self.nodes.keys() - fixed):
                node = self.nodes[address]
                self.guards.add(node.register, Fetch.SELF, None, Check.SAME, node.value, node.label)
            fixed |= {key for key in self.integer_keys - self.nodes.keys() if key <= sys.maxsize}
        return self.guards.program(fixed)
