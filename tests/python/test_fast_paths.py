"""Short rows, shallow products and dense Hessians, each of which has a fast path of its own."""

import frit
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def compiled():
    old = frit.get_compile_policy()
    frit.set_compile_policy("always")
    yield
    frit.set_compile_policy(old)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_third_and_fourth_element_is_read_right(dtype):
    threes, fours = (np.arange(96 * n, dtype=dtype).reshape(96, n) for n in (3, 4))
    mixed = frit.compile(lambda a, b: a[:, 0] * 1000 + a[:, 2] - b[:, 3] * b[:, 1])
    expected = threes[:, 0] * 1000 + threes[:, 2] - fours[:, 3] * fours[:, 1]
    assert np.array_equal(mixed(frit.tensor(threes), frit.tensor(fours)).numpy(), expected)


def test_a_shallow_product_stores_its_rows_and_no_others():
    rng = np.random.default_rng(0)
    x, y = (rng.integers(-3, 4, shape).astype(np.float32) for shape in ((3, 101, 32), (3, 32, 80)))
    assert np.array_equal((frit.tensor(x) @ frit.tensor(y)).numpy(), x @ y)


def test_the_seeds_of_a_hessian_take_no_memory():
    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    x = frit.tensor(np.linspace(0, 1, 600, dtype=np.float32))
    summary = frit.explain(frit.func.hessian(rosenbrock)(x)).partition("\n")[0]
    assert int(summary.split()[-4]) < 600 * 600, summary
