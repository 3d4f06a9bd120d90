"""The functions that are also methods of a tensor, and its operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _create, _factors, _linalg, _signal
from . import _arrange as a
from . import _complex as c
from . import _elementwise as e
from . import _index as i
from . import _reduce as r
from . import _shape as s
from . import _statistics as st

if TYPE_CHECKING:
    from ._hints import Operand
    from ._tensor import Tensor

    Operator = Callable[[Any, Operand], Tensor]


def as_operand(tensor: Tensor, other: Any) -> Any:
    """An array as a tensor beside `tensor`. One of rank 0 is a number, as NumPy's scalars are."""
    if not isinstance(other, np.ndarray):
        return other
    if np.ma.isMaskedArray(other):
        raise TypeError("a masked array cannot be an operand: fill it first")
    return _create.tensor(other, device=tensor.device) if other.ndim else other.item()


def _operator(operation: Callable[..., Tensor], reflected: bool = False) -> Operator:
    def apply(self: Tensor, other: Operand) -> Tensor:
        try:
            return operation(other, self) if reflected else operation(self, other)
        except TypeError:
            if not isinstance(other, np.ndarray):
                return NotImplemented  # Lets Python ask the other operand.
        other = as_operand(self, other)
        return operation(other, self) if reflected else operation(self, other)

    return apply


def _operators(name: str) -> tuple[Operator, Operator, Operator]:
    """The plain, the reflected and the augmented form."""
    operation = getattr(_C, name)
    return _operator(operation), _operator(operation, True), _operator(getattr(_C, name + "_"))


class Methods(_C.TensorBase):
    neg, neg_, abs, abs_, sign, sign_ = e.neg, e.neg_, e.abs, e.abs_, e.sign, e.sign_
    square, square_, floor, floor_ = e.square, e.square_, e.floor, e.floor_
    ceil, ceil_, trunc, trunc_ = e.ceil, e.ceil_, e.trunc, e.trunc_
    round, round_, frac, frac_ = e.round, e.round_, e.frac, e.frac_
    bitwise_not, bitwise_not_ = e.bitwise_not, e.bitwise_not_
    logical_not, logical_not_ = e.logical_not, e.logical_not_
    reciprocal, reciprocal_, sqrt, sqrt_ = e.reciprocal, e.reciprocal_, e.sqrt, e.sqrt_
    rsqrt, rsqrt_, exp, exp_, exp2, exp2_ = e.rsqrt, e.rsqrt_, e.exp, e.exp_, e.exp2, e.exp2_
    expm1, expm1_, log, log_, log2, log2_ = e.expm1, e.expm1_, e.log, e.log_, e.log2, e.log2_
    log10, log10_, log1p, log1p_, sin, sin_ = e.log10, e.log10_, e.log1p, e.log1p_, e.sin, e.sin_
    cos, cos_, tan, tan_, asin, asin_ = e.cos, e.cos_, e.tan, e.tan_, e.asin, e.asin_
    acos, acos_, atan, atan_, sinh, sinh_ = e.acos, e.acos_, e.atan, e.atan_, e.sinh, e.sinh_
    cosh, cosh_, tanh, tanh_, atanh, atanh_ = e.cosh, e.cosh_, e.tanh, e.tanh_, e.atanh, e.atanh_
    erf, erf_, sigmoid, sigmoid_ = e.erf, e.erf_, e.sigmoid, e.sigmoid_
    relu, relu_, add, add_, sub, sub_ = e.relu, e.relu_, e.add, e.add_, e.sub, e.sub_
    mul, mul_, div, div_, pow, pow_ = e.mul, e.mul_, e.div, e.div_, e.pow, e.pow_
    floor_divide, floor_divide_ = e.floor_divide, e.floor_divide_
    remainder, remainder_, fmod, fmod_ = e.remainder, e.remainder_, e.fmod, e.fmod_
    atan2, atan2_, bitwise_and, bitwise_and_ = e.atan2, e.atan2_, e.bitwise_and, e.bitwise_and_
    bitwise_or, bitwise_or_ = e.bitwise_or, e.bitwise_or_
    bitwise_xor, bitwise_xor_ = e.bitwise_xor, e.bitwise_xor_
    bitwise_left_shift, bitwise_left_shift_ = e.bitwise_left_shift, e.bitwise_left_shift_
    bitwise_right_shift, bitwise_right_shift_ = e.bitwise_right_shift, e.bitwise_right_shift_
    eq, eq_, ne, ne_, lt, lt_, le, le_ = e.eq, e.eq_, e.ne, e.ne_, e.lt, e.lt_, e.le, e.le_
    gt, gt_, ge, ge_ = e.gt, e.gt_, e.ge, e.ge_
    logical_and, logical_and_ = e.logical_and, e.logical_and_
    logical_or, logical_or_ = e.logical_or, e.logical_or_
    logical_xor, logical_xor_, clamp, clamp_ = e.logical_xor, e.logical_xor_, e.clamp, e.clamp_
    clip, clip_, clamp_min, clamp_min_ = e.clip, e.clip_, e.clamp_min, e.clamp_min_
    clamp_max, clamp_max_, lerp, lerp_ = e.clamp_max, e.clamp_max_, e.lerp, e.lerp_
    isnan, isinf, isfinite, maximum, minimum = e.isnan, e.isinf, e.isfinite, e.maximum, e.minimum
    logaddexp, nan_to_num, isclose, allclose = e.logaddexp, e.nan_to_num, e.isclose, e.allclose
    equal, asinh, asinh_, acosh, acosh_ = e.equal, e.asinh, e.asinh_, e.acosh, e.acosh_
    deg2rad, deg2rad_, rad2deg, rad2deg_ = e.deg2rad, e.deg2rad_, e.rad2deg, e.rad2deg_
    erfc, erfc_, erfinv, erfinv_, lgamma = e.erfc, e.erfc_, e.erfinv, e.erfinv_, e.lgamma
    lgamma_, digamma, digamma_, i0, i0_ = e.lgamma_, e.digamma, e.digamma_, e.i0, e.i0_
    sinc, sinc_, hypot, hypot_, nextafter = e.sinc, e.sinc_, e.hypot, e.hypot_, e.nextafter
    nextafter_, copysign, copysign_, ldexp = e.nextafter_, e.copysign, e.copysign_, e.ldexp
    ldexp_, xlogy, xlogy_, logit, logit_ = e.ldexp_, e.xlogy, e.xlogy_, e.logit, e.logit_
    addcmul, addcmul_, addcdiv, addcdiv_, sgn = e.addcmul, e.addcmul_, e.addcdiv, e.addcdiv_, c.sgn
    sgn_, nan_to_num_, isposinf, isneginf = c.sgn_, e.nan_to_num_, e.isposinf, e.isneginf
    signbit, fmax, fmin, logaddexp2 = e.signbit, e.fmax, e.fmin, e.logaddexp2
    heaviside, mvlgamma, float_power, positive = e.heaviside, e.mvlgamma, e.float_power, e.positive
    is_complex, isreal, angle, adjoint, conj = c.is_complex, c.isreal, c.angle, c.adjoint, c.conj
    conj_physical, resolve_conj, resolve_neg = c.conj_physical, c.resolve_conj, c.resolve_neg
    absolute, negative, multiply, subtract, divide, true_divide = abs, neg, mul, sub, div, div
    greater, greater_equal, less, less_equal, not_equal, fix = gt, ge, lt, le, ne, trunc
    arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
    arcsinh, arccosh, arctanh = asinh, acosh, atanh
    stft, istft = _signal.stft, _signal.istft

    sum, prod, mean, amax, amin, argmax = r.sum, r.prod, r.mean, r.amax, r.amin, r.argmax
    argmin, any, all, logsumexp = r.argmin, r.any, r.all, r.logsumexp
    count_nonzero, var, std, norm, max, min = r.count_nonzero, r.var, r.std, r.norm, r.max, r.min
    softmax, log_softmax, cumsum, cumsum_ = r.softmax, r.log_softmax, r.cumsum, r.cumsum_
    cumprod, cumprod_, cummax, cummin = r.cumprod, r.cumprod_, r.cummax, r.cummin
    logcumsumexp, nansum, nanmean, aminmax = r.logcumsumexp, r.nansum, r.nanmean, r.aminmax
    dist, diff, msort = r.dist, r.diff, r.msort
    sort, argsort, topk = r.sort, r.argsort, r.topk
    kthvalue, mode, median, nanmedian = st.kthvalue, st.mode, st.median, st.nanmedian
    quantile, nanquantile, cov, corrcoef = st.quantile, st.nanquantile, st.cov, st.corrcoef
    bincount, histc, unique = st.bincount, st.histc, st.unique
    unique_consecutive = st.unique_consecutive

    numel, is_floating_point, detach, clone = s.numel, s.is_floating_point, s.detach, s.clone
    nelement = numel
    reshape, flatten, as_strided, permute = s.reshape, s.flatten, s.as_strided, s.permute
    transpose, t, swapaxes, broadcast_to = s.transpose, s.t, s.swapaxes, s.broadcast_to
    select, narrow, squeeze, unsqueeze = s.select, s.narrow, s.squeeze, s.unsqueeze
    diagonal, split, chunk, unbind, flip = s.diagonal, s.split, s.chunk, s.unbind, s.flip
    roll, repeat_interleave, diag, tril, triu = s.roll, s.repeat_interleave, s.diag, s.tril, s.triu
    unflatten, movedim, moveaxis, swapdims = s.unflatten, s.movedim, s.moveaxis, s.swapdims
    split_with_sizes, tensor_split, diag_embed = s.split_with_sizes, s.tensor_split, s.diag_embed
    hsplit, vsplit, dsplit, ravel, fliplr = a.hsplit, a.vsplit, a.dsplit, a.ravel, a.fliplr
    flipud, diagflat, rot90, tile = a.flipud, a.diagflat, a.rot90, a.tile
    select_scatter, slice_scatter = a.select_scatter, a.slice_scatter
    diagonal_scatter, narrow_copy = a.diagonal_scatter, a.narrow_copy

    scatter, scatter_ = i.scatter, i.scatter_
    scatter_add, scatter_add_ = i.scatter_add, i.scatter_add_
    index_add, index_add_ = i.index_add, i.index_add_
    index_copy, index_copy_ = i.index_copy, i.index_copy_
    index_fill, index_fill_ = i.index_fill, i.index_fill_
    masked_fill, masked_fill_ = i.masked_fill, i.masked_fill_
    index_put, index_put_ = i.index_put, i.index_put_
    gather, index_select, masked_select = i.gather, i.index_select, i.masked_select
    nonzero, argwhere, take, take_along_dim = i.nonzero, i.argwhere, i.take, i.take_along_dim
    scatter_reduce, scatter_reduce_ = i.scatter_reduce, i.scatter_reduce_
    index_reduce, index_reduce_, masked_scatter = i.index_reduce, i.index_reduce_, i.masked_scatter
    masked_scatter_, put, put_ = i.masked_scatter_, i.put, i.put_

    matmul, mm, bmm, mv, dot = _linalg.matmul, _linalg.mm, _linalg.bmm, _linalg.mv, _linalg.dot
    outer, trace = _linalg.outer, _linalg.trace
    cholesky, cholesky_solve, inverse = _linalg.cholesky, _linalg.cholesky_solve, _linalg.inverse
    det, slogdet = _linalg.det, _linalg.slogdet
    addmm, addmm_, addmv, addmv_ = _linalg.addmm, _linalg.addmm_, _linalg.addmv, _linalg.addmv_
    addr, addr_, baddbmm, baddbmm_ = _linalg.addr, _linalg.addr_, _linalg.baddbmm, _linalg.baddbmm_
    addbmm, addbmm_, renorm = _linalg.addbmm, _linalg.addbmm_, _linalg.renorm
    renorm_, inner, vdot, kron = _linalg.renorm_, _linalg.inner, _linalg.vdot, _linalg.kron
    matrix_power, logdet = _linalg.matrix_power, _linalg.logdet
    matrix_exp, pinverse, cross = _linalg.matrix_exp, _linalg.pinverse, _linalg.cross
    cholesky_inverse = _linalg.cholesky_inverse
    svd, qr, triangular_solve = _factors.svd, _factors.qr, _factors.triangular_solve
    bernoulli, multinomial = _create.bernoulli, _create.multinomial

    new_empty, new_zeros = _create._new(_create.empty), _create._new(_create.zeros)
    new_ones, new_full = _create._new(_create.ones), _create._new(_create.full)
    new_tensor = _create._new(_create.tensor)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __matmul__, __rmatmul__ = _operator(_C.matmul), _operator(_C.matmul, True)
    __neg__, __abs__, __invert__ = e.neg, e.abs, e.bitwise_not
    __lt__, __le__ = _operator(_C.lt), _operator(_C.le)
    __gt__, __ge__ = _operator(_C.gt), _operator(_C.ge)
    __eq__, __ne__ = _operator(_C.eq), _operator(_C.ne)  # type: ignore[assignment]
    __hash__ = object.__hash__
