"""Calls of the special functions, statistics, further products and rearrangements."""

import math

from catalogue import (
    along_an_axis,
    binary_of_tensors,
    call,
    gathering,
    length,
    lettered,
    reduction,
    resized,
    samples,
    split_with_sizes,
    unary,
    with_axis,
)
from catalogue_linalg import matrices
from operands import FLOATS, Operand


def of_floats(sampler):
    def draw(d):
        d.prefer(FLOATS)
        return sampler(d)

    return draw


def smooth(sampler):
    """Without ties, kinks or special values."""

    def draw(d):
        d.main_dtype, d.kind = d.choice(("float32", "float64")), "smooth"
        return sampler(d)

    return draw


samples("""asinh(_) deg2rad(_) rad2deg(_) erfc(_) erfinv(_) lgamma(_) digamma(_) i0(_)
    sinc(_) isposinf isneginf signbit positive special.erfcx special.ndtr special.log_ndtr
    special.ndtri special.i0e special.i1 special.i1e special.entr argwhere ravel fliplr
    atleast_1d atleast_2d atleast_3d alias_copy t_copy .nan_to_num_""")(unary)
samples("fmax fmin copysign(_) xlogy(_) special.xlog1py rsub float_power kron")(binary_of_tensors)
samples("nansum")(reduction)
samples("nanmean")(of_floats(reduction))
samples("var_mean std_mean")(smooth(lambda d: call(*reduction(d).args, correction=0)))
samples("msort")(smooth(lambda d: call(d.tensor(writable=True))))
samples("flipud")(lambda d: call(d.tensor(d.shape(1))))
samples("diagflat")(lambda d: call(d.tensor((d.size(), 2)), d.randint(-2, 2)))
samples("unsqueeze_copy unbind_copy")(along_an_axis)
samples("split_with_sizes")(split_with_sizes)
samples("logdet")(smooth(lambda d: call(matrices(d, (3, 3), maybe_zero=False))))
samples("cholesky_inverse")(smooth(lambda d: call(matrices(d, (3, 3), False, maybe_zero=False))))


@samples("hypot(_) nextafter(_) logaddexp2 ldexp(_) heaviside dist broadcast_tensors")
def pair_of_floats(d):
    d.prefer(FLOATS)
    x = d.tensor(writable=True)
    return call(x, d.tensor(d.broadcasting(x.shape)))


@samples("addcmul(_) addcdiv(_)")
def scaled_sum(d):
    x = d.tensor(writable=True)
    return call(x, *(d.tensor(d.broadcasting(x.shape)) for _ in range(2)), value=d.randint(1, 3))


samples(".round")(of_floats(lambda d: call(d.tensor(), decimals=d.choice((-1, 1, 2)))))


def within(d, low, high):
    """In a function's domain, unless the case is for special values, and so for no derivative."""
    d.prefer(FLOATS)
    inside = d.kind != "special" and d.main_dtype in FLOATS
    return d.tensor(element=(lambda: d.uniform(low, high)) if inside else None, writable=True)


samples("acosh(_)")(lambda d: call(within(d, 1, 9)))
samples("logit(_)")(lambda d: call(within(d, 0, 1), d.maybe(0.1)))
samples("polygamma")(smooth(lambda d: call(d.randint(0, 4), within(d, -4, 9))))
samples("mvlgamma")(smooth(lambda d: call(within(d, 2, 30), d.randint(1, 3))))


# Statistics.


def distinct(d):
    """A tensor without ties, among which PyTorch chooses freely, and an axis of it."""
    x, dim, axis = with_axis(d)
    if x.dtype != "bool":
        x = d.distinct_indices(x.shape or (1,), axis, 0)
        x.base = x.base.to(d.tensor(()).base.dtype)
    return x, dim, axis


@samples("median nanmedian aminmax")
def middle(d):
    x, dim, _ = with_axis(d)
    return call(x, dim=dim, keepdim=d.flag()) if d.chance(0.7) else call(x)


@samples("kthvalue")
def kthvalue(d):
    d.prefer(FLOATS)
    x, dim, axis = distinct(d)
    return call(x, d.randint(d.chance(0.9), length(x, axis) + 1), dim, d.flag())


samples("mode")(lambda d: call(*with_axis(d)[:2], d.flag()))


@samples("quantile nanquantile")
def quantile(d):
    d.prefer(("float32", "float64"))
    d.kind = d.kind.replace("whole", "smooth")  # PyTorch chooses freely among ties.
    x, dim, _ = with_axis(d)
    q = d.choice((0, 0.3, 0.5, 1, d.tensor(d.shape(0, 1), element=d.random)))
    method = d.choice(("linear", "linear", "lower", "higher", "midpoint", "nearest"))
    return call(x, q, d.choice((dim, dim, None)), d.flag(), interpolation=method)


@samples("corrcoef")
def observations(d):
    d.prefer(("float32", "float64"))
    d.kind = "smooth"
    return call(d.tensor(d.choice(((), (1,), (3,))) + (d.randint(3, 9),)))


@samples("cov")
def covariance(d):
    (x,) = observations(d).args
    counts = d.maybe(d.tensor(x.shape[-1:], "int64", lambda: d.randint(1, 3)))
    return call(x, correction=d.randint(0, 1), fweights=counts)


def in_order(d, shape):
    values = d.tensor(shape).values.nan_to_num(0, math.inf, -math.inf)
    return Operand(values.sort(-1).values.contiguous(), "contiguous", shape)


@samples("searchsorted")
def searching(d):
    shape = d.shape(1, 3)
    values = d.mixed(d.spoil((*shape[:-1], d.size())) if shape[:-1] else d.shape())
    return call(in_order(d, shape), values, right=d.flag(), out_int32=d.flag())


samples("bucketize")(lambda d: call(d.tensor(), in_order(d, (d.size(),)), right=d.flag()))
samples("isin")(lambda d: call(d.tensor(), d.tensor(d.choice((d.shape(), (70,)))), invert=d.flag()))


@samples("bincount")
def counting(d):
    x = d.indices((d.size() + 1,), 6, -d.chance(0.1))
    return call(x, d.maybe(d.tensor(d.spoil(x.shape))), d.randint(0, 9))


@samples("histc")
def histogram(d):
    d.prefer(("float32", "float64"))
    d.kind = "smooth"
    return call(d.tensor(), d.randint(1, 5), *d.choice(((), (-1, 2))))


@samples("unique unique_consecutive")
def distinct_slices(d):
    x = d.tensor([min(n, 3) or 1 for n in d.shape(1, 3)], element=lambda: d.randint(0, 1))
    dim = d.maybe(d.axis(len(x.shape)))
    return call(x, return_inverse=d.flag(), return_counts=d.flag(), dim=dim)


@samples("diff")
def differences(d):
    x, dim, axis = with_axis(d)
    return call(x, d.randint(0, 3), dim, d.maybe(d.tensor(resized(x.shape, axis, 2))))


@samples("gradient")
def slopes(d):
    d.main_dtype, d.kind = d.choice(("float32", "float64")), "smooth"
    y, dim, axis = with_axis(d, 1)
    places = d.tensor((y.shape[axis],), writable=True).values.abs().add(0.5).cumsum(0)
    spacing = d.choice((0.5, [Operand(places, "contiguous", (y.shape[axis],))]))
    return call(y, spacing=spacing, dim=dim, edge_order=d.randint(1, 2))


@samples("trapezoid cumulative_trapezoid")
def integral(d):
    d.main_dtype = d.choice(FLOATS)
    y, dim, axis = with_axis(d, 1)
    x = d.tensor(d.choice((y.shape, (y.shape[axis],))))
    return call(y, x, dim=dim) if d.flag() else call(y, dx=0.5, dim=dim)


# Indexing.


@samples("scatter_reduce(_)")
def combining(d):
    x, dim, index = gathering(d).args
    how = d.choice(("sum", "prod", "mean", "amax", "amin"))
    return call(x, dim, index, d.tensor(d.spoil(index.shape)), how, include_self=d.flag())


@samples("index_reduce(_)")
def combining_slices(d):
    x, dim, axis = with_axis(d, 1)
    count, how = d.size(), d.choice(("prod", "mean", "amax", "amin"))
    index, source = d.indices((count,), x.shape[axis]), d.tensor(resized(x.shape, axis, count))
    return call(x, dim, index, source, how, include_self=d.flag())


@samples("masked_scatter(_)")
def filling_in_order(d):
    x = d.tensor(writable=True)
    count = d.choice((math.prod(x.shape), math.prod(x.shape) + 3, d.size()))
    return call(x, d.mask(d.broadcasting(x.shape)), d.tensor((count,)))


@samples("take")
def taking(d):
    x = d.tensor(writable=True)
    return call(x, d.indices(d.shape(0, 2), math.prod(x.shape), -math.prod(x.shape)))


@samples("put(_)")
def putting(d):
    x, index = taking(d).args
    return call(x, index, d.tensor(index.shape), True)


@samples("take_along_dim")
def taking_along(d):
    x, dim, axis = with_axis(d, 1)
    shape = resized([d.choice((1, n)) for n in x.shape], axis, d.size())
    return call(x, d.indices(shape, x.shape[axis] - 1), dim)


samples("fill")(lambda d: call(d.tensor(), d.randint(0, 3)))
samples("unravel_index")(lambda d: call(d.indices(d.shape(0, 2), 23), (2, 3, 4)))


@samples(".repeat_interleave")
def repeating(d):
    x, dim, axis = with_axis(d, 1)
    return call(x, d.indices(d.choice(((), (x.shape[axis],))), 3, -d.chance(0.05)), dim)


# Rearrangements.


@samples("movedim")
def moving(d):
    x = d.tensor()
    source = d.axes(len(x.shape))
    return call(x, source, d.sample(range(max(len(x.shape), len(source))), len(source)))


@samples("unflatten")
def unflattening(d):
    x, dim, axis = with_axis(d)
    return call(x, dim, d.choice(((1, -1), (-1, 3), (length(x, axis), 1))))


@samples("hsplit vsplit dsplit tensor_split")
def cutting(d):
    return call(d.tensor(), d.choice((d.randint(1, 4), [d.randint(-3, 5) for _ in range(2)])))


@samples("hstack vstack dstack column_stack")
def joining(d):
    shape = d.shape(0, 3)
    return call([d.mixed(d.spoil(shape)) for _ in range(d.randint(1, 3))])


def several(d, *ranks):
    return [d.tensor(d.shape(*ranks)) for _ in range(d.randint(1, 3))]


samples("meshgrid")(lambda d: call(*several(d, 0, 1), indexing=d.choice(("ij", "xy"))))
samples("cartesian_prod")(lambda d: call(*several(d, 1, 1)))
samples("block_diag")(lambda d: call(*several(d, 0, 2)))
samples("rot90")(lambda d: call(d.tensor(d.shape(2, 4)), d.randint(-2, 4), (d.axis(2), d.axis(2))))
samples("tile")(lambda d: call(d.tensor(d.shape(0, 3)), [d.randint(0, 2) for _ in d.shape(1, 3)]))


@samples("diag_embed")
def embedding_a_diagonal(d):
    x = d.tensor(d.shape(1, 3))
    return call(x, d.randint(-2, 2), *(d.axis(len(x.shape) + 1) for _ in range(2)))


def scatter_into(view, arguments):
    def sampler(d):
        x = d.tensor(tuple(n + 1 for n in d.shape(2, 3)), writable=True)
        given = arguments(d)
        return call(x, d.tensor(d.spoil(view(x.values, *given).shape)), *given)

    return sampler


samples("select_scatter")(scatter_into(lambda x, *a: x.select(*a), lambda d: (d.randint(-2, 1), 0)))
samples("diagonal_scatter")(scatter_into(lambda x, k: x.diagonal(k), lambda d: (d.randint(-1, 1),)))
samples("slice_scatter")(
    scatter_into(lambda x, *a: x[:, slice(*a[1:])], lambda d: (1, d.randint(0, 2), 5, 2))
)


@samples(".sum_to_size")
def unbroadcasting(d):
    x = d.tensor()
    return call(x, d.broadcasting(x.shape))


# Products and distances.


def product_with_addend(d, letters, spread):
    addend, x, y = lettered(d, *letters.split())
    addend = d.tensor(addend.shape[spread:], writable=True)
    return call(addend, x, y, beta=d.randint(0, 2), alpha=d.randint(1, 2))


ADDENDS = {"addmm": "ik ij jk", "addmv": "i ij j", "addr": "ik i k", "baddbmm": "bik bij bjk"}
for name, letters in (ADDENDS | {"addbmm": "ik bij bjk"}).items():
    samples(name)(lambda d, letters=letters: product_with_addend(d, letters, d.chance(0.3)))
    samples(f".{name}_")(lambda d, letters=letters: product_with_addend(d, letters, False))
for name, letters in {"inner": "aij kj", "vdot": "i i", "F.bilinear": "ai aj kij k"}.items():
    samples(name)(lambda d, letters=letters: call(*lettered(d, *letters.split())))
samples("tensordot")(lambda d: call(*lettered(d, "aij", "ijk"), d.choice((0, 2, ([2], [1])))))
samples("linalg.vander")(smooth(lambda d: call(d.tensor(d.shape(1, 2)), N=d.randint(2, 4))))
samples("vander")(lambda d: call(d.indices((d.size(),), 5), d.maybe(3), d.flag()))
samples("matrix_power")(lambda d: call(*lettered(d, "bii"), d.randint(0, 3)))


def order(d):
    return d.choice((1, 2, 2, 3, math.inf))


samples("cdist")(smooth(lambda d: call(*lettered(d, "bij", "kj"), order(d))))
samples("pdist")(smooth(lambda d: call(*lettered(d, "ij"), order(d))))
samples("renorm(_)")(
    of_floats(lambda d: call(d.tensor(d.shape(2), writable=True), order(d), d.axis(2), 1.7))
)
