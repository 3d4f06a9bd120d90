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
from torch.fx import Graph, GraphModule, Node

from .partition import aten, is_view, partitioned
from .translate import decompositions, has_rule, tensors_in, value_of


def _split(joint: GraphModule, *arguments: Any, num_fwd_outputs: int, **options: Any) -> Any:
    """The forward and the backward graph. Images that only pass from the one to the other stay as
    frit's convolutions have them, with the channels last."""
    forward, backward = min_cut_rematerialization_partition(
        joint, *arguments, num_fwd_outputs=num_fwd_outputs, **options
    )
    outputs = forward.graph.output_node().args[0]
    taken = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    images: set[Any] = set()  # The results of convolutions, and what follows from them.
    for node in forward.graph.nodes:
        is_image = any(x.ndim == 4 for x in tensors_in(value_of(node))[:1]) and not is_view(node)
        follows = node.target is aten.convolution.default or images & {*node.all_input_nodes}
        if is_image and follows:
            images.add(node)
    for node in (images & {*outputs}) - {*outputs[:num_fwd_outputs]}:
        users = [user for user in node.users if user.op != "output"]
        users += taken[node.name].users if node.name in taken else ()
        if all(has_rule(user) and not is_view(user) for user in users):
            node.meta["memory_order"] = [0, 2, 3, 1]
    return forward, backward


def _kind(node: Node) -> list[tuple[Any, str]]:
    return [(x.dtype, str(x.shape)) for x in tensors_in(value_of(node))]


def _add_rows_in_place(graph: Graph) -> None:
    """A table of embeddings is often the last layer's weight too. Its few rows are then added to
    that layer's gradient, which spares a table of zeros."""
    for rows in graph.find_nodes(op="call_function", target=aten.embedding_dense_backward.default):
        grad, indices, _, padding, scales = rows.args
        total, *others = rows.users
        is_plain = padding == -1 and not scales and value_of(rows).element_size() >= 4
        if not is_plain or others or total.target is not aten.add.Tensor or total.kwargs:
            continue
        rest = total.args[total.args[0] is rows]
        if rest is not rows and isinstance(rest, Node) and _kind(rest) == _kind(rows):
            total.target, total.args = aten.index_put.default, (rest, [indices], grad, True)
            graph.erase_node(rows)


def _compile_graph(module: GraphModule, example_inputs: list[Any]) -> Callable[..., Any]:
    _add_rows_in_place(module.graph)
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
        partition_fn=_split,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
