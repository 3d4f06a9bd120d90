"""A compiled call gives what the plain call would give, whatever Python state it uses.

Each program here is a generator that is run twice: with `frit.compile`, and with nothing in its
place. It must yield the same values, and its functions must end up compiled or not, as it declares.
"""

import collections
import contextlib
import cProfile
import dataclasses
import enum
import functools
import gc
import random
import sys
import threading
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import frit
import frit.nn.functional as F
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("reference")

SCALE = 1
SETTINGS = {}


def plain(value):
    if isinstance(value, frit.Tensor):
        return str(value.dtype), value.shape, np.round(value.double().tolist(), 4).tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def compare(program):
    """What `explain` says of each function that the program compiles."""
    functions = []

    def compile(function):
        functions.append(frit.compile(function))
        return functions[-1]

    expected = [plain(value) for value in program(lambda function: function)]
    assert [plain(value) for value in program(compile)] == expected
    return [frit.explain(each) for each in functions if each._traces.trace_count]


def trace_count(explanation):
    return int(
        [s for s in explanation.splitlines() if s.startswith("trace ")][-1][6:].split(":")[0]
    )


def compiles(traces):
    def make(program):
        def test():
            explanations = compare(program)
            assert explanations and not any("uncompiled" in e for e in explanations), explanations
            assert max(map(trace_count, explanations)) <= traces, explanations

        return test

    return make


def runs_uncompiled(reason):
    def make(program):
        def test():
            explanation = compare(program)[0]
            assert "uncompiled" in explanation and reason in explanation, explanation

        return test

    return make


def vector(*values, **options):
    return frit.tensor([float(each) for each in values], **options)


def variable(*values):
    return vector(*values, requires_grad=True)


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


# What a function reads.


@compiles(traces=2)
def test_global_that_flips_keeps_both_traces(compile):
    global SCALE
    f = compile(lambda x: x * SCALE)
    for SCALE in (2, 3) * 20:  # noqa: B007
        yield f(vector(1))


@pytest.mark.parametrize(
    "read",
    [
        lambda a, b, text: a == b,
        lambda a, b, text: a in [b],
        lambda a, b, text: len(repr(a)),
        lambda a, b, text: len(f"{a}") * a.table["used"],
        lambda a, b, text: len(text.format([a])),
    ],
)
def test_namespace_that_is_read_without_naming_its_attributes(read):
    def program(compile):
        a, b = (types.SimpleNamespace(rate=1, table={"used": 1, "other": 1}) for _ in "ab")
        text = "{0[0].rate}"
        f = compile(lambda x: x * read(a, b, text))
        for a.rate, a.table["other"] in ((1, 1), (1, 200), (30, 200)):
            yield f(vector(1))

    assert "uncompiled" not in compare(program)[0]


@compiles(traces=1)
def test_namespace_may_change_where_it_is_not_read(compile):
    settings = types.SimpleNamespace(shape=(1,), step=0)

    def double(x):
        if x.shape != settings.shape:
            raise ValueError(f"{x.shape} is wrong")
        return 2 * x

    f = compile(double)
    for settings.step in range(3):
        yield f(vector(1))


@compiles(traces=3)
def test_function_that_is_only_asked_its_name(compile):
    f = compile(lambda x, activation: x * len(activation.__name__))
    for activation in (plain, vector, variable):
        yield f(vector(1), activation)


@runs_uncompiled("not detached")
def test_step_that_takes_gradients_keeps_the_history_of_its_result(compile):
    w, gain = variable(1), variable(2)

    @compile
    def step(x):
        loss = (w * w * gain * x).sum()
        (slope,) = frit.autograd.grad(loss, [w], retain_graph=True)
        with frit.no_grad():
            w.sub_(0.1 * slope)
        return gain * x

    (step(vector(3)) + gain).sum().backward()
    yield w, gain.grad


@compiles(traces=6)
def test_numbers_that_compare_equal_are_told_apart(compile):
    by = None
    f = compile(lambda x: 1 / (x * by) > 0 if by == 0 else x * by)
    for by in (1, 1.0, True, 0.0, -0.0, np.float32(3)):  # noqa: B007
        yield f(frit.tensor([2]))


@compiles(traces=4)
def test_helpers_read_other_modules(compile):
    other = types.ModuleType("other")
    exec("rate, table = 2, [1]\ndef scaled(x): return x * rate + table[0]", vars(other))
    f = compile(lambda x: other.scaled(x) + other.rate)
    yield f(vector(1))
    other.rate = 3
    yield f(vector(1))
    other.table[0] = 7
    yield f(vector(1))
    other.scaled = lambda x: -x
    yield f(vector(1))


@compiles(traces=3)
def test_module_imported_inside_the_function(compile):
    sys.modules["settings_of_a_test"] = settings = types.ModuleType("settings_of_a_test")

    @compile
    def f(x):
        from settings_of_a_test import rate

        return x * rate

    for settings.rate in (2, 3):
        yield f(vector(1))
    del sys.modules["settings_of_a_test"]


@compiles(traces=8)
def test_every_kind_of_attribute(compile):
    class Base:
        gain = 1

        @property
        def doubled(self):
            return 2 * self.inner.slot

    class Slotted:
        __slots__ = ("slot",)

    class Model(Base):
        def __call__(self, x):
            return x * self.gain + self.doubled + getattr(self, "bias", 0) + self.space.shift

    model = Model()
    model.inner, model.space = Slotted(), types.SimpleNamespace(shift=0)
    model.inner.slot = 1
    f = compile(model)
    changes = [(Base, "gain"), (Model, "gain"), (model, "gain"), (model.inner, "slot")]
    yield f(vector(1))
    for i, (owner, name) in enumerate([*changes, (model, "bias"), (model.space, "shift")]):
        setattr(owner, name, i + 2)
        yield f(vector(1))
    del model.gain
    yield f(vector(1))


@compiles(traces=3)
def test_attributes_with_computed_names(compile):
    box = Box(w0=1, w1=2)
    f = compile(lambda x: x * sum(getattr(box, f"w{i}", 0) for i in range(3)))
    yield f(vector(1))
    box.w1 = 5
    yield f(vector(1))
    box.w2 = 9
    yield f(vector(1))


@compiles(traces=4)
def test_attributes_of_tensors_and_functions(compile):
    w = vector(1)

    def helper():
        return helper.shift

    helper.shift = 0
    f = compile(lambda: w * getattr(w, "gain", 1) + helper())
    yield f()
    for w.gain in (2, 3):
        yield f()
    helper.shift = 4
    yield f()


@compiles(traces=2)
def test_attribute_that_was_missing(compile):
    settings = types.ModuleType("settings")

    @compile
    def f(x):
        try:
            return x * settings.gain
        except AttributeError:
            return x

    yield f(vector(1))
    settings.gain = 2
    yield f(vector(1))


@compiles(traces=1)
def test_state_that_is_not_read_does_not_matter(compile):
    model = Box(w=vector(2), steps=0, log=[], lock=threading.Lock())
    SETTINGS.update(rate=3, step=0)
    f = compile(lambda m, x: m.w * x * SETTINGS["rate"] + SETTINGS.get("shift", 0))
    for SETTINGS["step"] in range(4):
        model.steps += 1
        model.log.append(f(model, vector(model.steps)))
    yield model.log


@pytest.mark.parametrize(
    "make, change",
    [
        (list, lambda c: c.append(5)),
        (list, lambda c: c.reverse()),
        (set, lambda c: c.add(5)),
        (collections.deque, lambda c: c.rotate()),
        (bytearray, lambda c: c.append(5)),
        (dict.fromkeys, lambda c: c.pop(1)),
        (collections.OrderedDict.fromkeys, lambda c: c.move_to_end(1)),
        (collections.Counter, lambda c: c.update([7])),
        (np.array, lambda c: c.fill(4)),
    ],
)
def test_containers_are_followed_and_put_back(make, change):
    def program(compile):
        items = make([1, 2, 3])

        def total(x):
            return x * sum(int(item) * 10**i for i, item in enumerate(items))

        f, g = compile(total), compile(lambda x: (change(items), total(x))[1])
        yield f(vector(1))
        change(items)
        yield f(vector(1))
        items = make([1, 2, 3])
        yield g(vector(1)), list(items)

    read, written = compare(program)
    assert "uncompiled" not in read and "it changes items" in written


@compiles(traces=6)
def test_defaults_partials_and_bound_methods(compile):
    class Scaler(Box):
        def apply(self, x, table, by=1, *, extra=[0]):  # noqa: B006
            return x * self.gain * by + table["shift"] + extra[0]

    scaler, table = Scaler(gain=1), {"shift": 0}
    f = compile(functools.partial(scaler.apply, table=table))
    yield f(vector(1))
    scaler.gain = 2
    yield f(vector(1))
    table["shift"] = 3
    yield f(vector(1))
    Scaler.apply.__defaults__ = (4,)
    yield f(vector(1))
    Scaler.apply.__kwdefaults__["extra"][0] = 5
    yield f(vector(1))


@compiles(traces=4)
def test_state_behind_transforms_and_context_managers(compile):
    box = Box(gain=2, slope=3, shift=0)

    class Custom(frit.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * box.gain

        @staticmethod
        def backward(context, seed):
            return seed * box.slope

    @contextlib.contextmanager
    def shifted():
        yield box.shift

    def loss(x):
        with shifted() as shift:
            return (Custom.apply(x) * (x + shift)).sum()

    f = compile(frit.func.grad(loss))
    yield f(vector(1))
    for name in vars(box):
        setattr(box, name, 7)
        yield f(vector(1))


@compiles(traces=3)
def test_fresh_objects_and_closures_as_arguments(compile):
    @dataclasses.dataclass
    class Batch:
        x: frit.Tensor
        gain: int

    f = compile(lambda batch, then: dataclasses.replace(batch, x=then(batch.x * batch.gain)))
    for i in range(12):
        shift = vector(i)
        result = f(Batch(vector(i), 2 + i // 6), lambda x: x + shift)  # noqa: B023
        yield type(result).__name__, result.x, result.gain


@compiles(traces=5)
def test_identity_of_objects_counts(compile):
    Mode = enum.Enum("Mode", "A B C")
    a, b, c = vector(1), vector(2), vector(3)
    rates = {id(a): 5}
    f = compile(lambda x, mode: x * (2 if mode is Mode.C else 3))
    g = compile(lambda x, y: (x + (x is y) + 2 * (x is c)) * rates.get(id(x), 1))
    yield [f(a, mode) for mode in (*Mode, *Mode)]
    yield [g(*pair) for pair in [(b, a), (a, b), (b, b), (c, a), (b, a)]]


@compiles(traces=2)
def test_rebound_tensors_become_inputs(compile):
    box = Box(weights=[vector(1), vector(2)])
    f = compile(lambda x: x * box.weights[0] + box.weights[1])
    for i in range(12):
        yield f(vector(3))
        box.weights = [w + i for w in box.weights]
        box.weights[0].data = vector(i)


@compiles(traces=3)
def test_grad_mode_and_default_device(compile):
    f = compile(lambda: (frit.ones(1), frit.is_grad_enabled()))
    for context in (frit.enable_grad(), frit.no_grad(), frit.device("cpu")):
        with context:
            made, mode = f()
            yield str(made.device), mode


@compiles(traces=2)
def test_nested_compiled_function_reads_its_own_state(compile):
    box = Box()
    inner = compile(lambda x: x * box.gain)
    outer = compile(lambda x: inner(x) + 1)
    for box.gain in (2, 3):
        yield inner(vector(1)), outer(vector(1))


# Gradients.


class Linear:
    def __init__(self, seed):
        self.w = frit.tensor([[1.0, seed], [-1, 0.5]], requires_grad=True)
        self.b = variable(0, seed)

    def __call__(self, x):
        return F.linear(x, self.w, self.b).tanh()


class Network:
    def __init__(self):
        self.layers = [Linear(0.1 * i) for i in range(3)]

    def parameters(self):
        for layer in self.layers:
            yield from vars(layer).values()

    def loss(self, x):
        for layer in self.layers:
            x = layer(x)
        return x.square().mean()


class AdamW:
    def __init__(self, parameters):
        self.parameters, self.count, self.rate = list(parameters), frit.zeros(()), 0.1
        self.state = {}

    def zero_grad(self):
        for p in self.parameters:
            p.grad = None

    def step(self):
        self.count += 1
        for p in self.parameters:
            if p not in self.state:
                self.state[p] = frit.zeros_like(p), frit.zeros_like(p)
            frit.optim.adamw_(p, p.grad, *self.state[p], self.count, lr=self.rate)


@compiles(traces=3)
def test_training_step_with_state_made_on_first_use(compile):
    model = Network()
    optimizer = AdamW(model.parameters())

    @compile
    def step(x):
        optimizer.zero_grad()
        loss = model.loss(x)
        loss.backward()
        optimizer.step()
        return loss / 2

    for i in range(10):
        optimizer.rate = 0.1 if i < 5 else 0.01
        yield step(vector(i, 1)), [(p, p.grad) for p in model.parameters()]


@compiles(traces=2)
def test_optimizer_alone_reads_new_gradients(compile):
    model = Network()
    optimizer = AdamW(model.parameters())
    loss, step = compile(model.loss), compile(optimizer.step)
    for i in range(10):
        optimizer.zero_grad()
        loss(vector(i, 1)).backward()
        step()
        yield list(model.parameters())


@compiles(traces=2)
def test_gradients_of_arguments_accumulate(compile):
    f = compile(lambda p, x: (p["w"] * x).square().sum().backward())
    p = {"w": variable(1, 2)}
    for i in range(8):
        held = p["w"].grad
        f(p, vector(i, 1))
        yield p["w"].grad, held, held is p["w"].grad
        if i % 3 == 2:
            p["w"].grad = None if i < 4 else vector(5, 5)


@compiles(traces=2)
def test_update_by_assigning_data(compile):
    w = variable(1, 2)

    @compile
    def step(x):
        w.grad = None
        (w * x).square().sum().backward()
        w.data = w.data - 0.01 * w.grad
        w.data -= 0.5
        return w.detach().sum()

    for i in range(5):
        before = w.data
        yield step(vector(i, 1)), w, before, w.is_leaf


@compiles(traces=3)
def test_argument_has_the_history_that_it_has(compile):
    f = compile(lambda x: (x * x.detach() * x.requires_grad, x.is_leaf))
    w = variable(3)
    for x in (vector(3), w, w * 2):
        y, is_leaf = f(x)
        y.sum().backward()
        yield y, y.requires_grad, is_leaf, w.grad


@compiles(traces=3)
def test_history_passes_through_captured_tensors(compile):
    w, source, target = variable(3), vector(1), vector(0)
    read, write = compile(lambda: source * 2), compile(lambda: target.copy_(w * w))
    yield read()
    source.mul_(w)
    (read() + write()).sum().backward()
    yield w.grad


@compiles(traces=1)
def test_argument_made_a_variable_inside(compile):
    @compile
    def residual(x):
        before = x * 5
        y = x.requires_grad_().sin() * before
        return frit.autograd.grad(y.sum(), x, create_graph=True)[0]

    for i in range(3):
        x = vector(i, 1)
        residual(x).sum().backward()
        yield x.grad


@compiles(traces=3)
def test_transforms_see_through_a_call(compile):
    box = Box(w=vector(1, 2))
    f = compile(lambda x: (box.w * x.max(0).values * x).sum())
    rows = frit.arange(6.0).view(3, 2)
    for _ in range(2):
        yield frit.vmap(f)(rows), frit.func.hessian(f)(rows[1]), f(rows[1])
        box.w += 1


@compiles(traces=1)
def test_argument_that_is_a_transposed_variable(compile):
    w = frit.arange(6.0).view(2, 3)[:, 1:].T.requires_grad_()

    @compile
    def step(w):
        w.grad = None
        (w * w * vector(1, 2)).sum().backward()
        frit.optim.sgd_(w, w.grad, lr=0.125)

    loss = compile(lambda w: (w[0] * w).sum())
    for _ in range(2):
        step(w)
        loss(w).backward()
        yield w, w.grad


@runs_uncompiled("history lies outside")
def test_backward_through_the_history_of_an_argument(compile):
    w, f = variable(3), compile(lambda h: h.square().sum().backward())
    f(w * 2)
    yield w.grad


@runs_uncompiled("writes a variable")
def test_result_of_a_function_that_clips_its_weights(compile):
    w = variable(3, 0.5)

    @compile
    def loss():
        w.data.clamp_(-1, 1)
        return w.square().sum()

    loss().backward()
    yield w, w.grad


@runs_uncompiled("requires_grad")
def test_function_that_freezes_a_weight(compile):
    w = variable(3)
    f = compile(lambda: w.requires_grad_(not w.requires_grad) * 2)
    yield [(f().requires_grad, w.requires_grad) for _ in range(3)]


# What a function writes.


@compiles(traces=1)
def test_rebinding_tensors_is_repeated(compile):
    cell = Box(state=(vector(0), vector(1)))
    total = vector(0)

    @compile
    def step(x, entries):
        nonlocal total
        h, c = cell.state
        cell.state, total = (c, (h + x).tanh()), total + x
        entries["n"] = entries["n"] + 1
        return cell.state[1]

    entries = {"n": vector(0)}
    for i in range(5):
        yield step(vector(i), entries) is cell.state[1], cell.state, total, entries


@compiles(traces=2)
def test_attribute_put_on_a_tensor_on_first_use(compile):
    w = vector(1)

    def accumulate(x):
        return w.total.add_(x).clone()

    @compile
    def f(x):
        if "total" not in vars(w):
            w.total = vector(0)
        return accumulate(x)

    yield [f(vector(i)) for i in range(4)]


@compiles(traces=1)
def test_key_value_cache(compile):
    cache = Box(keys=frit.zeros(4, 2), position=frit.tensor([0]))

    @compile
    def step(key):
        cache.keys[cache.position] = key
        cache.position += 1
        return cache.keys @ key

    yield [step(vector(i, 1)) for i in range(4)]


@compiles(traces=1)
def test_results_that_are_views_stay_views(compile):
    buffer = frit.zeros(2, 2)

    @compile
    def f(x):
        y = x + 1
        return x.add_(1), x[1:], buffer.T[0], y, y[:1]

    for _ in range(2):
        x = frit.arange(5.0)[2:]
        results = f(x)
        for i, result in enumerate(results):
            result.add_(10**i)
        yield results[0] is x, x, buffer, results


@compiles(traces=2)
def test_strides_decide_what_is_a_view(compile):
    f = compile(lambda x: x.reshape(-1).add_(1).sum() + x.mul_(2).sum())
    base = frit.arange(12.0).view(3, 4)
    for x in (base[:2, :2], base.view(6, 2)[:2], base[1:, 2:]):
        yield f(x), base


@runs_uncompiled("overlap")
def test_arguments_that_overlap(compile):
    x = vector(1, 2, 3)
    yield compile(lambda a, b: a.add_(1) * b)(x[:2], x[1:]), x


@pytest.mark.parametrize("share", [frit.from_numpy, np.asarray])
def test_write_that_shows_in_other_shared_memory(share):
    def program(compile):
        array = np.ones(2, np.float32)
        first, second = frit.from_numpy(array), share(array)
        f = compile(lambda: first.add_(1) * second)
        yield f(), f()

    assert "uncompiled" in compare(program)[0]


@runs_uncompiled("lies in its storage")
def test_offset_into_the_storage_of_an_argument(compile):
    f, x = compile(lambda x: x.as_strided((1,), (1,), 0) * 2), vector(1, 2, 3)
    yield f(x[:2]), f(x[1:])


@runs_uncompiled("recovers from an error")
def test_error_of_tracing_that_the_function_catches(compile):
    @compile
    def f(x):
        with contextlib.suppress(RuntimeError):
            return x * x.item()
        return x

    yield f(vector(3))


@runs_uncompiled("count")
def test_counter(compile):
    count = 0

    @compile
    def f(x):
        nonlocal count
        count += 1
        return x.add_(count)

    x = vector(0)
    yield [f(x).item() for _ in range(40)], count


@runs_uncompiled("it changes log")
def test_appending_tensors_to_a_list(compile):
    log = []
    f = compile(lambda x: log.append(x * 2))
    for i in range(3):
        f(vector(i))
    yield log


@runs_uncompiled("it changes log")
def test_exception_leaves_what_the_plain_call_would(compile):
    x, log = vector(1), []
    with pytest.raises(KeyError):
        compile(lambda: (x.add_(1), log.append(x * 2), {}[0]))()
    yield x, log


# State that cannot be seen.


@pytest.mark.parametrize(
    "make",
    [
        lambda: random.seed(0) or (lambda: random.random()),
        lambda: random.Random(0).random,
        lambda: functools.partial(random.Random(0).gauss, 0, 1),
        lambda: np.random.seed(0) or (lambda: np.random.rand()),
        lambda: np.random.default_rng(0).random,
        lambda: functools.partial(next, iter(range(9))),
        lambda: (i for i in range(9)).__next__,
        lambda: lambda: frit.manual_seed(0) or frit.rand(()),
        lambda: lambda: time.time() > 0,
        lambda: functools.cache(lambda: frit.ones(())),
    ],
)
def test_hidden_state_runs_uncompiled(make):
    def program(compile):
        draw = make()
        f = compile(lambda x: x + draw())
        yield [f(vector(0)) for _ in range(3)]

    assert "uncompiled" in compare(program)[0]


@pytest.mark.parametrize("read", [float, bool, str, frit.nonzero, lambda x: x.numpy().tolist()])
def test_reading_a_value_runs_uncompiled(read):
    def program(compile):
        f = compile(lambda x: read(x * 2))
        yield f(vector(0)), f(vector(1))

    assert "uncompiled" in compare(program)[0]


def test_explaining_a_function_leaves_its_state_alone():
    log = []
    assert "it changes log" in frit.explain_function(lambda x: log.append(x), vector(1))
    assert log == []


def test_state_that_never_repeats_is_traced_ever_less_often():
    box = Box()
    f = frit.compile(lambda x: x * box.gain)
    for box.gain in range(300):
        assert f(vector(1)).item() == box.gain
    assert trace_count(frit.explain(f)) < 20 and "box.gain changed" in frit.explain(f)
    for _ in range(300):
        f(vector(1))
    assert "uncompiled" not in frit.explain(f)


def test_threads_lose_no_change_to_shared_state():
    log, local = [], threading.local()
    f, g = frit.compile(lambda x: log.append(x + 1)), frit.compile(lambda x: x * local.gain)

    def work(i):
        with frit.device("reference"):
            local.gain = i % 3
            f(vector(i))
            return g(vector(i)).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [i * (i % 3) for i in range(100)]
    assert sorted(x.item() for x in log) == list(range(1, 101))


def test_tracing_leaves_a_profiler_running():
    with cProfile.Profile() as profile:
        frit.compile(frit.neg)(vector(1))
        variable(1)
    assert "variable" in [getattr(entry.code, "co_name", "") for entry in profile.getstats()]


def test_model_that_holds_its_compiled_method_is_freed():
    model = Network()
    model.fast = frit.compile(model.loss)
    model.fast(vector(1, 2))
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("seed", range(12))
def test_random_changes_between_calls(seed):
    def program(compile):
        draw = random.Random(seed)
        box = Box(w=variable(1, 2), v=vector(3, 4), h=vector(0, 0), gain=1, table={"a": 1})
        box.terms, box.array = [1], np.ones(2, np.float32)

        def value(x):
            scale = box.gain + sum(box.terms) + box.table.get("b", 0)
            return (box.w * x * scale + box.v * box.array + box.h).tanh()

        def descend(x):
            value(x).sum().backward()
            if box.w.grad is not None:
                frit.optim.sgd_(box.w, box.w.grad, lr=0.125)

        def recur(x):
            box.h = value(x).detach()
            return box.v.detach().mul_(0.5)

        def fresh(**options):
            return vector(draw.randint(-2, 2) / 8, draw.randint(-2, 2) / 8, **options)

        changes = [
            lambda: setattr(box, "gain", draw.choice([0, -1])),
            lambda: setattr(box, "w", fresh(requires_grad=True)),
            lambda: setattr(box, draw.choice("vh"), draw.choice([fresh(), box.v, box.h[:]])),
            lambda: setattr(box.w, "data", fresh()),
            lambda: setattr(box.w, "grad", draw.choice([None, fresh()])),
            lambda: box.w.requires_grad_(draw.random() < 0.6),
            lambda: box.v.copy_(fresh()),
            lambda: box.terms.pop() if box.terms else box.terms.append(1),
            lambda: box.table.update({draw.choice("ab"): draw.randint(0, 1)}),
            lambda: box.array.fill(draw.randint(0, 1)),
        ]
        for _ in range(4):  # New functions, which have not yet given up on tracing.
            functions = [compile(each) for each in (value, descend, recur)]
            for _ in range(15):
                draw.choice(changes)()
                x = draw.choice([fresh(), fresh(requires_grad=True), box.w, box.v])
                with frit.set_grad_enabled(draw.random() < 0.8):
                    result = draw.choice(functions)(x)
                if result is not None and result.requires_grad:
                    result.sum().backward()
                yield result, x.grad, box.w, box.w.grad, box.v, box.h

    assert sum("uncompiled" not in each for each in compare(program)) >= 6
