"""Calls of the operations that resample and rearrange images."""

from catalogue import EXPRESSIONS, call, samples
from catalogue_nn import images, parameters, per_axis
from operands import FLOATS

WIDE = ("float32", "float64")


def transposed_convolution(d, axes):
    groups = d.choice((1, 1, 2, 3))
    inputs, outputs = groups * d.randint(1, 2), d.randint(1, 2)
    x = images(d, axes, inputs)
    weight = d.tensor(d.spoil((inputs, outputs, *(d.randint(1, 5 - axes) for _ in range(axes)))))
    stride, dilation = per_axis(d, axes, 1, 3), d.choice((1, per_axis(d, axes, 1, 2)))
    extra = d.choice((0, per_axis(d, axes, 0, 1)))
    bias = parameters(d, (groups * outputs,), 1)
    return call(x, weight, *bias, stride, per_axis(d, axes, 0, 2), extra, groups, dilation)


def power_pooling(d, axes):
    d.kind = "smooth"
    x = d.tensor(images(d, axes, 2).shape, element=lambda: d.uniform(1, 3))
    window = d.randint(1, 3), d.maybe(per_axis(d, axes, 1, 3))
    return call(x, d.choice((1, 2, 2.5)), *window, ceil_mode=d.flag())


def pool_and_unpool(t, x, size, axes):
    pool, unpool = (getattr(t.nn.functional, f"max_{what}{axes}d") for what in ("pool", "unpool"))
    return unpool(*pool(x, size, return_indices=True), size)


for n in (1, 2, 3):
    samples(f"F.conv_transpose{n}d")(lambda d, n=n: transposed_convolution(d, n))
    samples(f"F.lp_pool{n}d")(lambda d, n=n: power_pooling(d, n))
    samples(f"F.max_unpool{n}d")(lambda d, n=n: call(images(d, n, 2), per_axis(d, n, 1, 2), n))
    EXPRESSIONS[f"F.max_unpool{n}d"] = pool_and_unpool
    samples(f"F.adaptive_max_pool{n}d")(
        lambda d, n=n: call(images(d, n, 2), per_axis(d, n, 1, 5), return_indices=d.flag())
    )


def batch_of_images(d, axes):
    d.prefer(WIDE)
    return d.tensor(
        (d.randint(1, 2), d.randint(1, 2), *(d.randint(1, 13 - 3 * axes) for _ in range(axes)))
    )


@samples("F.interpolate")
def interpolation(d):
    mode = d.choice(
        ("nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic")
    )
    axes = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}.get(mode)
    options = {"align_corners": d.flag(), "antialias": axes == 2 and d.flag()} if axes else {}
    axes = axes or d.randint(1, 3)
    if d.flag():
        options["size"] = per_axis(d, axes, 1, 9)
    else:
        options["scale_factor"] = d.choice((2, 2, 3, 0.5, 0.6, 1.7, 2.5))
        options["recompute_scale_factor"] = d.maybe(True)
    return call(batch_of_images(d, axes), mode=mode, **options)


samples("F.upsample_nearest F.upsample_bilinear")(
    lambda d: call(batch_of_images(d, 2), d.randint(1, 9))
)


@samples("F.grid_sample")
def sampling(d):
    d.main_dtype = d.choice(WIDE)
    mode = d.choice(("bilinear", "nearest", "bicubic"))
    axes = 2 if mode == "bicubic" else d.randint(2, 3)
    x = batch_of_images(d, axes)
    shape = x.shape[0], *(d.randint(1, 3) for _ in range(axes)), axes
    grid = d.tensor(d.spoil(shape), element=lambda: d.uniform(-2.5, 2.5))
    return call(x, grid, mode, d.choice(("zeros", "border", "reflection")), d.flag())


@samples("F.affine_grid")
def affine(d):
    x = batch_of_images(d, axes := d.randint(2, 3))
    return call(d.tensor(d.spoil((x.shape[0], axes, axes + 1))), x.shape, d.flag())


@samples("F.pixel_shuffle F.pixel_unshuffle F.channel_shuffle")
def shuffling(d):
    factor = d.randint(1, 3)
    shape = *d.shape(0, 1), factor**2 * d.randint(1, 2), factor * d.randint(1, 2), factor * 2
    return call(d.tensor(d.spoil(shape)), factor)


@samples("F.unfold")
def unfolding(d):
    window = [per_axis(d, 2, *bounds) for bounds in ((1, 3), (1, 2), (0, 2), (1, 3))]
    return call(images(d, 2, 2), *window)


@samples("F.fold")
def folding(d):
    d.prefer(FLOATS)
    size, kernel, dilation, padding, stride = (
        d.randint(*b) for b in ((5, 12), (1, 3), (1, 2), (0, 2), (1, 4))
    )
    across = [(n + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1 for n in (size, 5)]
    x = d.tensor(d.spoil((*d.choice(((), (2,))), 2 * kernel**2, across[0] * across[1])))
    return call(x, (size, 5), kernel, dilation, padding, stride)
