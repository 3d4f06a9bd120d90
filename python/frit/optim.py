"""Optimiser steps, one parameter at a time and in place. State starts as zeros like the parameter.

In a compiled function, pass `step` as a tensor, since each new integer needs a new trace.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C

if TYPE_CHECKING:
    from ._hints import Operand
    from ._tensor import Tensor


def sgd_(
    parameter: Tensor,
    gradient: Tensor | None,
    velocity: Tensor | None = None,
    *,
    lr: Operand,
    momentum: float = 0,
    weight_decay: float = 0,
    nesterov: bool = False,
) -> Tensor:
    return _C.sgd_(parameter, gradient, velocity, lr, momentum, weight_decay, nesterov)


def adamw_(
    parameter: Tensor,
    gradient: Tensor | None,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: Operand,
    *,
    lr: Operand = 1e-3,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
    weight_decay: float = 0.01,
) -> Tensor:
    """`step` counts from 1."""
    return _C.adamw_(parameter, gradient, exp_avg, exp_avg_sq, step, lr, *betas, eps, weight_decay)
