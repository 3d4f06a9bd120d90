"""Random layers at the sizes of real models. Small programs never reach the tiles, tails,
prefetches and streaming stores that these do.

A layer is a function of a `Script`, which gives it its library, its tensors and its random choices.
It is played several times with the same choices: once to learn its inputs, then by each library.
"""

import math
import random
from dataclasses import dataclass

CHANNELS = (8, 16, 24, 32, 40, 48, 64, 72, 80, 96, 112, 128, 144, 160, 192, 240, 256, 320, 384, 512)
WIDE_CHANNELS = (576, 672, 768, 960, 1024, 1280, 2048)
SIDES = (7, 8, 10, 13, 14, 16, 17, 19, 20, 27, 28, 32, 35, 38, 40, 55, 56, 64, 75, 112, 149, 224)
WIDTHS = (64, 128, 192, 256, 320, 384, 512, 576, 768, 1024, 1280, 1536, 2048, 2304, 3072, 4096)
LENGTHS = (1, 2, 5, 16, 49, 50, 64, 77, 100, 128, 196, 197, 256, 257, 384, 512, 577, 1024, 1500)
CLASSES = (10, 21, 100, 1000, 21843, 30522, 32000, 50257)
MOST_MULTIPLICATIONS = 400e6

LAYERS = []


class Unfit(Exception):
    """The choices so far make a layer that costs too much, or whose window exceeds its image."""


@dataclass
class Input:
    """Its values are `offset` plus `scale` times eighths from -1 to 1, so that products and their
    sums are exact, and both libraries meet the same ties and kinks. Labels are below `classes`."""

    shape: tuple[int, ...]
    scale: float = 1
    offset: float = 0
    classes: int = 0
    variable: bool = True


class Script:
    def __init__(self, seed, library, supply):
        self.random = random.Random(seed)
        self.t, self.F, self.supply = library, library.nn.functional, supply
        self.dtype = self.pick(*["float32"] * 12, "float64", "bfloat16", "float16")
        self.most_elements = 8e6 if self.chance(0.05) else 2e6
        self.words, self.before_kink = [], None

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, usual):
        """Sometimes near a usual size instead, as data's own sizes are."""
        size = self.pick(*usual)
        return self.random.randint(size, size + size // 3 + 1) if self.chance(0.15) else size

    def batch(self):
        return self.pick(1, 1, 2, 3, 4, 8)

    def afford(self, shape, multiplications=0):
        """Before making a value of this shape, with so many multiplications for each element."""
        count = math.prod(shape)
        if min(shape) < 1 or count > self.most_elements:
            raise Unfit
        if count * multiplications > MOST_MULTIPLICATIONS:
            raise Unfit

    def input(self, *shape, **values):
        self.afford(shape)
        return self.supply(Input(shape, **values))

    def weight(self, *shape, depth):
        return self.input(*shape, scale=2.0 ** -round(math.log2(depth) / 2 - 1))

    def image(self, channels, sides):
        if self.chance(0.85):
            return self.input(self.batch(), channels, *sides)
        self.words.append("channels last")
        rank = len(sides)
        return self.input(self.batch(), *sides, channels).permute(0, rank + 1, *range(1, rank + 1))

    def call(self, function, *args, **options):
        def shown(value):
            return str([*value.shape] if self.t.is_tensor(value) else value).replace(" ", "")

        shown_options = (f"{name}={shown(value)}" for name, value in options.items())
        self.words.append(f"{function}({' '.join([*map(shown, args), *shown_options])})")
        if self.t.__name__ == "torch":  # Its gradient of a channels-last group norm can crash.
            args = [each.contiguous() if self.t.is_tensor(each) else each for each in args]
        return getattr(self.F if hasattr(self.F, function) else self.t, function)(*args, **options)


def layer(share):
    """Registers a layer, which is drawn in proportion to `share`."""
    return lambda function: LAYERS.extend([function] * share) or function


def play(s):
    return s.pick(*LAYERS)(s)


# Epilogues.


def activated(s, y):
    """Comes last, so that the judge can ask for no gradient where rounding could cross a kink."""
    name = s.pick(None, None, "relu", "relu", "relu6", "leaky_relu", "gelu", "silu", "sigmoid")
    s.words += [name] if name else []
    if name in ("relu", "relu6", "leaky_relu"):
        s.before_kink = y
    return y.clamp(0, 6) if name == "relu6" else getattr(s.F, name)(y) if name else y


def finished(s, y):
    if s.chance(0.25):
        s.words.append("residual")
        y = y + s.input(*y.shape)
    return activated(s, y)


def batch_normalised(s, y):
    channels = y.shape[1]
    weight, bias = s.input(channels), s.input(channels)
    if s.chance(0.5) and y.numel() >= 32 * channels:
        return s.call("batch_norm", y, None, None, weight, bias, training=True)
    mean, variance = s.input(channels, variable=False), s.input(channels, offset=2, variable=False)
    return s.call("batch_norm", y, mean, variance, weight, bias)


def group_normalised(s, y):
    channels = y.shape[1]
    groups = math.gcd(channels, s.pick(1, 8, 32, channels))
    if y[0].numel() < 32 * groups:
        raise Unfit
    return s.call("group_norm", y, groups, s.input(channels), s.input(channels))


def row_normalised(s, y):
    width = y.shape[-1]
    if s.chance(0.3):
        return s.call("rms_norm", y, (width,), s.input(width), eps=1e-6)
    return s.call("layer_norm", y, (width,), s.input(width), s.input(width))


# Convolutions and pools.


def sides_of(s, rank):
    if rank == 1:
        return (s.size((50, 128, 400, 1500, 3000, 16000)),)
    side = s.size(SIDES)
    return (s.pick(4, 8, 16),) * (rank - 2) + (side, s.size(SIDES) if s.chance(0.2) else side)


def convolved(s, x, outputs, kernel, groups=1, stride=1, dilation=1, padded=True, biased=True):
    reach = [dilation * (size - 1) + 1 for size in kernel]
    padding = tuple(size // 2 * padded for size in reach)
    places = zip(x.shape[2:], padding, reach, strict=True)
    sides = [(side + 2 * pad - size) // stride + 1 for side, pad, size in places]
    depth = x.shape[1] // groups * math.prod(kernel)
    s.afford((x.shape[0], outputs, *sides), depth)
    weight = s.weight(outputs, x.shape[1] // groups, *kernel, depth=depth)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return s.call(f"conv{len(kernel)}d", x, weight, s.input(outputs) if biased else None, **options)


def convolution_block(s, x, outputs, kernel, **options):
    ending = s.pick("plain", "plain", "plain", "batch", "batch", "group", "pool", "mean")
    biased = ending not in ("batch", "group") and s.chance(0.8)
    y = convolved(s, x, outputs, kernel, biased=biased, **options)
    if ending == "pool" and len(kernel) < 3 and s.dtype in ("float32", "float64"):
        return pooled(s, s.call("relu", y))
    if ending == "mean":
        return s.call("mean", s.call("silu", y), tuple(range(2, y.dim())))
    norm = {"batch": batch_normalised, "group": group_normalised}.get(ending)
    return finished(s, norm(s, y) if norm else y)


def window_options(s):
    stride = s.pick(1, 1, 2)
    dilation = s.pick(1, 1, 1, 1, 2, 4, 6) if stride == 1 else 1
    return {"stride": stride, "dilation": dilation, "padded": s.chance(0.85)}


@layer(6)
def dense_or_grouped_convolution(s):
    rank, channels = s.pick(1, 2, 2, 2, 2, 2, 2, 3), s.pick(*CHANNELS)
    kernel = (s.pick(1, 3, 3, 3, 3, 5, 7),) * rank
    if rank > 1 and s.chance(0.15):
        kernel = (1,) * (rank - 2) + s.pick((1, 7), (7, 1), (1, 3), (3, 1), (2, 2), (4, 4))
    x, outputs = s.image(channels, sides_of(s, rank)), s.pick(3, *CHANNELS)
    groups = math.gcd(channels, outputs, s.pick(1, 1, 1, 2, 8, 32))
    return convolution_block(s, x, outputs, kernel, groups=groups, **window_options(s))


@layer(2)
def pointwise_convolution(s):
    x = s.image(s.pick(*CHANNELS, *WIDE_CHANNELS), sides_of(s, 2))
    return convolution_block(
        s, x, s.pick(*CHANNELS, *WIDE_CHANNELS), (1, 1), stride=s.pick(1, 1, 2)
    )


@layer(4)
def depthwise_convolution(s):
    rank, channels = s.pick(1, 2, 2, 2, 2, 2, 3), s.pick(*CHANNELS, *WIDE_CHANNELS[:4])
    kernel = (s.pick(3, 4, 15, 31) if rank == 1 else s.pick(3, 3, 3, 5, 7),) * rank
    x, outputs = s.image(channels, sides_of(s, rank)), channels * s.pick(1, 1, 1, 1, 2)
    return convolution_block(s, x, outputs, kernel, groups=channels, **window_options(s))


@layer(2)
def stem_or_patches(s):
    size, stride = s.pick((3, 1), (3, 2), (5, 1), (7, 2), (11, 4), (4, 4), (14, 14), (16, 16))
    x = s.image(s.pick(1, 3, 3, 4), (s.pick(28, 32, 96, 224, 227, 299, 384),) * 2)
    outputs = s.pick(16, 32, 64, 96, 384, 768)
    return convolution_block(s, x, outputs, (size, size), stride=stride, padded=size != stride)


def pooled(s, x):
    rank, kind = x.dim() - 2, s.pick("max", "max", "avg", "adaptive_avg")
    if kind == "adaptive_avg":
        return s.call(f"adaptive_avg_pool{rank}d", x, s.pick(1, 1, 2, 3, 6, 7))
    size, stride = s.pick((2, 2), (3, 2), (3, 1), (5, 1), (5, 3), (7, 7), (9, 1))
    s.afford([side - size + 1 for side in x.shape[2:]])
    options = {"padding": s.pick(0, size // 2), "ceil_mode": s.chance(0.2)}
    if kind == "avg":
        options["count_include_pad"] = s.chance(0.6)
    return s.call(f"{kind}_pool{rank}d", x, size, stride, **options)


@layer(3)
def pool(s):
    x = s.image(s.pick(*CHANNELS, *WIDE_CHANNELS), sides_of(s, s.pick(1, 2, 2, 2)))
    return finished(s, pooled(s, s.call("relu", x) if s.chance(0.3) else x))


# Products, attention and norms.


def tokens(s):
    return s.input(s.batch(), s.size(LENGTHS), s.size(WIDTHS))


def projected(s, x, outputs):
    depth = x.shape[-1]
    s.afford((*x.shape[:-1], outputs), depth)
    if s.chance(0.3):
        return s.call("matmul", x, s.weight(depth, outputs, depth=depth)) + s.input(outputs)
    weight = s.weight(outputs, depth, depth=depth)
    return s.call("linear", x, weight, s.input(outputs) if s.chance(0.7) else None)


@layer(4)
def linear(s):
    x = row_normalised(s, tokens(s)) if s.chance(0.25) else tokens(s)
    y = projected(s, x, s.size(WIDTHS))
    return row_normalised(s, y + s.input(*y.shape)) if s.chance(0.2) else finished(s, y)


@layer(1)
def feed_forward(s):
    x, hidden = tokens(s), s.size(WIDTHS)
    y = s.call(s.pick("gelu", "silu"), projected(s, x, hidden))
    return x + projected(s, y * projected(s, x, hidden) if s.chance(0.5) else y, x.shape[-1])


@layer(2)
def batched_product(s):
    batch, (rows, depth, columns) = s.pick(1, 3, 12, 64), (s.size(LENGTHS) for _ in range(3))
    s.afford((batch, rows, columns), depth)

    def matrices(*shape):
        if s.chance(0.5):
            return s.weight(*shape, depth=math.sqrt(depth))
        s.words.append("transposed")
        return s.weight(*shape[:-2], shape[-1], shape[-2], depth=math.sqrt(depth)).mT

    left, right = matrices(batch, rows, depth), matrices(*s.pick((batch,), ()), depth, columns)
    return finished(s, s.call("matmul", left, right))


@layer(1)
def classifier(s):
    rows, classes = s.pick(1, 8, 32, 77, 128, 512), s.pick(*CLASSES)
    logits = projected(s, s.input(rows, s.pick(*WIDTHS)), classes) if s.chance(0.5) else None
    logits = s.input(rows, classes, scale=4) if logits is None else logits
    labels = s.input(rows, classes=classes, variable=False)
    return s.call("cross_entropy", logits, labels, label_smoothing=s.pick(0.0, 0.1))


@layer(4)
def attention(s):
    batch, heads, width = s.batch(), s.pick(1, 3, 4, 8, 12, 16), s.pick(32, 40, 64, 64, 80, 128)
    queries = s.size(LENGTHS)
    keys = max(s.size(LENGTHS) if s.chance(0.4) else queries, 2)
    shared = math.gcd(heads, s.pick(1, 1, 1, 4))
    s.afford((batch, heads, queries, keys), 2 * width)
    if keys == queries and shared == 1 and s.chance(0.5):
        s.words.append("packed")
        q, k, v = s.input(batch, keys, 3, heads, width, scale=2).permute(2, 0, 3, 1, 4).unbind(0)
    else:
        q = s.input(batch, heads, queries, width, scale=2)
        k, v = (s.input(batch, heads // shared, keys, width, scale=2) for _ in range(2))
    options, mask = {"enable_gqa": shared > 1}, s.pick(None, "causal", "causal", "padding", "bias")
    if mask == "padding":
        hidden = s.input(batch, 1, 1, 1, classes=keys, variable=False)
        options["attn_mask"] = s.t.arange(keys) + hidden < keys
    elif mask == "bias":
        options["attn_mask"] = s.input(heads, queries, keys)
    y = s.call("scaled_dot_product_attention", q, k, v, is_causal=mask == "causal", **options)
    return y.transpose(1, 2).reshape(batch, queries, heads * width) if s.chance(0.5) else y


@layer(2)
def norm_of_tokens(s):
    x = tokens(s)
    if s.chance(0.3):
        return s.call(s.pick("softmax", "log_softmax"), x, s.pick(-1, -1, 1))
    return activated(s, row_normalised(s, x + s.input(*x.shape) if s.chance(0.5) else x))


@layer(2)
def norm_of_images(s):
    x = s.image(s.pick(*CHANNELS, *WIDE_CHANNELS), sides_of(s, s.pick(1, 2, 2, 2, 3)))
    if s.chance(0.2):
        return finished(s, row_normalised(s, x.transpose(1, -1)).transpose(1, -1))
    return finished(s, s.pick(batch_normalised, group_normalised)(s, x))
