"""Sparse Jacobians and Hessians, judged by the dense ones."""

import random
import re

import frit
import numpy as np
import pytest
from frit import func
from frit.nn import functional as F

pytestmark = pytest.mark.usefixtures("reference")


def draw(*shape, seed=0):
    return frit.tensor(np.random.default_rng(seed).normal(size=shape))


def array(t):
    return np.array(t.detach().to_dense().tolist())


def dense_jacobian(f, x):
    return array(func.jacfwd(f)(x)).reshape(-1, x.numel())


def colours(matrix):
    found = re.search(r"(\d+) in forward mode, (\d+) in reverse", frit.explain(matrix))
    return int(found[1]), int(found[2])


def expect_jacobian(f, x, exact=True):
    """With `exact`, the pattern must have no entry that is zero at `x`."""
    matrix, wanted = func.sparse_jacobian(f)(x), dense_jacobian(f, x)
    np.testing.assert_allclose(array(matrix), wanted, rtol=1e-9, atol=1e-11)
    if exact:
        np.testing.assert_array_equal(array(func.jacobian_pattern(f)(x)), wanted != 0)
    return matrix


def expect_hessian(f, x, exact=True):
    matrix, wanted = func.sparse_hessian(f)(x), dense_jacobian(func.grad(f), x)
    np.testing.assert_allclose(array(matrix), wanted, rtol=1e-8, atol=1e-10)
    np.testing.assert_array_equal(array(matrix), array(matrix).T)
    if exact:
        np.testing.assert_array_equal(array(func.hessian_pattern(f)(x)), wanted != 0)
    return matrix


def stencil(u):
    p = F.pad(u, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u + u.exp()


def written(x):
    y = x.clone()
    y[1::3] = x[::3].sin()
    return y


def window(x):
    def step(last, row):
        return row.sin(), last * row

    return frit.scan(step, x[-1], x)[1]


def counted(x):
    def step(i, y):
        return i + 1, y.index_add(0, i[None], x.index_select(0, 11 - i[None]).square())

    return frit.while_loop(lambda i, y: i < 4, step, (frit.tensor(0), x.sin()))[1]


def swapped(x):
    """Its rule, and not its value, says that each result depends on the mirrored input."""
    return func.custom_jvp(lambda v: v * 2, lambda inputs, y, seeds: seeds[0].flip(0))(x)


def reversed_rule(x):
    return func.custom_vjp(lambda v: v * 2, lambda inputs, y, seed: (seed.roll(1),))(x)


EXACT = {
    "stencil": lambda x: stencil(x.view(3, 4)),
    "rows": lambda x: x.view(3, 4).softmax(-1),
    "product": lambda x: draw(5, 3) @ x.view(3, 4).tanh(),
    "batched product": lambda x: x.view(3, 2, 2) @ x.view(3, 2, 2),
    "convolution": lambda x: F.conv1d(x.view(1, 2, 6), draw(2, 1, 3), padding=1, groups=2),
    "running sum": lambda x: x.view(3, 4).cumsum(0),
    "gather": lambda x: x[frit.tensor([3, 3, 11, 0])] * x[:4],
    "scatter": lambda x: x[:4].scatter(0, frit.tensor([1, 1, 2]), x[5:8]),
    "scatter_add": lambda x: x[:4].index_add(0, frit.tensor([1, 1, 2]), x[5:8]),
    "sparse product": lambda x: (draw(7, 12) * (draw(7, 12, seed=1) > 1)).to_sparse_csr() @ x,
    "constant mask": lambda x: frit.where(frit.arange(12) % 3 == 0, x, x.flip(0)),
    "triangle": lambda x: x.view(3, 4).tril(),
    "no derivative": lambda x: x.floor() + x.detach() * x.roll(1),
    "nothing": lambda x: x.round(),
    "write": written,
    "scan": window,
    "counted loop": counted,
    "forward rule": swapped,
    "reverse rule": reversed_rule,
    "solve": lambda x: frit.linalg.solve(draw(3, 3), x.view(3, 4)),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_pattern_has_no_needless_entry(name):
    expect_jacobian(EXACT[name], draw(12))


def pattern_of(f, *arguments):
    return array(func.jacobian_pattern(f)(*arguments)).astype(int).tolist()


def test_a_choice_that_depends_on_an_argument_counts_both_ways():
    x, both = draw(3), [[1, 0, 1], [0, 1, 0], [1, 0, 1]]
    assert pattern_of(lambda x: frit.where(x > 0, x, x.flip(0)), x) == both
    assert pattern_of(lambda x, p: frit.where(p > 0, x, x.flip(0)), x, frit.ones(3)) == both
    assert pattern_of(lambda x: frit.where(frit.rand(3) < 2, x, x.flip(0)), x) == both
    assert pattern_of(lambda x: frit.cond(x[1] > 0, frit.sin, lambda v: v.flip(0), (x,)), x) == both
    assert pattern_of(lambda x, i: x[i], x, frit.tensor([1])) == [[1, 1, 1]]
    blocks = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    assert pattern_of(lambda x: x.sort(-1)[0], draw(2, 2)) == blocks


def test_a_loop_of_unknown_length_counts_every_length():
    def shifted(x, most):
        step = lambda y: (F.pad(y, (1, -1)) / 2,)  # noqa: E731
        return frit.while_loop(lambda y: y.abs().sum() > 1, step, (x,), max_steps=most)[0]

    x, lower = draw(6), np.tril(np.ones((6, 6), int))
    assert pattern_of(lambda x: shifted(x, None), x) == lower.tolist()
    assert pattern_of(lambda x: shifted(x, 2), x) == np.triu(lower, -2).tolist()
    # Reverse mode would take one colour, but needs a bound.
    assert colours(expect_jacobian(lambda x: shifted(x, None).sum(), x, exact=False)) == (6, 0)
    assert colours(expect_jacobian(lambda x: shifted(x, 9).sum(), x, exact=False)) == (0, 1)


def test_a_slope_that_is_not_finite_stays_in_its_own_entry():
    x = frit.tensor([1.0, 0, 4, 1, 1, 0], dtype=frit.float64)
    f = lambda x: x[1:].sqrt() + x[:-1]  # noqa: E731
    assert np.isinf(array(expect_jacobian(f, x))).sum() == 2


def test_the_mode_with_fewer_colours_is_used():
    x = draw(40)
    assert colours(expect_jacobian(lambda x: x.view(4, 10).square().sum(1), x)) == (0, 1)
    assert colours(expect_jacobian(lambda x: x[:, None] * draw(10), x)) == (1, 0)
    assert colours(func.jacobian_pattern(stencil)(draw(40, 40))) == (5, 0)


def arrow(x):
    return frit.cat([x.square().sum()[None], x[1:].sin() * x[0]])


def star(x):
    return (x[0] * x[1:]).sin().sum() + (x[1:-1] * x[2:]).cos().sum()


def test_a_few_dense_rows_and_columns_take_few_colours():
    assert colours(expect_jacobian(arrow, draw(30))) == (2, 1)
    assert colours(expect_hessian(star, draw(30))) == (4, 0)
    large = draw(20_000)
    assert sum(colours(func.jacobian_pattern(arrow)(large))) == 3
    assert sum(colours(func.hessian_pattern(star)(large))) == 4


def test_star_colouring_uses_symmetry():
    def bouquets(x):  # Each of many rows is long, and yet two colours give them all.
        return (x[:, :1] * x[:, 1:]).sin().sum()

    assert colours(expect_hessian(bouquets, draw(6, 8))) == (2, 0)


def test_several_arguments_and_results_lie_side_by_side():
    def f(a, scale, b):
        return {"first": a * b[0] * scale, "count": (a > 0).sum(), "last": b.float().sin()}, "aux"

    a, b = draw(2), draw(3, seed=1)
    matrix, aux = func.sparse_jacobian(f, argnums=(2, 0), has_aux=True)(a, 2.0, b)
    wanted = np.zeros((6, 5))
    wanted[:2, 0], wanted[:2, 3:] = 2 * array(a), 2 * np.eye(2) * array(b)[0]
    wanted[3:, :3] = np.diag(np.cos(array(b)))
    assert aux == "aux" and matrix.layout is frit.sparse_csr and matrix.dtype is frit.float64
    np.testing.assert_allclose(array(matrix), wanted, rtol=1e-6)
    assert func.sparse_jacobian(frit.sin)(draw(0)).shape == (0, 0)
    assert func.sparse_hessian(frit.sum)(draw(3))._nnz() == 0


def test_it_can_be_mapped_and_differentiated():
    batch = draw(3, 9)
    for sparse, dense, f in (
        (func.sparse_jacobian, func.jacfwd, arrow),
        (func.sparse_hessian, func.hessian, star),
    ):
        stacked = func.vmap(sparse(f))(batch)
        np.testing.assert_allclose(array(stacked), array(func.vmap(dense(f))(batch)), atol=1e-12)
        slope = func.grad(lambda x, matrix: (matrix(x) @ x).square().sum())
        got, wanted = slope(batch[0], sparse(f)), slope(batch[0], dense(f))
        np.testing.assert_allclose(array(got), array(wanted), atol=1e-10)


def test_a_compiled_call_follows_its_captured_indices():
    edges = frit.tensor([[0, 1, 2, 4], [1, 2, 3, 0]])

    def springs(x):
        return (x[edges[0]] - x[edges[1]]).sin()

    compiled = frit.compile(func.sparse_jacobian(springs))
    for round in range(6):
        if round == 3:
            edges[1, 0] = 3
        x = draw(5, seed=round)
        matrix = compiled(x)
        assert matrix._nnz() == 8
        np.testing.assert_allclose(array(matrix), dense_jacobian(springs, x))
        matrix.col_indices().zero_()  # No later result shares them.
    told = frit.explain(compiled)
    assert "trace 2" in told and "trace 3" not in told and "sparse Jacobian of 4 by 5" in told


def test_explain_shows_the_colour_of_each_entry():
    told = frit.explain(func.sparse_jacobian(arrow)(draw(7)))
    assert "    AAAAAAA\n    01.....\n    0.1....\n" in told


def test_what_cannot_be_done_is_refused():
    with pytest.raises(frit.Error, match="counts as any index"):
        func.jacobian_pattern(lambda x: x - x.mean())(draw(20_000))
    with pytest.raises(frit.Error, match="only floats"):
        func.sparse_jacobian(frit.neg)(frit.arange(3))
    with pytest.raises(frit.Error, match="must be a scalar"):
        func.sparse_hessian(frit.sin)(draw(3))
    sizes = ({0: frit.Dim("n", max=8)},)
    with pytest.raises(frit.Error, match="known only at run time"):
        frit.compile(lambda x: func.sparse_jacobian(frit.sin)(x), dynamic_shapes=sizes)(draw(3))


def random_step(rng):
    """A function of two 4 by 3 matrices that gives a third."""
    index = frit.tensor([rng.randrange(4) for _ in range(4)])
    mask = frit.tensor([[rng.random() < 0.5 for _ in range(3)] for _ in range(4)])
    weights, axis, row = draw(3, 3, seed=rng.randrange(99)), rng.randrange(2), rng.randrange(4)
    reverse = rng.random() < 0.5

    def write(a, b):
        a = a.clone()
        a[row] = b[3 - row].cos()
        return a

    def scan(a, b):
        step = lambda carry, x: ((carry.roll(1) * mask[0] + x).sin(), carry * x)  # noqa: E731
        return frit.scan(step, b[row], a, reverse=reverse)[1]

    def loop(a, b):
        step = lambda y, k: (y.roll(1, axis) * 0.6 + 0.01 * b, k + 1)  # noqa: E731
        going = lambda y, k: y[row].abs().sum() > 1  # noqa: E731
        return frit.while_loop(going, step, (a, frit.tensor(0)), max_steps=2)[0]

    return rng.choice(
        [
            lambda a, b: a.sin() * b,
            lambda a, b: a + b.roll(1, axis),
            lambda a, b: frit.maximum(a, b.flip(axis)),
            lambda a, b: frit.where(mask, a, b.tanh()),
            lambda a, b: frit.where(a > 0, a, b[index]),
            lambda a, b: a.index_add(0, index, b),
            lambda a, b: a.index_copy(0, index, b),
            lambda a, b: a.gather(1, b.argsort(1)),
            lambda a, b: a.scatter_add(1, (b > 0).long(), b),
            lambda a, b: a.cumsum(axis).cos(),
            lambda a, b: a * b[row, 0],
            lambda a, b: F.pad(a[1:], (0, 0, 0, 1), value=1) * b,
            lambda a, b: frit.cat([a[:3], b.tanh().sum(0, keepdim=True)]),
            lambda a, b: frit.cat([a.flatten()[1:], b.sin().sum()[None]]).view(4, 3),
            lambda a, b: a.T.reshape(4, 3) - b.detach(),
            lambda a, b: (a @ weights).tanh(),
            lambda a, b: a + b.amax(axis, keepdim=True),
            lambda a, b: frit.cond(a[0, 0] > 0, frit.sin, lambda v: v.flip(axis), (b,)),
            lambda a, b: frit.utils.checkpoint.checkpoint(lambda v: v.sin() * b, a),
            write,
            scan,
            loop,
        ]
    )


def random_program(seed):
    rng = random.Random(seed)
    steps = [(random_step(rng), rng.randrange(i + 2)) for i in range(rng.randint(1, 4))]

    def program(x):
        made = [x[0], x[1]]
        for step, other in steps:
            made.append(step(made[-1], made[other]))
        return made[-1]

    return program


def test_random_programs_agree_with_dense_derivatives_at_any_input(request):
    first = request.config.getoption("--seed")
    for seed in range(first, first + request.config.getoption("--cases")):
        program = random_program(seed)
        loss = lambda x, program=program: program(x).sin().sum()  # noqa: E731
        patterns = set()
        for point in range(3):
            x = draw(2, 4, 3, seed=point)
            matrices = expect_jacobian(program, x, False), expect_hessian(loss, x, False)
            patterns.add(
                str([(m.crow_indices().tolist(), m.col_indices().tolist()) for m in matrices])
            )
        assert len(patterns) == 1, f"seed {seed}"
