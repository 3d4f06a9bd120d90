"""Products whose weights are prepared: every size and form is right, and has the bits that it has
when the weights are shared memory and so are packed on every call."""

import os

import frit
import numpy as np
import pytest
from frit.nn.functional import gelu, layer_norm, linear

CASES = int(os.environ.get("FRIT_PREPARED_CASES", "48"))

FORMS = {
    "linear": lambda x, w: linear(x, w),
    "matmul": lambda x, w: x @ w.T.contiguous(),
    "weights first": lambda x, w: (w @ x.T).T,
    "scaled": lambda x, w: gelu(linear(x, w * 0.5) + 1),
    "sliced": lambda x, w: linear(x[:, 1:], w[1:, 1:]),
    "normalised": lambda x, w: layer_norm(linear(x, w), (w.shape[0],)),
    "reduced": lambda x, w: linear(x, w).sum(0),
    "twice": lambda x, w: linear(x, w) @ w,
}


@pytest.fixture
def policy(request):
    old = frit.get_compile_policy()
    frit.set_compile_policy(request.param)
    yield
    frit.set_compile_policy(old)


def check(form, rows, inner, columns, dtype=np.float32, most_rows=None):
    rng = np.random.default_rng(rows + inner + columns)
    values = (rng.standard_normal((columns, inner)) / inner**0.5).astype(dtype)
    x = frit.tensor(rng.standard_normal((rows, inner)).astype(dtype))
    shapes = ({0: frit.Dim("rows", max=most_rows)},) if most_rows else None
    prepared, unprepared = (
        frit.compile(lambda x, w=w: FORMS[form](x, w), dynamic_shapes=shapes)(x).numpy()
        for w in (frit.tensor(values), frit.from_dlpack(values))
    )
    case = form, rows, inner, columns, dtype, most_rows
    assert np.array_equal(prepared, unprepared), case
    frit.set_compile_policy("never")
    exact = FORMS[form](x.to(frit.float64), frit.tensor(values.astype(np.float64))).numpy()
    assert np.linalg.norm(prepared - exact) <= 2e-5 * np.linalg.norm(exact), case


@pytest.mark.parametrize("policy", ["never"], indirect=True)
def test_weights_past_the_packing_limit_are_not_copied(policy):
    x, w = frit.randn(40, 64), frit.randn(96, 64)
    frit.realize(x, w)
    usual, packed = frit.get_packing_limit(), []
    try:
        for limit in 96 * 64 * 4, 96 * 64 * 4 - 1:
            frit.set_packing_limit(limit)
            f = frit.compile(lambda x: linear(x, w))
            f(x)
            packed.append("packed once" in frit.explain(f))
    finally:
        frit.set_packing_limit(usual)
    assert packed == [True, False]


@pytest.mark.parametrize("policy", ["never"], indirect=True)
def test_any_size_and_form_has_the_same_bits_prepared_or_not(policy):
    rng = np.random.default_rng(0)
    for case in range(CASES):
        rows = int(rng.choice([2, 5, 7, 13, 16, 17, 30, 100, 290, 530]))
        inner = int(rng.choice([10, 33, 64, 300, 700, 1024]))
        columns = int(rng.choice([3, 9, 16, 40, 72, 130, 520]))
        dtype = np.float64 if case % 5 == 0 else np.float32
        most_rows = 600 if case % 3 == 0 else None
        check(list(FORMS)[case % len(FORMS)], rows, inner, columns, dtype, most_rows)


@pytest.mark.parametrize("policy", ["always"], indirect=True)
@pytest.mark.parametrize(
    ("rows", "inner", "columns", "most_rows"),
    [(11, 600, 40, None), (203, 70, 80, None), (30, 1024, 72, None), (7, 64, 48, 64)],
)
def test_compiled_register_tiles_read_prepacked_panels(policy, rows, inner, columns, most_rows):
    check("linear", rows, inner, columns, most_rows=most_rows)


@pytest.mark.parametrize("policy", ["never"], indirect=True)
@pytest.mark.parametrize("terms", [4099, 8191, 20011])
def test_a_long_sum_of_prime_length_is_taken_in_parts(policy, terms):
    rng = np.random.default_rng(terms)
    x, y = (rng.integers(-3, 4, (terms, n)).astype(np.float32) for n in (40, 33))
    product = frit.tensor(x).T @ frit.tensor(y)
    assert frit.explain(product).count("\nkernel ") > 1
    assert np.array_equal(product.numpy(), x.T @ y)


@pytest.mark.parametrize("policy", ["never"], indirect=True)
def test_a_loop_reads_prepacked_weights(policy):
    values = np.random.default_rng(0).standard_normal((48, 48)).astype(np.float32) / 7
    xs = frit.randn(9, 8, 48)

    def recurrent(w):
        return frit.compile(
            lambda xs: frit.scan(lambda h, x: ((linear(h, w) + x).tanh(),) * 2, xs[0], xs)[1]
        )

    prepared, unprepared = recurrent(frit.tensor(values)), recurrent(frit.from_dlpack(values))
    assert frit.equal(prepared(xs), unprepared(xs))
    assert "packed once" in frit.explain(prepared)
    assert "packed once" not in frit.explain(unprepared)
