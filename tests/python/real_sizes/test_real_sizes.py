"""A sample of what random_layers.py and random_networks.py try at length."""

import frit
import pytest
import random_networks
from random_layers import try_seed


def test_layers_have_sound_kernels():
    tried = (try_seed(seed, plan_only=True) for seed in range(2000))
    assert [f"{case.seed}: {case}: {fault}" for case, fault in tried if fault] == []


@pytest.mark.parametrize("seed", range(64))
def test_layer_agrees_with_pytorch(seed):
    case, fault = try_seed(seed)
    assert not fault, case


def test_networks_agree_with_pytorch():
    before = frit.get_compile_policy()
    frit.set_compile_policy("never")
    try:
        tried = [(seed, *random_networks.check(seed)) for seed in range(100)]
    finally:
        frit.set_compile_policy(before)
    assert [(seed, words) for seed, words, error in tried if not error <= 1] == []
