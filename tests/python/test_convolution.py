"""What the layout pass and slabs promise. real_sizes/random_networks.py judges their values."""

import ctypes
import re
import subprocess

import frit
import frit.nn.functional as F
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def settings():
    before = frit.get_compile_policy(), frit.get_num_threads(), frit.get_cpu_target()
    frit.set_compile_policy("never")
    yield
    frit.set_compile_policy(before[0])
    frit.set_num_threads(before[1])
    frit.set_cpu_target(before[2])


def drawn(*shapes):
    numbers = np.random.default_rng(0)
    arrays = [numbers.standard_normal(s) / np.prod(s[1:]) ** 0.5 for s in shapes]
    tensors = [frit.tensor(a.astype(np.float32)) for a in arrays]
    frit.realize(tensors)
    return tensors


def small_network():
    """Has a strided, a Winograd, a depthwise and a pointwise convolution, and a pool."""
    a, b, c, d = drawn((40, 3, 5, 5), (48, 40, 3, 3), (48, 1, 3, 3), (20, 48, 1, 1))

    def network(x):
        x = F.max_pool2d(F.relu(F.conv2d(x, a, None, 2, 2)), 3, 1, 1)
        x = F.relu(F.conv2d(x, b, None, 1, 1))
        return F.conv2d(F.relu(F.conv2d(x, c, None, 1, 1, 1, 48)), d)

    return network


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


def workspace_of(function, *inputs):
    return int(re.search(r"with (\d+) bytes", frit.explain_function(function, *inputs))[1])


def operations_of(function, *inputs):
    return sum(map(int, re.findall(r"does (\d+) op", frit.explain_function(function, *inputs))))


def test_an_inverted_residual_never_stores_its_wide_arrays():
    x, *weights = drawn(
        (1, 3, 112, 112), (16, 3, 3, 3), (96, 16, 1, 1), (96, 1, 3, 3), (16, 96, 1, 1)
    )

    def block(x):
        x = F.conv2d(x, weights[0], None, 1, 1)
        wide = F.conv2d(F.relu(F.conv2d(x, weights[1])), weights[2], None, 1, 1, 1, 96)
        return x + F.conv2d(F.relu(wide), weights[3])

    assert workspace_of(block, x) < 96 * 112 * 112 * 4 / 2


def test_a_window_of_three_by_three_takes_half_the_operations():
    x, w = drawn((1, 128, 28, 28), (128, 128, 3, 3))
    direct = 2 * 28 * 28 * w.numel()
    assert direct / 2.25 < operations_of(lambda x: F.conv2d(x, w, None, 1, 1), x) < direct / 2


def test_a_strided_gradient_neither_stores_columns_nor_multiplies_gaps():
    x, w, seed = drawn((2, 32, 56, 56), (64, 32, 5, 5), (2, 64, 28, 28))

    def gradient(x, seed):
        return frit.func.vjp(lambda x: F.conv2d(x, w, None, 2, 2), x)[1](seed)

    assert workspace_of(gradient, x, seed) < 2 * x.numel() * 4
    assert operations_of(gradient, x, seed) < 1.1 * 2 * seed.numel() * 32 * 25


@pytest.mark.parametrize("size", [3, 5])
def test_a_nan_reaches_only_the_windows_that_hold_it(size):
    (w,) = drawn((64, 64, size, size))
    convolve = frit.compile(lambda x: F.conv2d(x, w, None, 1, size // 2))
    for row, column in (0, 0), (5, 6), (6, 5), (12, 12):
        x = np.ones((1, 64, 13, 13), np.float32)
        x[0, 7, row, column] = np.nan
        rows, columns = np.indices((13, 13))
        reached = np.maximum(abs(rows - row), abs(columns - column)) <= size // 2
        assert (np.isnan(convolve(frit.tensor(x)).numpy()) == reached).all()


def test_bits_depend_on_neither_threads_nor_compiling():
    network, (x,) = small_network(), drawn((3, 3, 61, 45))
    results = []
    for threads, policy in (1, "never"), (7, "never"), (32, "never"), (2, "always"):
        frit.set_num_threads(threads)
        frit.set_compile_policy(policy)
        results.append(frit.compile(lambda x: network(x))(x).numpy())
    for each in results[1:]:
        np.testing.assert_array_equal(each, results[0])


def test_one_trace_serves_every_size_of_image():
    network = small_network()
    dims = {0: frit.Dim("n", max=5), 2: frit.Dim("h", max=70), 3: frit.Dim("w", max=90)}
    compiled = frit.compile(network, dynamic_shapes=(dims,))
    for shape in (2, 3, 30, 33), (5, 3, 70, 90), (1, 3, 1, 1), (1, 3, 69, 4), (3, 3, 8, 89):
        (x,) = drawn(shape)
        assert_close(compiled(x).numpy(), network(x).numpy())


def test_an_export_reads_nothing_past_its_sizes(tmp_path):
    network = small_network()
    shapes = ({0: frit.Dim("n", max=4), 2: frit.Dim("h", max=40)},)
    example = drawn((2, 3, 20, 30))
    target = frit.get_cpu_target()
    frit.export(
        network, tuple(example), name="f", directory=tmp_path, dynamic_shapes=shapes, target=target
    )
    build = ["cc", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "f.c", "-o", "f.so"]
    subprocess.run(build, cwd=tmp_path, check=True)
    room = int(re.search(r"#define F_WORKSPACE_BYTES (\d+)", (tmp_path / "f.h").read_text())[1])
    entry, weights = ctypes.CDLL(tmp_path / "f.so").f, np.fromfile(tmp_path / "f.weights", np.uint8)
    for batch, height in (1, 1), (4, 40), (3, 17):
        (x,) = drawn((batch, 3, height, 30))
        expected = network(x).numpy()
        actual, nans = np.empty_like(expected), np.full(room, 0xFF, np.uint8)
        sizes = map(ctypes.c_int64, (batch, height))
        assert entry(*sizes, x.numpy().ctypes, weights.ctypes, actual.ctypes, nans.ctypes) == 0
        assert_close(actual, expected)


def test_gradients_for_each_example_match_those_taken_alone():
    images, w, v = drawn((3, 1, 24, 20, 20), (32, 24, 3, 3), (16, 32, 3, 3))

    def loss(w, x):
        return F.conv2d(F.silu(F.conv2d(x, w, None, 2, 1)), v).square().sum()

    each = frit.vmap(frit.func.grad(loss), in_dims=(None, 0))(w, images).numpy()
    for i in range(3):
        assert_close(each[i], frit.func.grad(loss)(w, images[i]).numpy())
