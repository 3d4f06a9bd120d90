"""An export runs on a Cortex-M4 with no operating system, in little memory."""

import re
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "examples/cortex_m/run.py"


def test_the_board_gets_the_librarys_results():
    run = subprocess.run([sys.executable, PROGRAM], capture_output=True, text=True)
    printed = run.stdout + run.stderr
    assert run.returncode == 0 and "the results are the library's" in printed, printed
    sizes = {name: int(size) for name, size in re.findall(r"(\w+): (\d+) bytes", printed)}
    assert sizes["globals"] == 0 and 0 < sizes["stack"] < 4096 and sizes["code"] < 48 * 1024
