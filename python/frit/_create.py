"""Making tensors: from data, filled, counting and random."""

from __future__ import annotations

import numbers as _numbers
import typing as _typing

import numpy as _np

from . import _C, _arguments, _types

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol, TypedDict

    from typing_extensions import Unpack

    from ._hints import Device, Dims, Operand
    from ._tensor import Tensor

    class _Keywords(TypedDict, total=False):
        dtype: _types.dtype | None
        device: Device | None
        requires_grad: bool
        layout: _types.layout | None
        memory_format: _types.memory_format | None

    class _Factory(Protocol):
        def __call__(self, *size: Dims, **keywords: Unpack[_Keywords]) -> Tensor: ...

    class _Like(Protocol):
        def __call__(self, input: Tensor, **keywords: Unpack[_Keywords]) -> Tensor: ...


_BY_NAME = {dtype._name: dtype for dtype in _types._DTYPES}
_OF_PLAIN_NUMBERS = {_types.float64: _types.float32, _types.complex128: _types.complex64}


def _create(
    make: Callable[..., Tensor],
    arguments: tuple[Any, ...],
    default: _types.dtype = _types.float32,
    /,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    layout: _types.layout | None = None,
    memory_format: _types.memory_format | None = None,
) -> Tensor:
    if layout is not None and layout is not _types.strided:
        raise ValueError(f"a factory makes strided tensors, not {layout}")
    made = _arguments.create(make, device, False, *arguments, _arguments.code(dtype, default))
    if memory_format is not None:
        made = _arguments.laid_out(made, memory_format)
    return made.requires_grad_() if requires_grad else made


def _like(model: Tensor, keywords: _Keywords) -> _Keywords:
    dtype, device = keywords.get("dtype") or model.dtype, keywords.get("device")
    return keywords | {"dtype": dtype, "device": model.device if device is None else device}


def _integral(*values: complex) -> bool:
    return all(isinstance(value, _numbers.Integral | _np.bool_) for value in values)


def tensor(data: Any, **keywords: Unpack[_Keywords]) -> Tensor:
    """A copy of a number, of nested lists, of an array or of a tensor."""
    if isinstance(data, _C.TensorBase):
        source = _C.detach(data)
        options = _like(source, keywords)
        copy = _C.clone(source.to(options["device"], options["dtype"]))
        return copy.requires_grad_(options.get("requires_grad", False))
    array = _np.asarray(data)
    if array.dtype.name not in _BY_NAME:
        raise TypeError(f"frit has no dtype for {array.dtype.name} data")
    stored = _BY_NAME[array.dtype.name]
    plain = stored if hasattr(data, "dtype") else _OF_PLAIN_NUMBERS.get(stored, stored)
    wanted = keywords.get("dtype") or plain
    if stored.is_complex and _arguments.code(wanted) < _types.complex64._code:
        raise TypeError(f"complex data cannot be stored as {wanted}: take its real part")
    # Where NumPy has the dtype it converts, which needs no kernel.
    if _arguments.code(wanted) != _types.bfloat16._code:
        with _np.errstate(over="ignore", invalid="ignore"):
            array, stored = _np.asarray(data, wanted._name, order="C"), wanted
    else:
        array = _np.asarray(array, array.dtype.newbyteorder("="), order="C")

    def make(code: int) -> Tensor:
        flat = array.reshape(-1).view(_np.uint8)
        return _arguments.cast(_C.from_data(flat, array.shape, stored._code), wanted)

    return _create(make, (), **keywords)


def as_tensor(data: Any, dtype: _types.dtype | None = None, device: Device | None = None) -> Tensor:
    """Like `tensor`, but shares the memory of a tensor or an array where it can."""
    if isinstance(data, _np.ndarray):
        data = _C.from_dlpack(data.__dlpack__(max_version=(1, 0)))
    if isinstance(data, _C.TensorBase):
        return _typing.cast("Tensor", data).to(device, dtype)
    return tensor(data, dtype=dtype, device=device)


def _factory(name: str) -> tuple[_Factory, _Like]:
    make = getattr(_C, name)

    def factory(*sizes: Dims, size: Dims | None = None, **keywords: Unpack[_Keywords]) -> Tensor:
        return _create(make, (_arguments.sizes(sizes) if size is None else size,), **keywords)

    def like(input: Tensor, **keywords: Unpack[_Keywords]) -> Tensor:
        return factory(input.shape, **_like(input, keywords))

    factory.__name__ = factory.__qualname__ = name
    like.__name__ = like.__qualname__ = f"{name}_like"
    return factory, like


empty, empty_like = _factory("empty")
zeros, zeros_like = _factory("zeros")
ones, ones_like = _factory("ones")
rand, rand_like = _factory("rand")
randn, randn_like = _factory("randn")


def full(size: Sequence[int], fill_value: Any, **keywords: Unpack[_Keywords]) -> Tensor:
    if isinstance(fill_value, complex | _np.complexfloating):
        return _create(
            lambda code: _C.copy_(_C.empty(size, code), fill_value),
            (),
            _types.complex64,
            **keywords,
        )
    if not _integral(fill_value):
        return _create(_C.full, (size, fill_value), **keywords)
    default = _types.bool if isinstance(fill_value, bool | _np.bool_) else _types.int64
    return _create(_C.full_int, (size, fill_value + 0), default, **keywords)


def full_like(input: Tensor, fill_value: complex, **keywords: Unpack[_Keywords]) -> Tensor:
    return full(input.shape, fill_value, **_like(input, keywords))


def _new(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The `new_` method of a factory."""
    return lambda self, *arguments, **keywords: make(
        *arguments, **_like(self, _typing.cast("_Keywords", keywords))
    )


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **keywords: Unpack[_Keywords]
) -> Tensor:
    bounds = (0, start, step) if end is None else (start, end, step)
    if _integral(*bounds):
        return _create(_C.arange_int, bounds, _types.int64, **keywords)
    return _create(_C.arange, bounds, **keywords)


def linspace(start: Operand, end: Operand, steps: int, **keywords: Unpack[_Keywords]) -> Tensor:
    return _create(_C.linspace, (start, end, steps), **keywords)


def logspace(
    start: Operand, end: Operand, steps: int, base: float = 10.0, **keywords: Unpack[_Keywords]
) -> Tensor:
    dtype = keywords.get("dtype")
    ends: list[Any] = [start, end]
    if dtype is not None and not dtype.is_floating_point and not dtype.is_complex:
        ends = [int(each) for each in ends]

    def make(code: int) -> Tensor:
        return _C.cast(_C.pow(base, _C.linspace(*ends, steps, _types.float64._code)), code)

    return _create(make, (), **keywords)


def scalar_tensor(s: float, **keywords: Unpack[_Keywords]) -> Tensor:
    return full((), s, **keywords | {"dtype": keywords.get("dtype") or _types.float32})


def _triangle_indices(name: str, keep: Callable[[Tensor, int], Tensor]) -> Callable[..., Tensor]:
    def indices(row: int, col: int, offset: int = 0, **keywords: Unpack[_Keywords]) -> Tensor:
        def make(code: int) -> Tensor:
            found = _C.nonzero(keep(_C.ones((row, col), _types.bool._code), offset))
            return _C.cast(_C.contiguous(_C.transpose(found, 0, 1)), code)

        return _create(make, (), _types.int64, **keywords)

    indices.__name__ = indices.__qualname__ = name
    return indices


tril_indices = _triangle_indices("tril_indices", _C.tril)
triu_indices = _triangle_indices("triu_indices", _C.triu)


def eye(n: int, m: int | None = None, **keywords: Unpack[_Keywords]) -> Tensor:
    return _create(_C.eye, (n, n if m is None else m), **keywords)


def manual_seed(seed: int) -> None:
    _C.manual_seed(int(seed))


def get_rng_state() -> Tensor:
    """The seed and the counter of the random numbers, as a tensor that can be saved."""
    return _C.get_rng_state()


def set_rng_state(new_state: Tensor) -> None:
    """Makes the next draws those that followed `get_rng_state`."""
    _C.set_rng_state(new_state)


def randint(
    *bounds_and_size: Dims,
    low: int = 0,
    high: int | None = None,
    size: Sequence[int] | None = None,
    **keywords: Unpack[_Keywords],
) -> Tensor:
    """`randint(high, size)` or `randint(low, high, size)`."""
    given = (*bounds_and_size, *(each for each in (high, size) if each is not None))
    given = (low, *given) if len(given) == 2 else given
    return _create(_C.randint, given, _types.int64, **keywords)


def randint_like(
    input: Tensor,
    *bounds: int,
    low: int = 0,
    high: int | None = None,
    **keywords: Unpack[_Keywords],
) -> Tensor:
    return randint(*bounds, low=low, high=high, size=input.shape, **_like(input, keywords))


def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    **keywords: Unpack[_Keywords],
) -> Tensor:
    """Unless `size` is given, the shape is the one that `mean` and `std` broadcast to."""
    if size is not None:
        return _create(lambda code: _C.normal_(_C.empty(size, code), mean, std), (), **keywords)
    return _C.detach(_C.add(mean, _C.mul(randn_like(_C.add(mean, std)), std)))


def randperm(n: int, **keywords: Unpack[_Keywords]) -> Tensor:
    return _create(_C.randperm, (n,), _types.int64, **keywords)


def bernoulli(input: Tensor) -> Tensor:
    return _C.bernoulli(input)


def multinomial(input: Tensor, num_samples: int, replacement: bool = False) -> Tensor:
    return _C.multinomial(input, num_samples, replacement)
