"""What a piece of code may read and write, by name."""

from __future__ import annotations

import dis
import re
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT"
_CALLS = "CALL", "PRECALL", "CALL_METHOD", "CALL_FUNCTION"
_VARIABLES = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW"
_PADDING = "EXTENDED_ARG", "PUSH_NULL", "NOP"

ATTRIBUTE_FUNCTIONS = frozenset("getattr hasattr setattr delattr".split())
_REACH_ANY_ATTRIBUTE = ATTRIBUTE_FUNCTIONS | frozenset(
    """vars dir attrgetter methodcaller __dict__ __getattribute__ __setattr__ __delattr__
    __getstate__ __reduce__ __reduce_ex__""".split()
)
_MUTATING_METHODS = frozenset(
    """append appendleft extend extendleft insert pop popleft popitem remove discard add clear
    update setdefault sort reverse rotate move_to_end fill __setitem__ __delitem__""".split()
)
_COMPARE_OR_SHOW = frozenset(
    """repr str ascii format format_map index count remove eq ne contains countOf indexOf
    __eq__ __ne__ __contains__ __repr__ __str__ __format__""".split()
)
_TENSOR_FACTS = "shape", "ndim", "dtype", "device"
_STATEMENT_ENDS = "STORE", "POP", "JUMP", "RETURN", "YIELD", "RAISE"
_FIELD_WITH_ATTRIBUTE = re.compile(r"\{[^{}:!]*\.\w")  # For str.format.


@dataclass
class Usage:
    """It errs on the side of too much, since it does not know which object a name is tried on."""

    globals: dict[str, None] = field(default_factory=dict)  # These two are ordered sets.
    attributes: dict[str, None] = field(default_factory=dict)
    imports: list[str] = field(default_factory=list)
    strings: set[str] = field(default_factory=set)
    # For a variable or attribute, the constants that it is subscripted by. None for other uses.
    keys: dict[str, list[Any] | None] = field(default_factory=dict)
    assigned: set[str] = field(default_factory=set)
    probed: set[str] = field(default_factory=set)  # Attributes that it can do without.
    any_attribute: bool = False
    mutates_containers: bool = False
    compares_or_shows: bool = False  # An object, which may be of any kind.

    def formats_attributes(self) -> bool:
        """Whether a string such as "{0.rate}" may be what names an attribute."""
        may_format = "format" in self.attributes or "format_map" in self.attributes
        return may_format and any(map(_FIELD_WITH_ATTRIBUTE.search, self.strings))

    def use(self, name: str, keys: list[Any] | None) -> None:
        known = self.keys.get(name, [])
        self.keys[name] = None if keys is None or known is None else known + keys


def _constant_key(after: list[dis.Instruction]) -> list[Any] | None:
    """[k] if these instructions do `[k]`, `[k] = ...` or `.get(k)` to the value before them."""
    match [(each.opname, each.argval, each.argrepr) for each in after]:
        case [(load, key, _), (use, _, text), *_] if load in _CONSTANTS:
            return [key] if use in ("BINARY_SUBSCR", "STORE_SUBSCR") or text == "[]" else None
        case [("LOAD_METHOD" | "LOAD_ATTR", "get", _), (load, key, _), (use, _, _), (then, _, _)]:
            is_whole_argument = use in _CALLS or (use in _CONSTANTS and then in _CALLS)
            return [key] if load in _CONSTANTS and is_whole_argument else None
    return None


def _literal_attribute(after: list[dis.Instruction]) -> str | None:
    """The name in `getattr(a.b, "name")` or `getattr(a.b, "name", None)`, given what follows."""
    match [(each.opname, each.argval) for each in after if each.opname != "LOAD_ATTR"][:4]:
        case [(first, _), ("LOAD_CONST", str(name)), (use, count), (then, total)]:
            alone = use in _CALLS and count == 2
            with_default = use in _CONSTANTS and then in _CALLS and total == 3
            return name if first in _VARIABLES and (alone or with_default) else None
    return None


def _compares_or_shows(instructions: list[dis.Instruction], i: int) -> bool:
    op, name = instructions[i].opname, instructions[i].argval
    before = instructions[i - 1]
    if op in ("COMPARE_OP", "CONTAINS_OP"):
        is_fact = before.opname == "LOAD_ATTR" and before.argval in _TENSOR_FACTS
        return before.opname not in _CONSTANTS and not is_fact
    is_named = instructions[i].opcode in dis.hasname and name in _COMPARE_OR_SHOW
    is_percent = op == "BINARY_MODULO" or (op == "BINARY_OP" and "%" in instructions[i].argrepr)
    if not (is_named or is_percent or op.startswith(("FORMAT", "CONVERT_VALUE"))):
        return False
    rest = (instructions[j].opname for j in range(i, len(instructions)))
    end = next((each for each in rest if each.startswith(_STATEMENT_ENDS)), "")
    return not end.startswith("RAISE")  # The text of an error is no result.


def usage_of(code: CodeType) -> Usage:
    usage = Usage(strings={each for each in code.co_consts if isinstance(each, str)})
    instructions = [each for each in dis.get_instructions(code) if each.opname not in _PADDING]
    for i, instruction in enumerate(instructions):
        op, name = instruction.opname, instruction.argval
        usage.compares_or_shows = usage.compares_or_shows or _compares_or_shows(instructions, i)
        if op == "IMPORT_NAME":
            usage.imports.append(name)
        elif op == "MATCH_CLASS":
            usage.any_attribute = True
        elif instruction.opcode in dis.hasname or op.endswith("DEREF"):
            _note_name(usage, op, name, instructions[i + 1 : i + 10])
        elif op.startswith(("INPLACE", "STORE_S", "DELETE_S")) or (
            op == "BINARY_OP" and instruction.argrepr.endswith("=")
        ):
            usage.mutates_containers = True
    if "AttributeError" in usage.globals:
        usage.probed |= usage.attributes.keys()
    return usage


def _note_name(usage: Usage, op: str, name: str, after: list[dis.Instruction]) -> None:
    if op.endswith(("ATTR", "METHOD", "IMPORT_FROM")):
        usage.attributes[name] = None
        usage.mutates_containers |= name in _MUTATING_METHODS
    elif not op.endswith("DEREF"):
        usage.globals[name] = None
    if op.startswith(("STORE", "DELETE")):
        usage.assigned.add(name)
    usage.use(name, _constant_key(after[:4]) if op.startswith("LOAD") else None)
    literal = _literal_attribute(after) if name in ("getattr", "hasattr") else None
    if literal:
        usage.attributes[literal] = None
        usage.probed.add(literal)
        usage.use(literal, None)
    else:
        usage.any_attribute |= name in _REACH_ANY_ATTRIBUTE
