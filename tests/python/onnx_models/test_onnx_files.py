"""Model files as people really have them, and each way in which one can be wrong."""

import frit
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from test_onnx import LINE, assert_agrees, make, normal


def copy_of(proto):
    return onnx.ModelProto.FromString(proto.SerializeToString())


def saved_with_external_data(folder):
    folder.mkdir()
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(copy_of(LINE), folder / "line.onnx", **options)
    return folder / "line.onnx"


def test_external_data_opens_through_the_links_of_a_download_cache(tmp_path):
    real = saved_with_external_data(tmp_path / "blobs")
    for name in "line.onnx", "weights.bin":
        (real.parent / name).rename(real.parent / f"{name}.hash")
        (tmp_path / name).symlink_to(real.parent / f"{name}.hash")
    assert_agrees(LINE, frit.onnx.load(tmp_path / "line.onnx"), normal(2, 3))
    data = (tmp_path / "line.onnx").read_bytes()
    assert_agrees(LINE, frit.onnx.load(data, directory=tmp_path), normal(2, 3))
    with pytest.raises(frit.FileError, match="the model has no folder"):
        frit.onnx.load(data)


def test_bad_external_data_is_named(tmp_path):
    path = saved_with_external_data(tmp_path / "model")
    weights = path.with_name("weights.bin")
    (tmp_path / "weights.bin").write_bytes(weights.read_bytes())
    for location in "../weights.bin", "a/../../weights.bin", str(tmp_path / "weights.bin"):
        proto = onnx.load(path, load_external_data=False)
        proto.graph.initializer[0].external_data[0].value = location
        with pytest.raises(frit.FileError, match="is not inside the model's folder"):
            frit.onnx.load(proto, directory=path.parent)
    for contents, message in (
        (b"1234", "is truncated"),
        (b"version https://git-lfs.github.com/", "LFS"),
    ):
        weights.write_bytes(contents)
        with pytest.raises(
            frit.FileError, match=f'"w": its external data "weights.bin".* {message}'
        ):
            frit.onnx.load(path)
    weights.unlink()
    with pytest.raises(FileNotFoundError, match=r"weights\.bin"):
        frit.onnx.load(path)


def test_every_encoding_of_a_weight_gives_the_same_values():
    for element in "FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT8", "INT4", "UINT32", "FLOAT8E5M2":
        kind = getattr(onnx.TensorProto, element)
        values = (np.arange(45) % 7 - (0 if element[0] == "U" else 3)).reshape(5, 9)
        array = values.astype(helper.tensor_dtype_to_np_dtype(kind))
        for tensor in (
            numpy_helper.from_array(array, "w"),
            helper.make_tensor("w", kind, (5, 9), values.ravel()),
        ):
            proto = make("f () => (float[5, 9] y) { y = Cast<to = 1>(w) }", 23)
            proto.graph.initializer.append(tensor)
            assert frit.onnx.load(proto)().tolist() == values.tolist(), element
    for indices in [1, 5], [[0, 1], [1, 2]]:
        proto = make("f () => (float[2, 3] y) { y = Identity(w) }")
        parts = (
            numpy_helper.from_array(np.float32([7, 8]), "w"),
            numpy_helper.from_array(np.array(indices)),
        )
        proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, (2, 3)))
        assert frit.onnx.load(proto)().tolist() == [[0, 7, 0], [0, 0, 8]]


def test_nodes_may_be_out_of_order_and_weights_may_be_listed_as_inputs():
    proto = copy_of(LINE)
    proto.graph.node.reverse()
    proto.graph.input.insert(0, helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, (3, 2)))
    assert_agrees(LINE, frit.onnx.load(proto), normal(2, 3))


def test_a_file_cut_anywhere_is_called_truncated():
    data = helper.make_model(LINE.graph).SerializeToString()
    for length in range(1, len(data)):
        with pytest.raises(frit.FileError, match="truncated"):
            frit.onnx.load(data[:length])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
            "git lfs pull",
        ),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"PK\3\4" + bytes(40), "a zip archive"),
        (b"\x93NUMPY\1\0" + bytes(40), "not an ONNX model"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, contents, message):
    (tmp_path / "m.onnx").write_bytes(contents)
    with pytest.raises(frit.FileError, match=rf"m\.onnx: .*{message}"):
        frit.onnx.load(tmp_path / "m.onnx")


def test_one_message_lists_every_missing_operator():
    proto = make(
        """f (float[2] x, bool c) => (float[2] y) {
            a = own.First(x)
            b = own.First(a)
            y = If(c) <then_branch = p () => (float[2] u) { u = Second(b) },
                       else_branch = q () => (float[2] v) { v = Relu(b) }>
        }"""
    )
    proto.graph.node[0].name = "/layer/0"
    with pytest.raises(
        frit.FileError, match=r'own.First \(node "/layer/0" and 1 more\); Second \(node "u"\)'
    ):
        frit.onnx.load(proto)
    proto.graph.node.extend(
        helper.make_node(f"Odd{i}", ["x"], [f"{'n' * 200}{i}"]) for i in range(40)
    )
    with pytest.raises(frit.FileError) as error:
        frit.onnx.load(proto)
    assert all(f"Odd{i} (node" in str(error.value) for i in range(40))


def functions(count, body):
    header = '<domain: "own", opset_import: ["": 18, "own": 1]>'
    chain = "".join(
        f"{header} f{i} (p) => (r) {{ {body.replace('#', str(i + 1))} }}\n" for i in range(count)
    )
    last = f"{header} f{count} (p) => (r) {{ r = Neg(p) }}"
    return f"m (float x) => (float y) {{ y = own.f0(x) }}\n{chain}{last}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f (float x) => (float y) { a = Add(x, y) y = Neg(a) }", 'cycle through the node "a"'),
        ("f (float x) => (float y) { y = Add(x, z) }", '"y" reads "z", which nothing defines'),
        ("f (float x) => (float y) { y = Neg(x) y = Abs(x) }", '"y" is given to two values'),
        ("f (string x) => (string y) { y = Identity(x) }", "values of type string"),
        (functions(1, "r = own.f0(p)"), "own.f0 calls itself"),
        (functions(40, "r = own.f#(p)"), "nests more than 32 deep"),
        (functions(30, "q = own.f#(p) r = own.f#(q)"), "more than 1048576 nodes"),
    ],
    ids=range(7),
)
def test_a_bad_graph_is_refused_when_it_is_loaded(text, message):
    with pytest.raises(frit.Error, match=message):
        frit.onnx.load(make(text))


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(frit.FileError, match="opset 99"):
        frit.onnx.load(make("f (float x) => (float y) { y = Neg(x) }", 99))


def test_a_wrong_input_is_named():
    model = frit.onnx.load(LINE)
    for given, shown in (
        (np.zeros((2, 3)), r"f64\[2, 3\]"),
        (normal(2, 4), r"f32\[2, 4\]"),
        (normal(3), r"f32\[3\]"),
    ):
        with pytest.raises(frit.Error, match=rf'the input "x" must be f32\[n, 3\], but is {shown}'):
            model(given)
    for args, kwargs, message in (
        ((), {}, "'x' is missing"),
        ((), {"z": 1}, "no input 'z'"),
        ((1,), {"x": 1}, "twice"),
    ):
        with pytest.raises(TypeError, match=message):
            model(*args, **kwargs)
    with pytest.raises(frit.Error, match=r'the weight "b" must be f32\[2\]'):
        model.apply({"b": frit.zeros(3)}, normal(1, 3))
    with pytest.raises(KeyError, match="no weight 'c'"):
        model.apply({"c": frit.zeros(2)}, normal(1, 3))
    assert_agrees(LINE, model, normal(1, 3))


def test_a_failure_in_a_node_names_it():
    model = frit.onnx.load(make("f (float[a] x, float[b] z) => (float[a] y) { y = Add(x, z) }"))
    with pytest.raises(frit.Error, match='the Add node "y": .*broadcast'):
        model(normal(2), normal(3))
    lookup = frit.onnx.load(
        make("f (int64[n] i) => (float[n, 2] y) { y = Gather(w, i) }", w=normal(3, 2))
    )
    with pytest.raises(IndexError, match="-4"):
        lookup([0, -4])
