"""Attention stores no scores, forwards or backwards, in any of the forms that models have."""

import os
import re
import subprocess
import sys
from pathlib import Path

import attention_forms as forms
import frit
import numpy as np
import pytest
from test_cuda import STAND_IN

NAMES = [form.__name__ for form in forms.FORMS]
MASKED = "causal grouped llama bert filled window stored_mask stored_bias guarded safe_softmax"


def with_gradients(name, length, dtype=frit.float32):
    frit.manual_seed(0)
    np.random.seed(0)
    inputs, attend = getattr(forms, name)(length)
    inputs = [x.to(dtype) for x in inputs]
    frit.realize(*inputs)
    y, pull_back = frit.func.vjp(attend, *inputs)
    return y, frit.cat([g.flatten() for g in pull_back(y.detach().cos())])


def workspace(thing):
    return max(map(int, re.findall(r"with (\d+) bytes of workspace", frit.explain(thing))))


def assert_close(ours, theirs, tolerance=2e-5):
    for a, b in zip(ours, theirs, strict=True):
        a, b = (t.detach().cpu().double().numpy() for t in (a, b))
        np.testing.assert_allclose(a, b, atol=tolerance * np.nanmax(np.abs(b)), rtol=0)


def check_values(*names, length=110, dtype=frit.float32, tolerance=2e-5):
    for name in names:
        print(name)
        ours = with_gradients(name, length, dtype)
        frit.realize(*ours)
        with frit.device("reference"):
            assert_close(ours, with_gradients(name, length, dtype), tolerance)


def check_growth(*names):
    for name in names:
        short, long = (with_gradients(name, length) for length in (1000, 2000))
        for a, b in zip(short, long, strict=True):
            assert workspace(b) <= 2.1 * workspace(a), name


def check_other_dtypes():
    check_values("causal", "bert", dtype=frit.float64, tolerance=1e-13)
    check_values("causal", "repeated", dtype=frit.bfloat16, tolerance=3e-2)


def check_scores_that_are_asked_for():
    """They may take the memory of the bias, which a GPU reads again in each pass."""

    def results():
        np.random.seed(0)
        q, k, v = forms.qkv(70, batch=1)
        s = forms.scores(q, k) + forms.noise(1, 3, 70, 70).cumsum(-1)
        weights = s.sigmoid()
        return s, weights / (weights * (s - s.mean(-1, keepdim=True)).abs()).sum(
            -1, keepdim=True
        ) @ v

    ours = results()
    frit.realize(*ours)
    with frit.device("reference"):
        assert_close(ours, results())


def check_bounded_lengths():
    """Queries and keys have lengths of their own, and a padding mask."""

    def loss(q, k, v, kept):
        hidden = (1.0 - kept[:, None, None]) * forms.LOWEST
        y = forms.by_hand(q, k, v, hidden.add) + forms.sdpa(is_causal=True)(q, -k, v)
        return y.sin().sum()

    batch, rows, columns = (frit.Dim(n, max=m) for n, m in (("b", 3), ("q", 900), ("k", 1000)))
    keys = {0: batch, 2: columns}
    shapes = ({0: batch, 2: rows}, keys, keys, {0: batch, 1: columns})
    gradient = frit.func.grad(loss, argnums=(0, 1, 2))
    compiled = frit.compile(gradient, dynamic_shapes=shapes)
    for b, queries, length in (2, 70, 130), (1, 3, 5), (3, 129, 49):
        inputs = (
            *forms.qkv(length, b, 2, queries=queries),
            (frit.arange(length) < 4).expand(b, -1).float(),
        )
        ours = compiled(*inputs)
        with frit.device("reference"):
            assert_close(ours, gradient(*(frit.tensor(x.numpy()) for x in inputs)))
    assert workspace(compiled) < 3 * 2 * 900 * 1000 * 4


def in_process(call, **settings):
    program = f"from test_attention import *\n{call}"
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | settings | {"PYTHONPATH": path}
    return subprocess.run(
        [sys.executable, "-c", program], env=environment, check=True, stdout=subprocess.PIPE
    ).stdout


def test_every_form_is_right():
    calls = "check_values(*NAMES); check_other_dtypes(); check_bounded_lengths()"
    in_process(calls, FRIT_COMPILE="never")


def test_random_programs_are_right():
    call = "import random_attention\nfor seed in range(8): random_attention.check(seed)"
    in_process(call, FRIT_COMPILE="never", FRIT_CPU_TARGET="baseline")


def test_compiled_kernels_are_right():
    check_values("stored_mask")


def test_bits_do_not_depend_on_threads():
    call = "for t in with_gradients('projections', 300): print(t.detach().numpy().tobytes().hex())"
    few, many = (in_process(call, FRIT_COMPILE="never", FRIT_NUM_THREADS=n) for n in ("1", "7"))
    assert few == many


@pytest.mark.parametrize("name", [name for name in NAMES if name != "cached"])
def test_one_kernel_has_both_products_and_one_has_the_gradient(name):
    for result, count in zip(with_gradients(name, 500), (1, 2), strict=True):
        kernels = re.split(r"\nkernel \d+: ", frit.explain(result))
        whole = [k for k in kernels if k.count("= contract") > 1 and "_rest" not in k]
        assert sum("= exp" in k for k in whole) == count


@pytest.mark.parametrize(("shared", "queries"), [(2, 1), (8, 1), (8, 100)])
def test_a_slice_of_a_cache_is_read_in_one_kernel(shared, queries):
    q, k, v = forms.qkv(2048, batch=1, count=8, shared=shared, width=64, queries=queries)
    frit.realize(q, k, v)
    plan = frit.explain(forms.sdpa(enable_gqa=True)(q, k[:, :, :2000], v[:, :, :2000]))
    assert plan.startswith("1 kernel on cpu, with 0 bytes")


def test_memory_grows_with_the_length_and_not_its_square():
    check_growth(*NAMES)


@pytest.mark.parametrize("name", MASKED.split())
def test_masked_blocks_are_left_out(name):
    _, gradient = with_gradients(name, 500)
    assert frit.explain(gradient, "source").count("whether hidden elements add nothing") == 2


def test_what_a_mask_hides_from_a_whole_block_is_never_multiplied():
    """Multiplying by a weight of zero would let the NaN through."""
    q, k, v = forms.qkv(400)
    hidden = frit.where(frit.arange(400) < 96, 0.0, forms.LOWEST)
    spoiled = frit.where(frit.arange(400)[:, None] < 96, v, float("nan"))
    frit.realize(q, k, v, hidden, spoiled)
    assert frit.equal(*(forms.by_hand(q, k, x, hidden.add) for x in (spoiled, v)))


@pytest.mark.parametrize("way", ["plain", "loss read first", "compiled forward", "compiled step"])
def test_backward_keeps_no_scores(way):
    def peak(length):
        inputs, attend = forms.projections(length)
        frit.realize(*inputs)
        inputs = [x.requires_grad_() for x in inputs]
        attend = frit.compile(attend) if way == "compiled forward" else attend

        def step():
            loss = attend(*inputs).square().mean()
            if way in ("loss read first", "compiled forward"):
                loss.item()
            loss.backward()

        frit.reset_stats()
        (frit.compile(step) if way == "compiled step" else step)()
        frit.realize(*(x.grad for x in inputs))
        return frit.stats()["peak_bytes"]

    assert peak(2000) < 2 * 3 * 2000 * 2000 * 4 / 4


def test_the_product_after_attention_reads_its_rows_in_place():
    inputs, attend = forms.projections(500)
    source = frit.explain(attend(*inputs) @ forms.noise(48, 200), "source")
    assert "pack the rows" not in source.split("KERNEL(")[-1]


@pytest.mark.parametrize("activation", [frit.nn.functional.gelu, frit.nn.functional.silu])
def test_training_keeps_one_array_for_each_activation(activation):
    def gradients(layers):
        weights = [frit.empty(shape) for shape in [(160, 1024), (1024, 160)] * layers]
        x = frit.empty(2048, 160)
        frit.realize(x, *weights)

        def loss(weights):
            y = x
            for up, down in zip(weights[::2], weights[1::2], strict=True):
                y = activation(y @ up) @ down
            return y.square().sum()

        return sum(g.sum() for g in frit.func.grad(loss)(weights))

    hidden = 1024 * 2048 * 4
    assert workspace(gradients(6)) - workspace(gradients(4)) < 2 * 1.5 * hidden


def test_an_activation_that_is_computed_again_has_the_right_gradient():
    shapes = (1100, 130), (130, 1024), (1024, 130), (130, 130)
    x, up, down, last = (forms.noise(*shape) / 12 for shape in shapes)
    frit.realize(x, up, down, last)

    def loss(x, up, down):
        return (frit.nn.functional.silu(x @ up) @ down @ last).square().sum() / 2

    ours = frit.cat([g.flatten() for g in frit.func.grad(loss, argnums=(0, 1, 2))(x, up, down)])
    assert frit.explain(ours).count("= sigmoid") > 1
    x, up, down, last = (t.double().numpy() for t in (x, up, down, last))
    h = x @ up
    gate = 1 / (1 + np.exp(-h))
    back = h * gate @ down @ last @ last.T
    by_h = back @ down.T * gate * (1 + h * (1 - gate))
    theirs = by_h @ up.T, x.T @ by_h, (h * gate).T @ back
    assert_close([ours], [frit.tensor(np.concatenate([g.ravel() for g in theirs]))])


@pytest.mark.skipif(not STAND_IN.exists(), reason="the CUDA stand-in has not been built")
def test_cuda_stores_no_scores_and_is_right():
    libraries = dict.fromkeys(("FRIT_CUDA_DRIVER", "FRIT_NVRTC", "FRIT_CUBLASLT"), str(STAND_IN))
    calls = "check_growth(*NAMES); check_values('guarded'); check_scores_that_are_asked_for()"
    in_process(calls, FRIT_DEVICE="cuda", **libraries)


@pytest.mark.parametrize("cleared", ["rows", "elements", "no keys"])
def test_a_mask_after_the_softmax_clears_rows_that_are_nan(cleared, interpreted):
    def attend(q, k, v):
        visible = (frit.arange(q.shape[2])[:, None] % 5 > 0) & (frit.arange(k.shape[2]) % 7 > 0)
        weights = forms.scores(q, k).masked_fill(~visible, -np.inf).softmax(-1)
        kept = {"rows": visible.any(-1, keepdim=True), "elements": visible}.get(cleared)
        return (weights if kept is None else weights.masked_fill(~kept, 0)) @ v

    keys = {2: frit.Dim("keys", max=200)}
    compiled = frit.compile(attend, dynamic_shapes=(None, keys, keys))
    inputs = forms.qkv(150)
    frit.realize(inputs)
    ours = attend(*inputs), compiled(*inputs)
    if cleared == "no keys":
        inputs = forms.qkv(0, queries=150)
        ours = [compiled(*inputs)]
    with frit.device("reference"):
        expected = attend(*(frit.tensor(x.numpy()) for x in inputs)).numpy()
    assert np.isfinite(expected).all()
    for y in ours:
        np.testing.assert_allclose(y.numpy(), expected, atol=1e-5)
