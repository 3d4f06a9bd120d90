"""Attention as models write it. A form makes its inputs, and returns them with the function."""

import math
from functools import partial

import frit
import frit.nn.functional as F
import numpy as np

LOWEST = -3.4028234663852886e38


def noise(*shape):
    """The same on every device."""
    return frit.tensor(np.random.standard_normal(shape).astype(np.float32))


def heads(x, count):
    return x.reshape(*x.shape[:2], count, -1).transpose(1, 2)


def merged(x):
    return x.transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)


def scores(q, k):
    return q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])


def by_hand(q, k, v, mask=lambda s: s):
    return mask(scores(q, k)).softmax(-1) @ v


def sdpa(**options):
    return partial(F.scaled_dot_product_attention, **options)


def qkv(length, batch=2, count=3, shared=None, width=16, queries=None):
    keys = (batch, shared or count, length, width)
    return noise(batch, count, queries or length, width), noise(*keys), noise(*keys)


def distance(length):
    return frit.arange(length)[:, None] - frit.arange(length)


def padding(length):
    """[2, 1, 1, length], with one sequence padded on the right and one on the left."""
    at = frit.arange(length)
    return frit.stack([at < length // 3, at >= length // 2])[:, None, None].to(frit.int64)


def rotated(x, angles):
    first, second = x.chunk(2, -1)
    return x * angles.cos() + frit.cat([-second, first], -1) * angles.sin()


def plain(n):
    return qkv(n), sdpa()


def causal(n):
    return qkv(n), sdpa(is_causal=True)


def one_head(n):
    return [noise(n, 16) for _ in range(3)], by_hand


def projections(n):
    def layer(x, w, b):
        return merged(sdpa()(*(heads(t, 3) for t in F.linear(x, w, b).chunk(3, -1))))

    return (noise(2, n, 24), noise(144, 24) / 5, noise(144)), layer


def whisper(n):
    def layer(x, wq, wk, wv, b):
        q, k = heads(F.linear(x, wq, b), 3) * 0.5, heads(F.linear(x, wk), 3) * 0.5
        return merged((q @ k.transpose(-1, -2)).softmax(-1) @ heads(F.linear(x, wv, b), 3))

    return (noise(1, n, 24), *(noise(48, 24) / 5 for _ in range(3)), noise(48)), layer


def grouped(n):
    return qkv(n, count=4, shared=2), sdpa(is_causal=True, enable_gqa=True)


def repeated(n):
    def attend(q, k, v):
        return by_hand(q, k.repeat_interleave(2, 1), v.repeat_interleave(2, 1))

    return qkv(n, count=4, shared=2), attend


def llama(n):
    def spread(x):
        return x[:, :, None].expand(2, 2, 2, n, 16).reshape(2, 4, n, 16)

    def attend(q, k, v):
        angles = frit.arange(n)[:, None] * 0.9 ** frit.arange(16)
        hidden = frit.where((distance(n) >= 0) & (mask > 0), 0.0, LOWEST)
        return by_hand(rotated(q, angles), spread(rotated(k, angles)), spread(v), hidden.add)

    mask = padding(n)
    frit.realize(mask)
    return qkv(n, count=4, shared=2), attend


def wide(n):
    return qkv(n, batch=1, count=2, width=160), sdpa()


def few_queries(n):
    return qkv(8 * n, queries=16), sdpa()


def cached(n):
    def attend(q, k, v, new):
        return sdpa(enable_gqa=True)(q, frit.cat([k, new], 2), frit.cat([v, -new], 2))

    return (*qkv(8 * n, count=8, shared=2, queries=1), noise(2, 2, 1, 16)), attend


def bert(n):
    hidden = (1.0 - padding(n).float()) * LOWEST
    return qkv(n), lambda *x: by_hand(*x, hidden.add)


def filled(n):
    mask = frit.ones(n, n).tril()
    frit.realize(mask)
    return qkv(n), lambda *x: by_hand(*x, lambda s: s.masked_fill(mask == 0, -1e9))


def window(n):
    return qkv(n), lambda *x: sdpa(attn_mask=(distance(n) >= 0) & (distance(n) < 20))(*x)


def stored_mask(n):
    mask = (distance(n) < 10) & (padding(n) > 0)
    frit.realize(mask)
    return qkv(n), sdpa(attn_mask=mask)


def stored_bias(n):
    bias = noise(n, n).masked_fill(distance(n) < 0, -math.inf)
    frit.realize(bias)
    return qkv(n), sdpa(attn_mask=bias)


def guarded(n):
    """ONNX's exporters clear the NaN of rows that are all masked."""
    hidden = frit.where((distance(n) < 10) & (padding(n) > 0), 0.0, -math.inf)

    def attend(q, k, v):
        weights = (scores(q, k) + hidden).softmax(-1)
        return frit.where(weights.isnan(), 0.0, weights) @ v

    return qkv(n), attend


def safe_softmax(n):
    """PyTorch's own decomposition looks for such rows."""
    visible = (distance(n) < 10) & (padding(n) > 0)

    def attend(q, k, v):
        s = frit.where(visible, scores(q, k), -math.inf)
        return frit.where((s == -math.inf).all(-1, keepdim=True), 0.0, s.softmax(-1)) @ v

    return qkv(n), attend


def capped(n):
    return qkv(n), lambda *x: by_hand(*x, lambda s: (s / 3).tanh() * 3)


def dropout(n):
    return qkv(n), sdpa(dropout_p=0.25, is_causal=True)


def flat_batch(n):
    def attend(q, k, v):
        s = frit.bmm(q.flatten(0, 1), k.flatten(0, 1).transpose(1, 2)).reshape(2, 3, n, n)
        weights = s.masked_fill(padding(n) == 0, -math.inf).flatten(0, 1).softmax(-1)
        return frit.bmm(weights, v.flatten(0, 1))

    return qkv(n), attend


FORMS = [
    plain, causal, one_head, projections, whisper, grouped, repeated, llama, wide, few_queries,
    cached, bert, filled, window, stored_mask, stored_bias, guarded, safe_softmax, capped, dropout,
    flat_batch,
]  # fmt: skip
