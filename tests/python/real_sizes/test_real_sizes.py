"""A sample of what random_layers.py tries at length."""

import pytest
from random_layers import try_seed


def test_layers_have_sound_kernels():
    tried = (try_seed(seed, plan_only=True) for seed in range(2000))
    assert [f"{case.seed}: {case}: {fault}" for case, fault in tried if fault] == []


@pytest.mark.parametrize("seed", range(64))
def test_layer_agrees_with_pytorch(seed):
    case, fault = try_seed(seed)
    assert not fault, case
