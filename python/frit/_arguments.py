"""PyTorch's ways of passing arguments, reduced to one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from . import _C, _types

if TYPE_CHECKING:
    from ._hints import Device
    from ._tensor import Tensor

Choice = TypeVar("Choice")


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
