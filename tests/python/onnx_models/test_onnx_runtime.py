"""What the node tests do not reach, judged by ONNX Runtime: its own operators, and combinations of
settings."""

import itertools

import frit
import numpy as np
import onnxruntime
import pytest
from onnx import helper

pytestmark = pytest.mark.usefixtures("reference")
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def integers(low, high, *shape, dtype=np.uint8):
    return np.asarray(RANDOM.integers(low, high, shape), dtype)


def assert_agrees(operator, inputs, outputs=1, opset=21, **attributes):
    """An input may be None, and `outputs` may be a list of the positions that are wanted."""
    domain, _, kind = operator.rpartition(".")
    given = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    wanted = range(outputs) if isinstance(outputs, int) else outputs
    node = helper.make_node(
        kind,
        [f"x{i}" * (x is not None) for i, x in enumerate(inputs)],
        [f"y{i}" * (i in wanted) for i in range(max(wanted) + 1)],
        domain=domain,
        **attributes,
    )
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given.items()
    ]
    graph = helper.make_graph(
        [node], kind, ports, [helper.make_empty_tensor_value_info(f"y{i}") for i in wanted]
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, given)
    for actual, judged in zip(frit.onnx.backend.run_model(model, given), expected, strict=True):
        np.testing.assert_allclose(
            actual, judged, 2e-4, 2e-5, err_msg=f"{operator} {attributes}", strict=True
        )


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_follow_lengths_directions_and_activations(operator, gates):
    special = {"RNN": {}, "GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}[operator]
    named = {
        "RNN": ["Softsign"],
        "GRU": ["Sigmoid", "Softsign"],
        "LSTM": ["Sigmoid", "Relu", "Softsign"],
    }
    for direction, ways in ("forward", 1), ("reverse", 1), ("bidirectional", 2):
        inputs = [normal(5, 3, 2), normal(ways, 4 * gates, 2), normal(ways, 4 * gates, 4)]
        inputs += [normal(ways, 8 * gates), np.int32([5, 2, 3]), normal(ways, 3, 4)]
        inputs += [normal(ways, 3, 4), normal(ways, 12)] * (operator == "LSTM")
        for more in {}, special, {"activations": named[operator] * ways, "clip": 1.5}:
            assert_agrees(
                operator,
                inputs,
                2 + (operator == "LSTM"),
                hidden_size=4,
                direction=direction,
                **more,
            )


def test_windows_follow_every_kind_of_padding():
    x, w = normal(2, 4, 9, 8), normal(4, 2, 3, 2)
    paddings = [{"auto_pad": rule} for rule in ("SAME_UPPER", "SAME_LOWER", "VALID")] + [
        {"pads": [2, 0, 1, 1]}
    ]
    for padding, strides in itertools.product(paddings, ([1, 1], [2, 2], [3, 1])):
        assert_agrees("Conv", [x, w, normal(4)], group=2, strides=strides, **padding)
        assert_agrees("ConvTranspose", [x, w, normal(4)], group=2, strides=strides, **padding)
        window = {
            "kernel_shape": [3, 2],
            "strides": strides,
            "ceil_mode": int("pads" in padding),
            **padding,
        }
        assert_agrees("MaxPool", [x], 2, **window)
        for counted in 0, 1:
            assert_agrees("AveragePool", [x], count_include_pad=counted, **window)
    assert_agrees(
        "ConvTranspose",
        [x, w],
        strides=[3, 2],
        dilations=[2, 1],
        output_padding=[2, 1],
        pads=[1, 0, 1, 2],
    )


def test_older_opsets_keep_their_meanings():
    x, twice = normal(2, 3, 4, 5), np.float32([1, 1, 2, 1.5])
    assert_agrees("Softmax", [x], opset=11)
    assert_agrees("LogSoftmax", [x], opset=7, axis=2)
    assert_agrees("Clip", [x], opset=7, max=0.5)
    assert_agrees("Slice", [x], opset=9, starts=[1, -3], ends=[9, -1], axes=[3, 2])
    assert_agrees("Pad", [x], opset=9, pads=[0, 1, 0, 2, 0, 0, 1, -1], value=2.0)
    assert_agrees("Split", [x], 2, opset=11, split=[1, 4], axis=-1)
    assert_agrees("TopK", [x], 2, opset=9, k=2)
    assert_agrees("ReduceSum", [x], opset=11, axes=[1, -1], keepdims=0)
    assert_agrees("BatchNormalization", [x, *abs(normal(4, 3, 4, 5))], opset=7, spatial=0)
    tensorflow = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    assert_agrees(
        "Resize", [x, np.float32([]), np.float32([1, 1, 0.5, 1.75])], opset=11, **tensorflow
    )
    for mode in "nearest", "linear":
        assert_agrees("Upsample", [x], opset=7, scales=twice.tolist(), mode=mode)
        for scales in twice, np.float32([1, 1, 0.5, 0.6]):
            assert_agrees("Resize", [x, scales], opset=10, mode=mode)


def test_slices_clamp_as_they_should_whether_or_not_they_are_folded():
    bounds = [-(2**63), -7, -5, -1, 0, 2, 5, 2**63 - 2]
    starts, ends, steps = map(
        np.array, zip(*itertools.product(bounds, bounds, (-2, -1, 1, 3)), strict=True)
    )
    x = np.arange(5)
    for is_known in False, True:
        constants = {"x": x} if is_known else {}
        for i in range(len(steps)):
            constants |= {
                f"a{i}": starts[i : i + 1],
                f"b{i}": ends[i : i + 1],
                f"s{i}": steps[i : i + 1],
            }
        nodes = [
            helper.make_node("Slice", ["x", f"a{i}", f"b{i}", "", f"s{i}"], [f"y{i}"])
            for i in range(len(steps))
        ]
        graph = helper.make_graph(
            nodes,
            "slices",
            [] if is_known else [helper.make_tensor_value_info("x", 7, [5])],
            [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes],
            [helper.make_tensor(name, 7, array.shape, array) for name, array in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
        given = {} if is_known else {"x": x}
        expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, given)
        assert [y.tolist() for y in frit.onnx.backend.run_model(model, given)] == [
            y.tolist() for y in expected
        ]


def test_suppression_keeps_the_same_boxes():
    corners = RANDOM.random((2, 60, 2), np.float32)
    boxes, scores = (
        np.concatenate([corners, corners + 0.3], 2),
        RANDOM.random((2, 3, 60), np.float32),
    )
    for most in 4, 2**62:
        assert_agrees(
            "NonMaxSuppression", [boxes, scores, [most], np.float32([0.3]), np.float32([0.2])]
        )


def test_fused_activations_and_normalisations():
    x, skip, (scale, shift, bias) = normal(2, 3, 8), normal(2, 3, 8), normal(3, 8)
    for operator, inputs in (
        ("Gelu", [x]),
        ("QuickGelu", [x]),
        ("BiasGelu", [x, bias]),
        ("FastGelu", [x, bias]),
    ):
        assert_agrees(f"com.microsoft.{operator}", inputs)
    assert_agrees("com.microsoft.FusedMatMul", [x, skip], transB=1, alpha=0.5)
    assert_agrees("SimplifiedLayerNormalization", [x, scale])
    assert_agrees("com.microsoft.SkipLayerNormalization", [x, skip, scale, shift, bias], [0, 3])
    assert_agrees("com.microsoft.SkipSimplifiedLayerNormalization", [x, skip, scale, bias], [0, 3])
    ids, segments, mask = (
        integers(0, 9, 2, 3, dtype=np.int32),
        np.int32([[0, 0, 1]] * 2),
        np.int32([[1, 1, 0], [1, 1, 1]]),
    )
    tables = normal(9, 8), normal(5, 8), normal(2, 8)
    assert_agrees(
        "com.microsoft.EmbedLayerNormalization", [ids, segments, *tables, scale, shift, mask], 3
    )


def test_fused_attention():
    x, keys, past = normal(2, 3, 16), normal(2, 3, 16), normal(2, 2, 2, 4, 8)
    for mask in None, np.int32([3, 1]), np.int32([[1, 0, 1], [1, 1, 0]]):
        assert_agrees(
            "com.microsoft.Attention", [x, normal(16, 48) / 4, normal(48), mask], num_heads=2
        )
        assert_agrees(
            "com.microsoft.MultiHeadAttention",
            [x, keys, keys, normal(48), mask, normal(1, 2, 3, 3)],
            num_heads=2,
        )
    assert_agrees(
        "com.microsoft.Attention",
        [x, normal(16, 48) / 4, normal(48), None, past],
        2,
        num_heads=2,
        unidirectional=1,
    )
    assert_agrees(
        "com.microsoft.MultiHeadAttention",
        [x, keys, keys, None, None, None, *past],
        3,
        num_heads=2,
        unidirectional=1,
    )
    for positions, interleaved in itertools.product(([2], [[4, 0, 1], [1, 2, 3]]), (0, 1)):
        assert_agrees(
            "com.microsoft.RotaryEmbedding",
            [x, positions, *normal(2, 9, 4)],
            interleaved=interleaved,
        )


@pytest.mark.parametrize(("earlier", "lengths"), [(0, [5, 5]), (4, [5, 3]), (2, [5])])
def test_grouped_attention_over_a_cache(earlier, lengths):
    batch, count = len(lengths), 5 - earlier
    parts = [normal(batch, count, 64), normal(batch, count, 32), normal(batch, count, 32)]
    rest = [*normal(2, batch, 2, earlier, 16), np.int32(lengths) - 1, np.int32(5)]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    operator = "com.microsoft.GroupQueryAttention"
    assert_agrees(operator, parts + rest, 3, **heads)
    assert_agrees(operator, parts + rest, 3, local_window_size=2, softcap=3.0, **heads)
    packed = [np.concatenate(parts, 2), None, None]
    assert_agrees(operator, [*packed, *rest, *normal(2, 9, 8)], 3, do_rotary=1, **heads)


def test_quantised_products():
    x, codes, weight = (
        normal(2, 3, 40),
        integers(0, 256, 2, 3, 40),
        integers(-64, 64, 40, 6, dtype=np.int8),
    )
    scales, zeros = abs(normal(6)) / 50, integers(-3, 3, 6, dtype=np.int8)
    assert_agrees("MatMulInteger", [codes, weight, np.uint8(7), zeros])
    assert_agrees("com.microsoft.DynamicQuantizeMatMul", [x, weight, scales, zeros, normal(6)])
    assert_agrees(
        "com.microsoft.MatMulIntegerToFloat",
        [codes, weight, np.float32([0.02]), scales, np.uint8([9]), zeros],
    )
    for bits, zero in (4, None), (4, integers(0, 256, 12)), (4, normal(18)), (8, None):
        inputs = [
            x,
            integers(0, 256, 6, 3, 2 * bits),
            abs(normal(18)) / 2**bits,
            zero,
            None,
            normal(6),
        ]
        assert_agrees("com.microsoft.MatMulNBits", inputs, K=40, N=6, bits=bits, block_size=16)
    for bits, zero in (2, None), (4, integers(0, 256, 6)), (4, normal(12)), (8, None):
        packed = [x, integers(0, 256, 6, 2, 4 * bits), abs(normal(12)) / 2**bits, zero]
        assert_agrees("com.microsoft.MatMulNBits", packed, K=40, N=6, bits=bits, block_size=32)
    image, scale, zero = integers(0, 256, 1, 2, 5, 5), np.float32(0.05), np.uint8(120)
    kernel = [integers(-60, 60, 6, 2, 3, 3, dtype=np.int8), scales, zeros * 0]
    assert_agrees(
        "QLinearConv",
        [image, scale, zero, *kernel, scale * 9, zero, integers(-99, 99, 6, dtype=np.int32)],
        pads=[1] * 4,
    )
    for operator in "QLinearAdd", "QLinearMul":
        assert_agrees(
            f"com.microsoft.{operator}",
            [image, scale, zero, image[..., ::-1].copy(), scale / 1.7, zero, scale * 3.1, zero],
        )
    for operator in "QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool":
        assert_agrees(f"com.microsoft.{operator}", [image, scale, zero, scale / 4.3, zero])
    gemm = [codes[0], scale, zero, weight, scales, zeros, integers(-99, 99, 6, dtype=np.int32)]
    assert_agrees("com.microsoft.QGemm", gemm)
    assert_agrees("com.microsoft.QGemm", [*gemm, scale * 9, zero])
    table = [integers(0, 256, 7, 16), np.array([[6, 0], [2, 2]]), normal(7, 2)]
    assert_agrees("com.microsoft.GatherBlockQuantized", table, block_size=16, quantize_axis=1)
