"""frit.from_torch, under each of frit's transforms."""

import ctypes
import subprocess

import frit
import numpy as np
import pytest
import torch
from torch import nn
from torch._higher_order_ops import scan


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.last = nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 4)
        self.last.weight = self.first.weight
        self.register_buffer("positions", torch.randn(16, 4))

    def forward(self, x):
        y = self.norm(self.first(x) + self.positions[: x.shape[1]])
        y = nn.functional.scaled_dot_product_attention(y, y, y, is_causal=True)
        return {"y": self.last(y).tanh().reshape(-1, 2).mean(0) / x.shape[1]}


SHAPES = ({0: frit.Dim("batch", max=8), 1: frit.Dim("length", max=16)},)


@pytest.fixture(scope="module")
def pair():
    torch.manual_seed(0)
    model = Net()
    return model, frit.from_torch(model, torch.randn(2, 5, 4), SHAPES)


@pytest.fixture(autouse=True)
def interpreted():
    policy = frit.get_compile_policy()
    frit.set_compile_policy("never")
    yield
    frit.set_compile_policy(policy)


def assert_close(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours), theirs.detach(), rtol=1e-4, atol=1e-6)


def test_one_trace_serves_every_size_and_follows_the_weights(pair):
    model, f = pair
    fast = frit.compile(f, dynamic_shapes=SHAPES)
    frit.reset_stats()
    for shape in (2, 5), (8, 16), (3, 2):
        x = torch.randn(*shape, 4)
        assert_close(fast(frit.from_dlpack(x))["y"], model(x)["y"])
        model.norm.bias.data += 1
        f.weights["norm.bias"] += 1
    assert frit.stats()["traces"] == 1 and "uncompiled" not in frit.explain(fast)
    model.norm.bias.data.zero_()
    f.weights["norm.bias"] = frit.zeros(4)
    assert_close(fast(frit.from_dlpack(x))["y"], model(x)["y"])


def test_gradients_by_tied_weights_for_each_example(pair):
    model, f = pair
    x = torch.randn(3, 1, 4, 4)
    gradient = frit.func.grad(lambda weights, x: f.with_weights(weights, x)["y"].sum())
    ours = frit.vmap(gradient, (None, 0))(f.weights, frit.from_dlpack(x))
    theirs = torch.autograd.grad(model(x[2])["y"].sum(), model.parameters())
    assert list(ours) == [name for name, _ in model.named_parameters()]
    for a, b in zip(ours.values(), theirs, strict=True):
        assert_close(a[2], b)


def test_a_gradient_exports_as_c(pair, tmp_path):
    model, f = pair
    slope = frit.func.grad(lambda x: f(x)["y"].sum())
    frit.export(slope, f.example_inputs, name="slope", directory=tmp_path)
    (tmp_path / "run.c").write_text(
        '#include "slope.c"\nstatic _Alignas(64) char workspace[1 << 16];\n'
        "int run(const float *x, float *dx) { return slope(x, dx, workspace); }\n"
    )
    subprocess.run("cc -shared -fPIC run.c -o run.so -lm".split(), cwd=tmp_path, check=True)
    x, ours = torch.randn(2, 5, 4, requires_grad=True), torch.empty(2, 5, 4)
    addresses = (ctypes.c_void_p(t.data_ptr()) for t in (x, ours))
    assert ctypes.CDLL(str(tmp_path / "run.so")).run(*addresses) == 0
    assert_close(ours, torch.autograd.grad(model(x)["y"].sum(), x)[0])


def test_arguments_that_the_graph_is_not_for_are_refused(pair):
    f = pair[1]
    with pytest.raises(frit.SizeError, match="axis 1 of x is 17, but must be from 0 to 16"):
        f(frit.zeros(2, 17, 4))
    with pytest.raises(frit.SizeError, match="axis 2 of x is 3, but must be 4"):
        f(frit.zeros(2, 5, 3))
    with pytest.raises(TypeError, match="x must be a frit tensor"):
        f(torch.zeros(2, 5, 4))


def test_a_pool_takes_any_size_and_what_the_trace_assumed_is_checked():
    class Pairs(nn.MaxPool2d):
        def forward(self, x):
            return super().forward(x) * (2 if x.shape[0] % 2 else 3)

    model, shapes = Pairs(2), ({0: frit.Dim("n", max=9), 2: frit.Dim("width", min=4, max=20)},)
    f = frit.compile(frit.from_torch(model, torch.ones(4, 2, 8), shapes), dynamic_shapes=shapes)
    for x in torch.randn(6, 2, 12), torch.randn(2, 2, 7):
        assert_close(f(frit.from_dlpack(x)), model(x))
    with pytest.raises(frit.SizeError):
        f(frit.ones(3, 2, 8))


def test_a_module_in_training_updates_the_functions_buffers():
    model, x = nn.BatchNorm1d(3), torch.randn(5, 3)
    f = frit.from_torch(model, x)
    fast = frit.compile(f)
    for _ in range(2):
        assert_close(fast(*f.example_inputs), model(x))
    for name, buffer in model.named_buffers():
        assert_close(f.buffers[name], buffer)


def test_branches_and_loops_stay_in_the_graph():
    class Winding(nn.Linear):
        def forward(self, x):
            y = torch.cond(x.sum() > 0, lambda x: x @ self.weight, torch.cos, (x,))
            last, rows = scan(lambda s, row: ((s + row).tanh(), s * self.bias), x[0] * 0, y)
            size = x.abs().sum().detach()
            size, count = torch.while_loop(
                lambda s, n: s > 1, lambda s, n: (s / 2, n + 1), (size, torch.zeros(()))
            )
            return (last + rows) * size * count

    model, x = Winding(3, 3), torch.rand(4, 3)
    f = frit.from_torch(model, x)
    fast = frit.compile(f)
    for given in x, x * -9:
        with torch.no_grad():
            expected = torch.export.export(model, (x,)).module()(given)
        assert_close(fast(frit.from_dlpack(given)), expected)
    assert "uncompiled" not in frit.explain(fast)


def test_every_missing_operation_is_named():
    class Waves(nn.Module):
        def forward(self, x):
            return torch.special.bessel_j0(x) + torch.special.airy_ai(x)

    with pytest.raises(NotImplementedError, match=r"(?s)bessel_j0.*airy_ai"):
        frit.from_torch(Waves(), torch.ones(3))
