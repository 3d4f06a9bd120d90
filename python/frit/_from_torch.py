"""PyTorch's modules on frit. PyTorch is imported only when one of them is given."""

from __future__ import annotations

import typing as _typing

from ._torch import report as _report

if _typing.TYPE_CHECKING:
    from typing import Any

    from ._torch.exported import TorchFunction


def from_torch(module: Any, example_inputs: Any, dynamic_shapes: Any = None) -> TorchFunction:
    """A PyTorch module as a function of frit's tensors, by way of `torch.export`.

    The function works under `compile`, `export`, `vmap` and the derivatives. Its `weights` are a
    copy of the module's parameters by name, and its `buffers` of the rest of the state. Its method
    `with_weights(weights, *inputs)` takes other weights, for a gradient by them.

    A dict of examples is passed as keywords. `dynamic_shapes` is as in `torch.export.export`, with
    frit's `Dim` or PyTorch's. An operation that frit lacks raises `NotImplementedError`.
    """
    from ._torch.exported import convert

    return convert(module, example_inputs, dynamic_shapes)


def torch_report(reset: bool = False) -> dict[str, str]:
    """The operations that `torch.compile(backend="frit")` has left to PyTorch, and why.

    With `reset`, the next report has only those of graphs that are compiled after this one.
    """
    reasons = dict(_report.reasons)
    if reset:
        _report.reasons.clear()
    return reasons
