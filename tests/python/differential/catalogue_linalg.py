"""Draws calls of the solvers and factorisations, of matrices that are far from singular."""

import torch
from catalogue import EXPRESSIONS, call, samples
from operands import Operand


def batch(d):
    d.prefer(("float32", "float64"))
    d.kind = "smooth"
    return tuple(min(size, 3) for size in d.shape(0, 2))


def matrices(d, shape, shuffled=True, symmetric=False, maybe_zero=True):
    """One element dominates each row and column. It is on the diagonal unless they are shuffled."""
    shape = d.spoil(shape)
    drawn = d.tensor(shape)
    if len(shape) < 2 or not drawn.base.is_floating_point():
        return drawn
    values = drawn.values / 8
    if symmetric and shape[-1] == shape[-2]:
        values = values + values.mT
    values = values + 3 * torch.eye(*shape[-2:], dtype=values.dtype)
    if shuffled:
        values = values[..., d.sample(range(shape[-2]), shape[-2]), :]
    if d.chance(0.05) and maybe_zero:
        values = values * 0
    if d.flag():
        return Operand(
            values.permute(*reversed(range(len(shape)))).contiguous(), "reversed axes", shape
        )
    return Operand(values.contiguous(), "contiguous", shape)


def system(d, left=True, **options):
    before, n = batch(d), d.size()
    sides = (n, d.size()) if left else (d.size(), n)
    a = matrices(d, (*d.broadcasting(before), n, n), **options)
    return a, d.tensor(d.spoil((*d.broadcasting(before), *sides)))


@samples("linalg.solve")
def solve(d):
    a, b = system(d, left := d.chance(0.7))
    return call(a, d.tensor(d.choice((a.shape[:-1], a.shape[-1:]))) if d.flag() else b, left=left)


@samples("linalg.solve_triangular")
def solve_triangular(d):
    a, b = system(d, left := d.flag(), shuffled=False)
    return call(a, b, upper=d.flag(), left=left, unitriangular=d.flag())


@samples("cholesky_solve")
def cholesky_solve(d):
    a, b = system(d, shuffled=False)
    return call(b, a, upper=d.flag())


@samples("linalg.cholesky .cholesky")
def cholesky(d):
    before, n = batch(d), d.size()
    return call(matrices(d, (*before, n, n), d.chance(0.1), symmetric=True), upper=d.flag())


@samples("linalg.inv inverse linalg.det det linalg.slogdet slogdet")
def square(d):
    before, n = batch(d), d.size()
    return call(matrices(d, (*before, n, n)))


@samples("linalg.lu_factor")
def lu_factor(d):
    return call(matrices(d, (*batch(d), d.size(), d.size())))


@samples("linalg.inv_ex linalg.lu linalg.lu_factor_ex")
def regular(d):
    before, n = batch(d), d.size()
    return call(matrices(d, (*before, n, n), maybe_zero=False))


@samples("linalg.lu_solve")
def lu_solve(d):
    a, b = system(d, left := d.flag(), maybe_zero=False)
    return call(a, b, left=left, adjoint=d.flag())


EXPRESSIONS["linalg.lu_solve"] = lambda t, a, b, **options: t.linalg.lu_solve(
    *t.linalg.lu_factor(a), b, **options
)


@samples("linalg.qr")
def qr(d):
    """Never of zeros, where it has no derivative."""
    a = matrices(d, (*batch(d), d.size(), d.size()), maybe_zero=False)
    return call(a, mode=d.choice(("reduced", "reduced", "complete", "r")))


@samples("linalg.svdvals linalg.pinv pinverse linalg.matrix_rank")
def of_singular_values(d):
    return call(matrices(d, (*batch(d), d.size(), d.size()), maybe_zero=False))


@samples("linalg.matrix_norm linalg.norm")
def matrix_norm(d):
    a = matrices(d, (*batch(d), 1 + d.size(), 1 + d.size()), maybe_zero=False)
    order = d.choice(("fro", "nuc", 1, -1, float("inf"), -float("inf"), 3))
    return call(a, order, d.choice(((-2, -1), (-1, -2), (0, -1))), d.flag())


@samples("linalg.cross")
def cross(d):
    shape = (*d.shape(0, 2), 3)
    return call(d.tensor(shape), d.tensor(d.spoil(shape)))


@samples("linalg.matrix_exp")
def matrix_exp(d):
    """With one batch axis at most, since PyTorch fails on several that are strided."""
    n = d.size()
    return call(matrices(d, (*batch(d)[:1], n, n)))
