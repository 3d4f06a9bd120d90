"""With dynamic axes, every operation and its derivatives give what they give without, or say that
they cannot. The reference device fills the padding with NaN, so a missing mask shows."""

import re

import frit
import judge
import numpy as np
import pytest
from catalogue import SAMPLERS, resolve
from operands import Dtype, Operand

CASES_PER_DYNAMIC_CASE = 8
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-10}


def function_of_bases(case, what):
    """The case as a function of its operands' contiguous bases."""
    varied = [i for i, o in enumerate(case.operands) if any(o is v for v in case.variables)]

    def value(*bases):
        copies = {id(o): base.clone() for o, base in zip(case.operands, bases, strict=True)}

        def make(leaf):
            if isinstance(leaf, Operand):
                return leaf.view(copies[id(leaf)])
            return getattr(frit, leaf.name) if isinstance(leaf, Dtype) else leaf

        args, kwargs = judge.substitute((case.args, case.kwargs), make)
        results = judge.as_tuple(resolve(frit, case.name)(*args, **kwargs))
        return (*filter(frit.is_tensor, results), *(copies.values() if case.writes else ()))

    def derivative(*bases):
        def floats(*given):
            replaced = dict(zip(varied, given, strict=True))
            results = value(*(replaced.get(i, base) for i, base in enumerate(bases)))
            return tuple(r for r in results if r.dtype.is_floating_point)

        primals = tuple(bases[i] for i in varied)
        if what == "jvp":
            return frit.func.jvp(floats, primals, tuple(p.cos() for p in primals))[1]
        results, pull_back = frit.func.vjp(floats, *primals)
        return pull_back(tuple(r.detach().cos() for r in results))

    return value if what == "value" else derivative


def compiled_for(function, bases, dims):
    """Without the guards of frit.compile, which would hide a failure by running it uncompiled."""
    scope = frit._C.trace_begin()
    try:
        sizes = {n: frit._C.size_new(f"n{n}", 0, n + spare, n) for n, spare in dims.items()}
        shapes = [[sizes.get(n, n) for n in base.shape] for base in bases]
        inputs = [
            frit._C.input(frit.empty(shape, dtype=base.dtype))
            for shape, base in zip(shapes, bases, strict=True)
        ]
        outputs = function(*inputs)
        named = [(None, t) for t in inputs], [(None, t) for t in outputs]
        return frit._C.compile(*named), len(outputs)
    finally:
        frit._C.scope_end(scope)


def outcome(run):
    try:
        with frit.no_grad():
            return [(r.dtype, r.detach().double().numpy()) for r in run()]
    except (RuntimeError, IndexError, TypeError, ValueError, OverflowError) as error:
        return error


def disagreement(expected, actual):
    if isinstance(expected, Exception) or isinstance(actual, Exception):
        both = isinstance(expected, Exception) and isinstance(actual, Exception)
        return None if both and "internal" not in str(actual) else f"{expected!r}, not {actual!r}"
    for (dtype, a), (other, b) in zip(expected, actual, strict=True):
        allowed = TOLERANCES.get(dtype._name, 0)
        if (dtype, a.shape) != (other, b.shape) or not np.allclose(a, b, allowed, allowed, True):
            return f"{dtype} {a!r}, not {other} {b!r}"
    return None


def judgements(case, what):
    """For each set of sizes that the function accepts, a disagreement or None."""
    function = function_of_bases(case, what)
    bases = [judge.copy_for(frit, o.base) for o in case.operands]
    present = sorted({n for base in bases for n in base.shape} - {1})
    dims = {n: case.draw.choice((1, 2, 5)) for n in present if case.draw.chance(0.7)}
    if not dims or isinstance(outcome(lambda: function(*bases)), Exception):
        return
    try:
        compiled, count = compiled_for(function, bases, dims)
    except frit.Error as error:
        if not re.search("known only at run time|while tracing|<=", str(error)):
            yield f"tracing fails: {error}"
        return
    # Nothing is checked for an empty result.
    least = int(what != "value" or bool(re.search("index|_bag", case.name)))
    for chosen in (
        dims,
        *({n: case.draw.randint(min(least, n), n) for n in dims} for _ in range(2)),
    ):
        sizes = {n: n for n in dims} if chosen is dims else chosen
        cut = [b[tuple(slice(sizes.get(n, n)) for n in b.shape)].clone() for b in bases]
        if frit._C.function_accepts(compiled, list(sizes.values())):
            expected = outcome(lambda cut=cut: function(*cut))
            found = disagreement(expected, outcome(lambda c=cut: frit._C.call(compiled, c, count)))
            yield found and f"with the sizes {sizes}: expected {found}"
        elif chosen is dims:
            yield "it refuses its own example"


@pytest.mark.parametrize("name", sorted(SAMPLERS))
def test_operation_with_dynamic_axes_agrees_with_itself(name, request, reference):
    count = request.config.getoption("--cases") // CASES_PER_DYNAMIC_CASE
    first = request.config.getoption("--seed") * 1_000_000
    found = []
    for case in (judge.Case(name, seed) for seed in range(first, first + count)):
        is_smooth = case.variables and case.draw.kind != "special"
        for what in ("value", "gradient", "jvp") if is_smooth else ("value",):
            wrong = filter(None, judgements(case, what))
            found += [f"{what} of {case} (seed {case.seed}) {each}" for each in wrong]
    if found:
        pytest.fail(min(found, key=len), pytrace=False)


def test_an_index_that_selects_nothing_is_not_checked_with_either_kind_of_size(reference):
    def f(x, picks):
        bad = frit.tensor([0, 2])
        bags = frit.nn.functional.embedding_bag(picks, frit.ones(2, 2), bad)
        return (
            bags,
            x.index_select(0, bad),
            x.index_reduce(0, bad, x.new_ones(2, x.shape[1]), "prod"),
        )

    def arguments(count):
        return [frit.ones(1, count), frit.zeros(count, dtype=frit.int64)]

    compiled, count = compiled_for(f, arguments(3), {3: 1})
    empty = outcome(lambda: frit._C.call(compiled, arguments(0), count))
    assert [each.tolist() for _, each in empty] == [[[0, 0], [0, 0]], [[], []], [[]]]
    assert disagreement(outcome(lambda: f(*arguments(0))), empty) is None
    assert isinstance(outcome(lambda: frit._C.call(compiled, arguments(1), count)), IndexError)
