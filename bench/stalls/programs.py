"""Programs whose sizes keep changing, or that are long loops, written once for frit and PyTorch.

Each takes the library, sets up its data, and returns its parts: the calls that are timed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Parts = list[Callable[[], float]]


def normal(lib: Any, seed: int, *shape: int) -> Any:
    values = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    return lib.tensor(values / np.float32(np.sqrt(shape[-1])))


def transformer(lib: Any) -> Parts:
    """Four layers, on 40 prompts of different lengths."""
    f = lib.nn.functional
    width, heads, vocabulary = 256, 4, 1000
    shapes = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    layers = [[normal(lib, 4 * i + j, *s) for j, s in enumerate(shapes)] for i in range(4)]
    table, gain = normal(lib, 16, vocabulary, width), 1 + normal(lib, 17, width)

    def prompt(tokens: np.ndarray) -> float:
        n = len(tokens)
        x = f.embedding(lib.tensor(tokens), table)
        for qkv, out, up, down in layers:
            h = f.linear(f.layer_norm(x, (width,), gain), qkv)
            q, k, v = h.reshape(1, n, 3, heads, -1).permute(2, 0, 3, 1, 4)
            h = f.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + f.linear(h.transpose(1, 2).reshape(n, width), out)
            x = x + f.linear(f.gelu(f.linear(f.layer_norm(x, (width,), gain), up)), down)
        return f.linear(f.layer_norm(x, (width,), gain), table)[-1].max().item()

    random = np.random.default_rng(0)
    lengths = random.choice(np.arange(8, 400), 40, replace=False)
    return [partial(prompt, random.integers(vocabulary, size=int(n))) for n in lengths]


def mlp(lib: Any) -> Parts:
    """A step of training at each batch size from 1 to 499."""
    f = lib.nn.functional
    shapes = [(256, 784), (256,), (256, 256), (256,), (10, 256), (10,)]
    weights = [normal(lib, i, *s).requires_grad_() for i, s in enumerate(shapes)]
    random = np.random.default_rng(0)
    images, labels = random.random((499, 784), dtype=np.float32), random.integers(10, size=499)

    def step(batch: int) -> float:
        w1, b1, w2, b2, w3, b3 = weights
        hidden = f.relu(f.linear(f.relu(f.linear(lib.tensor(images[:batch]), w1, b1)), w2, b2))
        loss = f.cross_entropy(f.linear(hidden, w3, b3), lib.tensor(labels[:batch]))
        loss.backward()
        with lib.no_grad():
            for w in weights:
                w -= 0.01 * w.grad
                w.grad = None
        return loss.item()

    return [partial(step, batch) for batch in range(1, 500)]


def simulation(lib: Any) -> Parts:
    """The gradient of 1,000 steps of coupled pendulums, five times."""
    start, stiffness = normal(lib, 0, 64), (4 + normal(lib, 1, 64)).requires_grad_()

    def gradient() -> float:
        x, v = start, lib.zeros(64)
        for _ in range(1000):
            force = -stiffness * lib.sin(x) - 0.1 * v + 0.5 * (x.mean() - x)
            v = v + 0.01 * force
            x = x + 0.01 * v
        (slope,) = lib.autograd.grad((x * x + v * v).sum(), stiffness)
        return slope.sum().item()

    return [gradient] * 5


def kalman(lib: Any) -> Parts:
    """The gradient of a Kalman filter's likelihood over 200 observations, five times."""
    motion = (0.9 * lib.eye(4) + 0.1 * normal(lib, 0, 4, 4)).requires_grad_()
    sensor, observations = normal(lib, 1, 4), normal(lib, 2, 200)

    def gradient() -> float:
        mean, covariance, loss = lib.zeros(4), lib.eye(4), 0
        for observed in observations:
            mean = motion @ mean
            covariance = motion @ covariance @ motion.T + 0.01 * lib.eye(4)
            error, variance = observed - sensor @ mean, sensor @ covariance @ sensor + 0.1
            gain = covariance @ sensor / variance
            mean = mean + gain * error
            covariance = covariance - lib.outer(gain, gain) * variance
            loss = loss + error * error / variance + lib.log(variance)
        return lib.autograd.grad(loss, motion)[0].sum().item()

    return [gradient] * 5


def cholesky(lib: Any) -> Parts:
    """A Cholesky factor of size 50, written element by element, five times."""
    root = normal(lib, 0, 50, 50)
    matrix = root @ root.T + lib.eye(50)

    def factor() -> float:
        lower = lib.zeros(50, 50)
        for i in range(50):
            for j in range(i + 1):
                rest = matrix[i, j] - (lower[i, :j] * lower[j, :j]).sum()
                lower[i, j] = lib.sqrt(rest) if i == j else rest / lower[j, j]
        return lower.sum().item()

    return [factor] * 5


PROGRAMS = {p.__name__: p for p in (transformer, mlp, simulation, kalman, cholesky)}
