"""The names that are short formulas in Python give what PyTorch's give."""

import itertools

import frit
import numpy as np
import pytest
import torch

SINGULAR_THEN_REGULAR = [[[1.0, 2], [2, 4]], [[2, 1], [1, 2]]]
PROGRAMS = {
    "cholesky_ex": lambda t, a: t.linalg.cholesky_ex(a).info,
    "lu_factor_ex": lambda t, a: t.linalg.lu_factor_ex(a).info,
    "inv_ex": lambda t, a: t.linalg.inv_ex(a).inverse.isfinite().all((1, 2)),
    "solve_ex": lambda t, a: t.linalg.solve_ex(a, a[0, 0]).result[1],
    "svd": lambda t, a: (lambda u, s, v: u * s[:, None] @ v.mT)(*a.svd()),
    "nuclear norm": lambda t, a: t.norm(a, "nuc", (2, 0), keepdim=True),
    "fill_diagonal_": lambda t, a: a.fill_diagonal_(7),
    "bernoulli_": lambda t, a: a.bernoulli_((a > 1).float()),
    "leaky_relu_": lambda t, a: (t.nn.functional.leaky_relu_(a.sub_(2)), a)[1],
    "elu_": lambda t, a: (t.nn.functional.elu_(a.sub_(2)), a)[1],
    "hardtanh_": lambda t, a: (t.nn.functional.hardtanh_(a.sub_(2)), a)[1],
    "huber_loss": lambda t, a: t.nn.functional.huber_loss(a, a * 0.5, weight=a),
    "reflection with the value 0": lambda t, a: t.nn.functional.pad(a, (1, 1), "reflect", 0.0),
    "unravel_index": lambda t, a: t.stack(t.unravel_index(a.byte(), (2, 300))),
    "sizes": lambda t, a: t.tensor([a.nbytes, a.itemsize, a.type(t.int8).nbytes, a.nelement()]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_spelling_agrees_with_pytorch(name, reference):
    actual, expected = (PROGRAMS[name](t, t.tensor(SINGULAR_THEN_REGULAR)) for t in (frit, torch))
    np.testing.assert_allclose(actual.numpy(), expected.numpy(), atol=1e-5, strict=True)


def test_dtypes_promote_as_in_pytorch(reference):
    def promoted(t):
        dtypes = t.bool, t.uint8, t.int8, t.int64, t.bfloat16, t.float32, t.float64, t.complex64
        operands = [t.ones(shape, dtype=each) for each in dtypes for shape in ((), (2,))]
        found = [t.result_type(*pair) for pair in itertools.product(operands, [*operands, 1, 0.5])]
        found += [t.promote_types(*pair) for pair in itertools.product(dtypes, dtypes)]
        return [str(each).partition(".")[2] for each in found]

    assert promoted(frit) == promoted(torch)


def test_gumbel_softmax_draws_by_the_probabilities_and_has_a_gradient(reference):
    logits = frit.tensor([0.2, 0.8]).log().requires_grad_()
    drawn = frit.nn.functional.gumbel_softmax(logits.expand(4000, 2), hard=True)
    assert drawn.unique().tolist() == [0, 1]
    assert drawn.mean(0).tolist() == pytest.approx([0.2, 0.8], abs=0.04)
    drawn[:, 0].sum().backward()
    assert logits.grad[0] > 0 > logits.grad[1]


def test_inference_mode_records_no_history(reference):
    x = frit.ones(1, requires_grad=True)
    with frit.inference_mode():
        assert not (x * 2).requires_grad
        with frit.inference_mode(False):
            assert (x * 2).requires_grad
