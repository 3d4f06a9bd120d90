"""IPOPT swings the pendulum up through an exported network."""

import re
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "examples/mpc/mpc.py"


def test_the_pendulum_ends_upright():
    printed = subprocess.check_output([sys.executable, PROGRAM], text=True)
    assert float(re.findall(r"ends ([\d.]+) radians", printed)[0]) < 0.1
