"""Exported derivatives that become straight-line code have the library's own bits."""

import ctypes
import random
import re
import subprocess

import frit
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("interpreted")
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0]
SEEDS = 16


def exported(function, example, folder, **options):
    """The source of `function`, after checking it on ordinary and special values."""
    frit.export(function, example, name="f", directory=folder, target="native", **options)
    subprocess.run("cc -shared -fPIC f.c -o f.so -lm".split(), cwd=folder, check=True)
    call, header = ctypes.CDLL(str(folder / "f.so")).f, (folder / "f.h").read_text()
    rest = [np.zeros(int(re.findall(r"F_WORKSPACE_BYTES (\d+)", header)[0]), "uint8")]
    weights = [np.fromfile(path, "uint8") for path in folder.glob("*.weights")]
    rng, compiled = np.random.default_rng(0), frit.compile(function)
    for share in 0, 0.2, 0.7:
        x = rng.normal(size=example.shape)
        x = np.where(rng.random(x.shape) < share, rng.choice(SPECIAL, x.shape), x)
        x = x.astype(example.numpy().dtype)
        expected = compiled(frit.tensor(x)).numpy()
        found = np.full(expected.shape, 77, expected.dtype)
        arrays = x, *weights, found, *rest
        assert call(*(a.ctypes.data_as(ctypes.c_void_p) for a in arrays)) == 0
        np.testing.assert_array_equal(found, expected)
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()
    return (folder / "f.c").read_text()


def shooting(steps):
    def advance(x, mass):
        def rates(x):
            return frit.stack([x[1], (x[2] - x[0].sin()) / mass.exp(), 0 * x[2]])

        return x + 0.1 * rates(x + 0.05 * rates(x))

    def defects(z):
        rows = z[1:].view(steps + 1, 3)
        return frit.vmap(lambda x: advance(x, z[0].detach()))(rows[:-1]) - rows[1:]

    return defects, frit.zeros(3 * steps + 4, dtype=frit.float64)


@pytest.mark.parametrize("kind", ["jacobian", "hessian"])
def test_the_source_does_not_grow_with_the_horizon(kind, tmp_path):
    lines = []
    for steps in 21, 210:
        defects, example = shooting(steps)
        matrix = frit.func.sparse_jacobian(defects)
        if kind == "hessian":
            matrix = frit.func.sparse_hessian(
                lambda z, f=defects: f(z).sum() + z[0].detach() * z[1:].square().sum()
            )
        source = exported(lambda z, m=matrix: m(z).values(), example, tmp_path / str(steps))
        assert source.count("KERNEL(kernel") == 1 and "kernel0_straight" in source
        assert "constant0" not in source and not list(tmp_path.glob("*/*.weights"))
        lines.append(source.count("\n"))
    assert lines[1] <= lines[0] + 20


def random_function(seed, dtype):
    draw = random.Random(seed)
    matrix = frit.tensor(np.random.default_rng(seed).normal(size=(5, 5))).to(dtype)
    steps = [
        lambda x, y: x * y + x.sin(),
        lambda x, y: x.cos() - y,
        lambda x, y: x / (1 + y * y),
        lambda x, y: x.roll(2) * y.flip(0),
        lambda x, y: frit.cat([x[3:], y[:3].exp()]),
        lambda x, y: frit.where(x > y, x.sqrt(), -y),
        lambda x, y: matrix @ x + y,
        lambda x, y: x * y[:2].sum() + y.amax(),
        lambda x, y: x.tanh() * frit.arange(5, dtype=dtype),
        lambda x, y: x.float().to(dtype).maximum(y),
    ]
    program = [(draw.choice(steps), draw.randrange(i + 1)) for i in range(6)]

    def function(x):
        values = [x]
        for step, other in program:
            values.append(step(values[-1], values[other]))
        return values[-1]

    return function


def test_random_derivatives_keep_their_bits(tmp_path):
    def sparse(f):
        return lambda x: frit.func.sparse_jacobian(f)(x).values()

    straight = 0
    for seed in range(SEEDS):
        dtype = frit.float32 if seed % 3 else frit.float64
        derivative = [frit.func.jacfwd, frit.func.jacrev, sparse, sparse][seed % 4]
        function, shape = random_function(seed, dtype), (5,)
        if seed % 4 == 3:
            function, shape = frit.vmap(function), (19, 5)
        source = exported(
            derivative(function), frit.zeros(shape, dtype=dtype), tmp_path / str(seed)
        )
        straight += "kernel0_straight" in source
    assert straight >= SEEDS // 2
