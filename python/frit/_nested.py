"""Nested containers as what a file holds: tensors by name, and a JSON outline of everything else.

    {"layers": [w], "betas": (0.9, 0.999)}

has the tensor "layers.0" and this outline:

    {"dict": [["layers", [{"tensor": "layers.0"}]], ["betas", {"tuple": [0.9, 0.999]}]]}
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _C, _create


def is_array(value: object) -> bool:
    return isinstance(value, _C.TensorBase | np.ndarray)


def as_tensor(array: Any) -> Any:
    return _create.tensor(array, device="cpu") if isinstance(array, np.ndarray) else array


def take_apart(tree: Any) -> tuple[dict[str, Any], str]:
    """The tensors and the outline. A tensor that occurs twice, as tied weights do, has one name."""
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}

    def name_of(array: Any, place: str) -> str:
        if id(array) not in names:
            while place in arrays:  # Both {"a.b": x} and {"a": {"b": y}} ask for "a.b".
                place += f"#{len(arrays)}"
            names[id(array)], arrays[place] = place, array
        return names[id(array)]

    def outline(node: Any, path: tuple[Any, ...]) -> Any:
        if isinstance(node, np.bool_ | np.integer | np.floating):
            node = node.item()
        if node is None or isinstance(node, int | float | str):
            return node
        if isinstance(node, Mapping):
            return {"dict": [[outline(k, path), outline(v, (*path, k))] for k, v in node.items()]}
        if isinstance(node, list | tuple):
            items = [outline(item, (*path, i)) for i, item in enumerate(node)]
            return {"tuple": items} if isinstance(node, tuple) else items
        place = ".".join(map(str, path))
        if is_array(node):
            return {"tensor": name_of(node, place)}
        raise TypeError(
            f'cannot save the {type(node).__name__} at "{place}": a file holds tensors, numbers, '
            "strings and None, in dicts, lists and tuples"
        )

    text = json.dumps(outline(tree, ()), separators=(",", ":"))
    return {name: as_tensor(array) for name, array in arrays.items()}, text


def put_together(tensors: Mapping[str, Any], text: str) -> Any:
    """Raises ValueError unless the outline is sound, and has a place for exactly these tensors."""
    unplaced = set(tensors)

    def build(node: Any) -> Any:
        match node:
            case list():
                return [build(item) for item in node]
            case {"tuple": list(items)}:
                return tuple(build(item) for item in items)
            case {"dict": list(pairs)}:
                return {build(key): build(value) for key, value in pairs}
            case {"tensor": str(name)} if name in tensors:
                unplaced.discard(name)
                return tensors[name]
            case dict():
                raise ValueError(f"nothing in the file is {json.dumps(node):.200}")
        return node

    try:
        tree = build(json.loads(text))
    except (TypeError, RecursionError) as error:
        raise ValueError(error) from None
    if unplaced:
        raise ValueError(f'it has no place for the tensor "{min(unplaced)}"')
    return tree
