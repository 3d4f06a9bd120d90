"""Every operation, its gradient and its jvp give what PyTorch gives, and fail where it fails.

Most cases run on the reference device, which judges the recorded graph without a compiler. A sample
is compiled, many cases to a realize. `--cases`, `--fused-cases` and `--seed` ask for more.
"""

import inspect

import frit
import judge
import pytest
from catalogue import SAMPLERS
from differences import DIFFERENCES

NAMES = sorted(SAMPLERS)
BATCHES, COMPILED_BATCHES = 22, 12


def disagreements(trials):
    found = list(filter(None, (trial.disagreement() for trial in trials)))
    return "\n".join(sorted(found, key=len)[:5])


def seeds(request, option):
    first = request.config.getoption("--seed") * 1_000_000
    return range(first, first + request.config.getoption(option))


@pytest.mark.parametrize("name", NAMES)
def test_operation_agrees_with_pytorch(name, request, reference):
    cases = (judge.Case(name, seed) for seed in seeds(request, "--cases"))
    trials = (trial for case in cases for trial in judge.trials(case))
    if found := disagreements(trials):
        pytest.fail(found, pytrace=False)


@pytest.mark.parametrize("batch", range(COMPILED_BATCHES))
def test_compiled_operations_agree_with_pytorch(batch, request):
    for seed in seeds(request, "--fused-cases"):
        # A write that is bound to fail would take the others that are pending with it.
        first = (seed * COMPILED_BATCHES + batch) % BATCHES  # Two seeds cover every name.
        names = [name for name in NAMES[first::BATCHES] if judge.is_valid(name, seed)]
        trials = [trial for name in names for trial in judge.trials(judge.Case(name, seed))]
        frit.realize([trial.pending for trial in trials])
        if found := disagreements(trials):
            pytest.fail(found, pytrace=False)


@pytest.mark.parametrize("difference", DIFFERENCES, ids=lambda each: each.function.__name__)
def test_difference_still_excuses_its_example(difference, reference):
    name, call = difference.example
    case = judge.Case(name, 0, call)
    assert not disagreements(judge.trials(case))
    case.differences = [each for each in case.differences if each is not difference]
    assert disagreements(judge.trials(case))


def test_every_operation_has_cases():
    modules = ("_elementwise", "_reduce", "_shape", "_index", "_linalg", "_statistics", "_arrange")
    modules += ("nn.functional", "nn._activation", "nn._image", "nn._loss", "nn._windows")
    owned = {f"frit.{module}" for module in modules}
    functions = [*vars(frit).items(), *vars(frit.nn.functional).items()]
    functions = [(name, f) for name, f in functions if callable(f) and not inspect.isclass(f)]
    public = {f for name, f in functions if name[0] != "_" and f.__module__ in owned}
    covered = {name.rpartition(".")[2] for name in NAMES}
    covered |= {"numel", "is_tensor", "is_floating_point", "broadcast_shapes"}
    covered |= {"result_type", "promote_types", "gumbel_softmax"}  # test_spellings.py has these.
    covered |= {"leaky_relu_", "elu_", "hardtanh_"}
    covered |= {name for name, _ in functions if name.endswith("_copy") or "dropout" in name}
    assert public - {f for name, f in functions if name in covered} == set()
