"""Races frit's torch.compile back end against Inductor and eager mode, on PyTorch's modules.

Each contender has a fresh process for each model. A training step is the forward and the backward
pass, since the optimiser would be the same for all.
"""

import argparse
import fnmatch
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import report
from modules import MODELS
from turns import STEADY, ContenderError, Process, read_options, take_turns

CONTENDERS = ["frit", "inductor", "eager"]
GROUPS = "modules_inference", "modules_training"
ALLOWED_ERROR = 1e-3  # As a part of the largest result.


def prepare(process: Process, name: str, group: str) -> dict[str, Any]:
    try:
        entry: dict[str, Any] = process.ask("prepare", name, group == GROUPS[1])
    except ContenderError as error:
        return {"failure": str(error)}
    if not entry.get("error", 0) <= ALLOWED_ERROR:
        return {"failure": f"off by {entry['error']:.2g}, where {ALLOWED_ERROR:g} is allowed"}
    return entry


def race(
    name: str, group: str, options: argparse.Namespace, versions: dict[str, str]
) -> report.Row:
    # Inductor's first call gets every processor, as frit's does. Its idle compilers do not spin.
    settings = STEADY | {"TORCHINDUCTOR_COMPILE_THREADS": str(len(os.sched_getaffinity(0)))}
    entries, processes = {}, {}
    with ExitStack() as stack:
        caches = options.caches or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for contender in options.contenders:
            process = Process("module_worker.py", contender, caches, settings)
            versions[contender] = stack.enter_context(closing(process)).ask("version")
            entries[contender] = prepare(process, name, group)
            if "failure" not in entries[contender]:
                processes[contender] = process
        for contender, median in take_turns(processes, options.rounds, 0.2).items():
            entries[contender]["median"] = median
    row = {"name": name, "group": group, "entries": entries}
    print(report.progress(row), file=sys.stderr, flush=True)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/compare modules", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="models, with wildcards")
    add("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    add("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    options = read_options(parser)
    names = [name for name in MODELS if any(fnmatch.fnmatch(name, p) for p in options.patterns)]
    if not names:
        parser.error("no such model; choose from " + ", ".join(MODELS))
    failed = False
    for group in options.groups:
        versions: dict[str, str] = {}
        rows = [race(name, group, options, versions) for name in names]
        failed |= report.write(report.results_of(options, versions, rows), options.output / group)
    return failed


if __name__ == "__main__":
    sys.exit(main())
