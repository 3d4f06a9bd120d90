"""Runs PyTorch's own operator tests through frit's Python names, and judges values and gradients.

    python tests/python/pytorch_operators/operator_suite.py [--samples N] [--seed S] [PATTERN]

An entry passes if frit agrees on the values and gradients of every sample that PyTorch accepts, in
each chosen dtype that the entry has. A result that is random or unwritten is judged by its shape
and dtype, and such entries are counted apart. So are those that refuse only integers, bools or
complex numbers. The exit status says whether any value was wrong. FRIT_DEVICE=reference is fastest.
"""

import argparse
import collections
import contextlib
import functools
import random
import re
import sys
import warnings

import frit
import torch
from torch.testing._internal.common_methods_invocations import op_db

DTYPES = {"f64": torch.float64, "f32": torch.float32, "i64": torch.int64, "bool": torch.bool}
DTYPES |= {"c128": torch.complex128}
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-4, torch.float64: 1e-7}
TOLERANCES |= {torch.complex64: 2e-4, torch.complex128: 1e-7}
VERDICTS = (
    "wrong",
    "refused",
    "passes by shape",
    "passes in real floats",
    "passes",
    "not run",
)  # Worst first.
REFUSALS = (RuntimeError, IndexError, TypeError, ValueError, AttributeError, AssertionError)

# Entries whose samples are for the method, though there is a function of that name.
METHODS = {"normal.in_place": "normal_", "uniform": "uniform_"}
METHODS |= {name: f"{name}_" for name in ("cauchy", "exponential", "geometric", "log_normal")}
METHODS |= {
    name: name
    for name in "bool double float half bfloat16 int long short zero_ cfloat cdouble".split()
}
METHODS |= {"where": "where", "__rdiv__": "__rtruediv__"}
# Entries whose samples have their first two arguments the other way round.
SWAPPED = {
    "polygamma",
    "special.polygamma",
    "einsum",
    "nn.functional.embedding",
    "nn.functional.embedding_bag",
}
# PyTorch may choose any of equal elements in these, so an index is judged by what it points at.
# The number is that of the argument that names the axis.
TIED = {"topk": 2, "kthvalue": 2, "mode": 1}


class Missing(Exception):
    pass


def adapted(entry, function):
    name = entry.name

    def through_indices(*args, **kwargs):
        values, indices = function(*args, **kwargs)
        x, dim = args[0], kwargs.get("dim", args[TIED[name]] if len(args) > TIED[name] else -1)
        kept = indices if indices.ndim == x.ndim else indices.unsqueeze(dim)
        return values, x.detach().gather(dim, kept).reshape(indices.shape)

    def without_signs(a, *args, **kwargs):
        """Each vector may have either sign, and a full SVD's further ones are any basis."""
        *u, values, v = function(a, *args, **kwargs)
        vectors = [*u, v if name == "svd" else v.mT] if u else [v]
        return values, *(x[..., : values.shape[-1]].square() for x in vectors)

    if name in ("linalg.eigh", "linalg.svd", "svd"):
        return without_signs
    if entry.full_name == "linalg.pinv.singular":  # Its samples are two factors.
        return lambda a, b: function(a @ b.mT)
    if name == "linalg.pinv":  # Its samples promise a symmetry that they lack.
        return lambda a, **options: function(a + a.mT if options.get("hermitian") else a, **options)
    if name in ("sort", "argsort"):  # frit's order is always the stable one.
        return lambda x, dim=-1, descending=False, stable=True: function(
            x, dim=dim, descending=descending, stable=True
        )
    if name in SWAPPED:
        return lambda first, second, *args, **kwargs: function(second, first, *args, **kwargs)
    return through_indices if name in TIED else function


def resolve(t, entry):
    """The function that an entry stands for, in `t`: torch or frit."""
    method = METHODS.get(entry.full_name)
    if method is None:
        try:
            found = functools.reduce(getattr, entry.name.split("."), t)
            return adapted(entry, found)
        except AttributeError:
            method = entry.name
    if not hasattr(t.Tensor, method):
        raise Missing
    if not callable(getattr(t.Tensor, method)):
        return lambda x: getattr(x, method)
    return lambda x, *args, **kwargs: getattr(
        x.clone() if entry.full_name in METHODS else x, method
    )(*args, **kwargs)


def mapped(tree, change):
    if isinstance(tree, dict):
        return {key: mapped(value, change) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        return (list if isinstance(tree, list) else tuple)(mapped(each, change) for each in tree)
    return change(tree)


def leaves(tree):
    found = []
    mapped(tree, found.append)
    return found


def copy_for(t, value):
    """A tensor is copied with all of its storage, and keeps its strides."""
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return getattr(t, str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return str(value) if t is torch else None
    if isinstance(value, str) and value == "cpu" and t is frit:
        return frit.get_default_device()
    if isinstance(value, torch.nn.PairwiseDistance):
        return t.nn.functional.pairwise_distance
    if not torch.is_tensor(value):
        return value
    value = value.resolve_conj().resolve_neg()
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).clone()
    whole = (
        whole
        if t is torch
        else frit.tensor(frit.from_dlpack(whole), device=frit.get_default_device())
    )
    view = whole.as_strided(
        value.shape, value.stride(), value.storage_offset() * bool(value.numel())
    )
    return view.detach().requires_grad_(value.requires_grad)


def run(t, entry, sample, seed):
    """The results, and then the gradients of a weighted sum of them."""
    given = mapped((sample.input, sample.args, sample.kwargs), functools.partial(copy_for, t))
    variables = [x for x in leaves(given) if t.is_tensor(x) and x.requires_grad]
    (torch.default_generator if t is torch else frit).manual_seed(seed)
    results = [
        r for r in leaves(resolve(t, entry)(given[0], *given[1], **given[2])) if r is not None
    ]
    results = [r if t.is_tensor(r) else t.tensor(r) for r in results]
    results = [r if r.layout is t.strided else r.to_dense() for r in results]
    generator, total = torch.Generator().manual_seed(0), 0
    for result in results if variables else ():
        weights = torch.rand(tuple(result.shape), generator=generator) + 0.5
        if result.is_complex():
            weights = torch.polar(weights, weights * 9)
        if result.requires_grad:
            total = total + (result * copy_for(t, weights)).real.sum()
    if t.is_tensor(total):
        total.backward()
    gradients = [t.zeros_like(x) if x.grad is None else x.grad for x in variables]
    everything = [x.detach() for x in results + gradients]
    everything = [x if x.layout is t.strided else x.to_dense() for x in everything]
    if t is frit:
        everything = [torch.from_dlpack(x.cpu()) for x in everything]
    return everything[: len(results)], everything[len(results) :]


def difference(actual, expected, least):
    """`least` is the lowest tolerance, or None if values do not count."""
    if len(actual) != len(expected):
        return f"{len(actual)} tensors, not {len(expected)}"
    for i, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"tensor {i} is {a.dtype}{[*a.shape]}, not {b.dtype}{[*b.shape]}"
        allowed = max(TOLERANCES[a.dtype], least or 0) if a.dtype in TOLERANCES else 0
        if least is not None and (far := ~torch.isclose(a, b, allowed, allowed, True)).any():
            at = tuple(far.nonzero()[0].tolist())
            return f"tensor {i} has {a[at].item()} at {at}, not {b[at].item()}"
    return ""


def disagreement(actual, expected, least):
    pairs = zip(("value", "gradient"), actual, expected, strict=True)
    found = ((what, difference(a, b, least)) for what, a, b in pairs)
    return next((f"{what}: {text}" for what, text in found if text), "")


def computed_in_f64(entry, sample, rough):
    """PyTorch's own rounding in f32 may be more than the tolerance. `rough` gives the dtypes."""

    def widened(x):
        if not torch.is_tensor(x) or x.dtype is not torch.float32:
            return x
        return x.detach().double().requires_grad_(x.requires_grad)

    exact = run(torch, entry, sample.transform(widened), 1)
    pairs = (zip(*both, strict=True) for both in zip(exact, rough, strict=True))
    return [[x.to(like.dtype) for x, like in each] for each in pairs]


def judge_sample(entry, sample):
    """The verdict and its reason. A sample with no elements to compare can only fail."""
    try:
        expected = run(torch, entry, sample, 1)
    except (*REFUSALS, Missing) as error:
        operands = leaves((sample.input, sample.args, sample.kwargs))
        if not any(torch.is_tensor(x) and x.requires_grad for x in operands):
            return "not run", repr(error)
        constant = sample.transform(lambda x: x.detach() if torch.is_tensor(x) else x)
        return judge_sample(entry, constant)  # PyTorch may lack only the gradient.
    try:
        actual = run(frit, entry, sample, 1)
    except REFUSALS as error:
        return "wrong" if "internal" in str(error) else "refused", repr(error)
    operands = filter(torch.is_tensor, leaves((sample.input, sample.args, sample.kwargs)))
    least = max((TOLERANCES.get(x.dtype, 0) for x in operands), default=0)
    if "empty" not in entry.name:
        found = disagreement(actual, expected, least)
        if found and least == TOLERANCES[torch.float32]:
            with contextlib.suppress(*REFUSALS):
                exact = computed_in_f64(entry, sample, expected)
                found = disagreement(actual, exact, least) and found
        if not found:
            return ("passes", "") if any(x.numel() for x in actual[0]) else ("empty", "")
        if not any(disagreement(run(torch, entry, sample, s), expected, 0) for s in range(2, 9)):
            return "wrong", found  # It is not random.
    found = disagreement(actual, expected, None)
    return ("wrong", found) if found else ("passes by shape", "")


def judge(entry, most=None, seed=0, dtypes=None, tally=None):
    """The worst verdict on an entry, with its reason. `most` limits the samples of each dtype."""
    try:
        resolve(frit, entry)
    except Missing:
        return "missing", ""
    verdicts = {}
    supported = [each for each in dtypes or DTYPES.values() if entry.supports_dtype(each, "cpu")]
    for dtype in supported:
        differentiate = entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
        differentiate &= dtype.is_floating_point or dtype.is_complex
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        # The method `sample_inputs` gives the same, but spends far longer inspecting the stack.
        samples = list(entry.sample_inputs_func(entry, "cpu", dtype, differentiate))
        for sample in random.Random(seed).sample(samples, min(most or len(samples), len(samples))):
            verdict, reason = judge_sample(entry, sample)
            if tally is not None:
                tally[verdict] += 1
            has_passed = verdicts.keys() & {"passes", "passes by shape"}
            if verdict == "refused" and not dtype.is_floating_point and has_passed:
                verdict = "passes in real floats"
            verdicts.setdefault(verdict, reason and f"{reason} for {dtype} {sample.summary()}")
    verdicts.setdefault("not run", "")
    return next((verdict, verdicts[verdict]) for verdict in VERDICTS if verdict in verdicts)


def counts(counter):
    return ", ".join(f"{count} {verdict}" for verdict, count in counter.most_common())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="only the entries that match this")
    parser.add_argument("--samples", type=int, help="at most this many of each entry and dtype")
    parser.add_argument("--seed", type=int, default=0, help="which ones")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES, help="only these")
    options = parser.parse_args()
    dtypes = [dtype for name, dtype in DTYPES.items() if name in options.dtypes]
    warnings.simplefilter("ignore")
    missing, entries, samples = [], collections.Counter(), collections.Counter()
    for entry in (each for each in op_db if re.search(options.pattern, each.full_name)):
        verdict, reason = judge(entry, options.samples, options.seed, dtypes, samples)
        entries[verdict] += 1
        if verdict == "missing":
            missing.append(entry.full_name)
        elif verdict != "passes":
            print(f"{entry.full_name}: {verdict}: {' '.join(reason.split())[:400]}", flush=True)
    print("missing:", *missing)
    print("samples:", counts(samples))
    print("entries:", counts(entries))
    return bool(entries["wrong"])


if __name__ == "__main__":
    sys.exit(main())
