"""The back end's rules for linear algebra and bags, judged by PyTorch's eager mode."""

import frit
import pytest
import torch
from test_backend import compiled, fresh  # noqa: F401
from torch import linalg
from torch.nn import functional as F
from torch.testing import assert_close


def check(function, *inputs):
    ours, theirs = compiled(function)(*inputs), function(*inputs)
    assert_close(ours, theirs)
    variables, seeds = [x for x in inputs if x.requires_grad], list(map(torch.randn_like, theirs))
    assert_close(*(torch.autograd.grad(y, variables, seeds) for y in (ours, theirs)))
    assert frit.torch_report() == {}


def variable(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def test_solves_and_determinants_save_the_factors_that_their_gradients_expect():
    def f(a, b):
        solutions = linalg.solve(a, b), linalg.solve(a.mT, b[0, :, 0]), linalg.inv(a)
        return *solutions, a.det(), a.mT.slogdet()[1], linalg.cholesky(a @ a.mT)

    check(f, variable(2, 5, 5), variable(2, 5, 3))


def test_spectra_agree_but_for_the_signs_of_vectors():
    def f(a):
        values, vectors = linalg.eigh(a.mT @ a)
        u, _, vh = linalg.svd(a, full_matrices=False)
        return values, vectors.abs(), u @ vh, linalg.pinv(a), a[:3].matrix_exp()

    check(f, variable(4, 3))


def test_distances_of_an_empty_batch_and_a_celu_of_negative_alpha():
    def f(a, none):
        return torch.cdist(a, none, 3), torch.cdist(a, a[None] + 1, 3), F.celu(a, -1.5)

    check(f, variable(4, 5), variable(0, 3, 5))


def test_weight_norms_and_counts():
    def f(v, g, h, counts):
        rows = v.repeat_interleave(counts, 0, output_size=4)
        histogram = counts.double().histc(3, 0, 2)
        return torch._weight_norm(v, g, 0), torch._weight_norm(v, h, 2), rows * histogram

    check(f, variable(3, 2, 3), variable(3, 1, 1), variable(1, 1, 3), torch.tensor([2, 0, 2]))


@pytest.mark.parametrize("options", [{}, {"activation": "gelu", "norm_first": True}])
@torch.no_grad()
def test_the_fused_encoder_layer_with_each_kind_of_mask(options):
    def f(x, future, padding):
        return layer(x), layer(x, future), layer(x, None, padding), layer(x, future, padding)

    layer = torch.nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, **options).eval()
    for weight in layer.parameters():
        weight.normal_(0, 0.5)
    padding = torch.arange(3) > torch.arange(3)[:, None].flip(0)
    inputs = torch.randn(3, 3, 8), torch.ones(3, 3).triu(1).bool(), padding
    assert_close(compiled(f)(*inputs), f(*inputs))
    assert frit.torch_report() == {}


def test_a_bad_matrix_is_told_by_info():
    def f(a):
        return linalg.cholesky_ex(a).info, linalg.inv_ex(a).info, linalg.lu_factor_ex(a), a.det()

    a = torch.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 4]], [[0, 1], [0, 1]], [[-1, 0], [0, 1]]])
    assert_close(compiled(f)(a), f(a))
    assert frit.torch_report() == {}


@pytest.mark.parametrize("options", [{}, {"padding_idx": 2, "include_last_offset": True}])
def test_bags_may_be_empty_tied_or_padded(options):
    def f(weight, shares, indices, offsets):
        modes = ("sum", shares), ("mean", None), ("max", None)
        return [
            F.embedding_bag(indices, weight, offsets, mode=mode, per_sample_weights=each, **options)
            for mode, each in modes
        ]

    weight = torch.randint(-1, 2, (5, 4)).float().requires_grad_()
    indices, offsets = torch.tensor([4, 1, 4, 2, 0, 2, 3]), torch.tensor([0, 3, 3, 4, 7])
    check(f, weight, torch.randn(7, requires_grad=True), indices, offsets)
