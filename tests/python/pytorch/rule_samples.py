"""Judges the back end's rules on every ATen call that PyTorch's own operator tests lead to.

    python tests/python/pytorch/rule_samples.py [--samples N] [--seed S] [PATTERN]

Each sample runs in PyTorch, forwards and backwards, and a rule is given the arguments of each call
on the way. The exit status says whether any rule gave a wrong result.
"""

import argparse
import collections
import contextlib
import random
import re
import sys
import warnings

import frit
import torch
from frit._torch import translate
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

DTYPES = torch.float64, torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex128
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 1e-3, torch.float64: 1e-6}
TOLERANCES |= {torch.complex64: 1e-3, torch.complex128: 1e-6}
MOST_ELEMENTS = 5000
MOST_CALLS = 100  # Of one operation, outside the entries of its own name.
# The results that count, where PyTorch leaves the others open: ties, signs, or memory not written.
SPECIFIED = {"topk": [0], "kthvalue": [0], "median": [0], "nanmedian": [0], "mode": [0]}
SPECIFIED |= {"_linalg_eigh": [0], "_linalg_svd": [1], "mkldnn_rnn_layer": [0, 1, 2]}
SPECIFIED |= {"_embedding_bag": [0], "_embedding_bag_forward_only": [0], "sort.default": [0]}


def by_rule(operation, args, kwargs, expected):
    graph, values = torch.fx.Graph(), {}

    def placeholder(tensor):
        node = graph.placeholder(f"x{len(values)}")
        node.meta["val"] = tensor
        values[translate.template(node).name] = frit.from_dlpack(plain(tensor))
        return node

    given = _pytree.tree_map_only(torch.Tensor, placeholder, (args, kwargs))
    node = graph.call_function(operation, *given)
    node.meta["val"] = expected
    results = _pytree.tree_leaves(translate.Step(node).take(values))
    return [torch.from_dlpack(x.clone()) if frit.is_tensor(x) else x for x in results]


def plain(tensor):
    return tensor.detach().resolve_conj().clone(memory_format=torch.contiguous_format)


def widened(tree):
    return _pytree.tree_map_only(
        torch.Tensor, lambda x: x.float() if x.dtype is torch.bfloat16 else x, tree
    )


def difference(operation, ours, theirs, tolerance):
    name = operation.overloadpacket.__name__
    is_open = "empty" in name or torch.Tag.nondeterministic_seeded in operation.tags
    for i, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        specified = SPECIFIED.get(name) or SPECIFIED.get(operation.__name__, [i])
        if not torch.is_tensor(a) or b is None or i not in specified:
            continue
        if a.shape != b.shape:
            raise NotImplementedError(f"result {i} is {[*a.shape]}, not {[*b.shape]}")
        allowed = tolerance if b.dtype in TOLERANCES else 0
        far = ~torch.isclose(a, plain(b), allowed, allowed, equal_nan=True)
        if far.any() and (not is_open or "flash_attention" in name):
            at = tuple(far.nonzero()[0].tolist())
            return f"result {i} has {a[at].item()} at {at}, not {b[at].item()}"
    return None


class Judge(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.entry, self.seen, self.refused = "", set(), collections.Counter()
        self.judged, self.lacking = collections.Counter(), set()
        self.faults = collections.Counter()  # By verdict and operation.

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        has_rule = translate.has_rule(argparse.Namespace(target=operation))
        if operation._schema.is_mutable:
            return operation(*args, **kwargs)
        if not has_rule:
            with self:
                formula = translate.decompositions().get(operation, operation.decompose)
                result = formula(*args, **kwargs)
            if result is not NotImplemented:
                return result
            self.lacking.add(str(operation))
        result = operation(*args, **kwargs)
        is_own = operation.overloadpacket.__name__.strip("_") in self.entry
        if has_rule and (is_own or self.judged[str(operation)] < MOST_CALLS):
            self.judge(operation, args, kwargs, result)
        return result

    def judge(self, operation, args, kwargs, expected):
        def described(x):
            return f"{x.dtype}{[*x.shape]}"

        call = str(_pytree.tree_map_only(torch.Tensor, described, (args, kwargs)))
        tensors = translate.tensors_in(_pytree.tree_leaves((args, kwargs, expected)))
        if (operation, call) in self.seen or any(
            x.dtype not in translate.DTYPES or x.layout != torch.strided or x.is_neg()
            for x in tensors
        ):
            return
        self.seen.add((operation, call))
        if any(x.numel() > MOST_ELEMENTS for x in tensors):
            return
        where = f"{self.entry}: {call}".replace("torch.", "").replace("'", "")
        tolerance = max((TOLERANCES.get(x.dtype, 0) for x in tensors), default=0)
        try:
            ours = by_rule(operation, args, kwargs, expected)
            found = difference(operation, ours, _pytree.tree_leaves(expected), tolerance)
            if found and any(x.dtype is torch.bfloat16 for x in tensors):
                # PyTorch may round each step, where frit rounds once.
                ours, (args, kwargs) = widened(ours), widened((args, kwargs))
                exact = _pytree.tree_leaves(operation(*args, **kwargs))
                found = difference(operation, ours, exact, tolerance)
        except Exception as error:  # The back end would leave this call to PyTorch.
            self.tell("declined", operation, f"{error}, in {where}")
            return
        self.judged[str(operation)] += 1
        if found:
            self.tell("wrong", operation, f"{found}, in {where}")

    def tell(self, verdict, operation, text):
        self.faults[verdict, operation] += 1
        if self.faults[verdict, operation] <= 3:
            print(f"{verdict}: {operation}: {text[:300]}", flush=True)

    @contextlib.contextmanager
    def counting_refusals(self):
        """PyTorch itself, or one of its decompositions, refuses some samples."""
        try:
            yield
        except Exception:
            self.refused[self.entry] += 1

    def run(self, entry, sample):
        """Without autograd, the operations that `torch.export` keeps whole arrive whole too."""
        self.entry = entry.full_name
        with self.counting_refusals(), self:
            results = entry(sample.input, *sample.args, **sample.kwargs)
            results = translate.tensors_in(_pytree.tree_leaves(results))
            if results := [y for y in results if y.requires_grad]:
                torch.autograd.backward(results, [torch.randn_like(y) for y in results])
        with self.counting_refusals(), torch.inference_mode(), self:
            entry(sample.input, *sample.args, **sample.kwargs)


def sweep(entries, most, seed):
    """The first dtype that an entry has gets `most` samples, and each other a quarter of that."""
    judge = Judge()
    with warnings.catch_warnings(), frit.device("reference"):
        warnings.simplefilter("ignore")
        for entry in entries:
            for i, dtype in enumerate(d for d in DTYPES if entry.supports_dtype(d, "cpu")):
                has_gradient = entry.supports_autograd and dtype in TOLERANCES
                samples = list(entry.sample_inputs("cpu", dtype, requires_grad=has_gradient))
                random.Random(seed + i).shuffle(samples)
                for sample in samples[: most // 4 if i else most]:
                    judge.run(entry, sample)
    return judge


def main():
    from torch.testing._internal.common_methods_invocations import op_db

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="only the entries that match this")
    parser.add_argument("--samples", type=int, default=12, help="at most this many of each entry")
    parser.add_argument("--seed", type=int, default=0, help="which ones")
    options = parser.parse_args()
    entries = [each for each in op_db if re.search(options.pattern, each.full_name)]
    judge = sweep(entries, options.samples, options.seed)
    print("PyTorch refused samples of:", *(f"{name} ({n})" for name, n in judge.refused.items()))
    print("without a rule:", *sorted(name.removeprefix("aten.") for name in judge.lacking))
    print(f"{judge.judged.total()} calls of {len(judge.judged)} operations were judged")
    return any(verdict == "wrong" for verdict, _ in judge.faults)


if __name__ == "__main__":
    sys.exit(main())
