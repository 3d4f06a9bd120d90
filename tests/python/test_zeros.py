"""Only the zeros of what was left out absorb infinity and NaN.

The oracle has no masks. It computes on arrays of scalars that each carry a dict of partial
derivatives. What a program leaves out never reaches a dict, and all arithmetic is IEEE's.
"""

import math
import random

import frit
import frit.nn.functional as F
import numpy as np
import pytest
from frit import func
from frit.utils.checkpoint import checkpoint

NAN, INF = math.nan, math.inf


class Dual:
    """A number and its partials. For second derivatives both are made of duals themselves."""

    def __init__(self, value, partials):
        self.value, self.partials = value, partials

    def chain(self, value, slope):
        return Dual(value, {k: d * slope for k, d in self.partials.items()})

    def __add__(self, other):
        if not isinstance(other, Dual):
            return Dual(self.value + other, self.partials)
        partials = dict(self.partials)
        for k, d in other.partials.items():
            partials[k] = partials[k] + d if k in partials else d
        return Dual(self.value + other.value, partials)

    def __mul__(self, other):
        if not isinstance(other, Dual):
            return self.chain(self.value * other, other)
        return self.chain(self.value * other.value, other.value) + other.chain(0.0, self.value)

    __radd__, __rmul__ = __add__, __mul__


def plain(x):
    return plain(x.value) if isinstance(x, Dual) else x


def calculus(function, slope):
    def apply(x):
        if not isinstance(x, Dual):
            return float(function(np.float64(x)))
        y = apply(x.value)
        return x.chain(y, slope(x.value, y))

    return apply


inverse = calculus(np.reciprocal, lambda x, y: -1.0 * y * y)
root = calculus(np.sqrt, lambda x, y: 0.5 * inverse(y))
logarithm = calculus(np.log, lambda x, y: inverse(x))
hyperbolic = calculus(np.tanh, lambda x, y: 1.0 + -1.0 * y * y)


def each(function, arity=1):
    return np.frompyfunc(function, arity, 1)


def values(x):
    return each(plain)(x).astype(float)


class Unjudged(Exception):
    """A tie, or a matrix product of what is not finite, which has tests of its own."""


def larger(a, b):
    if plain(a) == plain(b) or math.isnan(plain(a)) or math.isnan(plain(b)):
        raise Unjudged
    return a if plain(a) > plain(b) else b


def product(a, b):
    if not (np.isfinite(values(a)).all() and np.isfinite(values(b)).all()):
        raise Unjudged
    return a @ b


def written(a, b, at):
    a = a.clone() if isinstance(a, frit.Tensor) else a.copy()
    a[at] = b[at]
    return a


def added_to_zeros(a, index):
    total = np.zeros(a.shape, object)
    np.add.at(total, index, a)
    return total


N = 3


def draw_step(rng):
    """One function of two N x N arrays, for frit and for the oracle."""

    def array(choices, *shape):
        return np.array(rng.choices(choices, k=math.prod(shape))).reshape(shape)

    mask = array([True, False], *rng.choice([(N, N), (N, 1), (N,), ()]))
    weights = array([0.0, 0.5, -1.25, 2.0], N, N)
    index = array(range(N), N)
    m, w, i = frit.tensor(mask), frit.tensor(weights), frit.tensor(index)
    k = rng.randrange(N)
    zeros = np.zeros((N, N))
    return rng.choice(
        [
            (lambda a, b: a.sqrt(), lambda a, b: each(root)(a)),
            (lambda a, b: a.sqrt(), lambda a, b: each(root)(a)),
            (lambda a, b: a.log(), lambda a, b: each(logarithm)(a)),
            (lambda a, b: a.tanh(), lambda a, b: each(hyperbolic)(a)),
            (lambda a, b: a / b, lambda a, b: a * each(inverse)(b)),
            (lambda a, b: a * b,) * 2,
            (lambda a, b: a + b,) * 2,
            (lambda a, b: a * 0.0,) * 2,
            (lambda a, b: a * w, lambda a, b: a * weights),
            (lambda a, b: frit.where(m, a, b), lambda a, b: np.where(mask, a, b)),
            (lambda a, b: a.masked_fill(m, 0.0), lambda a, b: np.where(mask, 0.0, a)),
            (lambda a, b: a.relu(), lambda a, b: np.where(values(a) <= 0, 0.0, a)),
            (lambda a, b: a.clamp(min=0.3), lambda a, b: np.where(values(a) < 0.3, 0.3, a)),
            (lambda a, b: frit.maximum(a, b), each(larger, 2)),
            (lambda a, b: a.amax(0) * b, lambda a, b: each(larger, 2).reduce(a, 0) * b),
            (lambda a, b: a.T,) * 2,
            (lambda a, b: a[k] * b,) * 2,
            (lambda a, b: a.diagonal() + b,) * 2,
            (lambda a, b: a.reshape(-1)[1 : N + 1] * b,) * 2,
            (lambda a, b: a.sum(1)[:, None] * b,) * 2,
            (lambda a, b: a.cumsum(k % 2),) * 2,
            (lambda a, b: a[i], lambda a, b: a[index]),
            (
                lambda a, b: frit.tensor(zeros).index_add(0, i, a),
                lambda a, b: added_to_zeros(a, index),
            ),
            (lambda a, b: written(a, b, k),) * 2,
            (lambda a, b: frit.cat([a[1:], b[:1]]), lambda a, b: np.vstack([a[1:], b[:1]])),
            (
                lambda a, b: F.pad(a[:, 1:], (0, 1)),
                lambda a, b: np.hstack([a[:, 1:], zeros[:, :1]]),
            ),
            (lambda a, b: a @ w, lambda a, b: product(a, weights)),
            (lambda a, b: a @ b, product),
        ]
    )


class Program:
    def __init__(self, seed, length):
        rng = random.Random(seed)
        self.steps = [(draw_step(rng), rng.randrange(n + 1)) for n in range(length)]
        self.point = np.array(
            [rng.choice([0, rng.uniform(-1, 2), rng.uniform(0.1, 2)]) for _ in range(N * N)], float
        )

    def run(self, x, side):
        made = [x.reshape(N, N)]
        for step, other in self.steps:
            made.append(step[side](made[-1], made[other]))
        return made[-1].reshape(-1)

    def __call__(self, x):
        return self.run(x, 0)

    def oracle(self, order):
        x = list(self.point.tolist())
        for _ in range(order):
            x = [Dual(v, {k: 1.0}) for k, v in enumerate(x)]
        with np.errstate(all="ignore"):
            return self.run(np.array(x, object), 1)


def partials(y):
    return [y.partials.get(k, 0.0) if isinstance(y, Dual) else 0.0 for k in range(N * N)]


def judged_programs(count, length, order):
    for seed in range(count):
        program = Program(seed, 1 + seed % length)
        try:
            yield seed, program, program.oracle(order)
        except Unjudged:
            continue


def assert_agrees(got, expected, note=""):
    """Infinity and NaN may stand for each other, since the modes multiply in opposite orders."""
    got, expected = (np.where(np.isfinite(a), a, NAN) for a in (got.numpy(), np.array(expected)))
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-6, err_msg=str(note))


def gradient_of(f):
    return func.grad(lambda *x: f(*x).sum())


@pytest.mark.usefixtures("reference")
def test_first_derivatives_of_random_programs_match_the_oracle():
    finite = singular = 0
    for seed, f, y in judged_programs(500, 7, order=1):
        x, jacobian = frit.tensor(f.point), np.array([partials(each) for each in y])
        with np.errstate(invalid="ignore"):
            gradient = jacobian.sum(0)
        assert_agrees(func.jacfwd(f)(x), jacobian, seed)
        assert_agrees(func.jacrev(f)(x), jacobian, seed)
        assert_agrees(gradient_of(f)(x), gradient, seed)
        assert_agrees(func.vmap(gradient_of(f))(frit.stack([x + 1, x]))[1], gradient, seed)
        finite += np.isfinite(gradient).any()
        singular += not np.isfinite(gradient).all()
    assert finite > 300
    assert singular > 50


@pytest.mark.usefixtures("reference")
def test_second_derivatives_of_random_programs_match_the_oracle():
    for seed, f, y in judged_programs(200, 5, order=2):
        x, hessian = frit.tensor(f.point), [partials(each) for each in partials(y[seed % N])]

        def one(x, f=f, seed=seed):
            return f(x)[seed % N]

        for outer in (func.jacfwd, func.jacrev):
            for inner in (func.jacfwd, func.grad):
                assert_agrees(outer(inner(one))(x), hessian, seed)


def test_compiled_jacobians_match_the_oracle():
    programs = [(f, y) for seed, f, y in judged_programs(40, 7, order=1) if len(f.steps) > 5]
    for n, (f, y) in enumerate(programs):
        jacobian = frit.compile((func.jacfwd, func.jacrev)[n % 2](f))
        assert_agrees(jacobian(frit.tensor(f.point)), [partials(each) for each in y], n)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: (1 + x.exp()).log(), 100.0),
        (lambda x: (1 + x.exp()).log().relu(), 100.0),
        (lambda x: (1 + x.exp().expand(2, 2) @ frit.ones(2, 2)).log().relu(), 100.0),
        (lambda x: x.sigmoid().log(), -200.0),
        (lambda x: x.sqrt() ** 2, 0.0),
        (lambda x: x.sqrt() * 0, 0.0),
        (lambda x: x.sqrt().cos(), 0.0),
    ],
)
def test_a_computed_zero_does_not_absorb(f, x):
    x = frit.tensor(x)
    assert gradient_of(f)(x).isnan()
    assert func.jacfwd(f)(x).isnan().all()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.norm(),
        lambda x: x.norm(3),
        lambda x: x.norm(0.5),
        lambda x: x.std(),
        lambda x: x**0,
        lambda x: frit.atan2(x[0], x[1]),
    ],
)
def test_the_gradient_at_the_origin_is_zero_as_in_pytorch(f):
    assert gradient_of(f)(frit.zeros(2)).tolist() == [0, 0]


def test_rows_of_missing_data_leave_no_trace_in_the_weights():
    def loss(w1, w2, rows, valid):
        return frit.where(valid[:, None], ((rows @ w1).relu() @ w2).tanh(), 0.0).sum()

    gradients = func.grad(loss, argnums=(0, 1))
    rows = frit.tensor([[1.0, 0.5], [NAN, INF], [0.25, -0.5]])
    valid = frit.tensor([True, False, True])
    w = frit.tensor([[0.5, -1.0], [0.25, 0.75]])
    expected = gradients(w, w, rows[::2], valid[::2])
    for run in (gradients, frit.compile(gradients)):
        for got, wanted in zip(run(w, w, rows, valid), expected, strict=True):
            assert_agrees(got, wanted.numpy())


def test_a_singular_factor_of_a_matrix_product_is_left_out_by_any_mask():
    def loss(x, w):
        y = x.sqrt() @ w
        return frit.where(y > 0, y, 0.0).sum()

    x, w = frit.tensor([[4.0, 1.0], [-1.0, 0.0]]), frit.ones(2, 2)
    by_x, by_w = func.grad(loss, argnums=(0, 1))(x, w)
    assert by_x.tolist() == [[0.5, 1], [0, 0]]
    assert by_w.tolist() == [[2, 2], [1, 1]]


def test_what_was_left_out_passes_through_checkpoints_and_custom_rules():
    root = func.custom_vjp(frit.sqrt, lambda inputs, y, g: (g / (2 * y),))
    for f in (root, lambda x: checkpoint(frit.sqrt, x)):
        x = frit.tensor([0.0, 4.0])
        assert gradient_of(lambda x, f=f: f(x)[1:])(x).tolist() == [0, 0.25]
        assert func.jacfwd(f)(x).tolist() == [[INF, 0], [0, 0.25]]


def test_a_mask_costs_the_gradient_of_a_network_no_kernel():
    def gradients(select):
        def loss(x, w):
            for _ in range(2):
                q, k, v = (F.layer_norm(x, (64,)) @ w).split(64, -1)
                x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True)
            return select(x.tanh()).sum()

        return func.grad(loss, argnums=(0, 1))(frit.rand(4, 128, 64), frit.rand(64, 192))

    def count_kernels(select):
        return int(frit.explain(gradients(select)[1]).split()[0])

    keep = frit.rand(4, 128, 64) < 0.5
    assert count_kernels(lambda y: frit.where(keep, y, 0.0)) == count_kernels(lambda y: y * keep)


def test_a_norm_that_underflows_does_not_absorb():
    x = frit.tensor([-200.0, -300.0])
    assert func.grad(lambda x: x.exp().norm().log())(x).isnan().all()
    assert func.grad(lambda x: x.exp().norm())(x).tolist() == [0, 0]
