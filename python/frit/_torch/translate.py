"""The nodes of a PyTorch graph, each as a call of frit's operations."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

import frit

from .. import _types
from .rules import RANDOM, RULES, RULES_OF_NODES

DTYPES = {getattr(torch, dtype._name): dtype for dtype in _types._DTYPES}
SYMBOLS = torch.SymInt, torch.SymFloat, torch.SymBool
_PLACEMENT = "device", "layout", "memory_format", "non_blocking", "pin_memory", "implicit"
_ON_SIZES: dict[Any, Any] = {torch.sym_max: max, torch.sym_min: min, torch.sym_sum: sum}
_ON_SIZES |= {torch.sym_float: lambda size: size * 1.0, torch.sym_not: operator.not_}


def name_of(target: Any) -> str:
    is_operator = isinstance(target, torch._ops.OpOverload)
    return str(target) if is_operator else getattr(target, "__name__", str(target))


def _find(table: dict[str, Any], target: Any) -> Any:
    if not isinstance(target, torch._ops.OpOverload):
        return None
    name = str(target).removeprefix("aten.")
    return table.get(name) or table.get(name.rpartition(".")[0])


def has_rule(node: Node) -> bool:
    return _find(RULES, node.target) is not None


def draws(node: Node) -> bool:
    return _find(RANDOM, node.target) is not None


@functools.cache
def decompositions() -> dict[Any, Any]:
    """PyTorch's formulas for the operations that have no rule."""
    table = torch._decomp.core_aten_decompositions().materialize()
    return {target: formula for target, formula in table.items() if not _find(RULES, target)}


def value_of(node: Node) -> Any:
    """What PyTorch expects the node to give: tensors without elements, and symbolic numbers."""
    return node.meta.get("val")


def tensors_in(value: Any) -> list[Any]:
    items = value if isinstance(value, tuple | list) else (value,)
    return [item for item in items if isinstance(item, torch.Tensor)]


def is_conjugated(node: Node) -> bool:
    """Whether its memory holds the conjugates of its elements."""
    return any(tensor.is_conj() for tensor in tensors_in(value_of(node)))


def example(number: Any) -> Any:
    """What a symbolic number was when it was traced. Asking this way puts no condition on it."""
    if not isinstance(number, SYMBOLS):
        return number
    if number.node.hint is None:
        raise NotImplementedError("it uses a number that depends on a tensor's elements")
    return number.node.hint


def formula_of(size: Any) -> Any:
    """That of a size that may change, and otherwise None."""
    is_symbolic = isinstance(size, torch.SymInt) and not size.node.expr.is_number
    return size.node.expr if is_symbolic else None


def examples(numbers: Sequence[Any]) -> list[Any]:
    return [example(number) for number in numbers]


def memory_order(strides: Sequence[int]) -> list[int]:
    """The axes, from the outermost."""
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def dense_strides(shape: Sequence[int], order: Sequence[int]) -> list[int]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return strides


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    dense = dense_strides(shape, memory_order(strides))
    return 0 in shape or all(
        n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True)
    )


def fills_its_memory(tensor: Any) -> bool:
    shape, strides = examples(tensor.shape), examples(tensor.stride())
    return is_dense(shape, strides) and not example(tensor.storage_offset())


def device_of(device: Any) -> frit.device:
    if device.type not in ("cpu", "cuda"):
        raise NotImplementedError(f"frit has no device {device.type}")
    return frit.device(str(device))


def _dtype(dtype: Any) -> frit.dtype:
    if dtype not in DTYPES:
        raise NotImplementedError(f"frit has no dtype {dtype}")
    return DTYPES[dtype]


def _dtypes_in(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_dtypes_in(item) for item in value]
    if not isinstance(value, torch.Tensor):
        return None
    if value.layout != torch.strided or value.is_nested or value.is_neg():
        raise NotImplementedError("a tensor is not a plain dense one")
    return _dtype(value.dtype)


def _cast(result: Any, dtypes: Any) -> Any:
    if dtypes is None or result is None:
        return result
    if type(dtypes) is list:
        return [_cast(item, dtype) for item, dtype in zip(result, dtypes, strict=True)]
    return result if result.dtype is dtypes else result.to(dtypes)


def unpermuted(x: Any, order: Sequence[int]) -> Any:
    """Undoes `x.permute(order)`."""
    return x.permute([order.index(axis) for axis in range(len(order))])


def _as_strided(node: Node, writes: bool) -> Callable[..., Any]:
    """Its arguments count elements of PyTorch's memory, so the tensor is put in that order."""
    source = value_of(node.args[0])
    may_move = node.args[0].op == "placeholder"  # Its own offset may change from call to call.
    has_offset = any(offset is not None for offset in node.args[3 + writes :])
    if not fills_its_memory(source) or (may_move and has_offset):
        raise NotImplementedError("it views memory outside its argument")
    order = memory_order(examples(source.stride()))

    def read(x: Any, size: Any, stride: Any, offset: int | None = None) -> Any:
        return x.permute(order).clone().as_strided(size, stride, offset)

    def write(x: Any, values: Any, size: Any, stride: Any, offset: int | None = None) -> Any:
        memory = x.permute(order).clone()
        memory.as_strided(size, stride, offset).copy_(values)
        return unpermuted(memory, order)

    return write if writes else read


def _rule(node: Node) -> Callable[..., Any]:
    target = node.target
    is_plain_view = getattr(target, "is_view", False) and "as_strided" not in name_of(target)
    if is_conjugated(node) and not is_plain_view and target is not operator.getitem:
        raise NotImplementedError("its result is marked as conjugated")
    if name_of(target) in ("aten.as_strided.default", "aten.as_strided_scatter.default"):
        return _as_strided(node, writes=name_of(target) != "aten.as_strided.default")
    if rule := _find(RULES, target):
        return functools.partial(rule, node) if _find(RULES_OF_NODES, target) else rule
    is_arithmetic = isinstance(value_of(node), (*SYMBOLS, int, float))
    if target is operator.getitem or (
        is_arithmetic and not isinstance(target, torch._ops.OperatorBase)
    ):
        return _ON_SIZES.get(target, target)
    raise NotImplementedError("frit lacks this operation")


class _Use:
    """In a step's arguments, the result of the node with this name."""

    def __init__(self, name: str) -> None:
        self.name = name


def template(argument: Any) -> Any:
    if isinstance(argument, Node):
        _dtypes_in(value_of(argument))
        return _Use(argument.name)
    if isinstance(argument, tuple | list):
        return [template(item) for item in argument]
    return _dtype(argument) if isinstance(argument, torch.dtype) else argument


def filled(form: Any, values: dict[str, Any]) -> Any:
    if type(form) is list:
        return [filled(item, values) for item in form]
    return values[form.name] if type(form) is _Use else form


class Step:
    """One node. Making or taking it raises an error if frit cannot do what the node does."""

    def __init__(self, node: Node, rule: Callable[..., Any] | None = None) -> None:
        self.name, self.rule = node.name, rule or _rule(node)
        self.dtypes = _dtypes_in(value_of(node))
        self.args = template(node.args)
        self.kwargs = {k: template(v) for k, v in node.kwargs.items() if k not in _PLACEMENT}
        schema = getattr(node.target, "_schema", None)
        if schema and any(argument.name == "pin_memory" for argument in schema.arguments):
            self.kwargs["dtype"] = self.dtypes  # It makes a tensor, and defaults may differ.

    def take(self, values: dict[str, Any]) -> Any:
        """Adds its result to `values`, which has those of the nodes before it, by name."""
        kwargs = {key: filled(form, values) for key, form in self.kwargs.items()}
        result = _cast(self.rule(*filled(self.args, values), **kwargs), self.dtypes)
        values[self.name] = result
        return result
