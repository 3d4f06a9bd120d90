#!/usr/bin/env python3
"""Times the exported arm beside CasADi's generated C for the same function.

    examples/arm/compare.py build/release/arm_generator

Both are built by one compiler with the same flags, for this processor. It needs the casadi package.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import casadi

# Offset, length and twist, as in export.c. The program checks that the two arms agree.
JOINTS = [
    (0.34, 0, -1),
    (0, 0, 1),
    (0.32, 0.08, 1),
    (0, -0.08, -1),
    (0.38, 0, 1),
    (0, 0.09, 1),
    (0.11, 0, 0),
]


def tool_pose(angles: Any) -> Any:
    x, y, z = casadi.horzsplit(casadi.SX.eye(3))
    origin = casadi.SX.zeros(3)
    for i, (offset, length, twist) in enumerate(JOINTS):
        cosine, sine = casadi.cos(angles[i]), casadi.sin(angles[i])
        x, y = x * cosine + y * sine, y * cosine - x * sine
        origin += offset * z + length * x
        if twist:
            y, z = twist * z, -twist * y
    return casadi.vertcat(origin, z)


def generate_peer(folder: str) -> None:
    angles = casadi.SX.sym("angles", len(JOINTS))
    pose = tool_pose(angles)
    row_major = casadi.densify(casadi.jacobian(pose, angles)).T
    generator = casadi.CodeGenerator("peer.c")
    generator.add(casadi.Function("peer", [angles], [pose, row_major], {"cse": True}))
    generator.generate(folder + "/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("generator", type=Path, help="the program arm_generator")
    generator = parser.parse_args().generator.resolve()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([generator, folder, "native"], check=True)
        generate_peer(folder)
        sources = [str(Path(__file__).resolve().with_name("main.c")), "arm.c", "peer.c"]
        flags = ["-O3", "-march=native", "-DWITH_CASADI", "-I.", "-lm", "-o", "arm"]
        subprocess.run([os.environ.get("CC", "cc"), *sources, *flags], cwd=folder, check=True)
        subprocess.run(["./arm"], cwd=folder, check=True)


if __name__ == "__main__":
    main()
