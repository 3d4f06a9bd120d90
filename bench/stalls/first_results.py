"""Times a first result from 20 different small operations, as someone at a prompt would try them.

Each trial is a new process with an empty kernel cache. Imports are left out, and exit is counted.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import frit

TARGET_SECONDS, TRIALS = 0.2, 5
f = frit.nn.functional


def gradient(x: Any) -> Any:
    w = x.detach().requires_grad_()
    (w @ w.T).tanh().sum().backward()
    return w.grad


OPERATIONS: list[Callable[[Any], Any]] = [
    lambda x: x + 1,
    lambda x: x * x - 2 * x,
    lambda x: x.exp(),
    lambda x: x.sin() / x.cos(),
    lambda x: x.abs() ** 1.5,
    lambda x: x.sum(),
    lambda x: x.mean(0),
    lambda x: x.std(1),
    lambda x: x.argmax(1),
    lambda x: x.cumsum(1),
    lambda x: x.sort(1)[0],
    lambda x: x.softmax(-1),
    lambda x: x @ x.T,
    lambda x: frit.where(x > 0, x, 0.1 * x),
    lambda x: x[frit.tensor([3, 1, 2])],
    lambda x: frit.cat([x, -x]).T.contiguous(),
    lambda x: f.layer_norm(x, (32,)),
    lambda x: f.conv2d(x[None, None], x[None, None, :3, :3]),
    lambda x: f.cross_entropy(x, frit.arange(32)),
    gradient,
]


def measure() -> None:
    print(time.monotonic())
    x = frit.randn(32, 32)
    for operation in OPERATIONS:
        operation(x).tolist()
    print(frit.stats()["compiles"])


def trial() -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--measure"]
        output = subprocess.check_output(command, env=os.environ | {"FRIT_CACHE_DIR": cache})
        end = time.monotonic()
    start, compiles = output.split()
    return end - float(start), int(compiles)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    if parser.parse_args().measure:
        measure()
        return 0
    times, compiles = zip(*(trial() for _ in range(TRIALS)), strict=True)
    seconds = statistics.median(times)
    verdict = "met" if seconds < TARGET_SECONDS else "MISSED"
    print(
        f"{len(OPERATIONS)} operations: {seconds:.3f} s and {max(compiles)} compiler runs; "
        f"the target of {TARGET_SECONDS} s is {verdict}"
    )
    return int(seconds >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
