"""The attributes of the objects, classes and modules that a walk has reached.

Only those that some code names are guarded. So when more code starts to run, each owner of
attributes is visited again.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

from .. import _C
from . import foreign, places
from .guards import ANY, MISSING, Check, Fetch
from .walk import Node, Walk

_FUNCTION_MEMBERS = "__name__", "__qualname__", "__doc__", "__module__", "__code__", "__defaults__"


def _is_special(name: str, value: Any) -> bool:
    """Whether Python may call it unnamed."""
    return name.startswith("__") and isinstance(
        value, types.FunctionType | classmethod | staticmethod | property | functools.partialmethod
    )


def _own_attributes(local: threading.local) -> Any:
    return threading.local.__getattribute__(local, "__dict__")


def declared_slots(cls: type) -> dict[str, Any]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


class Attributes:
    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.owners: list[Node] = []  # Whatever has attributes.

    def add_newly_named(self) -> None:
        for node in list(self.owners):
            self._add_attributes(node)

    def created(self) -> Iterator[places.Field]:
        """The attributes that did not exist when their owners were reached."""
        for node in self.owners:
            if node.attributes and node.keys is not None:
                holder = node.attributes.value
                present = vars(holder) if isinstance(holder, type) else holder
                for name in sorted(present.keys() - node.keys):
                    label = f"{node.label}.{name}"
                    yield places.Field(holder, 0, name, MISSING, label, name)

    def add_class(self, node: Node) -> None:
        cls = node.value
        if foreign.is_native(cls):
            foreign.require_pure(cls)
            return
        if foreign.package_of(cls) in ("frit", "numpy"):
            return
        for base in (*cls.__bases__, type(cls)):
            if not foreign.is_native(base):
                self.walk.constant(base, base.__name__)
        node.label = cls.__name__
        getter = operator.attrgetter("__bases__")
        self.walk.guards.add(
            node.register, Fetch.CALL, getter, Check.SAME, cls.__bases__, node.label
        )
        self._add_namespace(node, Fetch.DICT, None, vars(cls))
        self.owners.append(node)
        self._add_attributes(node)

    def add_owner(self, node: Node, base: type) -> None:
        value, kind = node.value, type(node.value)
        if kind is not base and foreign.package_of(kind) != "frit":
            self.walk.constant(kind, kind.__name__)
            self.walk.guards.add(node.register, Fetch.TYPE, None, Check.SAME, kind, node.label)
        if base is types.ModuleType:
            node.attributes = self.walk.namespace(vars(value), node.label)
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
        known = self.walk.nodes.get(id(attributes))
        check: tuple[Check, Any] = (Check.ALIAS, known.register) if known else (Check.NOTHING, None)
        register = self.walk.guards.add(node.register, fetch, key, *check, node.label)
        holder = node.value if isinstance(node.value, type) else attributes
        node.attributes = known or Node(holder, register, hash((node.route, ".")), node.label)
        node.attributes.in_namespace |= isinstance(node.value, types.SimpleNamespace)
        if holder is attributes:
            self.walk.nodes[id(holder)] = node.attributes
        node.keys = frozenset(attributes)
        pattern = tuple(item for name in attributes for item in (name, ANY))
        label = f"the set of attributes of {node.label}"
        self.walk.guards.add(register, Fetch.SELF, None, Check.CONTENTS, pattern, label)

    def _wanted(self, node: Node, present: Any) -> list[str]:
        """Which of the attributes that are present code may use."""
        usage, value = self.walk.usage, node.value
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
        value, usage = node.value, self.walk.usage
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
            self.walk.add_members(node, [m for m in members if m not in node.taken])
            node.taken.update(members)
        if not isinstance(value, type | _C.TensorBase):
            self._add_declared(node)

    def _add_attribute(self, node: Node, attributes: Node, name: str) -> None:
        label = f"{node.label}.{name}"
        if not isinstance(node.value, type):
            self.walk.add_entry(attributes, name, label, name)
        elif name not in attributes.taken:
            attributes.taken.add(name)
            old = places.read(node.value, name)
            self.walk.places.append(places.Field(node.value, node.register, name, old, label, name))
            self.walk.reach(attributes, Fetch.ENTRY, name, old, label, name, name)

    def _add_declared(self, node: Node) -> None:
        """The attributes in `__slots__`."""
        for name, member in declared_slots(type(node.value)).items():
            is_used = self.walk.usage.any_attribute or name in self.walk.usage.attributes
            if is_used and member not in node.taken:
                node.taken.add(member)
                self.walk.add_field(node, Fetch.CALL, member, f"{node.label}.{name}", name)
