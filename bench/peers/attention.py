"""Attention over a grid of sizes and forms, beside PyTorch's: a table, and a plot of the rates.

Usage: attention.py [--plot FILE] [--gradient] [--one-thread] [FORM[:KEYS] ...]

A rate counts the multiplications that a mask leaves, so a library that skips nothing has a low one.
The two take turns in one process, and each time is the least of a few. One thread is timed by the
processor time that it gets, which other programs disturb less.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

os.environ.setdefault("FRIT_COMPILE", "always")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or one's idle threads would slow the other

import frit
import numpy as np
import torch

LENGTHS = (16, 77, 128, 197, 512, 1024, 1500, 4096)
LOWEST = float(np.finfo(np.float32).min)


@dataclass
class Form:
    width: int = 64
    heads: int = 8
    shared: int = 8  # heads of the keys and values
    queries: int = 0  # 0 for as many as there are keys
    visible: Callable[[Any, Any, int], Any] | None = None  # of rows, columns and the length
    mask: str = ""  # how that is passed: causal, bool or additive


FORMS = {
    "width 32": Form(width=32),
    "width 64": Form(),
    "width 128": Form(width=128, heads=4, shared=4),
    "width 256": Form(width=256, heads=2, shared=2),
    "one head": Form(heads=1, shared=1),
    "grouped": Form(shared=2),
    "16 queries": Form(queries=16),
    "one query": Form(queries=1),
    "one query, grouped": Form(queries=1, shared=2),
    "causal": Form(visible=lambda i, j, n: j <= i, mask="causal"),
    "additive": Form(visible=lambda i, j, n: j <= i, mask="additive"),
    "padding": Form(visible=lambda i, j, n: j < 0.6 * n, mask="additive"),
    "window": Form(visible=lambda i, j, n: (j <= i) & (i - j < 256), mask="bool"),
}


def call_of(library: Any, form: Form, inputs: list[Any], mask: Any, gradient: bool) -> Any:
    options = {"is_causal": form.mask == "causal", "enable_gqa": form.shared != form.heads}
    if form.mask in ("bool", "additive"):
        options["attn_mask"] = library.tensor(mask)
    tensors = [library.tensor(x) for x in inputs]

    def attend(*qkv: Any) -> Any:
        return library.nn.functional.scaled_dot_product_attention(*qkv, **options)

    def loss(*qkv: Any) -> Any:
        return attend(*qkv).square().sum()

    if library is frit:
        compiled = frit.compile(frit.func.grad(loss, argnums=(0, 1, 2)) if gradient else attend)
        return lambda: frit.realize(compiled(*tensors))
    tensors = [x.requires_grad_(gradient) for x in tensors]
    return lambda: torch.autograd.grad(loss(*tensors), tensors) if gradient else attend(*tensors)


def rates(form: Form, length: int, gradient: bool) -> list[float]:
    """In GFLOP/s: frit's, then PyTorch's."""
    rows, random = form.queries or length, np.random.default_rng(0)
    shapes = [(form.heads, rows), (form.shared, length), (form.shared, length)]
    inputs = [random.standard_normal((1, *s, form.width), dtype=np.float32) for s in shapes]
    seen = np.ones((1, 1), bool)
    if form.visible:
        seen = np.atleast_2d(form.visible(np.arange(rows)[:, None], np.arange(length), length))
    mask = seen if form.mask == "bool" else np.where(seen, 0, LOWEST).astype(np.float32)
    work = (14 if gradient else 4) * form.heads * rows * length * form.width * float(seen.mean())
    calls = [call_of(library, form, inputs, mask, gradient) for library in (frit, torch)]
    least = [np.inf, np.inf]
    clock = time.thread_time if frit.get_num_threads() == 1 else time.perf_counter
    for _ in range(3):
        for i, call in enumerate(calls):
            for _ in range(int(np.clip(1e9 / work, 1, 30))):
                start = clock()
                call()
                least[i] = min(least[i], clock() - start)
    return [work / seconds / 1e9 for seconds in least]


def plot(results: dict[str, dict[int, list[float]]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 2.6 * -(-len(results) // 5)), layout="constrained")
    for number, (name, by_length) in enumerate(results.items()):
        axes = figure.add_subplot(-(-len(results) // 5), 5, number + 1, title=name, xscale="log")
        axes.plot(list(by_length), list(by_length.values()), "o-", label=["frit", "PyTorch"])
        axes.set(xlabel="keys", ylabel="GFLOP/s", ylim=(0, None))
    figure.axes[0].legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(FORMS))
    parser.add_argument("--gradient", action="store_true", help="time forward and backward")
    parser.add_argument("--plot", help="the file to draw the rates in")
    parser.add_argument("--one-thread", action="store_true")
    arguments = parser.parse_args()
    if arguments.one_thread:
        frit.set_num_threads(1)
        torch.set_num_threads(1)
    results: dict[str, dict[int, list[float]]] = {}
    print(f"{'form':20} {'keys':>5} {'frit':>7} {'PyTorch':>7}  ratio")
    for case in arguments.cases:
        name, _, lengths = case.partition(":")
        for length in map(int, lengths.split(",")) if lengths else LENGTHS:
            ours, theirs = rates(FORMS[name], length, arguments.gradient)
            results.setdefault(name, {})[length] = [ours, theirs]
            print(
                f"{name:20} {length:5} {ours:7.1f} {theirs:7.1f} {ours / theirs:6.2f}", flush=True
            )
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
