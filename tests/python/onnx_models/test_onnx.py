"""Loaded models: their interface, and that every transform works through them."""

import ctypes
import subprocess
import threading

import frit
import numpy as np
import onnx
import pytest
from frit import func
from onnx import numpy_helper, parser
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)


def make(text, opset=18, **weights):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "own": 1]>\n{text}')
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def judged(proto, *arrays):
    names = [port.name for port in proto.graph.input]
    return ReferenceEvaluator(proto).run(None, dict(zip(names, arrays, strict=True)))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.detach().numpy(), expected, 1e-4, 1e-5, strict=True)


def assert_agrees(proto, call, *arrays):
    results = call(*map(frit.tensor, arrays))
    results = results if isinstance(results, tuple) else [results]
    for actual, expected in zip(results, judged(proto, *arrays), strict=True):
        assert_close(actual, expected)


# The shape arithmetic is what PyTorch's exporter writes for views, slices by length and masks.
HEADS = make(
    """heads (float[batch, length, 8] x) => (float[batch, 8] y) {
        zero = Constant<value_ints = [0]>()
        one = Constant<value_int = 1>()
        split = Constant<value_ints = [2, -1]>()
        shape = Shape(x)
        length = Gather(shape, one)
        ends = Unsqueeze(length, zero)
        used = Slice(positions, zero, ends, zero)
        placed = Add(x, used)
        mixed = MatMul(placed, w)
        lead = Shape<end = 2>(x)
        by_head = Concat<axis = 0>(lead, split)
        heads = Reshape(mixed, by_head)
        soft = Softmax(heads)
        joined = Reshape(soft, shape)
        second = Constant<value_ints = [1]>()
        total = ReduceSum<keepdims = 0>(joined, second)
        count = Cast<to = 1>(length)
        y = Div(total, count)
    }""",
    w=normal(8, 8),
    positions=normal(16, 8),
)
LINE = make(
    "line (float[n, 3] x) => (float[n, 2] y) { z = Gemm(x, w, b) y = Mul(z, half) }",
    w=normal(3, 2),
    b=normal(2),
    half=np.float32(0.5),
)
POSITIVE = make(
    """positive (float[n] x) => (float[k] y, int64[1, k] at) {
        zero = Constant<value_float = 0.0>()
        mask = Greater(x, zero)
        at = NonZero(mask)
        rows = Transpose(at)
        kept = GatherND(x, rows)
        y = Sqrt(kept)
    }"""
)


def test_a_model_describes_itself():
    model = frit.onnx.load(HEADS)
    assert model.inputs == (("x", "float", frit.float32, ("batch", "length", 8), False, False),)
    assert [port.name for port in model.outputs] == ["y"]
    assert (model.opset, model.operators["Shape"]) == (18, 2)
    assert {name: w.shape for name, w in model.weights.items()} == {
        "w": (8, 8),
        "positions": (16, 8),
    }
    assert list(frit.onnx.load(LINE).weights) == ["w", "b"]


def test_inputs_go_by_position_or_by_name_and_outputs_have_names():
    proto = make("f (float[2] a, int64[2] b) => (float[2] y, int64[2] z) { y = Neg(a) z = Abs(b) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = "input.1"
    model, a = frit.onnx.load(proto), normal(2)
    for y, z in model(a, [-1, 2]), model(b=[-1, 2], **{"input.1": a}), model(input_1=a, b=[-1, 2]):
        assert_close(y, -a)
        assert z.tolist() == [1, 2]
    assert model(a, [-3, 0]).z.tolist() == [3, 0]


def test_each_shape_is_planned_once():
    model = frit.onnx.load(HEADS)
    shapes = [(1, 16, 8), (3, 5, 8), (2, 1, 8)]
    for shape in shapes:
        assert_agrees(HEADS, model, normal(*shape))
    before = frit.stats()["plans"]
    for shape in shapes:
        assert_agrees(HEADS, model, normal(*shape))
    assert frit.stats()["plans"] == before


def test_one_trace_serves_every_bounded_size():
    axes = {0: frit.Dim("batch", max=4), 1: frit.Dim("length", max=16)}
    compiled = frit.compile(frit.onnx.load(HEADS), dynamic_shapes={"x": axes})
    for shape in (2, 5, 8), (4, 16, 8), (1, 1, 8):
        assert_agrees(HEADS, compiled, normal(*shape))
    assert compiled._traces.trace_count == 1 and compiled._traces.obstacle is None


def test_an_export_takes_bounded_sizes_and_keeps_names_as_text(tmp_path):
    proto, hostile = onnx.ModelProto.FromString(HEADS.SerializeToString()), 'x */ #error \\\n"%n'
    proto.graph.input[0].name = hostile
    for node in proto.graph.node:
        node.input[:] = [hostile if name == "x" else name for name in node.input]
    axes = {0: frit.Dim("batch", max=4), 1: frit.Dim("length", max=16)}
    example = {hostile: frit.zeros(2, 5, 8)}
    frit.export(
        frit.onnx.load(proto),
        example,
        name="net",
        directory=tmp_path,
        dynamic_shapes={hostile: axes},
    )
    (tmp_path / "main.c").write_text(
        """#include "net.c"
        static _Alignas(64) char workspace[NET_WORKSPACE_BYTES + 1];
        int run(const float *x, float *y) { return net(3, 7, x, y, workspace); }"""
    )
    subprocess.run(["cc", "-shared", "-fPIC", "main.c", "-o", "net.so"], cwd=tmp_path, check=True)
    x, y = normal(3, 7, 8), np.empty((3, 8), np.float32)
    assert ctypes.CDLL(str(tmp_path / "net.so")).run(x.ctypes, y.ctypes) == 0
    np.testing.assert_allclose(y, judged(HEADS, x)[0], 1e-4, 1e-5)


def test_derivatives_and_batches_reach_through_a_model():
    model, x, seed = frit.onnx.load(LINE), normal(4, 3), normal(4, 3)
    w, t = model.weights["w"].numpy(), frit.tensor(x)
    with frit.no_grad():
        model(t)
    assert_close(func.grad(lambda x: model(x).sum())(t), np.tile(w.sum(1) / 2, (4, 1)))
    assert_close(func.jvp(model, (t,), (frit.tensor(seed),))[1], seed @ w / 2)
    assert_close(frit.vmap(model)(t[:, None])[:, 0], judged(LINE, x)[0])
    by_weight = func.grad(lambda weights: model.apply(weights, t).sum())({"b": model.weights["b"]})
    assert_close(by_weight["b"], np.full(2, 2, np.float32))


@pytest.mark.parametrize("compiles", [False, True])
def test_fine_tuning_changes_what_later_calls_give(compiles):
    model, x = frit.onnx.load(LINE), frit.tensor(normal(16, 3))
    target, first = x[:, :2] + 1, model(x)
    weights = [w.requires_grad_() for w in model.weights.values()]

    def step():
        ((model(x) - target) ** 2).mean().backward()
        for w in weights:
            frit.optim.sgd_(w, w.grad, lr=1.5)
            w.grad = None

    step = frit.compile(step) if compiles else step
    for _ in range(60):
        step()
    assert not compiles or step._traces.obstacle is None
    with frit.no_grad():
        assert (model(x) - target).abs().max() < 1e-2 < (first - target).abs().max()


def test_a_replaced_weight_is_used_and_an_output_is_no_view():
    model, x = frit.onnx.load(LINE), np.zeros((1, 3), np.float32)
    compiled = frit.compile(model)
    compiled(frit.tensor(x))
    model.weights["b"] = frit.tensor([2.0, 4.0])
    assert model(x).tolist() == compiled(frit.tensor(x)).tolist() == [[1, 2]]
    same = frit.onnx.load(
        make("f () => (float[2] y) { y = Identity(w) }", w=np.ones(2, np.float32))
    )
    same().zero_()
    assert same().tolist() == [1, 1]


def test_sizes_may_depend_on_the_data():
    model = frit.onnx.load(POSITIVE)
    for x in normal(9), normal(9), -np.ones(9, np.float32), normal(0):
        assert_agrees(POSITIVE, model, x)
    x = frit.tensor([4.0, -1.0], requires_grad=True)
    model(x).y.sum().backward()
    assert x.grad.tolist() == [0.25, 0]


def test_a_bounded_model_gives_padded_results_and_their_shapes():
    axes = {"x": {0: frit.Dim("n", max=6)}}
    positive = frit.compile(frit.onnx.load(POSITIVE).bounded(), dynamic_shapes=axes)
    for x, roots in ([4.0, -1, 9, -2], [2, 3]), ([-1.0, -1], []), ([1.0] * 6, [1] * 6):
        results = positive(frit.tensor(x))
        assert results["y"].tolist() == roots + [0] * (6 - len(roots))
        assert results["at_shape"].tolist() == [1, len(roots)]
    assert positive._traces.trace_count == 1


def test_loops_stop_at_a_count_that_the_same_small_plan_computes():
    proto = make(
        """f (float[b, n, 4] x) => (float[k, 2] y) {
            zero = Constant<value_float = 0.0>()
            first = Constant<value_int = 0>()
            two = Constant<value_ints = [2]>()
            scores = Gather<axis = 2>(x, first)
            mask = Greater(scores, zero)
            at = NonZero(mask)
            places = Transpose(at)
            rows = GatherND(x, places)
            y, order = TopK(rows, two)
        }"""
    )
    axes = {"x": {0: frit.Dim("b", max=4), 1: frit.Dim("n", max=20)}}
    best = frit.compile(frit.onnx.load(proto).bounded(), dynamic_shapes=axes)
    for x in normal(2, 12, 4), normal(3, 18, 4):
        results, (expected,) = best(frit.tensor(x)), judged(proto, x)
        assert tuple(results["y_shape"].tolist()) == expected.shape
        assert_close(results["y"][: len(expected)], expected)


def test_a_bounded_model_fails_past_its_bound_or_a_condition():
    model = frit.onnx.load(
        make(
            """f (int64 n) => (int64 y) {
                zero = Constant<value_int = 0>()
                one = Constant<value_int = 1>()
                all = Range(zero, n, one)
                y = ReduceMax<keepdims = 0>(all)
            }"""
        )
    )
    largest = frit.compile(model.bounded(100))
    assert [largest(frit.tensor(n))["y"].item() for n in (1, 70, 100)] == [0, 69, 99]
    for n, message in (101, "a size of 101, but"), (0, "a condition on a computed size"):
        with pytest.raises(IndexError, match=message):
            largest(frit.tensor(n))
    for function, message in (
        (model, "give such sizes a bound"),
        (model.bounded(), "needs max_size"),
    ):
        with pytest.raises(frit.Error, match=message):
            frit.export(function, frit.tensor(3))


def test_a_size_that_cannot_be_bounded_does_not_ask_for_a_bound():
    model = frit.onnx.load(make("f (float[3, 2] x) => (float[n, 2] y) { y = Unique<axis = 0>(x) }"))
    with pytest.raises(frit.Error, match="cannot bound: call the model itself$"):
        frit.export(model.bounded(), frit.ones(3, 2))


def test_the_scales_of_a_resize_are_settings_and_not_weights():
    proto = make(
        """f (float[1, 1, h, 3] x) => (float[1, 1, a, 6] y) {
            scales = Concat<axis = 0>(kept, doubled)
            y = Resize(x, , scales)
        }""",
        kept=np.ones(2, np.float32),
        doubled=np.full(2, 2, np.float32),
    )
    model = frit.onnx.load(proto)
    compiled = frit.compile(model)
    assert_agrees(proto, compiled, normal(1, 1, 2, 3))
    assert not model.weights and compiled._traces.obstacle is None


HALVING = """f (float x, int64 most) => (float y) {
    one = Constant<value_float = 1.0>()
    go = Greater(x, one)
    y = Loop(most, go, x) <body = g (int64 i, bool on, float v) => (bool more, float next) {
        half = Constant<value_float = 0.5>()
        next = Mul(v, half)
        more = Greater(next, one)
    }>
}"""
BRANCH = """f (float[n] x, bool flag) => (float[k] y) {
    y = If(flag) <then_branch = a () => (float[k] u) { u = Exp(x) },
                  else_branch = b () => (float[k] v) { v = %s }>
}"""


def test_loops_and_branches_stay_in_the_graph_when_they_can():
    halving = frit.compile(frit.onnx.load(make(HALVING)))
    for x, most, expected in (48.0, 100, 0.75), (48.0, 2, 12), (0.5, 9, 0.5):
        assert halving(frit.tensor(x), frit.tensor(most)).item() == expected
    proto = make(BRANCH % "Neg(x)")
    branch = frit.compile(frit.onnx.load(proto))
    for flag in True, False:
        assert_agrees(proto, branch, normal(3), np.array(flag))
    assert all(f._traces.trace_count == 1 and not f._traces.obstacle for f in (halving, branch))


def test_shapes_may_differ_between_branches_and_steps():
    branch = make(BRANCH % "Concat<axis = 0>(x, x)")
    growing = make(
        """f (float[n] x, int64 steps) => (float[k] y) {
            on = Constant<value = bool {1}>()
            y = Loop(steps, on, x)
                <body = g (int64 i, bool c, float[a] v) => (bool d, float[b] next) {
                d = Identity(c)
                next = Concat<axis = 0>(v, x)
            }>
        }"""
    )
    for proto, settings in (branch, (True, False, True)), (growing, (3, 0, 1)):
        model = frit.onnx.load(proto)
        for setting in settings:
            assert_agrees(proto, model, normal(2), np.array(setting))
    with pytest.raises(frit.Error, match="more than 1048576 nodes"):
        model(normal(2), 2**40)


def test_the_side_that_a_branch_waits_for_is_compiled():
    model, x = frit.onnx.load(make(BRANCH % "Concat<axis = 0>(x, x)")), frit.zeros(3)
    assert [len(model(x, flag).tolist()) for flag in (True, False)] == [3, 6]
    frit.reset_stats()
    assert [len(model(x, flag).tolist()) for flag in (True, False)] == [3, 6]
    assert frit.stats()["plans"] == frit.stats()["plan_hits"] == 0


def test_functions_nest_and_take_attributes():
    proto = make(
        """f (float[3] x) => (float[3] y) { a = own.twice<slope = 0.5>(x) y = own.leaky(a) }
        <domain: "own", opset_import: ["": 18, "own": 1]>
        twice<slope> (p) => (r) {
            q = own.leaky<k: float = @slope>(p)
            r = own.leaky<k: float = @slope>(q)
        }
        <domain: "own", opset_import: ["": 18]>
        leaky<k: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @k>(p) }"""
    )
    assert frit.onnx.load(proto)([-16.0, 0.0, 3.0]).tolist() == [-1, 0, 3]


def test_unsigned_integers_wrap_and_compare_over_their_whole_range():
    for dtype, name in (np.uint16, "uint16"), (np.uint32, "uint32"), (np.uint64, "uint64"):
        top = np.iinfo(dtype).max
        edges = np.array([1, 2, 7, top // 2, top // 2 + 1, top - 1, top], dtype)
        a, b = (each.ravel() for each in np.meshgrid(edges, edges))
        judges = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.floor_divide}
        for operator, judge in (
            judges | {"Mod": np.mod, "Max": np.maximum, "Less": np.less}
        ).items():
            result = "bool" if operator == "Less" else name
            proto = make(
                f"f ({name}[n] a, {name}[n] b) => ({result}[n] y) {{ y = {operator}(a, b) }}"
            )
            (actual,) = frit.onnx.backend.run_model(proto, [a, b])
            np.testing.assert_array_equal(actual, judge(a, b), f"{operator} of {name}", strict=True)


def test_threads_share_a_model():
    model, failures = frit.onnx.load(LINE), []
    w, b = (weight.detach().clone().numpy() for weight in model.weights.values())

    def work(seed):
        for rows in np.random.default_rng(seed).integers(1, 90, 60):
            x = np.full((rows, 3), seed, np.float32)
            if not np.allclose(model(x).numpy(), (x @ w + b) / 2, atol=1e-5):
                failures.append(rows)

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures


def test_the_back_end_runs_a_node():
    (y,) = frit.onnx.backend.run_node(
        onnx.helper.make_node("Relu", ["x"], ["y"]), [np.float32([-1, 2])]
    )
    assert y.tolist() == [0, 2]
    assert frit.onnx.backend.supports_device("CPU") and frit.onnx.backend.is_compatible(LINE)


def test_a_model_has_a_sparse_jacobian():
    proto = make(
        """banded (float[1, 1, 12] x) => (float[1, 1, 4] y) {
            filtered = Conv<pads = [1, 1]>(x, taps)
            bent = Tanh(filtered)
            y = Gather<axis = 2>(bent, picked)
        }""",
        taps=normal(1, 1, 3),
        picked=np.array([7, 1, -2, 4]),
    )
    model, x = frit.onnx.load(proto.SerializeToString()), frit.tensor(normal(1, 1, 12))
    dense = func.jacfwd(model)(x).reshape(4, 12).numpy()
    compiled = frit.compile(func.sparse_jacobian(model))
    for matrix in func.sparse_jacobian(model)(x), compiled(x):
        assert matrix.col_indices().tolist() == [6, 7, 8, 0, 1, 2, 9, 10, 11, 3, 4, 5]
        assert_close(matrix.to_dense(), dense)
    assert "uncompiled" not in frit.explain(compiled)
