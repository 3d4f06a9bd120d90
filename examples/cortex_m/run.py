#!/usr/bin/env python3
"""Exports a controller, builds it for a Cortex-M4 with no operating system, and runs it in QEMU.

The board's program compares its results with the library's. It needs arm-none-eabi-gcc and
qemu-system-arm, and no C library.
"""

import subprocess
import tempfile
from pathlib import Path

import frit

HERE = Path(__file__).resolve().parent
PROCESSOR = "-mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard"
COMPILER = f"arm-none-eabi-gcc {PROCESSOR} -O2 -ffreestanding -Wall -Wextra -Werror".split()
EMULATOR = "qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel board.elf".split()


def export(folder: Path) -> None:
    frit.manual_seed(0)
    layers = [frit.randn(rows, width) / width**0.5 for rows, width in ((64, 8), (64, 64), (4, 64))]

    def policy(state: frit.Tensor) -> frit.Tensor:
        return layers[2] @ (layers[1] @ (layers[0] @ state).tanh()).tanh()

    def control(state: frit.Tensor) -> dict[str, frit.Tensor]:
        return {"action": policy(state), "gain": frit.func.jacrev(policy)(state)}

    state = frit.randn(8)
    frit.export(control, state, directory=folder, target="baseline", threads=1)
    with (folder / "expected.h").open("w") as header:
        for name, tensor in {"state": state, **control(state)}.items():
            numbers = ", ".join(map(str, tensor.flatten().tolist()))
            print(f"static const float known_{name}[] = {{{numbers}}};", file=header)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export(folder)
        subprocess.run([*COMPILER, "-c", "control.c"], cwd=folder, check=True)
        program = [f"{HERE}/main.c", f"{HERE}/board.c", "control.o", "-I.", "-o", "board.elf"]
        bare = ["-nostdlib", "-T", f"{HERE}/board.ld", "-lgcc"]
        subprocess.run([*COMPILER, *program, *bare], cwd=folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", "control.o"], cwd=folder, text=True)
        code, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
        print(f"code: {code} bytes\nglobals: {data + zeroed} bytes", flush=True)
        subprocess.run(EMULATOR, cwd=folder, check=True, stdin=subprocess.DEVNULL, timeout=120)


if __name__ == "__main__":
    main()
