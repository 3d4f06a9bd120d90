"""Quantised tensors and GGUF files, judged by the gguf package."""

import ctypes
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import frit
import gguf
import numpy as np
import pytest
from frit.nn import functional as F
from gguf import GGMLQuantizationType as Type

pytestmark = pytest.mark.usefixtures("interpreted")

# Where each type's block has its f16 scales.
SCALES = {
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q8_0": [0],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
}
ROWS, COLUMNS = 83, 512


def write(path, tensors, describe=lambda writer: None):
    writer = gguf.GGUFWriter(path, "test")
    describe(writer)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def random_blocks(name, shape, seed=0):
    """Any bytes, but for scales of a usual size."""
    random = np.random.default_rng(seed)
    width, size = gguf.GGML_QUANT_SIZES[Type[name]]
    blocks = random.integers(0, 256, (int(np.prod(shape)) // width, size), np.uint8)
    for at in SCALES[name]:
        scales = random.normal(0, 0.01, (len(blocks), 1)).astype(np.float16)
        blocks[:, at : at + 2] = scales.view(np.uint8)
    return blocks.reshape(*shape[:-1], -1)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """For each type, a tensor and its values."""
    tensors = {name: (random_blocks(name, (ROWS, COLUMNS)), Type[name]) for name in SCALES}
    loaded = frit.load(write(tmp_path_factory.mktemp("gguf") / "all.gguf", tensors))
    return {name: (loaded[name], gguf.dequantize(*tensors[name])) for name in SCALES}


def normal(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def assert_same_bits(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy().view(np.int32), expected.view(np.int32))


def assert_close(tensor, expected):
    assert tuple(tensor.shape) == expected.shape
    assert np.abs(tensor.detach().numpy() - expected).max() <= 3e-6 * np.abs(expected).max()


@pytest.mark.parametrize("name", SCALES)
def test_values_are_exactly_the_gguf_packages(weights, name):
    w, values = weights[name]
    assert w.dtype is frit.float32 and frit.quantization(w) == name.lower()
    assert_same_bits(w, values)


@pytest.mark.parametrize("name", SCALES)
@pytest.mark.parametrize("rows", [1, 2, 9])
def test_products_use_those_values(weights, name, rows):
    w, values = weights[name]
    x = normal(rows, COLUMNS)
    assert_close(F.linear(frit.tensor(x), w), x.astype(np.float64) @ values.T)


def rounded(x):
    blocks = x.reshape(*x.shape[:-1], -1, 32)
    scales = np.abs(blocks).max(-1, keepdims=True) * np.float32(1 / 127)
    return (np.round(blocks * (1 / scales)) * scales).reshape(x.shape)


@pytest.mark.parametrize("name", SCALES)
def test_rounded_activations_are_multiplied_as_bytes(weights, name):
    w, values = weights[name]
    for x in normal(1, COLUMNS), normal(2, 27, COLUMNS):
        y = F.linear(frit.quantize_activations(frit.tensor(x)), w)
        assert_close(y, rounded(x).astype(np.float64) @ values.T)


def test_rounded_activations_have_the_derivative_of_the_input():
    x = frit.tensor(normal(2, 64)).requires_grad_()
    y = frit.quantize_activations(x)
    assert_same_bits(y.detach() + 0, rounded(normal(2, 64)) + 0)
    y.square().sum().backward()
    assert frit.equal(x.grad, 2 * y)


@pytest.mark.parametrize("rounding", [lambda x: x, frit.quantize_activations])
def test_one_function_serves_any_number_of_rows(weights, rounding):
    (gate, gate_values), (up, up_values) = weights["Q4_K"], weights["Q8_0"]
    layer = frit.compile(
        lambda x: F.linear(rounding(x), gate).relu() * F.linear(rounding(x), up),
        dynamic_shapes=[{0: frit.Dim("rows", max=300)}],
    )
    for rows in 5, 1, 2, 3, 300:
        x = frit.tensor(normal(rows, COLUMNS))
        given = rounding(x).numpy().astype(np.float64)
        assert_close(layer(x), np.maximum(given @ gate_values.T, 0) * (given @ up_values.T))


@pytest.mark.parametrize("dtype", [frit.float16, frit.bfloat16])
def test_half_weights_serve_any_number_of_rows(dtype):
    w = frit.tensor(normal(200, COLUMNS)).to(dtype)
    values = w.float().numpy().astype(np.float64)

    def layer(x):
        return F.linear(x, w.float()).relu()

    any_rows = frit.compile(layer, dynamic_shapes=[{0: frit.Dim("rows", max=100)}])
    for rows in 5, 1, 2, 4, 16, 100:
        x = normal(rows, COLUMNS)
        for function in any_rows, frit.compile(layer):
            assert_close(function(frit.tensor(x)), np.maximum(x @ values.T, 0))


def test_views_and_embeddings_use_those_values(weights):
    w, values = weights["Q4_K"]
    assert_same_bits(F.embedding(frit.tensor([[82, 0], [17, 17]]), w), values[[[82, 0], [17, 17]]])
    assert_same_bits(w.T[5:90:3, 7], values.T[5:90:3, 7])
    x = normal(3, COLUMNS).astype(np.float64)
    for rows, columns in [
        (np.s_[16:48], np.s_[32:]),
        (np.s_[5:], np.s_[3:67]),
        (np.s_[::2], np.s_[:7]),
    ]:
        part = frit.tensor(x[:, columns]).float() @ w[rows, columns].T
        assert_close(part, x[:, columns] @ values[rows, columns].T)


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
def test_quantize_rounds_as_the_gguf_package_does(name):
    x = normal(3, 7, 96)
    x[0, 0, :32] = 0
    x[0, 1, :32] = np.arange(32) - 0.5  # halves, once 127 sets the scale
    x[0, 1, 0] = 127
    x[0, 2, :2] = [-9, 9]
    w = frit.quantize(frit.tensor(x), name.lower())
    assert frit.quantization(w) == name.lower()
    assert_same_bits(w, gguf.dequantize(gguf.quantize(x, Type[name]), Type[name]))


@pytest.mark.parametrize("bits", [3, 4, 8])
@pytest.mark.parametrize("run", [16, 64])
def test_levels_scales_and_zeros_make_a_quantised_tensor(bits, run):
    random = np.random.default_rng(bits)
    levels = random.integers(0, 2**bits, (20, 128), np.uint8)
    scales, zeros = normal(20, 128 // run), random.integers(0, 2**bits, (20, 128 // run), np.uint8)
    w = frit.quantized_from_levels(
        frit.tensor(levels), bits, frit.tensor(scales), frit.tensor(zeros)
    )
    values = (levels.astype(np.float32) - zeros.repeat(run, 1)) * scales.repeat(run, 1)
    assert_same_bits(w, values)
    x = normal(1, 128)
    assert_close(F.linear(frit.tensor(x), w), x.astype(np.float64) @ values.T)


def test_bad_arguments_and_writes_are_refused(weights):
    with pytest.raises(Exception, match='"q8_0" or "q4_0", not "q3"'):
        frit.quantize(frit.ones(2, 32), "q3")
    with pytest.raises(Exception, match=r"multiple of 32.*f32\[2, 33\]"):
        frit.quantize(frit.ones(2, 33), "q8_0")
    w, values = weights["Q8_0"]
    with pytest.raises(Exception, match="quantised tensor cannot be written: clone it"):
        w[0].zero_()
    copy = w.clone().mul_(2)
    assert frit.quantization(copy) is None
    assert_same_bits(copy, 2 * values)
    assert_same_bits(w, values)


def test_an_adapter_on_a_frozen_weight_gets_its_gradient(weights):
    w, values = weights["Q4_0"]

    def gradient(weight):
        x, a = frit.tensor(normal(5, 8)), frit.tensor(normal(8, COLUMNS)).requires_grad_()
        F.linear(x @ a, weight).square().sum().backward()
        return a.grad

    assert_close(gradient(w), gradient(frit.tensor(values)).numpy())


def test_it_works_under_compile_vmap_and_scan(weights):
    w, values = weights["Q5_0"]
    x = normal(4, COLUMNS)
    expected, given = x.astype(np.float64) @ values.T, frit.tensor(x)
    assert_close(frit.compile(lambda x: F.linear(x, w))(given), expected)
    assert_close(frit.compile(F.linear)(given, w), expected)
    assert_close(frit.vmap(lambda row: w @ row)(given), expected)
    assert_close(
        frit.scan(lambda c, row: (c + w @ row, None), frit.zeros(ROWS), given)[0], expected.sum(0)
    )
    plain = frit.tensor(values)
    inside = frit.compile(lambda x: F.linear(x, frit.quantize(plain, "q8_0")))
    assert_close(inside(given), F.linear(given, frit.quantize(plain, "q8_0")).numpy())
    both = frit.vmap(lambda m: frit.quantize(m, "q4_0"))(frit.stack([plain, -plain]))
    assert_same_bits(both[1], frit.quantize(-plain, "q4_0").numpy())


def test_a_weight_stays_packed_however_it_is_used():
    frit.reset_stats()
    before = frit.stats()["live_bytes"]
    w = frit.quantize(frit.randn(1024, 1024), "q4_0")
    w.numpy(), repr(w), w.sum().item()
    x = frit.tensor(normal(1, 1024)).requires_grad_()
    captured = frit.compile(lambda x: F.linear(x, w) + F.embedding(frit.tensor([3]), w))
    frit.reset_stats()
    for _ in range(3):
        frit.realize(w, captured(x.detach()), frit.compile(F.linear)(x.detach(), w))
        F.linear(x, w).square().sum().backward()
        steps = frit.scan(lambda h, _: ((w @ h).tanh(), None), x.detach()[0], None, length=3)
        frit.realize(x.grad, steps[0])
    assert frit.stats()["peak_bytes"] - before < 1024 * 1024


def test_scales_that_have_history_get_their_gradient():
    levels, scales = frit.arange(64).reshape(1, 64) % 16, frit.ones(1, 2).requires_grad_()
    frit.quantized_from_levels(levels, 4, scales).sum().backward()
    assert scales.grad.tolist() == [[-16, -16]]


def every_method(weights):
    """A function with each kind of packed product, and its arguments."""
    narrow, wide = weights["Q5_K"][0], weights["Q8_0"][0]
    whole = frit.tensor((normal(COLUMNS, 80) * 50).clip(-128, 127).astype(np.int8))

    def products(x):
        bytes = (x * 40 + 128).clamp(0, 255).to(frit.uint8)
        rounded = frit.quantize_activations(x)
        scaled = F.linear(rounded, narrow) + F.linear(rounded, wide)
        floats = F.linear(x, narrow) + F.linear(x[0], wide)
        return frit.cat([scaled, floats, (bytes.int() @ whole.int()).float() / 1000], 1)

    return products, frit.tensor(normal(7, COLUMNS))


@pytest.mark.parametrize("target", ["native", "avx2"])
def test_compiled_and_interpreted_products_have_the_same_bits(weights, target):
    products, x = every_method(weights)
    with frit.device("reference"):
        judge, given = every_method({k: (w.to("reference"),) for k, (w, _) in weights.items()})
        expected = judge(given).numpy()
    before = frit.get_cpu_target()
    try:
        frit.set_cpu_target(target)
    except frit.Error:
        pytest.skip(f"this processor lacks {target}")
    try:
        first = frit.compile(products)(x)
        frit.set_compile_policy("always")
        assert_same_bits(frit.compile(products)(x), first.numpy())
    finally:
        frit.set_cpu_target(before)
    assert_close(first, expected)


def test_an_export_holds_the_packed_weight(weights, tmp_path):
    w, values = weights["Q4_0"]
    x, y = normal(1, COLUMNS), np.zeros((1, ROWS), np.float32)
    frit.export(lambda x: F.linear(x, w), frit.tensor(x), name="layer", directory=tmp_path)
    command = ["cc", "-O1", "-shared", "-fPIC", "layer.c", "-o", "layer.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    data = np.fromfile(tmp_path / "layer.weights", np.uint8)
    assert data.nbytes < values.nbytes / 6
    size = re.search(r"LAYER_WORKSPACE_BYTES \D*(\d+)", (tmp_path / "layer.h").read_text())[1]
    arrays = x, data, y, np.empty(int(size), np.uint8)
    assert ctypes.CDLL(tmp_path / "layer.so").layer(*(array.ctypes for array in arrays)) == 0
    assert_close(frit.tensor(y), x.astype(np.float64) @ values.T)


ON_CUDA = """
import sys, frit
host = frit.load(sys.argv[1])["w"]
with frit.device("cuda"):
    loaded = frit.load(sys.argv[1])["w"]
x = frit.randn(20, 256)
for w in loaded, host.cuda():
    assert w.is_cuda and frit.quantization(w) == "q4_k"
    assert frit.allclose((x.cuda() @ w.T).cpu(), x @ host.T, atol=1e-3)
"""


def test_a_weight_loads_onto_a_gpu_and_moves_there(tmp_path):
    build = os.environ.get("FRIT_BUILD_DIR", Path(__file__).parents[2] / "build/release")
    stand_in = Path(build, "libfrit_stand_in.so")
    if not stand_in.exists():
        pytest.skip("the CUDA stand-in has not been built")
    path = write(tmp_path / "a.gguf", {"w": (random_blocks("Q4_K", (24, 256)), Type.Q4_K)})
    libraries = dict.fromkeys(("FRIT_CUDA_DRIVER", "FRIT_NVRTC"), str(stand_in))
    subprocess.run([sys.executable, "-c", ON_CUDA, path], env=os.environ | libraries, check=True)


def test_plain_types_and_metadata_keep_their_kinds(tmp_path):
    def describe(writer):
        writer.add_custom_alignment(64)
        writer.add_int8("small", -3)
        writer.add_uint64("large", 2**64 - 1)
        writer.add_float32("whole", 2.0)
        writer.add_float64("endless", float("inf"))
        writer.add_bool("flag", True)
        writer.add_string("text", "12")
        writer.add_array("tokens", ['"', "é\n", "a\0b"])
        writer.add_array("nested", [[1, 2], [3]])

    x = normal(2, 3, 4)
    plain = {str(d.__name__): (x.astype(d), None) for d in (np.float32, np.float16, np.int16)}
    path = write(
        tmp_path / "a.gguf", {**plain, "bf": (gguf.quantize(x, Type.BF16), Type.BF16)}, describe
    )
    loaded, metadata = frit.load(path), frit.load_metadata(path)
    for name, (array, _) in plain.items():
        np.testing.assert_array_equal(loaded[name].numpy(), array, strict=True)
    assert frit.equal(loaded["bf"], frit.tensor(x).to(frit.bfloat16))
    expected = {
        "endless": float("inf"),
        "flag": True,
        "general.alignment": 64,
        "general.architecture": "test",
        "large": 2**64 - 1,
        "nested": [[1, 2], [3]],
        "small": -3,
        "text": "12",
        "tokens": ['"', "é\n", "a\0b"],
        "whole": 2.0,
    }
    assert repr(metadata) == repr(expected)


def test_another_type_is_an_error_that_names_it(tmp_path):
    path = write(tmp_path / "a.gguf", {"w": (np.zeros((2, 18), np.uint8), Type.IQ4_NL)})
    with pytest.warns(UserWarning, match="IQ4_NL"):
        w = frit.load(path)["w"]
    with pytest.raises(frit.FileError, match='"w" is of type IQ4_NL'):
        w.sum()


def test_a_damaged_file_is_refused(tmp_path):
    tensors = {name: (random_blocks("Q8_0", (16, 32)), Type.Q8_0) for name in "ab"}
    whole = write(tmp_path / "a.gguf", tensors).read_bytes()
    entry = whole.index(struct.pack("<Q", 1) + b"b") + 9

    def with_number(at, number, code="<Q"):
        return whole[:at] + struct.pack(code, number) + whole[at + struct.calcsize(code) :]

    cases = [(whole[:length], "truncated") for length in [*range(4, entry + 40), len(whole) - 1]]
    cases += [
        (with_number(4, 1, "<I"), "version 1"),
        (with_number(4, 3, ">I"), "big-endian"),
        (with_number(8, 2**63), "truncated or damaged"),
        (with_number(entry + 4, 33), "multiples of 32"),
        (with_number(entry + 24, 32), "overlaps"),
        (with_number(entry + 24, 545), "not aligned"),
        (with_number(entry + 24, 2**64 - 32), "truncated"),
    ]
    for data, message in cases:
        (tmp_path / "bad.gguf").write_bytes(data)
        with pytest.raises(frit.FileError, match=message):
            frit.load(tmp_path / "bad.gguf")
