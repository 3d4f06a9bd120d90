"""NumPy's ufuncs on tensors, which is also how `array * tensor` arrives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _methods

if TYPE_CHECKING:
    from ._tensor import Tensor

_SAME_NAMES = """add floor_divide remainder fmod matmul maximum minimum logaddexp bitwise_and
    bitwise_or bitwise_xor logical_and logical_or logical_xor logical_not sign square floor ceil
    trunc sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
    isnan isinf isfinite"""
_OTHER_NAMES = """subtract:sub multiply:mul divide:div power:pow negative:neg absolute:abs fabs:abs
    invert:bitwise_not left_shift:bitwise_left_shift right_shift:bitwise_right_shift equal:eq
    not_equal:ne less:lt less_equal:le greater:gt greater_equal:ge arcsin:asin arccos:acos
    arctan:atan arctan2:atan2 arctanh:atanh rint:round conjugate:conj"""
_OPERATIONS = {
    getattr(np, names.partition(":")[0]): getattr(_C, names.rpartition(":")[2])
    for names in (*_SAME_NAMES.split(), *_OTHER_NAMES.split())
}


def _as_array(operand: Any) -> Any:
    if not isinstance(operand, _C.TensorBase):
        return operand
    if _C.requires_grad(operand):
        raise TypeError("NumPy would drop the gradient of this tensor: detach() it first")
    return np.asarray(operand)


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """A plain call that frit has gives a tensor. NumPy does the rest, if no gradient is lost."""
    operation = _OPERATIONS.get(ufunc)
    if operation and method == "__call__" and not options:
        listed = (np.asarray(x) if isinstance(x, list | tuple) else x for x in inputs)
        operands = [_methods.as_operand(self, x) for x in listed]
        if ufunc in (np.maximum, np.minimum, np.logaddexp):  # These take a number only second.
            operands.sort(key=lambda x: not isinstance(x, _C.TensorBase))
        return operation(*operands)
    for name, option in options.items():
        options[name] = tuple(map(_as_array, option)) if name == "out" else _as_array(option)
    return getattr(ufunc, method)(*map(_as_array, inputs), **options)
