"""Loops written in Python: what repeats is planned once, and the same call is cut the same way."""

import frit
import numpy as np
import pytest


def plans_of(work):
    before = frit.stats()["plans"]
    result = work()
    return frit.stats()["plans"] - before, result


def swing(lib, stiffness, steps):
    x, v = lib.ones(8, dtype=lib.float64), lib.zeros(8, dtype=lib.float64)
    for _ in range(steps):
        v = v - 0.01 * stiffness * lib.sin(x) + 0.001 * (x.mean() - x)
        x = x + 0.01 * v
    return (x * x).sum()


def test_plans_do_not_grow_with_the_steps_and_the_gradient_is_right():
    values = np.linspace(1, 2, 8)
    stiffness = frit.tensor(values).requires_grad_()

    def slope(steps):
        return frit.autograd.grad(swing(frit, stiffness, steps), stiffness)[0].sum().item()

    plans, found = plans_of(lambda: slope(1200))
    assert plans < 40
    difference = swing(np, values + 1e-6, 1200) - swing(np, values - 1e-6, 1200)
    assert found == pytest.approx(difference / 2e-6, rel=1e-5)
    assert plans_of(lambda: slope(1200))[0] <= 1
    for _ in range(3):
        assert plans_of(lambda: slope(1200)) == (0, found)


def test_the_steps_of_a_loop_find_one_plan():
    x = frit.ones(8)
    for _ in range(500):
        x = frit.sin(x - x.mean()) + x
    hits = frit.stats()["plan_hits"]
    plans, _ = plans_of(x.tolist)
    assert plans <= 4 and frit.stats()["plan_hits"] - hits >= 20


@pytest.mark.parametrize("feeds_back", [False, True])
def test_rows_are_read_and_written_step_by_step(feeds_back):
    def run(lib, inputs):
        rows, x = lib.zeros((301, 3), dtype=lib.float64), lib.zeros(3, dtype=lib.float64)
        for t, row in enumerate(inputs * 2):
            x = 0.5 * (rows[t] if feeds_back else x) + lib.tanh(row)
            rows[t + 1] = x
        return rows

    inputs = np.random.default_rng(0).standard_normal((300, 3))
    plans, found = plans_of(lambda: run(frit, frit.tensor(inputs)).numpy())
    assert plans < 10
    np.testing.assert_allclose(found, run(np, inputs), atol=1e-12)


def test_a_bad_index_in_a_piece_undoes_only_what_depends_on_it():
    table, total, count = frit.arange(4.0), frit.zeros(1), frit.zeros(1)
    indices = frit.tensor([[9 if t == 250 else 1] for t in range(400)])
    frit.realize(table, total, count)
    for index in indices:
        total += table.index_select(0, index)
        count += 1
    with pytest.raises(IndexError):
        total.item()
    assert (total.item(), count.item()) == (250, 400)
