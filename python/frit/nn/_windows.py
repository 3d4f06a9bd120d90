"""Convolutions and pooling."""

from __future__ import annotations

import typing as _typing

from .. import _C, _arguments

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Literal

    from .._hints import Dims
    from .._tensor import Tensor


class _Window:
    """An operation that exists for one, two and three axes."""

    pattern: str  # Of its name in C.

    def __init__(self, rank: int) -> None:
        self.rank, self.operation = rank, getattr(_C, self.pattern.format(rank))

    def per_axis(self, given: Dims) -> Sequence[int]:
        listed = tuple(given) if isinstance(given, tuple | list) else (given,)
        return _typing.cast("Sequence[int]", listed * self.rank if len(listed) == 1 else listed)


class _Convolution(_Window):
    pattern = "conv{}d"

    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Dims | Literal["valid", "same"] = 0,
        dilation: Dims = 1,
        groups: int = 1,
    ) -> Tensor:
        if groups == 0:  # In C, zero asks for the default.
            raise ValueError("groups must be positive")
        same = False
        if isinstance(padding, str):
            same, padding = (
                _arguments.choose("padding", padding, {"valid": False, "same": True}),
                (),
            )
        return self.operation(input, weight, bias, stride, padding, dilation, groups, same)


class _TransposedConvolution(_Window):
    pattern = "conv_transpose{}d"

    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Dims = 0,
        output_padding: Dims = 0,
        groups: int = 1,
        dilation: Dims = 1,
    ) -> Tensor:
        if groups == 0:
            raise ValueError("groups must be positive")
        return self.operation(
            input, weight, bias, stride, padding, dilation, groups, False, output_padding
        )


class _MaxPool(_Window):
    pattern = "max_pool{}d"

    def __call__(
        self,
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        dilation: Dims = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        with_indices = f"max_pool{self.rank}d_with_indices"
        operation = getattr(_C, with_indices) if return_indices else self.operation
        return operation(input, kernel_size, stride, padding, dilation, ceil_mode, False)


class _AveragePool(_Window):
    pattern = "avg_pool{}d"

    def __call__(
        self,
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        if divisor_override == 0:
            raise ValueError("the divisor must not be zero")
        options = stride, padding, None, ceil_mode, not count_include_pad, divisor_override or 0
        return self.operation(input, kernel_size, *options)


class _PowerPool(_Window):
    pattern = "lp_pool{}d"

    def __call__(
        self,
        input: Tensor,
        norm_type: float,
        kernel_size: Dims,
        stride: Dims | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        return self.operation(input, norm_type, kernel_size, stride, None, None, ceil_mode, False)


class _MaxUnpool(_Window):
    pattern = "max_unpool{}d"

    def __call__(
        self,
        input: Tensor,
        indices: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        if output_size is None:
            lists = map(self.per_axis, (kernel_size, stride or kernel_size, padding))
            axes = zip(input.shape[-self.rank :], *lists, strict=True)
            output_size = [(n - 1) * step + size - 2 * pad for n, size, step, pad in axes]
        return self.operation(input, indices, tuple(output_size)[-self.rank :])


class _Adaptive(_Window):
    def pool(self, input: Tensor, output_size: Any) -> Any:
        """A size of None is kept."""
        sizes = self.per_axis(output_size)
        return self.operation(
            input, [input.size(i) if n is None else n for i, n in enumerate(sizes, -len(sizes))]
        )


class _AdaptiveAveragePool(_Adaptive):
    pattern = "adaptive_avg_pool{}d"

    def __call__(self, input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
        return self.pool(input, output_size)


class _AdaptiveMaxPool(_Adaptive):
    pattern = "adaptive_max_pool{}d"

    def __call__(
        self, input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False
    ) -> Any:
        both = self.pool(input, output_size)
        return both if return_indices else both[0]


conv1d, conv2d, conv3d = map(_Convolution, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_TransposedConvolution, (1, 2, 3))
max_pool1d, max_pool2d, max_pool3d = map(_MaxPool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_AveragePool, (1, 2, 3))
lp_pool1d, lp_pool2d, lp_pool3d = map(_PowerPool, (1, 2, 3))
max_unpool1d, max_unpool2d, max_unpool3d = map(_MaxUnpool, (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_AdaptiveAveragePool, (1, 2, 3))
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_AdaptiveMaxPool, (1, 2, 3))
