import collections
import ctypes
import re
import signal
import subprocess

import frit
import numpy as np
import pytest
from frit import func

State = collections.namedtuple("State", "position speed")


def running_sum(xs):
    return frit.scan(lambda total, x: (total + x, total + x), 0, xs)


def test_carries_rows_and_results_are_trees(reference):
    def step(carry, x):
        state = State(carry["state"].position + x[0], carry["state"].speed * x[1]["by"])
        return {"unused": None, "count": carry["count"] + 1, "state": state}, [state.speed, None, 7]

    init = {"state": State(frit.zeros(2), 1.0), "count": 0, "unused": None}
    xs = frit.ones(3, 2), {"by": np.array([2, 3, 4], np.float32), "nothing": None}
    carry, ys = frit.scan(step, init, xs, reverse=True)

    assert list(carry) == list(init) and carry["unused"] is None
    assert (carry["state"].position.tolist(), carry["state"].speed.item()) == ([3, 3], 24)
    assert (carry["count"].dtype, carry["count"].item()) == (frit.int64, 3)
    assert (ys[0].tolist(), ys[1], ys[2].tolist()) == ([24, 12, 4], None, [7, 7, 7])


def test_a_scan_with_no_rows_takes_a_length(reference):
    last, ys = frit.scan(lambda n, x: (2 * n, x), 1, None, length=10)
    assert (last.item(), ys) == (1024, None)
    assert frit.scan(lambda carry, x: (carry, x), None, length=3) == (None, None)


def test_a_number_that_starts_a_carry_takes_the_dtype_that_a_step_gives_it(reference):
    xs = frit.tensor([1e-9, 1e-9], dtype=frit.float64)
    assert frit.scan(lambda c, x: (c + x, None), 0.1, xs)[0].item() == 0.1 + 1e-9 + 1e-9
    (a, b), _ = frit.scan(lambda c, x: ((c[1], c[1] + x), None), (0, 0), xs)
    assert (a.item(), b.item()) == (1e-9, 2e-9)
    assert frit.scan(lambda c, x: (0, None), xs[0], xs)[0].dtype is frit.float64


def test_while_loop_takes_pytorchs_arguments(reference):
    count, x = frit.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), (0, frit.ones(2)))
    assert (count.item(), x.tolist()) == (3, [8, 8])
    assert frit.while_loop(lambda x: True, lambda x: x + 1, [x], max_steps=5)[0].tolist() == [
        13,
        13,
    ]


@pytest.mark.parametrize("wrap", [bool, frit.tensor, lambda flag: frit.tensor([flag])])
def test_cond_takes_a_tensor_or_a_bool_and_leaves_its_operands_alone(reference, wrap):
    x = frit.ones(2)

    def choose(flag):
        sides = (lambda x, k: {"y": x.mul_(k), "z": None}), (lambda x, k: {"z": None, "y": -x})
        return frit.cond(wrap(flag), *sides, (x, 3))["y"].tolist()

    assert (choose(True), choose(False), x.tolist()) == ([3, 3], [-1, -1], [1, 1])


def test_a_branch_that_is_not_taken_checks_no_index(reference):
    table = frit.tensor([10.0, 20.0])

    def look_up(i):
        return frit.cond(i < 2, lambda: table[i], lambda: -1)

    assert [look_up(frit.tensor(i)).item() for i in (1, 5)] == [20, -1]
    assert frit.vmap(look_up)(frit.tensor([5, 0])).tolist() == [-1, 10]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda c: {**c, "h": (c["h"][0], c["h"][1][0])},
            r"carry\['h'\]\[1\] is .*\(2,\) at first",
        ),
        (lambda c: {**c, "s": State(1, c["s"].speed > 0)}, r"carry\['s'\]\.speed is .*bool"),
        (lambda c: {**c, "h": (None, c["h"][1])}, r"carry\['h'\]\[0\] is .* but None after"),
        (lambda c: {**c, "h": c["h"][0]}, r"carry\['h'\] is a sequence of 2 at first"),
        (lambda c: {"h": c["h"]}, r"carry is a dict with the keys \['h', 's'\] at first"),
        (lambda c: {**c, "h": ("text", 1)}, r"carry\['h'\]\[0\] must be a tensor"),
    ],
)
def test_a_carry_that_changes_is_named(reference, step, message):
    init = {"h": (frit.ones(2), frit.ones(2)), "s": State(0, frit.ones(1))}
    with pytest.raises(TypeError, match=message):
        frit.scan(lambda carry, x: (step(carry), None), init, length=2)


def test_other_mistakes_are_named(reference):
    x = frit.ones(3)
    with pytest.raises(ValueError, match=r"xs\[1\] has 2 rows, but xs\[0\] has 3"):
        frit.scan(lambda c, x: (c, x), 0, (x, x[1:]))
    with pytest.raises(ValueError, match="needs a length"):
        frit.scan(lambda c, x: (c, x), 0, None)
    with pytest.raises(TypeError, match="a pair"):
        frit.scan(lambda c, x: c, 0, x)
    with pytest.raises(frit.Error, match="one bool"):
        frit.while_loop(lambda x: x < 2, lambda x: x + 1, (x,))
    with pytest.raises(TypeError, match=r"result\[1\] is .* if the condition holds"):
        frit.cond(x[0] > 0, lambda: (x, x), lambda: (x, x[1:]))


@pytest.mark.parametrize("wrap", [lambda f: f, frit.compile])
@pytest.mark.parametrize(
    "read",
    [
        float,
        bool,
        print,
        frit.Tensor.tolist,
        lambda c: c.detach().numpy(),
        "{:.2f}".format,
        lambda c: c[c > 0],
    ],
)
def test_a_body_cannot_read_its_carry(reference, wrap, read):
    def step(carry, x):
        read(carry + 1)
        return carry, x

    with pytest.raises(frit.Error, match="depends on the inputs"):
        wrap(lambda xs: frit.scan(step, 0.0, xs))(frit.ones(2))
    assert running_sum(frit.ones(2))[0].item() == 2


@pytest.mark.parametrize("wrap", [lambda f: f, frit.compile])
@pytest.mark.parametrize(
    "write",
    [
        lambda t, c: t.add_(1),
        lambda t, c: t.__setitem__(c.long(), 5),
        lambda t, c: setattr(t, "data", c),
        lambda t, c: frit.compile(t.zero_)(),
    ],
)
def test_a_body_cannot_write_outside(reference, wrap, write):
    outside = frit.ones(2)

    def step(carry, x):
        write(outside, carry)
        return carry, x

    with pytest.raises((frit.Error, ValueError), match="body"):
        wrap(lambda xs: frit.scan(step, 0.0, xs))(frit.ones(2))
    assert outside.tolist() == [1, 1]


def test_a_fault_in_a_body_leaves_frit_usable(reference):
    x, kept = frit.ones(2), []

    def step(carry, row):
        kept.append(carry + row)
        with frit.no_grad():
            raise KeyError

    with pytest.raises(KeyError):
        frit.scan(lambda carry, row: frit.scan(step, carry, x), 0.0, x)
    assert frit.is_grad_enabled() and x.add_(1).tolist() == [2, 2]
    with pytest.raises(frit.Error, match="recorded in the body"):
        kept[0].item()


def test_a_body_updates_a_clone_by_a_carried_index(reference):
    def step(i, counts):
        counts = counts.clone()
        counts[labels[i]] += 1
        return i + 1, counts

    labels, empty = frit.tensor([2, 0, 2, 2]), frit.zeros(3)
    assert frit.while_loop(lambda i, counts: i < 4, step, (0, empty))[1].tolist() == [1, 0, 3]
    assert empty.tolist() == [0, 0, 0]


def test_a_compiled_function_follows_what_its_bodies_read(reference):
    settings, bias = {"rate": 2}, frit.zeros(())
    shifted = frit.compile(lambda x: x + bias)

    def step(carry, x):
        grown = frit.cond(x > 0, lambda: carry * settings["rate"], lambda: carry)
        return frit.while_loop(lambda c: c < 0, lambda c: c + 1, (shifted(grown),))[0], None

    f, xs = frit.compile(lambda xs: frit.scan(step, 1, xs)[0]), frit.tensor([1.0, -1.0, 1.0])
    assert f(xs).item() == 4
    bias += 1
    assert f(xs).item() == 9
    assert "trace 2" not in frit.explain(f)
    settings["rate"] = 3
    assert f(xs).item() == 16
    assert "uncompiled" not in frit.explain(f)


def test_transforms_work_inside_a_body(reference):
    def descend(x, target):
        slopes = frit.vmap(func.grad(lambda x: (x - target) ** 2))(x)
        return x - 0.25 * slopes, frit.vmap(frit.rand_like, randomness="different")(x)

    last, draws = frit.scan(descend, frit.tensor([0.0, 8.0]), frit.tensor([4.0, 4.0]))
    assert last.tolist() == [3, 5]
    assert len(set(draws.flatten().tolist())) == 4


def test_draws_in_a_loop_are_independent(reference):
    def walk(start):
        return frit.scan(lambda x, _: (x + frit.randn(()), None), start, length=16)[0]

    frit.manual_seed(0)
    ends = frit.vmap(walk, randomness="different")(frit.zeros(4000))
    assert abs(ends.mean().item()) < 0.25 and abs(ends.var().item() - 16) < 1.5


@pytest.mark.parametrize("wrap", [lambda f: f, frit.compile])
def test_backward_reaches_the_variables_that_a_body_captures(reference, wrap):
    weights = frit.tensor([2.0, 3.0], requires_grad=True)

    @wrap
    def train(xs):
        loss = frit.scan(lambda h, x: (h * weights[0] + x * weights[1].detach(), None), 1.0, xs)[0]
        loss.backward()
        return loss.detach()

    assert train(frit.ones(2)).item() == 13
    assert weights.grad.tolist() == [7, 0]


def test_eager_mode_gives_the_same():
    frit.set_eager(True)
    try:
        assert running_sum(frit.tensor([1.0, 2.0, 3.0]))[1].tolist() == [1, 3, 6]
    finally:
        frit.set_eager(False)


def test_ctrl_c_stops_an_endless_loop_and_leaves_tensors_as_they_were():
    state, limit = frit.ones(3), frit.tensor(5.0)

    @frit.compile
    def advance():
        state.add_(1)
        state.copy_(frit.while_loop(lambda x: x[0] != limit, lambda x: x + 1, (state,))[0])

    def ctrl_c(*_):
        raise KeyboardInterrupt

    advance()
    previous = signal.signal(signal.SIGALRM, ctrl_c)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            advance()
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert state.tolist() == [5, 5, 5]
    limit += 4
    advance()
    assert state.tolist() == [9, 9, 9]


def noisy_decay(steps):
    def step(x, _):
        x = frit.cond(x.sum() > 1, lambda: x * 0.5, lambda: x + frit.rand_like(x))
        return frit.while_loop(lambda x: x[0] > 0.9, lambda x: x * 0.9, (x,))[0], None

    return lambda x: frit.scan(step, x, length=steps)[0]


def test_an_export_has_the_same_source_for_any_number_of_steps(tmp_path):
    x, sources = frit.ones(3), []
    for steps in 1_000_000, 100:
        frit.export(noisy_decay(steps), x, name="decay", directory=tmp_path)
        sources.append([(tmp_path / name).read_text() for name in ("decay.c", "decay.h")])
    assert sources[0][0].replace("1000000", "100") == sources[1][0]
    room = [re.search(r"WORKSPACE_BYTES (\d+)", header)[1] for _, header in sources]
    assert room[0] == room[1]

    subprocess.run(
        ["cc", "-O1", "-shared", "-fPIC", "decay.c", "-o", "decay.so"], cwd=tmp_path, check=True
    )
    arrays = (
        x.numpy(),
        np.array([7, 0], np.uint64),
        np.empty(3, np.float32),
        np.empty(int(room[1]), np.uint8),
    )
    assert ctypes.CDLL(tmp_path / "decay.so").decay(*(array.ctypes for array in arrays)) == 0
    frit.manual_seed(7)
    np.testing.assert_allclose(arrays[2], noisy_decay(100)(x).cpu().numpy(), rtol=1e-5)


def test_reading_the_results_of_a_loop_in_turn_runs_it_once():
    start, xs = frit.tensor(1.0), frit.tensor([1.0, 2, 3])
    frit.realize(start, xs)
    total, before = frit.scan(lambda c, x: (c + x, c), start, xs)
    assert (total * 2).item() == 14
    frit.reset_stats()
    assert before.tolist() == [1, 2, 4]
    assert frit.stats()["kernels"] == 0


@pytest.mark.parametrize("width", [3, 500])
def test_rows_that_nothing_has_written_may_be_read(width, interpreted):
    def last(x):
        def step(carry, row):
            return frit.where(carry < 0, row, carry.cumsum(0) * 0 + carry + 1), None

        return frit.scan(step, x, frit.empty(4, x.shape[0]))[0]

    bounded = frit.compile(last, dynamic_shapes=({0: frit.Dim("width", max=width + 2)},))
    for f in last, frit.compile(last), bounded:
        assert f(frit.ones(width)).tolist() == [5] * width
