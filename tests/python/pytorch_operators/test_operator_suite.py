"""A seeded sample of PyTorch's own operator tests. operator_suite.py runs them all."""

import collections
import random
import warnings

import operator_suite
import pytest
import torch

ENTRIES, SAMPLES = 100, 1


def test_no_sampled_entry_is_wrong_and_most_pass(request, reference):
    seed = request.config.getoption("--seed")
    found = collections.defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for entry in random.Random(seed).sample(operator_suite.op_db, ENTRIES):
            verdict, reason = operator_suite.judge(entry, SAMPLES, seed)
            found[verdict].append(f"{entry.full_name}: {reason}")
    assert not found["wrong"]
    assert len(found["passes"] + found["passes in real floats"]) >= 0.6 * ENTRIES


@pytest.mark.parametrize(
    "spoilt",
    [lambda x: x * 1.001, lambda x: x.detach() + (x - x.detach()) * 2, lambda x: x.half()],
    ids=["value", "gradient", "dtype"],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_suite_notices_a_wrong_result(spoilt, dtype, monkeypatch, reference):
    (entry,) = (each for each in operator_suite.op_db if each.full_name == "cos")
    monkeypatch.setattr("frit.cos", lambda x: spoilt(x.cos()))
    assert operator_suite.judge(entry, dtypes=[dtype])[0] == "wrong"


def test_an_entry_with_nothing_to_compare_does_not_pass(monkeypatch, reference):
    (entry,) = (each for each in operator_suite.op_db if each.full_name == "cos")
    for module in "frit", "torch":
        monkeypatch.setattr(f"{module}.cos", lambda x: x.flatten()[:0])
    assert operator_suite.judge(entry)[0] == "not run"
