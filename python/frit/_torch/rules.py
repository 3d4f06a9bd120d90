"""ATen's operations as frit's, by name. PyTorch decomposes most of the others into these.

A rule takes the arguments of its operation, and is for every overload unless its name has one. It
declines a call by raising an error. Its results are then cast to the dtypes that PyTorch expects.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import frit
from frit import Tensor
from frit.nn import functional as F

from .. import _C, _index
from . import bags, layers, matrices, recurrent, spectral

Rule = Callable[..., Any]

# Those whose arguments mean in frit what they mean in ATen.
_FUNCTIONS = """
    abs acos acosh add addbmm addmv all amax amin any arange argmax argmin asin asinh atan atan2
    atanh baddbmm bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift
    bitwise_xor bmm bucketize cat ceil clamp clamp_max clamp_min clone copysign cos cosh cummax
    cummin cumprod cumsum detach diagonal digamma div dot einsum empty empty_like eq erf erfc
    erfinv exp exp2 expm1 eye flip floor floor_divide fmax fmin fmod full full_like gather ge gt
    histc hypot index_add index_copy index_fill index_reduce index_select isinf isnan kthvalue le
    lgamma log log10 log1p log2 logcumsumexp logical_and logical_not logical_or logical_xor
    logsumexp lt masked_fill masked_scatter matmul max maximum mean median min minimum mm mul mv
    nanmedian ne neg ones ones_like permute polygamma pow prod reciprocal relu remainder roll
    round rsqrt scatter scatter_add scatter_reduce searchsorted select sigmoid sign signbit sin
    sinh sort sqrt squeeze stack sub sum t tan tanh topk transpose tril triu true_divide trunc
    unbind unsqueeze var where zeros zeros_like"""
_METHODS = "copy_ expand new_empty new_full new_ones new_zeros repeat unfold"
_SPECIAL = "erfcx i0e i1 i1e ndtri"
_LAYERS = "gelu hardtanh leaky_relu linear scaled_dot_product_attention silu softplus"
_LISTED = "abs add div lerp maximum minimum mul neg pow reciprocal rsqrt sign sqrt sub"
_DRAWS = "bernoulli.default rand rand_like randint randn randn_like randperm"


def _along(x: Tensor, dim: int, item: Any) -> tuple[Any, ...]:
    return (slice(None),) * (dim % x.ndim) + (item,)


def _slice(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Tensor:
    return x[_along(x, dim, slice(start, end, step))]


def _split(x: Tensor, sizes: list[int], dim: int = 0) -> list[Tensor]:
    return [x.narrow(dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


def _written_through(view: Rule) -> Rule:
    """A copy of a tensor, with new values in one of its views."""

    def scatter(x: Tensor, values: Tensor, *arguments: Any) -> Tensor:
        result = x.clone()
        view(result, *arguments).copy_(values)
        return result

    return scatter


def _subscripts(indices: list[Tensor | None]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _index_get(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    return _C.index(x, _index._subscripts(x, _subscripts(indices)))


def _index_put(x: Tensor, indices: list[Any], values: Tensor, accumulate: bool = False) -> Tensor:
    return x.index_put(_subscripts(indices), values, accumulate)


def _addmm(bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    if beta == 1 and alpha == 1 and bias.ndim == 1 and bias.shape[0] == b.shape[1]:
        return F.linear(a, b.t(), bias)
    return frit.addmm(bias, a, b, beta=beta, alpha=alpha)


def _var_mean(x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return x.var(dim, correction=correction, keepdim=keepdim), x.mean(dim, keepdim)


def _masked_scatter_backward(grad: Tensor, mask: Tensor, shape: list[int]) -> Tensor:
    source = grad.new_zeros(shape)
    return frit.func.vjp(lambda x: frit.masked_scatter(grad, mask, x), source)[1](grad)[0]


def _for_each(rule: Rule) -> Rule:
    """The form that optimisers use, in which an argument may be a list with an item for each."""

    def each(*arguments: Any, **keywords: Any) -> list[Any]:
        count = next(len(given) for given in arguments if type(given) is list)
        lists = [given if type(given) is list else [given] * count for given in arguments]
        return [rule(*items, **keywords) for items in zip(*lists, strict=True)]

    return each


def _with_value(rule: Rule) -> Rule:
    def apply(x: Tensor, a: Tensor, b: Tensor, value: Any = 1) -> Any:
        return rule(x, a, b, value=value)

    return apply


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise frit.SizeError(message)


RANDOM: dict[str, Rule] = {
    **{name: getattr(frit, name.partition(".")[0]) for name in _DRAWS.split()},
    "bernoulli.p": lambda x, p: frit.rand(x.shape) < p,
    "uniform": lambda x, *bounds: frit.empty_like(x).uniform_(*bounds),
    "normal_functional": lambda x, *moments: frit.empty_like(x).normal_(*moments),
    "native_dropout": layers.native_dropout,
}

# These take the graph's node first, since their results depend on the strides that were traced.
RULES_OF_NODES: dict[str, Rule] = {**bags.RULES_OF_NODES, **matrices.RULES_OF_NODES}

RULES: dict[str, Rule] = {
    **{name: getattr(frit, name) for name in _FUNCTIONS.split()},
    **{name: getattr(Tensor, name) for name in _METHODS.split()},
    **{name: getattr(F, name) for name in _LAYERS.split()},
    **{f"special_{name}": getattr(frit.special, name) for name in _SPECIAL.split()},
    **{f"_foreach_{name}": _for_each(getattr(frit, name)) for name in _LISTED.split()},
    **{
        f"_foreach_{name}.{overload}": _for_each(_with_value(getattr(frit, name)))
        for name in ("addcdiv", "addcmul")
        for overload in ("Scalar", "ScalarList")
    },
    **RANDOM,
    **RULES_OF_NODES,
    **bags.RULES,
    **matrices.RULES,
    **layers.RULES,
    **recurrent.RULES,
    **spectral.RULES,
    # What a tensor's strides are does not matter until it leaves frit.
    **dict.fromkeys(("view.default", "_unsafe_view", "reshape"), frit.reshape),
    **dict.fromkeys(("_to_copy", "lift_fresh_copy"), lambda x, dtype=None: x.clone()),
    **dict.fromkeys(("index.Tensor", "_unsafe_index"), _index_get),
    **dict.fromkeys(("index_put", "_unsafe_index_put"), _index_put),
    **dict.fromkeys(("split_with_sizes", "unsafe_split_with_sizes"), _split),
    **dict.fromkeys(("split.Tensor", "unsafe_split"), frit.split),
    "__lshift__": operator.lshift,
    "__rshift__": operator.rshift,
    "_assert_scalar": _require,
    "_assert_tensor_metadata": lambda *arguments, **keywords: None,
    "_cdist_forward": lambda a, b, p, mode: frit.cdist(a, b, p),
    "_pdist_forward": frit.pdist,
    "_log_softmax": lambda x, dim, to_float: layers.wide(x).log_softmax(dim),
    "_softmax": lambda x, dim, to_float: layers.wide(x).softmax(dim),
    "addmm": _addmm,
    "alias": lambda x: x,
    "constant_pad_nd": lambda x, pad, value=0: F.pad(x, pad, value=value),
    "copy": lambda x, source, non_blocking=False: source.expand(x.shape).clone(),
    "diagonal_scatter": _written_through(frit.diagonal),
    "dist": lambda a, b, p=2: (a - b).norm(p),
    "i0": frit.special.i0,
    "empty_permuted": lambda size, order, dtype: frit.empty(size, dtype=dtype),
    "empty_strided": lambda size, stride, dtype: frit.empty(size, dtype=dtype),
    "new_empty_strided": lambda x, size, stride, dtype: frit.empty(size, dtype=dtype),
    "fill": lambda x, value: x.clone().fill_(value),
    "linalg_vector_norm": lambda x, ord=2, *axes, dtype=None: x.norm(ord, *axes, dtype=dtype),
    "masked_scatter_backward": _masked_scatter_backward,
    "repeat_interleave.Tensor": frit.repeat_interleave,
    "scalar_tensor": lambda value, dtype: frit.empty((), dtype=dtype).copy_(value),
    "select_scatter": _written_through(frit.select),
    "slice.Tensor": _slice,
    "slice_scatter": _written_through(_slice),
    "sym_numel": frit.numel,
    "sym_size.int": Tensor.size,
    "var_mean.correction": _var_mean,
    "prims.convert_element_type": lambda x, dtype: x.clone(),
}
