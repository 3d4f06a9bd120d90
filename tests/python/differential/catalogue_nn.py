"""Calls of the layers and losses, and of sparse tensors."""

import torch
from catalogue import EXPRESSIONS, call, samples
from operands import FLOATS, Operand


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
activation("F.selu F.mish F.hardsigmoid F.hardswish F.relu6 F.softsign F.tanhshrink F.rrelu")
activation("F.celu", alpha=(1.0, 0.3))
activation("F.hardtanh", min_val=(-1.0, 0.0), max_val=(1.0, 2.0))
activation("F.threshold", threshold=(0, 1), value=(0, 3))
activation("F.hardshrink F.softshrink", lambd=(0.5, 1.0))
activation("F.glu F.softmin", dim=(0, -1))
activation("F.normalize", p=(1, 2, 3), dim=(0, -1), eps=(1e-3, 1.5))


@samples("F.prelu")
def prelu(d):
    d.prefer(FLOATS)
    x = d.tensor()
    return call(x, d.tensor(d.spoil(d.choice(((1,), x.shape[1:2])))))


@samples("F.embedding")
def embedding(d):
    rows = d.size()
    padding = d.maybe(d.axis(rows)) if rows else None
    return call(d.indices(d.shape(0, 3), rows), d.tensor((rows, d.size())), padding)


@samples("F.embedding_bag")
def embedding_bag(d):
    d.prefer(FLOATS)
    d.kind = d.kind.replace("special", "whole")
    count, mode = d.size() + 1, d.choice(("sum", "mean", "max"))
    starts = sorted([0, d.randint(0, count), d.randint(0, count)])
    offsets = Operand(torch.tensor(starts), "contiguous", (3,))
    shares = d.maybe(d.tensor((count,))) if mode == "sum" else None
    options = {"mode": mode, "per_sample_weights": shares, "padding_idx": d.maybe(1)}
    return call(d.indices((count,), 3), d.tensor((4, d.size() + 1)), offsets, **options)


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


@samples("F.instance_norm")
def instance_norm(d):
    d.prefer(FLOATS)
    x, own = d.tensor([n + 1 for n in d.shape(3, 4)]), d.flag()
    running = [d.tensor(x.shape[1:2], element=d.random, writable=True) for _ in range(2)]
    running = [None, None] if own and d.flag() else running
    return call(x, *running, *parameters(d, x.shape[1:2], 2), use_input_stats=own, eps=1e-2)


@samples("F.local_response_norm")
def local_response_norm(d):
    d.prefer(("float32", "float64"))
    return call(d.tensor(d.shape(3, 4)), d.randint(1, 4), 0.3, d.choice((0.75, 0.5)), 2)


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
    samples(f"F.max_pool{n}d")(
        lambda d, n=n: pooling(d, n, dilation=per_axis(d, n, 1, 2), return_indices=d.chance(0.3))
    )
    samples(f"F.adaptive_avg_pool{n}d")(lambda d, n=n: call(images(d, n, 2), per_axis(d, n, 1, 5)))
samples("F.avg_pool1d")(lambda d: pooling(d, 1, count_include_pad=d.flag()))
for n in (2, 3):
    samples(f"F.avg_pool{n}d")(
        lambda d, n=n: pooling(d, n, count_include_pad=d.flag(), divisor_override=d.maybe(3))
    )


def reduction(d):
    return d.choice(("mean", "sum", "none"))


@samples("F.mse_loss F.l1_loss F.smooth_l1_loss F.huber_loss F.soft_margin_loss F.poisson_nll_loss")
def pointwise_loss(d):
    d.prefer(FLOATS)
    x = d.tensor()
    return call(x, d.tensor(d.spoil(x.shape)), reduction=reduction(d))


def probabilities(d, shape):
    return d.tensor(shape, element=lambda: d.choice((d.random(), d.random(), d.random(), 0, 1)))


def signs(d, shape):
    return d.tensor(shape, element=lambda: d.choice((-1, 1)) if d.main_dtype != "uint8" else 1)


def loss_of(names, operands, low=0, high=5, **choices):
    @samples(names)
    def sampler(d):
        d.main_dtype, shape = d.choice((*FLOATS, "float32", "float64")), d.shape(low, high)
        options = {key: d.choice(values) for key, values in choices.items()}
        return call(*operands(d, shape), reduction=reduction(d), **options)


def alike(d, shape, count):
    return [d.tensor(shape) for _ in range(count)]


def positive(d, shape):
    return d.tensor(shape, element=lambda: d.uniform(0.1, 3))


loss_of("F.kl_div", lambda d, s: (d.tensor(s), positive(d, s)), log_target=(False, True))
loss_of("F.gaussian_nll_loss", lambda d, s: (*alike(d, s, 2), positive(d, s)), eps=(1e-6, 1.0))
loss_of("F.margin_ranking_loss", lambda d, s: (*alike(d, s, 2), signs(d, s)), margin=(0, 1))
loss_of("F.hinge_embedding_loss", lambda d, s: (d.tensor(s), signs(d, s)), margin=(1, 0.5))
loss_of("F.cosine_embedding_loss", lambda d, s: (*alike(d, s, 2), signs(d, s[:-1])), 1, 2)
loss_of("F.multilabel_soft_margin_loss", lambda d, s: (positive(d, s), probabilities(d, s)), 1, 2)
loss_of("F.multilabel_margin_loss", lambda d, s: (d.tensor(s), d.indices(s, s[-1], -1)), 1, 2)
loss_of("F.multi_margin_loss", lambda d, s: (d.tensor(s), d.indices(s[:1], s[1])), 2, 2, p=(1, 2))
loss_of(
    "F.triplet_margin_loss F.triplet_margin_with_distance_loss",
    lambda d, s: [positive(d, s) for _ in range(3)],
    1,
    3,
    swap=(False, True),
)


@samples("F.binary_cross_entropy")
def binary_cross_entropy(d):
    d.prefer(FLOATS)
    x = probabilities(d, d.shape())
    target = d.tensor(d.spoil(x.shape), element=d.random)
    return call(x, target, weight=d.maybe(d.tensor(x.shape[1:])), reduction=reduction(d))


@samples("F.binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(d):
    drawn = pointwise_loss(d)
    weights = parameters(d, drawn.args[0].shape[1:], 2)
    return call(*drawn.args, weight=weights[0], pos_weight=weights[1], **drawn.kwargs)


@samples("F.cosine_similarity F.pairwise_distance")
def closeness(d):
    d.prefer(FLOATS)
    x = d.tensor(d.shape(2, 3))
    return call(x, d.tensor(d.broadcasting(x.shape)), eps=1e-2)


@samples("F.ctc_loss")
def alignment(d):
    d.main_dtype, d.kind = d.choice(("float32", "float64")), "smooth"
    time, batch = d.randint(1, 7), d.randint(1, 3)
    lengths = [[d.randint(low, high) for _ in range(batch)] for low, high in ((1, time), (0, 3))]
    labels = d.tensor(d.choice(((batch, 3), (sum(lengths[1]),))), "int64", lambda: d.randint(1, 2))
    return call(d.tensor((time, batch, 3)), labels, *lengths, reduction=reduction(d))


EXPRESSIONS["F.ctc_loss"] = lambda t, x, labels, *args, **kwargs: t.nn.functional.ctc_loss(
    x.log_softmax(2), labels.contiguous(), *args, zero_infinity=True, **kwargs
)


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
