"""Exports for CasADi, loaded by the real CasADi and judged by its own derivatives."""

import subprocess

import casadi
import frit
import numpy as np
import pytest

RNG = np.random.default_rng(0)


def load(function, examples, folder, target="baseline", **options):
    frit.export(function, examples, directory=folder, casadi=True, target=target, **options)
    name = options.get("name", function.__name__)
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wmissing-prototypes", "-Werror", "-Wno-psabi"]
    command = ["cc", *strict, "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return casadi.external(name, str(folder / f"{name}.so"))


def mixed(t, matrix, vector, gain):
    return t.sin(matrix) * gain, matrix @ (vector * vector), gain * vector[0]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    def ours(matrix, vector, gain):
        return mixed(frit, matrix, vector, gain)

    examples = [frit.zeros(shape, dtype=frit.float64) for shape in ((2, 3), (3,), ())]
    symbols = [casadi.SX.sym("m", 2, 3), casadi.SX.sym("v", 3), casadi.SX.sym("g")]
    theirs = casadi.Function("theirs", symbols, mixed(casadi, *symbols))
    with frit.no_grad():
        return load(ours, examples, tmp_path_factory.mktemp("mixed"), target="any"), theirs


def test_matrices_keep_their_rows_and_columns(pair):
    point = RNG.normal(size=(2, 3)), RNG.normal(size=3), 0.7
    assert pair[0].name_in() == ["matrix", "vector", "gain"]
    for ours, theirs in zip(*(f(*point) for f in pair), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-14)
    assert float(pair[0](vector=[2, 0, 0], gain=3)[pair[0].name_out(2)]) == 6


def test_patterns_are_casadis_own(pair):
    for output in range(3):
        for argument in range(3):
            assert pair[0].jac_sparsity(output, argument) == pair[1].jac_sparsity(output, argument)


@pytest.mark.parametrize("mode", [0, 1], ids=["forward", "reverse"])
def test_derivatives_go_through_an_expression_that_is_not_linear_in_the_results(pair, mode):
    z, point, found = casadi.MX.sym("z", 10), RNG.normal(size=10), []
    for f in pair:
        results = casadi.vcat([*map(casadi.vec, f(z[:6].reshape((2, 3)), z[6:9], z[9]))])
        hessian, gradient = casadi.hessian(casadi.sumsqr(casadi.cos(results)), z)
        jacobian = casadi.jacobian(results, z, {"helper_options": {"ad_weight": mode}})
        found.append(casadi.Function("all", [z], [jacobian, gradient, hessian])(point))
    for ours, theirs in zip(*found, strict=True):
        assert ours.sparsity() == theirs.sparsity()
        np.testing.assert_allclose(ours.full(), theirs.full(), atol=1e-13)


def test_ipopt_takes_the_same_steps_as_with_casadis_own_derivatives(tmp_path):
    layers = RNG.normal(size=(300, 2)), RNG.normal(size=(2, 300)) / 300

    def problem(t, total, first, second, z):
        misfit = z[:, 1:] - z[:, :-1] - second @ t.tanh(first @ z[:, :-1])
        return total((z - 1) ** 4) + total(z * z), misfit

    def ours(z):
        return problem(frit, frit.sum, *map(frit.tensor, layers), z)

    def theirs(z):
        return problem(casadi, lambda m: casadi.sum1(casadi.sum2(m)), *map(casadi.DM, layers), z)

    z, runs = casadi.MX.sym("z", 2, 12), []
    for f in load(ours, frit.zeros(2, 12, dtype=frit.float64), tmp_path), theirs:
        cost, misfit = f(z)
        nlp = {"x": casadi.vec(z), "f": cost, "g": casadi.vec(misfit)}
        solver = casadi.nlpsol("solver", "ipopt", nlp, {"ipopt.print_level": 0})
        solution = solver(x0=np.linspace(-1, 2, 24), lbg=0, ubg=0)["x"]
        assert solver.stats()["success"] and solver.stats()["n_call_nlp_hess_l"]
        runs.append((solution.full(), solver.stats()["iterations"]["obj"]))
    assert not (tmp_path / "ours.weights").exists()
    np.testing.assert_allclose(runs[0][0], runs[1][0], atol=1e-9)
    np.testing.assert_allclose(runs[0][1], runs[1][1], rtol=1e-8)


def test_other_dtypes_and_ranks_are_converted_and_a_bad_index_fails_the_call(tmp_path):
    examples = frit.zeros(2, 2, 2), frit.zeros((), dtype=frit.int64)
    f = load(lambda x, i: 2 * x.flatten().index_select(0, i[None]), examples, tmp_path, name="pick")
    assert f.size_in(0) == (8, 1) and float(f(np.arange(8), 3)) == 6
    x = casadi.MX.sym("x", 8)
    slope = casadi.Function("slope", [x], [casadi.jacobian(f(x, 3), x)])
    assert slope(0).full().tolist() == [[0, 0, 0, 2, 0, 0, 0, 0]]
    with pytest.raises(RuntimeError):
        f(0, 8)


def test_a_complex_tensor_is_a_column_of_real_parts_beside_one_of_imaginary_parts(tmp_path):
    examples = frit.zeros((), dtype=frit.float64), frit.zeros(3, dtype=frit.complex128)
    f = load(lambda gain, z: gain * z * z, examples, tmp_path, name="squares")
    z, point = casadi.MX.sym("z", 3, 2), RNG.normal(size=(3, 2))
    squares = 2 * casadi.horzcat(z[:, 0] ** 2 - z[:, 1] ** 2, 2 * z[:, 0] * z[:, 1])
    errors = [f(2, z) - squares, casadi.jacobian(f(2, z) - squares, z)]
    for error in casadi.Function("errors", [z], errors)(point):
        np.testing.assert_allclose(error.full(), 0, atol=1e-14)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (lambda x: x + frit.rand(4), {}, "random numbers"),
        (lambda x: x.add_(1), {}, "update"),
        (lambda x: x + 1, {"dynamic_shapes": [{0: frit.Dim("n", max=8)}]}, "dynamic sizes"),
        (lambda x: x + 1, {"target": "cuda"}, "CUDA"),
        (lambda x: x + 1, {"batch": True}, "batch"),
        (lambda x: x + 1, {"main": True}, "main"),
    ],
)
def test_what_casadi_cannot_call_is_refused(function, options, words, tmp_path):
    with pytest.raises((ValueError, RuntimeError), match=words):
        frit.export(function, frit.zeros(4), name="f", directory=tmp_path, casadi=True, **options)
    assert not list(tmp_path.iterdir()) and (frit.ones(1) + 1).item() == 2
