"""Arithmetic on two sparse tensors, judged by SciPy's."""

import operator

import frit
import numpy as np
import pytest

scipy_sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.usefixtures("reference")


def draw(layout, seed, entries=25, shape=(7, 9)):
    """Its entries are in no order, and some are duplicates."""
    rng = np.random.default_rng(seed)
    rows, columns = (
        np.sort(rng.integers(shape[0], size=entries)),
        rng.integers(shape[1], size=entries),
    )
    values = rng.normal(size=entries)
    if layout == "coo":
        return scipy_sparse.coo_array((values, (rows[::-1], columns)), shape)
    bounds = np.searchsorted(rows, np.arange(shape[0] + 1))
    return scipy_sparse.csr_array((values, columns.astype("int32"), bounds.astype("int32")), shape)


@pytest.mark.parametrize("second", ["coo", "csr"])
@pytest.mark.parametrize("first", ["coo", "csr"])
@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul])
def test_two_sparse_tensors_combine_in_the_layout_of_the_first(operation, first, second):
    for seed, entries in enumerate([0, 1, 25, 200]):
        a, b = draw(first, seed), draw(second, seed + 1, entries)
        for x, y in ((a, b), (a, a)):
            got = operation(frit.from_scipy(x), frit.from_scipy(y)).to_scipy()
            np.testing.assert_allclose(
                got.toarray(), operation(x.toarray(), y.toarray()), atol=1e-12
            )
            stored = operator.and_ if operation is operator.mul else operator.or_
            assert got.format == first
            assert got.nnz == stored(x.toarray() != 0, y.toarray() != 0).sum()


def test_an_entry_that_one_factor_lacks_is_zero_whatever_the_other_holds():
    x = frit.sparse_coo_tensor([[0, 1]], [float("inf"), 2], (3,))
    y = frit.sparse_coo_tensor([[1, 2]], [3, 4], (3,))
    assert (x * y).to_dense().tolist() == [0, 6, 0]
    assert (x + y).dtype is frit.float32
    assert (frit.ones(3) - y).tolist() == [1, -2, -3]
    with pytest.raises(frit.Error, match="does not broadcast"):
        x + 1


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "dia", "lil", "bsr", "dok"])
def test_every_format_of_scipy_comes_in_and_transposes(layout):
    given = draw("coo", 0, 60, (5, 3000)).astype("float32").asformat(layout)
    tensor = frit.from_scipy(given)
    assert tensor.dtype is frit.float32
    np.testing.assert_array_equal(tensor.to_scipy().toarray(), given.toarray())
    np.testing.assert_array_equal(tensor.T.to_scipy().toarray(), given.T.toarray())


def test_a_conversion_is_a_copy_and_keeps_narrow_indices():
    given = draw("csr", 0)
    wanted, tensor = given.toarray(), frit.from_scipy(given)
    given.data[:] = 0
    tensor.to_scipy().data[:] = 0
    np.testing.assert_array_equal(tensor.to_scipy().toarray(), wanted)
    assert (tensor.T + tensor.T).col_indices().dtype is frit.int32
    with pytest.raises(TypeError, match="SciPy"):
        frit.from_scipy(wanted)


def test_they_compile_and_have_gradients():
    a, b = (
        frit.from_scipy(draw("csr", 0, shape=(6, 6))),
        frit.from_scipy(draw("coo", 1, shape=(6, 6))),
    )

    def combined(values, dense=False):
        x, y = frit.sparse_like(a, values), b
        x, y = (x.to_dense(), y.to_dense()) if dense else (x, y)
        return x * x.T + x - y

    compiled, values = frit.compile(combined), a.values() * 2
    for _ in range(2):
        np.testing.assert_allclose(
            compiled(values).to_dense().tolist(), combined(values, True).tolist()
        )
    assert "uncompiled" not in frit.explain(compiled)
    got = frit.func.grad(lambda v: combined(v).to_dense().sin().sum())(values)
    wanted = frit.func.grad(lambda v: combined(v, True).sin().sum())(values)
    np.testing.assert_allclose(got.tolist(), wanted.tolist())

    scaled = frit.compile(lambda k: a * k)
    for k in (2, 3):
        got = scaled(frit.tensor(k)).to_scipy().toarray()
        np.testing.assert_allclose(got, a.to_scipy().toarray() * k)
    assert "uncompiled" not in frit.explain(scaled)
