"""The functions of torch.nn.functional that frit has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from .. import _C, _create, _errors
from .._arguments import PAD_MODES, choose, placed
from .._elementwise import sigmoid as sigmoid
from .._elementwise import tanh as tanh
from .._linalg import pdist as pdist
from .._reduce import log_softmax as log_softmax
from .._reduce import softmax as softmax
from ._activation import *
from ._image import *
from ._loss import *
from ._windows import *

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._hints import Dims
    from .._tensor import Tensor

PadMode = Literal["constant", "reflect", "replicate", "circular"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _C.linear(input, weight, bias)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _C.bilinear(input1, input2, weight, bias)


def _renormalise(input: Tensor, weight: Tensor, max_norm: float | None, norm_type: float) -> None:
    """Scales down, in place, the rows that are used and are too long."""
    if max_norm is not None:
        table, used = weight.detach(), input.flatten()
        table.index_copy_(0, used, table.index_select(0, used).renorm(norm_type, 0, max_norm))


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The gradient is dense, whatever `sparse` says."""
    _renormalise(input, weight, max_norm, norm_type)
    return _C.embedding_with(input, weight, padding_idx, scale_grad_by_freq)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: Literal["sum", "mean", "max"] = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    how = choose("mode", mode, {"sum": 0, "mean": 2, "max": 3})
    if input.ndim != (2 if offsets is None else 1):
        raise _errors.Error("embedding_bag: it needs a matrix of indices, or a vector and offsets")
    if offsets is None:
        offsets, include_last_offset = (
            _create.arange(input.size(0), device=input.device) * input.size(1),
            False,
        )
    shares = None if per_sample_weights is None else per_sample_weights.flatten()
    _renormalise(input, weight, max_norm, norm_type)
    bags: Tensor = _C.embedding_bag(
        input.flatten(), weight, offsets, how, shares, padding_idx, scale_grad_by_freq
    )
    return bags[:-1] if include_last_offset else bags


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    return _C.one_hot(tensor, num_classes)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return placed(input, _C.dropout(input, p, training), inplace)


def _drop_channels(rank: int, input: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    """With `rank` dimensions, there is no batch."""
    batch = input.unsqueeze(0) if input.ndim == rank else input
    return placed(input, _C.feature_dropout(batch, p, training).view(input.shape), inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return _drop_channels(2, input, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return _drop_channels(-1, input, p, training, inplace)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return _drop_channels(4, input, p, training, inplace)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    return placed(input, _C.alpha_dropout(input, p, training), inplace)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    return placed(input, _C.feature_alpha_dropout(input, p, training), inplace)


def pad(
    input: Tensor, pad: Sequence[int], mode: PadMode = "constant", value: float | None = None
) -> Tensor:
    fill = None if mode != "constant" and value == 0 else value
    return _C.pad(input, pad, choose("mode", mode, PAD_MODES), fill)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return _C.layer_norm(input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    if eps is not None and eps < 0:  # In C, that asks for the default.
        raise ValueError(f"eps must not be negative, but is {eps}")
    return _C.rms_norm(input, normalized_shape, weight, -1 if eps is None else eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return _C.group_norm(input, num_groups, weight, bias, eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    return _C.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    return _C.instance_norm(
        input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps
    )


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    return _C.local_response_norm(input, size, alpha, beta, k)


def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    return _C.normalize(input, p, dim, eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    return _C.cosine_similarity(x1, x2, dim, eps)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    return _C.pairwise_distance(x1, x2, p, eps, keepdim)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    options = attn_mask, dropout_p, is_causal, enable_gqa, scale
    return _C.scaled_dot_product_attention(query, key, value, *options)
