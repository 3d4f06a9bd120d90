"""One trace, and one exported function, serve every size up to a bound."""

import ctypes
import math
import re
import subprocess

import frit
import frit.nn.functional as F
import numpy as np
import pytest

BATCH, LENGTH = frit.Dim("batch", max=6), frit.Dim("length", max=12)
BOTH = {0: BATCH, 1: LENGTH}


def assert_close(actual, expected):
    pairs = zip(actual, expected, strict=True) if isinstance(expected, tuple | list) else None
    if pairs:
        for pair in pairs:
            assert_close(*pair)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual.tolist(), expected.tolist(), rtol=2e-4, atol=2e-5)


def traces_of(compiled):
    lines = frit.explain(compiled).splitlines()
    assert not any("uncompiled" in line for line in lines), lines
    return sum(line.startswith("trace ") for line in lines)


def assert_serves(function, shapes, calls, traces=1):
    compiled = frit.compile(function, dynamic_shapes=shapes)
    for arguments in calls:
        frit.manual_seed(1)
        expected = function(*arguments)
        frit.manual_seed(1)
        assert_close(compiled(*arguments), expected)
    assert traces_of(compiled) == traces


def weights(*shapes):
    return [(frit.randn(shape) / math.sqrt(shape[-1])).requires_grad_() for shape in shapes]


def with_gradients(loss, parameters):
    def step(*arguments):
        value = loss(*arguments)
        return value.detach(), *frit.autograd.grad(value, parameters)

    return step


def mlp_step(parameters):
    def step(x, labels):
        first, bias, second = parameters
        loss = F.cross_entropy(F.linear(x, first, bias).relu() @ second, labels)
        loss.backward()
        with frit.no_grad():
            for p in parameters:
                p -= 0.1 * p.grad
                p.grad = None
        return loss.detach()

    return step


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_training_follows_the_batch(device):
    with frit.device(device):
        ours = weights((8, 5), (8,), (8, 3))
        theirs = [p.detach().clone().requires_grad_() for p in ours]
        step = frit.compile(mlp_step(ours), dynamic_shapes=({0: BATCH}, {0: BATCH}))
        for n in (4, 1, 6, 3):
            x, labels = frit.randn(n, 5), frit.randint(3, (n,))
            assert_close(step(x, labels), mlp_step(theirs)(x, labels))
        assert_close(ours, theirs)
        assert traces_of(step) == 1


def transformer(width=8, heads=2, vocabulary=11):
    shapes = (vocabulary, width), (16, width), (3 * width, width), (width, width), (width,)
    parameters = table, positions, mixing, out, gain = weights(*shapes)
    causal = frit.ones(16, 16).tril()

    def loss(tokens):
        x = F.embedding(tokens, table) + positions[: tokens.shape[1]]
        B, T, C = x.shape
        x = x + F.embedding(frit.arange(T), positions)
        parts = F.linear(F.layer_norm(x, (C,), gain), mixing).split(C, 2)
        q, k, v = (part.view(B, T, heads, -1).transpose(1, 2) for part in parts)
        scores = (q @ k.mT / math.sqrt(k.size(-1))).masked_fill(causal[:T, :T] == 0, -math.inf)
        y = scores.softmax(-1) @ v + F.scaled_dot_product_attention(q, k, v, is_causal=True)
        y = y.transpose(1, 2).contiguous().view(B, T, C)
        x = x + (y.reshape(B * T, C) @ out).view(B, T, C)
        x = frit.cat([x[:, 1:], x[:, -1:]], 1) + x[:, -1, None] / T
        logits = (x @ table.T)[:, :-1]
        return F.cross_entropy(logits.reshape(-1, vocabulary), tokens[:, 1:].reshape(-1))

    return with_gradients(loss, parameters)


def test_transformer_follows_batch_and_length(reference):
    shapes = (3, 7), (1, 2), (6, 12), (2, 12), (6, 3)
    assert_serves(transformer(), (BOTH,), [(frit.randint(11, shape),) for shape in shapes])


def test_convolutional_net_follows_batch_and_length(reference):
    parameters = first, second, gain = weights((4, 2, 3), (4, 2, 2), (4,))

    def loss(x):
        x = F.batch_norm(F.conv1d(x, first, stride=2, padding=1), None, None, gain, training=True)
        x = F.max_pool1d(x.relu(), 2, ceil_mode=True)
        x = F.conv1d(F.pad(x, (1, 1), mode="replicate"), second, groups=2)
        return F.adaptive_avg_pool1d(x, 2).square().mean() + F.avg_pool1d(x, 2, 1, 1).var()

    calls = [(frit.randn(n, 2, length),) for n, length in ((3, 9), (1, 5), (6, 12), (2, 8))]
    assert_serves(with_gradients(loss, parameters), ({0: BATCH, 2: LENGTH},), calls)


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_follows_the_length(reverse, reference):
    parameters = (w,) = weights((3, 3))

    def loss(xs):
        def step(h, x):
            h = (h @ w + x @ w.T).tanh()
            return h, h.mean(0)

        last, ys = frit.scan(step, frit.zeros(xs.shape[1:]), xs, reverse=reverse)
        return last.sum() + (ys * frit.arange(xs.size(0))[:, None]).sum()

    calls = [(frit.randn(length, n, 3),) for length, n in ((5, 2), (1, 1), (12, 6), (0, 3))]
    assert_serves(with_gradients(loss, parameters), ({0: LENGTH, 1: BATCH},), calls)


def written_through_views(x):
    y = x.clone()
    y.view(-1, 3)[1:] *= 2
    y[:, -1] = 7
    y[:, :-1] += x[:, 1:]
    return y


def into_a_fixed_buffer(x):
    cache = frit.ones(6, 20, 3)
    cache[: x.size(0), 2 : x.size(1) + 2] = x
    return cache


def second_derivative(x):
    inner = frit.func.grad(lambda y: (y @ y.mT).softmax(-1).square().mean())
    return frit.func.grad(lambda y: inner(y).square().sum())(x)


@pytest.mark.parametrize(
    "function",
    [
        written_through_views,
        into_a_fixed_buffer,
        second_derivative,
        lambda x: F.dropout(x, 0.5) + frit.randn_like(x),
        lambda x: (x.sum() / x.numel(), x.sum() * (1 / x.size(1)), x * x.size(1) ** -0.5),
        lambda x: F.pad(x, (0, 0, 0, 12 - x.size(1))).flip(1),
        lambda x: F.pad(x, (0, 0, 0, -x.size(1) % 4)).view(x.size(0), -1, 4, 3).amax(2),
        lambda x: frit.cat([x, x * 2, x[:, :1]], 1).roll(2, 1),
        lambda x: x[frit.arange(x.size(0)), x[..., 0].argmax(1)],
        lambda x: frit.func.grad(lambda y: frit.vmap(lambda r: r.log_softmax(0)[0])(y).sum())(x),
        frit.func.grad(lambda x: frit.linalg.cholesky(x.mT @ x + frit.eye(3)).sum()),
        frit.func.grad(lambda x: frit.linalg.cross(x, x.exp()).square().sum()),
        lambda x: [frit.linalg.matrix_norm(x, p) for p in (1, -1, math.inf, -math.inf)],
        lambda x: frit.linalg.matrix_norm(x.mT @ x, 2),
        lambda x: [frit.multinomial(x.view(-1, 3).exp(), 2, again) for again in (True, False)],
        frit.func.grad(lambda x: x.cumprod(1).mean() + x.cummax(1)[0].mean()),
        lambda x: frit.func.jacrev(lambda y: y.square().mean(1))(x[..., 0]),
        lambda x: frit.func.grad(
            lambda y: frit.utils.checkpoint.checkpoint(lambda z: z.sin().mean(1), y).sum()
        )(x),
    ],
)
def test_program_gives_what_it_does_uncompiled(function, reference):
    calls = [(frit.randn(n, length, 3),) for n, length in ((3, 7), (2, 2), (6, 12), (1, 9))]
    assert_serves(function, (BOTH,), calls)


def test_backward_reaches_through_a_compiled_call(reference):
    (w,) = weights((3, 3))

    def model(x):
        return (x @ w).softmax(1)

    compiled = frit.compile(model, dynamic_shapes=(BOTH,))
    for shape in (2, 5, 3), (4, 3, 3):
        x = frit.randn(shape, requires_grad=True)
        ours, theirs = (frit.autograd.grad(f(x).square().sum(), (x, w)) for f in (compiled, model))
        assert_close(ours, theirs)
    assert traces_of(compiled) == 1


def test_write_reaches_the_argument(reference):
    centre = frit.compile(lambda x: x.sub_(x.mean()), dynamic_shapes=(BOTH,))
    for x in frit.randn(2, 5), frit.randn(6, 12), frit.randn(4, 3).T:
        expected = x - x.mean()
        assert centre(x) is x
        assert_close(x, expected)


def test_branch_on_a_size_is_traced_once_for_each_side(reference):
    def function(x):
        return x[:, -4:] if x.shape[1] > 4 else x * 2

    assert_serves(function, (BOTH,), [(frit.randn(2, n),) for n in (9, 3, 5, 4, 12, 0)], traces=2)


def test_arguments_must_fit_their_dims(reference):
    add = frit.compile(lambda x, y: x + y, dynamic_shapes=({0: BATCH}, {0: BATCH}))
    assert add(frit.ones(2), y=frit.ones(2)).tolist() == [2, 2]
    with pytest.raises(frit.SizeError, match='"batch" must be from 0 to 6, but axis 0 of x is 7'):
        add(frit.ones(7), frit.ones(7))
    with pytest.raises(frit.SizeError, match="is 2 elsewhere, but axis 0 of y is 1"):
        add(frit.ones(2), frit.ones(1))


def test_index_is_checked_against_the_actual_size(reference):
    pick = frit.compile(lambda x, i: x[i], dynamic_shapes=({0: LENGTH}, None))
    assert pick(frit.arange(5), frit.tensor([4, -5])).tolist() == [4, 0]
    for bad in 5, -6:
        with pytest.raises(IndexError, match="out of range for its dynamic size"):
            pick(frit.arange(5), frit.tensor([0, bad]))


@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (lambda x: x.nonzero(), "frit_nonzero"),
        (lambda x: x.as_strided((1,), (1,), 0), "frit_as_strided"),
        (lambda x: frit.multinomial(x, 1), "the number of categories"),
        (lambda x: x.stride(), "strides"),
        (lambda x: x / len(x), "len"),
        (lambda x: sum(row for row in x), "frit.scan"),
        (lambda x: x / math.sqrt(x.size(0)), "float"),
        (lambda x: x * {3: 1}.get(x.size(0), 2), "key"),
    ],
)
def test_what_needs_a_fixed_size_is_an_error(function, culprit, reference):
    with pytest.raises(frit.Error, match="known only at run time") as raised:
        frit.compile(function, dynamic_shapes=({0: BATCH},))(frit.ones(3))
    assert culprit in str(raised.value)


class Exported:
    def __init__(self, function, examples, shapes, directory):
        frit.export(function, examples, name="f", directory=directory, dynamic_shapes=shapes)
        build = ["cc", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "f.c", "-o", "f.so"]
        subprocess.run(build, cwd=directory, check=True)
        self.entry = ctypes.CDLL(directory / "f.so").f
        self.header = (directory / "f.h").read_text()

    def macro(self, name):
        return int(re.search(rf"#define F_{name} (\d+)", self.header)[1])

    def __call__(self, sizes, *arrays):
        workspace = np.full(self.macro("WORKSPACE_BYTES"), 0xFF, np.uint8)
        return self.entry(*map(ctypes.c_int64, sizes), *(a.ctypes for a in (*arrays, workspace)))


def test_export_takes_sizes_and_dense_arrays(tmp_path):
    (w,) = weights((2, 3, 3))

    def function(x):
        y = F.conv1d(x.mT, w, stride=2)
        return y.detach(), frit.autograd.grad(y.square().mean(), [w])[0]

    exported = Exported(function, (frit.randn(2, 7, 3),), (BOTH,), tmp_path)
    assert "int f(int64_t batch, int64_t length, const float *x," in exported.header
    for sizes in (2, 7), (1, 3), (6, 12), (5, 10):
        x = frit.randn(*sizes, 3)
        expected = [y.numpy() for y in function(x)]
        room = [np.full(y.size + 1, 7, np.float32) for y in expected]
        assert exported(sizes, x.numpy(), *room) == 0
        for actual, y in zip(room, expected, strict=True):
            np.testing.assert_allclose(actual, [*y.ravel(), 7], rtol=1e-4, atol=1e-6)
    for sizes in (7, 7), (2, 13), (-1, 7), (2, 2), (2**62, 2**62):
        assert exported(sizes, x.numpy(), *room) == exported.macro("BAD_SIZE")


def test_export_refuses_a_dim_that_the_function_fixes(reference, tmp_path):
    with pytest.raises(frit.Error, match='"batch" is dynamic, but frit_add has fixed it at 3'):
        frit.export(
            lambda x: x + frit.ones(3),
            frit.ones(3),
            name="f",
            directory=tmp_path,
            dynamic_shapes=({0: BATCH},),
        )


def test_export_compiles_nothing_for_the_host(tmp_path):
    x = frit.empty(37, 3)
    before = frit.stats()
    frit.export(lambda x: x.sin().cumsum(0), x, name="f", directory=tmp_path)
    assert frit.stats() == before


@pytest.mark.parametrize("least", [0, 1])
def test_a_dynamic_number_of_writes_keeps_their_order_and_gradients(least):
    def total(base, index, rows):
        return (base.index_copy(0, index, rows) * frit.arange(5.0)[:, None]).square().sum()

    count = frit.Dim("count", min=least, max=8)
    both = frit.func.grad_and_value(total, argnums=(0, 2))
    fast = frit.compile(both, dynamic_shapes=(None, {0: count}, {0: count}))
    for places in [4, 1, 4], [2], [3, 3, 0, 1, 2, 2, 4, 1], [0] * least:
        arguments = frit.randn(5, 3), frit.tensor(places).long(), frit.randn(len(places), 3)
        (by_base, by_rows), value = both(*arguments)
        (fast_base, fast_rows), fast_value = fast(*arguments)
        assert all(
            map(frit.allclose, (by_base, by_rows, value), (fast_base, fast_rows, fast_value))
        )


def test_a_dynamic_number_of_writes_updates_a_cache_in_place():
    cache, count = frit.zeros(4096, 64), frit.Dim("count", min=1, max=8)
    write = frit.compile(
        lambda index, rows: cache.index_copy_(0, index, rows)[0] * 2,
        dynamic_shapes=({0: count}, {0: count}),
    )
    assert write(frit.tensor([7, 0]), frit.ones(2, 64)).sum() == 128
    workspace = int(frit.explain(write).split(" bytes of workspace")[0].split()[-1])
    assert workspace < 64 * 1024 and "copy" not in frit.explain(write)


@pytest.mark.parametrize("axes", [{}, {0: None}, {0: frit.Dim("rows", min=3, max=3)}, {0: BATCH}])
def test_a_view_of_a_strided_argument_has_its_values(axes, reference):
    compiled = frit.compile(lambda x, y: (x[1], x[:, 1:], y.sum()), dynamic_shapes=(axes, BOTH))
    x = frit.arange(12.0).view(4, 3).T
    assert_close(compiled(x, frit.ones(3, 2))[:2], (x[1], x[:, 1:]))
    assert traces_of(compiled) == 1
