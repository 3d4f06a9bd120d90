"""Data that an operation cannot use is an error that says why, and data near that is right."""

import math

import frit
import frit.nn.functional as F
import pytest
from frit import tensor

REFUSED = {
    "infinity or a NaN, so it needs a min": lambda: tensor([1, math.inf]).histc(4),
    "frit_histc: the data has": lambda: tensor([1, math.nan]).histc(4),
    "a quantile is not from 0 to 1": lambda: frit.ones(2).quantile(1.5),
    "a probability is not from 0 to 1": lambda: tensor([1.5]).bernoulli(),
    "more elements than the source has": lambda: frit.ones(2).masked_scatter(
        tensor(True), frit.ones(1)
    ),
    "do not add up to the output size": lambda: frit.ones(2).repeat_interleave(
        tensor([1, 2]), output_size=2
    ),
    "an offset is less than": lambda: F.embedding_bag(
        tensor([0, 1]), frit.eye(2), tensor([0, 2, 1])
    ),
    "take: indices must be int64": lambda: frit.ones(2).take(tensor([True, False])),
}


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("message", REFUSED)
def test_the_error_names_the_cause(message, device, interpreted):
    with frit.device(device), pytest.raises(frit.Error, match=message):
        REFUSED[message]().tolist()


def test_histc_skips_what_is_not_finite_within_a_given_range(reference):
    assert tensor([1, math.nan, 2, math.inf]).histc(2, 0, 3).tolist() == [1, 1]


def test_histc_is_right_for_large_numbers(reference):
    assert tensor([1e8, 1e8]).histc(4).tolist() == [0, 0, 2, 0]
    assert tensor([3e38, -3e38, 1]).histc(4).tolist() == [1, 0, 1, 1]
