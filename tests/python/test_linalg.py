"""Solving and factoring at the sizes where the algorithms change, judged by NumPy and by the
equations that define the results. differential/ compares small cases with PyTorch."""

import itertools

import frit
import numpy as np
import pytest
from frit import linalg

# Written out, a loop over columns, ragged blocks, a triangle in halves, and two panels.
SIZES = [1, 3, 8, 11, 21, 37, 133]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def positive(*shape):
    a = normal(*shape, shape[-1])
    return a @ a.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])


def close(got, wanted, tolerance=1e-9):
    scale = max(1, np.abs(wanted).max(initial=0))
    assert tuple(got.shape) == np.shape(wanted)
    np.testing.assert_allclose(got.numpy(), wanted, rtol=0, atol=tolerance * scale)


def check_lu(a):
    packed, pivots = (each.numpy() for each in linalg.lu_factor(frit.tensor(a)))
    k, swapped = min(a.shape), a.copy()
    for row, other in enumerate(pivots - 1):
        swapped[[row, other]] = swapped[[other, row]]
    lower = np.tril(packed[:, :k], -1) + np.eye(len(a), k)
    assert np.abs(lower).max() <= 1
    np.testing.assert_allclose(lower @ np.triu(packed[:k]), swapped, atol=1e-11)


@pytest.mark.parametrize("n", SIZES)
def test_solutions_are_numpys(n, reference):
    a, b = normal(n, n), normal(n, 2)
    close(linalg.solve(frit.tensor(a), frit.tensor(b)), np.linalg.solve(a, b))
    close(linalg.solve(frit.tensor(a), frit.tensor(b.T), left=False), np.linalg.solve(a.T, b).T)
    close(linalg.slogdet(frit.tensor(a)).logabsdet, np.linalg.slogdet(a)[1])
    close(linalg.slogdet(frit.tensor(a)).sign, np.linalg.slogdet(a)[0])


@pytest.mark.parametrize("n", SIZES)
def test_cholesky_reads_one_triangle(n, reference):
    a, b = positive(n), normal(n, 2)
    spoiled = np.where(np.tri(n), a, np.nan)
    factor = linalg.cholesky(frit.tensor(spoiled))
    close(factor, np.linalg.cholesky(a))
    close(frit.cholesky_solve(frit.tensor(b), factor.mT, upper=True), np.linalg.solve(a, b))


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("n", [3, 11, 37, 270])
def test_substitution_reads_one_triangle(n, upper, reference):
    used = np.tri(n).T if upper else np.tri(n)
    a, b = normal(n, n) / n + np.eye(n), normal(n, 2)
    spoiled = frit.tensor(np.where(used, a, np.nan))
    close(
        linalg.solve_triangular(spoiled, frit.tensor(b), upper=upper), np.linalg.solve(a * used, b)
    )


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (40, 11), (35, 50), (60, 35), (140, 131)])
def test_matrices_of_any_shape_are_factored(shape, reference):
    a = normal(*shape)
    check_lu(a)
    for got, wanted in zip(linalg.qr(frit.tensor(a)), np.linalg.qr(a), strict=True):
        close(got, wanted)


def test_of_equal_pivots_the_first_after_the_swaps_so_far_is_taken(reference):
    a = frit.tensor([[1.0, 1, 0], [1, -1, 1], [2, 0, 5]])
    assert linalg.lu_factor(a).pivots.tolist() == [3, 2, 3]


def test_reflections_neither_overflow_nor_underflow(reference):
    for scale in 1e30, 1e-30:
        a = (normal(4, 3) * scale).astype(np.float32)
        close(linalg.qr(frit.tensor(a)).R / scale, np.linalg.qr(normal(4, 3))[1], 1e-5)


def test_a_nearly_singular_matrix_has_a_small_residual(reference):
    x = np.linspace(0, 1, 60)
    a = np.exp(-((x[:, None] - x) ** 2)) + 1e-13 * np.eye(60)
    factor = linalg.cholesky(frit.tensor(a))
    close(factor @ factor.mT, a, 1e-14)


def test_batches_broadcast(reference):
    a, b = normal(2, 1, 3, 4, 4), normal(5, 3, 4, 2)
    close(linalg.solve(frit.tensor(a), frit.tensor(b)), np.linalg.solve(a, b))


FUNCTIONS = {
    "solve": lambda a: linalg.solve(a, a.sin()[:, :2]),
    "solve_triangular": lambda a: linalg.solve_triangular(a, a.sin()[:2], upper=True, left=False),
    "cholesky": lambda a: linalg.cholesky(a + a.mT),
    "cholesky_solve": lambda a: frit.cholesky_solve(a.sin(), a.tril()),
    "lu_tall": lambda a: linalg.lu_factor(a.flip(0)[:, 1:]).LU,
    "lu_wide": lambda a: linalg.lu_factor(a[1:].flip(0).roll(-1, 1)).LU,
    "inv": linalg.inv,
    "det": linalg.det,
    "slogdet": lambda a: linalg.slogdet(a).logabsdet,
    "qr_tall": lambda a: frit.cat(linalg.qr(a[:, 1:])),
    "qr_wide": lambda a: frit.cat(linalg.qr(a[:-1]), 1),
}


def difference(f, a, direction, step=1e-6):
    return ((f(a + step * direction) - f(a - step * direction)) / (2 * step)).numpy()


@pytest.mark.parametrize("n", [3, 9])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives_of_two_orders_match_differences(name, n, reference):
    a, v = frit.tensor(positive(n) + 0.1 * normal(n, n, seed=1)), frit.tensor(normal(n, n, seed=2))

    def loss(a):
        return (FUNCTIONS[name](a) / 100).sin().sum() * 100

    gradient = frit.func.grad(loss)
    slope, bend = difference(loss, a, v), difference(gradient, a, v)
    close((gradient(a) * v).sum(), slope, 1e-6)
    close(frit.func.jvp(loss, (a,), (v,))[1], slope, 1e-6)
    close(frit.func.jvp(gradient, (a,), (v,))[1], bend, 1e-6)
    close(frit.func.grad(lambda a: (gradient(a) * v).sum())(a), bend, 1e-6)


def test_a_solve_has_derivatives_past_its_nested_rules(reference):
    def f(x):  # 1 / (2 + x)
        return linalg.solve(frit.eye(9, dtype=x.dtype) * (2 + x), frit.ones(9, dtype=x.dtype))[0]

    for _ in range(5):
        f = frit.func.grad(f)
    close(f(frit.tensor(0.0, dtype=frit.float64)), -120 / 2**6)


@pytest.mark.parametrize(
    "a",
    [[[1, 2], [2, 4]], [[0, 1], [0, 0]], [[0]], [[1, 2, 3], [2, 4, 6], [1, 0, 1]], [[1] * 4] * 4],
)
def test_the_gradient_of_a_singular_determinant_is_its_cofactors(a, reference):
    a = np.array(a, float)
    cofactors = np.zeros_like(a)
    for i, j in np.ndindex(a.shape):
        cofactors[i, j] = (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 0), j, 1))
    close(frit.func.grad(linalg.det)(frit.tensor(a)), cofactors)


def determinant_slope(a, directions):
    """The derivative along each direction in turn, which replaces a row by it in every way."""
    total = 0
    for rows in itertools.permutations(range(len(a)), len(directions)):
        changed = a.copy()
        for row, direction in zip(rows, directions, strict=True):
            changed[row] = direction[row]
        total += np.linalg.det(changed)
    return total


def low_rank(n, rank):
    return normal(n, rank) @ normal(rank, n, seed=1)


def along(f, direction, forward):
    v = frit.tensor(direction)
    if forward:
        return lambda a: frit.func.jvp(f, (a,), (v,))[1]
    return lambda a: (frit.func.grad(f)(a) * v).sum()


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize(
    "a",
    [
        np.zeros((1, 1)),
        np.zeros((2, 2)),
        np.ones((3, 3)),
        np.arange(9.0).reshape(3, 3),
        np.diag([1.0, 0, 2, 3]),
        low_rank(5, 4),
        low_rank(9, 8),
    ],
)
def test_higher_derivatives_of_a_singular_determinant(a, forward, reference):
    f, directions = linalg.det, [normal(*a.shape, seed=k) for k in range(3)]
    for order, direction in enumerate(directions, 1):
        f = along(f, direction, forward)
        close(f(frit.tensor(a)), determinant_slope(a, directions[:order]))


@pytest.mark.parametrize("a", [np.ones((4, 4)), low_rank(5, 3)])
def test_a_determinant_with_two_zero_pivots_has_nan_past_its_gradient(a, reference):
    v = normal(*a.shape)
    slope = along(linalg.det, v, False)
    close(slope(frit.tensor(a)), 0)
    assert along(slope, v, False)(frit.tensor(a)).isnan()


def test_gradients_under_vmap_are_each_example_s(reference):
    a, b = frit.tensor(normal(4, 9, 9)), frit.tensor(normal(9))
    gradient = frit.func.grad(lambda a: linalg.solve(a, b).square().sum())
    close(frit.vmap(gradient)(a), np.stack([gradient(each).numpy() for each in a]))


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_a_bad_matrix_is_an_error_that_names_its_pivot(device):
    a = np.stack([np.eye(3)] * 4)
    a[2, 1, 1] = 0
    with frit.device(device):
        with pytest.raises(linalg.LinAlgError, match="inv: the matrix is singular: pivot 2 is"):
            linalg.inv(frit.tensor(a)).numpy()
        with pytest.raises(linalg.LinAlgError, match="leading minor of order 2 is"):
            linalg.cholesky(frit.tensor(a)).numpy()


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_a_bad_matrix_in_a_branch_not_taken_is_harmless(device):
    def loss(a):
        return frit.cond(a[0, 0] > 0, lambda a: linalg.inv(a).sum(), lambda a: a.sum(), (a,))

    with frit.device(device):
        both = frit.tensor(np.stack([np.zeros((2, 2)), 2 * np.eye(2)]))
        close(frit.vmap(loss)(both), np.array([0, 1]))
        close(frit.vmap(frit.func.grad(loss))(both), np.repeat([1, -0.25], 4).reshape(2, 2, 2))


def test_the_plan_does_not_grow_with_a_large_matrix():
    def loops(n):
        return frit.explain(linalg.cholesky(frit.eye(n))).count("end of the loop")

    assert loops(65536) == loops(4096) > 0


def test_a_solve_of_a_thousand_columns_has_few_kernels():
    plan = frit.explain(linalg.solve(frit.eye(1000), frit.ones(1000)))
    assert int(plan.split()[0]) < 200


def test_panels_and_triangles_that_are_cut_in_halves():
    """Past 1,536 columns, a panel is wide enough. The last ones are ragged."""
    n = 1550
    a, b = normal(n, n), normal(n, 30)
    close(frit.tensor(a) @ linalg.solve(frit.tensor(a), frit.tensor(b)), b, 1e-8)
    a = (a + a.T) / n + np.eye(n)
    factor = linalg.cholesky(frit.tensor(a))
    close(factor @ (factor.mT @ frit.tensor(b)), a @ b)


def test_a_write_of_a_failed_solution_is_undone(reference):
    weights = frit.ones(2)
    with pytest.raises(linalg.LinAlgError):
        weights -= linalg.solve(frit.ones(2, 2), weights)
        weights.numpy()
    assert weights.tolist() == [1, 1]


def test_a_large_batch_of_small_systems_is_one_kernel():
    a, b = frit.tensor(normal(2048, 6, 6)), frit.tensor(normal(2048, 6))
    assert frit.explain(linalg.solve(a, b)).startswith("1 kernel")


@pytest.mark.parametrize("shape", [(1030, 3, 3), (20, 10, 10), (150, 150)])
def test_compiled_solves_are_numpys(shape):
    a, b = normal(*shape), normal(*shape[:-1], 1)
    close(frit.compile(linalg.solve)(frit.tensor(a), frit.tensor(b)), np.linalg.solve(a, b), 1e-8)


def test_running_values_of_a_long_axis():
    x = normal(5000, 3)
    close(frit.tensor(x).logcumsumexp(0), np.logaddexp.accumulate(x))
    close(frit.tensor(x).cummax(0).values, np.maximum.accumulate(x))
    close(frit.tensor(1 + x / 100).cumprod(0), np.cumprod(1 + x / 100, 0))
