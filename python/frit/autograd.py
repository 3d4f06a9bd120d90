"""Grad mode, and gradients of variables."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _C, _shape, _tree

if TYPE_CHECKING:
    from ._tensor import Tensor

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

# C answers for one variable at a time, so `backward` asks about each that Python can still name.
_variables: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
_accumulating = threading.RLock()
# A forked child finds it free, and no gradients half added.
os.register_at_fork(
    before=_accumulating.acquire,
    after_in_parent=_accumulating.release,
    after_in_child=_accumulating.release,
)


class _Tracing(threading.local):
    """While `compile` traces a function, what tensors hold on the Python side is its business."""

    tracer: Any = None


tracing = _Tracing()


def is_grad_enabled() -> bool:
    return _C.is_grad_enabled()


class _GradMode:
    """A context manager, and a decorator."""

    mode: bool

    def __enter__(self) -> None:
        self.outer = _C.set_grad_enabled(self.mode)

    def __exit__(self, *exception: object) -> None:
        _C.set_grad_enabled(self.outer)

    def __call__(self, function: Decorated) -> Decorated:
        @functools.wraps(function)
        def decorated(*args: Any, **kwargs: Any) -> Any:
            with set_grad_enabled(self.mode):
                return function(*args, **kwargs)

        return cast(Decorated, decorated)


class no_grad(_GradMode):
    mode = False


class inference_mode(_GradMode):
    """`no_grad`, unless `mode` is False. Its results are ordinary tensors."""

    def __init__(self, mode: bool = True) -> None:
        self.mode = not mode


class enable_grad(_GradMode):
    mode = True


class set_grad_enabled(_GradMode):
    """Takes effect at once, so it also works as a plain call."""

    def __init__(self, mode: bool) -> None:
        self.mode = mode
        super().__enter__()

    def __enter__(self) -> None:
        pass

    def __call__(self, function: Decorated) -> Decorated:
        self.__exit__()
        return super().__call__(function)


def _redefine(tensor: Tensor, what: str) -> None:
    """Comes before any change to what the handle of a tensor names."""
    if not (tracing.tracer and tracing.tracer.will_redefine(tensor, what)):
        _C.outdate(tensor)


def _stored_grad(tensor: Tensor) -> Tensor | None:
    return getattr(tensor, "_grad", None)


def _get_grad(self: Tensor) -> Tensor | None:
    return tracing.tracer.gradient_of(self) if tracing.tracer else _stored_grad(self)


def _set_grad(self: Tensor, gradient: Tensor | None) -> None:
    if _C.is_in_body():
        raise ValueError("a body cannot set a tensor's grad: use frit.func.grad inside it")
    if tracing.tracer:
        tracing.tracer.set_gradient(self, gradient)
    else:
        self._grad = gradient


def _set_data(self: Tensor, data: Tensor) -> None:
    if not _shape.is_tensor(data):
        raise TypeError(f"data must be a tensor, not {type(data).__name__}")
    if _C.find_alias(self, (data,)) is not None and _place(self) == _place(data):
        return  # As in `p.data -= step`.
    if _C.is_in_body():
        raise ValueError("a body cannot give a tensor other data: use copy_")
    if _C.is_tracing() and not tracing.tracer:
        raise ValueError("exported code cannot give a tensor other data: use data.copy_")
    if self.is_leaf:
        _redefine(self, "data")
        _C.set_data_(self, data)
        return
    if (self.shape, self.dtype) != (data.shape, data.dtype):
        raise ValueError("a tensor with history can only take data of its own shape and dtype")
    _redefine(self, "data")
    with enable_grad():  # It keeps its history, and leaves its old storage to whoever views that.
        copy = _C.clone(self)
    _C.copy_(_C.detach(copy), _C.detach(data))
    _C.swap_handles(self, copy)


def _place(tensor: Tensor) -> tuple[Any, ...]:
    return _C.sizes(tensor), _C.strides(tensor), _C.storage_offset(tensor)


def _detach_(self: Tensor) -> Tensor:
    if not self.requires_grad:
        return self
    _redefine(self, "requires_grad")
    return _C.detach_(self)


def _requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    if bool(requires_grad) != _C.requires_grad(self):
        _redefine(self, "requires_grad")
    _C.requires_grad_(self, requires_grad)
    if _C.is_variable(self):
        with _accumulating:
            _variables[id(self)] = self
    return self


def backward(
    tensor: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Adds to the `grad` of every variable that `tensor` depends on."""
    if tracing.tracer:
        tracing.tracer.will_differentiate([tensor])
    store = _C.backward(tensor, gradient, retain_graph, create_graph)
    with _accumulating, set_grad_enabled(create_graph):
        for variable in list(_variables.values()):
            found = _C.gradients_get(store, variable)
            if found is None:
                continue
            if variable.grad is None:
                variable.grad = found
            else:
                variable.grad = (_C.add if create_graph else _C.add_)(variable.grad, found)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> tuple[Tensor, ...]:
    """Gradients by variables, which are zeros for unused ones. The history is always kept."""
    ys, xs = _tree.flatten(outputs)[0], _tree.flatten(inputs)[0]
    if tracing.tracer:
        tracing.tracer.will_differentiate(ys)
    with enable_grad():
        if grad_outputs is None:
            found = _C.grad(functools.reduce(_C.add, ys), xs, len(xs))
        else:
            seeds = _tree.flatten(grad_outputs)[0]
            if len(seeds) != len(ys):
                raise ValueError(f"{len(ys)} outputs cannot take {len(seeds)} grad_outputs")
            found = _C.vjp(ys, xs, seeds, len(xs))
    return found if create_graph else tuple(map(_C.detach, found))


class Context:
    """What the `forward` of a Function leaves for its `backward`. It takes any attribute."""

    saved_tensors: tuple[Tensor, ...] = ()

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad

    def save_for_backward(self, *tensors: Tensor) -> None:
        self.saved_tensors = tensors


class Function:
    """A function with a derivative of its own: static `forward(ctx, ...)` and `backward(ctx, ...)`.

    `apply` records both at once. Forward mode transposes `backward`, so it needs no rule.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *args: Any) -> Any:
        needed = tuple(
            _shape.is_tensor(x) and (x.is_floating_point() or x.is_complex()) for x in args
        )
        context = Context(needed)
        if not is_grad_enabled():
            return cls.forward(context, *args)
        leaves = [_C.input(x) if need else x for x, need in zip(args, needed, strict=True)]
        outputs, structure = _tree.flatten(cls.forward(context, *leaves))
        seeds = [_C.input(y) for y in outputs]
        given = cls.backward(context, *seeds)
        gradients = given if isinstance(given, tuple) else (given,)
        if len(gradients) != len(args):
            raise ValueError(f"backward gave {len(gradients)} gradients for {len(args)} arguments")
        inputs, gradients = (tuple(compress(each, needed)) for each in (leaves, gradients))
        results = _C.custom_vjp(outputs, inputs, seeds, gradients, len(outputs))
        return _tree.unflatten(structure, results)
