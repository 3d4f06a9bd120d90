"""Sweeps single convolutions and pools over sizes and forms, to find where the rate falls.

Each is compiled with captured weights, takes and gives row-major tensors, and is timed in turns
with PyTorch's eager mode. Usage: python bench/peers/convolutions.py [WORD...] [--plot FILE]
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import frit
import numpy as np
import torch


@dataclass
class Case:
    name: str
    shapes: list[tuple[int, ...]]  # of the input, and of any weight
    function: Callable[..., Any]  # of a library's nn.functional, and then those
    terms: int  # in each element of the result


def convolution(
    shape: tuple[int, ...], out: int, size: int, stride: int = 1, dilation: int = 1, groups: int = 1
) -> Case:
    rank, padding = len(shape) - 2, size // 2 * dilation
    weight = (out, shape[1] // groups, *[size] * rank)

    def function(f: Any, x: Any, w: Any) -> Any:
        return getattr(f, f"conv{rank}d")(x, w, None, stride, padding, dilation, groups)

    settings = {"stride": stride, "dilation": dilation, "groups": groups}
    words = "".join(f" {name} {value}" for name, value in settings.items() if value > 1)
    name = f"conv{rank}d {shape} to {out} size {size}{words}"
    return Case(name, [shape, weight], function, math.prod(weight[1:]))


def transposed(shape: tuple[int, ...], out: int, size: int, stride: int) -> Case:
    rank = len(shape) - 2

    def function(f: Any, x: Any, w: Any) -> Any:
        return getattr(f, f"conv_transpose{rank}d")(x, w, None, stride, (size - stride + 1) // 2)

    name = f"transposed{rank}d {shape} to {out} size {size} stride {stride}"
    weight = (shape[1], out, *[size] * rank)
    return Case(name, [shape, weight], function, shape[1] * size**rank // stride**rank)


def cases() -> Iterator[Case]:
    for channels, side in (16, 112), (64, 56), (200, 19), (384, 7):
        yield convolution((1, channels, side, side), channels, 3)
    yield convolution((8, 384, 7, 7), 384, 3)
    yield convolution((4, 3, 224, 224), 64, 7, stride=2)
    yield convolution((4, 3, 224, 224), 384, 16, stride=16)
    yield convolution((4, 128, 28, 28), 256, 3, stride=2)
    yield convolution((4, 256, 28, 28), 64, 1)
    yield convolution((2, 64, 40, 40), 64, 3, dilation=4)
    yield convolution((2, 32, 64, 64), 3, 9)
    yield convolution((4, 128, 28, 28), 128, 3, groups=32)
    yield convolution((4, 128, 28, 28), 128, 3, groups=4)
    for size in 3, 7, 13:
        yield convolution((4, 96, 56, 56), 96, size, groups=96)
    yield convolution((1, 80, 3000), 384, 3)
    yield convolution((1, 32, 40000), 32, 7, dilation=12)
    yield convolution((1, 256, 1000), 256, 31, groups=256)
    yield convolution((1, 32, 16, 28, 28), 32, 3)
    yield transposed((1, 256, 300), 128, 16, 8)
    yield transposed((2, 128, 28, 28), 64, 4, 2)
    yield transposed((2, 128, 28, 28), 64, 3, 2)
    image = (4, 64, 56, 56)
    yield Case(
        "reflect padding and conv2d",
        [image, (64, 64, 3, 3)],
        lambda f, x, w: f.conv2d(f.pad(x, (1, 1, 1, 1), "reflect"), w),
        64 * 9,
    )
    yield Case("reflect padding", [image], lambda f, x: f.pad(x, (2, 2, 2, 2), "reflect"), 1)
    yield Case("max_pool2d size 3", [image], lambda f, x: f.max_pool2d(x, 3, 2, 1), 9)
    yield Case("max_pool2d size 2", [image], lambda f, x: f.max_pool2d(x, 2), 4)
    yield Case("avg_pool2d size 3", [image], lambda f, x: f.avg_pool2d(x, 3, 1, 1), 9)
    yield Case("nearest", [image], lambda f, x: f.interpolate(x, None, 2), 1)
    yield Case("bilinear", [image], lambda f, x: f.interpolate(x, None, 2, "bilinear"), 1)


def contenders(case: Case, gradients: bool) -> tuple[Callable[[], Any], Callable[[], Any], int]:
    """A call of frit, one of PyTorch, and the operations in either."""
    numbers = np.random.default_rng(0)
    arrays = [numbers.standard_normal(shape, np.float32) for shape in case.shapes]
    theirs = [torch.tensor(each, requires_grad=gradients) for each in arrays]
    seed = torch.randn_like(case.function(torch.nn.functional, *theirs))
    x, *weights = ours = [frit.tensor(each) for each in arrays]
    operations = 2 * case.terms * seed.numel()

    def forward(*tensors: Any) -> Any:
        return case.function(frit.nn.functional, *tensors)

    def eager() -> Any:
        y = case.function(torch.nn.functional, *theirs)
        return torch.autograd.grad(y, theirs, seed) if gradients else y

    def both(seed: Any, *tensors: Any) -> Any:
        y, pull_back = frit.func.vjp(forward, *tensors)
        return y, pull_back(seed)

    inputs = [frit.tensor(seed.numpy()), *ours] if gradients else [x]
    function: Any = both if gradients else lambda x: forward(x, *weights)
    compiled = frit.compile(function)
    return lambda: compiled(*inputs), eager, operations * (1 + gradients * len(arrays))


def best_times(calls: tuple[Callable[[], Any], ...], clock: Callable[[], float]) -> list[float]:
    best, spent, rounds = [math.inf] * len(calls), 0.0, -1
    while rounds < 3 or spent < 0.1:
        for i, call in enumerate(calls):
            start = clock()
            call()
            seconds = clock() - start
            best[i] = min(best[i], seconds)
            spent += seconds * (rounds >= 0)
        rounds += 1
    return best


def plot(rows: list[tuple[str, float, float]], path: str) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(11, len(rows) / 3 + 1), layout="constrained")
    names, *rates = zip(*rows, strict=True)
    for label, rate, shift in zip(("frit", "PyTorch"), rates, (-0.2, 0.2), strict=True):
        axes.barh(np.arange(len(rows)) + shift, rate, 0.4, label=label)
    axes.set_yticks(range(len(rows)), names)
    axes.set_xlabel("GFLOP/s, counted as for a direct convolution")
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases that have one in their name")
    parser.add_argument("--gradients", action="store_true", help="by the input and the weight too")
    parser.add_argument("--threads", type=int, default=frit.get_num_threads())
    parser.add_argument("--plot", metavar="FILE")
    options = parser.parse_args()
    frit.set_compile_policy("always")
    frit.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    clock = time.thread_time if options.threads == 1 else time.perf_counter
    rows = []
    print(f"{'':<66}{'frit ms':>9}{'GFLOP/s':>9}{'PyTorch / frit':>16}")
    for case in cases():
        if options.words and not any(word in case.name for word in options.words):
            continue
        *calls, operations = contenders(case, options.gradients)
        ours, theirs = best_times(tuple(calls), clock)
        rows.append((case.name, operations / ours / 1e9, operations / theirs / 1e9))
        print(
            f"{case.name:<66}{ours * 1e3:9.2f}{rows[-1][1]:9.0f}{theirs / ours:16.2f}", flush=True
        )
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
