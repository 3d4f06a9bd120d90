"""Eigenvalues, singular values and what is made of them, judged by PyTorch.

Vectors are unique only up to their signs, so each function under test is one that ignores those.
"""

import subprocess

import frit
import numpy as np
import pytest
import torch

# Compiling each shape would take minutes. The tests in C run the compiled kernels.
pytestmark = pytest.mark.usefixtures("reference")


def eigen(t, a):
    values, vectors = t.linalg.eigh(a + a.mT)
    return (vectors * values.sin()[..., None, :]) @ vectors.mT + values[..., :1, None]


def singular(t, a):
    u, s, vh = t.linalg.svd(a, full_matrices=False)
    return (u * s.sin()[..., None, :]) @ vh + s[..., :1, None]


def fitted(t, a):
    return t.linalg.lstsq(a, a[..., :2].cos(), driver="gelsd").solution


FUNCTIONS = {
    "eigh": (eigen, [(1, 1), (2, 3, 3), (6, 6), (19, 19)]),
    "svd": (singular, [(1, 4), (2, 3, 3), (4, 7), (11, 2), (18, 17)]),
    "pinv": (lambda t, a: t.linalg.pinv(a), [(2, 5), (2, 6, 4)]),
    "lstsq": (fitted, [(7, 3)]),
    "matrix_exp": (lambda t, a: t.linalg.matrix_exp(a * 1.5), [(1, 1), (2, 3, 3), (10, 10)]),
    "norm": (lambda t, a: t.linalg.norm(a, 2) * t.linalg.cond(a) + t.linalg.norm(a, -2), [(3, 4)]),
}


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def close(actual, expected, tolerance=1e-9):
    expected = np.asarray(expected)
    bound = tolerance * max(np.abs(expected).max(initial=0), np.finfo(float).tiny)
    np.testing.assert_allclose(np.asarray(actual), expected, 0, bound, equal_nan=False)


@pytest.mark.parametrize(
    "name, shape", [(name, shape) for name, (_, shapes) in FUNCTIONS.items() for shape in shapes]
)
def test_values_and_derivatives_are_pytorchs(name, shape):
    def results(t):
        a, direction = t.tensor(gaussian(*shape)), t.tensor(gaussian(*shape, seed=1))
        slope = t.func.grad(lambda a: function(t, a).sin().sum())
        return *t.func.jvp(lambda a: function(t, a), (a,), (direction,)), slope(a)

    function = FUNCTIONS[name][0]
    for actual, expected in zip(results(frit), results(torch), strict=True):
        close(actual, expected)


@pytest.mark.parametrize("name", ["eigh", "svd", "pinv", "matrix_exp"])
def test_second_derivatives_are_pytorchs(name):
    def hessian(t):
        return t.func.hessian(lambda a: FUNCTIONS[name][0](t, a).sum())(t.tensor(gaussian(3, 3)))

    close(hessian(frit), hessian(torch), 1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hard_matrices_still_get_orthogonal_factors(dtype):
    n, limits = 9, np.finfo(dtype)
    low = gaussian(n, 2) @ gaussian(n, 2).T
    graded = gaussian(n, n) * np.logspace(0, -12, n)
    swap = np.eye(n)[::-1]
    cases = [low, graded + graded.T, swap, np.ones((n, n)), np.eye(n), np.zeros((n, n))]
    cases = np.stack([*cases, low / 1e3 * limits.max, low * limits.tiny * 1e9]).astype(dtype)
    u, s, vh = (np.asarray(x, float) for x in frit.linalg.svd(frit.tensor(cases)))
    w, v = (np.asarray(x, float) for x in frit.linalg.eigh(frit.tensor(np.triu(cases)), "U"))
    for i, a in enumerate(cases):
        for q in u[i], vh[i], v[i]:
            close(q @ q.T, np.eye(n), 50 * limits.eps)
        close(u[i] * s[i] @ vh[i], a, 50 * limits.eps)
        close(v[i] * w[i] @ v[i].T, a, 50 * limits.eps)
        assert (np.diff(s[i]) <= 0).all() and (np.diff(w[i]) >= 0).all()
    assert frit.linalg.matrix_rank(frit.tensor(cases[[0, 2, 3, 5]])).tolist() == [2, 9, 1, 0]


def test_equal_values_spoil_only_the_derivatives_of_vectors():
    eye, grad = frit.eye(3, dtype=frit.float64), frit.func.grad
    close(grad(lambda a: frit.linalg.eigvalsh(a).sum())(eye), eye)
    close(grad(lambda a: frit.linalg.norm(a, "nuc"))(eye), eye)
    close(grad(lambda a: frit.linalg.pinv(a).trace())(eye), -eye)


def test_the_further_columns_of_a_full_svd_follow_the_first():
    a = frit.tensor(gaussian(5, 2))

    def by_svd(a):
        rest = frit.linalg.svd(a).U[:, 2:]
        return rest @ rest.mT

    close(frit.func.jacrev(by_svd)(a), -frit.func.jacrev(lambda a: a @ frit.linalg.pinv(a))(a))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_gives_nan_and_spares_its_batch(bad):
    a = frit.tensor([[[2.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, bad]]])
    linalg = frit.linalg
    for result in *linalg.eigh(a), *linalg.svd(a)[1:], linalg.pinv(a), linalg.matrix_exp(a):
        assert result[0].isfinite().all() and result[1].isnan().all()


def test_a_singular_matrix_has_an_infinite_condition_number():
    a = frit.stack([frit.ones(2, 2), frit.eye(2)])
    assert frit.linalg.cond(a, 1).tolist() == [np.inf, 1]


def test_a_batch_may_have_a_dynamic_size():
    def all_of(a):
        linalg = frit.linalg
        return (
            eigen(frit, a),
            singular(frit, a),
            linalg.pinv(a),
            linalg.matrix_exp(a),
            fitted(frit, a),
        )

    fast = frit.compile(all_of, dynamic_shapes=({0: frit.Dim("n", min=1, max=6)},))
    for count in 4, 1:
        a = frit.tensor(gaussian(count, 3, 3))
        for actual, expected in zip(fast(a), all_of(a), strict=True):
            close(actual, expected)


def test_empty_matrices_have_pytorchs_shapes():
    def shapes(t):
        a = t.zeros(2, 0, 3)
        results = *t.linalg.svd(a), t.linalg.pinv(a), *t.linalg.eigh(a[..., :0])
        return [tuple(x.shape) for x in (*results, t.linalg.matrix_rank(a))]

    assert shapes(frit) == shapes(torch)


def test_an_export_needs_no_lapack(tmp_path):
    def both(a):
        return eigen(frit, a), frit.linalg.matrix_exp(a)

    frit.export(both, frit.tensor(gaussian(2, 2)), directory=tmp_path, main=True)
    subprocess.run("cc -O1 both_main.c both.c -lm && ./a.out", shell=True, cwd=tmp_path, check=True)
