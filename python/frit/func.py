"""Transforms of functions, as in torch.func.

Each calls the function once on fresh leaves, and hands what that recorded to the C transform.
Arguments and results may be tensors or nested tuples, lists and dicts of them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

from . import _C, _arguments, _linalg, _loops, _shape, _tree
from .autograd import enable_grad

__all__ = ["custom_jvp", "custom_vjp", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev"]
__all__ += ["hessian_pattern", "jacobian_pattern", "jvp", "sparse_hessian", "sparse_jacobian"]
__all__ += ["custom_root", "find_root", "fixed_point", "vjp", "vmap"]

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def _transform(function: Function) -> Function:
    """Makes a transform see its leaves' history under no_grad too, and return none of it there."""

    @functools.wraps(function)
    def transformed(*args: Any, **kwargs: Any) -> Any:
        if _C.is_grad_enabled():
            return function(*args, **kwargs)
        with enable_grad():
            result = function(*args, **kwargs)
        return _tree.map_leaves(lambda x: _C.detach(x) if _shape.is_tensor(x) else x, result)

    return transformed


class _Recording:
    """One call of a function, with fresh leaves for the arguments that `argnums` names."""

    def __init__(
        self,
        function: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any] | None = None,
        argnums: Argnums | None = None,
        has_aux: bool = False,
    ) -> None:
        argnums = tuple(range(len(args))) if argnums is None else argnums
        chosen = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= i < len(args) for i in chosen):
            raise ValueError(f"argnums {argnums} is out of range for {len(args)} arguments")
        if len({i % len(args) for i in chosen}) < len(chosen):
            raise ValueError(f"argnums {argnums} names an argument twice")
        self.args = list(args)
        for i in chosen:
            self.args[i] = _tree.map_leaves(_C.input, args[i])
        primals = tuple(self.args[i] for i in chosen)
        self.inputs, self.in_tree = _tree.flatten(
            primals[0] if isinstance(argnums, int) else primals
        )
        self.result, self.aux = function(*self.args, **kwargs or {}), ()
        if has_aux:
            if not isinstance(self.result, tuple) or len(self.result) != 2:
                raise ValueError("with has_aux, the function must return a pair (output, aux)")
            self.result, self.aux = self.result[0], self.result[1:]
        self.outputs, self.out_tree = _tree.flatten(self.result)

    def like_inputs(self, leaves: Sequence[Any]) -> Any:
        return _tree.unflatten(self.in_tree, leaves)

    def like_outputs(self, leaves: Sequence[Any]) -> Any:
        return _tree.unflatten(self.out_tree, leaves)


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    @_transform
    @functools.wraps(func)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        call = _Recording(func, args, kwargs, argnums, has_aux)
        gradients = call.like_inputs(_C.grad(call.result, call.inputs, len(call.inputs)))
        return gradients, (call.result, *call.aux) if has_aux else call.result

    return gradient


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        gradients, value = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


@_transform
def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The result, and a function from its cotangents to a tuple of the primals' gradients."""
    call = _Recording(func, primals, has_aux=has_aux)

    @_transform
    def pull_back(cotangents: Any) -> Any:
        seeds = _tree.align("the cotangents", cotangents, call.out_tree)
        return call.like_inputs(_C.vjp(call.outputs, call.inputs, seeds, len(call.inputs)))

    return call.result, pull_back, *call.aux


@_transform
def jvp(
    func: Function, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, has_aux: bool = False
) -> tuple[Any, ...]:
    if not isinstance(primals, tuple):
        raise TypeError(f"primals must be a tuple, not {type(primals).__name__}")
    call = _Recording(func, primals, has_aux=has_aux)
    seeds = _tree.align("the tangents", tangents, call.in_tree)
    results = _C.jvp(call.outputs, call.inputs, seeds, len(call.outputs))
    return call.result, call.like_outputs(results), *call.aux


def _jacobian(operation: Function, func: Function, argnums: Argnums, has_aux: bool) -> Function:
    @_transform
    @functools.wraps(func)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call = _Recording(func, args, kwargs, argnums, has_aux)
        width = len(call.inputs)
        blocks = iter(operation(call.outputs, call.inputs, len(call.outputs) * width))
        rows = [call.like_inputs([next(blocks) for _ in range(width)]) for _ in call.outputs]
        return (call.like_outputs(rows), *call.aux) if has_aux else call.like_outputs(rows)

    return jacobian


def jacfwd(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    return _jacobian(_C.jacfwd, func, argnums, has_aux)


def jacrev(func: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    return _jacobian(_C.jacrev, func, argnums, has_aux)


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    return jacfwd(jacrev(func, argnums), argnums)


def _variable(leaf: Any) -> Any:
    """A dense tensor as an input, so that no pattern depends on its value."""
    return _C.input(leaf) if _shape.is_tensor(leaf) and not _C.layout_of(leaf) else leaf


def _sparse(
    operation: Function, order: int, func: Function, argnums: Argnums, has_aux: bool = False
) -> Function:
    @_transform
    @functools.wraps(func)
    def matrix(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = _tree.map_leaves(_variable, (args, kwargs))
        call = _Recording(func, args, kwargs, argnums, has_aux)
        result = operation(call.outputs if order == 1 else call.result, call.inputs)
        return (result, *call.aux) if has_aux else result

    return matrix


def sparse_jacobian(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The Jacobian as one CSR matrix, over the flattened results and arguments, in their order.

    Its pattern is found from the graph, and holds for all values of every tensor argument.
    """
    return _sparse(_C.sparse_jacobian, 1, func, argnums, has_aux)


def sparse_hessian(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """`sparse_jacobian` for the second derivatives of a scalar. It stores both triangles."""
    return _sparse(_C.sparse_hessian, 2, func, argnums, has_aux)


def jacobian_pattern(func: Function, argnums: Argnums = 0) -> Function:
    """The entries that `sparse_jacobian` stores, as a CSR matrix of bools."""
    return _sparse(_C.jacobian_pattern, 1, func, argnums)


def hessian_pattern(func: Function, argnums: Argnums = 0) -> Function:
    """The entries that `sparse_hessian` stores, as a CSR matrix of bools."""
    return _sparse(_C.hessian_pattern, 2, func, argnums)


@_transform
def custom_root(func: Function, solution: Any) -> Any:
    """`solution`, at which `func` is zero, with the derivative of the implicit function theorem.

    That goes to the tensors that `func` reads from outside, and not through the solution's history.
    """
    call = _Recording(func, (_tree.map_leaves(_C.detach, solution),), argnums=0)
    return call.like_inputs(_C.custom_root(call.outputs, call.inputs, len(call.inputs)))


def _largest(tensors: Any) -> Any:
    """The largest magnitude, or 0 if there are no elements."""
    return _shape.cat([y for x in tensors for y in (x.abs().reshape(-1), x.new_zeros(1))]).max()


def _settle(step: Function, start: Any, tol: float | None, max_steps: int) -> Any:
    """Repeats `step` until it stops moving its argument, and gives NaN if it does not.

    If each move is `rate` times the last, all that remain add up to this one over 1 - rate.
    """
    leaves, tree = _tree.flatten(_tree.map_leaves(_C.detach, start))
    usual, rounding = (1e-12, 4e-16) if leaves[0].element_size() == 8 else (1e-6, 2e-7)
    tol = usual if tol is None else tol
    near_zero = tol * tol * _largest(leaves)

    def body(moving: Any, last_move: Any, *old: Any) -> Any:
        new = _tree.align("a step's result", step(_tree.unflatten(tree, old)), tree)
        moves = [(y - x).abs() for x, y in zip(old, new, strict=True)]
        move, size = _largest(moves), _largest(new)
        allowed = _C.where(move < last_move, tol * (1 - move / last_move), 0)
        moving = ~size.isfinite()
        for each, y in zip(moves, new, strict=True):
            moving = moving | (each > allowed * y.abs() + rounding * size + near_zero).any()
        return moving, move, *new

    carries = near_zero.new_ones(()).bool(), near_zero.new_zeros(()), *leaves
    moving, _, *last = _loops.while_loop(lambda moving, *_: moving, body, carries, max_steps)
    return _tree.unflatten(tree, [_C.where(moving, float("nan"), x) for x in last])


def fixed_point(
    func: Function, start: Any, *, tol: float | None = None, max_steps: int = 1000
) -> Any:
    """The x with `func(x) == x`, found by repeating `func`, and differentiated as by `custom_root`.

    It stops once the moves that remain are within rounding, or within `tol` relative to x. That is
    1e-6 by default, or 1e-12 for float64. If `max_steps` are not enough, the result is NaN.
    """

    def residual(x: Any) -> Any:
        old, tree = _tree.flatten(x)
        return list(map(_C.sub, _tree.align("func's result", func(x), tree), old))

    return custom_root(residual, _settle(func, start, tol, max_steps))


def find_root(func: Function, start: Any, *, tol: float | None = None, max_steps: int = 100) -> Any:
    """The tensor x with `func(x) == 0`, by Newton's method. The rest is as in `fixed_point`."""

    def newton_step(x: Any) -> Any:
        slopes, residual = jacfwd(lambda x: (func(x).reshape(-1),) * 2, has_aux=True)(x)
        regular, slopes = _linalg._regular_or_identity(slopes.reshape(-1, x.numel()))
        move = _C.where(regular, _C.solve(slopes, residual, True), float("nan"))
        return x - _C.where(residual.any(), move, 0).reshape(x.shape)

    return custom_root(func, _settle(newton_step, start, tol, max_steps))


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: Literal["error", "same", "different"] = "error",
) -> Function:
    draws = _arguments.choose("randomness", randomness, {"error": 0, "same": 1, "different": 2})

    @functools.wraps(func)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, in_tree = _tree.flatten(args)
        dims = _tree.align("in_dims", in_dims, in_tree, repeat=True)
        batched = [i for i, dim in enumerate(dims) if dim is not None]
        batches, axes = [leaves[i] for i in batched], [dims[i] for i in batched]
        for i in batched:
            leaves[i] = _C.vmap_input(leaves[i], dims[i])
        results, out_tree = _tree.flatten(func(*_tree.unflatten(in_tree, leaves), **kwargs))
        places = _tree.align("out_dims", out_dims, out_tree, repeat=True)
        inputs = [leaves[i] for i in batched]
        return _tree.unflatten(
            out_tree, _C.vmap(results, inputs, batches, axes, places, draws, len(results))
        )

    return _transform(mapped)


def _with_rule(func: Function, rule: Function, forward: bool) -> Function:
    @_transform
    @functools.wraps(func)
    def with_rule(*args: Any) -> Any:
        call = _Recording(func, args)
        sides = (call.inputs, call.in_tree), (call.outputs, call.out_tree)
        (sources, source_tree), (_, target_tree) = sides if forward else sides[::-1]
        seeds = [_C.input(x) for x in sources]
        given = rule(tuple(call.args), call.result, _tree.unflatten(source_tree, seeds))
        derivatives = _tree.align("the rule's result", given, target_tree)
        attach = _C.custom_jvp if forward else _C.custom_vjp
        results = attach(call.outputs, call.inputs, seeds, derivatives, len(call.outputs))
        return call.like_outputs(results)

    return with_rule


def custom_jvp(func: Function, rule: Function) -> Function:
    """`func`, with `rule(inputs, result, tangents)` as the tangent of its result in both modes."""
    return _with_rule(func, rule, forward=True)


def custom_vjp(func: Function, rule: Function) -> Function:
    """`func`, with `rule(inputs, result, cotangents)` as the tuple of its inputs' gradients."""
    return _with_rule(func, rule, forward=False)
