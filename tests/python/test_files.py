"""Files written by NumPy and by the safetensors package load equal, and the reverse."""

import itertools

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
