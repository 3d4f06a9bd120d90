"""The rules for the layers of networks, each kept whole in both directions.

A backward operation is frit's own derivative of the forward one, unless PyTorch has saved something
that makes it cheaper, such as a norm's moments.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import frit
from frit import Tensor
from frit.nn import functional as F

Sizes = Sequence[int]


def wide(x: Tensor) -> Tensor:
    """In the dtype that it is computed in."""
    return x.float() if x.dtype in (frit.float16, frit.bfloat16) else x


def _pull_back(function: Callable[..., Tensor], grad: Tensor, *primals: Tensor) -> Any:
    return frit.func.vjp(function, *primals)[1](grad)


def _backward_of(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For an operation that takes the gradient, and then the arguments of `forward`."""
    return lambda grad, x, *args, **kwargs: _pull_back(
        lambda x: forward(x, *args, **kwargs), grad, x
    )[0]


def _wanted(results: Sequence[Any], mask: Sequence[bool]) -> tuple[Any, ...]:
    return tuple(result if wanted else None for result, wanted in zip(results, mask, strict=True))


def _summed(x: Tensor, axes: Sizes) -> Tensor:
    return x.sum(axes) if axes else x


def _by_channel(values: Tensor, x: Tensor) -> Tensor:
    return wide(values).reshape(-1, *[1] * (x.ndim - 2))


def _besides_channels(x: Tensor) -> list[int]:
    return [0, *range(2, x.ndim)]


# Convolution and pooling.


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    stride, padding, dilation, transposed, extra, groups = settings
    rank = weight.ndim - 2
    if transposed:
        transpose = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[rank - 1]
        return transpose(x, weight, bias, stride, padding, extra, groups, dilation)
    convolve = (F.conv1d, F.conv2d, F.conv3d)[rank - 1]
    return convolve(x, weight, bias, stride, padding, dilation, groups)


def _convolution_backward(grad: Tensor, x: Tensor, weight: Tensor, _: Any, *settings: Any) -> Any:
    both = _pull_back(lambda x, w: _convolution(x, w, None, *settings[:-1]), grad, x, weight)
    return _wanted((*both, grad.sum(_besides_channels(grad))), settings[-1])


def _pools(rank: int) -> dict[str, Callable[..., Any]]:
    maximum, average, adaptive_maximum, adaptive_average = (
        getattr(F, f"{kind}_pool{rank}d") for kind in ("max", "avg", "adaptive_max", "adaptive_avg")
    )

    def max_pool(x: Tensor, size: Sizes, stride: Sizes = (), *settings: Any) -> Any:
        return maximum(x, size, stride or size, *settings, return_indices=True)

    def max_pool_backward(grad: Tensor, x: Tensor, *settings: Any) -> Tensor:
        planes, indices = frit.zeros_like(wide(x)).flatten(-rank), settings[-1].flatten(-rank)
        return planes.scatter_add(-1, indices, wide(grad).flatten(-rank)).reshape(x.shape)

    def avg_pool(x: Tensor, size: Sizes, stride: Sizes = (), *settings: Any) -> Tensor:
        return average(x, size, stride or size, *settings)

    def adaptive_average_backward(grad: Tensor, x: Tensor) -> Tensor:
        return _backward_of(adaptive_average)(grad, x, grad.shape[-rank:])

    return {
        f"max_pool{rank}d_with_indices": max_pool,
        f"max_pool{rank}d_with_indices_backward": max_pool_backward,
        f"adaptive_max_pool{rank}d": lambda x, size: adaptive_maximum(x, size, True),
        f"adaptive_max_pool{rank}d_backward": max_pool_backward,
        f"avg_pool{rank}d": avg_pool,
        f"avg_pool{rank}d_backward": _backward_of(avg_pool),
        f"adaptive_avg_pool{rank}d": adaptive_average,
        f"_adaptive_avg_pool{rank}d": adaptive_average,
        f"_adaptive_avg_pool{rank}d_backward": adaptive_average_backward,
    }


def _grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    names: Any = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
    return F.grid_sample(x, grid, names[0][mode], names[1][padding], align_corners)


def _grid_sample_backward(grad: Tensor, x: Tensor, grid: Tensor, *settings: Any) -> Any:
    both = _pull_back(lambda x, grid: _grid_sample(x, grid, *settings[:-1]), grad, x, grid)
    return _wanted(both, (settings[-1][0], True))


def _cdist_backward(grad: Tensor, a: Tensor, b: Tensor, p: float, _: Tensor) -> Tensor:
    """The gradient of `a`, before it is summed over the batches that it was broadcast to."""
    if not grad.numel() or not a.numel():
        return frit.zeros_like(a)  # As in ATen, which then does not broadcast.
    return _backward_of(frit.cdist)(grad, a.expand(*grad.shape[:-2], -1, -1), b, p)


def _upsample(mode: Any) -> Callable[..., Tensor]:
    """It takes a size, whether to align the corners if the mode has that choice, and factors."""
    return lambda x, size, *rest: F.interpolate(x, size, rest[-1], mode, *rest[:-1])


def _replicate(x: Tensor, padding: Sizes) -> Tensor:
    return F.pad(x, padding, "replicate")


# Normalisations. Each also gives the mean and the reciprocal of the deviation.


def _moments(x: Tensor, axes: Sizes) -> tuple[Tensor, Tensor]:
    mean = wide(x).mean(axes, True)
    return mean, (wide(x) - mean).square().mean(axes, True)


def _standardised_backward(grad: Tensor, unit: Tensor, rstd: Tensor, axes: Sizes) -> Tensor:
    """The gradient of x, given that of `unit`, which is (x - mean) * rstd."""
    return (grad - grad.mean(axes, True) - unit * (grad * unit).mean(axes, True)) * rstd


def _layer_norm(x: Tensor, shape: Sizes, weight: Any, bias: Any, eps: float) -> Any:
    mean, variance = _moments(x, range(-len(shape), 0))
    return F.layer_norm(x, shape, weight, bias, eps), mean, (variance + eps).rsqrt()


def _layer_norm_backward(grad: Tensor, x: Tensor, shape: Sizes, *saved: Any) -> Any:
    mean, rstd, weight, _, mask = saved
    grad, unit, rows = wide(grad), (wide(x) - mean) * rstd, range(x.ndim - len(shape))
    scaled = grad if weight is None else grad * weight
    dx = _standardised_backward(scaled, unit, rstd, range(-len(shape), 0))
    return _wanted((dx, _summed(grad * unit, rows), _summed(grad, rows)), mask)


def _group_norm(x: Tensor, weight: Any, bias: Any, n: int, channels: int, *rest: Any) -> Any:
    area, groups, eps = rest
    mean, variance = _moments(x.reshape(n, groups, channels // groups * area), [2])
    return (
        F.group_norm(x, groups, weight, bias, eps),
        mean[..., 0],
        (variance + eps).rsqrt()[..., 0],
    )


def _group_norm_backward(grad: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, *rest: Any) -> Any:
    weight, n, channels, area, groups, mask = rest
    shape, per_group = (n, groups, channels // groups, area), (n, groups, 1, 1)
    grad, rstd = wide(grad).reshape(shape), rstd.reshape(per_group)
    unit = (wide(x).reshape(shape) - mean.reshape(per_group)) * rstd
    scaled = grad if weight is None else grad * weight.reshape(groups, -1, 1)
    dx = _standardised_backward(scaled, unit, rstd, [2, 3]).reshape(x.shape)
    return _wanted((dx, (grad * unit).sum([0, 3]).flatten(), grad.sum([0, 3]).flatten()), mask)


def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, *settings: Any) -> Any:
    """It ends with the new running mean and variance."""
    training, momentum, eps = settings
    if not training:
        saved = (x.new_empty(0),) * 2 if x.is_cpu else (mean, (variance + eps).rsqrt())
        y = F.batch_norm(x, mean, variance, weight, bias, eps=eps)
        return y, *saved, mean.clone(), variance.clone()
    seen, spread = _moments(x, _besides_channels(x))
    rstd = (spread + eps).rsqrt()
    y = (wide(x) - seen) * (rstd if weight is None else rstd * _by_channel(weight, x))
    results = y if bias is None else y + _by_channel(bias, x), seen.flatten(), rstd.flatten()
    if mean is None:
        return results
    count = x.numel() // x.shape[1]
    batch = seen.flatten().detach(), spread.flatten().detach() * count / (count - 1)
    pairs = zip((mean, variance), batch, strict=True)
    return *results, *(wide(old) * (1 - momentum) + new * momentum for old, new in pairs)


def _batch_norm_backward(grad: Tensor, x: Tensor, weight: Any, *saved: Any) -> Any:
    running_mean, running_variance, mean, rstd, training, eps, mask = saved
    if not training:
        mean, rstd = running_mean, (wide(running_variance) + eps).rsqrt()
    grad, axes, count = wide(grad), _besides_channels(x), x.numel() // x.shape[1]
    centred = wide(x) - _by_channel(mean, x)
    dweight, dbias = (grad * centred).sum(axes) * rstd, grad.sum(axes)
    if training:
        grad = (
            grad - _by_channel(dbias / count, x) - centred * _by_channel(dweight * rstd / count, x)
        )
    dx = grad * _by_channel(rstd if weight is None else rstd * weight, x)
    return _wanted((dx, dweight, dbias), mask)


def _weight_norm_backward(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> Any:
    """The weight is g * v / norms, where `dim` is the axis that the norms are not taken along."""
    kept = [size if axis == dim % v.ndim else 1 for axis, size in enumerate(v.shape)]
    norms = wide(norms).reshape(kept)
    unit = v / norms
    dg = (grad * unit).sum_to_size(kept)
    return (grad - unit * dg) * (g.reshape(kept) / norms), dg.reshape(g.shape)


# Attention. It also gives the log-sum-exp of each row of scores.


def _softmax_or_zeros(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The softmax and the log-sum-exp. Both are zeros for a row in which everything is masked."""
    peak = x.detach().amax(dim, True)
    seen = peak != -math.inf
    shift = frit.where(seen, peak, 0)
    powers = (x - shift).exp()
    total = powers.sum(dim, True)
    return powers * frit.where(seen, total.reciprocal(), 0), frit.where(
        seen, total.log() + shift, 0
    )


def _shared(x: Tensor, query: Tensor) -> Tensor:
    """Keys or values, with a head for each of the query's."""
    copies = query.shape[1] // x.shape[1]
    return wide(x if copies == 1 else x.repeat_interleave(copies, 1))


def _scale(q: Tensor, given: float | None) -> float:
    return q.shape[-1] ** -0.5 if given is None else given


def _scores(q: Tensor, k: Tensor, is_causal: bool, mask: Tensor | None, scale: float) -> Tensor:
    scores = wide(q) @ _shared(k, q).mT * scale
    if is_causal:
        rows, columns = (frit.arange(n, dtype=frit.int32) for n in scores.shape[-2:])
        scores = frit.where(columns <= rows[:, None], scores, -math.inf)
    return scores if mask is None else scores + mask


def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0,  # PyTorch uses this operation only where that is 0.
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    weights, total = _softmax_or_zeros(_scores(q, k, is_causal, attn_mask, _scale(q, scale)), -1)
    return weights @ _shared(v, q), total[..., 0]


def _attention_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *saved: Any, **options: Any
) -> tuple[Tensor, ...]:
    y, total, _, is_causal = saved
    scale = _scale(q, options.get("scale"))
    weights = (_scores(q, k, is_causal, options.get("attn_mask"), scale) - total[..., None]).exp()
    grad = wide(grad)
    dscores = weights * (grad @ _shared(v, q).mT - (grad * y).sum(-1, True)) * scale
    dk, dv = dscores.mT @ wide(q), weights.mT @ grad
    if q.shape[1] != k.shape[1]:
        dk, dv = (d.reshape(*k.shape[:2], -1, *d.shape[2:]).sum(2) for d in (dk, dv))
    return dscores @ _shared(k, q), dk, dv


def _encoder_layer(x: Tensor, width: int, heads: int, *given: Any) -> Tensor:
    """What nn.TransformerEncoderLayer becomes without gradients. Any mask is taken for booleans."""
    qkv, projection, (is_gelu, norm_first, eps) = given[:2], given[2:4], given[4:7]
    norms, up, down = (given[7:9], given[9:11]), given[11:13], given[13:15]
    mask, mask_kind = (*given[15:], None, None)[:2]
    if mask is not None:
        is_padding = mask_kind == 1 and mask.ndim == 2
        mask = (mask[:, None, None] if is_padding else mask).logical_not()

    def attend(x: Tensor) -> Tensor:
        parts = F.linear(x, *qkv).unflatten(2, (3, heads, width // heads))
        q, k, v = parts.permute(2, 0, 3, 1, 4).unbind()
        y = F.scaled_dot_product_attention(q, k, v, mask)
        return F.linear(y.transpose(1, 2).flatten(2), *projection)

    def feed(x: Tensor) -> Tensor:
        hidden = F.linear(x, *up)
        return F.linear(F.gelu(hidden) if is_gelu else hidden.relu(), *down)

    for block, (weight, bias) in zip((attend, feed), norms, strict=True):
        if norm_first:
            x = x + block(F.layer_norm(x, [width], weight, bias, eps))
        else:
            x = F.layer_norm(x + block(x), [width], weight, bias, eps)
    return x


def _softmax_backward(grad: Tensor, y: Tensor, dim: int, _: Any) -> Tensor:
    return wide(y) * (grad - (wide(grad) * y).sum(dim, True))


# The rest.


def native_dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x.clone(), frit.ones_like(x)
    kept = frit.rand(x.shape) >= p
    return wide(x) * kept * (1 / (1 - p) if p < 1 else 0), kept


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, rate: float = 1) -> Tensor:
    x = wide(x)
    return frit.where(x > 0, x, (frit.where(x > 0, 0, x) * rate).expm1() * alpha) * scale


def _embedding(weight: Tensor, indices: Tensor, padding: int = -1, *modes: bool) -> Tensor:
    return F.embedding(indices, weight, None if padding < 0 else padding, None, 2, *modes[:1])


def embedding_backward(
    grad: Tensor, indices: Tensor, count: int, padding: int, scales: bool
) -> Any:
    rows, indices = wide(grad).reshape(-1, grad.shape[-1]), indices.flatten()
    if scales:
        uses = rows.new_zeros(count).index_add(0, indices, rows.new_ones(indices.shape))
        rows = rows / uses[indices][:, None]
    rows = rows if padding < 0 else frit.where((indices == padding)[:, None], 0, rows)
    return rows.new_zeros(count, rows.shape[1]).index_add(0, indices, rows)


def _nll_loss_backward(grad: Tensor, x: Tensor, target: Tensor, weight: Any, *rest: Any) -> Tensor:
    """A comparison in place of a scatter, so that it fuses with the softmax's gradient."""
    reduction, ignored, total = rest
    share = -(wide(grad) / total if reduction == 1 else wide(grad))[..., None]
    labels = target[..., None]
    chosen = (labels == frit.arange(x.shape[-1])) & (labels != ignored)
    return frit.where(chosen, share if weight is None else share * weight, 0)


RULES: dict[str, Callable[..., Any]] = {
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    **_pools(2),
    **_pools(3),
    **{f"upsample_nearest{rank}d.vec": _upsample("nearest") for rank in (1, 2, 3)},
    **{f"upsample_{m}.vec": _upsample(m[:-2]) for m in ("linear1d", "bilinear2d", "trilinear3d")},
    **{f"grid_sampler_{rank}d": _grid_sample for rank in (2, 3)},
    **{f"grid_sampler_{rank}d_backward": _grid_sample_backward for rank in (2, 3)},
    **{f"replication_pad{rank}d_backward": _backward_of(_replicate) for rank in (1, 2, 3)},
    "_cdist_backward": _cdist_backward,
    "_pdist_backward": lambda grad, x, p, _: _backward_of(frit.pdist)(grad, x, p),
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "native_group_norm": _group_norm,
    "native_group_norm_backward": _group_norm_backward,
    "_native_batch_norm_legit_functional": _batch_norm,
    "_native_batch_norm_legit_no_training": lambda *a: _batch_norm(*a[:5], False, *a[5:])[:3],
    "_native_batch_norm_legit.no_stats": lambda *a: _batch_norm(*a[:3], None, None, *a[3:]),
    "native_batch_norm_backward": _batch_norm_backward,
    "_weight_norm_interface_backward": _weight_norm_backward,
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention_backward,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "_safe_softmax": lambda x, dim, dtype=None: _softmax_or_zeros(wide(x.to(dtype)), dim)[0],
    "_softmax_backward_data": _softmax_backward,
    "elu": _elu,
    "gelu_backward": _backward_of(F.gelu),
    "silu_backward": _backward_of(F.silu),
    "hardshrink_backward": _backward_of(F.hardshrink),
    "softshrink_backward": _backward_of(F.softshrink),
    "threshold_backward": lambda grad, x, threshold: frit.where(x <= threshold, 0, grad),
    "native_dropout_backward": lambda grad, kept, scale: wide(grad) * kept * scale,
    "embedding": _embedding,
    "embedding_dense_backward": embedding_backward,
    "nll_loss_backward": _nll_loss_backward,
}
