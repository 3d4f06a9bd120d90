"""Floats that are passed to a compiled function: when they are parameters, and that they give what
the plain call gives either way."""

import json
import math

import frit
import numpy as np
import pytest

VALUES = 0.1, 0.3, 1 / 3, 2.0, 0.5, 1e-9, 7.25


def bits(result):
    if isinstance(result, frit.Tensor):
        return result.dtype, np.asarray(result.detach().double().numpy()).tobytes()
    return (
        [bits(each) for each in result] if type(result) is tuple else (type(result), repr(result))
    )


def traces(function, x, values=VALUES):
    compiled = frit.compile(function)
    for value in values:
        assert bits(compiled(x, value)) == bits(function(x, value))
    assert "uncompiled" not in frit.explain(compiled)
    return compiled._traces.trace_count


def slope(x, a):
    return frit.func.grad(lambda x: (a * x * x).sum())(x)


def many(x, dt):
    for step in range(40):
        x = x + step * dt
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: a * x + 1,
        lambda x, a: (x * (1 - a) / (a**2 + 0.1) - (-a) % 0.7, 3 / a),
        lambda x, a: (x.half() * a, x.double() / a, x.long() * a, x.sum() * a, x > a),
        lambda x, a: x.clamp(-a, a).masked_fill(x > 2, a),
        lambda x, a: x * max(a, 0.0) if isinstance(a, float) and a > 0 else x,
        lambda x, a: x.clone().mul_(a),
        slope,
        many,
    ],
)
def test_one_trace_serves_every_value(function):
    assert traces(function, frit.tensor([0.7, 1.9, 3.1])) == 1


def test_a_branch_takes_a_trace_for_each_way():
    assert traces(lambda x, a: x * a if a < 1 else x - a, frit.ones(3)) == 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: x**a,
        lambda x, a: x * math.sqrt(a),
        lambda x, a: x * float(np.float32(3) * a),
        lambda x, a: x + frit.tensor(a) + frit.full((3,), a),
        lambda x, a: (x, f"{a:.3f}", round(a, 1), a.is_integer()),
        lambda x, a: x * a if type(a) is float else x,
        lambda x, a: x * {0.1: 5}.get(a, 2),
        lambda x, a: x.int().clamp(max=a),
        lambda x, a: x.int().masked_fill(x > 1, a),
    ],
)
def test_what_needs_the_value_gets_it(function):
    traces(function, frit.tensor([0.7, 1.9, 3.1]), VALUES[:5])


def test_errors_are_those_of_the_plain_call():
    x = frit.ones(2)
    divide = frit.compile(lambda x, a: x * (1 / a))
    fill = frit.compile(lambda x, a: x.half().masked_fill(x > 0, a))
    show = frit.compile(lambda x, a: json.dumps(a))
    assert divide(x, 4.0).tolist() == [0.25, 0.25] and fill(x, 2.0).tolist() == [2, 2]
    assert show(x, 1.5) == "1.5"
    with pytest.raises(ZeroDivisionError):
        divide(x, 0.0)
    with pytest.raises(frit.Error, match="does not fit"):
        fill(x, 1e9)
    assert divide(x, 2).tolist() == [0.5, 0.5]


def test_a_learning_rate_may_change_on_every_step():
    def train(wrap):
        w = frit.ones(4, requires_grad=True)

        def step(x, *, rates):
            w.grad = None
            (w * w * x).sum().backward()
            frit.optim.sgd_(w, w.grad, lr=rates[0] * rates[1])

        step = wrap(step)
        for i in range(30):
            step(frit.arange(4.0), rates=(0.1, 0.9**i))
        return w, step

    (w, compiled), (expected, _) = train(frit.compile), train(lambda step: step)
    assert bits(w) == bits(expected)
    assert compiled._traces.trace_count <= 2 and "uncompiled" not in frit.explain(compiled)


def test_many_shapes_share_their_kernels():
    compiled = frit.compile(lambda x: frit.softmax(x * 3, -1))
    for rows in range(20, 60):
        x = frit.tensor(np.random.default_rng(rows).random((rows, 100), np.float32))
        np.testing.assert_allclose(compiled(x).sum(-1).numpy(), 1, rtol=1e-5)
        if rows == 22:
            before = frit.stats()
    assert frit.stats()["compiles"] - before["compiles"] <= 2
    assert frit.stats()["disk_hits"] - before["disk_hits"] <= 2
