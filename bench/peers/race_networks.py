"""Races frit against ONNX Runtime, OpenVINO, PyTorch and torch.compile on whole networks."""

import argparse
import fnmatch
import sys
import tempfile
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import Any

import report
from engines import ENGINES, READ_ONNX
from networks import CONTENDERS, NETWORKS, Network
from turns import STEADY, ContenderError, Process, read_options, take_turns

# In f32 a few activations land on the other side of a kink, which every gradient below them shows.
ALLOWED_ERROR, ALLOWED_IN_GRADIENT = 1e-4, 1e-2
HELD_TO_AVX2 = {
    "FRIT_CPU_TARGET": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def engine_process(engine: str, caches: Path, settings: dict[str, str]) -> closing[Process]:
    return closing(Process("engines.py", engine, caches, settings))


def folder_of(network: Network, engines: list[str], files: Path) -> str:
    folder = files / network.name
    folder.mkdir(parents=True, exist_ok=True)
    with_onnx = not network.published and not READ_ONNX.isdisjoint(engines)
    if not all((folder / name).exists() for name in ["reference.npy", *["model.onnx"] * with_onnx]):
        with engine_process("torch" if network.module else "onnxruntime", files, {}) as judge:
            if network.module:
                judge.ask("write_files", network.name, str(folder), with_onnx)
            else:
                judge.ask("write_reference", network.name, str(folder))
    return str(folder)


def prepare(process: Process, network: Network, folder: str) -> dict[str, Any]:
    try:
        entry: dict[str, Any] = process.ask("prepare", network.name, folder)
    except ContenderError as error:
        return {"failure": str(error)}
    allowed = ALLOWED_IN_GRADIENT if network.trains else ALLOWED_ERROR
    if not entry["error"] <= allowed:
        return {"failure": f"off by {entry['error']:.2g}, where {allowed:g} is allowed"}
    return entry


def fresh_starts(engine: str, network: Network, folder: str, caches: Path) -> dict[str, Any]:
    """The first call of two processes in a row, with default settings, and the second's memory."""
    with engine_process(engine, caches, {}) as process:
        entry = prepare(process, network, folder)
    if "failure" not in entry:
        with engine_process(engine, caches, {}) as process:
            entry["warm_call"] = prepare(process, network, folder).get("first_call")
            entry["megabytes"] = process.ask("peak_megabytes")
    return entry


def race(network: Network, options: argparse.Namespace, versions: dict[str, str]) -> report.Row:
    engines = options.contenders or CONTENDERS[network.group]
    if options.avx2:  # ONNX Runtime has no setting for it.
        engines = [engine for engine in engines if engine != "onnxruntime"]
    folder = folder_of(network, engines, options.files)
    settings = STEADY | (HELD_TO_AVX2 if options.avx2 else {})
    entries, processes = {}, {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for engine in engines:
            caches = options.caches or scratch / engine
            starts = fresh_starts(engine, network, folder, caches) if options.starts else {}
            process = stack.enter_context(engine_process(engine, caches, settings))
            versions[engine] = process.ask("version")
            entries[engine] = prepare(process, network, folder) | starts
            if "failure" not in entries[engine]:
                processes[engine] = process
        for engine, median in take_turns(processes, options.rounds, 0.2).items():
            entries[engine]["median"] = median
    row = {"name": network.name, "group": network.group, "entries": entries}
    print(report.progress(row), file=sys.stderr, flush=True)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/compare networks", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["inference"], help="networks or groups, with wildcards")
    add("--contenders", nargs="+", choices=ENGINES, help="the first, against the best of the rest")
    add("--starts", action="store_true", help="also time first calls, and measure peak memory")
    add("--avx2", action="store_true", help="hold every engine to AVX2")
    add("--files", type=Path, default=Path("build/networks"), help="where the networks are kept")
    options = read_options(parser)
    chosen = [
        network
        for network in NETWORKS
        if any(fnmatch.filter([network.name, network.group], each) for each in options.patterns)
    ]
    if not chosen:
        parser.error("no such network; choose from " + ", ".join(each.name for each in NETWORKS))
    failed = False
    for group, members in groupby(chosen, lambda network: network.group):
        versions: dict[str, str] = {}
        rows = [race(network, options, versions) for network in members]
        failed |= report.write(report.results_of(options, versions, rows), options.output / group)
    return failed


if __name__ == "__main__":
    sys.exit(main())
