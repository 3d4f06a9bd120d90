"""Races the Llama example against llama.cpp on the same GGUF files, with equal threads.

For each file it reports generation, a prompt of 512 tokens, and peak memory. With --text it also
compares perplexities. make_models.py makes the files.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import frit

PROMPT_TOKENS, NEW_TOKENS = 512, 128
COUNTING = "one two three four five six seven eight "  # A token a word, and it never ends.


def output_of(command: list[object], lines: str = "") -> tuple[str, int]:
    """What a program prints on both streams, and its peak memory in bytes."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
        given.write(lines)
        given.seek(0)
        timed = ["/usr/bin/time", "--format", "\npeak %M", *map(str, command)]
        subprocess.run(timed, stdin=given, stdout=printed, stderr=printed, check=True)
        printed.seek(0)
        text, _, kilobytes = printed.read().rpartition("\npeak ")
    return text, 1024 * int(kilobytes)


def our_rates(build: Path, file: Path) -> dict[str, float]:
    """The first prompt warms up, as llama-bench's does."""
    command = [build / "llama-generate", file, "-", "--chat", 0, "--context", 640, "--tokens"]
    long = (COUNTING * (PROMPT_TOKENS // 8)).strip()
    reading, _ = output_of([*command, 1], f"{COUNTING}\n{long}\n{long}\n")
    count, seconds = re.findall(r"(\d+) tokens read; first token after (\S+) s", reading)[-1]
    writing, peak = output_of([*command, NEW_TOKENS], f"{COUNTING * 2}\n" * 2)
    rate = re.findall(r"(\S+) tokens/s", writing)[-1]
    return {"prompt": int(count) / float(seconds), "generation": float(rate), "peak": peak}


def their_rates(programs: Path, file: Path, threads: int) -> dict[str, float]:
    sizes = ["-p", PROMPT_TOKENS, "-n", NEW_TOKENS, "-r", 1, "-t", threads, "-o", "jsonl"]
    text, peak = output_of([programs / "llama-bench", "-m", file, *sizes])
    prompt, generation = (json.loads(x)["avg_ts"] for x in re.findall(r"(?m)^\{.*", text))
    return {"prompt": prompt, "generation": generation, "peak": peak}


def perplexities(options: argparse.Namespace, file: Path) -> str:
    pieces = options.pieces
    ours, _ = output_of([options.build / "llama-score", file, options.text, "--pieces", pieces])
    sizes = ["-c", 512, "--chunks", pieces, "-t", options.threads]
    program = options.llama_cpp / "llama-perplexity"
    theirs, _ = output_of([program, "-m", file, "-f", options.text, *sizes])
    return f"{ours.split()[1]} against {re.findall(r'PPL = ([0-9.]+)', theirs)[-1]}"


def bandwidth() -> float:
    """Bytes a second, in a sum of an array that is far larger than the caches."""
    frit.set_compile_policy("always")
    array, times = frit.rand(1 << 27), []
    frit.realize(array)
    for _ in range(8):
        start = time.perf_counter()
        array.sum().item()
        times.append(time.perf_counter() - start)
    return 4 * array.numel() / statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path)
    add("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    add("--build", type=Path, default=Path("build/release"), help="the folder of frit's")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--turns", type=int, default=3)
    add("--text", type=Path, help="a text to compare perplexities on")
    add("--pieces", type=int, default=8, help="of 512 tokens each, from that text")
    options = parser.parse_args()
    os.environ["FRIT_NUM_THREADS"] = str(options.threads)
    memory_rate = bandwidth()
    print(f"Memory is read at {memory_rate / 1e9:.1f} GB/s. frit against llama.cpp:")
    for file in options.files:
        turns = [
            (our_rates(options.build, file), their_rates(options.llama_cpp, file, options.threads))
            for _ in range(options.turns)
        ]
        ours, theirs = (
            {key: statistics.median(each[key] for each in side) for key in side[0]}
            for side in zip(*turns, strict=True)
        )
        size = file.stat().st_size
        print(file.name)
        for key in "generation", "prompt":
            ratio = ours[key] / theirs[key]
            print(f"  {key}: {ours[key]:.1f} against {theirs[key]:.1f} tokens/s, {ratio:.2f} times")
        print(
            f"  generation reads the file at {ours['generation'] * size / memory_rate:.0%} of that"
        )
        print(f"  peak memory: {ours['peak'] / size:.2f} times the file", flush=True)
        if options.text:
            print(f"  perplexity: {perplexities(options, file)}", flush=True)


if __name__ == "__main__":
    main()
