"""Loops and branches that stay in the graph. Each calls its functions on stand-ins, to record them.

Carries, rows and results are tensors, numbers or None, or nested tuples, lists and dicts of them.
"""

from __future__ import annotations

import contextlib as _contextlib
import numbers as _numbers
import operator as _operator
import typing as _typing

import numpy as _np

from . import _C, _create, _tree

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from ._tensor import Tensor

_NO_LIMIT = -1


def _is_tensor(leaf: Any) -> bool:
    return isinstance(leaf, _C.TensorBase)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, _numbers.Complex | _np.bool_)


def _kind(leaf: Any) -> int:
    """As that of a dtype."""
    if _is_tensor(leaf):
        return int(leaf.dtype._kind)
    if isinstance(leaf, bool | _np.bool_):
        return 0
    return 3 - isinstance(leaf, _numbers.Real) - isinstance(leaf, _numbers.Integral)


def _as_tensor(leaf: Any, name: str, device: Any, model: Any = None) -> Any:
    """A number takes the dtype of `model`, if that can hold it. None stays as it is."""
    if leaf is None or _is_tensor(leaf):
        return leaf
    if isinstance(leaf, _np.ndarray):
        return _create.tensor(leaf, device=device)
    if not _is_number(leaf):
        raise TypeError(f"{name} must be a tensor, a number or None, not {type(leaf).__name__}")
    fits = model is not None and _kind(leaf) <= _kind(model)
    return _create.full((), leaf, dtype=model.dtype if fits else None, device=device)


def _tensors(leaves: Sequence[Any], names: Sequence[str], device: Any) -> list[Any]:
    return [_as_tensor(leaf, name, device) for leaf, name in zip(leaves, names, strict=True)]


def _device(*trees: Any) -> Any:
    """Where numbers become tensors: beside the first tensor, or else on the default device."""
    return next((leaf.device for leaf in _tree.flatten(trees)[0] if _is_tensor(leaf)), None)


def _describe(leaf: Any) -> str:
    return "None" if leaf is None else f"{leaf.dtype} of shape {tuple(leaf.shape)}"


def _agree(a: Any, b: Any) -> bool:
    return a is b if a is None or b is None else (a.shape, a.dtype) == (b.shape, b.dtype)


def _present(leaves: Sequence[Any]) -> list[Any]:
    return [leaf for leaf in leaves if leaf is not None]


def _filled(leaves: Sequence[Any], results: Iterator[Any]) -> list[Any]:
    return [None if leaf is None else next(results) for leaf in leaves]


def _count(name: str, steps: int | None) -> int:
    if steps is None:
        return _NO_LIMIT
    steps = steps if isinstance(steps, _numbers.Integral) else _operator.index(steps)
    if steps < 0:
        raise ValueError(f"{name} must not be negative, but is {steps}")
    return steps


@_contextlib.contextmanager
def _recording() -> Iterator[int]:
    """Opens a body, inside a scope that owns its results and ends it if nothing else has."""
    around = _C.scope_begin()
    try:
        yield _C.body_begin()
    finally:
        _C.scope_end(around)


class _Carry:
    """What a loop hands from step to step."""

    def __init__(self, name: str, tree: Any, device: Any) -> None:
        leaves, self.structure = _tree.flatten(tree)
        self.name, self.device = name, device
        self.names = _tree.leaf_names(name, self.structure)
        self.first = _tensors(leaves, self.names, device)
        self.numbers = {i: leaf for i, leaf in enumerate(leaves) if _is_number(leaf)}
        self.changes_left = 2 * len(self.numbers)

    def stand_ins(self) -> list[Any]:
        return [None if leaf is None else _C.body_input(leaf) for leaf in self.first]

    def after_step(self, tree: Any) -> list[Any] | None:
        """The next carry's tensors. A number that starts a carry takes the dtype that a step gives
        it, as in JAX, and then this gives None: the step has to be recorded again."""
        leaves = _tree.leaves_like(self.name, tree, self.structure, "at first", "after a step")
        triples = zip(leaves, self.names, self.first, strict=True)
        leaves = [_as_tensor(leaf, name, self.device, first) for leaf, name, first in triples]
        if self._adopt_dtypes(leaves):
            return None
        for name, first, leaf in zip(self.names, self.first, leaves, strict=True):
            if not _agree(first, leaf):
                raise TypeError(
                    f"{name} is {_describe(first)} at first, but {_describe(leaf)} after a step"
                )
        return _present(leaves)

    def _adopt_dtypes(self, leaves: Sequence[Any]) -> bool:
        changed = [
            i
            for i, number in self.numbers.items()
            if leaves[i] is not None
            and leaves[i].dtype is not self.first[i].dtype
            and _kind(number) <= _kind(leaves[i])
        ]
        if not changed or not self.changes_left:
            return False
        self.changes_left -= 1
        for i in changed:
            self.first[i] = _as_tensor(self.numbers[i], self.names[i], self.device, leaves[i])
        return True

    def last(self, results: Iterator[Any]) -> Any:
        return _tree.unflatten(self.structure, _filled(self.first, results))


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each row `x` of `xs`, and returns the last carry and the
    stacked `y`. The carry starts as `init`, and keeps its structure, shapes and dtypes.

    `length` is the number of steps, which is needed if `xs` holds no tensor. With `reverse` the
    steps go from the last row to the first, and each `y` stays beside its `x`.
    """
    device = _device(init, xs)
    carry = _Carry("carry", init, device)
    rows, row_structure = _tree.flatten(xs)
    row_names = _tree.leaf_names("xs", row_structure)
    rows = _tensors(rows, row_names, device)
    steps = _scan_steps(rows, row_names, length)
    while True:
        with _recording() as body:
            x = _tree.unflatten(row_structure, _filled(rows, map(_C.body_row, _present(rows))))
            pair = f(_tree.unflatten(carry.structure, carry.stand_ins()), x)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError("the function of a scan must return a pair (carry, y)")
            carried = carry.after_step(pair[0])
            if carried is None:
                continue
            ys, y_structure = _tree.flatten(pair[1])
            ys = _tensors(ys, _tree.leaf_names("y", y_structure), device)
            outputs = carried + _present(ys)
            results = iter(_C.scan(body, outputs, steps, reverse, len(outputs)))
        return carry.last(results), _tree.unflatten(y_structure, _filled(ys, results))


def _scan_steps(rows: Sequence[Any], names: Sequence[str], length: int | None) -> int:
    steps, source = _count("length", length), "length is"
    for row, name in zip(rows, names, strict=True):
        if row is None:
            continue
        if not row.ndim:
            raise ValueError(f"{name} has no axis to scan along")
        if steps == _NO_LIMIT:
            steps, source = row.shape[0], f"{name} has"
        if row.shape[0] != steps:
            raise ValueError(f"{name} has {row.shape[0]} rows, but {source} {steps}")
    if steps == _NO_LIMIT:
        raise ValueError("a scan with no xs needs a length")
    return steps


def while_loop(
    cond: Callable[..., Tensor | bool],
    body: Callable[..., Any],
    carried: Sequence[Any],
    max_steps: int | None = None,
) -> Any:
    """Runs `carried = body(*carried)` while `cond(*carried)` is true, and returns the last.

    It stops after `max_steps` steps at the latest. Reverse derivatives need that limit.
    """
    if not isinstance(carried, tuple | list):
        raise TypeError(f"carried must be a tuple or a list, not {type(carried).__name__}")
    limit, device = _count("max_steps", max_steps), _device(carried)
    carry = _Carry("carried", carried, device)
    while True:
        with _recording() as scope:
            inputs = carry.stand_ins()
            copies = _filled(inputs, map(_C.clone, _present(inputs)))
            condition = cond(*_tree.unflatten(carry.structure, copies))
            condition = _as_tensor(condition, "the condition", device)
            step = body(*_tree.unflatten(carry.structure, inputs))
            if len(carried) == 1 and not isinstance(step, tuple | list):
                step = (step,)
            outputs = carry.after_step(step)
            if outputs is None:
                continue
            return carry.last(iter(_C.while_loop(scope, condition, outputs, limit, len(outputs))))


def cond(
    pred: Tensor | bool,
    yes: Callable[..., Any],
    no: Callable[..., Any],
    operands: Sequence[Any] = (),
) -> Any:
    """Gives `yes(*operands)` if `pred` is true, and otherwise `no(*operands)`.

    The two results agree in structure, shapes and dtypes. The branch that is not taken has no
    effect. If `pred` is a Python bool, only the other is called.
    """
    if not isinstance(operands, tuple | list):
        raise TypeError(f"operands must be a tuple or a list, not {type(operands).__name__}")

    def call(branch: Callable[..., Any], copy: Callable[[Any], Any]) -> Any:
        return branch(*_tree.map_leaves(lambda x: copy(x) if _is_tensor(x) else x, operands))

    if isinstance(pred, _numbers.Integral | _np.bool_):
        return call(yes if pred else no, _C.clone)
    with _recording() as body:
        first, structure = _tree.flatten(call(yes, _C.body_input))
        cases = "if the condition holds", "if not"
        second = _tree.leaves_like("result", call(no, _C.body_input), structure, *cases)
        device = _device(pred)
        for i, name in enumerate(_tree.leaf_names("result", structure)):
            first[i], second[i] = _alike(first[i], second[i], name, device)
        yeses, noes = _present(first), _present(second)
        results = _C.cond(body, pred, yeses, noes, len(yeses))
    return _tree.unflatten(structure, _filled(first, iter(results)))


def _alike(a: Any, b: Any, name: str, device: Any) -> tuple[Any, Any]:
    """What two branches give for one leaf, as tensors."""
    if _is_number(a) and (not _is_number(b) or _kind(a) < _kind(b)):
        b = _as_tensor(b, name, device)
    a = _as_tensor(a, name, device, b if _is_tensor(b) else None)
    b = _as_tensor(b, name, device, a)
    if not _agree(a, b):
        raise TypeError(
            f"{name} is {_describe(a)} if the condition holds, but {_describe(b)} if not"
        )
    return a, b
