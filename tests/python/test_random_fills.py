"""Random fills and dropouts follow their distributions."""

import math

import frit
import frit.nn.functional as F
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("fill", "quartiles"),
    [
        (lambda x: x.exponential_(2), [math.log(4 / 3) / 2, math.log(2) / 2, math.log(4) / 2]),
        (lambda x: x.cauchy_(3, 2), [1, 3, 5]),
        (lambda x: x.log_normal_(1, 0.5).log(), [0.6628, 1, 1.3372]),
        (lambda x: x.geometric_(0.1), [3, 7, 14]),
        (lambda x: frit.normal(x + 4, 2), [2.651, 4, 5.349]),
        (lambda x: F.rrelu(x - 1, 0.1, 0.5, training=True), [-0.4, -0.3, -0.2]),
    ],
)
def test_random_fill_has_its_quartiles(fill, quartiles, reference):
    frit.manual_seed(0)
    found = np.quantile(fill(frit.zeros(20000)).numpy(), [0.25, 0.5, 0.75])
    assert found == pytest.approx(quartiles, rel=0.08)


@pytest.mark.parametrize(("drop", "rank"), [(F.dropout1d, 3), (F.dropout2d, 4), (F.dropout3d, 5)])
def test_dropout_of_channels_takes_each_whole(drop, rank, reference):
    frit.manual_seed(0)
    channels = drop(frit.ones((20, 30, 2, 2, 2)[:rank]), 0.75).flatten(2).numpy()
    assert (channels == channels[..., :1]).all() and set(channels.flat) == {0, 4}
    assert channels.mean() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("drop", [F.alpha_dropout, F.feature_alpha_dropout])
def test_alpha_dropout_keeps_the_mean_and_the_variance(drop, reference):
    frit.manual_seed(0)
    x = frit.randn(100, 100, 2)
    y = drop(x, 0.3, training=True).numpy()
    assert (y.mean(), y.var()) == pytest.approx((0, 1), abs=0.04)
    assert (y == np.median(y[y < -1])).mean() == pytest.approx(0.3, abs=0.03)
