"""One contender's process. It answers the requests of race.py."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from turns import Timed, serve
from workloads import BY_NAME, Function


@dataclass
class Contender:
    version: str
    names: Any  # The module that formulas are written against.
    wrap: Callable[[Function], Function]  # Compiles a function whose results are then complete.
    tensor: Callable[[np.ndarray], Any]
    # Another way to wrap. Dynamo fails on some nested transforms that make_fx can flatten for it.
    second_try: Callable[[Function, list[Any]], Function] | None = None


def load_frit() -> Contender:
    import frit

    return Contender(frit.__version__, frit, frit.compile, frit.tensor)


def load_torch() -> Contender:
    import torch

    return Contender(torch.__version__, torch, lambda function: function, torch.tensor)


def load_torch_compile() -> Contender:
    import torch
    from torch._inductor.cpu_vec_isa import pick_vec_isa
    from torch.fx.experimental.proxy_tensor import make_fx

    if not pick_vec_isa():
        sys.exit("torch.compile found no vector instruction set, so it would emit scalar code")

    def wrap(function: Function) -> Function:
        torch.compiler.reset()
        return torch.compile(function, dynamic=False, fullgraph=True)

    def flatten(function: Function, arguments: list[Any]) -> Function:
        return wrap(make_fx(function)(*arguments))

    return Contender(f"{torch.__version__} ({pick_vec_isa()})", torch, wrap, torch.tensor, flatten)


def load_jax() -> Contender:
    import jax
    import jax_names

    jax.config.update("jax_enable_x64", True)

    def wrap(function: Function) -> Function:
        compiled = jax.jit(function)

        def complete(*arguments: Any) -> Any:
            results = compiled(*arguments)
            for result in as_tuple(results):
                result.block_until_ready()
            return results

        return complete

    return Contender(jax.__version__, jax_names, wrap, lambda a: jax.device_put(a).copy())


LOADERS = {
    "frit": load_frit,
    "torch": load_torch,
    "torch.compile": load_torch_compile,
    "jax.jit": load_jax,
}


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


class Worker(Timed):
    def __init__(self, contender: str) -> None:
        self.contender = LOADERS[contender]()

    def version(self) -> str:
        return self.contender.version

    def write_reference(self, name: str, path: str) -> None:
        workload = BY_NAME[name]
        function = workload.reference or workload.formula(self.contender.names)
        exact = [a.astype(np.float64) if a.dtype.kind == "f" else a for a in workload.inputs()]
        np.savez(path, *as_tuple(function(*map(self.contender.tensor, exact))))

    def prepare(self, name: str, path: str) -> dict[str, float]:
        """Makes the first call, and compares its results with the reference at `path`."""
        workload = BY_NAME[name]
        self.arguments = [self.contender.tensor(array) for array in workload.inputs()]
        formula = workload.formula(self.contender.names)
        self.function = self.contender.wrap(formula)
        try:
            start = time.perf_counter()
            results = as_tuple(self.function(*self.arguments))
        except RuntimeError:
            if not self.contender.second_try:
                raise
            start = time.perf_counter()
            self.function = self.contender.second_try(formula, self.arguments)
            results = as_tuple(self.function(*self.arguments))
        first_call = time.perf_counter() - start
        absolute, relative = [], []
        with np.load(path) as reference:
            for result, expected in zip(results, reference.values(), strict=True):
                actual = np.asarray(result)
                alike = actual.shape == expected.shape
                absolute.append(np.abs(actual - expected).max() if alike else np.inf)
                relative.append(absolute[-1] / np.abs(expected).max())
        return {
            "first_call": first_call,
            "absolute_error": float(np.max(absolute)),
            "relative_error": float(np.max(relative)),
        }


if __name__ == "__main__":
    serve(Worker)
