"""Files written by NumPy and by the safetensors package load equal, and the reverse."""

import errno
import itertools
import json
import os
import pickle
import zipfile

import frit
import numpy as np
import pytest
import safetensors.torch
import torch

NUMPY_DTYPES = ["?", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
SHAPES = [(), (0,), (7,), (3, 0, 2), (2, 3, 5)]


def array_of(shape, dtype):
    bits = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 256, 240, np.uint8)
    return bits.view(dtype)[: np.prod(shape, dtype=int)].reshape(shape)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_every_npy_variant_loads(dtype, tmp_path):
    path = tmp_path / "array.npy"
    for shape, version, order, endian in itertools.product(SHAPES, (1, 2, 3), "CF", "<>"):
        array = array_of(shape, dtype)
        stored = array.astype(array.dtype.newbyteorder(endian), order=order)
        path.unlink(missing_ok=True)
        with path.open("wb") as file:
            np.lib.format.write_array(file, stored, (version, 0))
        assert_same_bits(frit.load(path).numpy(), array)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_loads_what_frit_saves(dtype, tmp_path):
    path = tmp_path / "array.npy"
    for shape in SHAPES:
        array = array_of(shape, dtype)
        frit.save(frit.tensor(array).T, path)
        assert_same_bits(np.load(path), array.T)


def every_kind_of_tensor():
    arrays = {f"{d} {s}": array_of(s, d) for d in NUMPY_DTYPES for s in SHAPES}
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return tensors | {'bf16 "é"\n': torch.linspace(-3, 3, 5, dtype=torch.bfloat16)}


def assert_same_tensors(actual, expected):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        ours = torch.from_dlpack(actual[name])
        torch.testing.assert_close(ours, tensor, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("metadata", [None, {"format": "pt", "note": 'a "b" ü'}])
def test_safetensors_files_cross_in_both_directions(metadata, tmp_path):
    tensors, theirs, ours = every_kind_of_tensor(), tmp_path / "theirs", tmp_path / "ours"
    safetensors.torch.save_file(tensors, theirs, metadata)
    assert_same_tensors(frit.load(theirs), tensors)
    assert frit.load_metadata(theirs) == (metadata or {})
    frit.save({name: frit.from_dlpack(each) for name, each in tensors.items()}, ours, metadata)
    assert_same_tensors(safetensors.torch.load_file(ours), tensors)
    with safetensors.safe_open(ours, "pt") as file:
        assert file.metadata() == metadata


def test_writing_to_a_loaded_tensor_leaves_the_file_alone(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(3))
    loaded = frit.load(tmp_path / "a.npy")
    loaded.numpy()[0] = 5
    assert (loaded.tolist(), np.load(tmp_path / "a.npy").tolist()) == ([5, 1, 1], [1, 1, 1])


def test_bad_files_raise_an_os_error_that_names_them(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    for name in ("objects.npy", "missing.safetensors"):
        with pytest.raises(OSError, match=name):
            frit.load(tmp_path / name)
    with pytest.raises(ValueError, match="one tensor"):
        frit.save(frit.ones(1), tmp_path / "one.safetensors")


def test_loaded_tensor_is_independent_of_its_file(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.ones(100_000, np.float32))
    loaded = frit.load(path)
    np.save(path, frit.load(path) * 2)
    assert (loaded[-1].item(), np.load(path)[-1]) == (1, 2)


def test_mapping_is_asked_for(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(100_000))
    for mmap in (False, True):
        loaded = frit.load(tmp_path / "a.npy", mmap=mmap)
        with open("/proc/self/maps") as maps:
            assert (str(tmp_path) in maps.read(), loaded[-1].item()) == (mmap, 99_999)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("zip64_limit", [0, zipfile.ZIP64_LIMIT])
def test_npz_files_cross_in_both_directions(compress, zip64_limit, tmp_path, monkeypatch):
    arrays = {f"{d}/é {s}": array_of(s, d) for d in NUMPY_DTYPES for s in SHAPES}
    arrays["large"] = np.random.default_rng(0).integers(0, 9, (3, 200_000)).T
    theirs, ours = tmp_path / "theirs.npz", tmp_path / "ours.npz"
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)
    swapped = {"large": arrays["large"].astype(">i8")}
    (np.savez_compressed if compress else np.savez)(theirs, **arrays | swapped)
    loaded = frit.load(theirs)
    frit.save(loaded, ours, compress=compress)
    assert (ours.stat().st_size < arrays["large"].nbytes) == compress
    with np.load(ours) as saved:
        assert list(loaded) == saved.files == list(arrays)
        for name, array in arrays.items():
            assert_same_bits(loaded[name].numpy(), array)
            assert_same_bits(saved[name], array)


@pytest.mark.parametrize("count", [0, 2**16])
def test_npz_holds_no_arrays_or_more_than_plain_zip_can(count, tmp_path):
    frit.save(dict.fromkeys(map(str, range(count)), frit.tensor(7)), tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as saved:
        assert len(saved.files) == count
    assert len(frit.load(tmp_path / "a.npz")) == count


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_unknown_dtype_spares_the_rest_and_is_not_dropped(name, tmp_path):
    tensors, path = {"odd": torch.ones(2, dtype=torch.uint16), "w": torch.ones(1)}, tmp_path / name
    if name == "a.npz":
        np.savez(path, **tensors, words=["a"], objects=np.array([{}]), records=np.zeros(1, "f4,i4"))
    else:
        safetensors.torch.save_file(tensors, path)
    with pytest.warns(UserWarning, match='"odd".* could not be loaded'):
        loaded = frit.load(path)
    assert loaded["w"].tolist() == [1]
    with pytest.raises(frit.FileError, match=r"odd.*(u2|U16)"):
        loaded["odd"].float()
    with pytest.raises(TypeError, match='UnsupportedTensor at "odd"'):
        frit.save(loaded, path)


def test_sharded_checkpoint_loads_by_its_index(tmp_path):
    tensors, places = every_kind_of_tensor(), {}
    for shard in range(3):
        part = dict(list(tensors.items())[shard::3])
        safetensors.torch.save_file(part, tmp_path / f"{shard}.safetensors")
        places |= dict.fromkeys(part, f"{shard}.safetensors")
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 1}, "weight_map": places}, indent=2))
    assert_same_tensors(frit.load(index), tensors)
    (tmp_path / "1.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match=r"1\.safetensors"):
        frit.load(index)


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_nested_containers_come_back_as_they_were(name, tmp_path):
    w, path = frit.tensor([1.0, 2.0]), tmp_path / name
    plain = [None, True, 2**70, 0.1, -0.0, float("inf"), "é\0", (), {}, {1: [], (2, "3"): ()}]
    tree = {"a.b": w + 1, "a": {"b": w + 2}, "tied": (w, w), "plain": plain, "x": {"tensor": "a.b"}}
    frit.save(tree, path, {"note": "n"})
    loaded = frit.load(path)
    assert repr(loaded) == repr(tree)
    assert loaded["tied"][0] is loaded["tied"][1]
    assert frit.load_metadata(path) == {"note": "n"}
    with pytest.raises(TypeError, match=r'the set at "a\.0"'):
        frit.save({"a": [{1}]}, path)
    assert repr(frit.load(path)) == repr(tree)


@pytest.mark.parametrize("outline", ["[", "[]", '{"tensor": "b"}', '{"dict": [1]}', "[" * 2000])
def test_outline_that_does_not_fit_the_tensors_is_an_error(outline, tmp_path):
    safetensors.torch.save_file({"a": torch.ones(1)}, tmp_path / "a", {"frit.outline": outline})
    with pytest.raises(frit.FileError, match="outline"):
        frit.load(tmp_path / "a")


def test_run_with_an_optimiser_and_random_data_resumes_exactly(tmp_path):
    def train(run, steps):
        w = run["w"].requires_grad_()
        for _ in range(steps):
            run["step"] += 1
            (gradient,) = frit.autograd.grad((w - frit.randn(4)).square().sum(), [w])
            frit.optim.adamw_(w, gradient, *run["moments"], run["step"], betas=run["betas"])
            frit.realize(w, *run["moments"])
        return w.tolist()

    frit.manual_seed(-1)
    run = {"w": frit.rand(4), "moments": [frit.zeros(4), frit.zeros(4)], "step": 0}
    run["betas"] = (0.8, 0.9)
    train(run, 2)
    frit.save({**run, "random": frit.get_rng_state()}, tmp_path / "run.safetensors")
    expected = train(run, 2)
    resumed = frit.load(tmp_path / "run.safetensors")
    frit.set_rng_state(resumed["random"])
    assert train(resumed, 2) == expected


@pytest.mark.parametrize("zipped", [False, True])
def test_pytorch_pickle_says_how_to_convert_it(zipped, tmp_path):
    torch.save({"w": torch.ones(2)}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(frit.FileError, match=r"PyTorch pickle.*save_file"):
        frit.load(tmp_path / "a.pt")
    with pytest.raises(frit.Error, match=r"does not write \.pt"):
        frit.save({"w": frit.ones(2)}, tmp_path / "a.pt")


def test_paths_may_be_bytes_that_are_not_text(tmp_path):
    path = os.fsencode(tmp_path) + b"/\xff.npy"
    frit.save(frit.tensor([1]), path)
    assert frit.load(path).tolist() == np.load(path).tolist() == [1]


def test_system_errors_have_their_builtin_classes(tmp_path):
    (tmp_path / "file").touch()
    cases = {"absent/a": FileNotFoundError, "": IsADirectoryError, "file/a": NotADirectoryError}
    for name, kind in cases.items():
        for use in (frit.load, frit.load_metadata, lambda path: frit.save({}, path)):
            with pytest.raises(kind) as caught:
                use(tmp_path / name)
            assert isinstance(caught.value, frit.FileError)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.errno) == (type(caught.value), errno.ENOTDIR)
    with pytest.raises(frit.FileError, match="empty") as caught:
        frit.load(tmp_path / "file")
    assert caught.value.errno is None
