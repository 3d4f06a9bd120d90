"""Products of 8-bit integers, which are packed and multiplied four at a time."""

import frit
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("interpreted")
RANDOM = np.random.default_rng(0)


def draw(dtype, *shape):
    limits = np.iinfo(dtype)
    x = RANDOM.integers(limits.min, limits.max + 1, shape, dtype)
    x[..., : len(x) // 4 + 1, :8] = limits.max  # where pairs of products overflow 16 bits
    x[..., -1:, :8] = limits.min
    return x


@pytest.fixture
def schedules(capfd):
    """Gives what has been printed of the kernels that the test has planned."""
    frit.set_debug(3)
    yield lambda: capfd.readouterr().err
    frit.set_debug(0)


def centred(x, zero, dtype=frit.int32):
    return x.to(dtype) - frit.tensor(zero).to(dtype)


@pytest.mark.parametrize("left", [np.uint8, np.int8])
@pytest.mark.parametrize("right", [np.uint8, np.int8])
@pytest.mark.parametrize("rows, depth, columns", [(1, 64, 16), (61, 75, 83)])
def test_centred_bytes_multiply_exactly(left, right, rows, depth, columns, schedules):
    a, w = draw(left, 2, rows, depth), draw(right, depth, columns)
    a_zero, w_zero = draw(left, rows, 1), draw(right, 1, columns)
    weights = frit.tensor(w)
    product = frit.compile(lambda a: centred(a, a_zero) @ centred(weights, w_zero))
    expected = (a.astype(np.int64) - a_zero) @ (w.astype(np.int64) - w_zero)
    np.testing.assert_array_equal(product(frit.tensor(a)).numpy(), expected)
    assert "packed weights times bytes" in schedules()


@pytest.mark.parametrize("rows, depth, columns", [(77, 192, 112), (9, 64, 16)])
def test_compiled_tiles_multiply_exactly(rows, depth, columns):
    frit.set_compile_policy("always")
    a, w = draw(np.int8, rows, depth), draw(np.uint8, depth, columns)
    product = frit.tensor(a).int() @ frit.tensor(w).int()
    np.testing.assert_array_equal(product.numpy(), a.astype(int) @ w.astype(int))


def test_a_product_of_int8_tensors_wraps(schedules):
    a, w = draw(np.int8, 20, 96), draw(np.int8, 40, 96)
    product = frit.tensor(a) @ frit.tensor(w).T
    np.testing.assert_array_equal(product.numpy(), a @ w.T)
    assert "packed weights times bytes" in schedules()


@pytest.mark.parametrize("input_is_bytes", [True, False])
def test_scales_leave_the_sum_of_dequantised_factors(input_is_bytes, schedules):
    a, w, zero = draw(np.uint8, 9, 70), draw(np.int8, 50, 70), np.uint8(100)
    w_zero, scales = draw(np.int8, 50, 1), RANDOM.random((50, 1), np.float32)
    weights, x = frit.tensor(w), (a - np.float32(zero)) / 4

    @frit.compile
    def layer(a):
        x = centred(a, zero, frit.float32) * 0.25 if input_is_bytes else a
        return x @ (centred(weights, w_zero, frit.float32) * frit.tensor(scales)).T

    expected = x @ ((w - w_zero.astype(np.float64)) * scales).T
    y = layer(frit.tensor(a if input_is_bytes else x))
    assert np.abs(y.numpy() - expected).max() < 1e-6 * np.abs(expected).max()
    assert f"packed weights times {'bytes' if input_is_bytes else 'floats'}" in schedules()


def test_a_zero_that_changes_along_the_sum_stays_in_it():
    a, w, zero = draw(np.uint8, 9, 64), draw(np.uint8, 64, 32), draw(np.uint8, 64, 1)
    product = frit.tensor(a).int() @ centred(frit.tensor(w), zero)
    np.testing.assert_array_equal(product.numpy(), a.astype(int) @ (w.astype(int) - zero))
