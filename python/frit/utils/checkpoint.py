"""Trading memory for recomputation."""

from collections.abc import Callable
from typing import Any

from .. import _C, _tree


def checkpoint(
    function: Callable[..., Any], *args: Any, use_reentrant: bool = False, **kwargs: Any
) -> Any:
    """Calls `function`. Derivatives compute its inside again instead of keeping it.

    `use_reentrant` is accepted for PyTorch's sake, and changes nothing.
    """
    leaves, in_tree = _tree.flatten((args, kwargs))
    leaves = [_C.input(x) if isinstance(x, _C.TensorBase) else x for x in leaves]
    args, kwargs = _tree.unflatten(in_tree, leaves)
    outputs, out_tree = _tree.flatten(function(*args, **kwargs))
    inputs = [x for x in leaves if isinstance(x, _C.TensorBase)]
    return _tree.unflatten(out_tree, _C.checkpoint(outputs, inputs, len(outputs)))
