"""The steps of a walk over Python objects: guarding one object, and what a container holds.

An object is first guarded by identity. Once a route has been seen to lead to another object, it is
loose: any object will do whose type and contents agree. A loose tensor is an input of the function.
"""

from __future__ import annotations

import functools
import operator
import threading
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _C
from . import bytecode, foreign, places
from .floats import Float
from .foreign import Uncompilable
from .guards import ANY, ARGS, KWARGS, MISSING, Check, Fetch, Guards

_MOST_STEPS = 200_000
_MOST_ITEMS = 200_000  # Of one container.
_MOST_ARRAY_BYTES = 16 << 20

ATOMS = frozenset((type(None), bool, int, float, str, bytes))

# Native classes whose instances hold nothing but these members and their attributes.
MEMBERS: dict[type, tuple[str, ...]] = {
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
_FUNCTION_PARTS = types.FunctionType, types.CellType, defaultdict
_WITHOUT_IDENTITY = tuple, types.MethodType, slice, np.generic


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


def _order_of(mapping: OrderedDict[Any, Any]) -> tuple[Any, ...]:
    return tuple(OrderedDict.__iter__(mapping))


class Walk:
    """What has been reached. A new object waits in `pending` for its parts to be reached too."""

    def __init__(self, routes: Routes, dynamic: Container[int]) -> None:
        self.dynamic = dynamic  # The addresses of the tensors whose shapes are guarded elsewhere.
        self.routes = routes
        self.guards = Guards()
        self.nodes: dict[int, Node] = {}  # By address.
        self.places: list[places.Field | places.Contents] = []
        self.arrays: list[np.ndarray] = []
        self.usage = bytecode.Usage()
        self.dicts: list[tuple[Node, str]] = []  # Those guarded by key, and the names they go by.
        self.integer_keys: set[int] = set()
        self.pending: deque[Node] = deque()

    # One step.

    def constant(self, value: Any, label: str) -> None:
        known = self.nodes.get(id(value))
        if type(value) not in ATOMS and (not known or known.loose):
            self.reach(Node(None, ARGS, 0, ""), Fetch.CONSTANT, value, value, label, id(value))

    def reach(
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
            self.add_keys(node, name)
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
        if base in places.CONTAINERS or base in MEMBERS or base in _FUNCTION_PARTS:
            is_given = node.in_arguments and base in (list, dict, OrderedDict)
            node.loose = self.routes.varies(node.route, id(value)) or is_given
        return (Check.DISTINCT, kind) if node.loose else (Check.SAME, value)

    def namespace(self, variables: dict[str, Any], label: str) -> Node:
        """The globals of a module, which its functions and the module object share."""
        if id(variables) not in self.nodes:
            register = self.guards.add(ARGS, Fetch.CONSTANT, variables, Check.NOTHING, None, label)
            self.nodes[id(variables)] = Node(variables, register, id(variables), label)
        return self.nodes[id(variables)]

    def add_members(self, node: Node, members: Iterable[str]) -> None:
        for member in members:
            getter = operator.attrgetter(member)
            label = node.label if member == "__func__" else f"{node.label}.{member}"
            label = "self" if member == "__self__" else label
            self.reach(node, Fetch.CALL, getter, getter(node.value), label, member)

    # Containers.

    def add_field(self, node: Node, fetch: Fetch, key: Any, label: str, name: str | None) -> None:
        old = places.read(node.value, key)
        self.places.append(places.Field(node.value, node.register, key, old, label, name))
        turn = key if type(key) in ATOMS else label
        getter = key.__get__ if fetch is Fetch.CALL else key
        self.reach(node, fetch, getter, old, label, turn, name)

    def _add_pattern(self, node: Node, pattern: tuple[Any, ...]) -> None:
        if len(pattern) > _MOST_ITEMS:
            raise Uncompilable(f"it uses {node.label}, which is too long to check on each call")
        self.guards.add(node.register, Fetch.SELF, None, Check.CONTENTS, pattern, node.label)

    def add_items(self, node: Node, items: tuple[Any, ...], labels: Iterable[str] = ()) -> None:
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
                self.add_field(node, Fetch.ITEM, i, label, None)
            else:
                self.reach(node, Fetch.ITEM, i, items[i], label, i)
        if is_list:
            kind = places.CONTAINERS[list]
            self.places.append(places.Contents(node.value, kind, items, pattern, node.label))

    def add_entry(self, node: Node, key: Any, label: str, name: str | None) -> None:
        if key not in node.taken:
            node.taken.add(key)
            self.add_field(node, Fetch.ENTRY, key, label, name)

    def add_keys(self, node: Node, name: str | None) -> None:
        """Guards as much of a dict as code can use that calls it `name`."""
        usage = self.usage
        is_by_name = not usage.any_attribute and not (usage.compares_or_shows and node.in_namespace)
        keys = usage.keys.get(name) if name and is_by_name else None
        if keys is None:
            self.add_entries(node)
        for key in keys or ():
            self.add_entry(node, key, f"{node.label}[{key!r}]", None)

    def add_entries(self, node: Node) -> None:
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
            self.constant(key, f"a key of {node.label}")
            if pattern[i + 1] is ANY:
                label = f"{node.label}[{repr(key) if is_atom else f'key {i // 2}'}]"
                self.add_entry(node, key, key if node.register == KWARGS else label, None)

    def _fields_of(self, node: Node) -> Iterable[places.Field]:
        return (p for p in self.places if isinstance(p, places.Field) and p.holder is node.value)

    def add_contents(self, node: Node, base: type) -> None:
        value, kind = node.value, places.CONTAINERS[base]
        if base is list:
            self.add_items(node, kind.items(value))
            return
        if base is np.ndarray:
            if value.dtype.hasobject or value.nbytes > _MOST_ARRAY_BYTES:
                raise Uncompilable(f"it uses {node.label}, an array too costly to check")
            self.arrays.append(value)
        old = pattern = kind.items(value)
        if base is OrderedDict:  # Its order is kept apart from its entries.
            self.add_entries(node)
            self.guards.add(node.register, Fetch.CALL, _order_of, Check.SAME, old[::2], node.label)
            pattern = tuple(ANY if i % 2 and type(v) not in ATOMS else v for i, v in enumerate(old))
        else:
            self.reach(node, Fetch.CALL, kind.items, old, node.label, "items")
        self.places.append(places.Contents(value, kind, old, pattern, node.label))
