"""Knowing that a weight has not changed, so that frit can keep what it has prepared from it.

A tensor's version counter misses writes through `.data`. But PyTorch can mark a storage as
copy-on-write, and takes the mark off when anything asks for a pointer to write through. With no
second owner that copies nothing. So a storage that still has the mark has not been written,
provided that nobody had such a pointer when it was marked.
"""

from __future__ import annotations

import threading
import weakref
from typing import Any

import torch

import frit

from .. import _C
from . import translate

_is_marked, _address_of = torch._C._is_cow_tensor, torch._C._data_address
_marking = threading.Lock()


class Weight:
    """A storage of PyTorch's as a tensor of frit's, which does not keep it alive."""

    def __init__(self, tensor: Any, layout: Any) -> None:
        self.layout, self.address = layout, _address_of(tensor)
        self.storage = weakref.ref(tensor.untyped_storage(), self._forget)
        self.users: weakref.WeakSet[Any] = weakref.WeakSet()  # They are told when it is gone.
        shape = [tensor.shape[axis] for axis in translate.memory_order(tensor.stride())]
        model = frit.empty(shape, dtype=translate.DTYPES[tensor.dtype], device="cpu")
        self.memory = _C.wrap_address(model, self.address)

    def _forget(self, _: Any = None) -> None:
        if _by_address.get(self.address) is self:
            del _by_address[self.address]
        for user in list(self.users):
            user.forget(self)
        self.memory = None


_by_address: dict[int, Weight] = {}


def _has_no_holder(tensor: Any) -> bool:
    """The node that adds up its gradient does not count. It lives as long as the last loss does."""
    if tensor._use_count() != 2 or not tensor.requires_grad or tensor.is_inference():
        return bool(tensor._use_count() == 1)
    with torch.inference_mode(False):
        edge = torch.autograd.graph.get_gradient_edge(tensor)  # This makes one if there is none.
    return bool(edge.node and tensor.is_leaf and tensor._use_count() == 2)


def is_sole_user(tensor: Any) -> bool:
    """Whether it fills its storage, and nothing else in PyTorch refers to either."""
    storage = tensor.untyped_storage()
    return (
        tensor.is_cpu
        and not storage.is_shared()
        and 0 < storage.nbytes() == tensor.nbytes
        and _has_no_holder(tensor)
        and torch._C._storage_Use_Count(storage._cdata) == 2  # The tensor, and `storage`.
        and translate.is_dense(tensor.shape, tensor.stride())
    )


def _mark(tensor: Any, layout: Any) -> Weight | None:
    storage = tensor.untyped_storage()
    if not storage.resizable() or not is_sole_user(tensor):  # NumPy's arrays fix a storage's size.
        return None
    tensor.data_ptr()  # It parts from any lazy clone.
    try:
        with torch.no_grad():
            torch._lazy_clone(tensor)
    except RuntimeError:  # Its memory is from an allocator of another kind.
        return None
    weight = _by_address.get(_address_of(tensor))
    if weight and weight.storage() is storage and weight.layout == layout:
        weight.memory.data_ptr()  # To frit, it has now been written.
    else:
        if weight:
            weight._forget()
        weight = Weight(tensor, layout)
        _by_address[weight.address] = weight
    weight.memory.seal()
    return weight


def watched(tensor: Any, layout: Any) -> Weight | None:
    """The tensor as a weight that frit knows the changes of, if that can be had."""
    if _is_marked(tensor):
        weight = _by_address.get(_address_of(tensor))
        if weight and weight.layout == layout:
            return weight
    with _marking:
        return _mark(tensor, layout)
