"""Contenders in processes of their own, and the turns that they take.

A process answers requests, one line of JSON each way. It is stopped between turns, because an idle
thread pool keeps spinning and would slow whoever runs next.
"""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SHORTEST_SAMPLE = 1e-3  # Seconds. Quicker calls are timed many at a time.

# Outputs are allocated on every call. With these, freed memory is reused and does not fault again.
# frit compiles every kernel at once, so that none is still interpreted when it is timed.
STEADY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "FRIT_COMPILE": "always",
}


class ContenderError(Exception):
    pass


class Process:
    """A script of this folder that calls `serve`. It runs only while it is answering."""

    def __init__(self, script: str, contender: str, caches: Path, settings: dict[str, str]) -> None:
        common = {
            "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0))),
            "FRIT_CACHE_DIR": str(caches / "frit"),
            "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # A pool of compiler processes cannot be stopped.
            "JAX_PLATFORMS": "cpu",
        }
        self.child = subprocess.Popen(
            [sys.executable, Path(__file__).with_name(script), contender],
            env=os.environ | common | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, *request: Any) -> Any:
        assert self.child.stdin and self.child.stdout
        if self.child.poll() is None:
            self.child.send_signal(signal.SIGCONT)
            print(json.dumps(request), file=self.child.stdin, flush=True)
        line = self.child.stdout.readline()
        if not line:
            raise ContenderError(f"its process ended with status {self.child.wait()}")
        self.child.send_signal(signal.SIGSTOP)
        reply = json.loads(line)
        if "error" in reply:
            raise ContenderError(reply["error"])
        return reply["value"]

    def close(self) -> None:
        self.child.kill()
        self.child.wait()


def take_turns(processes: dict[str, Process], rounds: int, seconds: float) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in processes}
    for _ in range(rounds):
        for name in random.sample(list(processes), len(processes)):
            samples[name] += processes[name].ask("sample", seconds)
    return {name: statistics.median(times) for name, times in samples.items()}


def read_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options of every race, and holds this process to the threads that they allow."""
    cores = sorted(os.sched_getaffinity(0))
    add = parser.add_argument
    add("--threads", type=int, choices=range(1, len(cores) + 1), default=len(cores), metavar="N")
    add("--quick", action="store_true", help="three turns each instead of seven")
    add("--caches", type=Path, help="keep compile caches here instead of starting with empty ones")
    add("--output", type=Path, default=Path("build/comparison"), help="a folder for the results")
    options = parser.parse_args()
    options.rounds = 3 if options.quick else 7
    # JAX has no setting for its thread count, but follows the affinity that it inherits.
    os.sched_setaffinity(0, cores[: options.threads])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leaves no stopped child behind.
    return options


class Timed:
    """A call that a process has made ready. Each public method of a subclass is a request."""

    function: Callable[..., Any]
    arguments: list[Any]

    def sample(self, seconds: float) -> list[float]:
        """Seconds per call, measured repeatedly for about that long after a warm-up."""
        calls = 1
        while self._time(calls) * calls < SHORTEST_SAMPLE:
            calls *= 2
        end = time.perf_counter() + seconds
        samples = [self._time(calls)]
        while time.perf_counter() < end:
            samples.append(self._time(calls))
        return samples

    def _time(self, calls: int) -> float:
        function, arguments = self.function, self.arguments
        start = time.perf_counter()
        for _ in range(calls):
            function(*arguments)
        return (time.perf_counter() - start) / calls


def serve(start: Callable[[str], Timed]) -> None:
    """Answers for the contender that the command line names."""
    # Whatever a library prints must not be taken for a reply.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        worker = start(sys.argv[1])
        for line in sys.stdin:
            request, *arguments = json.loads(line)
            try:
                reply = {"value": getattr(worker, request)(*arguments)}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
            print(json.dumps(reply), file=replies, flush=True)
