"""The frit command, run as its users run it."""

import os
import subprocess
from pathlib import Path

import casadi
import numpy as np
import onnx
import pytest

COMMAND = Path(os.environ.get("FRIT_BUILD_DIR", "build/release"), "frit").resolve()
W = np.random.default_rng(0).standard_normal((64, 16), dtype=np.float32) / 8
X = np.random.default_rng(1).standard_normal((3, 64), dtype=np.float32)
Y = np.tanh(X @ W)


def save_model(path, signature, body, **weights):
    header = '<ir_version: 9, opset_import: ["": 18, "other": 1]>'
    model = onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    onnx.save(model, path)
    return model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signature = "(float[batch, 64] x) => (float[batch, 16] y, float total)"
    body = "z = MatMul(x, w) y = Tanh(z) total = ReduceSum<keepdims=0>(y)"
    save_model("net.onnx", signature, body, w=W)
    np.save("x.npy", X)


def run(line, status=0, program=COMMAND):
    words = line.split() if isinstance(line, str) else line
    done = subprocess.run([program, *words], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status and done.stderr else done.stdout


def build(name):
    run(f"-O1 -Wall -Wextra -Werror out/{name}_main.c out/{name}.c -lm -o {name}", program="cc")
    return lambda line="", status=0: run(f"-d out {line}", status, f"./{name}")


@pytest.mark.parametrize("given", ["x=x.npy", "x.npy", "all.npz", "x=all.npz", "x=wide.npy"])
def test_run_takes_an_input_in_each_way(given):
    np.savez("all.npz", x=X, other=X * 2)
    np.save("wide.npy", np.asfortranarray(X.astype(">f8")))
    assert "y  f32[3, 16]" in run(f"run net.onnx {given} -o result.npz")
    np.testing.assert_allclose(np.load("result.npz")["y"], Y, atol=1e-5)


def test_run_prints_what_it_does_not_save():
    assert f"{Y.sum():.2f}"[:-1] in run("run net.onnx x.npy").partition("total")[2]


@pytest.mark.parametrize(
    "line, status, words",
    [
        ("", 2, "usage"),
        ("walk net.onnx", 2, 'no command "walk"'),
        ("run", 2, "no model"),
        ("run net.onnx --dim batch=2", 2, "--help"),
        ("run net.onnx", 2, "x  f32[batch, 64]"),
        ("run net.onnx image=x.npy", 2, "names no input"),
        ("run net.onnx x.npy x=x.npy", 2, "given twice"),
        ("run net.onnx x.npy x.npy", 2, "no input is left"),
        ("run net.onnx x.npy -o y.npy", 2, "use .npz"),
        ("run net.onnx x=none.npy", 1, "none.npy"),
        ("run net.onnx x=whole.npy", 1, "holds i64[3, 64]"),
        ("run net.onnx x=short.npy", 1, "64"),
        ("run x.npy x.npy", 1, "x.npy"),
        ("bench net.onnx --dim rows=2", 2, 'size called "rows"'),
        ("bench net.onnx --dim batch=1:2", 2, "whole number"),
        ("export net.onnx", 2, "--dim batch="),
        ("export net.onnx --dim batch=9:2", 2, "wrong way round"),
        ("export net.onnx x.npy --dim batch=4:8", 2, "batch = 3"),
        ("export net.onnx x.npy --max-size 4294967296", 2, "--max-size"),
        ("export net.onnx x.npy --gradient z", 2, 'called "z"'),
        ("export net.onnx x.npy --quantize q9", 1, "q9"),
        ("export net.onnx x.npy --name for", 1, '"for"'),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(line, status, words):
    np.save("whole.npy", X.astype(np.int64))
    np.save("short.npy", X[:, 1:])
    before = set(os.listdir())
    assert words in run(line, status)
    assert set(os.listdir()) == before


def test_every_missing_operator_is_listed():
    save_model("odd.onnx", "(float[1] x) => (float[1] y)", "z = other.Up(x) y = other.Down(z)")
    message = run("inspect odd.onnx", 1)
    assert "other.Up" in message and "other.Down" in message


def test_help_lists_only_the_options_of_its_command():
    assert "--jacobian" in run("export --help") and "--jacobian" not in run("run --help")


def test_inspect_describes_the_model_and_the_memory_of_a_call():
    text = " ".join(run("inspect net.onnx --dim batch=5").split())
    for part in ["x f32[batch, 64]", "Tanh 1", "4.1 kB, for 1024 elements", "bytes of workspace"]:
        assert part in text
    assert text.endswith("x f32[5, 64]")


def test_a_size_with_no_bound_asks_for_the_commands_own_option():
    ends = {"zero": np.array(0), "one": np.array(1)}
    save_model("count.onnx", "(int64 n) => (int64[m] y)", "y = Range(zero, n, one)", **ends)
    for text in run("inspect count.onnx"), run("export count.onnx", 1):
        assert "needs --max-size" in text and "frit_" not in text
    assert "bytes of workspace" in run("inspect count.onnx --max-size 9")


def test_bench_times_both_ways_and_saves_the_profile():
    rows = [line.split() for line in run("bench net.onnx --seconds .01 --trace t.json").split("\n")]
    kernels = {row[0]: int(row[4]) for row in rows if row[:1] in (["fused"], ["eager"])}
    assert 0 < kernels["fused"] < kernels["eager"]
    assert "tanh" in Path("t.json").read_text()


def test_an_export_checks_itself_and_serves_every_size_up_to_its_bound():
    run("export net.onnx --dim batch=1:32 --gradient x,w --main -o out")
    net = build("net")
    assert "passed" in net()
    np.save("w.npy", W)
    np.save("seed.npy", Y)
    net("x.npy w.npy seed.npy y.npy total.npy dx.npy dw.npy")
    slope = Y * (1 - Y * Y)
    for name, expected in {"y": Y, "total": Y.sum(), "dx": slope @ W.T, "dw": X.T @ slope}.items():
        np.testing.assert_allclose(np.load(f"{name}.npy"), expected, atol=1e-5)
    np.save("many.npy", np.zeros((33, 64), np.float32))
    np.save("wide.npy", X.astype(np.float64))
    for wrong, words in {"many": "from 1 to 32", "wide": "'<f4'", "y": "shape"}.items():
        assert words in net(f"{wrong}.npy w.npy seed.npy a.npy b.npy c.npy d.npy", 1)
    stored = bytearray(Path("out/net.check").read_bytes())
    stored[-4:] = np.float32(1e3).tobytes()
    Path("out/net.check").write_bytes(stored)
    assert "FAILED" in net(status=1)


def test_an_export_for_casadi_loads_and_has_its_jacobian():
    run("export net.onnx --dim batch=3 --casadi --target baseline -o out")
    run("-shared -fPIC out/net.c -o net.so -lm", program="cc")
    net, x = casadi.external("net", "./net.so"), casadi.MX.sym("x", 3, 64)
    slope = casadi.Function("slope", [x], [casadi.gradient(net(x)[1], x)])
    np.testing.assert_allclose(net(x=X.astype(float))["y"], Y, atol=1e-5)
    np.testing.assert_allclose(slope(X.astype(float)), (1 - Y * Y) @ W.T, atol=1e-5)


def test_a_quantised_export_reports_its_error():
    report = run("export net.onnx x.npy --quantize q8_0 --jacobian x --of total --main -o out")
    build("net")("x.npy y.npy total.npy dx.npy")
    error = np.linalg.norm(np.load("y.npy") - Y) / np.linalg.norm(Y)
    assert 1e-4 < error < 2e-2
    assert float(report.partition("  y ")[2].split()[0]) == pytest.approx(error, rel=0.1)
    np.testing.assert_allclose(np.load("dx.npy"), (1 - Y * Y) @ W.T, atol=2e-2)


def test_names_stay_text():
    model = save_model("1 b.onnx", "(float[n] x) => (float[n] y)", "y = Neg(x)")
    name, size = 'a="\x1b[2J*/\\', '"%n\n'
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = size
    onnx.save(model, "1 b.onnx")
    np.save("x.npy", X[0])
    assert "\x1b" not in run(["inspect", "1 b.onnx"])
    run(["export", "1 b.onnx", f"{name}=x.npy", "--dim", f"{size}=1:99", "--main", "-o", "out"])
    assert "passed" in build("model_1_b")()


def test_python_exports_a_main_program_that_repeats_its_random_draws():
    import frit

    def noisy(x, *, index):
        return (x + frit.rand_like(x))[:, ::2].half(), index * 2

    examples = {"x": frit.tensor(X), "index": frit.tensor(7)}
    shapes = {"x": {1: frit.Dim("n", max=70)}}
    frit.export(noisy, examples, directory="out", dynamic_shapes=shapes, main=True)
    assert "passed" in build("noisy")()
