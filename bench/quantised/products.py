"""Times products with quantised and half-precision weights.

    products.py stack          a 4096 x 4096 matrix times a vector, in a stack beyond the caches
    products.py FILE.gguf...   all the products of a Llama-family model, for --rows tokens

Each is timed with its activations as floats, and rounded to 8 bits. Contenders take turns, and the
median is printed.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import frit
import gguf
import numpy as np
from frit.nn.functional import linear, rms_norm, silu

SIDE = 4096
Rounding = Callable[[frit.Tensor], frit.Tensor]
ROUNDINGS: dict[str, Rounding] = {"floats": lambda x: x, "8 bits": frit.quantize_activations}


@dataclass
class Contender:
    name: str
    function: Callable[[frit.Tensor], frit.Tensor]
    input: frit.Tensor
    bytes: int  # of weights, that one call reads
    repeats: int = 1  # of the work that is reported, in one call
    seconds: list[float] = field(default_factory=list)


def roundings_for(weight: frit.Tensor) -> dict[str, Rounding]:
    return ROUNDINGS if frit.quantization(weight) else {"floats": ROUNDINGS["floats"]}


def write_matrix(path: Path, kind: gguf.GGMLQuantizationType) -> int:
    band = np.random.default_rng(0).normal(0, SIDE**-0.5, (128, SIDE)).astype(np.float32)
    data = np.tile(gguf.quantize(band, kind), (SIDE // len(band), 1))
    writer = gguf.GGUFWriter(path, "matrix")
    writer.add_tensor("w", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return data.nbytes


def chain(weights: list[frit.Tensor], rounding: Rounding) -> Callable[[frit.Tensor], frit.Tensor]:
    def run(x: frit.Tensor) -> frit.Tensor:
        for weight in weights:
            x = linear(rounding(x), weight.float())
        return x

    return frit.compile(run)


def stacks(kinds: list[str], megabytes: int, rows: int) -> list[Contender]:
    contenders = []
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "w.gguf")
            size = write_matrix(path, gguf.GGMLQuantizationType[kind])
            weights = [frit.load(path)["w"] for _ in range(megabytes * 2**20 // size + 1)]
        for name, rounding in roundings_for(weights[0]).items():
            run, count = chain(weights, rounding), len(weights)
            x = frit.randn(rows, SIDE)
            contenders.append(Contender(f"{kind}, {name}", run, x, size * count, count))
    return contenders


def products(w: dict[str, frit.Tensor], rounding: Rounding) -> Callable[[frit.Tensor], frit.Tensor]:
    """The model without its attention. Only the last token goes through the output layer."""

    def layer(x: frit.Tensor, prefix: str) -> frit.Tensor:
        def times(h: frit.Tensor, name: str) -> frit.Tensor:
            return linear(rounding(h), w[f"{prefix}.{name}.weight"].float())

        h = rms_norm(x, x.shape[-1:], w[f"{prefix}.attn_norm.weight"])
        q, kv = times(h, "attn_q"), times(h, "attn_k") * times(h, "attn_v")
        x = x + times(q * kv.mean(-1, keepdim=True).tanh(), "attn_output")
        h = rms_norm(x, x.shape[-1:], w[f"{prefix}.ffn_norm.weight"])
        return x + times(silu(times(h, "ffn_gate")) * times(h, "ffn_up"), "ffn_down")

    def run(x: frit.Tensor) -> frit.Tensor:
        for number in range(sum(name.endswith(".attn_q.weight") for name in w)):
            x = layer(x, f"blk.{number}")
        return linear(rounding(x[-1:]), w.get("output.weight", w["token_embd.weight"]).float())

    return frit.compile(run)


def models(paths: list[str], rows: int) -> list[Contender]:
    contenders = []
    for path in map(Path, paths):
        w = frit.load(path)
        x = frit.randn(rows, w["token_embd.weight"].shape[1])
        for name, rounding in roundings_for(w["token_embd.weight"]).items():
            run = products(w, rounding)
            contenders.append(Contender(f"{path.stem}, {name}", run, x, path.stat().st_size))
    return contenders


def race(contenders: list[Contender], turns: int) -> None:
    for _ in range(turns):
        for c in contenders:
            start = time.perf_counter()
            c.function(c.input)
            c.seconds.append(time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--rows", type=int, default=1)
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--types", nargs="+", default=["F32", "F16", "BF16", "Q8_0", "Q4_0"])
    parser.add_argument("--megabytes", type=int, default=300, help="of each stack")
    options = parser.parse_args()
    frit.set_compile_policy("always")
    if options.files == ["stack"]:
        contenders = stacks(options.types, options.megabytes, options.rows)
    else:
        contenders = models(options.files, options.rows)
    race(contenders, 1 + options.turns)
    first = None
    for c in contenders:
        seconds = statistics.median(c.seconds[1:] or c.seconds)
        each = seconds / c.repeats
        first = first or each
        print(
            f"{c.name:40} {each * 1e3:9.3f} ms {options.rows / each:8.1f} rows/s "
            f"{c.bytes / seconds / 1e9:6.1f} GB/s {first / each:6.2f} times the first"
        )


if __name__ == "__main__":
    main()
