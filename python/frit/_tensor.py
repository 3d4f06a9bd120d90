"""The tensor class: its properties, and the methods that are not also functions."""

from __future__ import annotations

import builtins
import copy
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import (
    _C,
    _arguments,
    _arrange,
    _create,
    _dynamic_size,
    _errors,
    _exchange,
    _index,
    _methods,
    _sparse,
    _types,
    _ufuncs,
    autograd,
)

if TYPE_CHECKING:
    from builtins import bool as Bool
    from builtins import float as Float
    from builtins import int as Int

    from ._hints import Device, Dims, Operand


def _caster(dtype: _types.dtype) -> Callable[..., Tensor]:
    return lambda self, memory_format=None: _arguments.laid_out(
        _arguments.cast(self, dtype), memory_format
    )


def _method(operation: Callable[..., Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda self: operation(self)


def _entry(entries: tuple[int, ...], dim: int) -> int:
    if not -len(entries) <= dim < len(entries):
        raise _errors.OutOfRangeError(f"a tensor of rank {len(entries)} has no dimension {dim}")
    return entries[dim]


def _restore(array: np.ndarray, dtype: _types.dtype, device: str, requires_grad: bool) -> Tensor:
    return _create.tensor(array, dtype=dtype, device=device, requires_grad=requires_grad)


class Tensor(_methods.Methods):
    """A lazy array. Make one with `frit.tensor`, `frit.zeros` and their like."""

    __slots__ = ("_grad",)  # Apart from the attributes, which are the user's. It starts unset.
    _grad: Tensor | None

    # What it is.

    @property
    def dtype(self) -> _types.dtype:
        return _types._DTYPES[_C.dtype_of(self)]

    @property
    def layout(self) -> _types.layout:
        return _types._LAYOUTS[_C.layout_of(self)]

    @property
    def device(self) -> _types.device:
        return _types.device._from_code(_C.device_of(self))

    @property
    def shape(self) -> _types.Size:
        return _types.Size(_C.sizes(self))

    @property
    def ndim(self) -> Int:
        return _C.dim(self)

    @property
    def is_cuda(self) -> Bool:
        return self.device.type == "cuda"

    @property
    def is_cpu(self) -> Bool:
        return not self.is_cuda

    @property
    def is_sparse(self) -> Bool:
        return self.layout is _types.sparse_coo

    @overload
    def size(self) -> _types.Size: ...
    @overload
    def size(self, dim: Int) -> Int: ...
    def size(self, dim: Int | None = None) -> _types.Size | Int:
        return self.shape if dim is None else _entry(_C.sizes(self), dim)

    @overload
    def stride(self) -> tuple[Int, ...]: ...
    @overload
    def stride(self, dim: Int) -> Int: ...
    def stride(self, dim: Int | None = None) -> tuple[Int, ...] | Int:
        self.storage_offset()  # It raises if there are none.
        return _C.strides(self) if dim is None else _entry(_C.strides(self), dim)

    def dim(self) -> Int:
        return _C.dim(self)

    ndimension = dim

    def element_size(self) -> Int:
        return self.dtype.itemsize

    itemsize = property(element_size)

    @property
    def nbytes(self) -> Int:
        return self.numel() * self.element_size()

    def storage_offset(self) -> Int:
        offset = _C.storage_offset(self)
        if offset < 0:
            raise _errors.SizeError(
                "the strides and offset of the tensor are known only at run time"
            )
        return offset

    def is_contiguous(self, memory_format: _types.memory_format = _types.contiguous_format) -> Bool:
        if memory_format._code not in (0, self.ndim):
            return False
        return _C.is_contiguous(_arguments.memory_order(self, memory_format))

    def __len__(self) -> Int:
        if not self.ndim:
            raise TypeError("a tensor of rank 0 has no length")
        return self.size(0)

    # Gradients.

    requires_grad_, backward = autograd._requires_grad_, autograd.backward
    detach_ = autograd._detach_

    @property
    def grad(self) -> Tensor | None:
        return autograd._get_grad(self)

    @grad.setter
    def grad(self, gradient: Tensor | None) -> None:
        autograd._set_grad(self, gradient)

    @grad.deleter
    def grad(self) -> None:
        self.grad = None

    @property
    def requires_grad(self) -> Bool:
        return _C.requires_grad(self)

    @requires_grad.setter
    def requires_grad(self, requires_grad: Bool) -> None:
        self.requires_grad_(requires_grad)

    @property
    def is_leaf(self) -> Bool:
        return _C.is_variable(self) or not self.requires_grad

    @property
    def data(self) -> Tensor:
        """A detached view. Setting it makes the tensor view other elements, and copies nothing."""
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        autograd._set_data(self, value)

    # Conversions.

    bool, byte, char, short, int, long, half, bfloat16, float, double, cfloat, cdouble = map(
        _caster, _types._DTYPES
    )

    def to(
        self,
        device: Device | _types.dtype | Tensor | None = None,
        dtype: _types.dtype | None = None,
        non_blocking: Bool = False,
        copy: Bool = False,
        memory_format: _types.memory_format | None = None,
    ) -> Tensor:
        """`to(dtype)`, `to(device)`, `to(device, dtype)` or `to(other)`."""
        if isinstance(device, Tensor):
            dtype, device = device.dtype, device.device
        elif isinstance(device, _types.dtype):
            device, dtype = None, device
        result = _arguments.cast(self, dtype)
        if device is not None and _types.device(device) != self.device:
            result = _C.to_device(result, *_types.device(device)._code)
        return _arguments.laid_out(
            self.clone() if copy and result is self else result, memory_format
        )

    def type(self, dtype: _types.dtype) -> Tensor:
        return _arguments.cast(self, dtype)

    def type_as(self, other: Tensor) -> Tensor:
        return self.to(other)

    def cpu(self) -> Tensor:
        return self.to("cpu") if self.is_cuda else self

    def cuda(self, device: Device = "cuda") -> Tensor:
        return self.to(device)

    def contiguous(self, memory_format: _types.memory_format = _types.contiguous_format) -> Tensor:
        return _arguments.laid_out(self, memory_format)

    # Views.

    @property
    def T(self) -> Tensor:
        return self.t() if self.ndim == 2 else self.permute(range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        return self.transpose(-2, -1)

    @property
    def H(self) -> Tensor:
        return self.T.conj()

    @property
    def mH(self) -> Tensor:
        return self.mT.conj()

    @property
    def real(self) -> Tensor:
        return _C.real(self)

    @real.setter
    def real(self, value: Operand) -> None:
        self.real.copy_(value)

    @property
    def imag(self) -> Tensor:
        return _C.imag(self)

    @imag.setter
    def imag(self, value: Operand) -> None:
        self.imag.copy_(value)

    def view(self, *shape: Dims) -> Tensor:
        return _C.view(self, _arguments.sizes(shape))

    def expand(self, *sizes: Dims) -> Tensor:
        return _C.expand(self, _arguments.sizes(sizes))

    def repeat(self, *repeats: Dims) -> Tensor:
        return _C.repeat(self, _arguments.sizes(repeats))

    def view_as(self, other: Tensor) -> Tensor:
        return self.view(other.shape)

    def reshape_as(self, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    def sum_to_size(self, *size: Dims) -> Tensor:
        shape = _arrange.broadcast_shapes(_arguments.sizes(size))
        if _arrange.broadcast_shapes(shape, self.shape) != self.shape:
            raise _errors.Error(f"the shape {shape} does not broadcast to {self.shape}")
        padded = (1,) * (self.ndim - len(shape)) + shape
        axes = [axis for axis, length in enumerate(padded) if length != self.size(axis)]
        return (self.sum(axes, keepdim=True) if axes or not shape else self).reshape(shape)

    def polygamma(self, n: Int) -> Tensor:
        return _C.polygamma(n, self)

    def unfold(self, dimension: Int, size: Int, step: Int) -> Tensor:
        return _C.unfold(self, dimension, size, step)

    def where(self, condition: Tensor, other: Operand) -> Tensor:
        return _C.where(condition, self, other)

    def __pos__(self) -> Tensor:
        return self

    def __getitem__(self, key: Any) -> Tensor:
        return _index._get_item(self, key)

    def __iter__(self) -> Iterator[Tensor]:
        return (self.select(0, i) for i in range(len(self)))

    def __contains__(self, element: Operand) -> Bool:
        return builtins.bool(self.eq(element).any())

    # Writes.

    zero_ = _method(_C.zero_)

    def __setitem__(self, key: Any, value: Operand) -> None:
        _C.index_put_(self, _index._subscripts(self, key), _methods.as_operand(self, value), False)

    def copy_(self, src: Operand, non_blocking: Bool = False) -> Tensor:
        return _C.copy_(self, src)

    def fill_(self, value: Operand) -> Tensor:
        if isinstance(value, Tensor):
            return self.copy_(value.view(()))
        return self.copy_(_create.full_like(self, value))

    def fill_diagonal_(self, fill_value: Operand) -> Tensor:
        if self.ndim < 2 or (self.ndim > 2 and len(set(self.shape)) > 1):
            raise _errors.Error(f"fill_diagonal_: {self.shape} is neither a matrix nor a cube")
        diagonal = self
        while diagonal.ndim > 1:
            diagonal = diagonal.diagonal()
        diagonal.fill_(fill_value)
        return self

    def tril_(self, diagonal: Int = 0) -> Tensor:
        return _C.tril_(self, diagonal)

    def triu_(self, diagonal: Int = 0) -> Tensor:
        return _C.triu_(self, diagonal)

    def bernoulli_(self, p: Operand = 0.5) -> Tensor:
        return self.copy_(_C.bernoulli(_create.zeros_like(self, dtype=_types.float32) + p))

    def uniform_(self, low: Float = 0, to: Float = 1) -> Tensor:
        return _C.uniform_(self, low, to)

    def normal_(self, mean: Float = 0, std: Float = 1) -> Tensor:
        return _C.normal_(self, mean, std)

    def exponential_(self, lambd: Float = 1) -> Tensor:
        return _C.exponential_(self, lambd)

    def cauchy_(self, median: Float = 0, sigma: Float = 1) -> Tensor:
        return _C.cauchy_(self, median, sigma)

    def log_normal_(self, mean: Float = 1, std: Float = 2) -> Tensor:
        return _C.log_normal_(self, mean, std)

    def geometric_(self, p: Float) -> Tensor:
        return _C.geometric_(self, p)

    # Sparse tensors.

    values, indices = _method(_C.values), _method(_C.indices)
    _values, _indices = _method(_C.raw_values), _method(_C.raw_indices)
    crow_indices, col_indices = _method(_C.crow_indices), _method(_C.col_indices)
    coalesce, to_dense = _method(_C.coalesce), _method(_C.to_dense)
    to_sparse_coo, to_sparse_csr = _method(_C.to_sparse), _method(_C.to_sparse_csr)
    to_scipy = _sparse._to_scipy

    def to_sparse(self, sparse_dim: Int | None = None) -> Tensor:
        if sparse_dim not in (None, self.ndim):
            raise _errors.Error(f"to_sparse: all {self.ndim} dimensions must be sparse")
        return self.to_sparse_coo()

    def _nnz(self) -> Int:
        return _C.nnz(self)

    def sparse_dim(self) -> Int:
        return _C.sparse_dim(self)

    def is_coalesced(self) -> Bool:
        return _C.is_coalesced(self)

    # Reading values, which realizes them.

    def item(self) -> Any:
        if self.numel() != 1:
            raise _errors.Error(f"a tensor of {self.numel()} elements is not one number")
        return _exchange._read(self).item()

    def tolist(self) -> Any:
        return _exchange._read(self).tolist()

    def __bool__(self) -> Bool:
        return builtins.bool(self.item())

    def __int__(self) -> Int:
        return builtins.int(self.item())

    def __float__(self) -> Float:
        return builtins.float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> Int:
        if not _types.can_cast(self.dtype, _types.int64) or self.numel() != 1:
            raise TypeError("only an integer tensor of one element can be an index")
        return builtins.int(self)

    def __repr__(self) -> str:
        if _C.is_tracing():
            return f"<traced tensor of shape {self.shape} and dtype {self.dtype}>"
        return _C.to_string(self)

    def __format__(self, specification: str) -> str:
        return format(repr(self) if self.ndim or _C.is_tracing() else self.item(), specification)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = _exchange._read(self), self.dtype, str(self.device), self.requires_grad
        return _restore, parts, vars(self) or None

    def __copy__(self) -> Tensor:
        twin = self.detach().requires_grad_(self.requires_grad)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[Int, Any]) -> Tensor:
        twin: Tensor = self.detach().clone().requires_grad_(self.requires_grad)
        memo[id(self)] = twin
        twin.grad = copy.deepcopy(self.grad, memo)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    # Sharing memory.

    __dlpack__, __dlpack_device__ = _exchange._dlpack, _exchange._dlpack_device
    __array_ufunc__ = _ufuncs.array_ufunc

    def numpy(self, *, force: Bool = False) -> np.ndarray:
        """An array over the same memory, which stays shared until the array is gone."""
        if self.dtype is _types.bfloat16 or (self.is_cuda and not force):
            raise TypeError(f"NumPy cannot hold {self.dtype} on {self.device}: convert it first")
        return np.from_dlpack(self.detach().cpu() if force else self)

    def __array__(self, dtype: Any = None, copy: Bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype, copy=copy)

    def seal(self) -> Tensor:
        """Promises that the array behind this tensor will not change, which makes it lazy again."""
        return _C.seal(self)

    def data_ptr(self) -> Int:
        """The address of the first element. It shares the storage until `seal`."""
        return _C.device_ptr(self)


_C.configure(Tensor, _dynamic_size.DynamicSize, _errors._BY_STATUS, threading.main_thread().ident)
