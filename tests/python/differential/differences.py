import torch


def is_constant(case, operand):
    return (
        case.name == "F.batch_norm" and any(operand is a for a in case.args[1:3])
    ) or operand is case.kwargs.get("weight")


def excuses(trial):
    return "not implemented for" in trial.torch_error


def cancellation_scale(trial, exact):
    f = exact[exact.isfinite()].abs()
    return max(1.0, f.max().item() if f.numel() else 0)


def excused_elements(trial, exact):
    return exact.isnan() if trial.what != "value" else torch.zeros_like(exact, dtype=torch.bool)
