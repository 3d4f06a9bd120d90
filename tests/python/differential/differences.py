"""Where frit and PyTorch may disagree. docs/python.md and docs/numerics.md tell users the same.

Each difference covers exact inputs, and comes with an example of them. A test fails if the example
passes without it, so none outlives its cause. There are three kinds:

- `refusal`: a test of a trial in which just one side raised an error.
- `rewriting`: what PyTorch is to run in place of the call, or None for inputs that it does not
  cover. frit is judged by that, derivatives included.
- `elements`: a mask of the elements of a result that are not judged.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from catalogue import Call, call
from operands import FLOATS, Dtype, Operand


@dataclass
class Difference:
    kind: str
    names: str
    example: tuple[str, Call]
    function: Callable


DIFFERENCES = []


def registrar(kind):
    def difference(names, example_name, *args, **kwargs):
        example = example_name, call(*args, **kwargs)
        return lambda function: DIFFERENCES.append(Difference(kind, names, example, function))

    return difference


refusal, rewriting, elements = map(registrar, ("refusal", "rewriting", "elements"))


def of(values, dtype="float32", layout="contiguous"):
    base = torch.tensor(values, dtype=getattr(torch, dtype))
    return Operand(base, layout, tuple(Operand(base, layout, ()).values.shape))


def ones(*shape, dtype="float32"):
    return Operand(torch.ones(shape, dtype=getattr(torch, dtype)), "contiguous", shape)


def is_constant(case, operand):
    """Running statistics and class weights, by which PyTorch does not differentiate."""
    statistics = case.args[1:3] if case.name in ("F.batch_norm", "F.instance_norm") else ()
    weights = map(case.kwargs.get, ("weight", "pos_weight"))
    return any(operand is each for each in (*statistics, *weights))


def any_empty(trial):
    return any(0 in o.shape for o in trial.case.operands)


def refused_dtype(trial):
    found = re.search(
        r"it needs (?:.*floats|f32 or f64), not (\w+)|(?:of|written to,) (bool)", trial.frit_error
    )
    return found and found[found.lastindex]


def gives_nothing(trial):
    return trial.torch_error and not trial.actual[0].numel()


# Calls that only PyTorch accepts.


@refusal(
    "avg_pool|lp_pool|_loss|response|_distance",
    "F.l1_loss",
    of([1], "int64"),
    of([3], "int64"),
    reduction="sum",
)
def averages_need_floats(trial):
    return refused_dtype(trial) and trial.case.args[0].dtype not in FLOATS


@refusal("cumsum_|pow|einsum|linspace|addr", "einsum", "i,j->ij", of([1], "bool"), of([1], "bool"))
def arithmetic_needs_numbers(trial):
    return refused_dtype(trial) == "bool"


@refusal("", "mm", ones(0, 4, dtype="bool"), ones(4, 1, dtype="bool"))
def the_dtype_of_an_empty_tensor_is_checked_too(trial):
    return any_empty(trial) and refused_dtype(trial)


@refusal("index|item|gather|scatter", "index_add", ones(0, 2), 0, of([0], "int64"), ones(1, 2))
def no_index_fits_an_empty_axis(trial):
    return any_empty(trial) and "every index is out of range" in trial.frit_error


@refusal("pad", "F.pad", ones(3, 1), [1, -1], mode="circular")
def pytorch_wraps_around_what_it_has_cropped_away(trial):
    x, pad = trial.case.args
    pairs = zip(reversed(x.shape), pad[::2], pad[1::2], strict=False)
    too_wide = any(max(pair) > size + min(pair) and min(pair) < 0 for size, *pair in pairs)
    return trial.frit_error and trial.case.kwargs.get("mode") == "circular" and too_wide


@refusal("adaptive_avg_pool2d", "F.adaptive_avg_pool2d", ones(2, 2), 1)
def pytorch_pools_to_one_element_without_checking_the_rank(trial):
    return "it needs 3 dimensions" in trial.frit_error and trial.case.args[1] in (1, (1, 1))


@refusal("median", "median", ones(0, dtype="int64"))
def no_integers_have_no_median(trial):
    return any_empty(trial) and "is empty" in trial.frit_error


# Calls that only frit accepts.


@refusal("pad|norm|pool|conv", "F.pad", ones(7, 2), [-1, -1], mode="replicate")
def layers_may_give_no_elements(trial):
    return gives_nothing(trial) and (any_empty(trial) or "too small" in trial.torch_error)


@refusal("index_select|gather", "index_select", ones(2, 0), 0, of([2], "int64"))
def indices_of_elements_that_are_never_computed_are_not_checked(trial):
    return gives_nothing(trial) and re.search("out of (range|bounds)|INDICES", trial.torch_error)


@rewriting("^(roll|repeat_interleave)$", "roll", of(1), [1], (0,))
def rank_0_has_an_axis_0_everywhere(name, x, *args):
    if not x.dim():
        result = getattr(torch, name)(x.reshape(1), *args)
        return result.reshape(()) if name == "roll" else result


@rewriting("conv|max_pool|pad", "F.max_pool1d", of([[1, 2]], "int16"), 2)
def layers_take_every_dtype_that_makes_sense(name, *args, **kwargs):
    if not args[0].is_floating_point() and ("pad" in name or args[0].dtype is not torch.bool):
        dtype, wide = args[0].dtype, torch.float64 if "pool" in name else torch.int64
        args = [each.to(wide) if getattr(each, "dtype", 0) == dtype else each for each in args]
        result = getattr(F, name[2:])(*args, **kwargs)
        return saturated(result, dtype) if "pool" in name else result.to(dtype)


@rewriting(
    "csr_matmul",
    "sparse.csr_matmul",
    ones(2, 1, dtype="int64"),
    of([2], "int8"),
    (3, 2),
    ones(2, 1, dtype="int8"),
)
def sparse_products_take_every_dtype_that_dense_ones_do(name, indices, values, size, dense):
    if values.dtype not in (torch.float32, torch.float64):
        return torch.sparse_coo_tensor(indices, values, size) @ dense


@refusal(
    r"pool3d|unpool|fold|interp|upsample|margin_loss|tanhshrink|bucket|sorted|isin|dist$|median|"
    r"index_reduce|special\.|kthvalue|quantile|conv_transpose",
    "median",
    of([1], "bool"),
)
def pytorch_lacks_a_kernel_for_some_dtypes(trial):
    return re.search(
        "not implemented for '|with a bool|isin..: Bool|float or double", trial.torch_error
    )


@refusal("avg_pool3d|lp_pool3d", "F.avg_pool3d", ones(1, 2, 2, 2), 3, 1, 1)
def padding_makes_room_for_a_window_along_three_axes_too(trial):
    return "smaller than kernel size" in trial.torch_error


@refusal("quantile|margin_loss", "quantile", ones(0, 2), 0.5, 1)
def what_is_defined_for_no_elements_is_given(trial):
    return any_empty(trial) and "non-empty" in trial.torch_error


@refusal("kron|isin|bilinear", "F.bilinear", ones(7, 0), ones(7, 0), ones(1, 0, 0))
def pytorch_trips_over_a_view_of_its_own(trial):
    return re.search("view size is not compatible|cannot reshape tensor of 0", trial.torch_error)


# Results that differ on purpose.


def saturated(x, dtype):
    limits, x = torch.iinfo(dtype), x.double().nan_to_num(0)
    return (
        x.to(dtype)
        .masked_fill(x >= limits.max, limits.max)
        .masked_fill(x <= limits.min, limits.min)
    )


@rewriting(r"^\.(to|copy_)$", ".to", of([-3, 300, math.nan]), Dtype("uint8"))
def floats_saturate_as_integers(name, x, other):
    source, dtype = (x, other) if name == ".to" else (torch.as_tensor(other), x.dtype)
    if source.is_floating_point() and not dtype.is_floating_point and dtype is not torch.bool:
        return saturated(source, dtype) if name == ".to" else x.copy_(saturated(source, dtype))


@rewriting("^(any|all)$", "any", of([9], "uint8"), 0)
def any_and_all_give_bool_for_uint8_too(name, x, *args, **kwargs):
    return getattr(torch, name)(x.bool(), *args, **kwargs) if x.dtype is torch.uint8 else None


@rewriting("clamp", "clamp", of([1]), min=math.nan, max=None)
def a_nan_bound_is_passed_on(name, x, *bounds, **named):
    if any(isinstance(each, float) and math.isnan(each) for each in (*bounds, *named.values())):
        return x.fill_(math.nan) if name.endswith("_") else x * math.nan


@rewriting("topk", "topk", of([0] * 9), 5, 0, largest=True)
def earlier_elements_win_ties(name, x, k, dim, largest):
    values, indices = x.sort(dim=dim, descending=largest, stable=True)
    if not x.dim():
        return (values, indices) if k == 1 else None
    if x.dtype is torch.bool or (values.double().nan_to_num(math.inf).diff(dim=dim) == 0).any():
        return values.narrow(dim, 0, k), indices.narrow(dim, 0, k)


@elements("(group|batch)_norm", "F.group_norm", of([[[1, 2]]]), 1, of([math.inf]), None)
def an_infinite_weight_scales_the_normalised_value(trial, index):
    """PyTorch scales the element and the mean apart, and subtracts the two infinities."""
    x, weight = trial.case.args[0], trial.case.args[-2]
    if weight and index == 0 and trial.what == "value":
        channels = weight.values.isinf().view(-1, *[1] * (len(x.shape) - 2))
        return channels & trial.expected[0].isnan() & trial.actual[0].isinf()


@elements(
    "attention",
    "F.scaled_dot_product_attention",
    ones(2, 1),
    of([[1], [math.nan]]),
    ones(2, 1),
    None,
    is_causal=True,
)
def masked_terms_may_count_or_not(trial, index):
    """Only where one side gives NaN, and an infinity or NaN has a path to the element."""
    q, k, v = (~each.values.isfinite() for each in trial.case.args[:3])
    reached = q.any(-1, True) | k.any((-2, -1), True) | v.any(-2, True)
    return reached & (trial.expected[0].isnan() | trial.actual[0].isnan())


@elements("F.cross_entropy", "F.cross_entropy", ones(4, 0), ones(4, 0), reduction="mean")
def a_loss_over_no_classes_is_zero(trial, index):
    x = trial.case.args[0]
    return x.shape[len(x.shape) > 1] == 0 and trial.actual[index] == 0


@elements("pow", "pow", of([0]), -2)
def the_pole_of_an_inverse_square_has_no_signed_slope(trial, index):
    """It is the reciprocal of a square, so infinity meets a computed zero."""
    exponent = trial.case.args[1]
    if trial.what == "value" or isinstance(exponent, Operand) or exponent != -2:
        return False
    return trial.expected[index].isinf() & trial.actual[index].isnan()


@elements("^(mean|logsumexp)$|_mean$|_loss$|cross_entropy", "mean", ones(0), 0)
def what_has_no_terms_has_the_tangent_zero(trial, index):
    """There are no elements, or every label is ignored."""
    ignored = trial.case.kwargs.get("ignore_index")
    no_terms = any_empty(trial) or (
        ignored is not None and bool((trial.case.args[1].values == ignored).all())
    )
    differs = trial.expected[index].isnan() & (trial.actual[index] == 0)
    return differs & (trial.what == "jvp" and no_terms)


@elements(
    "interp|upsample|affine_grid|conv_transpose|trapezoid",
    "F.upsample_bilinear",
    of([[[[1, math.inf]]]]),
    (1, 2),
)
def a_term_with_no_weight_may_count_or_not(trial, index):
    """Only where one side gives NaN, and an operand is not finite."""
    spoilt = not all(each.values.isfinite().all() for each in trial.case.operands)
    return spoilt & (trial.expected[index].isnan() | trial.actual[index].isnan())


@elements("gamma|entr$|addcdiv|xlog", "lgamma", of([0]))
def a_pole_has_no_finite_slope(trial, index):
    """It may be an infinity on one side and NaN on the other, or be huge in PyTorch."""
    both = ~(trial.expected[index].abs() < 1e12) & ~trial.actual[index].isfinite()
    return both & (trial.what != "value")


@elements("hypot|xlog", "hypot", of([0]), of([0]))
def zero_over_zero_is_the_slope_zero(trial, index):
    at_zero = bool((trial.case.args[0].values == 0).any()) and trial.what != "value"
    return at_zero & trial.expected[index].isnan() & trial.actual[index].isfinite()


# Where PyTorch's derivative is wrong, as its other mode or its own value shows.


@elements("atan2", "atan2", of([0]), of([0]))
def an_angle_has_the_derivative_zero_at_the_origin_in_both_modes(trial, index):
    y, x = (each.values if isinstance(each, Operand) else each for each in trial.case.args)
    return trial.what == "jvp" and (y == 0) & (x == 0) & (trial.actual[index] == 0)


@rewriting("^trace$", "trace", ones(7, 2))
def a_trace_is_the_sum_of_the_diagonal(name, x):
    """Its gradient runs on past the last column of a tall matrix, and some dtypes are missing."""
    lacking = x.dtype in (torch.bool, torch.float16, torch.bfloat16)
    return x.diagonal().sum() if x.dim() == 2 and (lacking or x.shape[0] > x.shape[1]) else None


@rewriting("det$", "det", of([[0]]))
def a_determinant_of_one_element_is_that_element(name, x):
    return x[..., 0, 0] if x.shape[-2:] == (1, 1) and "slog" not in name else None


@rewriting("cholesky$", "linalg.cholesky", of([[2, 1], [1, 2]]), upper=False)
def only_the_symmetric_part_of_a_change_counts(name, x, upper):
    """PyTorch's gradient is symmetric too, but its forward mode assumes a symmetric tangent."""
    mean = (x + x.mT) / 2
    return torch.linalg.cholesky(x.detach() + (mean - mean.detach()), upper=upper)


@rewriting(r"^\.logical", ".logical_not_", of([1]))
def what_a_logical_operation_overwrote_has_no_derivative(name, x, *others):
    return x.copy_(getattr(torch, name[1:-1])(x, *others)) if x.is_floating_point() else None


@rewriting("atan2", "atan2", of([200], "uint8"), of([1]))
def integers_are_not_squared_in_their_own_dtype(name, *pair):
    if any(each.dtype in (torch.bool, torch.uint8, torch.int8) for each in pair):
        x, y = (each.to(torch.result_type(*pair)) for each in pair)
        return x.atan2_(y) if name.endswith("_") else x.atan2(y)


@rewriting(r"^\.?clamp_?$", "clamp", of([2]), min=None, max=of([2]))
def at_a_bound_the_derivative_is_the_element_s(name, x, min, max):
    if any(torch.is_tensor(bound) and (x == bound).any() for bound in (min, max)):
        y = x if min is None else torch.where(x < min, min, x)
        y = y if max is None else torch.where(y > max, max, y)
        return x.copy_(y) if name.endswith("_") else y


@rewriting(
    "batch_norm",
    "F.batch_norm",
    ones(2, 2),
    of([0, 0]),
    of([1, 1]),
    of([1, 2, 3, 4, 5], layout="stepped"),
    None,
)
def a_strided_weight_is_read_by_its_strides(name, x, mean, variance, weight, bias, **options):
    if weight is not None and not weight.is_contiguous():
        return F.batch_norm(x, mean, variance, weight.contiguous(), bias, **options)


@elements("as_strided", "as_strided", of([1, 2, 3], layout="stepped"), (1,), [1], 0)
def as_strided_has_a_gradient_outside_the_view_that_it_was_given(trial, index):
    x = trial.case.args[0]
    outside = torch.full_like(x.base, trial.what == "gradient", dtype=torch.bool)
    x.view(outside).fill_(False)
    return trial.what == "gradient" and outside


@elements("^(var|std)$", "var", of([1]), 0, correction=2)
def a_variance_that_is_nan_has_no_finite_derivative(trial, index):
    x, dims = trial.case.args
    count = x.values.numel() / max(x.values.sum(dims).numel(), 1)
    return trial.case.kwargs["correction"] > count and trial.actual[index].isnan()


@elements("celu|hardsigmoid|digamma|polygamma", "F.hardsigmoid", of([1], "float64"))
def f64_has_all_its_digits(trial, index):
    """PyTorch has f32 constants in two derivatives, and a short series for trigamma."""
    return torch.isclose(trial.actual[index], trial.expected[index], 1e-6, 0)


@elements(
    "embedding$|gaussian|fmax|fmin|_reduce|cholesky_inverse",
    "F.embedding",
    of([0], "int64"),
    ones(1, 1),
    0,
)
def the_jvp_is_the_transpose_of_the_gradient(trial, index):
    """Where PyTorch's two modes disagree, its gradient is the judge."""
    return trial.what == "jvp" and torch.isclose(
        trial.actual[index], trial.case.jvp_by_gradients()[index], 2e-5, 2e-5
    )


@rewriting(
    "_reduce", "scatter_reduce", of([1]), 0, of([0], "int64"), of([1]), "amax", include_self=False
)
def what_is_left_out_does_not_tie(name, x, dim, index, source, how, include_self):
    if not include_self and how in ("amax", "amin") and x.is_floating_point():
        fill, reduce = (
            ("scatter", "scatter_reduce") if "scatter" in name else ("index_fill", "index_reduce")
        )
        cleared = getattr(x.clone(), fill)(dim, index, -math.inf if how == "amax" else math.inf)
        y = getattr(cleared, reduce)(dim, index, source, how)
        return x.copy_(y) if name.endswith("_") else y


@elements("prelu", "F.prelu", of([0]), of([3]))
def the_slope_at_zero_is_the_weight_in_both_modes(trial, index):
    return trial.what == "jvp" and trial.case.args[0].values == 0


@elements("binary_cross_entropy$", "F.binary_cross_entropy", of([0]), of([0.5]))
def certainty_has_a_finite_slope_by_the_target_too(trial, index):
    return (
        (trial.what != "value") & ~trial.expected[index].isfinite() & trial.actual[index].isfinite()
    )


@elements(
    "interp|upsample", "F.upsample_bilinear", of([[[[0, 3], [8, 6], [1, 7], [9, 7]]]], "uint8"), 6
)
def bytes_are_rounded_once(trial, index):
    """PyTorch rounds after each axis."""
    actual, expected = trial.actual[index], trial.expected[index]
    return actual.dtype is torch.uint8 and (actual.int() - expected.int()).abs() <= 1
