"""Compiles and runs random layers at real models' sizes, and judges them by PyTorch.

It prints a line for each, which starts with its seed, so a run that was stopped can go on with
--seed. --plan-only stops before the C compiler, which is far quicker and still has the loop IR
verified. It plans for FRIT_DEVICE.
"""

import argparse
import itertools
import random
import sys
import time

import frit
import layers
import numpy as np

# Relative to each element plus the root mean square of its tensor.
TOLERANCES = {"float64": 1e-11, "float32": 5e-5, "float16": 1e-2, "bfloat16": 8e-2}


class Case:
    def __init__(self, seed):
        self.seed, choices = seed, random.Random(seed)
        for attempt in itertools.count():
            self.choices, self.inputs = f"{seed} {attempt}", []
            self.script = layers.Script(self.choices, frit, self._note_input)
            try:
                self.shape = tuple(layers.play(self.script).shape)
                break
            except layers.Unfit:
                continue
        self.dtype, share = self.script.dtype, choices.choice((0, 0, 0.6, 1))
        self.variables = [i for i, each in enumerate(self.inputs) if each.variable]
        self.variables = [i for i in self.variables if choices.random() < share]
        self.compiled = choices.random() < 0.3
        self.threads = choices.choice((1, 2, 4, 16))
        narrower = "avx2" if frit.get_cpu_target() == "avx512" else "native"
        self.target = choices.choice(("native", "native", "native", narrower, narrower, "baseline"))

    def __repr__(self):
        manner = "compiled" if self.compiled else "lazy"
        words = [self.dtype, manner, self.target, f"{self.threads} threads", *self.script.words]
        return ", ".join(words + [f"gradients {self.variables}"] * bool(self.variables))

    def _note_input(self, spec):
        self.inputs.append(spec)
        return frit.empty(spec.shape, dtype=self._dtype_of(spec))

    def _dtype_of(self, spec):
        return frit.int64 if spec.classes else getattr(frit, self.script.dtype)

    def _play(self, library, tensors):
        tensors = iter(tensors)
        script = layers.Script(self.choices, library, lambda _: next(tensors))
        return layers.play(script), script.before_kink

    def _in_frit(self, cotangent, *tensors):
        def function(*variables):
            given = dict(zip(self.variables, variables, strict=True))
            return self._play(frit, [given.get(i, each) for i, each in enumerate(tensors)])[0]

        if not self.variables:
            return [function()]
        result, pull_back = frit.func.vjp(function, *(tensors[i] for i in self.variables))
        return [result, *pull_back(cotangent)]

    def _in_pytorch(self, dtype, cotangent, arrays):
        """Also clears `cotangent` where the result is within rounding of a kink."""
        import torch

        tensors = [torch.from_numpy(each) for each in arrays]
        tensors = [t.to(getattr(torch, dtype)) if t.is_floating_point() else t for t in tensors]
        variables = [tensors[i].requires_grad_() for i in self.variables]
        result, before_kink = self._play(torch, tensors)
        if not variables:
            return [result.numpy()]
        if before_kink is not None:
            distance = abs(abs(before_kink.detach().numpy() - 3) - 3)  # from 0 or 6
            cotangent[distance < max(2 * TOLERANCES[self.dtype], 1e-3)] = 0
        gradients = torch.autograd.grad(result, variables, torch.from_numpy(cotangent))
        return [each.detach().numpy() for each in (result, *gradients)]

    def plan(self):
        specs = [layers.Input(self.shape), *self.inputs]
        tensors = [frit.empty(spec.shape, dtype=self._dtype_of(spec)) for spec in specs]
        frit.realize(tensors)
        results = self._in_frit(*tensors)
        together = frit.cat([each.flatten() for each in results]) if self.variables else results[0]
        frit.explain(together, "source")

    def run(self):
        """Returns what is wrong, if anything is."""
        generator = np.random.default_rng(self.seed)
        specs = [layers.Input(self.shape), *self.inputs]
        cotangent, *arrays = (draw(generator, spec) for spec in specs)
        expected = self._in_pytorch(max(self.dtype, "float32"), cotangent, arrays)
        pairs = zip(specs, (cotangent, *arrays), strict=True)
        tensors = [frit.tensor(each, dtype=self._dtype_of(spec)) for spec, each in pairs]
        frit.realize(tensors)
        results = (frit.compile(self._in_frit) if self.compiled else self._in_frit)(*tensors)
        frit.realize(results)
        actual = [as_array(each) for each in results]
        if not self._disagreement(actual, expected):
            return None
        # PyTorch's own long sums may be what is off.
        return self._disagreement(actual, self._in_pytorch("float64", cotangent, arrays))

    def _disagreement(self, actual, expected):
        names = ["the result", *(f"gradient {i}" for i in self.variables)]
        for name, got, right in zip(names, actual, expected, strict=True):
            if got.shape != right.shape:
                return f"{name} has the shape {got.shape}, not {right.shape}"
            typical = max(np.sqrt(np.square(right).mean()), 1e-4)
            wrong = ~(abs(got - right) <= TOLERANCES[self.dtype] * (abs(right) + typical))
            if wrong.any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                return f"{name} is {got[at]} at {at}, not {right[at]} ({wrong.sum()} elements)"
        return None


def draw(generator, spec):
    if spec.classes:
        return generator.integers(spec.classes, size=spec.shape)
    eighths = generator.integers(-8, 9, spec.shape, np.int8).astype(np.float32)
    return np.asarray(eighths * (spec.scale / 8) + spec.offset)


def as_array(tensor):
    """Widens bfloat16, which NumPy lacks, without another kernel."""
    if tensor.dtype != frit.bfloat16:
        return tensor.numpy()
    import torch

    return torch.from_dlpack(tensor).float().numpy()


def try_seed(seed, plan_only=False):
    """The case, and what is wrong with it or None."""
    case, before = Case(seed), (frit.get_cpu_target(), frit.get_num_threads())
    frit.set_cpu_target(case.target)
    frit.set_num_threads(case.threads)
    try:
        return case, case.plan() if plan_only else case.run()
    except frit.Error as error:
        return case, " ".join(str(error).split())[:400]
    finally:
        frit.set_cpu_target(before[0])
        frit.set_num_threads(before[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first layer")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--plan-only", action="store_true")
    options = parser.parse_args()
    wrong = []
    for seed in range(options.seed, options.seed + options.count):
        start = time.monotonic()
        case, fault = try_seed(seed, options.plan_only)
        verdict = f"WRONG ({fault})" if fault else "ok"
        print(f"{seed} {verdict} {time.monotonic() - start:.2f} s: {case}", flush=True)
        wrong += [seed] * bool(fault)
    print(f"{len(wrong)} of {options.count} layers are wrong:", *wrong)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
