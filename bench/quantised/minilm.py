"""Runs MiniLM with 8-bit weights and activations in frit and in ONNX Runtime.

Usage: minilm.py FOLDER [BATCHxLENGTH...], after bench/peers/published.py FOLDER minilm_quantized

The model rounds its activations as it runs, which magnifies a difference in the last bit. So the
distance between ONNX Runtime's own optimised and plain results is printed for comparison.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import frit
import numpy as np
import onnxruntime

TURNS, SECONDS_A_TURN, PAUSE = 5, 0.1, 0.06


def session(path: Path, optimised: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = frit.get_num_threads()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def distance(a: Any, b: Any) -> float:
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def milliseconds(*contenders: Callable[[], object]) -> list[float]:
    """The pause lets the last contender's threads stop spinning."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(TURNS):
        for run, own in zip(contenders, times, strict=True):
            time.sleep(PAUSE)
            end = time.perf_counter() + SECONDS_A_TURN
            while (start := time.perf_counter()) < end:
                run()
                own.append(time.perf_counter() - start)
    return [statistics.median(own) * 1e3 for own in times]


def compare(model: Any, optimised: Any, plain: Any, batch: int, length: int) -> None:
    tokens = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    given = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    tensors = {name: frit.tensor(array) for name, array in given.items()}
    ours, theirs = model(**tensors).numpy(), optimised.run(None, given)[0]
    judge = plain.run(None, given)[0]
    own, peer = milliseconds(lambda: model(**tensors), lambda: optimised.run(None, given))
    print(
        f"{batch} x {length}: frit {own:.2f} ms, ONNX Runtime {peer:.2f} ms, "
        f"{peer / own:.2f} times; from its plain result: frit {distance(ours, judge):.1e}, "
        f"its optimised one {distance(theirs, judge):.1e}"
    )


def main() -> None:
    path = Path(sys.argv[1], "minilm_quantized.onnx")
    frit.set_compile_policy("always")
    engines = frit.onnx.load(path), session(path, True), session(path, False)
    for sizes in sys.argv[2:] or ["1x16", "1x128", "8x128"]:
        batch, length = map(int, sizes.split("x"))
        compare(*engines, batch, length)


if __name__ == "__main__":
    main()
