"""Activation functions."""

from __future__ import annotations

import typing as _typing

from .. import _C, _arguments, _create

if _typing.TYPE_CHECKING:
    from typing import Literal

    from .._tensor import Tensor
    from .._types import dtype


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _C.relu_(input) if inplace else _C.relu(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.silu(input), inplace)


def gelu(input: Tensor, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return _arguments.choose("approximate", approximate, {"none": _C.gelu, "tanh": _C.gelu_tanh})(
        input
    )


def logsigmoid(input: Tensor) -> Tensor:
    return _C.logsigmoid(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.leaky_relu(input, negative_slope), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.elu(input, alpha), inplace)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return _C.softplus(input, beta, threshold)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.celu(input, alpha), inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.selu(input), inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.mish(input), inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.hardsigmoid(input), inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.hardswish(input), inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    return _arguments.placed(input, _C.hardtanh(input, min_val, max_val), inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.hardtanh(input, 0, 6), inplace)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    return _arguments.placed(input, _C.threshold(input, threshold, value), inplace)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    return _arguments.placed(input, _C.rrelu(input, lower, upper, training), inplace)


def softsign(input: Tensor) -> Tensor:
    return _C.softsign(input)


def tanhshrink(input: Tensor) -> Tensor:
    return _C.tanhshrink(input)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return _C.hardshrink(input, lambd)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return _C.softshrink(input, lambd)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    return _C.prelu(input, weight)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    return _C.glu(input, dim)


def softmin(input: Tensor, dim: int, dtype: dtype | None = None) -> Tensor:
    return _C.softmax(-_arguments.cast(input, dtype), dim)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    uniform = _create.rand(logits.shape, device=logits.device).clamp(min=2**-25)
    soft = ((logits - (-uniform.log()).log()) / tau).softmax(dim).to(logits.dtype)
    if not hard:
        return soft
    chosen = _create.zeros_like(soft).scatter(dim, soft.argmax(dim, True), 1)
    return chosen + (soft - soft.detach())


relu_, leaky_relu_ = _arguments.in_place(relu), _arguments.in_place(leaky_relu)
elu_, hardtanh_ = _arguments.in_place(elu), _arguments.in_place(hardtanh)
