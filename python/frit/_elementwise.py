"""Elementwise operations. Most are defined in pairs, with their in-place forms."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments, _shape, _types

if _typing.TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, TypeVar

    from ._hints import Operand
    from ._tensor import Tensor

    _Function = TypeVar("_Function", bound=Callable[..., Any])
    _Unary = Callable[[Tensor], Tensor]
    _Binary = Callable[[Operand, Operand], Tensor]
    _Rounding = Literal["floor", "trunc"] | None


def _named(name: str, function: _Function) -> _Function:
    function.__name__ = function.__qualname__ = name
    return function


def _unary(name: str) -> _Unary:
    operation = getattr(_C, name)
    return _named(name, lambda input: operation(input))


def _binary(name: str) -> _Binary:
    operation = getattr(_C, name)
    return _named(name, lambda input, other: operation(input, other))


def _pair(make: Callable[[str], _Function], name: str) -> tuple[_Function, _Function]:
    return make(name), make(name + "_")


def _with_in_place(function: _Function) -> tuple[_Function, Callable[..., Tensor]]:
    return function, _arguments.in_place(function)


neg, neg_ = _pair(_unary, "neg")
abs, abs_ = _pair(_unary, "abs")
sign, sign_ = _pair(_unary, "sign")
square, square_ = _pair(_unary, "square")
floor, floor_ = _pair(_unary, "floor")
ceil, ceil_ = _pair(_unary, "ceil")
trunc, trunc_ = _pair(_unary, "trunc")
frac, frac_ = _pair(_unary, "frac")
bitwise_not, bitwise_not_ = _pair(_unary, "bitwise_not")
logical_not, logical_not_ = _pair(_unary, "logical_not")
reciprocal, reciprocal_ = _pair(_unary, "reciprocal")
sqrt, sqrt_ = _pair(_unary, "sqrt")
rsqrt, rsqrt_ = _pair(_unary, "rsqrt")
exp, exp_ = _pair(_unary, "exp")
exp2, exp2_ = _pair(_unary, "exp2")
expm1, expm1_ = _pair(_unary, "expm1")
log, log_ = _pair(_unary, "log")
log2, log2_ = _pair(_unary, "log2")
log10, log10_ = _pair(_unary, "log10")
log1p, log1p_ = _pair(_unary, "log1p")
sin, sin_ = _pair(_unary, "sin")
cos, cos_ = _pair(_unary, "cos")
tan, tan_ = _pair(_unary, "tan")
asin, asin_ = _pair(_unary, "asin")
acos, acos_ = _pair(_unary, "acos")
atan, atan_ = _pair(_unary, "atan")
sinh, sinh_ = _pair(_unary, "sinh")
cosh, cosh_ = _pair(_unary, "cosh")
tanh, tanh_ = _pair(_unary, "tanh")
atanh, atanh_ = _pair(_unary, "atanh")
asinh, asinh_ = _pair(_unary, "asinh")
acosh, acosh_ = _pair(_unary, "acosh")
erf, erf_ = _pair(_unary, "erf")
sigmoid, sigmoid_ = _pair(_unary, "sigmoid")
relu, relu_ = _pair(_unary, "relu")
isnan, isinf, isfinite = _unary("isnan"), _unary("isinf"), _unary("isfinite")
isposinf, isneginf, signbit = _unary("isposinf"), _unary("isneginf"), _unary("signbit")
deg2rad, deg2rad_ = _with_in_place(_unary("deg2rad"))
rad2deg, rad2deg_ = _with_in_place(_unary("rad2deg"))
erfc, erfc_ = _with_in_place(_unary("erfc"))
erfinv, erfinv_ = _with_in_place(_unary("erfinv"))
lgamma, lgamma_ = _with_in_place(_unary("lgamma"))
digamma, digamma_ = _with_in_place(_unary("digamma"))
i0, i0_ = _with_in_place(_unary("i0"))
sinc, sinc_ = _with_in_place(_unary("sinc"))

mul, mul_ = _pair(_binary, "mul")
floor_divide, floor_divide_ = _pair(_binary, "floor_divide")
remainder, remainder_ = _pair(_binary, "remainder")
fmod, fmod_ = _pair(_binary, "fmod")
atan2, atan2_ = _pair(_binary, "atan2")
bitwise_and, bitwise_and_ = _pair(_binary, "bitwise_and")
bitwise_or, bitwise_or_ = _pair(_binary, "bitwise_or")
bitwise_xor, bitwise_xor_ = _pair(_binary, "bitwise_xor")
bitwise_left_shift, bitwise_left_shift_ = _pair(_binary, "bitwise_left_shift")
bitwise_right_shift, bitwise_right_shift_ = _pair(_binary, "bitwise_right_shift")
eq, eq_ = _pair(_binary, "eq")
ne, ne_ = _pair(_binary, "ne")
lt, lt_ = _pair(_binary, "lt")
le, le_ = _pair(_binary, "le")
gt, gt_ = _pair(_binary, "gt")
ge, ge_ = _pair(_binary, "ge")
logical_and, logical_and_ = _pair(_binary, "logical_and")
logical_or, logical_or_ = _pair(_binary, "logical_or")
logical_xor, logical_xor_ = _pair(_binary, "logical_xor")
maximum, minimum, logaddexp = _binary("maximum"), _binary("minimum"), _binary("logaddexp")
fmax, fmin, logaddexp2 = _binary("fmax"), _binary("fmin"), _binary("logaddexp2")
hypot, hypot_ = _with_in_place(_binary("hypot"))
nextafter, nextafter_ = _with_in_place(_binary("nextafter"))
copysign, copysign_ = _with_in_place(_binary("copysign"))
ldexp, ldexp_ = _with_in_place(_binary("ldexp"))
xlogy, xlogy_ = _with_in_place(_binary("xlogy"))


def result_type(tensor: Operand, other: Operand) -> _types.dtype:
    def stand_in(x: Any) -> Any:
        return _C.empty((1,) * bool(x.ndim), x.dtype._code) if _shape.is_tensor(x) else x

    return _C.mul(stand_in(tensor), stand_in(other)).dtype


def promote_types(type1: _types.dtype, type2: _types.dtype) -> _types.dtype:
    return result_type(*(_C.empty((), _arguments.code(each)) for each in (type1, type2)))


def _scaled(other: Operand, alpha: float) -> Operand:
    return other if alpha == 1 else other * alpha


def add(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    return _C.add(input, _scaled(other, alpha))


def add_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    return _C.add_(input, _scaled(other, alpha))


def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    return _C.sub(input, _scaled(other, alpha))


def sub_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    return _C.sub_(input, _scaled(other, alpha))


def div(input: Operand, other: Operand, *, rounding_mode: _Rounding = None) -> Tensor:
    forms = {None: _C.div, "floor": _C.floor_divide, "trunc": _C.trunc_divide}
    return _arguments.choose("rounding_mode", rounding_mode, forms)(input, other)


def div_(input: Tensor, other: Operand, *, rounding_mode: _Rounding = None) -> Tensor:
    forms = {None: _C.div_, "floor": _C.floor_divide_, "trunc": _C.trunc_divide_}
    return _arguments.choose("rounding_mode", rounding_mode, forms)(input, other)


def rsub(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    return sub(other, input, alpha=alpha)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Operand = 1) -> Tensor:
    return _C.addcmul(input, tensor1, tensor2, value)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Operand = 1) -> Tensor:
    return _C.addcdiv(input, tensor1, tensor2, value)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    return _C.round_decimals(input, decimals) if decimals else _C.round(input)


def positive(input: Tensor) -> Tensor:
    return +input


def heaviside(input: Tensor, values: Tensor) -> Tensor:
    return _C.heaviside(input, values)


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    return _C.logit(input, -1 if eps is None else eps)


def polygamma(n: int, input: Tensor) -> Tensor:
    return _C.polygamma(n, input)


def mvlgamma(input: Tensor, p: int) -> Tensor:
    return _C.mvlgamma(input, p)


def float_power(input: Operand, exponent: Operand) -> Tensor:
    def wide(x: Any) -> Any:
        if not hasattr(x, "cdouble"):
            return x
        return x.cdouble() if x.is_complex() else x.double()

    return _C.pow(wide(input), wide(exponent))


def pow(input: Operand, exponent: Operand) -> Tensor:
    return _C.pow(input, exponent)


def pow_(input: Tensor, exponent: Operand) -> Tensor:
    return _C.pow_(input, exponent)


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return _C.clamp(input, min, max)


def clamp_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return _C.clamp_(input, min, max)


def clamp_min(input: Tensor, min: Operand) -> Tensor:
    return _C.clamp_min(input, min)


def clamp_min_(input: Tensor, min: Operand) -> Tensor:
    return _C.clamp_min_(input, min)


def clamp_max(input: Tensor, max: Operand) -> Tensor:
    return _C.clamp_max(input, max)


def clamp_max_(input: Tensor, max: Operand) -> Tensor:
    return _C.clamp_max_(input, max)


def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    return _C.lerp(input, end, weight)


def lerp_(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    return _C.lerp_(input, end, weight)


def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    return _C.nan_to_num(input, nan, posinf, neginf)


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    return _C.isclose(input, other, rtol, atol, equal_nan)


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return _C.allclose(input, other, rtol, atol, equal_nan)


def equal(input: Tensor, other: Tensor) -> bool:
    return _C.equal(input, other)


clip, clip_ = clamp, clamp_
absolute, negative, arcsin, arccos, arctan, arctan2 = abs, neg, asin, acos, atan, atan2
subtract, multiply, divide, true_divide = sub, mul, div, div
arcsinh, arccosh, arctanh, fix = asinh, acosh, atanh, trunc
greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne
round_ = _arguments.in_place(round)
logit_ = _arguments.in_place(logit)
nan_to_num_ = _arguments.in_place(nan_to_num)
addcmul_, addcdiv_ = _arguments.in_place(addcmul), _arguments.in_place(addcdiv)
