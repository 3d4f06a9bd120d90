"""Races frit against PyTorch, torch.compile and JAX on the same formulas.

Each contender has a process of its own. They take shuffled turns and are stopped between turns,
because an idle thread pool keeps spinning and would slow whoever runs next.
"""

import argparse
import fnmatch
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import report
from worker import LOADERS
from workloads import WORKLOADS, Workload

# Outputs are allocated on every call. With these, freed memory is reused and does not fault again.
KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
}


class ContenderError(Exception):
    pass


class Process:
    """A worker.py that runs only while it is answering."""

    def __init__(self, contender: str, threads: int, caches: Path) -> None:
        settings = {
            "OMP_NUM_THREADS": str(threads),
            "FRIT_CACHE_DIR": str(caches / "frit"),
            "FRIT_COMPILE": "always",
            "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # A pool of compiler processes cannot be stopped.
            "JAX_PLATFORMS": "cpu",
        }
        self.child = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("worker.py"), contender],
            env=os.environ | KEEP_FREED_MEMORY | settings,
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


def prepare(process: Process, workload: Workload, reference: str) -> dict[str, Any]:
    try:
        entry: dict[str, Any] = process.ask("prepare", workload.name, reference)
    except ContenderError as error:
        return {"failure": str(error)}
    if workload.group == "models":
        error_found, allowed = entry["absolute_error"], 1e-3
    else:
        error_found, allowed = entry["relative_error"], 1e-11 if "f64" in workload.name else 1e-4
    if not error_found <= allowed:
        return {"failure": f"off by {error_found:.2g}, where {allowed:g} is allowed"}
    return entry


def takes_part(contender: str, workload: Workload) -> bool:
    return not workload.peer or contender.removesuffix(" again") in ("frit", workload.peer)


def take_turns(processes: dict[str, Process], rounds: int, seconds: float) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in processes}
    for _ in range(rounds):
        for name in random.sample(list(processes), len(processes)):
            samples[name] += processes[name].ask("sample", seconds)
    return {name: statistics.median(times) for name, times in samples.items()}


def race(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    reference = str(scratch / "reference.npz")
    rows = []
    with ExitStack() as stack:

        def start(contender: str) -> Process:
            caches = options.caches or scratch
            return stack.enter_context(closing(Process(contender, options.threads, caches)))

        processes: dict[str, Process] = {}
        for contender in options.contenders:
            processes[contender + " again" * (contender in processes)] = start(contender)
        needed = {workload.peer or "torch" for workload in options.workloads}
        judges = {name: processes.get(name) or start(name) for name in needed}
        versions = {name: process.ask("version") for name, process in processes.items()}
        for workload in options.workloads:
            judges[workload.peer or "torch"].ask("write_reference", workload.name, reference)
            entries = {
                name: prepare(each, workload, reference) if takes_part(name, workload) else {}
                for name, each in processes.items()
            }
            right = {name: processes[name] for name in entries if "first_call" in entries[name]}
            for name, median in take_turns(right, 3 if options.quick else 7, 0.06).items():
                entries[name]["median"] = median
            rows.append({"name": workload.name, "group": workload.group, "entries": entries})
            print(report.progress(rows[-1]), file=sys.stderr, flush=True)
    return {
        "machine": report.processor(),
        "threads": options.threads,
        "empty_caches": options.caches is None,
        "versions": versions,
        "workloads": rows,
    }


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="workloads or groups, with wildcards")
    add(
        "--contenders",
        nargs="+",
        choices=LOADERS,
        default=list(LOADERS),
        help="the first is compared with the best of the rest; name one twice to check the harness",
    )
    add("--threads", type=int, choices=range(1, cores + 1), default=cores, metavar="N")
    add("--quick", action="store_true", help="three turns each instead of seven")
    add("--caches", type=Path, help="keep compile caches here instead of starting with empty ones")
    add("--output", type=Path, default=Path("build/comparison"), help="a folder for the results")
    options = parser.parse_args()
    options.workloads = [
        workload
        for workload in WORKLOADS
        if any(fnmatch.filter([workload.name, workload.group], each) for each in options.patterns)
    ]
    if not options.workloads:
        parser.error("no such workload; choose from " + ", ".join(w.name for w in WORKLOADS))
    return options


def main() -> int:
    options = parse_options()
    # JAX has no setting for its thread count, but follows the affinity that it inherits.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leaves no stopped child behind.
    with tempfile.TemporaryDirectory() as scratch:
        results = race(options, Path(scratch))
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "comparison.json").write_text(json.dumps(results, indent=1) + "\n")
    (options.output / "comparison.md").write_text(report.markdown(results))
    (options.output / "comparison.svg").write_text(report.chart(results))
    print(report.markdown(results))
    print(f"Wrote comparison.json, comparison.md and comparison.svg in {options.output}")
    entries = [entry for row in results["workloads"] for entry in row["entries"].values()]
    return any("failure" in entry for entry in entries)


if __name__ == "__main__":
    sys.exit(main())
