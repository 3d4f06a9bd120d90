"""Losses."""

from __future__ import annotations

import typing as _typing

from .. import _C, _arguments, _create

if _typing.TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

    from .._hints import Dims, Operand
    from .._tensor import Tensor


_Reduction = _typing.Literal["mean", "sum", "none"]


def _reduction(name: _Reduction) -> int:
    return _arguments.choose("reduction", name, {"mean": 0, "sum": 1, "none": 2})


def _weighted(
    loss: Any, input: Tensor, target: Tensor, weight: Tensor | None, reduction: _Reduction
) -> Tensor:
    """The mean divides by the total weight."""
    how = _reduction(reduction)
    if weight is None:
        return loss(input, target, how)
    terms: Tensor = loss(input, target, _reduction("none")) * weight
    return terms if reduction == "none" else terms.sum() / (1 if how else weight.sum())


def mse_loss(
    input: Tensor, target: Tensor, *, reduction: _Reduction = "mean", weight: Tensor | None = None
) -> Tensor:
    return _weighted(_C.mse_loss, input, target, weight, reduction)


def l1_loss(
    input: Tensor, target: Tensor, *, reduction: _Reduction = "mean", weight: Tensor | None = None
) -> Tensor:
    return _weighted(_C.l1_loss, input, target, weight, reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: _Reduction = "mean", beta: float = 1.0
) -> Tensor:
    return _C.smooth_l1_loss(input, target, beta, _reduction(reduction))


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: _Reduction = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    if weight is None:
        return _C.huber_loss(input, target, delta, _reduction(reduction))
    terms = huber_loss(input, target, "none", delta) * weight
    return (terms.mean, terms.sum, terms.clone)[_reduction(reduction)]()


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: _Reduction = "mean"
) -> Tensor:
    return _C.binary_cross_entropy(input, target, weight, _reduction(reduction))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: _Reduction = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    return _C.weighted_binary_cross_entropy_with_logits(
        input, target, weight, pos_weight, _reduction(reduction)
    )


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: _Reduction = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    options = weight, _reduction(reduction), ignore_index, label_smoothing
    return _C.cross_entropy(input, target, *options)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: _Reduction = "mean",
) -> Tensor:
    return _C.nll_loss(input, target, weight, _reduction(reduction), ignore_index, 0)


def kl_div(
    input: Tensor,
    target: Tensor,
    *,
    reduction: _Reduction | Literal["batchmean"] = "mean",
    log_target: bool = False,
) -> Tensor:
    if reduction != "batchmean":
        return _C.kl_div(input, target, log_target, _reduction(reduction))
    total = kl_div(input, target, reduction="sum", log_target=log_target)
    return total / input.size(0) if input.ndim else total


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Operand,
    full: bool = False,
    eps: float = 1e-6,
    reduction: _Reduction = "mean",
) -> Tensor:
    """A variance without the last axis goes for all of it. One that is negative gives NaN."""
    spread = input.new_full((), var) if isinstance(var, complex | float | int) else var
    spread = spread.unsqueeze(-1) if input.ndim and spread.shape == input.shape[:-1] else spread
    return _C.gaussian_nll_loss(input, target, spread, full, eps, _reduction(reduction))


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    *,
    reduction: _Reduction = "mean",
    eps: float = 1e-8,
) -> Tensor:
    return _C.poisson_nll_loss(input, target, log_input, full, eps, _reduction(reduction))


def soft_margin_loss(input: Tensor, target: Tensor, *, reduction: _Reduction = "mean") -> Tensor:
    return _C.soft_margin_loss(input, target, _reduction(reduction))


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: _Reduction = "mean"
) -> Tensor:
    return _C.multilabel_soft_margin_loss(input, target, weight, _reduction(reduction))


def multilabel_margin_loss(
    input: Tensor, target: Tensor, *, reduction: _Reduction = "mean"
) -> Tensor:
    return _C.multilabel_margin_loss(input, target, _reduction(reduction))


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    *,
    reduction: _Reduction = "mean",
) -> Tensor:
    if input.ndim <= 1:
        input, target = input.flatten(), target.view(())
    return _C.multi_margin_loss(input, target, p, margin, weight, _reduction(reduction))


def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, *, reduction: _Reduction = "mean"
) -> Tensor:
    return _C.hinge_embedding_loss(input, target, margin, _reduction(reduction))


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    *,
    reduction: _Reduction = "mean",
) -> Tensor:
    return _C.margin_ranking_loss(input1, input2, target, margin, _reduction(reduction))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    *,
    reduction: _Reduction = "mean",
) -> Tensor:
    return _C.cosine_embedding_loss(input1, input2, target, margin, _reduction(reduction))


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: _Reduction = "mean",
) -> Tensor:
    return _C.triplet_margin_loss(
        anchor, positive, negative, margin, p, eps, swap, _reduction(reduction)
    )


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: _Reduction = "mean",
) -> Tensor:
    if distance_function is None:
        return triplet_margin_loss(
            anchor, positive, negative, margin, swap=swap, reduction=reduction
        )
    near, far = distance_function(anchor, positive), distance_function(anchor, negative)
    far = far.minimum(distance_function(positive, negative)) if swap else far
    return margin_ranking_loss(far, near, far.new_ones(()), margin, reduction=reduction)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Dims,
    target_lengths: Tensor | Dims,
    blank: int = 0,
    reduction: _Reduction = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    batched = log_probs if log_probs.ndim != 2 else log_probs.unsqueeze(1)
    lengths = (
        _create.as_tensor(each, device=log_probs.device) for each in (input_lengths, target_lengths)
    )
    loss: Tensor = _C.ctc_loss(
        batched, targets, *lengths, blank, zero_infinity, _reduction(reduction)
    )
    return loss if batched is log_probs else loss.view(())
