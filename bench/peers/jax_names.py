"""JAX under PyTorch's names, as far as the workloads use them, so that formulas are shared."""

from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import scan
from jax.nn import logsumexp, relu, sigmoid, softmax
from jax.numpy import (
    cos,
    cumsum,
    exp,
    fft,
    full_like,
    linalg,
    log,
    roll,
    sin,
    sqrt,
    stack,
    tanh,
    zeros_like,
)

__all__ = ["cos", "cumsum", "exp", "log", "logsumexp", "relu", "sigmoid", "sin", "softmax", "sqrt"]
__all__ += ["fft", "full_like", "linalg", "roll", "scan", "stack", "tanh", "zeros_like"]

erf, rsqrt = jax.lax.erf, jax.lax.rsqrt
func = SimpleNamespace(grad=jax.grad, jacfwd=jax.jacfwd, vmap=jax.vmap)


def index_add(table: Any, dim: int, index: Any, source: Any) -> Any:
    return table.at[(slice(None),) * dim + (index,)].add(source)


def view_as_real(z: Any) -> Any:
    return stack([z.real, z.imag], -1)


def while_loop(goes_on: Any, step: Any, carried: Any) -> Any:
    return jax.lax.while_loop(lambda state: goes_on(*state), lambda state: step(*state), carried)


class nn:
    class functional:
        @staticmethod
        def gelu(x: Any, approximate: str) -> Any:
            return jax.nn.gelu(x, approximate=approximate == "tanh")

        @staticmethod
        def linear(x: Any, weight: Any, bias: Any) -> Any:
            return x @ weight.T + bias

        @staticmethod
        def layer_norm(x: Any, shape: tuple[int], gain: Any, bias: Any) -> Any:
            return jax.nn.standardize(x, axis=range(-len(shape), 0), epsilon=1e-5) * gain + bias

        @staticmethod
        def batch_norm(x: Any, *statistics: Any, training: bool) -> Any:
            assert not training
            mean, variance, gain, bias = (each[:, None, None] for each in statistics)
            return (x - mean) * (rsqrt(variance + 1e-5) * gain) + bias

        @staticmethod
        def cross_entropy(logits: Any, labels: Any) -> Any:
            return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

        @staticmethod
        def conv2d(x: Any, filters: Any, stride: int = 1, padding: int = 0) -> Any:
            return jax.lax.conv_general_dilated(x, filters, [stride] * 2, [(padding, padding)] * 2)

        @staticmethod
        def max_pool2d(x: Any, side: int, stride: int, padding: int) -> Any:
            edges = [(0, 0)] * 2 + [(padding, padding)] * 2
            window, strides = (1, 1, side, side), (1, 1, stride, stride)
            return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, edges)

        @staticmethod
        def scaled_dot_product_attention(query: Any, key: Any, value: Any, is_causal: bool) -> Any:
            scores = query @ key.mT * query.shape[-1] ** -0.5
            if is_causal:
                scores = jnp.where(jnp.tril(jnp.ones(scores.shape[-2:], bool)), scores, -jnp.inf)
            return softmax(scores, -1) @ value
