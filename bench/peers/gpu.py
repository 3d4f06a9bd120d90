"""Times the workloads on a GPU, beside PyTorch eager and torch.compile.

Sizes are raised until the data is far larger than the L2 cache. Results are first checked against
f64. All three work on the default stream, with TF32 off, and take turns.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import frit
import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from worker import as_tuple
from workloads import BY_NAME, Workload

# For each workload, the extents that grow, and what to.
LARGER: dict[str, dict[int, int]] = {
    "gated_gelu": {4096: 65536},
    "adamw": {1 << 22: 1 << 25},
    "softmax_rows": {4096: 65536},
    "layernorm_grad": {4096: 65536},
    "cross_entropy_grad": {256: 4096},
    "column_norm": {4096: 65536},
    "transpose_add": {2048: 8192},
    "scatter_rows": {8192: 131072, 32768: 524288},
    "nbody": {2048: 8192},
    "greeks": {1 << 18: 1 << 23},
    "matmul": {1024: 4096},
    "mlp_step": {128: 8192},
    "attention": {1: 8},
    "conv_relu": {8: 64},
    "tiny": {},
    "arm_jacobian": {},
}
TOLERANCE = 2e-3  # Of the largest element. Long f32 sums and flipped ReLUs need this much.
Call = Callable[[], Any]


def enlarged(workload: Workload) -> list[torch.Tensor]:
    """Floats are drawn from the original's values, and indices anew for the axis they fitted."""
    arrays, larger = workload.inputs(), LARGER[workload.name]
    extents = sorted({extent for array in arrays for extent in array.shape})
    tensors = []
    for array in arrays:
        shape = [larger.get(extent, extent) for extent in array.shape]
        if array.dtype.kind == "f":
            values = torch.tensor(array, device="cuda").flatten()
            tensors.append(values[torch.randint(len(values), shape, device="cuda")])
        else:
            limit = next(extent for extent in extents if extent > array.max())
            tensors.append(torch.randint(larger.get(limit, limit), shape, device="cuda"))
    return tensors


def seconds_per_call(call: Call, calls: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def medians(calls: dict[str, Call]) -> dict[str, float]:
    counts = {name: math.ceil(0.02 / seconds_per_call(call, 5)) for name, call in calls.items()}
    turns = [
        {name: seconds_per_call(calls[name], counts[name]) for name in calls} for _ in range(7)
    ]
    return {name: statistics.median(turn[name] for turn in turns) for name in calls}


def compiled_by_torch(workload: Workload, inputs: list[torch.Tensor]) -> Call:
    """Dynamo fails on some nested transforms that make_fx can flatten for it."""
    torch.compiler.reset()
    function = torch.compile(workload.formula(torch), dynamic=False, fullgraph=True)
    try:
        function(*inputs)
    except RuntimeError:
        function = torch.compile(make_fx(workload.formula(torch))(*inputs), dynamic=False)
    return lambda: function(*inputs)


def race(workload: Workload, copy_rate: float) -> dict[str, float] | None:
    inputs = enlarged(workload)
    ours = [frit.tensor(tensor.cpu().numpy(), device="cuda") for tensor in inputs]
    eager, compiled = workload.formula(torch), frit.compile(workload.formula(frit))
    exact = as_tuple(eager(*(x.double() if x.is_floating_point() else x for x in inputs)))
    results = [torch.from_dlpack(result) for result in as_tuple(compiled(*ours))]
    errors = [(a - b).abs().max() / b.abs().max() for a, b in zip(results, exact, strict=True)]
    error = float(torch.stack(errors).max())
    if not error <= TOLERANCE:
        print(f"| {workload.name} | wrong by {error:.2g} |", flush=True)
        return None
    times = medians(
        {
            "frit": lambda: compiled(*ours),
            "eager": lambda: eager(*inputs),
            "compile": compiled_by_torch(workload, inputs),
        }
    )
    share = sum(tensor.nbytes for tensor in inputs + results) / times["frit"] / copy_rate
    figures = " | ".join(f"{1e3 * seconds:.4f}" for seconds in times.values())
    print(f"| {workload.name} | {figures} | {share:.0%} | {error:.1g} |", flush=True)
    return times


def measure_copy_rate() -> float:
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    return float(2 * source.nbytes / medians({"copy": lambda: target.copy_(source)})["copy"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(LARGER), help="workloads")
    parser.add_argument("--warm", action="store_true", help="only fill torch.compile's cache")
    options = parser.parse_args()
    workloads = [BY_NAME[name] for name in options.names]
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    if options.warm:
        for workload in workloads:
            compiled_by_torch(workload, enlarged(workload))()
        return 0
    frit.set_default_device("cuda")
    copy_rate = measure_copy_rate()
    print(f"{torch.cuda.get_device_name()} copies {copy_rate / 1e9:.0f} GB/s, read and written.\n")
    print("| workload | frit, ms | eager | torch.compile | share of copy rate | error |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    rows = [(workload.group, race(workload, copy_rate)) for workload in workloads]
    print()
    for group, peer in [("fusion", "compile"), ("contraction", "eager"), ("latency", "compile")]:
        ratios = [times[peer] / times["frit"] for each, times in rows if times and each == group]
        if ratios:
            print(f"{group}: {np.exp(np.mean(np.log(ratios))):.2f} times the speed of {peer}")
    return any(times is None for _, times in rows)


if __name__ == "__main__":
    sys.exit(main())
