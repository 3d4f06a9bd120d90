#!/usr/bin/env python3
"""Sweeps products and reductions over sizes and forms, and plots their rates.

A hole in a curve is a cliff: a size or a form that loses the fast path. Each point is a compiled
function on one thread, timed by that thread's own clock, so that a busy machine matters little.
Rates are shares of a yardstick's: a product of side 256, or the sums of rows of 1024.

Usage: bench/sweeps/products.py [--plot FILE.png] [FAMILY...]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import frit
from frit.nn.functional import linear

TURNS = 15


@dataclass
class Case:
    function: Callable[..., frit.Tensor]
    shapes: list[tuple[int, ...]]
    work: float  # flops or bytes


@dataclass
class Family:
    yardstick: Callable[[], Case]
    axis: str
    sizes: list[int]
    forms: dict[str, Callable[[int], Case]]


def product(rows: int, inner: int, columns: int, form: str) -> Case:
    """`form` says which factors are transposed. A "weight" is captured, and a "layer" has a bias
    and an activation too."""
    flops = 2.0 * rows * inner * columns
    if form in ("weight", "layer"):
        weight = frit.randn(columns, inner)
        frit.realize(weight)
        if form == "layer":
            return Case(
                lambda x, b: linear(x, weight, b).relu(), [(rows, inner), (columns,)], flops
            )
        return Case(lambda x: linear(x, weight), [(rows, inner)], flops)
    left = (inner, rows) if form[0] == "t" else (rows, inner)
    right = (columns, inner) if form[1] == "t" else (inner, columns)
    return Case(
        lambda x, y: (x.T if form[0] == "t" else x) @ (y.T if form[1] == "t" else y),
        [left, right],
        flops,
    )


def products(
    axis: str,
    sizes: list[int],
    shape: Callable[[int], tuple[int, int, int]],
    forms: tuple[str, ...] = ("nn", "nt", "tn", "weight", "layer"),
) -> Family:
    def of_form(form: str) -> Callable[[int], Case]:
        return lambda n: product(*shape(n), form)

    return Family(
        lambda: product(240, 256, 256, "nn"), axis, sizes, {form: of_form(form) for form in forms}
    )


def reduction(function: Callable[[frit.Tensor], frit.Tensor]) -> Callable[[int], Case]:
    """Over a megabyte, which stays in cache, in rows of n."""
    return lambda n: Case(function, [(2**18 // n, n)], 4.0 * (2**18 // n) * n)


FAMILIES = {
    "rows": products("n x 512 x 512", [2, 5, 9, 16, 17, 32, 50, 128], lambda n: (n, 512, 512)),
    "inner": products("512 x n x 512", [9, 16, 32, 48, 64, 128, 300], lambda n: (512, n, 512)),
    "columns": products("1024 x 256 x n", [2, 5, 10, 17, 33, 65, 100], lambda n: (1024, 256, n)),
    "square": products("n x n x n", [24, 50, 100, 255, 256, 511], lambda n: (n, n, n)),
    "deep": products("96 x n x 96", [8191, 8192, 20011], lambda n: (96, n, 96), ("tn", "nt")),
    "reductions": Family(
        lambda: reduction(lambda x: x.sum(1))(1024),
        "row length",
        [3, 9, 17, 50, 200, 1021, 2**16],
        {
            "sum of rows": reduction(lambda x: x.sum(1)),
            "sum of columns": reduction(lambda x: x.sum(0)),
            "maximum of rows": reduction(lambda x: x.amax(1)),
        },
    ),
}


def timer(case: Case) -> Callable[[], float]:
    """Returns a function that runs the case once and gives its seconds."""
    inputs = [frit.randn(*shape) for shape in case.shapes]
    frit.realize(*inputs)
    compiled = frit.compile(case.function)
    compiled(*inputs)

    def seconds() -> float:
        compiled(*inputs)  # brings its data back into the caches
        start = time.thread_time()
        compiled(*inputs)
        return time.thread_time() - start

    return seconds


def share(case: Case, yardstick: Case) -> float:
    """The rate of `case` over that of `yardstick`. They take turns, since speeds drift."""
    own, other = timer(case), timer(yardstick)
    ratio = statistics.median(other() / own() for _ in range(TURNS))
    return ratio * case.work / yardstick.work


def plot(rates: dict[str, dict[str, list[float]]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3 * len(rates)), layout="constrained")
    for row, (name, curves) in enumerate(rates.items()):
        family, axes = FAMILIES[name], figure.add_subplot(len(rates), 1, row + 1)
        for form, curve in curves.items():
            axes.semilogx(family.sizes, curve, marker="o", label=form)
        axes.set(xlabel=family.axis, ylabel="share of the yardstick's rate", ylim=0)
        axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--plot", metavar="FILE")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(unknown)}")
    frit.set_num_threads(1)
    frit.set_compile_policy("always")
    rates: dict[str, dict[str, list[float]]] = {}
    for name in arguments.families or FAMILIES:
        family, rates[name] = FAMILIES[name], {}
        print(f"{family.axis:28}", *(f"{n:6}" for n in family.sizes))
        for form, case in family.forms.items():
            rates[name][form] = [share(case(n), family.yardstick()) for n in family.sizes]
            print(f"  {form:26}", *(f"{r:6.2f}" for r in rates[name][form]), flush=True)
    if arguments.plot:
        plot(rates, arguments.plot)


if __name__ == "__main__":
    main()
