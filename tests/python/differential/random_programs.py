"""Runs random programs of public operations, and prints the source of each that comes out wrong.

A seed decides the program, its transform and how it is run: lazily, compiled, or compiled with
dynamic sizes. The judge is the same source on the reference device, a statement at a time, with
Python's own loops. For some seeds PyTorch is the judge instead.
"""

import argparse
import collections
import contextlib
import random
import re
import sys
import warnings
from pathlib import Path

import frit
import judge
import torch
from catalogue import SAMPLERS
from differences import DIFFERENCES
from programs import FAILURES, REFUSAL, Program, in_torch, tensors_of

sys.path.append(str(Path(__file__).parents[1]))
from test_random_loops import UNROLLED

# as_strided sees how its operand is stored, which transforms and compiling may change.
NAMES = sorted(set(SAMPLERS) - {"as_strided"})
AS_IN_PYTORCH = [
    name
    for name in NAMES
    if not any(d.kind != "refusal" and re.search(d.names, name) for d in DIFFERENCES)
    and name != "detach"  # It shares memory, and yet is no view, so row_major would copy it.
    and not re.search("median|mode|kthvalue|quantile|sparse", name)  # It breaks ties as it likes.
]
MANNERS = ("lazy", "lazy", "compiled", "dynamic", "dynamic", "pytorch")
TRANSFORMS = ("plain", "plain", "plain", "backward", "vjp", "jvp", "vmap")
EXAMPLES, SHAKES = 3, 24


class Void(Exception):
    """The program has no result to judge by."""


def directions(t, tensors):
    """Seeds for derivatives, which every float dtype holds exactly."""
    odd = [(t.arange(x.numel()) * 10 % 34 - 13).reshape(x.shape) for x in tensors]
    return [each.to(x.dtype) / 16 for each, x in zip(odd, tensors, strict=True)]


def transformed(t, program, transform, varied, unrolled):
    """A function of the inputs. Those at the positions `varied` are differentiated or mapped."""

    def run(*inputs):
        def of_varied(*given):
            replaced = dict(zip(varied, given, strict=True))
            return tuple(program(*(replaced.get(i, x).clone() for i, x in enumerate(inputs))))

        def floats(*given):
            return tuple(r for r in of_varied(*given) if r.dtype.is_floating_point)

        given = tuple(inputs[i] for i in varied)
        if transform == "vmap" and unrolled:
            examples = [of_varied(*(x[i] for x in given)) for i in range(EXAMPLES)]
            return [t.stack(each) for each in zip(*examples, strict=True)]
        if transform == "vmap":
            return [*t.vmap(of_varied)(*given)]
        if transform == "jvp":
            return [*sum(t.func.jvp(floats, given, tuple(directions(t, given))), ())]
        if transform == "vjp":
            results, pull_back = t.func.vjp(floats, *given)
            return [*results, *pull_back(tuple(directions(t, results)))]
        given = [x.detach().clone().requires_grad_() for x in given]
        results = floats(*given)
        terms = zip(results, directions(t, results), strict=True)
        loss = sum((r * seed).sum() for r, seed in terms) + given[0].sum()
        loss.backward()
        gradients = [t.zeros_like(x) if x.grad is None else x.grad for x in given]
        return [r.detach() for r in (*results, *gradients)]

    return program if transform == "plain" else run


def one_at_a_time(result):
    frit.realize(results := tensors_of(result))
    return results


def row_major(result):
    """As frit's results are, so that the same reshapes are views."""
    return [r if r._is_view() else r.contiguous() for r in tensors_of(result)]


def shaken(x, rng):
    """Moves each element about as far as rounding might, in place."""
    if x.dtype.is_floating_point:
        generator = torch.Generator().manual_seed(rng.getrandbits(32))
        noise = torch.randn(tuple(x.shape), generator=generator, dtype=torch.float64)
        noise *= 2 * torch.finfo(getattr(torch, x.dtype._name)).eps
        size = x.detach().abs().nan_to_num(0, 0) + 1
        with contextlib.suppress(frit.Error):  # It may be a view that overlaps itself.
            x.add_(size * judge.copy_for(frit, noise).to(x.dtype))
    return x


class Trial:
    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(seed)
        self.manner, self.transform = self.rng.choice(MANNERS), self.rng.choice(TRANSFORMS)
        if self.manner == "pytorch" and self.transform != "plain":
            self.transform = "backward"
        self.loops = self.manner != "pytorch" and self.rng.random() < 0.3
        self.program = Program(
            seed,
            AS_IN_PYTORCH if self.manner == "pytorch" else NAMES,
            traced=self.manner in ("compiled", "dynamic") or self.transform == "vmap",
            dynamic=self.manner == "dynamic",
            loops=self.loops,
            specials=self.manner != "pytorch" and self.transform in ("plain", "vmap"),
            overlaps=self.manner != "pytorch",  # It leaves their results open.
        )
        self.inputs = list(self.program.inputs.values())
        self.varied = [i for i, each in enumerate(self.inputs) if i == 0 or self.varies(each)]
        captures = self.manner == "compiled"
        self.captured = {
            i for i in range(1, len(self.inputs)) if captures and self.rng.random() < 0.5
        }
        self.calls = [[self.example(i, each) for i, each in enumerate(self.inputs)]]
        for _ in range({"compiled": 1, "dynamic": 2}.get(self.manner, 0)):
            self.calls.append(self.another_call())
        self.tolerance = max(judge.TOLERANCES.get(dtype, 0) for dtype in self.program.dtypes)
        self.notes, self.shakes = set(), SHAKES

    def __repr__(self):
        return f"{self.manner} {self.transform}{' loops' * self.loops}"

    def varies(self, made):
        wide = made.operand.dtype in ("float32", "float64")
        return (made.again if self.transform == "vmap" else wide) and self.rng.random() < 0.7

    def is_mapped(self, i):
        return self.transform == "vmap" and i in self.varied

    def example(self, i, made):
        """Its base, and the function that views that."""
        if not self.is_mapped(i):
            return made.operand.base, made.operand.view
        others = [made.again().values if made.again else made.operand.values * k for k in (0.5, -1)]
        return torch.stack([made.operand.values, *others]), lambda base: base

    def another_call(self):
        """The same inputs, cut short along their dynamic axes."""
        sizes = {
            n: self.rng.choice((1, n - 1, self.rng.randint(1, n))) for n in self.program.dynamic
        }
        sizes = {n: size for n, size in sizes.items() if self.rng.random() < 0.8}
        call = []
        for i, (made, (base, view)) in enumerate(zip(self.inputs, self.calls[0], strict=True)):
            key = [slice(None)] * self.is_mapped(i) + [
                slice(sizes.get(n)) for n in made.operand.shape
            ]
            base = base.fmod(sizes[made.bound]) if made.bound in sizes else base
            call.append((base, lambda base, view=view, key=tuple(key): view(base)[key]))
        return call

    def function(self, t, **options):
        program = self.program.function(t, **options)
        return transformed(t, program, self.transform, self.varied, bool(options))

    def outcome(self, t, function, call, prepare=lambda base: base):
        """The results, and what has become of the inputs."""
        bases = [prepare(judge.copy_for(t, base)) for base, _ in call]
        results = function(*(view(base) for base, (_, view) in zip(bases, call, strict=True)))
        if t is torch:
            return [each.detach() for each in (*results, *bases)]
        frit.realize(results, bases)
        return [in_torch(each) for each in (*results, *bases)]

    def on_reference(self, call, rng=None):
        def step(result):
            return [shaken(r, rng) for r in tensors_of(result)] if rng else one_at_a_time(result)

        with frit.device("reference"):
            function = self.function(frit, loops=UNROLLED, step=step)
            inputs_too = rng and rng.random() < 0.5  # That may take them out of a domain.
            return self.outcome(frit, function, call, lambda x: shaken(x, rng) if inputs_too else x)

    def expected(self, call):
        try:
            if self.manner != "pytorch":
                return self.on_reference(call)
            # Saving copies lets it differentiate through any write.
            with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
                return self.outcome(torch, self.function(torch, step=row_major), call)
        except (*FAILURES, AttributeError) as error:
            if "internal" in str(error) and self.manner != "pytorch":
                raise
            raise Void(error) from error

    def compiled(self, function):
        """It takes all the inputs, and copies some into weights that the trace has captured."""
        weights = {}

        def traced(*given):
            rest = iter(given)
            return function(*(weights[i] if i in weights else next(rest) for i in range(count)))

        def call(*inputs):
            if not weights:
                weights.update({i: inputs[i].clone() for i in self.captured})
            for i in self.captured:
                weights[i].copy_(inputs[i])
            results = fast(*(x for i, x in enumerate(inputs) if i not in weights))
            self.notes |= {"uncompiled"} if fast._traces.obstacle else set()
            results = [r.clone() for r in results]
            for i in self.captured:
                inputs[i].copy_(weights[i])
            return results

        self.captured -= {i for i, x in enumerate(self.inputs) if x.operand.layout != "contiguous"}
        count = len(self.inputs)
        dims = {n: frit.Dim(f"n{n}", max=n + spare) for n, spare in self.program.dynamic.items()}
        shapes = tuple(
            {
                axis + self.is_mapped(i): dims[n]
                for axis, n in enumerate(x.operand.shape)
                if n in dims
            }
            for i, x in enumerate(self.inputs)
        )
        fast = frit.compile(traced, dynamic_shapes=shapes if dims else None)
        return call

    def fails_uncompiled(self, call):
        with frit.device("reference"):
            outcome = judge.attempt(lambda t: self.outcome(t, self.function(t), call), frit)
        return isinstance(outcome, Exception)

    def fault(self):
        """What is wrong, or None."""
        function = self.function(frit)
        if self.manner in ("compiled", "dynamic"):
            function = self.compiled(function)
        for number, call in enumerate(self.calls):
            try:
                expected = self.expected(call)
            except Void:
                if number == 0:
                    raise
                continue  # Some argument of a call relies on a size.
            try:
                actual = self.outcome(frit, function, call)
            except FAILURES as error:
                if REFUSAL.search(str(error)) and "internal" not in str(error):
                    raise Void(error) from error
                if number and self.fails_uncompiled(call):
                    continue  # So does a body, which Python's own loop need not have run.
                return f"call {number} fails: {error!r}"
            self.notes |= {"at other sizes"} if number and self.manner == "dynamic" else set()
            if fault := self.difference(call, actual, expected):
                return f"call {number}, with {[[*view(b).shape] for b, view in call]}: {fault}"
        return None

    def far(self, actual, expected, slack=0):
        if not expected.is_floating_point():
            return (actual != expected) & ~torch.as_tensor(slack).bool()
        a, b = actual.double(), expected.double()
        scale = b.abs().nan_to_num(0, 0).clamp(max=100).max() if b.numel() else 0
        allowed = self.tolerance * (b.abs().nan_to_num(0, 0) + scale + 1) + slack
        same = (a == b) | (a.isnan() & b.isnan()) | torch.as_tensor(allowed).isinf()
        if self.manner == "pytorch" and self.transform != "plain":
            same |= ~b.isfinite()  # What is left out cannot spoil a gradient in frit.
        return ~same & ~((a - b).abs() <= allowed)

    def difference(self, call, actual, expected):
        for i, (a, b) in enumerate(zip(actual, expected, strict=True)):
            if (a.dtype, a.shape) != (b.dtype, b.shape):
                return f"result {i} is {a.dtype}{[*a.shape]}, not {b.dtype}{[*b.shape]}"
        for slacks in self.slacks(call, len(expected)):
            wrong = [*map(self.far, actual, expected, slacks)]
            if not any(each.any() for each in wrong):
                return None
            self.notes.add("ill-conditioned")
        i = next(i for i, each in enumerate(wrong) if each.any())
        at = tuple(wrong[i].nonzero()[0].tolist())
        found = f"{actual[i][at].item()} at {at}, not {expected[i][at].item()}"
        return f"result {i} is {found} ({int(wrong[i].sum())} of {wrong[i].numel()} are wrong)"

    def slacks(self, call, count):
        """None at first. Then how far each element moves when every value is rounded otherwise:
        a floor or a sort after a sum may rightly go either way."""
        slacks = [torch.tensor(0.0)] * count
        yield slacks
        centre = self.on_reference(call)
        for attempt in range(self.shakes):
            with contextlib.suppress(*FAILURES):
                moved = self.on_reference(call, random.Random(attempt))
                for i, (a, b) in enumerate(zip(moved, centre, strict=True)):
                    gap = (a.double() - b.double()).abs().nan_to_num(torch.inf, torch.inf)
                    gap[(a == b) | (a.isnan() & b.isnan())] = 0
                    slacks[i] = torch.maximum(slacks[i], 4 * gap)
            yield slacks

    def shrink(self):
        """Drops each output and each statement that the fault does not need."""
        self.shakes = SHAKES // 8
        for field in ("outputs", "statements"):
            for part in reversed(getattr(self.program, field)):
                before = getattr(self.program, field)
                setattr(self.program, field, [each for each in before if each != part])
                with contextlib.suppress(Void, NameError, *FAILURES):
                    if self.program.outputs and self.fault():
                        continue
                setattr(self.program, field, before)
        return self.fault()

    def report(self, fault):
        named = enumerate(self.program.inputs.items())
        inputs = [
            f"{name} = {x.operand}"
            + " varied" * (i in self.varied)
            + " weight" * (i in self.captured)
            for i, (name, x) in named
            if re.search(rf"\b{name}\b", "\n".join(self.program.statements))
        ]
        heading = f"seed {self.seed}, {self}, dynamic {self.program.dynamic}: {fault}"
        return "\n".join([heading, self.program.source, *inputs])


def run(seeds, tally, used, shrink=False):
    """Yields a report on each program that is wrong. Counts the programs and their operations."""
    for seed in seeds:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                trial = Trial(seed)
                fault = trial.fault()
            except Void:
                tally["not judged"] += 1
                continue
            except Exception as error:
                raise RuntimeError(f"seed {seed} has failed") from error
            notes = [f"  {note}" for note in trial.notes] + ["  with loops"] * trial.loops
            tally.update(["judged", f"  {trial.manner}", f"  {trial.transform}", *notes])
            used.update(trial.program.used)
            if fault:
                tally["wrong"] += 1
                yield trial.report(trial.shrink() if shrink else fault)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-s", "--seed", type=int, default=0, help="of the first program")
    parser.add_argument("-n", "--count", type=int, default=1000)
    parser.add_argument("--shrink", action="store_true", help="make each wrong program smaller")
    options = parser.parse_args()
    torch.set_num_threads(1)
    tally, used = collections.Counter(), collections.Counter()
    seeds = range(options.seed, options.seed + options.count)
    for report in run(seeds, tally, used, options.shrink):
        print(report, end="\n\n", flush=True)
    for kind in sorted(tally, key=lambda kind: (kind != "judged", kind)):
        print(f"{tally[kind]:8} {kind}")
    print(f"{used.total():8} calls, of {len(used)} of the catalogue's {len(SAMPLERS)} names")
    sys.exit(tally["wrong"] > 0)


if __name__ == "__main__":
    main()
