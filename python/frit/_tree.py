"""Nested tuples, lists and dicts as the flat lists that C takes, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple


class Branch(NamedTuple):
    """A container's structure. That of anything else, a leaf, is None."""

    kind: type
    keys: tuple[Any, ...] | None
    children: tuple[Branch | None, ...]


Structure = Branch | None


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves)


def _collect(node: Any, leaves: list[Any]) -> Structure:
    if isinstance(node, dict):
        return Branch(type(node), tuple(node), tuple(_collect(v, leaves) for v in node.values()))
    if isinstance(node, tuple | list):
        return Branch(type(node), None, tuple(_collect(child, leaves) for child in node))
    leaves.append(node)
    return None


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if keys is not None:
        mapping = kind()
        mapping.update(zip(keys, items, strict=True))
        return mapping
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))


def align(what: str, tree: Any, structure: Structure, repeat: bool = False) -> list[Any]:
    """The item of `tree` for each leaf of `structure`. With `repeat`, one may stand for many."""
    if not isinstance(tree, tuple | list | dict):
        if structure is None:
            return [tree]
        if repeat:
            return [tree for child in structure.children for _ in align(what, tree, child, True)]
    elif structure is not None and len(tree) == len(structure.children):
        keys = structure.keys
        if set(tree) == set(keys) if isinstance(tree, dict) and keys is not None else keys is None:
            pairs = zip(keys or range(len(tree)), structure.children, strict=True)
            return [item for key, child in pairs for item in align(what, tree[key], child, repeat)]
    raise ValueError(f"the structure of {what} does not match that of the values it is for")


def leaf_names(name: str, structure: Structure) -> list[str]:
    """How Python would reach each leaf from `name`, as in `state[1]['h']`."""
    if structure is None:
        return [name]
    return [leaf for place, child in _places(name, structure) for leaf in leaf_names(place, child)]


def _places(name: str, branch: Branch) -> Iterator[tuple[str, Structure]]:
    fields = getattr(branch.kind, "_fields", None)
    for i, child in enumerate(branch.children):
        key = i if branch.keys is None else branch.keys[i]
        yield f"{name}.{fields[i]}" if fields else f"{name}[{key!r}]", child


def leaves_like(name: str, tree: Any, structure: Structure, there: str, here: str) -> list[Any]:
    """The leaves of `tree` in the order of `structure`. An error says where the two differ."""
    own = flatten(tree)[1]
    if _outline(own) != _outline(structure):
        raise TypeError(f"{name} is {_outline(structure)} {there}, but {_outline(own)} {here}")
    if structure is None:
        return [tree]
    keys = range(len(tree)) if structure.keys is None else structure.keys
    return [
        leaf
        for key, (place, child) in zip(keys, _places(name, structure), strict=True)
        for leaf in leaves_like(place, tree[key], child, there, here)
    ]


def _outline(structure: Structure) -> str:
    if structure is None:
        return "a single value"
    if structure.keys is None:
        return f"a sequence of {len(structure.children)}"
    return f"a dict with the keys [{', '.join(sorted(map(repr, structure.keys)))}]"
