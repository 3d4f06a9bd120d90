"""The derivatives of loops and branches, judged by those of the unrolled program."""

import math

import frit
import numpy as np
import pytest
from frit.func import grad, jacfwd, jacrev, jvp, vmap


def unrolled(f, carry, xs, reverse=False):
    ys = []
    for i in range(len(xs))[:: -1 if reverse else 1]:
        carry, y = f(carry, xs[i])
        ys.append(y)
    return carry, frit.stack(ys[:: -1 if reverse else 1])


def numbers(*shape):
    count = math.prod(shape)
    return frit.sin((frit.arange(count, dtype=frit.float64) + count) ** 2).reshape(shape)


def agree(got, expected):
    np.testing.assert_allclose(got.tolist(), expected.tolist(), rtol=1e-9, atol=1e-12)


def pendulum(scan, p):
    def step(s, target):
        s = s + 0.1 * frit.stack([s[1], -p[0] * frit.sin(s[0]) - p[1] * s[1]])
        return s, (s[0] - target) ** 2

    return scan(step, p[:2] + 0.5, numbers(70) * p[2])[1].mean()


def recurrent(scan, p):
    w, xs = numbers(64, 64) * p[0] / 8, numbers(5, 4, 64) + p[1]

    def step(h, x):
        h = frit.tanh(x @ w + h @ w.T)
        return h, (h @ w).sin()

    last, ys = scan(step, xs[0] * p[2], xs, reverse=True)
    return last.sum() + (ys**2).sum()


def wide(scan, p):
    def step(h, x):
        h = frit.sin(h * p[0] + x) * p[1]
        return h, h

    return scan(step, numbers(40) * p[2], numbers(6, 40))[0].sum()


def looking_up(scan, p):
    table = numbers(2000, 3) * p

    def step(total, i):
        return total * table[i].cos(), total.sum()

    return scan(step, p, frit.tensor([7, 1999, 7, 0]))[1].sum()


def nested(scan, p):
    def inner(c, x):
        return frit.sin(c * x + p[0]), c

    def outer(c, row):
        last, seen = scan(inner, c * p[1], row)
        return last, seen.sum()

    return scan(outer, p[2], numbers(3, 4))[1].prod()


MODELS = [pendulum, recurrent, wide, looking_up, nested]
TRANSFORMS = {
    "grad": grad,
    "jacfwd": jacfwd,
    "forward over reverse": lambda f: jacfwd(grad(f)),
    "reverse over reverse": lambda f: jacrev(grad(f)),
    "reverse over forward": lambda f: grad(lambda p: jvp(f, (p,), (p * p,))[1]),
    "batch of gradients": lambda f: lambda p: vmap(grad(f))(frit.stack([p, p / 2])),
    "gradient of a batch": lambda f: grad(lambda p: vmap(f)(frit.stack([p, p / 2])).prod()),
}


def check(transform, f, plain):
    with frit.device("reference"):
        expected = TRANSFORMS[transform](plain)(numbers(3))
    agree(TRANSFORMS[transform](f)(numbers(3)), expected)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("model", MODELS)
def test_a_scan_has_the_derivatives_of_its_steps(model, transform, reference):
    check(transform, lambda p: model(frit.scan, p), lambda p: model(unrolled, p))


@pytest.mark.parametrize("model", MODELS)
def test_a_scan_has_them_when_work_is_moved_out_of_it(model):
    check("grad", lambda p: model(frit.scan, p), lambda p: model(unrolled, p))


def growth(p):
    start = p[0].abs() + 0.1
    return frit.while_loop(lambda x: x < 3, lambda x: (x * 1.5 + p[1].abs(),), (start,), 50)[0]


def unrolled_growth(p):
    x = p[0].abs() + 0.1
    for _ in range(12):
        x = frit.where(x < 3, x * 1.5 + p[1].abs(), x)
    return x


def choice(p):
    table = numbers(3000) * p[1]
    return frit.cond(p[0] * p[0] > 0.3, lambda: table.exp().sum(), lambda: p[2] ** 3, ())


def unrolled_choice(p):
    return frit.where(p[0] * p[0] > 0.3, (numbers(3000) * p[1]).exp().sum(), p[2] ** 3)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("f, plain", [(growth, unrolled_growth), (choice, unrolled_choice)])
def test_a_while_loop_and_a_branch_have_them_too(f, plain, transform):
    if transform.startswith(("grad", "batch")):
        check(transform, f, plain)
    with frit.device("reference"):
        check(transform, f, plain)


def test_the_gradient_of_a_while_loop_asks_for_its_bound(reference):
    def f(x):
        return frit.while_loop(lambda v: v < 3, lambda v: (v * 2,), (x,))[0]

    assert jvp(f, (frit.tensor(1.0),), (frit.tensor(1.0),))[1].item() == 4
    with pytest.raises(frit.Error, match="max_steps"):
        grad(f)(frit.tensor(1.0))


@pytest.mark.parametrize("mode", [jacrev, jacfwd])
def test_what_a_loop_or_a_branch_leaves_out_contributes_nothing(mode, reference):
    def outside(x):
        root = x.sqrt()
        return frit.cond(x > 0, lambda: root, lambda: 3 * x, ())

    def inside(x):
        return frit.cond(x > 0, frit.sqrt, lambda v: 3 * v, (x,))

    def unused_last_carry(x):
        return frit.scan(lambda c, _: ((c - 1).sqrt(), c), x, None, length=1)[1].sum()

    def unused_steps(x):
        return frit.scan(lambda c, _: ((c - 2).sqrt(), c), x, None, length=5)[1][:2].sum()

    for f in (outside, inside):
        assert vmap(mode(f))(frit.tensor([-4.0, 0, 16])).tolist() == [3, 3, 0.125]
        assert mode(f)(frit.tensor(-4.0)).item() == 3
    assert mode(unused_last_carry)(frit.tensor(0.0)).item() == 1
    assert mode(unused_steps)(frit.tensor(3.0)).item() == 1.5


def test_branches_nest_deeply_at_no_great_cost(reference):
    def ladder(x, depth):
        if depth == 0:
            return x * x
        return frit.cond(x < -depth, lambda: x, lambda: 2 * ladder(x, depth - 1), ())

    assert grad(lambda x: ladder(x, 12))(frit.tensor(1.5)).item() == 3 * 2**12


@pytest.mark.parametrize("steps", [40_000, 40_009])
def test_a_long_tape_is_kept_in_runs(steps):
    def f(x, pushes):
        return frit.scan(lambda h, push: (h * h.cos() + push, h[0]), x, pushes, reverse=True)

    def loss(x, pushes):
        last, firsts = f(x, pushes)
        return last.sum() + firsts.sum()

    x, pushes = numbers(500), numbers(steps) * 1e-4
    gradient = frit.compile(grad(loss, argnums=(0, 1)))
    by_x, by_pushes = gradient(x, pushes)
    workspace = int(frit.explain(gradient).split(" bytes of workspace")[0].split()[-1])
    assert workspace < 8e6
    along = jvp(loss, (x, pushes), (x, pushes.sin()))[1]
    agree((by_x * x).sum() + (by_pushes * pushes.sin()).sum(), along)


def test_the_value_and_the_tape_come_from_one_run():
    both = frit.compile(frit.func.grad_and_value(lambda p: pendulum(frit.scan, p)))
    both(numbers(3))
    assert frit.explain(both).count("and in each step") == 2
