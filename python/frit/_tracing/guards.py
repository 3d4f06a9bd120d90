"""The check that precedes each compiled call, as steps that binding/guards.c runs.

A step fetches a value from an earlier one, checks it, and leaves it in a register of its own.
"""

from __future__ import annotations

import enum
from array import array
from collections.abc import Iterable
from typing import Any

from .. import _C

MISSING: Any = _C.MISSING  # What fetching gives for an entry that is not there.
ANY: Any = _C.ANY  # In the expected contents of a container, an item that has a step of its own.
ARGS, KWARGS = 0, 1  # The registers that come before those of the steps.


class Fetch(enum.IntEnum):
    CONSTANT = 0  # The key itself.
    SELF = 1  # The source itself, for a further check.
    ENTRY = 2
    ITEM = 3
    CELL = 4
    DICT = 5  # The attributes.
    TYPE = 6
    CALL = 7  # key(source).
    PAIR = 8  # key[0](source, what the register key[1] holds).


class Check(enum.IntEnum):
    NOTHING = 0
    SAME = 1  # The very object, or a number, string or tuple of them that cannot be told from it.
    EQUAL = 2
    TYPE = 3
    DISTINCT = 4  # Of that type, and neither another distinct value nor a fixed one.
    ALIAS = 5  # The object in that register.
    CONTENTS = 6  # The items of a list or tuple, or the keys and values of a dict in turn.
    CAPTURED = 7  # The tensor as `_C.stamp` found it.
    SIGNATURE = 8  # A distinct tensor of that `_C.signature`.


class Guards:
    def __init__(self) -> None:
        self.codes = array("i")
        self.keys: list[Any] = []
        self.expected: list[Any] = []
        self.labels = ["the arguments", "the keywords"]  # By register.

    def add(
        self, source: int, fetch: Fetch, key: Any, check: Check, expected: Any, label: str
    ) -> int:
        """Appends a step, and returns its register."""
        self.codes.extend((source, fetch, check))
        self.keys.append(key)
        self.expected.append(expected)
        self.labels.append(label)
        return len(self.labels) - 1

    def program(self, fixed: Iterable[int]) -> tuple[Any, ...]:
        """What `_C.check` takes, given the addresses that no distinct value may have."""
        addresses = array("L", sorted(fixed)).tobytes()
        loose = sum(check in (Check.DISTINCT, Check.SIGNATURE) for check in self.codes[2::3])
        table_size = 2 << loose.bit_length()
        return self.codes.tobytes(), tuple(self.keys), tuple(self.expected), addresses, table_size
