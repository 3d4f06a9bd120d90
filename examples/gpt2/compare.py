"""Compares the GPT-2 programs with PyTorch and transformers: results, speed and peak memory.

Each contender runs in a process of its own, in turns, with the same number of threads.
"""

import argparse
import inspect
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PROMPT = "The glass was ground to a powder, and then"


def load_model(folder: Path) -> Any:
    import transformers

    return transformers.GPT2LMHeadModel.from_pretrained(folder).eval()  # eval() stops dropout


def encode(folder: Path, text: str) -> list[int]:
    import transformers

    return list(transformers.GPT2Tokenizer.from_pretrained(folder).encode(text))


def torch_generate(folder: Path, prompt: str, tokens: int) -> tuple[np.ndarray, float]:
    """The logits of each greedy step, and the tokens a second after the first."""
    import torch

    model, ids = load_model(folder), torch.tensor([encode(folder, prompt)])
    cache, logits, times = None, [], []
    # Releases of transformers differ in what they call the cache.
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    with torch.inference_mode():
        for _ in range(tokens):
            output = model(ids, **{name: cache}, use_cache=True, logits_to_keep=1)
            cache, ids = output[1], output.logits.argmax(-1)
            logits.append(output.logits[0, 0].numpy())
            times.append(time.perf_counter())
    return np.stack(logits), (tokens - 1) / (times[-1] - times[0])


def exact_logits(folder: Path, prompt: str, chosen: np.ndarray) -> np.ndarray:
    """The logits before each of the chosen tokens, in f64. GPT-2's reach 300, where PyTorch's own
    rounding in f32 can be more than 1e-3."""
    import torch

    ids = torch.tensor([encode(folder, prompt) + chosen[:-1].tolist()])
    with torch.inference_mode():
        return load_model(folder).double()(ids).logits[0, -len(chosen) :].numpy()


def torch_finetune(
    folder: Path, text: Path, steps: int, batch: int, length: int, compiled: bool = False
) -> tuple[list[float], list[float]]:
    """The loss and the seconds of each step, on the batches that gpt2-finetune takes."""
    import torch

    model = load_model(folder)
    ids = torch.tensor(encode(folder, text.read_text(encoding="utf-8-sig")))
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=0.01, fused=True)

    def loss_of(window: Any) -> Any:
        logits = model(window[:-1].view(batch, length), use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), window[1:])

    forward = torch.compile(loss_of) if compiled else loss_of
    count, losses, seconds = batch * length, [], []
    for step in range(steps):
        start = step % ((len(ids) - 1) // count) * count
        began = time.perf_counter()
        loss = forward(ids[start : start + count + 1].clone())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - began)
    return losses, seconds


@dataclass
class Run:
    output: str
    megabytes: float


def run(command: list[Any], **environment: str) -> Run:
    """Runs a command to its end, for what it prints and its peak resident memory."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        words = [str(word) for word in command]
        environment["FRIT_COMPILE"] = "always"  # So that every timed step runs compiled kernels.
        child = subprocess.Popen(words, stdout=log, stderr=log, env=os.environ | environment)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode:
        sys.exit(f"{words[0]} failed:\n{output}")
    return Run(output, usage.ru_maxrss * 1024 / 1e6)


def run_peer(*arguments: Any) -> tuple[Any, float]:
    """Runs this file as the peer. Large thresholds keep page faults out of its times."""
    limit = str(1 << 32)
    command = [sys.executable, __file__, *arguments]
    done = run(command, MALLOC_MMAP_THRESHOLD_=limit, MALLOC_TRIM_THRESHOLD_=limit)
    return json.loads(re.findall("^result (.*)", done.output, re.MULTILINE)[0]), done.megabytes


def steps_printed(output: str) -> tuple[list[float], list[float]]:
    rows = re.findall(r"^step \d+  loss (\S+)  (\S+) s", output, re.MULTILINE)
    return [float(loss) for loss, _ in rows], [float(seconds) for _, seconds in rows]


def compare_generation(args: argparse.Namespace, scratch: Path) -> bool:
    command = [args.build / "gpt2-generate", args.folder, PROMPT, "--tokens", args.tokens]
    run([*command, "--logits", scratch / "frit.npy"])
    ours, theirs = [], []
    for _ in range(args.rounds):
        done = run(command)
        ours.append(float(re.findall(r"(\S+) tokens/s", done.output)[-1]))
        peer = ["generate", args.folder, "--tokens", args.tokens, "--peer", scratch / "torch.npy"]
        rate, megabytes = run_peer(*peer)
        theirs.append(rate)
    got, expected = np.load(scratch / "frit.npy"), np.load(scratch / "torch.npy")
    expected = expected[: len(got)]
    same = int((got.argmax(1) == expected.argmax(1)).sum())
    exact = exact_logits(args.folder, PROMPT, expected.argmax(1))
    error, peer_error = np.abs(got - exact).max(), np.abs(expected - exact).max()
    apart = np.abs(got - expected).max()
    weights = (args.folder / "model.safetensors").stat().st_size / 1e6
    rate, peer_rate = statistics.median(ours), statistics.median(theirs)
    print(f"{same} of {len(got)} greedy tokens are the same; logits differ by at most {apart:.1e}")
    print(f"frit     {rate:6.1f} tokens/s {done.megabytes:6.0f} MB  {error:.1e} from f64")
    print(f"PyTorch  {peer_rate:6.1f} tokens/s {megabytes:6.0f} MB  {peer_error:.1e} from f64")
    print(f"{rate / peer_rate:.2f} of its speed, in {done.megabytes / weights:.2f} of the weights")
    return bool(same == len(got) and error < 1e-3)


def compare_finetuning(args: argparse.Namespace, scratch: Path) -> bool:
    operands = [args.folder, args.text, "--steps", args.steps]
    done = run([args.build / "gpt2-finetune", *operands], FRIT_CACHE_DIR=str(scratch / "empty"))
    results = {"frit": (steps_printed(done.output), done.megabytes)}
    for peer in args.peers:
        cache = scratch / "inductor"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
        results[f"PyTorch {peer}"] = run_peer("finetune", *operands, "--peer", peer)
    ours, worst = np.array(results["frit"][0][0]), 0.0
    for name, ((losses, seconds), megabytes) in results.items():
        worst = max(worst, np.abs(ours / losses - 1).max())
        step = statistics.median(seconds[1:] or seconds)
        print(f"{name:16} first step {seconds[0]:6.1f} s, then {step:.3f} s {megabytes:6.0f} MB")
    print(f"{len(ours)} losses differ by at most {worst:.1e}, relatively")
    return bool(worst < 1e-3)


def be_peer(args: argparse.Namespace) -> None:
    result: Any
    if args.task == "generate":
        logits, result = torch_generate(args.folder, PROMPT, args.tokens)
        np.save(args.peer, logits)
    else:
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        compiled = args.peer == "compile"
        if compiled and not pick_vec_isa():
            sys.exit("torch.compile found no vector instructions, so its time would mislead")
        result = torch_finetune(args.folder, args.text, args.steps, 4, 128, compiled)
    print("\nresult", json.dumps(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = parser.add_subparsers(dest="task", required=True)
    generate, finetune = tasks.add_parser("generate"), tasks.add_parser("finetune")
    for task in (generate, finetune):
        task.add_argument("folder", type=Path, help="the model")
        task.add_argument("--build", type=Path, default=Path("build/release"))
        task.add_argument("--peer", help=argparse.SUPPRESS)
    generate.add_argument("--tokens", type=int, default=50)
    generate.add_argument("--rounds", type=int, default=3)
    finetune.add_argument("text", type=Path)
    finetune.add_argument("--steps", type=int, default=10)
    peers = ["eager", "compile"]
    finetune.add_argument("--peers", nargs="*", choices=peers, default=peers)
    args = parser.parse_args()
    if args.peer:
        return be_peer(args)
    compare = compare_generation if args.task == "generate" else compare_finetuning
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if compare(args, Path(scratch)) else "the results disagree")


if __name__ == "__main__":
    main()
