"""The derivatives of a multiple-shooting problem, beside CasADi's generated C, on one thread.

A cart with a pendulum takes 100 steps of RK4, with or without a 2x64 tanh network in its dynamics.
Both sides are exported as C, and built with the same compiler and flags.

Usage: python bench/sparse/shooting.py [network] [--mx]
`--mx` leaves out the SX form, which is slow to build.
"""

import ctypes
import functools
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import casadi
import frit
import numpy as np
from timing import race

STEPS, STATES, CONTROLS, DT = 100, 4, 1, 0.02
WIDTH = STATES + CONTROLS
RNG = np.random.default_rng(0)
LAYERS = [RNG.normal(size=s) / s[1] ** 0.5 for s in ((64, WIDTH), (64, 64), (STATES, 64))]


def step(t: Any, join: Any, layers: list[Any], x: Any, u: Any) -> Any:
    def rates(x: Any) -> Any:
        sine, cosine = t.sin(x[1]), t.cos(x[1])
        push = (u[0] + 0.1 * sine * (0.5 * x[3] * x[3] + 9.81 * cosine)) / (1 + 0.1 * sine * sine)
        rate = join([x[2], x[3], push, -(push * cosine + 9.81 * sine) / 0.5])
        if not layers:
            return rate
        seen = join([x[0], x[1], x[2], x[3], u[0]])
        return rate + layers[2] @ t.tanh(layers[1] @ t.tanh(layers[0] @ seen))

    k1 = rates(x)
    k2 = rates(x + DT / 2 * k1)
    k3 = rates(x + DT / 2 * k2)
    return x + DT / 6 * (k1 + 2 * k2 + 2 * k3 + rates(x + DT * k3))


def built(source: Path) -> Any:
    library = source.with_suffix(".so")
    flags = ["-O2", "-march=native", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(str(library))


def addresses(arrays: list[Any]) -> list[Any]:
    return [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]


def from_frit(name: str, layers: list[Any], point: list[Any], folder: Path) -> tuple[Any, ...]:
    """A call of the export, the matrix that it gives, and the size of its source."""
    advance = frit.vmap(functools.partial(step, frit, frit.stack, [*map(frit.tensor, layers)]))

    def defects(z: Any) -> Any:
        z = z.view(STEPS + 1, WIDTH)
        return (advance(z[:-1, :STATES], z[:-1, STATES:]) - z[1:, :STATES]).flatten()

    def lagrangian(z: Any, multipliers: Any) -> Any:
        return z.square().sum() + multipliers @ defects(z)

    jacobian, hessian = frit.func.sparse_jacobian(defects), frit.func.sparse_hessian(lagrangian)
    matrix, examples = jacobian if name == "jacobian" else hessian, [*map(frit.tensor, point)]
    frit.export(
        lambda *given: matrix(*given).values(),
        examples,
        name=name,
        directory=folder,
        target="native",
        threads=1,
    )
    pattern = (
        frit.func.jacobian_pattern(defects)
        if name == "jacobian"
        else frit.func.hessian_pattern(lagrangian)
    )
    result = pattern(*examples).to_scipy().astype("float64")
    header, weights = (folder / f"{name}.h").read_text(), folder / f"{name}.weights"
    library = built(folder / f"{name}.c")
    arrays = [
        *point,
        result.data,
        np.zeros(int(re.findall(r"_WORKSPACE_BYTES (\d+)", header)[0]), "uint8"),
    ]
    if weights.exists():
        arrays.insert(len(point), np.fromfile(weights, "uint8"))
    call = functools.partial(getattr(library, name), *addresses(arrays))
    return call, result, (folder / f"{name}.c").stat().st_size


def from_casadi(
    name: str, layers: list[Any], point: list[Any], folder: Path, form: Any
) -> tuple[Any, ...]:
    """As from_frit. The MX form maps one step over the horizon, and the SX form writes all out."""
    inner: Any = casadi.MX if layers else casadi.SX
    x, u = inner.sym("x", STATES), inner.sym("u", CONTROLS)
    one = casadi.Function(
        "one", [x, u], [step(casadi, casadi.vcat, [*map(casadi.DM, layers)], x, u)]
    )
    flat, multipliers = form.sym("z", (STEPS + 1) * WIDTH), form.sym("l", STEPS * STATES)
    z = casadi.reshape(flat, WIDTH, STEPS + 1)
    defects = casadi.vec(one.map(STEPS)(z[:STATES, :-1], z[STATES:, :-1]) - z[:STATES, 1:])
    lagrangian = casadi.sumsqr(flat) + casadi.dot(multipliers, defects)
    if name == "jacobian":
        matrix = casadi.jacobian(defects, flat)
    else:
        matrix = casadi.hessian(lagrangian, flat)[0]
    name += form.__name__
    function = casadi.Function(name, [flat, multipliers][: len(point)], [matrix])
    source = casadi.CodeGenerator(name)
    source.add(function)
    path = Path(source.generate(f"{folder}/"))
    result = casadi.DM(function.sparsity_out(0), 1).sparse()
    given = (ctypes.c_void_p * function.sz_arg())(*addresses(point))
    made = (ctypes.c_void_p * function.sz_res())(*addresses([result.data]))
    work = addresses([np.zeros(function.sz_iw() + 1, "int64"), np.zeros(function.sz_w() + 1)])
    call = functools.partial(getattr(built(path), name), given, made, *work, 0)
    return call, result, path.stat().st_size


def compare(name: str, layers: list[Any], folder: Path) -> None:
    point = [RNG.normal(size=(STEPS + 1) * WIDTH), RNG.normal(size=STEPS * STATES)]
    point = point[: 1 if name == "jacobian" else 2]
    # Written out, the network would be many millions of lines.
    forms = [casadi.MX] if layers or "--mx" in sys.argv else [casadi.MX, casadi.SX]
    sides = [from_frit(name, layers, point, folder)]
    sides += [from_casadi(name, layers, point, folder, form) for form in forms]
    calls: list[Callable[[], Any]] = [call for call, _, _ in sides]
    labels = ["frit", *(form.__name__ for form in forms)]
    times = race(calls, clock=time.thread_time)
    for label, seconds, (_, matrix, size) in zip(labels, times, sides, strict=True):
        np.testing.assert_allclose(matrix.toarray(), sides[0][1].toarray(), atol=1e-9)
        print(
            f"{name:8} {label:4} {seconds * 1e6:8.1f} us {size / 1e3:6.0f} KB {matrix.nnz} entries",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for derivative in ("jacobian", "hessian"):
            compare(derivative, LAYERS if "network" in sys.argv else [], Path(scratch))
