"""Under vmap, every operation and its gradient give what they give for each example alone."""

import frit
import judge
import pytest
from catalogue import SAMPLERS
from test_dynamic_axes import disagreement, function_of_bases, outcome

CASES_PER_BATCHED_CASE = 24


def judgement(case, what):
    """Some operands have a second example, which is the first one backwards."""
    function = function_of_bases(case, what)
    first = [judge.copy_for(frit, o.base) for o in case.operands]
    dims = [
        0 if i == case.seed % len(first) or case.draw.flag() else None for i in range(len(first))
    ]
    if case.writes:
        dims = [0] * len(first)
    second = [
        x if dim is None else x.flatten().flip(0).view(x.shape)
        for x, dim in zip(first, dims, strict=True)
    ]
    expected = outcome(
        lambda: [*map(frit.stack, zip(function(*first), function(*second), strict=True))]
    )
    if isinstance(expected, Exception) or not expected:
        return None
    batches = [
        a if dim is None else frit.stack([a, b])
        for a, b, dim in zip(first, second, dims, strict=True)
    ]
    actual = outcome(lambda: frit.vmap(function, tuple(dims))(*batches))
    if isinstance(actual, frit.Error) and "cannot read a value inside vmap" in str(actual):
        return None  # The shape of its result depends on the data.
    return disagreement(expected, actual)


@pytest.mark.parametrize("name", sorted(SAMPLERS))
def test_batched_operation_agrees_with_itself(name, request, reference):
    count = request.config.getoption("--cases") // CASES_PER_BATCHED_CASE
    first = request.config.getoption("--seed") * 1_000_000
    for case in (judge.Case(name, seed) for seed in range(first, first + count)):
        is_smooth = case.variables and case.draw.kind != "special"
        for what in ("value", "gradient") if is_smooth else ("value",):
            if case.operands and (found := judgement(case, what)):
                pytest.fail(f"{what} of {case} (seed {case.seed}): expected {found}", pytrace=False)
