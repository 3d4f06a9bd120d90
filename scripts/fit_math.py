#!/usr/bin/env python3
"""Fits the polynomials of the math prelude, and prints codegen/prelude/coefficients.h.

    scripts/fit_math.py | clang-format --assume-filename=x.h > codegen/prelude/coefficients.h

Each polynomial minimises the largest relative error that it causes in the function that uses it,
by Remez exchange on a grid. Coefficients are rounded one at a time, and the others fitted again to
make up for it. It needs mpmath.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import mpmath as mp

mp.mp.prec = 300
Real = Any
PRECISION = {"f32": 24, "f64": 53}
GRID = 300


@dataclass
class Series:
    """A polynomial that stands for `function`, whose error is multiplied by `weight`."""

    name: str
    meaning: str
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    low: Real
    high: Real
    terms: dict[str, int]


def odd_series(
    name: str, f: Callable[[Real], Real], spelled: str, high: Real, terms: dict[str, int]
) -> Series:
    """P for f(t) = c t + t^3 P(t^2), with t up to `high`."""
    slope = mp.nint(mp.diff(f, 0))
    return Series(
        name,
        f"{spelled} = {'' if slope == 1 else int(slope)}t + t^3 P(x), where x = t^2",
        lambda x: (f(mp.sqrt(x)) - slope * mp.sqrt(x)) / x**1.5,
        lambda x: x**1.5 / f(mp.sqrt(x)),
        0,
        high**2,
        terms,
    )


def erf_series(dtype: str, terms: int) -> Series:
    return Series(
        "erf",
        "erf x = 1 - exp(-x - x P(x))",
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * (mp.erfc(x) + mp.ldexp(8, -PRECISION[dtype])) / mp.erf(x),
        0,
        ERF_LIMIT[dtype],
        {dtype: terms},
    )


def log_ratio(t: Real) -> Real:
    return 2 * mp.atanh(t)


ERF_LIMIT = {"f32": 4, "f64": 6}
EXP_REST = mp.ln2 / 2 * 1.001
ANGLE_REST = mp.pi / 4 * 1.01
LOG_RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)

SERIES = [
    Series(
        "expm1",
        "exp x = 1 + x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: abs(x**2 / mp.expm1(x)),
        -EXP_REST,
        EXP_REST,
        {"f32": 5, "f64": 10},
    ),
    erf_series("f32", 8),
    erf_series("f64", 23),
    Series(
        "log1p",
        "log(1 + x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: abs(x**2 / mp.log1p(x)),
        mp.sqrt(0.5) - 1,
        mp.sqrt(2) - 1,
        {"f32": 8},
    ),
    odd_series("atanh", log_ratio, "2 atanh t", LOG_RATIO, {"f64": 7}),
    Series(
        "atanh_tail",
        "2 atanh t = 2t + 2/3 t^3 + t^5 P(x), where x = t^2",
        lambda x: (log_ratio(mp.sqrt(x)) / mp.sqrt(x) - 2 - 2 * x / 3) / x**2,
        lambda x: x**2 / 2,
        0,
        LOG_RATIO**2,
        {"f32": 3, "f64": 7},
    ),
    odd_series("sin", mp.sin, "sin t", ANGLE_REST, {"f32": 3, "f64": 6}),
    Series(
        "cos",
        "cos t = 1 + x P(x), where x = t^2",
        lambda x: (mp.cos(mp.sqrt(x)) - 1) / x,
        lambda x: x / mp.cos(mp.sqrt(x)),
        0,
        ANGLE_REST**2,
        {"f32": 4, "f64": 7},
    ),
    odd_series("atan", mp.atan, "atan t", mp.mpf(1), {"f32": 8, "f64": 19}),
    odd_series("asin", mp.asin, "asin t", mp.mpf(0.5), {"f32": 5, "f64": 12}),
]


def rounded(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +mp.mpf(x)


def extremes(errors: list[Real], count: int) -> list[int]:
    """The positions of up to `count` large errors that alternate in sign."""
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def minimax(rows: list[list[Real]], wanted: list[Real]) -> list[Real]:
    """The c that makes the largest of |rows c - wanted| least, starting from least squares."""

    def errors(c: list[Real]) -> list[Real]:
        return [mp.fdot(row, c) - w for row, w in zip(rows, wanted, strict=True)]

    columns = list(zip(*rows, strict=True))
    gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
    found = [list(mp.lu_solve(gram, [mp.fdot(a, wanted) for a in columns]))]
    for _ in range(4):
        last = errors(found[-1])
        peaks = extremes(last, len(columns) + 1)
        if len(peaks) <= len(columns):
            break
        system = mp.matrix([[*rows[i], mp.sign(last[i])] for i in peaks])
        found.append(list(mp.lu_solve(system, [wanted[i] for i in peaks]))[:-1])
    return min(found, key=lambda c: max(map(abs, errors(c))))


def fit(series: Series, dtype: str) -> tuple[list[Real], Real]:
    """The coefficients, lowest first, and the largest weighted error."""
    span = series.high - series.low
    grid = [series.low + span * mp.sin(mp.pi * (i + 0.5) / (2 * GRID)) ** 2 for i in range(GRID)]
    rows = [[series.weight(x) * x**k for k in range(series.terms[dtype])] for x in grid]
    wanted = [series.weight(x) * series.function(x) for x in grid]
    coefficients = []
    while rows[0]:
        c = rounded(minimax(rows, wanted)[0], PRECISION[dtype])
        coefficients.append(c)
        wanted = [w - c * row[0] for w, row in zip(wanted, rows, strict=True)]
        rows = [row[1:] for row in rows]
    return coefficients, max(map(abs, wanted))


def literal(x: Real, dtype: str) -> str:
    digits, exponent = float(rounded(x, PRECISION[dtype])).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if dtype == 'f32' else ''}"


def print_series(series: Series, dtype: str) -> None:
    """Horner's rule in x^2 over pairs of terms, which halves the chain of dependent steps."""
    coefficients, error = fit(series, dtype)
    v = f"{dtype}xN"
    c = [f"splat_{v}({literal(value, dtype)})" for value in coefficients]
    pairs = [f"fma_{v}(x, {c[i + 1]}, {c[i]})" for i in range(0, len(c) - 1, 2)]
    if len(c) % 2:
        pairs.append(c[-1])
    print(f"\n// {series.meaning}, within 2^{float(mp.log(error, 2)):.1f}.")
    print(f"static inline {v} {series.name}_series_{v}({v} x) {{")
    print(f"    {v} square = x * x, p = {pairs.pop()};")
    for pair in pairs[:0:-1]:
        print(f"    p = fma_{v}(p, square, {pair});")
    print(f"    return fma_{v}(p, square, {pairs[0]});\n}}")


def parts(x: Real, widths: list[int]) -> list[Real]:
    """Numbers of so many bits each that add up to x."""
    result: list[Real] = []
    for bits in widths:
        result.append(rounded(x - sum(result), bits))
    return result


def print_constants(dtype: str) -> None:
    bits = PRECISION[dtype]
    quarter_bits = {"f32": 10, "f64": 17}[dtype]  # of the most quarter turns taken off without FMA
    ln2 = parts(mp.ln2, [bits - {"f32": 8, "f64": 11}[dtype], bits])
    two_thirds = parts(mp.mpf(2) / 3, [bits, bits])
    print()
    for name, value in {
        "ln2": mp.ln2,
        "ln2_high": ln2[0],
        "ln2_low": ln2[1],
        "log2_e": 1 / mp.ln2,
        "sqrt_half": mp.sqrt(0.5),
        "two_thirds_high": two_thirds[0],
        "two_thirds_low": two_thirds[1],
        "erf_limit": ERF_LIMIT[dtype],
        "half_pi": mp.pi / 2,
        "two_over_pi": 2 / mp.pi,
        "half_pi_short_limit": 2**quarter_bits,
    }.items():
        print(f"static const {dtype} {name}_{dtype} = {literal(value, dtype)};")
    for name, widths in {"": [bits] * 3, "short_": [bits - quarter_bits] * 3 + [bits]}.items():
        values = ", ".join(literal(part, dtype) for part in parts(mp.pi / 2, widths))
        print(f"static const {dtype} half_pi_{name}parts_{dtype}[] = {{{values}}};")


def print_pi_bits() -> None:
    count = 41  # enough for the largest f64, after three words of zeros
    with mp.workprec(32 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 32 * (count - 3)))
    words = ", ".join(f"{bits >> 32 * i & 0xFFFFFFFF:#010x}" for i in reversed(range(count)))
    print(f"\nstatic const u32 two_over_pi_bits[] = {{{words}}};")
    print(f"static const u64 quarter_pi_bits = {int(mp.nint(mp.ldexp(mp.pi, 62))):#x};")


def main() -> None:
    print("// The constants and polynomials of math, as scripts/fit_math.py prints them.")
    for dtype in PRECISION:
        print_constants(dtype)
    print_pi_bits()
    for series in SERIES:
        for dtype in series.terms:
            print_series(series, dtype)


if __name__ == "__main__":
    main()
