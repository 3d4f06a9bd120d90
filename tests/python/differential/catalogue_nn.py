"""Calls of the layers and losses, and of sparse tensors."""

from catalogue import EXPRESSIONS, call, samples
from operands import FLOATS


def activation(name, **choices):
    @samples(name)
    def sampler(d):
        d.prefer(FLOATS)
        return call(d.tensor(), **{key: d.choice(values) for key, values in choices.items()})


activation("F.gelu", approximate=("none", "tanh"))
activation("F.leaky_relu", negative_slope=(0.01, 0.5, -2.0))
activation("F.elu", alpha=(1.0, 0.3))
activation("F.softplus", beta=(1.0, 2.5), threshold=(20.0, 1.0))
activation("F.dropout", p=(0.0, 0.5, 1.5), training=(False,))


@samples("F.embedding")
def embedding(d):
    rows = d.size()
    return call(d.indices(d.shape(0, 3), rows), d.tensor((rows, d.size())))


@samples("F.one_hot")
def one_hot(d):
    return call(d.indices(d.shape(0, 3), 5), d.choice((-1, 5, 5, 7)))


def parameters(d, shape, count):
    return [d.maybe(d.tensor(d.spoil(shape))) for _ in range(count)]


@samples("F.layer_norm")
def layer_norm(d, count=2):
    d.prefer(FLOATS)
    x = d.tensor(d.shape(1))
    shape = d.spoil(x.shape[-d.randint(1, len(x.shape)) :])
    return call(x, shape, *parameters(d, shape, count), eps=d.choice((1e-2, 0.5)))


@samples("F.rms_norm")
def rms_norm(d):
    return layer_norm(d, 1)


@samples("F.group_norm")
def group_norm(d):
    d.prefer(FLOATS)
    groups = d.randint(1, 3)
    channels = groups * d.randint(1, 3) + d.chance(0.05)
    x = d.tensor((d.randint(2, 3), channels, *d.shape(0, 2)))
    return call(x, groups, *parameters(d, (channels,), 2), eps=1e-2)


@samples("F.batch_norm")
def batch_norm(d):
    d.prefer(FLOATS)
    x = d.tensor(d.shape(2, 4))
    channels, training = x.shape[1:2], d.flag()
    running = [d.tensor(channels, element=d.random, writable=True) for _ in range(2)]
    running = [None, None] if training and d.flag() else running
    return call(x, *running, *parameters(d, channels, 2), training=training, eps=1e-2)


@samples("F.scaled_dot_product_attention")
def attention(d):
    d.prefer(FLOATS)
    batch, (queries, keys, width) = d.choice(((), (2,), (2, 3))), d.shape(3, 3)
    shapes = (*batch, queries, width), (*batch, keys, width), (*batch, keys, d.size())
    mask = d.choice((None, None, d.mask((queries, keys)), d.tensor((*batch, 1, keys))))
    operands = [d.tensor(d.spoil(shape)) for shape in shapes]
    return call(*operands, mask, is_causal=mask is None and d.flag(), scale=d.maybe(0.3))


def per_axis(d, axes, low, high):
    return d.randint(low, high) if d.flag() else tuple(d.randint(low, high) for _ in range(axes))


def images(d, axes, channels):
    d.prefer(FLOATS)
    positions = [d.randint(1, 12 - 2 * axes) + 1 for _ in range(axes)]
    return d.tensor(d.spoil((*d.choice(((), (1,), (2,), (2,))), channels, *positions)))


def convolution(d, axes):
    groups = d.choice((1, 1, 2, 3))
    inputs, outputs = d.randint(1, 3), groups * d.randint(1, 3)
    x = images(d, axes, groups * inputs)
    weight = d.tensor(d.spoil((outputs, inputs, *(d.randint(1, 3) for _ in range(axes)))))
    padding = d.choice(("same", "valid")) if d.chance(0.15) else per_axis(d, axes, 0, 2)
    stride, dilation = per_axis(d, axes, 1, 2), per_axis(d, axes, 1, 2)
    return call(x, weight, *parameters(d, (outputs,), 1), stride, padding, dilation, groups)


def pooling(d, axes, **options):
    window = per_axis(d, axes, 1, 3), d.maybe(per_axis(d, axes, 1, 3)), per_axis(d, axes, 0, 1)
    return call(images(d, axes, d.randint(1, 3)), *window, ceil_mode=d.flag(), **options)


for n in (1, 2, 3):
    samples(f"F.conv{n}d")(lambda d, n=n: convolution(d, n))
for n in (1, 2):
    samples(f"F.max_pool{n}d")(lambda d, n=n: pooling(d, n, dilation=per_axis(d, n, 1, 2)))
    samples(f"F.avg_pool{n}d")(lambda d, n=n: pooling(d, n, count_include_pad=d.flag()))
    samples(f"F.adaptive_avg_pool{n}d")(lambda d, n=n: call(images(d, n, 2), per_axis(d, n, 1, 5)))


def reduction(d):
    return d.choice(("mean", "sum", "none"))


@samples("F.mse_loss F.l1_loss F.binary_cross_entropy_with_logits")
def pointwise_loss(d):
    d.prefer(FLOATS)
    x = d.tensor()
    return call(x, d.tensor(d.spoil(x.shape)), reduction=reduction(d))


@samples("F.nll_loss")
def class_loss(d):
    d.prefer(FLOATS)
    x = d.tensor(d.shape(1, 4))
    classes = x.shape[min(1, len(x.shape) - 1)]
    labels = d.indices(d.spoil(x.shape[:1] + x.shape[2:] if len(x.shape) > 1 else ()), classes)
    weight = d.maybe(d.tensor((classes,), element=lambda: d.uniform(1, 2)))
    return call(x, labels, weight=weight, ignore_index=d.choice((-100, 1)), reduction=reduction(d))


@samples("F.cross_entropy")
def cross_entropy(d):
    drawn = class_loss(d)
    x, target = drawn.args
    if d.chance(0.25):
        target, drawn.kwargs["ignore_index"] = d.tensor(x.shape, element=d.random), -100
    return call(x, target, **drawn.kwargs, label_smoothing=d.choice((0.0, 0.0, 0.2)))


# PyTorch has few derivatives of sparse tensors, so these compare values through whole expressions.


SPARSE = {
    "to_dense": lambda s, dense: s.to_dense(),
    "coalesce": lambda s, dense: (s.coalesce().indices(), s.coalesce().values()),
    "transpose": lambda s, dense: s.t().to_dense(),
    "scale": lambda s, dense: (s * 2).to_dense(),
    "matmul": lambda s, dense: s @ dense,
    "csr_matmul": lambda s, dense: s.coalesce().to_sparse_csr() @ dense,
    "to_sparse_csr": lambda s, dense: s.coalesce().to_sparse_csr().crow_indices(),
    "to_sparse": lambda s, dense: (dense.to_sparse().indices(), dense.to_sparse().values()),
}


@samples(" ".join(f"sparse.{name}" for name in SPARSE))
def sparse(d):
    count, side = d.size(), d.randint(1, 6)
    indices = d.tensor((2, count), "int64", lambda: d.randrange(side))
    return call(indices, d.tensor((count,)), (side + 1, side), d.tensor((side, d.size())))


for name, use in SPARSE.items():
    EXPRESSIONS[f"sparse.{name}"] = lambda t, *args, use=use: use(
        t.sparse_coo_tensor(*args[:3]), args[3]
    )
