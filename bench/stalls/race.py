"""Times whole programs, compiling included, against PyTorch eager. Imports are left out.

Each program runs in three processes: PyTorch, frit with an empty kernel cache, and frit again.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

from programs import PROGRAMS

FIRST_SIZES, MOST_LATER_COMPILES = 5, 12


def measure(library: str, program: str) -> dict[str, Any]:
    lib = importlib.import_module(library)
    seconds, compiles, results = [], [], []
    for part in PROGRAMS[program](lib):
        start = time.perf_counter()
        results.append(part())
        seconds.append(time.perf_counter() - start)
        compiles.append(lib.stats()["compiles"] if library == "frit" else 0)
    return {"seconds": seconds, "compiles": compiles, "results": results}


def in_process(library: str, program: str, cache: str) -> dict[str, Any]:
    command = [sys.executable, __file__, "--measure", library, program]
    return json.loads(subprocess.check_output(command, env=os.environ | {"FRIT_CACHE_DIR": cache}))


def targets(peer: Any, cold: Any, warm: Any) -> list[tuple[str, float, float]]:
    """What was measured, its value, and the most that it may be."""
    theirs, ours = peer["seconds"], cold["seconds"]
    if len(theirs) <= FIRST_SIZES:  # The same call, again and again.
        return [
            ("first call, s", ours[0], 3 * theirs[0]),
            ("later calls, s", statistics.mean(ours[1:]), statistics.mean(theirs[1:])),
        ]
    later_compiles = cold["compiles"][-1] - cold["compiles"][FIRST_SIZES - 1]
    return [
        ("empty cache, s", sum(ours), 2 * sum(theirs) + 3),
        ("warm cache, s", sum(warm["seconds"]), sum(theirs)),
        (f"compiler runs after {FIRST_SIZES} sizes", later_compiles, MOST_LATER_COMPILES),
    ]


def race(program: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        peer, cold, warm = (in_process(name, program, cache) for name in ("torch", "frit", "frit"))
    if cold["results"] != warm["results"]:
        sys.exit(f"{program}: the results depend on the cache")
    for ours, theirs in zip(cold["results"], peer["results"], strict=True):
        if not math.isclose(ours, theirs, rel_tol=1e-2, abs_tol=1e-4):
            sys.exit(f"{program}: frit gives {ours}, and PyTorch {theirs}")
    for what, value, most in targets(peer, cold, warm):
        verdict = "met" if value <= most else "MISSED"
        print(f"{program:12} {what:28} {value:8.3g}  at most {most:<8.3g} {verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(PROGRAMS)}; all by default")
    parser.add_argument("--measure", metavar="LIBRARY", help="run in this process, and print JSON")
    options = parser.parse_args()
    for program in options.programs or PROGRAMS:
        if options.measure:
            print(json.dumps(measure(options.measure, program)))
        else:
            race(program)


if __name__ == "__main__":
    main()
