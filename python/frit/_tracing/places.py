"""Places that a function may write, each with what it held before, so that it can be put back."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable
from itertools import chain
from types import CellType, MemberDescriptorType
from typing import Any, NamedTuple

import numpy as np

from .. import _C
from .guards import ANY, MISSING


def read(holder: Any, key: Any) -> Any:
    """The contents of a cell, or a member, class attribute, entry or item."""
    try:
        if isinstance(holder, CellType):
            return holder.cell_contents
        if isinstance(key, MemberDescriptorType):
            return key.__get__(holder)
        if isinstance(holder, list):
            return list.__getitem__(holder, key)
    except (ValueError, AttributeError, IndexError):
        return MISSING
    return vars(holder).get(key, MISSING) if isinstance(holder, type) else _entry(holder, key)


def _entry(holder: dict[Any, Any], key: Any) -> Any:
    return dict.get(holder, key, MISSING)


def write(holder: Any, key: Any, value: Any) -> None:
    """The reverse of `read`, which calls none of the user's methods either."""
    owner: Any = OrderedDict if isinstance(holder, OrderedDict) else dict
    if isinstance(holder, CellType):
        assign, delete, key = setattr, delattr, "cell_contents"
    elif isinstance(key, MemberDescriptorType):
        assign, delete = _set_member, _delete_member
    elif isinstance(holder, type):
        assign, delete = type.__setattr__, type.__delattr__
    else:
        owner = list if isinstance(holder, list) else owner
        assign, delete = owner.__setitem__, owner.__delitem__
    if value is MISSING:
        delete(holder, key)
    else:
        assign(holder, key, value)


def _set_member(holder: Any, member: Any, value: Any) -> None:
    member.__set__(holder, value)


def _delete_member(holder: Any, member: Any) -> None:
    member.__delete__(holder)


class Field(NamedTuple):
    """A place that holds one value."""

    holder: Any
    register: int  # The holder's.
    key: Any
    old: Any
    label: str
    name: str | None  # That of a variable or attribute.

    def has_changed(self) -> bool:
        return not _C.same(read(self.holder, self.key), self.old)

    def restore(self) -> None:
        write(self.holder, self.key, self.old)


def _bytes_of(array: np.ndarray) -> tuple[Any, ...]:
    return array.dtype.str, array.shape, np.ndarray.tobytes(array)


def _refill_array(array: np.ndarray, old: tuple[Any, ...]) -> None:
    np.copyto(array, np.frombuffer(old[2], array.dtype).reshape(array.shape))


class Container(NamedTuple):
    """How to list what a kind of container holds, and how to give it that again."""

    items: Callable[[Any], tuple[Any, ...]]
    refill: Callable[[Any, tuple[Any, ...]], None]


def _collection(kind: Any, add: Callable[[Any, Any], None]) -> Container:
    def refill(container: Any, old: tuple[Any, ...]) -> None:
        kind.clear(container)
        add(container, old)

    return Container(lambda container: tuple(kind.__iter__(container)), refill)


def _mapping(kind: Any) -> Container:
    def refill(mapping: Any, old: tuple[Any, ...]) -> None:
        kind.clear(mapping)
        for key, value in zip(old[::2], old[1::2], strict=True):
            kind.__setitem__(mapping, key, value)

    return Container(lambda mapping: tuple(chain.from_iterable(kind.items(mapping))), refill)


CONTAINERS: dict[type, Container] = {
    list: _collection(list, list.extend),
    deque: _collection(deque, deque.extend),
    set: _collection(set, set.update),
    bytearray: _collection(bytearray, bytearray.extend),
    dict: _mapping(dict),
    OrderedDict: _mapping(OrderedDict),
    np.ndarray: Container(_bytes_of, _refill_array),
}


class Contents(NamedTuple):
    """All of a container, but for the items that are fields."""

    holder: Any
    kind: Container
    old: tuple[Any, ...]
    pattern: tuple[Any, ...]  # `old`, with ANY for each field.
    label: str
    name: None = None

    def has_changed(self) -> bool:
        now = self.kind.items(self.holder)
        return len(now) != len(self.old) or not all(
            expected is ANY or _C.same(item, expected)
            for item, expected in zip(now, self.pattern, strict=True)
        )

    def restore(self) -> None:
        self.kind.refill(self.holder, self.old)
