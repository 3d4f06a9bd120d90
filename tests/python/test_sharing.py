"""Memory shared with NumPy and PyTorch: no copies, and no surprises from laziness."""

import ctypes
import weakref

import frit
import numpy as np
import pytest
import torch

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_round_trip_keeps_address_strides_and_values(dtype):
    original = torch.arange(24).view(4, 6).to(getattr(torch, dtype)).T[1::2]
    ours = frit.from_dlpack(original)
    back = torch.from_dlpack(ours)
    assert (ours.dtype, ours.tolist()) == (getattr(frit, dtype), original.tolist())
    assert (back.data_ptr(), back.stride()) == (original.data_ptr(), original.stride())


def test_legacy_capsules_work_in_both_directions_and_only_once():
    capsule = torch.arange(3).__dlpack__()
    ours = frit.from_dlpack(capsule)
    assert torch.from_dlpack(ours.__dlpack__()).tolist() == [0, 1, 2]
    with pytest.raises(TypeError, match="unused capsule"):
        frit.from_dlpack(capsule)


def test_changing_an_array_leaves_earlier_results_alone():
    array = np.array([1, 2, 3], np.float32)
    x = frit.from_numpy(array)
    before = x * 2
    array[:] = 10
    assert (before.tolist(), (x * 2).tolist()) == ([2, 4, 6], [20, 20, 20])


def test_numpy_view_shares_writes_both_ways():
    x = frit.arange(3.0)
    before = x + 1
    array = x.numpy()
    array[0] = 7
    x[1:] *= 2
    assert x.tolist() == array.tolist() == [7, 2, 4]
    assert before.tolist() == [1, 2, 3]


def test_negative_strides_and_unaligned_data_are_read():
    array = np.arange(12, dtype=np.float32).reshape(3, 4)[::-1, ::-2]
    assert (frit.from_numpy(array) + 0).tolist() == array.tolist()
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float32)
    unaligned[:] = [1, 2, 3, 4]
    assert frit.from_numpy(unaligned[::-1]).tolist() == [4, 3, 2, 1]


def test_read_only_memory_stays_so():
    array = np.ones(3)
    array.flags.writeable = False
    x = frit.from_numpy(array)
    with pytest.raises(frit.Error, match="read-only"):
        x.zero_()
    assert not x.numpy().flags.writeable


def test_each_side_keeps_the_memory_alive_and_then_lets_go():
    array = np.ones(3)
    alive = weakref.ref(array)
    view = frit.from_numpy(array)[1:].numpy()
    del array
    assert alive() is not None and view.tolist() == [1, 1]
    del view
    assert alive() is None


@pytest.mark.parametrize("lend", [frit.Tensor.numpy, frit.Tensor.__dlpack__])
def test_tensor_is_lazy_again_once_the_consumer_lets_go(lend):
    x = frit.tensor([1.0, 2.0])
    lend(x)
    frit.reset_stats()
    x.exp_()
    assert frit.stats()["kernels"] == 0


def test_what_cannot_be_shared_says_why():
    with pytest.raises(BufferError, match="detach"):
        frit.ones(2, requires_grad=True).numpy()
    with pytest.raises(TypeError, match="bfloat16"):
        frit.ones(2, dtype=frit.bfloat16).numpy()
    with pytest.raises(frit.Error, match="no dtype"):
        frit.from_numpy(np.ones(2, np.uint32))


def dlpack_flags(capsule):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(address + 24).value


def test_only_a_copy_is_marked_as_copied(reference):
    x = frit.ones(2)
    assert dlpack_flags(x.__dlpack__(max_version=(1, 0))) == 0
    assert dlpack_flags(x.__dlpack__(max_version=(1, 0), copy=True)) == 2
    np.from_dlpack(x, copy=True)[0] = 5
    assert x.tolist() == [1, 1]


def test_what_dlpack_cannot_carry_is_a_buffer_error(reference):
    frozen = np.ones(2)
    frozen.flags.writeable = False
    with pytest.raises(BufferError, match="read-only"):
        frit.from_numpy(frozen).__dlpack__()
    with pytest.raises(BufferError, match="sparse"):
        frit.ones(2, 2).to_sparse().__dlpack__(max_version=(1, 0))
    with pytest.raises(BufferError, match="dtype"):
        frit.from_numpy(np.ones(2, np.uint16))
    with pytest.raises(IndexError):
        frit.ones(2)[frit.tensor([7])].__dlpack__()
