"""The interpreter and the compiler in a whole process, and what users are shown of them."""

import json
import os
import subprocess
import sys

import frit
import pytest

HOT_LOOP = """
import json, sys, frit
x = frit.linspace(0, 1, 1 << 16)
frit.realize(x)
while not eval(sys.argv[1], frit.stats()):
    y = x
    for _ in range(12):
        y = y * y - y.abs()
    frit.realize(y)
print(json.dumps(frit.stats()))
"""

# On one processor, so that the compiler is waited for and the loop cannot end first.
LONG_LOOP = """
import json, os, frit
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
def step(state, _):
    return (state @ state).tanh() + frit.eye(24), None
def settled(passes):
    return frit.scan(step, frit.eye(24) / 2, frit.zeros(passes))[0].tolist()
soon = settled(200)
frit.reset_stats()
assert settled(100_000) == soon
print(json.dumps(frit.stats()))
"""


def run(tmp_path, program, until="", **settings):
    (tmp_path / "temporary").mkdir(exist_ok=True)
    usual = {"FRIT_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "temporary")}
    environment = os.environ | {"FRIT_COMPILE": "", "FRIT_DEVICE": "cpu"} | usual | settings
    command = [sys.executable, "-c", program, until]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_exit_waits_for_the_compiler_and_a_machine_without_one_uses_its_work(tmp_path):
    first, _ = run(tmp_path, HOT_LOOP, "compiles")
    assert first["kernels_interpreted"] > 1
    assert not list((tmp_path / "temporary").iterdir())
    second, said = run(tmp_path, HOT_LOOP, "kernels >= 50", PATH="")
    assert second["disk_hits"] >= 1
    assert second["kernels_interpreted"] <= 1  # The kernel of linspace, which ran once.
    assert said.count("cannot find the C compiler") == second["kernels_interpreted"]


def test_a_long_loop_of_a_plan_is_compiled_on_the_way(tmp_path):
    stats, _ = run(tmp_path, LONG_LOOP)
    assert stats["plans"] == 1
    assert 1000 < stats["kernels_interpreted"] < stats["kernels"] - 1000


@pytest.fixture
def interpreted(tmp_path):
    """Not "adaptive", which might compile what other tests of this process have interpreted."""
    frit.set_compile_policy("never")
    frit.set_cache_dir(tmp_path)
    with frit.device("cpu"):
        yield
    frit.set_cache_dir(None)
    frit.set_compile_policy(None)


def test_stats_and_the_profile_say_what_was_traced_and_why(interpreted):
    def double(x):
        return x + x

    compiled, inputs = frit.compile(double), [frit.tensor([1.0] * n) for n in (3, 3, 5)]
    frit.reset_stats()
    with frit.profile() as profile:
        for x in inputs:
            assert compiled(x).tolist() == [2.0] * len(x)
    stats, table = frit.stats(), profile.table()
    assert (stats["traces"], stats["retraces"]) == (2, 1)
    assert stats["kernels_interpreted"] == 3
    assert stats["trace_ns"] > stats["plan_ns"] > 0
    assert "double: it was the first call\n" in table
    assert "changed\n" in table
    assert "add (interpreted)\n" in table
    frit.reset_stats()
    assert frit.stats()["traces"] == 0
