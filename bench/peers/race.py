"""Races frit against PyTorch, torch.compile and JAX on the same formulas.

For whole networks against ONNX Runtime and OpenVINO too, see `bench/compare networks --help`.
"""

import argparse
import fnmatch
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import report
from turns import STEADY, ContenderError, Process, read_options, take_turns
from worker import LOADERS
from workloads import WORKLOADS, Workload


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


def race(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    reference = str(scratch / "reference.npz")
    rows = []
    with ExitStack() as stack:

        def start(contender: str) -> Process:
            caches = options.caches or scratch
            return stack.enter_context(closing(Process("worker.py", contender, caches, STEADY)))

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
            for name, median in take_turns(right, options.rounds, 0.06).items():
                entries[name]["median"] = median
            rows.append({"name": workload.name, "group": workload.group, "entries": entries})
            print(report.progress(rows[-1]), file=sys.stderr, flush=True)
    return report.results_of(options, versions, rows)


def parse_options() -> argparse.Namespace:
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
    options = read_options(parser)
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
    with tempfile.TemporaryDirectory() as scratch:
        results = race(options, Path(scratch))
    return report.write(results, options.output / "comparison")


if __name__ == "__main__":
    sys.exit(main())
