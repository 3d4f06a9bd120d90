"""Random nests of scans, while loops and branches, under every transform, against Python's own.

`--cases` and `--fused-cases` run more of them, and `--seed` runs others.
"""

import random
from types import SimpleNamespace

import frit
import numpy as np
import pytest
from frit import func


def unrolled_scan(f, carry, xs, reverse):
    ys = {}
    for i in sorted(range(len(xs)), reverse=reverse):
        carry, ys[i] = f(carry, xs[i])
    return carry, frit.stack([ys[i] for i in range(len(xs))])


def unrolled_while(goes_on, step, carried, max_steps):
    while max_steps != 0 and goes_on(*carried):
        carried, max_steps = step(*carried), max_steps and max_steps - 1
    return carried


UNROLLED = SimpleNamespace(
    scan=unrolled_scan,
    while_loop=unrolled_while,
    cond=lambda pred, yes, no, operands: (yes if pred else no)(*operands),
)


class Program:
    """Draws a function of a vector as it runs. Each body has a seed, and so is always the same."""

    def __init__(self, control, seed, bounded):
        self.control, self.seed, self.bounded = control, seed, bounded
        self.width = random.Random(seed).choice([1, 2, 3, 3, 5, 17, 40])

    def __call__(self, x):
        rng = random.Random(self.seed)
        values = self.block(rng.random(), [x.sum() * 0.3, x], depth=0)
        return self.fitted(values[-1], x) + 0.5 * self.fitted(rng.choice(values[-3:]), x)

    def block(self, seed, values, depth):
        rng, values = random.Random(seed), list(values)
        for i in range(rng.randint(1, 3)):
            if (depth, i) == (0, 0) or rng.random() < (0.5, 0.3, 0.15, 0)[depth]:
                values += rng.choice([self.scan, self.loop, self.branch])(rng, values, depth + 1)
            else:
                values.append(self.formula(rng, values))
        return values

    def pick(self, rng, values):
        return rng.choice(values if rng.random() < 0.4 else values[-2:])

    def fitted(self, value, model):
        return value.mean() if value.ndim > model.ndim else value.expand(model.shape)

    def formula(self, rng, values):
        a, b = self.pick(rng, values), self.pick(rng, values)
        vector, level = a.expand(self.width), rng.uniform(-0.5, 0.5)
        return rng.choice(
            [
                lambda: frit.sin(a + 2 * b),
                lambda: frit.tanh(a * b + level),
                lambda: frit.where(a > level, frit.cos(b), a * 0.5),
                lambda: (a * b).mean(),
                lambda: frit.roll(vector, 1, 0) * 0.5 - b,
                lambda: frit.tanh(frit.sin(vector[:, None] - b * vector) @ vector),
                lambda: frit.softmax(vector + b, 0),
                lambda: frit.sin(frit.cumsum(vector, 0)),
                lambda: vector[frit.argmax(vector + frit.arange(self.width) * 1e-3)] * b,
                lambda: a.detach() * frit.sin(b),
            ]
        )()

    def stepper(self, rng, values, depth):
        """A first carry, which starts with a count, and the function that gives the next."""
        seed, indexes = rng.random(), rng.random() < 0.4
        first = [self.pick(rng, values) for _ in range(rng.randint(1, 3))]
        first[0] = first[0].expand(self.width) if indexes else first[0]

        def step(count, *state, row=()):
            own, at = random.Random(seed), count % self.width
            read = [state[0][at]] if indexes else []
            made = self.block(own.random(), [*values, *row, *read, *state], depth)
            after = [self.fitted(self.pick(own, made), each) for each in state]
            if indexes:
                after[0] = state[0].clone()
                after[0][at] = made[-1].mean()
            return (count + 1, *after), made[-1]

        return (frit.tensor(0), *first), step

    def scan(self, rng, values, depth):
        first, step = self.stepper(rng, values, depth)
        rows = frit.stack([self.pick(rng, values).mean() * i for i in range(rng.randint(1, 4))])
        last, ys = self.control.scan(
            lambda carry, x: step(*carry, row=[x]), first, rows, reverse=rng.random() < 0.4
        )
        return [*last[1:], ys[0] - ys.mean(0) * 0.5][:: rng.choice([1, -1])]

    def loop(self, rng, values, depth):
        first, step = self.stepper(rng, values, depth)
        reach, level = self.pick(rng, values).sum() + 0.123, rng.uniform(0, 1.5)
        most = rng.choice([2, 3, 6, 6 if self.bounded else None])

        def goes_on(count, *state):
            return (count < 2.1 + 2 * frit.sin(3 * reach)) & (state[-1].mean() < level)

        return list(self.control.while_loop(goes_on, lambda *c: step(*c)[0], first, most)[1:])

    def branch(self, rng, values, depth):
        margin = self.pick(rng, values).mean() - rng.uniform(-0.3, 0.6)
        model, operand = self.pick(rng, values), self.pick(rng, values)

        def side(sign, seed):
            def run(x):
                root = frit.sqrt(sign * margin + 1e-2)  # NaN on the side that is not taken
                return self.fitted(self.block(seed, [*values, root, x], depth)[-1] * root, model)

            return run

        sides = side(1, rng.random()), side(-1, rng.random())
        return [self.control.cond(margin > 0, *sides, (operand,))]


def mapped(f, unrolled):
    return (lambda xs: frit.stack([f(x) for x in xs])) if unrolled else frit.vmap(f)


def gradient(f):
    return func.grad(lambda x: frit.sin(f(x)).sum())


def tangent(f):
    return lambda x: func.jvp(f, (x,), (frit.cos(x),))[1]


# What each does to a function, which is then given a batch.
TRANSFORMS = {
    "plain": lambda f, unrolled: lambda xs: f(xs[0]),
    "vmap": mapped,
    "jvp": lambda f, unrolled: lambda xs: tangent(f)(xs[0]),
    "grad": lambda f, unrolled: lambda xs: gradient(f)(xs[0]),
    "vmap_of_grad": lambda f, unrolled: mapped(gradient(f), unrolled),
    "grad_of_vmap": lambda f, unrolled: gradient(mapped(f, unrolled)),
    "jvp_of_vmap": lambda f, unrolled: tangent(mapped(f, unrolled)),
    "jvp_of_grad": lambda f, unrolled: lambda xs: tangent(gradient(f))(xs[0]),
    "grad_of_grad": lambda f, unrolled: lambda xs: gradient(gradient(f))(xs[0]),
}


def check(name, seed, run):
    def transformed(control):
        return TRANSFORMS[name](Program(control, seed, "grad" in name), control is UNROLLED)

    data = np.random.default_rng(seed).uniform(-1, 1, (3, Program(frit, seed, False).width))
    with frit.device("reference"):
        expected = transformed(UNROLLED)(frit.tensor(data)).numpy()
    actual = run(transformed(frit), data).cpu().numpy()
    assert np.isfinite(expected).all(), f"seed {seed}"
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9, err_msg=f"seed {seed}")


def seeds(request, name, count):
    first = request.config.getoption("--seed") * 100_000 + list(TRANSFORMS).index(name) * 10_000
    return range(first, first + count)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_random_loops_agree_with_the_unrolled_program(request, reference, name):
    for seed in seeds(request, name, request.config.getoption("--cases") // 4):
        check(name, seed, lambda f, data: f(frit.tensor(data)))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_compiled_random_loops_agree_with_the_unrolled_program(request, name):
    for seed in seeds(request, name, request.config.getoption("--fused-cases")):
        check(name, seed, lambda f, data: f(frit.tensor(data)))
