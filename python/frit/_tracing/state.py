"""The Python state that a function can reach, found as the names that it uses become known.

Code can change only what it can reach, and its names are added before it runs. So the walk meets
only objects that existed before the call, and meets each before the function has changed it.

An object is first guarded by identity. Once a route has been seen to lead to another object, it is
loose: any object will do whose type and contents agree. A loose tensor is an input of the function.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _C, autograd
from . import bytecode, foreign, places
from .floats import Float
from .foreign import Origin, Uncompilable
from .guards import ANY, ARGS, KWARGS, MISSING, Check, Fetch, Guards

_MOST_STEPS = 200_000
_MOST_ITEMS = 200_000  # Of one container.
_MOST_ARRAY_BYTES = 16 << 20

ATOMS = frozenset((type(None), bool, int, float, str, bytes))

# Native classes whose instances hold nothing but these members and their attributes.
_MEMBERS: dict[type, tuple[str, ...]] = {
    object: (),
    types.SimpleNamespace: (),
    threading.local: (),
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
}
# Those that cannot be changed, with a way to get at what they hold.
_VIEWS: dict[type, Callable[[Any], Any]] = {
    frozenset: lambda members: tuple(frozenset.__iter__(members)),
    types.MappingProxyType: lambda proxy: tuple(proxy.items()),
    weakref.ref: weakref.ref.__call__,
}
_FUNCTION_MEMBERS = "__name__", "__qualname__", "__doc__", "__module__", "__code__", "__defaults__"
_WITHOUT_IDENTITY = tuple, types.MethodType, slice, np.generic
_NAMED_CALLERS = operator.attrgetter, operator.methodcaller


@dataclass(eq=False)
class Node:
    """An object that has been reached."""

    value: Any
    register: int
    route: int  # A hash of the way to it, which is the same in every trace.
    label: str
    loose: bool = False
    in_arguments: bool = False
    in_namespace: bool = False  # It is held by a SimpleNamespace, or is the dict of one.
    attributes: Node | None = None  # Their dict.
    taken: set[Any] = field(default_factory=set)  # The keys or attributes that are guarded.
    whole: bool = False  # For a dict: all of it is guarded.
    keys: frozenset[str] | None = None  # All the attributes that it may have, unless a module.


@dataclass
class Routes:
    """What the traces of one function have learned, above all about which objects get replaced."""

    latest: dict[int, int] = field(default_factory=dict)
    varying: set[int] = field(default_factory=set)
    float_room: int = 8  # As in Floats. With 0, the function gets the floats themselves.
    first_shapes: Any = None  # Of the inputs.

    def varies(self, route: int, identity: int) -> bool:
        if self.latest.setdefault(route, identity) != identity:
            self.varying.add(route)
        return route in self.varying


def _is_special(name: str, value: Any) -> bool:
    """Whether Python may call it unnamed."""
    return name.startswith("__") and isinstance(
        value, types.FunctionType | classmethod | staticmethod | property | functools.partialmethod
    )


def _own_attributes(local: threading.local) -> Any:
    return threading.local.__getattribute__(local, "__dict__")


class State:
    def __init__(
        self, routes: Routes, add_input: Callable[[Node], None], dynamic: Container[int]
    ) -> None:
        self.dynamic = dynamic  # The addresses of the tensors whose shapes `add_input` guards.
        self.routes, self.add_input = routes, add_input
        self.guards = Guards()
        self.nodes: dict[int, Node] = {}  # By address.
        self.places: list[places.Field | places.Contents] = []
        self.tensors: list[Node] = []
        self.arrays: list[np.ndarray] = []
        self.usage = bytecode.Usage()
        self.functions: dict[int, list[Node]] = defaultdict(list)  # By the address of their code.
        self.running: set[int] = set()  # The code that has started.
        self.owners: list[Node] = []  # Whatever has attributes.
        self.dicts: list[tuple[Node, str]] = []  # Those guarded by key, and the names they go by.
        self.integer_keys: set[int] = set()
        self.pending: deque[Node] = deque()

    # Where the walk starts.

    def add_call(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], names: list[str]
    ) -> int:
        """Returns the register that follows those which make up the call's signature."""
        self.guards.add(
            ARGS, Fetch.CALL, _C.modes, Check.SAME, _C.modes(None), "the mode or device"
        )
        positional = Node(args, ARGS, ARGS, "the arguments", in_arguments=True)
        self._add_items(positional, args, names)
        self._add_entries(Node(kwargs, KWARGS, KWARGS, "the keywords", in_arguments=True))
        self._finish()
        signature_end = KWARGS + 1 if self.arrays else len(self.guards.labels)
        self._constant(function, getattr(function, "__name__", "the function"))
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
        for node in list(self.owners) if is_new or known.any_attribute else ():
            self._add_attributes(node)
        for node, name in list(self.dicts):
            self._add_keys(node, name)
        self._finish()

    def add_gradient(self, tensor: Node) -> None:
        """Adds the `grad` of a tensor, which is so often replaced that it is loose at once."""
        self.routes.varying.add(hash((tensor.route, "grad")))
        getter, label = autograd._stored_grad, f"{tensor.label}.grad"
        self._reach(tensor, Fetch.CALL, getter, getter(tensor.value), label, "grad")
        self._finish()

    def _add_globals(self, frame: types.FrameType, usage: bytecode.Usage) -> None:
        variables = self._namespace(frame.f_globals, "")
        for name in usage.globals:
            if name not in variables.taken and name not in frame.f_globals:
                builtin = frame.f_builtins.get(name)
                if isinstance(builtin, types.BuiltinFunctionType):
                    foreign.require_pure(builtin)
                elif not isinstance(builtin, type):
                    self._add_entry(self._namespace(frame.f_builtins, ""), name, name, name)
            self._add_entry(variables, name, name, name)
        package = frame.f_globals.get("__package__") or ""
        parents = [package.rsplit(".", up)[0] for up in range(package.count(".") + 1)]
        for name in usage.imports:  # Each module that it may mean, whether relative or not.
            meanings = name, name.partition(".")[0], *(f"{p}.{name}".strip(".") for p in parents)
            for meaning in meanings:
                self._constant(sys.modules.get(meaning), meaning)

    def _namespace(self, variables: dict[str, Any], label: str) -> Node:
        """The globals of a module, which its functions and the module object share."""
        if id(variables) not in self.nodes:
            register = self.guards.add(ARGS, Fetch.CONSTANT, variables, Check.NOTHING, None, label)
            self.nodes[id(variables)] = Node(variables, register, id(variables), label)
        return self.nodes[id(variables)]

    # One step.

    def _constant(self, value: Any, label: str) -> None:
        known = self.nodes.get(id(value))
        if type(value) not in ATOMS and (not known or known.loose):
            self._reach(Node(None, ARGS, 0, ""), Fetch.CONSTANT, value, value, label, id(value))

    def _reach(
        self,
        parent: Node,
        fetch: Fetch,
        key: Any,
        value: Any,
        label: str,
        turn: Any,
        name: str | None = None,
    ) -> None:
        """Guards `value`. `turn` tells it from its siblings, and code calls it `name`."""
        if len(self.guards.labels) > _MOST_STEPS:
            raise Uncompilable("it reaches more Python objects than are worth checking")
        step = functools.partial(self.guards.add, parent.register, fetch, key)
        kind = type(value)
        if kind is Float:
            value._register, value._label = step(Check.TYPE, float, label), label
            return
        if kind in ATOMS or value is MISSING or issubclass(kind, foreign.IMMUTABLE):
            step(Check.SAME, value, label)
            if kind is str:
                self.usage.strings.add(value)
            return
        if issubclass(kind, foreign.EQUATABLE):
            step(Check.EQUAL, value, label)
            return
        node = self.nodes.get(id(value))
        if node:
            step(Check.ALIAS, node.register, label)
        else:
            node = Node(value, 0, hash((parent.route, turn)), label)
            node.in_arguments = parent.in_arguments and fetch in (Fetch.ITEM, Fetch.ENTRY)
            node.register = step(*self._check_for(node), label)
            self.pending.append(node)
        if kind is dict:
            node.in_namespace |= parent.in_namespace
            self._add_keys(node, name)
            if name and not node.whole:
                self.dicts.append((node, name))

    def _check_for(self, node: Node) -> tuple[Check, Any]:
        value, kind = node.value, type(node.value)
        if issubclass(kind, _WITHOUT_IDENTITY):
            return Check.TYPE, kind
        self.nodes[id(value)] = node
        if issubclass(kind, _C.TensorBase):
            stamp = _C.stamp(value)
            varies = self.routes.varies(node.route, hash((id(value), stamp[1])))
            has_history = _C.requires_grad(value) and not _C.is_variable(value)
            node.loose = (varies or has_history or node.in_arguments) and not _C.layout_of(value)
            if node.loose and id(value) in self.dynamic:
                return Check.DISTINCT, kind
            return (Check.SIGNATURE, _C.signature(value)) if node.loose else (Check.CAPTURED, stamp)
        base = foreign.native_base(kind)
        if base in places.CONTAINERS or base in _MEMBERS or base in _FUNCTION_PARTS:
            is_given = node.in_arguments and base in (list, dict, OrderedDict)
            node.loose = self.routes.varies(node.route, id(value)) or is_given
        return (Check.DISTINCT, kind) if node.loose else (Check.SAME, value)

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
            self._add_items(node, tuple(tuple.__iter__(value)))
        elif base in (dict, defaultdict):
            if kind is not dict:
                self._add_entries(node)
            self._add_members(node, ("default_factory",) if base is defaultdict else ())
        elif base in places.CONTAINERS:
            self._add_contents(node, base)
        elif base in _MEMBERS:
            self._add_members(node, _MEMBERS[base])
        elif base in _VIEWS:
            self._reach(node, Fetch.CALL, _VIEWS[base], _VIEWS[base](value), node.label, "view")
        elif issubclass(base, np.generic):
            self._reach(node, Fetch.CALL, base.tobytes, value.tobytes(), node.label, "bytes")
            return
        elif base is types.CellType:
            self._add_field(node, Fetch.CELL, None, node.label, node.label)
        elif base is types.FunctionType:
            self.functions[id(value.__code__)].append(node)
            if id(value.__code__) in self.running:
                self._add_function(node)
        elif issubclass(base, type):
            self._add_class(node)
            return
        elif base is not types.ModuleType and base not in ATOMS:
            self._add_native(node)
            return
        self._add_owner(node, base)

    def _add_native(self, node: Node) -> None:
        value = node.value
        if isinstance(value, types.BuiltinFunctionType | types.MethodWrapperType):
            owner = value.__self__
            if owner is not None and not isinstance(owner, types.ModuleType):
                self._constant(owner, node.label)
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

    def _add_members(self, node: Node, members: Iterable[str]) -> None:
        for member in members:
            getter = operator.attrgetter(member)
            label = node.label if member == "__func__" else f"{node.label}.{member}"
            label = "self" if member == "__self__" else label
            self._reach(node, Fetch.CALL, getter, getter(node.value), label, member)

    def _add_function(self, node: Node) -> None:
        function = node.value
        if node.whole:
            return
        node.whole = True
        if node.loose or foreign.origin_of(function.__code__.co_filename) is not Origin.TRUSTED:
            self._add_members(node, ("__code__", "__defaults__", "__kwdefaults__"))
        if node.loose:
            getter = operator.attrgetter("__globals__")
            self.guards.add(
                node.register, Fetch.CALL, getter, Check.SAME, function.__globals__, node.label
            )
        for i, name in enumerate(function.__code__.co_freevars):
            cell = function.__closure__[i]
            if node.loose:
                self._reach(node, Fetch.CALL, functools.partial(_cell_of, i), cell, name, i)
            else:
                self._reach(node, Fetch.CONSTANT, cell, cell, name, i)

    # Containers.

    def _add_field(self, node: Node, fetch: Fetch, key: Any, label: str, name: str | None) -> None:
        old = places.read(node.value, key)
        self.places.append(places.Field(node.value, node.register, key, old, label, name))
        turn = key if type(key) in ATOMS else label
        getter = key.__get__ if fetch is Fetch.CALL else key
        self._reach(node, fetch, getter, old, label, turn, name)

    def _add_pattern(self, node: Node, pattern: tuple[Any, ...]) -> None:
        if len(pattern) > _MOST_ITEMS:
            raise Uncompilable(f"it uses {node.label}, which is too long to check on each call")
        self.guards.add(node.register, Fetch.SELF, None, Check.CONTENTS, pattern, node.label)

    def _add_items(self, node: Node, items: tuple[Any, ...], labels: Iterable[str] = ()) -> None:
        """For a tuple or a list."""
        named = dict(enumerate(labels))
        pattern = tuple(
            item if type(item) in ATOMS and i not in named else ANY for i, item in enumerate(items)
        )
        self._add_pattern(node, pattern)
        self.usage.strings.update(item for item in items if type(item) is str)
        is_list = isinstance(node.value, list)
        for i in (i for i, expected in enumerate(pattern) if expected is ANY):
            label = named.get(i) or f"{node.label}[{i}]"
            if is_list:
                self._add_field(node, Fetch.ITEM, i, label, None)
            else:
                self._reach(node, Fetch.ITEM, i, items[i], label, i)
        if is_list:
            kind = places.CONTAINERS[list]
            self.places.append(places.Contents(node.value, kind, items, pattern, node.label))

    def _add_entry(self, node: Node, key: Any, label: str, name: str | None) -> None:
        if key not in node.taken:
            node.taken.add(key)
            self._add_field(node, Fetch.ENTRY, key, label, name)

    def _add_keys(self, node: Node, name: str | None) -> None:
        """Guards as much of a dict as code can use that calls it `name`."""
        usage = self.usage
        is_by_name = not usage.any_attribute and not (usage.compares_or_shows and node.in_namespace)
        keys = usage.keys.get(name) if name and is_by_name else None
        if keys is None:
            self._add_entries(node)
        for key in keys or ():
            self._add_entry(node, key, f"{node.label}[{key!r}]", None)

    def _add_entries(self, node: Node) -> None:
        if node.whole:
            return
        node.whole = True
        earlier = {field.key: field.old for field in self._fields_of(node)} if node.taken else {}
        if any(not _C.same(places.read(node.value, k), old) for k, old in earlier.items()):
            raise Uncompilable(f"it changes {node.label}")
        kind = places.CONTAINERS[dict]
        old = kind.items(node.value)
        pattern = tuple(ANY if i % 2 and type(v) not in ATOMS else v for i, v in enumerate(old))
        self._add_pattern(node, pattern)
        self.usage.strings.update(item for item in old if type(item) is str)
        self.integer_keys.update(key for key in old[::2] if type(key) is int and key > 0)
        if not isinstance(node.value, OrderedDict):
            self.places.append(places.Contents(node.value, kind, old, pattern, node.label))
        for i in range(0, len(old), 2):
            key, is_atom = old[i], type(old[i]) in ATOMS
            self._constant(key, f"a key of {node.label}")
            if pattern[i + 1] is ANY:
                label = f"{node.label}[{repr(key) if is_atom else f'key {i // 2}'}]"
                self._add_entry(node, key, key if node.register == KWARGS else label, None)

    def _fields_of(self, node: Node) -> Iterable[places.Field]:
        return (p for p in self.places if isinstance(p, places.Field) and p.holder is node.value)

    def _add_contents(self, node: Node, base: type) -> None:
        value, kind = node.value, places.CONTAINERS[base]
        if base is list:
            self._add_items(node, kind.items(value))
            return
        if base is np.ndarray:
            if value.dtype.hasobject or value.nbytes > _MOST_ARRAY_BYTES:
                raise Uncompilable(f"it uses {node.label}, an array too costly to check")
            self.arrays.append(value)
        old = pattern = kind.items(value)
        if base is OrderedDict:  # Its order is kept apart from its entries.
            self._add_entries(node)
            self.guards.add(node.register, Fetch.CALL, _order_of, Check.SAME, old[::2], node.label)
            pattern = tuple(ANY if i % 2 and type(v) not in ATOMS else v for i, v in enumerate(old))
        else:
            self._reach(node, Fetch.CALL, kind.items, old, node.label, "items")
        self.places.append(places.Contents(value, kind, old, pattern, node.label))

    # Attributes.

    def _add_class(self, node: Node) -> None:
        cls = node.value
        if foreign.is_native(cls):
            foreign.require_pure(cls)
            return
        if foreign.package_of(cls) in ("frit", "numpy"):
            return
        for base in (*cls.__bases__, type(cls)):
            if not foreign.is_native(base):
                self._constant(base, base.__name__)
        node.label = cls.__name__
        getter = operator.attrgetter("__bases__")
        self.guards.add(node.register, Fetch.CALL, getter, Check.SAME, cls.__bases__, node.label)
        self._add_namespace(node, Fetch.DICT, None, vars(cls))
        self.owners.append(node)
        self._add_attributes(node)

    def _add_owner(self, node: Node, base: type) -> None:
        value, kind = node.value, type(node.value)
        if kind is not base and foreign.package_of(kind) != "frit":
            self._constant(kind, kind.__name__)
            self.guards.add(node.register, Fetch.TYPE, None, Check.SAME, kind, node.label)
        if base is types.ModuleType:
            node.attributes = self._namespace(vars(value), node.label)
        elif base is threading.local:
            self._add_namespace(node, Fetch.CALL, _own_attributes, _own_attributes(value))
        elif kind.__dictoffset__:
            self._add_namespace(node, Fetch.DICT, None, _C.attributes_of(value))
        elif kind is base:
            return
        self.owners.append(node)
        self._add_attributes(node)

    def _add_namespace(self, node: Node, fetch: Fetch, key: Any, attributes: Any) -> None:
        """Guards which attributes there are. A class is itself the holder of its own."""
        known = self.nodes.get(id(attributes))
        check: tuple[Check, Any] = (Check.ALIAS, known.register) if known else (Check.NOTHING, None)
        register = self.guards.add(node.register, fetch, key, *check, node.label)
        holder = node.value if isinstance(node.value, type) else attributes
        node.attributes = known or Node(holder, register, hash((node.route, ".")), node.label)
        node.attributes.in_namespace |= isinstance(node.value, types.SimpleNamespace)
        if holder is attributes:
            self.nodes[id(holder)] = node.attributes
        node.keys = frozenset(attributes)
        pattern = tuple(item for name in attributes for item in (name, ANY))
        label = f"the set of attributes of {node.label}"
        self.guards.add(register, Fetch.SELF, None, Check.CONTENTS, pattern, label)

    def _wanted(self, node: Node, present: Any) -> list[str]:
        """Which of the attributes that are present code may use."""
        usage, value = self.usage, node.value
        names = [name for name in present if name in usage.attributes]
        if isinstance(value, type):
            names += [name for name in present if _is_special(name, present[name])]
            is_library = foreign.is_library(sys.modules.get(value.__module__))
        else:
            is_library = foreign.is_library(value)
            names += ["__getattr__"] if "__getattr__" in present else []
        # Its own `==` and `repr` are native, and read all that it has.
        is_read_whole = usage.compares_or_shows and isinstance(value, types.SimpleNamespace)
        if usage.any_attribute or is_read_whole:
            hidden = "__", "_abc_"
            names += [
                name
                for name in present
                if (name in usage.strings if is_library else not name.startswith(hidden))
            ]
        return names

    def _add_attributes(self, node: Node) -> None:
        value, usage = node.value, self.usage
        if node.attributes:
            present = vars(value) if isinstance(value, type) else node.attributes.value
            names = self._wanted(node, present)
            if node.keys is not None:
                names = [name for name in names if name in node.keys]
            elif not foreign.is_library(value):
                absent = usage.probed | (usage.attributes.keys() & usage.assigned)
                names += sorted(absent - present.keys())
            for name in names:
                self._add_attribute(node, node.attributes, name)
        if isinstance(value, types.FunctionType):
            members = [m for m in _FUNCTION_MEMBERS if m in usage.attributes]
            self._add_members(node, [m for m in members if m not in node.taken])
            node.taken.update(members)
        if not isinstance(value, type | _C.TensorBase):
            self._add_declared(node)

    def _add_attribute(self, node: Node, attributes: Node, name: str) -> None:
        label = f"{node.label}.{name}"
        if not isinstance(node.value, type):
            self._add_entry(attributes, name, label, name)
        elif name not in attributes.taken:
            attributes.taken.add(name)
            old = places.read(node.value, name)
            self.places.append(places.Field(node.value, node.register, name, old, label, name))
            self._reach(attributes, Fetch.ENTRY, name, old, label, name, name)

    def _add_declared(self, node: Node) -> None:
        """The attributes in `__slots__`."""
        for name, member in declared_slots(type(node.value)).items():
            is_used = self.usage.any_attribute or name in self.usage.attributes
            if is_used and member not in node.taken:
                node.taken.add(member)
                self._add_field(node, Fetch.CALL, member, f"{node.label}.{name}", name)

    # After the function has run.

    def changes(self) -> list[places.Field | places.Contents]:
        changed = [place for place in self.places if place.has_changed()]
        for node in self.owners:
            if node.attributes and node.keys is not None:
                holder = node.attributes.value
                present = vars(holder) if isinstance(holder, type) else holder
                for name in sorted(present.keys() - node.keys):
                    label = f"{node.label}.{name}"
                    changed.append(places.Field(holder, 0, name, MISSING, label, name))
        return changed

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


_FUNCTION_PARTS = types.FunctionType, types.CellType, defaultdict


def _cell_of(index: int, function: types.FunctionType) -> Any:
    return (function.__closure__ or ())[index]


def _order_of(mapping: OrderedDict[Any, Any]) -> tuple[Any, ...]:
    return tuple(OrderedDict.__iter__(mapping))


def declared_slots(cls: type) -> dict[str, Any]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }
