"""The results of a race as Markdown tables and an SVG chart."""

import argparse
import json
import math
import platform
import statistics
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

Row = dict[str, Any]


def processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def results_of(options: argparse.Namespace, versions: dict[str, str], rows: list[Row]) -> Row:
    return {
        "machine": processor(),
        "threads": options.threads,
        "empty_caches": options.caches is None,
        "versions": versions,
        "workloads": rows,
    }


def figure(value: float | None) -> str:
    return "failed" if value is None else f"{float(f'{value:.3g}'):g}"


def milliseconds(entry: Row) -> str:
    """A contender that takes no part in a workload has an empty entry."""
    return figure(entry["median"] * 1e3 if "median" in entry else None) if entry else "-"


def progress(row: Row) -> str:
    cells = (
        f"{name} {entry.get('failure') or milliseconds(entry) + ' ms'}"
        for name, entry in row["entries"].items()
        if entry
    )
    return f"{row['name']:20} " + ", ".join(cells)


def speedup(row: Row) -> float | None:
    """How many times as fast as the best of the others the first contender is."""
    first, *others = row["entries"].values()
    times = [entry["median"] for entry in others if "median" in entry]
    return min(times) / first["median"] if times and "median" in first else None


def geometric_mean(values: list[Any]) -> float | None:
    return None if None in values else statistics.geometric_mean(values)


def groups(results: Row) -> list[tuple[str, list[Row]]]:
    return [
        (name, list(rows)) for name, rows in groupby(results["workloads"], lambda r: r["group"])
    ]


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "".join("| " + " | ".join(line) + " |\n" for line in [header, rule, *lines])


def time_table(results: Row) -> str:
    names = list(results["versions"])
    lines = []
    for group, rows in groups(results):
        for row in rows:
            times = map(milliseconds, row["entries"].values())
            lines.append([row["name"], *times, figure(speedup(row))])
        mean = figure(geometric_mean([speedup(row) for row in rows]))
        lines.append([f"**{group}, geometric mean**", *[""] * len(names), f"**{mean}**"])
    columns = len(names) + (2 if len(names) > 1 else 1)
    header = ["Median, ms", *names, f"Best other / {names[0]}"]
    return table(header[:columns], [line[:columns] for line in lines])


def measure_table(results: Row, key: str, title: str) -> str:
    """Nothing if the race did not take that measure."""
    names, rows = list(results["versions"]), results["workloads"]
    entries = [list(row["entries"].values()) for row in rows]
    if not any(key in each for line in entries for each in line):
        return ""
    lines = [
        [row["name"], *(figure(each.get(key)) if each else "-" for each in line)]
        for row, line in zip(rows, entries, strict=True)
    ]
    shared = [[each.get(key) for each in line] for line in entries if all(line)]
    means = [figure(geometric_mean(list(column))) for column in zip(*shared, strict=True)]
    lines += [["geometric mean of what all run", *means]] if means else []
    return table([title, *names], lines)


def markdown(results: Row) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    setting = f"{results['machine']}, {results['threads']} threads; {versions}.\n"
    caches = "empty" if results["empty_caches"] else "kept"
    measures = {
        "first_call": f"First call, s ({caches} caches)",
        "warm_call": "First call of the next process, s",
        "megabytes": "Peak memory of the process, MB",
    }
    tables = [measure_table(results, key, title) for key, title in measures.items()]
    return "\n".join([setting, time_table(results), *filter(None, tables)])


def chart(results: Row) -> str:
    """A bar for each workload's speedup on a logarithmic axis, growing away from 1."""
    ratios = [ratio for ratio in map(speedup, results["workloads"]) if ratio]
    low = math.floor(math.log2(min([0.5, *ratios])))
    high = math.ceil(math.log2(max([2, *ratios])))
    width, left, right, top, pitch = 720, 190, 670, 64, 19
    bottom = top + pitch * (len(results["workloads"]) + len(groups(results)))

    def x_of(ratio: float) -> float:
        return round(left + (right - left) * (math.log2(ratio) - low) / (high - low), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'

    first, *others = results["versions"]
    title = f"Speed of {first} over the fastest of {', '.join(others)}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 22, title, 'font-size="15" font-weight="bold"'),
        text(12, 39, f"{results['machine']}, {results['threads']} threads", 'fill="#666"'),
    ]
    for power in range(low, high + 1):
        x, colour = x_of(2**power), "#ddd" if power else "#222"
        parts.append(f'<path d="M{x} {top}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, top - 5, f"{2**power:g}x", 'text-anchor="middle" fill="#666"'))
    y = top
    for group, rows in groups(results):
        y += pitch
        parts.append(text(12, y - 5, group, 'font-weight="bold"'))
        for row in rows:
            y += pitch
            ratio = speedup(row)
            start, end = sorted([x_of(1), x_of(ratio or 1)])
            colour = "#2a78b8" if ratio and ratio >= 1 else "#d9772b"
            parts.append(text(24, y - 5, row["name"]))
            parts.append(f'<path d="M{start} {y - 9}H{end}" stroke="{colour}" stroke-width="13"/>')
            parts.append(text(end + 5, y - 5, figure(ratio)))
    return "\n".join([*parts, "</svg>\n"])


def write(results: Row, stem: Path) -> bool:
    """Prints the tables and writes three files. Returns whether any contender failed."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".json").write_text(json.dumps(results, indent=1) + "\n")
    stem.with_suffix(".md").write_text(markdown(results))
    stem.with_suffix(".svg").write_text(chart(results))
    print(markdown(results))
    print(f"Wrote {stem}.json, .md and .svg")
    entries = [entry for row in results["workloads"] for entry in row["entries"].values()]
    return any("failure" in entry for entry in entries)
