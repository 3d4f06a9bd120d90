"""Roots and fixed points, judged against their closed forms."""

import frit
import numpy as np
import pytest
from frit.func import custom_root, find_root, fixed_point, grad, jacfwd, jacrev, vmap

# The tests in C run the compiled kernels.
pytestmark = pytest.mark.usefixtures("reference")


def f64(values):
    return frit.tensor(values, dtype=frit.float64)


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(actual.detach()), expected, tolerance, tolerance)


def newton(p):
    return find_root(lambda x: x**3 - p, frit.ones_like(p))


def iterated(p):
    return fixed_point(lambda x: (p / x).sqrt(), frit.ones_like(p))


def bisected(p):
    """A search with no limit on its steps, whose own derivative is zero."""

    def halve(low, high):
        middle = (low + high) / 2
        below = middle**3 < p
        return frit.where(below, middle, low), frit.where(below, high, middle)

    low, _ = frit.while_loop(lambda low, high: high - low > 1e-13, halve, (p * 0, p * 0 + 9))
    return custom_root(lambda x: x**3 - p, low)


@pytest.mark.parametrize("cube_root", [newton, iterated, bisected])
def test_derivatives_of_each_order_are_those_of_the_root(cube_root):
    function, factor = cube_root, 1
    for order, transform in enumerate([grad, jacfwd, jacrev, grad, None]):
        close(function(f64(5.0)), factor * 5 ** (1 / 3 - order))
        function, factor = transform and transform(function), factor * (1 / 3 - order)


def test_roots_are_batched_compiled_and_reach_variables():
    p = f64([1.0, 8.0, 30.0])
    slopes = np.asarray(p) ** (-2 / 3) / 3
    close(frit.compile(vmap(grad(newton)))(p), slopes)
    iterated(p.requires_grad_()).sum().backward()
    close(p.grad, slopes)


def test_unknowns_may_be_a_tree_and_the_equation_may_read_integers():
    index = frit.tensor([1, 0])

    def total(p):
        step = lambda s: {"a": s["b"][0] / 2 + p[0], "b": s["a"] / 4 + p[index]}  # noqa: E731
        return fixed_point(step, {"a": f64(0.0), "b": f64([0.0, 0.0])})["a"]

    close(grad(total)(f64([1.0, 2.0])), [8 / 7, 4 / 7])


def test_a_search_that_does_not_converge_gives_nan():
    t = frit.tensor
    assert fixed_point(lambda x: 1 - x, f64(0.0)).isnan()
    assert fixed_point(lambda x: 2 * x, t(1.0), max_steps=200).isnan()
    assert fixed_point(lambda x: x + 1, t(2e6), max_steps=50).isnan()
    assert fixed_point(lambda x: x + 1e-4 * (0.005 - x), t(0.0), max_steps=50).isnan()
    assert find_root(lambda x: x.sqrt() - 1, t(0.0)).isnan()
    assert find_root(lambda x: x * x + 1, t(1.0)).isnan()


def test_roots_are_accurate_at_any_scale_and_at_zero():
    t = frit.tensor
    close(find_root(lambda x: x * x - 1e-14, t(1.0)) * 1e7, 1, 1e-6)
    close(find_root(lambda x: 1e9 * x + (1e9 * x) ** 3 - 2, t(0.0)) * 1e9, 1, 1e-6)
    close(vmap(lambda a: find_root(lambda x: x * x - a, a))(t([4.0, 0.0, 9.0])), [2, 0, 3], 1e-6)
    for start in t(1.0), f64(1.0):
        close(fixed_point(lambda x: x / 2, start), 0)
        close(find_root(lambda x: x.exp() - 1, start), 0, 1e-6)
        close(fixed_point(lambda x: x.cos(), start), 0.7390851332, 1e-6)


def test_a_large_system_needs_no_jacobian():
    """x = 0.7 roll(x) + p^2, so the sum of x is that of p^2 over 0.3."""
    p = frit.linspace(0, 1, 2000, dtype=frit.float64)
    w = (p * 40).sin()

    def solution(p):
        return fixed_point(lambda x: 0.7 * x.roll(1) + p * p, p * 0)

    adjoint = sum(0.7**k * np.roll(np.asarray(w), -k) for k in range(400))
    slope = grad(lambda p: solution(p) @ w)
    close(slope(p), 2 * np.asarray(p) * adjoint)
    assert "2000, 2000" not in frit.explain(slope(p))
    close(frit.func.jvp(solution, (p,), (w,))[1].sum(), np.asarray(p @ w) * 2 / 0.3)
    close(grad(lambda p: slope(p) @ w)(p), 2 * np.asarray(w) * adjoint)


def test_a_large_nonlinear_system_has_second_derivatives():
    p = frit.linspace(1, 2, 1100, dtype=frit.float64)
    slope = grad(lambda p: iterated(p).sum())
    close(grad(lambda p: slope(p).sum())(p), -2 / 9 * np.asarray(p) ** (-5 / 3))


def test_the_equations_must_match_the_unknowns():
    with pytest.raises(frit.Error, match="2 unknowns but 1 residuals"):
        custom_root(lambda x: x.sum(), frit.zeros(2))
