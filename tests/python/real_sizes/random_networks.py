"""Runs small random convolutional networks and their gradients, and judges them by PyTorch.

Each is run lazily, compiled, or compiled with sizes known only at run time, for a random processor
and number of threads. Kernels are interpreted unless --compile is given.
"""

import argparse
import random
import sys

import frit
import numpy as np
import torch

TOLERANCES = {"float64": 1e-11, "float32": 2e-5}
CHANNELS = (1, 3, 8, 16, 20, 24, 32, 48, 64, 72, 96, 130)
LENGTHS = {1: (9, 64, 150, 333, 700), 2: (2, 5, 7, 12, 14, 19, 28, 50), 3: (3, 6, 9)}


class Network:
    """A list of layers, each a function of the library, the weights, its input and earlier ones."""

    def __init__(self, seed):
        self.choices = choices = random.Random(seed)
        self.rank = choices.choice((1, 2, 2, 2, 2, 3))
        lengths = [choices.choice(LENGTHS[self.rank]) for _ in range(self.rank)]
        self.shape = (choices.choice((1, 1, 2, 5)), choices.choice(CHANNELS), *lengths)
        self.weight_shapes, self.layers, self.words = [], [], []
        self.channels, self.lengths, self.residual = self.shape[1], lengths, None
        self.convolution()
        kinds = [self.convolution] * 4 + [self.activation] * 2
        kinds += [self.transposed, self.norm, self.pool, self.add, self.cat, self.pad]
        for _ in range(choices.randrange(7)):
            choices.choice(kinds)()

    def weight(self, *shape):
        self.weight_shapes.append(shape)
        return len(self.weight_shapes) - 1

    def layer(self, words, function, channels=None, lengths=None):
        if lengths and (min(lengths) < 1 or np.prod(lengths) > 3000):
            return
        self.words.append(words)
        self.layers.append((function, (self.channels, self.lengths)))
        self.channels, self.lengths = channels or self.channels, lengths or self.lengths

    def per_axis(self, *values):
        same = self.choices.choice(values)
        return [
            self.choices.choice(values if self.choices.random() < 0.15 else [same])
            for _ in self.lengths
        ]

    def convolution(self):
        choices = self.choices
        groups = choices.choice([1, 1, 1, 1, self.channels] + [2] * (self.channels % 2 == 0))
        depthwise = groups == self.channels > 1
        out = groups * (choices.choice((1, 1, 1, 2)) if depthwise else choices.choice(CHANNELS))
        size = self.per_axis(*(1, 1, 3, 3, 3, 3, 2, 4, 5, 7, 11)[: (11, 10, 7)[self.rank - 1]])
        stride, dilation = self.per_axis(1, 1, 1, 1, 2, 2, 3), self.per_axis(1, 1, 1, 1, 1, 2, 3)
        reach = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
        padding = [choices.choice((r // 2,) * 6 + (0, r)) for r in reach]
        parts = zip(self.lengths, padding, reach, stride, strict=True)
        lengths = [(n + 2 * p - r) // s + 1 for n, p, r, s in parts]
        w, b = self.weight(out, self.channels // groups, *size), self.weight(out)
        name, settings = f"conv{self.rank}d", (stride, padding, dilation, groups)

        def run(lib, weights, x, earlier):
            return getattr(lib.nn.functional, name)(x, weights[w], weights[b], *settings)

        self.layer(f"conv({out}, {size}, {settings})", run, out, lengths)

    def transposed(self):
        name = f"conv_transpose{self.rank}d"
        out, size = self.choices.choice(CHANNELS), self.per_axis(2, 3, 4, 5)
        stride, padding = self.per_axis(1, 2, 2, 3), self.per_axis(0, 1)
        parts = zip(self.lengths, padding, size, stride, strict=True)
        lengths = [(n - 1) * s - 2 * p + k for n, p, k, s in parts]
        w = self.weight(self.channels, out, *size)

        def run(lib, weights, x, earlier):
            return getattr(lib.nn.functional, name)(x, weights[w], None, stride, padding)

        self.layer(f"transposed({out}, {size}, {stride}, {padding})", run, out, lengths)

    def activation(self):
        name = self.choices.choice(("silu", "gelu", "softplus"))
        self.layer(name, lambda lib, weights, x, earlier: getattr(lib.nn.functional, name)(x))

    def norm(self):
        w, b = self.weight(self.channels), self.weight(self.channels)
        by_batch, groups = self.choices.random() < 0.6, 2 - self.channels % 2

        def run(lib, weights, x, earlier):
            if by_batch:
                return lib.nn.functional.batch_norm(x, None, None, weights[w], weights[b], True)
            return lib.nn.functional.group_norm(x, groups, weights[w], weights[b])

        if np.prod(self.lengths) >= 16:
            self.layer("batch_norm" if by_batch else "group_norm", run)

    def pool(self):
        name = f"{self.choices.choice(('max', 'avg'))}_pool{self.rank}d"
        size, stride = self.choices.choice((2, 3)), self.choices.choice((1, 2))
        padding = self.choices.choice((0, size // 2))

        def run(lib, weights, x, earlier):
            return getattr(lib.nn.functional, name)(x, size, stride, padding)

        lengths = [(n + 2 * padding - size) // stride + 1 for n in self.lengths]
        if min(self.lengths) >= size:
            self.layer(f"{name}({size}, {stride}, {padding})", run, None, lengths)

    def join(self, words, fits, function, adds_channels):
        inputs = [i for i, (_, shape) in enumerate(self.layers) if fits(*shape)]
        if inputs:
            i = self.choices.choice(inputs)
            channels = self.channels + adds_channels * self.layers[i][1][0]
            self.layer(f"{words}({i})", lambda lib, _, x, all: function(lib, x, all[i]), channels)

    def add(self):
        shape = (self.channels, self.lengths)
        self.join("add", lambda *other: other == shape, lambda lib, x, y: x + y, False)

    def cat(self):
        self.join("cat", lambda _, n: n == self.lengths, lambda lib, x, y: lib.cat([x, y], 1), True)

    def pad(self):
        mode = self.choices.choice(("reflect", "replicate", "constant"))

        def run(lib, weights, x, earlier):
            return lib.nn.functional.pad(x, [1, 1] * self.rank, mode)

        if min(self.lengths) > 1:
            self.layer(f"pad({mode})", run, None, [n + 2 for n in self.lengths])

    def __call__(self, lib, weights, x):
        earlier = []
        for function, _ in self.layers:
            earlier.append(x)
            x = function(lib, weights, x, earlier)
        return x


def run_frit(network, mode, arrays, seed):
    """The result, and unless `seed` is None the gradients of its product with that."""
    x, *weights = [frit.tensor(a) for a in arrays]
    frit.realize(x, *weights)

    def forward(x):
        return [network(frit, weights, x)]

    def both(x, seed):
        y, pull = frit.func.vjp(lambda x, *weights: network(frit, weights, x), x, *weights)
        return [y, *pull(seed)]

    f, inputs = (forward, [x]) if seed is None else (both, [x, frit.tensor(seed)])
    if mode == "lazy":
        results = f(*inputs)
        frit.realize(*results)
        return results
    batch = {0: frit.Dim("batch", max=8)}
    lengths = {2: frit.Dim("length", min=x.shape[2] // 2, max=x.shape[2] * 2)}
    shapes = {"batch": [batch] * len(inputs), "sizes": [batch | lengths]}.get(mode)
    return frit.compile(f, dynamic_shapes=shapes and tuple(shapes))(*inputs)


def check(seed):
    """A description of network number `seed`, and its largest error in units of the tolerance."""
    network, numbers = Network(seed), np.random.default_rng(seed)
    choices = network.choices
    dtype = choices.choice(("float32", "float32", "float32", "float64"))
    mode = choices.choice(("lazy", "compiled", "compiled", "batch", "sizes"))
    differentiates = mode != "sizes" and choices.random() < 0.5
    narrower = "avx2" if frit.get_cpu_target() == "avx512" else "native"
    target = choices.choice(("native", "native", narrower, "baseline"))
    arrays = [numbers.standard_normal(network.shape)]
    arrays += [numbers.standard_normal(s) / np.prod(s[1:]) ** 0.5 for s in network.weight_shapes]
    arrays = [a.astype(dtype) for a in arrays]

    x, *weights = inputs = [
        torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in arrays
    ]
    expected = [network(torch, weights, x)]
    gradient = numbers.standard_normal(expected[0].shape).astype(dtype) if differentiates else None
    if differentiates:
        seeds = torch.tensor(gradient, dtype=torch.float64)
        expected += torch.autograd.grad(expected[0], inputs, seeds, materialize_grads=True)
    before = frit.get_cpu_target(), frit.get_num_threads()
    frit.set_cpu_target(target)
    frit.set_num_threads(choices.choice((1, 2, 2, 5)))
    try:
        results = [r.detach().numpy() for r in run_frit(network, mode, arrays, gradient)]
    finally:
        frit.set_cpu_target(before[0])
        frit.set_num_threads(before[1])
    # A gradient may cancel to nothing, as a bias's does before a norm.
    wanted = [e.detach().numpy() for e in expected]
    floor = max(np.abs(e).max() for e in wanted) / 10
    errors = [
        np.abs(r - e).max() / max(np.abs(e).max(), floor)
        for r, e in zip(results, wanted, strict=True)
    ]
    words = f"{dtype} {mode}{' gradients' * differentiates} {target} {network.shape}"
    return f"{words}: {' '.join(network.words)}", np.max(errors) / TOLERANCES[dtype]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    frit.set_compile_policy("always" if options.compile else "never")
    torch.set_num_threads(1)
    failures = 0
    for seed in range(options.seed, options.seed + options.count):
        print(seed, end=" ", flush=True)
        try:
            words, error = check(seed)
        except RuntimeError as fault:
            words, error = str(fault), np.inf
        failures += not error <= 1
        print("ok" if error <= 1 else f"WRONG by {error:.3g}", words)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
