"""Where frit and PyTorch may disagree. docs/python.md and docs/numerics.md tell users the same."""

import math
import re

import torch

RULES = []


def difference(names=".*"):
    """Registers a test of whether a disagreement, in an operation with such a name, is expected."""

    def register(applies):
        RULES.append(lambda trial: re.search(names, trial.case.name) and applies(trial))
        return applies

    return register


def excuses(trial):
    return any(rule(trial) for rule in RULES)


def is_constant(case, operand):
    """Running statistics and class weights, by which PyTorch does not differentiate."""
    statistics = case.args[1:3] if case.name == "F.batch_norm" else ()
    return any(operand is each for each in (*statistics, case.kwargs.get("weight")))


def excused_elements(trial, expected):
    """A zero absorbs infinity and NaN in frit's derivatives, where PyTorch gives NaN."""
    poles = re.search(
        "pow|var|std", trial.case.name
    )  # Their formulas meet a zero on the way there.
    return (~expected.isfinite() if poles else expected.isnan()) & (trial.what != "value")


def any_element(trial, condition):
    return any(condition(o.values.double()).any() for o in trial.case.operands)


def any_empty(trial):
    return any(0 in o.shape for o in trial.case.operands)


# What frit does on purpose.


@difference()
def every_operation_takes_every_dtype_that_makes_sense(trial):
    return re.search("not implemented for|does not support bool", trial.torch_error)


@difference(r"^\.(to|copy_)$")
def floats_saturate_as_integers(trial):
    if (
        trial.failed
        or trial.expected[0].is_floating_point()
        or trial.expected[0].dtype is torch.bool
    ):
        return False
    limits = torch.iinfo(trial.expected[0].dtype)
    source = trial.case.args[-1 if trial.case.name == ".copy_" else 0]
    x = torch.as_tensor(getattr(source, "values", source))
    return x.is_floating_point() and not ((x > limits.min - 1.0) & (x < limits.max + 1.0)).all()


@difference("^(any|all)$")
def any_and_all_give_bool_for_uint8_too(trial):
    return not trial.failed and all(map(torch.equal, trial.actual, trial.expected))


@difference("einsum")
def einsum_keeps_integer_dtypes(trial):
    if trial.failed or trial.expected[0].dtype is not torch.int64:
        return False
    return trial.actual[0].equal(trial.expected[0].to(trial.actual[0].dtype))


@difference("linspace")
def integer_linspace_truncates_last(trial):
    return not trial.failed and not trial.expected[0].is_floating_point()


@difference("clamp")
def a_nan_bound_is_passed_on(trial):
    bounds = [*trial.case.args[1:], *trial.case.kwargs.values()]
    return any(bound != bound for bound in bounds) and trial.actual[0].isnan().all()


@difference("avg_pool|l1_loss|cumsum_|pow|einsum|linspace")
def averages_need_floats_and_arithmetic_needs_numbers(trial):
    return re.search("needs floats|(not|of|written to,) bool", trial.frit_error)


@difference("roll|repeat_interleave")
def rank_0_has_an_axis_0_everywhere(trial):
    return trial.torch_error and not trial.case.args[0].shape


@difference()
def empty_tensors_are_checked_like_any_other(trial):
    return any_empty(trial) and re.search("it needs|every index is out of range", trial.frit_error)


@difference("pad|norm|cross_entropy|pool|conv")
def layers_accept_empty_axes(trial):
    return any_empty(trial) and (trial.torch_error or 0 in trial.case.args[0].shape[:2])


@difference("(group|batch)_norm")
def an_infinite_weight_scales_the_normalised_value(trial):
    return not trial.failed and any_element(trial, torch.isinf)


@difference("conv|attention")
def padded_and_masked_terms_may_count_or_not(trial):
    return not trial.failed and any_element(trial, lambda x: ~x.isfinite())


@difference("topk")
def earlier_elements_win_ties(trial):
    x, dim = trial.case.args[0].values, trial.case.args[2]
    if trial.failed or not x.dim():
        return False
    if not (x.double().nan_to_num(math.inf).sort(dim).values.diff(dim=dim) == 0).any():
        return False
    return trial.what != "value" or trial.actual[0].nan_to_num().equal(
        trial.expected[0].nan_to_num()
    )


@difference("index_select|gather")
def indices_of_elements_that_are_never_computed_are_not_checked(trial):
    return trial.torch_error and not trial.frit_error and not trial.actual[0].numel()


@difference("index_put|allclose|isclose")
def operands_broadcast_both_ways(trial):
    return "broadcast" in trial.torch_error and not trial.frit_error


# Where PyTorch is no judge.


@difference()
def pytorch_s_two_modes_contradict_each_other(trial):
    if trial.what == "value" or trial.failed:
        return False
    forward, reverse = trial.case.both_modes_in_pytorch()
    return abs(forward - reverse) > 1e-4 * (1 + abs(forward))


@difference(r"^\.logical")
def pytorch_keeps_the_derivative_of_what_a_logical_operation_overwrote(trial):
    return trial.what != "value" and not trial.failed


@difference("atan2|pow")
def pytorch_squares_or_decrements_integers_in_their_own_dtype(trial):
    narrow = any(o.dtype in ("bool", "uint8", "int8") for o in trial.case.operands)
    return trial.what != "value" and not trial.failed and narrow


@difference("max_pool|std")
def pytorch_differentiates_a_window_of_padding_or_its_own_rounding_error(trial):
    if trial.what == "value" or trial.failed:
        return False
    (value,) = trial.case.value(torch)
    return (value.isinf() if "pool" in trial.case.name else (value > 0) & (value < 1e-6)).any()


@difference("adaptive|expand|broadcast_to")
def pytorch_s_shortcuts_skip_its_own_checks(trial):
    sizes = trial.case.args[1]
    if "adaptive" in trial.case.name:
        return "it needs 3 dimensions" in trial.frit_error and sizes in (1, (1, 1))
    return "negative size" in trial.frit_error and 0 in sizes
