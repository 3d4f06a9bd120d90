"""For every operation, a way to draw a call of it. A few of the calls are deliberately wrong."""

import functools
import math
import operator
from dataclasses import dataclass

from operands import FLOATS, HUGE_FLOATS, INTEGERS, Dtype, Operand

SAMPLERS = {}
EXPRESSIONS = {}  # For names that are no single function, a function of the module and the rest.


@dataclass
class Call:
    args: tuple
    kwargs: dict


def call(*args, **kwargs):
    return Call(args, kwargs)


def samples(names):
    """Names are those of the module, or start with a submodule, "F." for nn.functional, "." for a
    method and "operator." for one of Python's operators. "x(_)" stands for both "x" and ".x_"."""

    def register(sampler):
        for name in names.split():
            plain = name.removesuffix("(_)")
            for each in [plain] if plain == name else [plain, f".{plain}_"]:
                SAMPLERS[each] = sampler
        return sampler

    return register


def resolve(t, name):
    if name in EXPRESSIONS:
        return functools.partial(EXPRESSIONS[name], t)
    owner, dot, attribute = name.rpartition(".")
    if dot and not owner:
        return lambda self, *args, **kwargs: getattr(self, attribute)(*args, **kwargs)
    owners = {"": t, "F": t.nn.functional, "operator": operator}
    return getattr(owners.get(owner) or getattr(t, owner), attribute)


def with_axis(d, low=0):
    """A tensor, one of its axes as a user might give it, and that axis counted from the front."""
    x = d.tensor(d.shape(low), writable=True)
    dim = d.axis(len(x.shape))
    return x, dim, dim % max(len(x.shape), 1)


def resized(shape, axis, size):
    return tuple(size if i == axis else each for i, each in enumerate(shape))


def length(x, axis):
    return x.shape[axis] if x.shape else 1


# Elementwise.


@samples("""neg(_) abs(_) sign(_) square(_) floor(_) ceil(_) trunc(_) round(_)
    logical_not(_) reciprocal(_) sqrt(_) rsqrt(_) exp(_) exp2(_) expm1(_) log(_) log2(_) log10(_)
    log1p(_) sin(_) cos(_) tan(_) asin(_) acos(_) atan(_) sinh(_) cosh(_) tanh(_) atanh(_) erf(_)
    sigmoid(_) relu(_) isnan isinf isfinite nan_to_num operator.neg operator.abs
    F.relu F.silu F.logsigmoid clone detach .contiguous .zero_ t nonzero zeros_like ones_like
    .float .double .half .bfloat16 .bool frac(_)""")
def unary(d):
    d.specials += HUGE_FLOATS
    return call(d.tensor(writable=True))


@samples("""add(_) sub(_) mul(_) floor_divide(_) remainder(_) fmod(_) pow(_) eq(_) ne(_) lt(_) le(_)
    gt(_) ge(_) clamp_min(_) clamp_max(_) .copy_ operator.iadd operator.isub operator.imul
    operator.itruediv""")
def binary(d):
    d.specials += HUGE_FLOATS
    x = d.tensor(writable=True)
    return call(x, d.operand(x.shape))


@samples("atan2(_) logical_and(_) logical_or(_) logical_xor(_) maximum minimum logaddexp")
def binary_of_tensors(d):
    x = d.tensor(writable=True)
    return call(x, d.mixed(d.broadcasting(x.shape)))


@samples("""operator.add operator.sub operator.mul operator.truediv operator.floordiv operator.mod
    operator.pow operator.lt operator.ge operator.eq""")
def either_order(d):
    x = d.tensor()
    return call(*d.sample([x, d.operand(x.shape)], 2))


@samples("bitwise_not(_) operator.invert")
def bits(d):
    d.prefer(("bool", *INTEGERS))
    return unary(d)


@samples("""bitwise_and(_) bitwise_or(_) bitwise_xor(_) bitwise_left_shift(_) bitwise_right_shift(_)
    operator.and_ operator.or_ operator.xor operator.lshift operator.irshift""")
def pairs_of_bits(d):
    d.prefer(("bool", *INTEGERS))
    return binary(d)


@samples("div(_)")
def division(d):
    return call(*binary(d).args, rounding_mode=d.choice((None, "floor", "trunc")))


@samples("clamp(_)")
def clamp(d):
    x = d.tensor(writable=True)
    bound = d.number if d.flag() else lambda: d.tensor(d.broadcasting(x.shape))
    return call(x, min=d.choice((bound(), bound(), None)), max=d.choice((bound(), bound(), None)))


@samples("lerp(_)")
def lerp(d):
    d.prefer(FLOATS)
    x = d.tensor(writable=True)
    weight = d.uniform(-1, 2) if d.flag() else d.tensor(d.broadcasting(x.shape))
    return call(x, d.tensor(d.broadcasting(x.shape)), weight)


@samples("where")
def where(d):
    shape = d.shape()
    return call(d.mask(d.broadcasting(shape)), d.operand(shape), d.operand(shape))


@samples("isclose allclose")
def closeness(d):
    x = d.tensor()
    other = d.choice((x, d.tensor(d.broadcasting(x.shape))))
    return call(x, other, rtol=d.choice((1e-5, 0.5)), atol=d.choice((0, 1.0)), equal_nan=d.flag())


@samples("equal")
def equality(d):
    x = d.tensor()
    return call(x, d.choice((x, d.tensor(d.spoil(x.shape)))))


@samples(".to")
def conversion(d):
    d.specials += HUGE_FLOATS
    return call(d.tensor(), d.dtype())


@samples(".fill_ full_like")
def filling(d):
    return call(d.tensor(writable=True), d.number())


# Creation.


@samples("zeros ones")
def filled(d):
    return call(d.shape(), dtype=d.maybe(d.dtype()))


@samples("full")
def full(d):
    return call(d.shape(), d.number(), dtype=d.maybe(d.dtype()))


@samples("arange")
def arange(d):
    bounds = [d.choice((0, 1, 3, 10, 17, -4, 0.5, 2.25, -1)) for _ in range(d.randint(1, 3))]
    # PyTorch truncates the step of an int64 range, and then divides by it unchecked.
    dtypes = ("uint8", "int32", "float64") + ("int64",) * (bounds[2:] != [0.5])
    return call(*bounds, dtype=d.maybe(Dtype(d.choice(dtypes))))


@samples("linspace")
def linspace(d):
    return call(d.randint(0, 3), d.uniform(0, 9), d.size(), dtype=d.maybe(d.dtype()))


@samples("eye")
def eye(d):
    return call(d.size(), d.size(), dtype=d.maybe(d.dtype()))


# Reductions.


@samples("sum mean amax amin any all logsumexp")
def reduction(d):
    x = d.tensor()
    return call(x, d.choice((d.axis, d.axes))(len(x.shape)), keepdim=d.flag())


@samples("prod argmax argmin max min")
def reduction_of_one_axis(d):
    x, dim, _ = with_axis(d)
    return call(x, dim, keepdim=d.flag()) if d.chance(0.7) else call(x)


@samples("count_nonzero squeeze")
def over_axes(d):
    x = d.tensor()
    return call(x, d.axes(len(x.shape))) if d.chance(0.7) else call(x)


@samples("var std")
def spread(d):
    d.prefer(FLOATS)
    return call(*reduction(d).args, correction=d.choice((0, 1, 1, 2)), keepdim=d.flag())


@samples("norm")
def norm(d):
    d.prefer(FLOATS)
    x, dims = reduction(d).args
    return call(x, d.choice((0, 1, 2, 2, 3, 0.5, math.inf, -math.inf)), dims, keepdim=d.flag())


@samples("softmax log_softmax cumsum(_) cumprod(_) cummax cummin logcumsumexp unsqueeze unbind")
def along_an_axis(d):
    return call(*with_axis(d)[:2])


@samples("sort argsort")
def sorting(d):
    x, dim, _ = with_axis(d)
    return call(x, dim=dim, descending=d.flag(), stable=True)


@samples("topk")
def topk(d):
    x, dim, axis = with_axis(d)
    return call(x, d.randint(not x.shape, length(x, axis) + d.chance(0.1)), dim, largest=d.flag())


# Shapes.


@samples("reshape .view")
def reshaping(d):
    x = d.tensor()
    shape = list(x.shape)
    for _ in range(d.randint(0, 2)):
        at = d.randint(0, len(shape))
        shape[at : at + 2] = d.choice(([math.prod(shape[at : at + 2])], [1, *shape[at : at + 2]]))
    if shape and d.flag():
        shape[d.randrange(len(shape))] = -1
    return call(x, d.spoil(d.choice((shape, shape[::-1]))))


@samples("transpose flatten")
def two_axes(d):
    x, dim, _ = with_axis(d)
    return call(x, dim, d.axis(len(x.shape)))


@samples("diagonal")
def diagonal(d):
    x, dim, _ = with_axis(d, 1)
    return call(x, d.randint(-3, 3), dim, d.axis(len(x.shape)))


@samples("permute")
def permutation(d):
    x = d.tensor()
    return call(x, d.spoil(d.sample(range(len(x.shape)), len(x.shape))))


@samples(".expand broadcast_to")
def expansion(d):
    shape = d.shape()
    return call(d.tensor(d.broadcasting(shape)), [-1 if d.chance(0.1) else n for n in shape])


@samples("as_strided")
def restriding(d):
    x = d.tensor((40,), writable=True)
    shape = d.shape(0, 3)
    return call(x, shape, [d.randint(0, 4) for _ in shape], d.randint(0, 5))


@samples("select")
def selection(d):
    x, dim, axis = with_axis(d)
    return call(x, dim, d.axis(length(x, axis)))


@samples("narrow .unfold")
def two_lengths(d):
    x, dim, axis = with_axis(d)
    first = d.randint(-d.chance(0.2), length(x, axis))
    return call(x, dim, first, d.randint(0, max(2, length(x, axis) - first)))


@samples("split chunk repeat_interleave")
def counted(d):
    x, dim, _ = with_axis(d)
    return call(x, d.randint(-d.chance(0.1), 4), dim)


@samples(".split")
def split_with_sizes(d):
    x, dim, axis = with_axis(d)
    first = d.randint(0, length(x, axis))
    return call(x, [first, 0, length(x, axis) - first + d.chance(0.1)], dim)


@samples("cat")
def concatenation(d):
    x, dim, axis = with_axis(d)
    others = [d.mixed(d.spoil(resized(x.shape, axis, d.size()))) for _ in range(d.randint(0, 3))]
    return call([x, *others], dim)


@samples("stack")
def stacking(d):
    shape = d.shape()
    return call([d.mixed(d.spoil(shape)) for _ in range(d.randint(1, 3))], d.axis(len(shape) + 1))


@samples("flip")
def flipping(d):
    x = d.tensor()
    return call(x, d.axes(len(x.shape)))


@samples("roll")
def rolling(d):
    x, dims = flipping(d).args
    return call(x, [d.randint(-9, 9) for _ in dims], dims) if d.flag() else call(x, d.size())


@samples(".repeat")
def repetition(d):
    x = d.tensor(d.shape(0, 3))
    return call(x, [d.choice((0, 1, 1, 2, 2, 3)) for _ in range(d.randint(1, 4))])


@samples("tril(_) triu(_) diag")
def triangle(d):
    return call(d.tensor(d.shape(1, 3), writable=True), d.randint(-3, 3))


@samples("F.pad")
def padding(d):
    x = d.tensor(d.shape(2, 4))
    if d.flag():
        amounts = [d.randint(-1, 3) for _ in range(2 * d.randint(1, len(x.shape)))]
        return call(x, amounts, value=d.maybe(d.choice((0, 1, 2.0))))
    amounts = [d.randint(-1, 2) for _ in range(2 * max(1, len(x.shape) - d.randint(1, 2)))]
    return call(x, amounts, mode=d.choice(("reflect", "replicate", "circular")))


# Indexing.


def index_like(d, x, axis):
    return resized([d.randint(min(n, 1), n) for n in x.shape], axis, d.randint(0, length(x, axis)))


@samples("gather")
def gathering(d):
    x, dim, axis = with_axis(d)
    return call(x, dim, d.indices(d.spoil(index_like(d, x, axis)), length(x, axis)))


@samples("scatter_add(_)")
def accumulating(d):
    x, dim, index = gathering(d).args
    return call(x, dim, index, d.tensor(d.spoil(index.shape)))


@samples("scatter(_)")
def scattering(d):
    x, dim, axis = with_axis(d, 1)
    index = d.distinct_indices(index_like(d, x, axis), axis, x.shape[axis])
    return call(x, dim, index, d.tensor(d.spoil(index.shape)) if d.chance(0.7) else d.randint(0, 3))


@samples("index_select")
def selecting_slices(d):
    x, dim, axis = with_axis(d)
    return call(x, dim, d.indices(d.spoil((d.size(),)), length(x, axis)))


@samples("index_fill(_)")
def filling_slices(d):
    return call(*selecting_slices(d).args, d.randint(0, 3))


@samples("index_add(_)")
def adding_slices(d):
    x, dim, axis = with_axis(d, 1)
    count = d.size()
    source = d.tensor(d.spoil(resized(x.shape, axis, count)))
    return call(x, dim, d.indices((count,), x.shape[axis]), source)


@samples("index_copy(_)")
def copying_slices(d):
    x, dim, axis = with_axis(d, 1)
    index = d.distinct_indices((d.randint(0, x.shape[axis]),), 0, x.shape[axis])
    return call(x, dim, index, d.tensor(d.spoil(resized(x.shape, axis, index.shape[0]))))


@samples("masked_select")
def masking(d):
    x = d.tensor(writable=True)
    return call(x, d.mask(d.broadcasting(x.shape)))


@samples("masked_fill(_)")
def mask_filling(d):
    return call(*masking(d).args, d.choice((d.number(), d.tensor(()))))


def subscripts(d, shape, indices):
    items = []
    for size in shape[: d.randint(0, len(shape))]:
        bound = [d.maybe(d.randint(-size - 1, size + 1)) for _ in range(2)]
        basic = (d.axis(size), slice(None), slice(*bound, d.maybe(d.randint(1, 3))))
        items.append(d.choice((*basic, *basic, indices(size), indices(size), d.mask((size,)))))
    for extra in (None, None, Ellipsis):
        if d.chance(0.15):
            items.insert(d.randint(0, len(items)), extra)
    return d.mask(shape[: d.randint(0, len(shape))]) if d.chance(0.1) else tuple(items)


@samples("operator.getitem")
def reading(d):
    x, common = d.tensor(), d.shape(0, 2)
    return call(x, subscripts(d, x.shape, lambda n: d.indices(d.broadcasting(common), n, -n)))


@samples("operator.setitem")
def writing(d):
    x = d.tensor(writable=True)
    count = d.randint(0, min(x.shape, default=0))
    key = subscripts(d, x.shape, lambda size: d.distinct_indices((count,), 0, size))
    items = key if isinstance(key, tuple) else (key,)
    try:
        shape = x.values[tuple(i.values if isinstance(i, Operand) else i for i in items)].shape
    except (IndexError, RuntimeError):
        shape = ()
    return call(x, key, d.randint(0, 3) if d.chance(0.3) else d.tensor(d.broadcasting(shape)))


@samples("index_put(_)")
def putting(d):
    x, count = d.tensor(d.shape(1), writable=True), d.size()
    indexed = d.randint(1, len(x.shape))
    indices = [d.indices((count,), size, -size) for size in x.shape[:indexed]]
    return call(x, indices, d.tensor(d.broadcasting((count, *x.shape[indexed:]))), accumulate=True)


# Products.


@samples("matmul operator.matmul")
def products(d):
    batch, (m, k, n) = d.shape(0, 2), d.shape(3, 3)
    left = d.choice(((k,), (*d.broadcasting(batch), m, k), (*batch, m, k)))
    right = d.choice(((k,), (k, n), (*d.broadcasting(batch), k, n)))
    return call(d.tensor(d.spoil(left)), d.tensor(d.spoil(right)))


def lettered(d, *operands):
    sizes = {letter: min(d.size(), 7) for letter in "abcijkl"}
    return [d.tensor(d.spoil([sizes[letter] for letter in each])) for each in operands]


PRODUCTS = {"mm": "ij jk", "bmm": "bij bjk", "mv": "ij j", "dot": "i i", "outer": "i j"}
for product, letters in (PRODUCTS | {"trace": "ij", "F.linear": "bij kj k"}).items():
    samples(product)(lambda d, letters=letters: call(*lettered(d, *letters.split())))


@samples("einsum")
def einsum(d):
    equations = """ij,jk->ik ij,jk bij,bjk->bik ii ii->i ij-> ij->ji i,j->ij ij,ij->i ij,jk,kl->il
        ...ij,...jk->...ik abi,abj->aij iij,jk->ik i,i,i-> ...i->... ij,kl ij->ii ij,jk->l"""
    equation = d.choice(equations.split())
    return call(equation, *lettered(d, *equation.split("->")[0].replace("...", "ab").split(",")))
