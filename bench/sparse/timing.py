"""Timing calls in turns, so that whatever else the machine does falls on all of them alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any

Clock = Callable[[], float]


def seconds_of(call: Callable[[], Any], count: int = 1, clock: Clock = time.perf_counter) -> float:
    start = clock()
    for _ in range(count):
        call()
    return (clock() - start) / count


def race(
    calls: list[Callable[[], Any]], turns: int = 9, clock: Clock = time.perf_counter
) -> list[float]:
    """For each call, the median over the turns of its mean time in a turn of about 20 ms."""
    counts = [max(2, round(0.02 / min(map(seconds_of, [call] * 3)))) for call in calls]
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(turns):
        for call, count, own in zip(calls, counts, times, strict=True):
            call()
            own.append(seconds_of(call, count, clock))
    return [statistics.median(own) for own in times]
