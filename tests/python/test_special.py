"""The special functions keep their digits over their whole range."""

import frit
import numpy as np
import pytest
import torch

LINE = np.linspace(-9, 9, 401)
POSITIVE = np.concatenate([np.geomspace(1e-30, 1e30, 121), np.linspace(0.01, 25, 300)])
SHARES = np.concatenate([np.geomspace(1e-35, 0.4, 200), 1 - np.geomspace(1e-6, 0.4, 100)])
POINTS = {
    "erfc": np.concatenate([LINE, np.linspace(9, 26, 50)]),
    "erfcx": np.concatenate([LINE, POSITIVE]),
    "erfinv": np.concatenate([SHARES, -SHARES]),
    "log_ndtr": np.concatenate([LINE[:250], -POSITIVE[:90]]),
    "ndtri": SHARES,
    "i0e": np.concatenate([LINE, POSITIVE]),
    "i1e": np.concatenate([LINE, POSITIVE]),
    "gammaln": np.concatenate([LINE + 0.013, POSITIVE]),
    "digamma": np.concatenate([LINE + 0.013, POSITIVE]),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", POINTS)
def test_special_function_is_accurate(name, dtype, reference):
    x = POINTS[name].astype(dtype)
    expected = getattr(torch.special, name)(torch.from_numpy(x).double()).numpy()
    actual = getattr(frit.special, name)(frit.tensor(x)).numpy()
    # The gamma function's relatives are measured against at least 1, since they have zeros.
    least = 1 if "gamma" in name else np.finfo(dtype).tiny
    error = abs(actual - expected) / np.maximum(abs(expected), least)
    assert error.max() <= {"float32": 1e-6, "float64": 1e-13}[dtype], x[error.argmax()]


@pytest.mark.parametrize("dtype, last", [("float32", 89.4), ("float64", 710.4)])
def test_hyperbolic_functions_and_their_slopes_overflow_only_with_the_result(
    dtype, last, reference
):
    x = np.array([0, 1e-20, 0.3, 5, 63.9, 64, 64.1, last], dtype)
    x = np.concatenate([x, -x])
    sinh, cosh = np.sinh(x.astype(np.longdouble)), np.cosh(x.astype(np.longdouble))
    eps = np.finfo(dtype).eps
    for f, value, slope in (frit.sinh, sinh, cosh), (frit.cosh, cosh, sinh):
        given, ones = frit.tensor(x), frit.ones(len(x), dtype=getattr(frit, dtype))
        y, pull_back = frit.func.vjp(f, given)
        assert (abs(y.detach().numpy() - value) <= 6 * eps * abs(value)).all()
        for found in pull_back(ones)[0], frit.func.jvp(f, (given,), (ones,))[1]:
            assert (abs(found.detach().numpy() - slope) <= 6 * eps * cosh).all()


@pytest.mark.parametrize("name", ["erfc", "erfcx", "erfinv", "ndtri", "log_ndtr"])
def test_the_error_function_s_relatives_have_three_derivatives(name, reference):
    def third(t):
        f = t.func.grad(t.func.grad(t.func.grad(lambda x: getattr(t.special, name)(x))))
        return [float(f(t.tensor(x, dtype=t.float64))) for x in (0.01, 0.5, 0.97)]

    assert third(frit) == pytest.approx(third(torch), rel=1e-7)


def test_erfinv_has_the_special_values_and_the_last_floats_below_one(reference):
    x = np.array([1, -1, 2, -0.0, np.nan, np.inf, 1 - 2**-24, 1 - 2**-22], "float32")
    actual, expected = frit.tensor(x).erfinv().numpy(), torch.tensor(x).erfinv().numpy()
    np.testing.assert_allclose(actual, expected, 1e-6)
    assert np.signbit(actual[3])
    x = torch.tensor([1, -1, 2, 0, 1 - 2**-53, 1 - 2**-45, 1 - 2**-30], dtype=torch.float64)
    np.testing.assert_allclose(frit.tensor(x.numpy()).erfinv().numpy(), x.erfinv().numpy(), 1e-14)


def test_a_pole_of_erfinv_that_is_not_selected_has_no_gradient(reference):
    gradient = frit.func.grad(lambda x: frit.where(x < 1, x.erfinv(), 0).sum())
    assert gradient(frit.tensor([0.0, 1, 2])).tolist() == pytest.approx([np.pi**0.5 / 2, 0, 0])
