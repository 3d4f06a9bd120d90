"""The back end that `torch.compile(model, backend="frit")` finds through the package's entry point.

PyTorch turns what it has traced into a forward and a backward graph of ATen's operations, with no
writes except to the inputs at the end. Each is compiled here when it is first needed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

from .partition import partitioned
from .translate import decompositions


def _compile_graph(module: GraphModule, example_inputs: list[Any]) -> Callable[..., Any]:
    return make_boxed_func(partitioned(module, None).forward)


def _compile_inference(module: GraphModule, example_inputs: list[Any]) -> Callable[..., Any]:
    parameters_and_buffers = TracingContext.get().fw_metadata.static_input_indices
    return make_boxed_func(partitioned(module, set(parameters_and_buffers)).forward)


def compile(module: GraphModule, example_inputs: list[Any], **settings: Any) -> Callable[..., Any]:
    """`settings` has the `mode` and `options` of torch.compile, which are for Inductor."""
    return aot_autograd(
        fw_compiler=_compile_graph,
        inference_compiler=_compile_inference,
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
