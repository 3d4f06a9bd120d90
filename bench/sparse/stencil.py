"""The sparse Jacobian of a 5-point stencil: its first call, its later ones, and its pattern.

Usage: python bench/sparse/stencil.py
Set FRIT_CACHE_DIR to an empty folder, or the first call will find its kernels compiled.
"""

import re
from collections.abc import Callable

import frit
from frit.nn import functional as F
from timing import race, seconds_of


def laplacian(u: frit.Tensor) -> frit.Tensor:
    p = F.pad(u, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


def bratu(u: frit.Tensor) -> frit.Tensor:
    return laplacian(u) + 0.1 * u.exp()


def periodic(u: frit.Tensor) -> frit.Tensor:
    return u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1) - 4 * u + u.sin()


def measure(function: Callable[[frit.Tensor], frit.Tensor], dtype: frit.dtype) -> None:
    u = frit.randn(300, 300, dtype=dtype)
    frit.realize(u)
    plain, jacobian = frit.compile(function), frit.compile(frit.func.sparse_jacobian(function))
    first = seconds_of(lambda: jacobian(u))
    colours = re.findall(r"takes (\d+) colours", frit.explain(jacobian))[0]
    own, later = race([lambda: plain(u), lambda: jacobian(u)])
    print(
        f"{function.__name__:9} {dtype}  {colours} colours  first call {first:.2f} s  then "
        f"{later * 1e6:4.0f} us, {later / own:4.1f} times the function's {own * 1e6:.0f} us",
        flush=True,
    )


def measure_pattern(side: int) -> None:
    u = frit.zeros(side, side)
    seconds = seconds_of(lambda: frit.func.jacobian_pattern(bratu)(u))
    print(f"pattern of {side}x{side}: {seconds:.3f} s, {seconds / side**2 * 1e9:.0f} ns a row")


if __name__ == "__main__":
    frit.set_compile_policy("always")
    for dtype in (frit.float32, frit.float64):
        for function in (laplacian, bratu, periodic):
            measure(function, dtype)
    for side in (301, 520, 950):
        measure_pattern(side)
