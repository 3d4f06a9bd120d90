"""PyTorch's ways of passing arguments, reduced to one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from . import _C, _errors, _types

if TYPE_CHECKING:
    from ._hints import Device
    from ._tensor import Tensor

Choice = TypeVar("Choice")
PAD_MODES = {"constant": 0, "reflect": 1, "replicate": 2, "circular": 3}


def sizes(given: tuple[Any, ...]) -> Any:
    """The sizes of both `f(2, 3)` and `f((2, 3))`."""
    return given[0] if len(given) == 1 else given


def code(dtype: _types.dtype | None, default: _types.dtype = _types.float32) -> int:
    if dtype is not None and not isinstance(dtype, _types.dtype):
        raise TypeError(f"expected a frit dtype, not {dtype!r}")
    return (dtype or default)._code


def cast(tensor: Tensor, dtype: _types.dtype | None) -> Tensor:
    return tensor if dtype is None or dtype is tensor.dtype else _C.cast(tensor, code(dtype))


def choose(keyword: str, given: object, choices: dict[Any, Choice]) -> Choice:
    if given not in choices:
        raise ValueError(f"{keyword} must be one of {list(choices)}, not {given!r}")
    return choices[given]


def create(
    make: Callable[..., Tensor], device: Device | None, requires_grad: bool, *arguments: Any
) -> Tensor:
    """What `make(*arguments)` gives, with the two keywords that every factory has."""
    if device is None:
        tensor = make(*arguments)
    else:
        with _types.device(device):
            tensor = make(*arguments)
    return tensor.requires_grad_() if requires_grad else tensor


def placed(input: Tensor, result: Tensor, inplace: bool = True) -> Tensor:
    """`result`, written into `input` if `inplace`."""
    if not inplace:
        return result
    if result.shape != input.shape or not _types.can_cast(result.dtype, input.dtype):
        raise _errors.Error(
            f"a result of {result.dtype} and shape {result.shape} cannot be written into a tensor"
            f" of {input.dtype} and shape {input.shape}"
        )
    return _C.copy_(input, result)


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The in-place form of a function."""

    @functools.wraps(function)
    def write(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return placed(input, function(input, *args, **kwargs))

    write.__name__ = write.__qualname__ = f"{function.__name__}_"
    return write


def memory_order(tensor: Tensor, memory_format: _types.memory_format) -> Tensor:
    """The view of `tensor` that is contiguous if `tensor` is in this format."""
    if not isinstance(memory_format, _types.memory_format):
        raise TypeError(f"expected a frit memory format, not {memory_format!r}")
    if memory_format._code and tensor.ndim != memory_format._code:
        raise _errors.Error(f"{memory_format} needs {memory_format._code} dimensions")
    return _C.movedim(tensor, 1, -1) if memory_format._code else tensor


def laid_out(tensor: Tensor, memory_format: _types.memory_format | None) -> Tensor:
    """`tensor`, or a copy with the strides of a format."""
    if memory_format is None or memory_format is _types.preserve_format:
        return tensor
    ordered = memory_order(tensor, memory_format)
    if _C.is_contiguous(ordered):
        return tensor
    return _C.movedim(_C.clone(ordered), -1, 1) if memory_format._code else _C.clone(ordered)
