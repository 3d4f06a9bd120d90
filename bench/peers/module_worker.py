"""One contender of race_modules.py: PyTorch's eager mode, or a back end of torch.compile."""

import time
from importlib import metadata
from typing import Any

import torch
from modules import MODELS
from turns import Timed, serve


class Worker(Timed):
    def __init__(self, contender: str) -> None:
        self.contender = contender

    def version(self) -> str:
        return metadata.version("frit" if self.contender == "frit" else "torch")

    def _compiled(self, model: Any) -> Any:
        if self.contender == "inductor":
            from torch._inductor.cpu_vec_isa import pick_vec_isa

            if not pick_vec_isa():
                raise RuntimeError("Inductor found no vector instructions")
        return model if self.contender == "eager" else torch.compile(model, backend=self.contender)

    def prepare(self, name: str, trains: bool) -> dict[str, float]:
        """Makes the first call, and compares its result with eager mode's."""
        torch.manual_seed(0)
        make, batch = MODELS[name]
        model, inputs = make(batch if trains else 1)
        model.train(trains)

        def call(function: Any) -> Any:
            with torch.set_grad_enabled(trains):
                result = function(**inputs)
                result = result if torch.is_tensor(result) else result[0]
                if trains:
                    model.zero_grad()
                    result.backward(result.detach())
            return result.detach()

        start = time.perf_counter()
        self.function, self.arguments = call, [self._compiled(model)]
        result = call(*self.arguments)
        entry = {"first_call": time.perf_counter() - start}
        if self.contender == "frit":
            import frit

            if frit.torch_report():
                raise RuntimeError(f"left to PyTorch: {frit.torch_report()}")
        # With dropout, the two would draw different masks.
        if not trains or not any(isinstance(m, torch.nn.Dropout) and m.p for m in model.modules()):
            expected = call(model)
            entry["error"] = float((result - expected).abs().max() / expected.abs().max())
        return entry


if __name__ == "__main__":
    serve(Worker)
