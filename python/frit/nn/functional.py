"""The functions of torch.nn.functional that frit has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from .. import _C
from .._arguments import choose
from .._elementwise import sigmoid as sigmoid
from .._elementwise import tanh as tanh
from .._reduce import log_softmax as log_softmax
from .._reduce import softmax as softmax

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._hints import Dims
    from .._tensor import Tensor

Reduction = Literal["mean", "sum", "none"]
PadMode = Literal["constant", "reflect", "replicate", "circular"]


def _placed(input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    return _C.copy_(input, result) if inplace else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _C.relu_(input) if inplace else _C.relu(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _placed(input, _C.silu(input), inplace)


def gelu(input: Tensor, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return choose("approximate", approximate, {"none": _C.gelu, "tanh": _C.gelu_tanh})(input)


def logsigmoid(input: Tensor) -> Tensor:
    return _C.logsigmoid(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _placed(input, _C.leaky_relu(input, negative_slope), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _placed(input, _C.elu(input, alpha), inplace)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return _C.softplus(input, beta, threshold)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _C.linear(input, weight, bias)


def embedding(input: Tensor, weight: Tensor) -> Tensor:
    return _C.embedding(input, weight)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    return _C.one_hot(tensor, num_classes)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _placed(input, _C.dropout(input, p, training), inplace)


def pad(
    input: Tensor, pad: Sequence[int], mode: PadMode = "constant", value: float | None = None
) -> Tensor:
    modes = {"constant": 0, "reflect": 1, "replicate": 2, "circular": 3}
    return _C.pad(input, pad, choose("mode", mode, modes), value)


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


class _Window:
    """An operation that exists for several numbers of axes."""

    def __init__(self, operation: Any) -> None:
        self.operation = operation


class _Convolution(_Window):
    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Dims | Literal["valid", "same"] = 0,
        dilation: Dims = 1,
        groups: int = 1,
    ) -> Tensor:
        if groups == 0:  # In C, zero asks for the default.
            raise ValueError("groups must be positive")
        same = False
        if isinstance(padding, str):
            same, padding = choose("padding", padding, {"valid": False, "same": True}), ()
        return self.operation(input, weight, bias, stride, padding, dilation, groups, same)


class _MaxPool(_Window):
    def __call__(
        self,
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        dilation: Dims = 1,
        ceil_mode: bool = False,
    ) -> Tensor:
        return self.operation(input, kernel_size, stride, padding, dilation, ceil_mode, False)


class _AveragePool(_Window):
    def __call__(
        self,
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Tensor:
        options = stride, padding, None, ceil_mode, not count_include_pad
        return self.operation(input, kernel_size, *options)


conv1d, conv2d, conv3d = map(_Convolution, (_C.conv1d, _C.conv2d, _C.conv3d))
max_pool1d, max_pool2d = _MaxPool(_C.max_pool1d), _MaxPool(_C.max_pool2d)
avg_pool1d, avg_pool2d = _AveragePool(_C.avg_pool1d), _AveragePool(_C.avg_pool2d)


def adaptive_avg_pool1d(input: Tensor, output_size: Dims) -> Tensor:
    return _C.adaptive_avg_pool1d(input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: Dims) -> Tensor:
    return _C.adaptive_avg_pool2d(input, output_size)


def _reduction(name: Reduction) -> int:
    return choose("reduction", name, {"mean": 0, "sum": 1, "none": 2})


def mse_loss(input: Tensor, target: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    return _C.mse_loss(input, target, _reduction(reduction))


def l1_loss(input: Tensor, target: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    return _C.l1_loss(input, target, _reduction(reduction))


def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, *, reduction: Reduction = "mean"
) -> Tensor:
    return _C.binary_cross_entropy_with_logits(input, target, _reduction(reduction))


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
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
    reduction: Reduction = "mean",
) -> Tensor:
    return _C.nll_loss(input, target, weight, _reduction(reduction), ignore_index, 0)
