"""What the comparison times.

A formula is written once, against a module `t` that has PyTorch's names, and runs on every
contender. A workload is a formula with a group and seeded inputs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import loops
import numpy as np
import resnet

Function = Callable[..., Any]
Input = Callable[[np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    formula: Callable[[Any], Function]
    inputs: Callable[[], list[np.ndarray]]
    # What the results are checked against, if not the formula itself in f64.
    reference: Function | None = None
    # The only peer that can run it, if any. That one is then the judge too, instead of PyTorch.
    peer: str | None = None


def gaussian(*shape: int, scale: float = 1) -> Input:
    return lambda rng: scale * rng.standard_normal(shape)


def between(low: float, high: float, *shape: int) -> Input:
    return lambda rng: rng.uniform(low, high, shape)


def labels(classes: int, *shape: int) -> Input:
    return lambda rng: rng.integers(classes, size=shape)


def exactly(values: Any) -> Input:
    return lambda rng: np.array(values)


def workload(
    group: str,
    formula: Callable[[Any], Function],
    inputs: Sequence[Input],
    suffix: str = "",
    f64: bool = False,
) -> Workload:
    """Names a workload after its formula. The suffix "_f64" also selects that precision."""
    precision = np.float64 if f64 or suffix == "_f64" else np.float32

    def draw() -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        arrays = [each(rng) for each in inputs]
        return [a.astype(precision) if a.dtype.kind == "f" else a for a in arrays]

    return Workload(formula.__name__ + suffix, group, formula, draw)


def gated_gelu(t: Any) -> Function:
    gelu = t.nn.functional.gelu
    return lambda x, gain, bias, gate: gelu(x * gain + bias, approximate="tanh") * t.sigmoid(gate)


def real_fft(t: Any) -> Function:
    return lambda x: t.view_as_real(t.fft.rfft(x))


def adamw(t: Any) -> Function:
    def step(weight: Any, gradient: Any, first: Any, second: Any) -> Any:
        first = 0.9 * first + 0.1 * gradient
        second = 0.999 * second + 0.001 * gradient * gradient
        return weight * (1 - 1e-5) - 1e-3 * first / (t.sqrt(second) + 1e-8), first, second

    return step


def softmax_rows(t: Any) -> Function:
    return lambda rows: t.softmax(rows, -1)


def layernorm_grad(t: Any) -> Function:
    def weighted(x: Any, gain: Any, bias: Any, upstream: Any) -> Any:
        return (t.nn.functional.layer_norm(x, (x.shape[-1],), gain, bias) * upstream).sum()

    gradient: Function = t.func.grad(weighted, argnums=(0, 1, 2))
    return gradient


def cross_entropy_grad(t: Any) -> Function:
    gradient: Function = t.func.grad(t.nn.functional.cross_entropy)
    return gradient


def column_norm(t: Any) -> Function:
    def standardise(table: Any) -> Any:
        centred = table - table.mean(0)
        return centred * t.rsqrt((centred * centred).mean(0) + 1e-5)

    return standardise


def transpose_add(t: Any) -> Function:
    return lambda left, right: left + right.T


def scatter_rows(t: Any) -> Function:
    return lambda table, where, rows: t.index_add(table, 0, where, rows)


def nbody(t: Any) -> Function:
    def accelerations(position: Any, mass: Any) -> Any:
        offset = position[None] - position[:, None]
        inverse = t.rsqrt((offset * offset).sum(-1) + 1e-3)
        return (offset * (mass * inverse * inverse * inverse)[..., None]).sum(1)

    return accelerations


def greeks(t: Any) -> Function:
    def normal_cdf(x: Any) -> Any:
        return 0.5 * (1 + t.erf(x * 0.70710678))

    def call_price(terms: Any) -> Any:
        spot, strike, years, rate, volatility = (terms[i] for i in range(5))
        deviation = volatility * t.sqrt(years)
        d1 = (t.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / deviation
        return spot * normal_cdf(d1) - strike * t.exp(-rate * years) * normal_cdf(d1 - deviation)

    sensitivities: Function = t.func.vmap(t.func.jacfwd(call_price))
    return sensitivities


def matmul(t: Any) -> Function:
    return lambda left, right: left @ right


def mlp_step(t: Any) -> Function:
    def loss(w1: Any, b1: Any, w2: Any, b2: Any, images: Any, classes: Any) -> Any:
        hidden = t.relu(images @ w1 + b1)
        return t.nn.functional.cross_entropy(hidden @ w2 + b2, classes)

    def descend(*arguments: Any) -> Any:
        slopes = t.func.grad(loss, argnums=(0, 1, 2, 3))(*arguments)
        return tuple(arguments[i] - 0.1 * slope for i, slope in enumerate(slopes))

    return descend


def attention(t: Any) -> Function:
    attend = t.nn.functional.scaled_dot_product_attention
    return lambda query, key, value: attend(query, key, value, is_causal=True)


def conv_relu(t: Any) -> Function:
    return lambda images, filters: t.relu(t.nn.functional.conv2d(images, filters, padding=1))


def tiny(t: Any) -> Function:
    def iterate(state: Any, drive: Any) -> Any:
        for _ in range(5):
            state = t.tanh(state * drive + 0.5) - drive
        return state.sum()

    return iterate


def arm_jacobian(t: Any) -> Function:
    def pose(joints: Any) -> Any:
        heading = t.cumsum(joints, 0)
        return t.stack([t.cos(heading).sum(), t.sin(heading).sum(), heading[-1]])

    jacobian: Function = t.func.jacfwd(pose)
    return jacobian


def rms_residual(t: Any) -> Function:
    def normalise(x: Any, skip: Any, gain: Any) -> Any:
        total = x + skip
        return total * t.rsqrt((total * total).mean(-1)[..., None] + 1e-6) * gain

    return normalise


def heat_stencil(t: Any) -> Function:
    def diffuse(u: Any) -> Any:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return 0.6 * u[1:-1, 1:-1] + 0.1 * around

    return diffuse


def mixture_density(t: Any) -> Function:
    def log_density(points: Any, centres: Any) -> Any:
        offset = points[:, None] - centres[None]
        return t.logsumexp(-0.5 * (offset * offset).sum(-1), 1)

    return log_density


def matvec(t: Any) -> Function:
    return lambda matrix, vector: t.tanh(matrix @ vector)


def batched_matmul(t: Any) -> Function:
    return lambda left, right: left @ right.mT


def solve(t: Any) -> Function:
    return lambda a, b: t.linalg.solve(a, b)


def small_solves(t: Any) -> Function:
    return solve(t)


def cholesky(t: Any) -> Function:
    return lambda a: t.linalg.cholesky(a)


def regular(*shape: int) -> Input:
    """Positive definite, and far from singular."""

    def draw(rng: np.random.Generator) -> np.ndarray:
        a = rng.standard_normal((*shape, shape[-1]))
        return a @ a.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])

    return draw


def shuffled(matrices: Input) -> Input:
    """With their rows out of order, so that pivoting has work to do."""
    return lambda rng: rng.permutation(matrices(rng), axis=-2)


def classifier(batch: int) -> Workload:
    def inputs() -> list[np.ndarray]:
        images = np.random.default_rng(0).standard_normal((batch, 3, 224, 224), dtype=np.float32)
        weights = resnet.published_weights()
        return [images, *(weights[name] for name in resnet.weight_shapes())]

    return Workload(f"resnet18_batch{batch}", "models", resnet.formula, inputs, resnet.timm_logits)


def loop(
    formula: Callable[[Any], Function], inputs: Sequence[Input], f64: bool = False
) -> Workload:
    return replace(workload("loops", formula, inputs, f64=f64), peer="jax.jit")


def filter_matrices() -> list[Input]:
    """A model of six states that slowly decay, of which three mixtures are measured."""

    def motion(rng: np.random.Generator) -> np.ndarray:
        return 0.9 * np.eye(6) + gaussian(6, 6, scale=0.02)(rng)

    return [motion, gaussian(3, 6), exactly(0.1 * np.eye(6)), exactly(np.eye(3))]


ROWS, ROW, SQUARE = gaussian(4096, 1024), gaussian(1024), gaussian(1024, 1024)
MILLIONS = 1 << 22
LAYERS = gaussian(784, 256, scale=0.03), gaussian(256), gaussian(256, 10, scale=0.06), gaussian(10)

WORKLOADS = [
    workload("fusion", gated_gelu, [ROWS, ROW, ROW, ROWS]),
    workload("fusion", adamw, [gaussian(MILLIONS)] * 3 + [between(0, 1, MILLIONS)]),
    workload("fusion", softmax_rows, [ROWS]),
    workload("fusion", layernorm_grad, [ROWS, ROW, ROW, ROWS]),
    workload("fusion", cross_entropy_grad, [gaussian(256, 16384), labels(16384, 256)]),
    workload("fusion", column_norm, [ROWS]),
    workload("fusion", transpose_add, [gaussian(2048, 2048)] * 2),
    workload(
        "fusion", scatter_rows, [gaussian(8192, 128), labels(8192, 32768), gaussian(32768, 128)]
    ),
    workload("fusion", nbody, [gaussian(2048, 3), between(0.5, 1, 2048)]),
    workload("fusion", greeks, [between(0.5, 1.5, 1 << 18, 5)]),
    workload("contraction", matmul, [SQUARE, SQUARE]),
    workload("contraction", mlp_step, [*LAYERS, gaussian(128, 784), labels(10, 128)]),
    workload("contraction", attention, [gaussian(1, 12, 1024, 64)] * 3),
    workload("contraction", conv_relu, [gaussian(8, 64, 56, 56), gaussian(64, 64, 3, 3)]),
    workload("signal", real_fft, [gaussian(2048, 1024)]),
    workload("latency", tiny, [gaussian(16)] * 2),
    workload("latency", arm_jacobian, [gaussian(7)]),
    workload("variants", rms_residual, [gaussian(3001, 769)] * 2 + [gaussian(769)]),
    workload("variants", heat_stencil, [gaussian(2003, 1501)]),
    workload("variants", mixture_density, [gaussian(20011, 5), gaussian(61, 5)]),
    workload("variants", softmax_rows, [gaussian(50021, 77)], "_odd"),
    workload("variants", column_norm, [gaussian(2999, 701)], "_f64"),
    workload("variants", nbody, [gaussian(1201, 3), between(0.5, 1, 1201)], "_f64"),
    workload("variants", matmul, [gaussian(1001, 517), gaussian(517, 771)], "_odd"),
    workload("variants", matmul, [gaussian(768, 768)] * 2, "_f64"),
    workload("variants", matvec, [gaussian(3072, 2050, scale=0.02), gaussian(2050)]),
    workload("variants", batched_matmul, [gaussian(384, 50, 40)] * 2),
    *(
        workload("linalg", formula, inputs, suffix)
        for formula, inputs in [
            (small_solves, [shuffled(regular(100000, 6)), gaussian(100000, 6, 1)]),
            (cholesky, [regular(1000)]),
            (solve, [shuffled(regular(1000)), gaussian(1000, 1)]),
        ]
        for suffix in ("", "_f64")
    ),
    loop(loops.oscillator_fit, [exactly([9.8, 0.1, 0.2]), gaussian(20000)], f64=True),
    loop(loops.kalman_grad, [*filter_matrices(), gaussian(5000, 3)], f64=True),
    loop(loops.lstm_grad, [gaussian(128, 512, scale=0.1)] * 2 + [gaussian(200, 16, 128)]),
    loop(
        loops.selective_scan,
        [between(-2, -0.1, 768, 16), between(0, 0.1, 2048, 768), gaussian(2048, 768)]
        + [gaussian(2048, 16)] * 2,
    ),
    loop(loops.kepler, [between(0, 6.28, 200000), between(0, 0.95, 200000)], f64=True),
    loop(loops.conjugate_gradient, [gaussian(128, 128)], f64=True),
    classifier(1),
    classifier(16),
]
BY_NAME = {each.name: each for each in WORKLOADS}
