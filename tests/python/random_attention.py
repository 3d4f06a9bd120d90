"""Random attention, judged by the reference evaluator: python random_attention.py FIRST COUNT"""

import math
import random
import sys

import frit
import numpy as np
from attention_forms import LOWEST, noise


def masked(pick, s):
    rows, columns = s.shape[-2:]
    distance = frit.arange(rows)[:, None] - frit.arange(columns) + pick(0, 0, columns - rows, -30)
    kept = frit.arange(columns) < frit.tensor([pick(0, 1, 50, 60, 99) for _ in s])[:, None]
    scattered = frit.tensor(np.random.rand(rows, columns) < pick(0.001, 0.5))
    visible = pick(distance >= 0, distance.abs() < 9, kept[:, None, None], scattered)
    fill = pick(-math.inf, LOWEST, -1e9, -20.0)
    if pick(True, False):
        return s.masked_fill(~visible, fill), fill
    fill = LOWEST if fill == -1e9 else fill  # a sum with -1e9 keeps too few digits to compare
    return s + frit.where(visible, 0.0, fill), fill


def program(seed):
    """The results of one random program, and of one of its derivatives."""
    generator = random.Random(seed)
    np.random.seed(seed)

    def pick(*options):
        return generator.choice(options)

    batch, heads, share = pick(1, 2, 3), pick(1, 2), pick(1, 1, 3)
    rows, columns = pick(1, 2, 7, 16, 30, 64, 65, 130), pick(20, 48, 97, 150)
    columns *= 6 if rows < 16 else 1
    width, value_width, key_batch = pick(9, 16, 32, 40), pick(9, 16, 24, 64), pick(batch, batch, 1)
    inputs = [
        noise(batch, heads * share, rows, width),
        noise(key_batch, heads, width, columns),
        noise(key_batch, heads, columns, value_width),
        noise(*pick((1,), (rows, columns), (heads * share, 1, columns))),
        noise(1).abs()[0] / 8,
    ]
    frit.realize(*inputs)

    def attend(q, k, v, bias, scale):
        s = q @ k.repeat_interleave(share, 1)
        s = pick(s * scale, s / 5.0, (s / 4.0) + bias, (s * 0.1).tanh() * 4)
        fills = []
        for _ in range(pick(0, 1, 1, 2)):
            s, fill = masked(pick, s)
            fills.append(fill)
        weights = pick(s.softmax(-1), s.softmax(-1), s.log_softmax(-1).exp(), s.sigmoid())
        if fills and min(fills) < -1e30:
            weights = frit.where(weights.isnan(), 0.0, weights)
        y = weights @ v.repeat_interleave(share, 1)
        return (y, weights) if pick(0, 0, 0, 1) else (y,)

    mode = pick("jvp", "some", "all", "all")
    if mode == "jvp":
        return sum(frit.func.jvp(attend, tuple(inputs), tuple(x.cos() for x in inputs)), ())
    results, pull_back = frit.func.vjp(attend, *inputs)
    gradients = pull_back(tuple(y.detach().cos() for y in results))
    return *results, *(gradients if mode == "all" else [pick(*gradients)])


def check(seed):
    ours = program(seed)
    frit.realize(*ours)
    with frit.device("reference"):
        theirs = program(seed)
    for a, b in zip(ours, theirs, strict=True):
        a, b = a.numpy(force=True), b.numpy(force=True)
        # A hidden term that is NaN may be left out.
        known = np.isfinite(b)
        tolerance = 3e-4 * np.abs(b[known]).max(initial=1)
        np.testing.assert_allclose(a[known], b[known], rtol=0, atol=tolerance, err_msg=f"{seed=}")


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        check(seed)
