"""What the package adds to the C library: Python's protocols, keywords, exceptions and threads."""

import copy
import operator
import pickle
import signal
import subprocess
import sys
import threading

import frit
import numpy as np
import pytest


@pytest.mark.parametrize(
    "data, dtype",
    [
        (1.5, frit.float32),
        ([[1, 2]], frit.int64),
        ([True], frit.bool),
        ([], frit.float32),
        ([1, 2.5], frit.float32),
        (np.float64(1.5), frit.float64),
        (np.arange(6, dtype=">i2").reshape(2, 3).T, frit.int16),
    ],
)
def test_tensor_infers_the_dtype_as_pytorch_does(data, dtype):
    x = frit.tensor(data)
    assert x.dtype is dtype
    assert x.tolist() == np.asarray(data).tolist()


def test_large_integers_stay_exact():
    big = 2**62 + 1
    assert frit.tensor(big).item() == frit.full((), big).item() == big
    assert frit.zeros(1, dtype=frit.int64).fill_(big).item() == big
    assert (frit.tensor(0) + big).item() == big


def test_factories_take_sizes_and_keywords():
    assert frit.zeros(2, 3).shape == frit.ones((2, 3)).shape == frit.rand(size=[2, 3]).shape
    x = frit.randint(3, 9, (50,), dtype=frit.int16, device="reference")
    assert (x.dtype, x.device) == (frit.int16, frit.device("reference"))
    assert set(x.tolist()) <= set(range(3, 9))
    assert (x.new_ones(2).dtype, frit.zeros_like(x).device) == (x.dtype, x.device)
    assert frit.randn(2, requires_grad=True).requires_grad


def test_seed_repeats_the_draws(reference):
    def draws():
        frit.manual_seed(7)
        weights = frit.empty(5).uniform_(1, 2)
        results = frit.randperm(9), frit.multinomial(weights, 3), frit.bernoulli(weights / 2)
        return [r.tolist() for r in (*results, frit.empty(3).normal_())]

    assert draws() == draws()


def test_in_place_operations_return_their_tensor(reference):
    x = y = frit.ones(2)
    x += 1
    assert x is y and x.mul_(3) is y
    assert y.sub_(frit.ones(2), alpha=2).tolist() == [4, 4]


def test_numpy_scalars_are_numbers_on_either_side(reference):
    x = frit.ones(2, dtype=frit.int32)
    assert (x * np.int64(2)).dtype is frit.int32
    assert (np.float32(0.5) * x).tolist() == [0.5, 0.5]


def test_lists_and_arrays_index(reference):
    x = frit.arange(6).view(2, 3)
    assert x[[1, 0], np.array([2, 0])].tolist() == [5, 0]
    assert x[:, [True, False, True]].tolist() == [[0, 2], [3, 5]]
    assert x[[]].shape == (0, 3)
    assert x[-(10**30) : 10**30].shape == (2, 3)


def test_tensors_follow_python_protocols(reference):
    x = frit.tensor([[1.5, 2], [3, 4]])
    assert (len(x), [row.tolist() for row in x]) == (2, x.tolist())
    assert (float(x[0, 0]), int(x[1, 1]), "abc"[frit.tensor(1)]) == (1.5, 4, "b")
    assert 3 in x and 5 not in x and x in {x}
    assert (x == "text") is False
    assert f"{x.sum():.1f}" == "10.5" and "1.5" in repr(x)
    for twin in (copy.deepcopy(x.bfloat16()), pickle.loads(pickle.dumps(x.bfloat16()))):
        assert (twin.dtype, twin.tolist()) == (frit.bfloat16, x.tolist())


def test_a_bad_label_is_an_error_although_all_scores_are_one_constant():
    with pytest.raises(IndexError):
        frit.nn.functional.cross_entropy(frit.zeros(2, 3), frit.tensor([7, 0])).item()


@pytest.mark.parametrize("bad", [-0.1, 1.5, float("nan")])
def test_bernoulli_refuses_what_is_no_probability(bad):
    assert frit.bernoulli(frit.tensor([0.0, 1.0])).tolist() == [0, 1]
    for p in (frit.tensor([0.5, bad]), frit.full((40,), bad)):
        with pytest.raises(frit.Error, match="probability"):
            frit.bernoulli(p).tolist()


def test_copies_keep_what_pytorch_keeps(reference):
    x = frit.ones(1, requires_grad=True)
    x.grad, x.tags = frit.full((1,), 3.0), ["bias"]
    shallow, deep, pickled = copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))
    x.data.add_(1), x.grad.zero_(), x.tags.clear()
    assert [(t.item(), t.tags) for t in (shallow, deep, pickled)] == [(2, []), *[(1, ["bias"])] * 2]
    assert deep.grad.item() == 3 and deep.is_leaf and deep.requires_grad


@pytest.mark.parametrize("prepare", [lambda function: function, frit.compile])
def test_an_index_with_no_dimensions_gives_a_view(reference, prepare):
    def write(x, i, j):
        x[i][0].fill_(1)
        x[None, 0, ..., j].add_(2)
        x[i, 1:, j].mul_(3)

    x, expected = frit.ones(2, 2, 3) * 5, np.full((2, 2, 3), 5.0)
    prepare(write)(x, frit.tensor(1), frit.tensor(-1))
    expected[1, 0], expected[0, :, -1], expected[1, 1, -1] = 1, 7, 15
    assert x.tolist() == expected.tolist()
    assert frit.func.vmap(lambda i: x[i, 1, 2])(frit.tensor([1, 0])).tolist() == [15, 7]
    with pytest.raises(IndexError):
        prepare(write)(x, frit.tensor(2), frit.tensor(0))


@pytest.mark.parametrize(
    "mistake, kind, words",
    [
        (lambda x: x + frit.ones(4), frit.Error, r"frit_add.*3.*4"),
        (lambda x: x[3], IndexError, "3"),
        (lambda x: x[frit.tensor([7])].tolist(), IndexError, "7"),
        (lambda x: (x.long() // frit.tensor(0)).tolist(), ZeroDivisionError, "zero"),
        (lambda x: x.long().add_(0.5), frit.Error, "add_"),
        (lambda x: x.view([1] * 12 + [3]), frit.Error, "12"),
        (lambda x: x.to("xpu"), frit.DeviceError, "xpu"),
        (lambda x: frit.exp("text"), TypeError, "str"),
        (lambda x: x + 2**70, OverflowError, "too"),
        (lambda x: frit.cat([x, 3]), TypeError, "int"),
        (lambda x: bool(x), frit.Error, "3 elements"),
        (lambda x: frit.Tensor(), TypeError, "cannot create"),
        (lambda x: frit.zeros(2, dtype=np.float32), TypeError, "dtype"),
        (lambda x: frit.tensor([1j], dtype=frit.float32), TypeError, "complex"),
    ],
)
def test_mistakes_raise_and_leave_the_library_usable(mistake, kind, words, reference):
    x = frit.ones(3)
    with pytest.raises(kind, match=words):
        mistake(x)
    assert x.sum().item() == 3


def test_memory_is_freed_with_the_last_reference():
    before = frit.stats()["live_bytes"]
    x = frit.tensor(np.ones(1 << 20, np.float32))
    assert frit.stats()["live_bytes"] >= before + (4 << 20)
    del x
    assert frit.stats()["live_bytes"] <= before


def test_realizing_together_shares_a_kernel():
    x = frit.tensor(np.ones((64, 64), np.float32))
    shared = frit.exp(x)
    results = {"more": shared + 1, "less": shared - 1}
    assert "exp" in frit.explain(results["more"])
    assert frit.explain(shared, "dot").startswith("digraph")
    frit.reset_stats()
    with frit.profile() as profile:
        frit.realize(results)
    assert frit.stats()["kernels"] == 1
    assert {"compiles", "peak_bytes"} <= frit.stats().keys()
    assert len(profile.table().splitlines()) >= 2


def test_other_threads_run_while_frit_does(reference):
    """With switching off, the other thread can only run when the GIL is given up."""
    work, go, ran = frit.ones(200, 200) @ frit.rand(200, 200), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        frit.realize(work)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_ctrl_c_stops_a_run_and_loses_nothing():
    x = frit.rand(512, 512) / 256
    frit.realize(x)

    def power(count):
        y = x
        for _ in range(count):
            y = frit.softmax(y @ x, -1)
        return y

    frit.realize(power(4))
    y = power(300)
    frit.reset_stats()

    def ctrl_c_once_running(*_):
        if frit.stats()["kernels"]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, ctrl_c_once_running)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    try:
        with pytest.raises(KeyboardInterrupt):
            frit.realize(y)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    frit.reset_stats()
    frit.realize(y)
    assert frit.stats()["kernels"] > 0
    assert y.sum().item() == pytest.approx(512, rel=1e-4)


def test_interpreter_exits_cleanly_with_shared_memory_alive():
    program = "import frit, numpy; a = frit.from_numpy(numpy.ones(3)); b = (a * 2).numpy()"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_setting_data_rebinds_and_copies_nothing(reference):
    p, other = frit.tensor([1.0, 2.0], requires_grad=True), frit.zeros(2)
    backup, loss = p.data, (p * 3).sum()
    p.data = other
    other.add_(5)
    assert (p.tolist(), backup.tolist()) == ([5, 5], [1, 2])
    loss.backward()
    (p * p).sum().backward()
    assert p.is_leaf and p.grad.tolist() == [13, 13] and not other.requires_grad
    p.data = backup
    p.data -= 1
    assert (p.tolist(), backup.tolist(), other.tolist()) == ([0, 1], [0, 1], [5, 5])


def test_data_may_have_another_shape_and_dtype(reference):
    p = frit.ones(2, requires_grad=True)
    p.data = frit.arange(6, dtype=frit.float64).view(2, 3).T
    (p * p).sum().backward()
    assert p.grad.dtype is frit.float64 and p.grad.tolist() == [[0, 6], [2, 8], [4, 10]]
    with pytest.raises(frit.Error, match="float"):
        p.data = frit.arange(2)
    with pytest.raises(TypeError, match="tensor"):
        p.data = 1.0


def test_tensor_with_history_keeps_it_under_new_data(reference):
    x = frit.tensor([1.5], requires_grad=True)
    y = x * 3
    backup = y.data
    y.data = y.data.floor()
    (y * y).sum().backward()
    assert (y.tolist(), backup.tolist(), x.grad.tolist()) == ([4], [4.5], [24])


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod pow matmul lt le eq ge".split())
def test_array_as_an_operand_is_a_tensor(name, reference):
    apply, array = getattr(operator, name), np.array([[1, 2], [3, 4]], np.float32)
    x = frit.full((2, 2), 2.0, requires_grad=True)
    others = [(array, frit.tensor(array)), (np.float64(3), 3.0), (np.array(3.0), 3.0)]
    for given, meant in others[: 1 if name == "matmul" else None]:
        for result, expected in [
            (apply(x, given), apply(x, meant)),
            (apply(given, x), apply(meant, x)),
        ]:
            assert result.equal(expected) and result.dtype is expected.dtype
            assert result.requires_grad == expected.requires_grad


def test_array_in_place_and_in_ufuncs(reference):
    x, array = frit.tensor([1.0, 2.0], requires_grad=True), np.array([3, 4], np.float32)
    y = same = x * 1
    y *= array
    (y + np.maximum(1.5, x) + np.square(x)).sum().backward()
    assert y is same and x.grad.tolist() == [5, 9]
    for would_drop_the_gradient in (np.cbrt, np.add.reduce, array.__imul__):
        with pytest.raises(TypeError, match="detach"):
            would_drop_the_gradient(x)
    array += x.detach().to("cpu")
    assert array.tolist() == [4, 6]


def test_memory_format_sets_strides_and_keeps_values(reference):
    x = frit.arange(24.0).view(1, 2, 3, 4)
    for y in (
        x.contiguous(frit.channels_last),
        x.to(memory_format=frit.channels_last),
        x.clone(memory_format=frit.channels_last),
    ):
        assert y.stride()[1:] == (1, 8, 2) and y.equal(x)
        assert y.is_contiguous(frit.channels_last) and not y.is_contiguous()
    with pytest.raises(frit.Error, match="needs 4 dimensions"):
        frit.zeros_like(x[0], memory_format=frit.channels_last)
