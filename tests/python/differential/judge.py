"""Runs one call in PyTorch and in frit, for its value and both its derivatives, and compares."""

import copy
import re
import warnings
from dataclasses import dataclass, field

import catalogue_complex  # noqa: F401 (registers its samplers)
import catalogue_image  # noqa: F401 (registers its samplers)
import catalogue_linalg  # noqa: F401 (registers its samplers)
import catalogue_math  # noqa: F401 (registers its samplers)
import catalogue_nn  # noqa: F401 (registers its samplers)
import differences
import frit
import torch
from catalogue import SAMPLERS, resolve
from operands import Draw, Dtype, Operand

# Both relative and absolute, since most operands are near 1.
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.float64: 1e-10}
WRITES = re.compile(r"\..*_$|operator\.(i(?!nvert)|set)|F.(batch|instance)_norm")


def substitute(tree, replace):
    if isinstance(tree, dict):
        return {key: substitute(value, replace) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        return type(tree)(substitute(item, replace) for item in tree)
    return replace(tree)


def copy_for(t, tensor):
    clone = tensor.clone(memory_format=torch.contiguous_format)
    return clone if t is torch else frit.tensor(frit.from_dlpack(clone))


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def seeds(t, models):
    """Weights for derivatives, which every float dtype holds exactly."""
    generator = torch.Generator().manual_seed(1)
    drawn = (torch.randint(32, 96, tuple(m.shape), generator=generator) / 64 for m in models)
    return tuple(copy_for(t, s).to(m.dtype) for s, m in zip(drawn, models, strict=True))


class Case:
    def __init__(self, name, seed, call=None, widen=False):
        """Draws a call from the seed, unless it is given one."""
        self.name, self.seed, self.draw = name, seed, Draw(f"{name} {seed}")
        self.given, self.rewriting = call, None
        self.differences = [d for d in differences.DIFFERENCES if re.search(d.names, name)]
        call = copy.deepcopy(call) or SAMPLERS[name](self.draw)
        self.args, self.kwargs = call.args, call.kwargs
        found = {}
        substitute((self.args, self.kwargs), lambda leaf: found.setdefault(id(leaf), leaf))
        self.operands = [leaf for leaf in found.values() if isinstance(leaf, Operand)]
        self.variables = [o for o in self.operands if o.dtype in ("float32", "float64")]
        self.variables = [o for o in self.variables if not differences.is_constant(self, o)]
        for operand in self.operands:
            if widen and operand.base.is_floating_point():
                operand.base = operand.base.double()
        self.writes = bool(WRITES.match(name))

    def __repr__(self):
        words = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        return f"{self.name}({', '.join(words)})"

    def value(self, t, given=None):
        """The results, and after a write every operand's storage. `given` replaces some bases."""
        bases = {id(o): copy_for(t, o.base) for o in self.operands}
        bases |= {id(o): base.clone() for o, base in zip(self.variables, given or (), strict=False)}

        def make(leaf):
            if isinstance(leaf, Operand):
                return leaf.view(bases[id(leaf)])
            return getattr(t, leaf.name) if isinstance(leaf, Dtype) else leaf

        args, kwargs = substitute((self.args, self.kwargs), make)
        results = None
        if t is torch and self.rewriting:
            results = self.rewriting(self.name, *args, **kwargs)
        if results is None:
            results = resolve(t, self.name)(*args, **kwargs)
        results = [r for r in as_tuple(results) if r is not None]
        results = [r if t.is_tensor(r) else t.tensor(r) for r in results]
        written = list(bases.values())[: 1 if given else None] if self.writes else []
        return (*results, *written)

    def _derivative_parts(self, t):
        def function(*given):
            return tuple(r for r in self.value(t, given) if r.dtype.is_floating_point)

        return function, tuple(copy_for(t, o.base) for o in self.variables)

    def gradient(self, t):
        function, primals = self._derivative_parts(t)
        results, pull_back = t.func.vjp(function, *primals)
        return pull_back(seeds(t, results))

    def jvp(self, t):
        function, primals = self._derivative_parts(t)
        return t.func.jvp(function, primals, seeds(t, primals))[1]

    def jvp_by_gradients(self):
        """PyTorch's, as the derivative of its gradient by the seed."""
        function, primals = self._derivative_parts(torch)
        return torch.autograd.functional.jvp(function, primals, seeds(torch, primals))[1]

    def differences_of(self, kind):
        return [d.function for d in self.differences if d.kind == kind]


def attempt(run, t):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return run(t)
    except (
        RuntimeError,
        IndexError,
        TypeError,
        ValueError,
        OverflowError,
        AssertionError,
    ) as error:
        return error


@dataclass
class Trial:
    """What each side made of a case: tensors, or the exception that it raised."""

    case: Case
    what: str
    expected: tuple | Exception = field(init=False)
    actual: tuple | Exception = field(init=False)

    def __post_init__(self):
        run = getattr(self.case, self.what)
        self.expected, self.actual = attempt(run, torch), attempt(run, frit)

    @property
    def pending(self):
        """frit's results, where both sides expect them to be computed without an error."""
        return () if self.failed else self.actual

    @property
    def failed(self):
        return bool(self.torch_error or self.frit_error)

    @property
    def torch_error(self):
        return str(self.expected) if isinstance(self.expected, Exception) else ""

    @property
    def frit_error(self):
        return repr(self.actual) if isinstance(self.actual, Exception) else ""

    def disagreement(self):
        if not self.frit_error:
            try:
                self.actual = tuple(torch.from_dlpack(r.detach().cpu()) for r in self.actual)
            except frit.Error as error:
                self.actual = error
        problem = self._problem()
        if problem and all(map(self._problem_after, self.case.differences_of("rewriting"))):
            return f"{self.what} of {self.case} [seed {self.case.seed}]: {problem}"

    def _problem_after(self, rewriting):
        other = copy.copy(self)
        other.case = copy.copy(self.case)
        other.case.rewriting = rewriting
        other.expected = attempt(getattr(other.case, self.what), torch)
        return other.failed or other._problem()

    def _problem(self):
        one_refused = bool(self.torch_error) != bool(self.frit_error)
        if one_refused and any(expects(self) for expects in self.case.differences_of("refusal")):
            return ""
        if self.torch_error and not self.frit_error:
            return f"frit accepts it, but PyTorch says {self.torch_error.splitlines()[0][:160]}"
        if self.failed:
            return "" if self.torch_error else f"PyTorch accepts it, but {self.frit_error}"
        if len(self.actual) != len(self.expected):
            return f"{len(self.actual)} results instead of {len(self.expected)}"
        return next(filter(None, map(self._compare, range(len(self.actual)))), "")

    def _compare(self, index):
        actual, expected = self.actual[index], self.expected[index]
        if self.what == "jvp":  # PyTorch lets a tangent's dtype drift from its tensor's.
            expected = expected.to(actual.dtype)
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return f"{actual.dtype}{[*actual.shape]}, not {expected.dtype}{[*expected.shape]}"
        if not expected.is_floating_point():
            wrong = actual != expected
        elif (wrong := self._far(actual, expected)).any():
            wrong &= ~self._rounded_as_well(index)
        for exempt in self.case.differences_of("elements") if wrong.any() else ():
            if (mask := exempt(self, index)) is not None:
                wrong &= ~torch.as_tensor(mask)
        if wrong.any():
            at = tuple(wrong.nonzero()[0].tolist())
            return f"{actual[at].item()} at {at}, not {expected[at].item()}"

    def _far(self, actual, expected):
        dtypes = [actual.dtype, *(o.base.dtype for o in self.case.operands)]
        tolerance = max(TOLERANCES.get(dtype, 0) for dtype in dtypes)
        return ~torch.isclose(actual.double(), expected.double(), tolerance, tolerance, True)

    def _rounded_as_well(self, index):
        """Where frit is right by PyTorch in f64, or not much further from it than PyTorch is."""
        case = Case(self.case.name, self.case.seed, self.case.given, widen=True)
        case.rewriting = self.case.rewriting
        wide = attempt(getattr(case, self.what), torch)
        actual, expected = self.actual[index], self.expected[index].double()
        if isinstance(wide, Exception):
            return torch.tensor(False)
        exact = wide[index].double()
        worst = (expected - exact).abs().nan_to_num(0, 0, 0).max()
        return ~self._far(actual, exact.to(actual.dtype)) | ((actual - exact).abs() <= 4 * worst)


def trials(case):
    yield (value := Trial(case, "value"))
    floats = [r for r in value.pending if r.dtype.is_floating_point]
    if floats and case.variables and (case.given or case.draw.kind != "special"):
        # Where PyTorch has no derivative there is nothing to judge by.
        derivatives = (Trial(case, what) for what in ("gradient", "jvp"))
        yield from (trial for trial in derivatives if not trial.torch_error)


def is_valid(name, seed):
    return not isinstance(attempt(Case(name, seed).value, torch), Exception)
