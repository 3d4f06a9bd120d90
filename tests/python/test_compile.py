"""frit.compile, and the models and formulas of the benchmark run through it."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import frit
import numpy as np
import pytest
import resnet
import torch
import workloads


def test_function_is_traced_once_for_each_signature(reference):
    scale = frit.compile(lambda x, by=2: x * by)

    assert [scale(frit.full((2,), n)).tolist() for n in (1, 2)] == [[2, 2], [4, 4]]
    assert "trace 2" not in frit.explain(scale)
    others = scale(frit.ones(3)), scale(frit.full((2,), 1), by=3), scale(frit.full((2,), 1), by=3.0)
    assert [each.dtype for each in others] == [frit.float32, frit.int64, frit.float32]
    scale(frit.full((2,), 5), by=3)
    assert "trace 4: " in frit.explain(scale) and "trace 5" not in frit.explain(scale)


def test_results_are_realized_and_keep_their_structure():
    f = frit.compile(lambda pair: {"sum": pair[0] + pair[1], "rest": [None, pair[0].exp(), 3]})
    result = f((frit.zeros(2), frit.ones(2)))
    frit.reset_stats()
    assert result["sum"].tolist() == result["rest"][1].tolist() == [1, 1]
    assert result["rest"][::2] == [None, 3]
    assert frit.stats()["kernels"] == 0


def test_whole_training_step_updates_captured_weights():
    weight = frit.zeros(3, requires_grad=True)

    @frit.compile
    def step(target):
        loss = (weight - target).square().sum()
        loss.backward()
        with frit.no_grad():
            weight.sub_(0.25 * weight.grad)
        weight.grad = None
        return loss

    assert [step(frit.full((3,), 8.0)).item() for _ in range(3)] == [192, 48, 12]
    assert weight.tolist() == [7, 7, 7]


def test_compiled_function_reads_its_arguments_under_no_grad(reference):
    double = frit.compile(lambda x: x.detach() * 2)
    with frit.no_grad():
        assert [double(frit.tensor(n)).item() for n in (1.0, 2.0)] == [2, 4]


def test_compiled_functions_nest_and_differentiate(reference):
    cube = frit.compile(lambda x: x**3)
    x = frit.tensor(2.0)
    assert frit.func.grad(cube)(x).item() == 12
    assert frit.compile(lambda x: cube(x) + frit.compile(lambda y: x * y)(x))(x).item() == 12


def test_result_with_history_is_realized_too():
    x = frit.ones(3, requires_grad=True)
    total = frit.compile(lambda x: (x * x).sum())
    assert not total(x.detach()).requires_grad
    y = total(x)
    frit.reset_stats()
    assert (y.item(), frit.stats()["kernels"]) == (3, 0)
    y.backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_shared_arrays_are_read_on_each_call():
    array = np.ones(2, np.float32)
    x, double = frit.from_numpy(array), frit.compile(lambda x: x * 2)
    first = double(x)
    array[:] = 5
    assert (double(x).tolist(), first.tolist()) == ([10, 10], [2, 2])


def test_random_draws_are_fresh_on_each_call(reference):
    noise = frit.compile(lambda: frit.rand(4))
    assert noise().tolist() != noise().tolist()


@pytest.mark.parametrize("read", [float, bool, frit.Tensor.numpy, frit.nonzero])
def test_export_refuses_a_function_that_reads_a_value(read, reference, tmp_path):
    with pytest.raises(frit.Error, match="trac"):
        frit.export(read, frit.ones(1), name="read", directory=tmp_path)
    assert frit.ones(1).item() == 1


def test_threads_share_a_compiled_function():
    total = frit.compile(lambda x: (x * 2).sum())
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: total(frit.full((100,), n)).item(), range(200))
    assert list(results) == [200 * n for n in range(200)]


def test_threads_lose_no_update_of_a_captured_tensor():
    total = frit.zeros(100_000)
    add = frit.compile(lambda: total.add_(1).sum())
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda _: add().item(), range(100)))
    assert sorted(sums) == [100_000 * n for n in range(1, 101)]


def test_exported_function_runs_without_frit(tmp_path):
    def blend(left, int):
        return {"mixed": frit.lerp(left, int, 0.25)}

    frit.export(blend, {"left": frit.zeros(3), "int": frit.zeros(3)}, directory=tmp_path)
    header = (tmp_path / "blend.h").read_text()
    assert "left" in header and "mixed" in header
    subprocess.run(
        ["cc", "-shared", "-fPIC", "blend.c", "-o", "blend.so"], cwd=tmp_path, check=True
    )
    arrays = [np.array(values, np.float32) for values in ([0, 4, 8], [4, 4, 0], [0, 0, 0])]
    workspace = np.empty(int(re.search(r"BLEND_WORKSPACE_BYTES \D*(\d+)", header)[1]), np.uint8)
    entry = ctypes.CDLL(tmp_path / "blend.so").blend
    assert entry(*(array.ctypes for array in (*arrays, workspace))) == 0
    assert arrays[2].tolist() == [1, 4, 6]
    with pytest.raises(frit.Error, match="identifier"):
        frit.export(lambda x: x, frit.zeros(3), directory=tmp_path)


@pytest.mark.parametrize("examples", [np.ones(2), [np.ones(2)], {"input": np.ones(2)}])
def test_export_refuses_an_array_instead_of_freezing_it(examples, tmp_path):
    with pytest.raises(TypeError, match="frit.tensor"):
        frit.export(frit.neg, examples, directory=tmp_path)


@pytest.mark.parametrize(
    "workload",
    [w for w in workloads.WORKLOADS if w.group != "models" and not w.peer],
    ids=lambda w: w.name,
)
def test_benchmark_formula_agrees_with_pytorch(workload):
    inputs = workload.inputs()
    ours = frit.compile(workload.formula(frit))(*map(frit.from_numpy, inputs))
    theirs = workload.formula(torch)(*map(torch.from_numpy, inputs))
    pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
    for actual, expected in pairs:
        allowed = 1e-4 * expected.abs().max().item()
        torch.testing.assert_close(
            torch.from_dlpack(actual), expected, rtol=0, atol=allowed, check_dtype=False
        )


def tiny_resnet():
    """timm's own network at an eighth of the width, with every weight and statistic random."""
    from timm.models.resnet import BasicBlock, ResNet

    torch.manual_seed(0)
    model = ResNet(BasicBlock, (2, 2, 2, 2), num_classes=10, channels=(8, 16, 32, 64)).eval()
    model.conv1, model.bn1 = torch.nn.Conv2d(3, 8, 7, 2, 3, bias=False), torch.nn.BatchNorm2d(8)
    model.layer1[0] = BasicBlock(8, 8)
    for name, weight in model.state_dict().items():
        if weight.ndim == 1:
            weight.uniform_(*((0.5, 1.5) if name.endswith(("var", "weight")) else (-0.5, 0.5)))
    return model.eval()


def test_tiny_resnet_gives_the_logits_of_timm():
    model, images = tiny_resnet(), torch.randn(2, 3, 64, 64)
    weights = {name: frit.from_dlpack(each) for name, each in model.state_dict().items()}
    resnet.check_weights(weights, 8, 10)
    ours = frit.compile(lambda x: resnet.logits(frit, weights, x))(frit.from_dlpack(images))
    torch.testing.assert_close(torch.from_dlpack(ours), model(images), rtol=0, atol=1e-3)


def test_resnet_names_a_missing_or_misshapen_weight():
    weights = {name: np.empty(shape) for name, shape in resnet.weight_shapes(8, 10).items()}
    with pytest.raises(ValueError, match="fc.bias"):
        resnet.check_weights(weights | {"fc.bias": np.empty(3)}, 8, 10)
    del weights["layer2.0.bn1.weight"]
    with pytest.raises(ValueError, match="layer2.0.bn1.weight"):
        resnet.check_weights(weights, 8, 10)
