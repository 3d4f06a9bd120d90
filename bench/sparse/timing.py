"""Timing calls in turns, so that whatever else the machine does falls on all of them alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def seconds_of(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(calls: list[Callable[[], Any]], turns: int = 9, seconds: float = 0.02) -> list[float]:
    """For each call, the median over the turns of its mean time in a turn."""
    counts = [max(2, round(seconds / min(map(seconds_of, [call] * 3)))) for call in calls]
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(turns):
        for call, count, own in zip(calls, counts, times, strict=True):
            call()
            own.append(sum(map(seconds_of, [call] * count)) / count)
    return [statistics.median(own) for own in times]
