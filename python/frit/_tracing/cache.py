"""The traces of one function, and when another is worth making.

Each trace adds to a debt, which the calls that find a trace pay off. A function too deep in debt
runs uncompiled, and is tried again after twice as many calls each time.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from .. import _C, _dims, _errors, _runtime
from .foreign import Unwatched
from .trace import Trace, make_trace
from .walk import Routes

_MOST_TRACES = 256  # The one that has gone unused the longest goes first.
_MOST_DEBT = 256
_LONGEST_WAIT = (
    1.0  # In seconds, for the plain calls of other threads, which may wait for this one.
)
_SIGNATURE_COST, _STATE_COST, _CALL_PAYMENT = 1, 32, 4


class Cache(Unwatched):
    def __init__(self, function: Callable[..., Any], shapes: _dims._DynamicShapes | None) -> None:
        self.function, self.shapes = function, shapes
        self.traces: tuple[Trace, ...] = ()  # The latest to be used comes first.
        self.routes = Routes()
        self.history: deque[str] = deque(maxlen=16)  # Why the latest traces were made.
        self.trace_count = 0
        self.obstacle: str | None = None  # Why the latest call ran uncompiled.
        self.debt, self.wait, self.patience = 0, 0, 1
        # Undoing a trace would undo a plain call that ran meanwhile, so they exclude each other.
        self.lock = threading.Condition()
        self.plain_calls: list[int] = []  # Their threads.
        _caches.add(self)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        traces = self.traces
        registers = _C.check(traces[0].program, args, kwargs) if traces else 0
        if self.shapes:
            self.shapes.axes(args, kwargs)  # It raises for a size out of bounds.
            registers = traces[0].check_sizes(registers) if traces else 0
        if type(registers) is list and traces[0].compiled:
            trace = traces[0]
            if self.debt:
                self.debt = max(0, self.debt - _CALL_PAYMENT)
        else:
            with self.lock:
                trace, registers = self._choose(args, kwargs)
                if not trace:
                    self.plain_calls.append(threading.get_ident())
            if not trace:
                return self._call_plainly(args, kwargs)
        try:
            outputs = trace.launch(registers)
        except _errors.Error as error:
            is_stale = "decided a sparse pattern has changed" in str(error)
            if not is_stale and "they overlap" not in str(error):  # Kernels take them to be apart.
                raise
            with self.lock:
                self.obstacle = "it writes a tensor, and then uses another that overlaps it"
                if is_stale:  # The next call traces it again.
                    self.obstacle = "the indices that it had found a sparse pattern from changed"
                    self.traces = tuple(other for other in self.traces if other is not trace)
                    self.debt = min(self.debt + _STATE_COST, _MOST_DEBT)
                self.plain_calls.append(threading.get_ident())
        else:
            self.obstacle = None
            return trace.finish(registers, outputs)
        return self._call_plainly(args, kwargs)

    def _call_plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return self.function(*args, **kwargs)
        finally:
            with self.lock:
                self.plain_calls.remove(threading.get_ident())
                self.lock.notify_all()

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """A trace and its registers, or None and None for a plain call."""
        cause = "no earlier trace was kept" if self.trace_count else "it was the first call"
        cost, progress = _SIGNATURE_COST, -1
        for trace in self.traces:
            registers = trace.check_sizes(_C.check(trace.program, args, kwargs))
            if type(registers) is list:
                self.traces = (trace, *(other for other in self.traces if other is not trace))
                self.debt = max(0, self.debt - _CALL_PAYMENT)
                return self._use(trace, registers)
            if registers > progress:  # The trace that fits best says what has changed.
                cause, progress = f"{trace.labels[registers]} changed", registers
            cost = _STATE_COST if registers >= trace.signature_end else cost
        if self.wait and self.debt >= _MOST_DEBT:
            self.wait -= 1
            self.obstacle = self.obstacle or f"it would be traced too often: {cause}"
            return None, None
        if not self.plain_calls:
            return self._add(args, kwargs, cause, cost)
        is_recursive = threading.get_ident() in self.plain_calls
        if not is_recursive and self.lock.wait_for(lambda: not self.plain_calls, _LONGEST_WAIT):
            return self._choose(args, kwargs)
        self.obstacle = "another call was running uncompiled"
        return None, None

    def _add(self, args: Any, kwargs: Any, cause: str, cost: int) -> tuple[Any, Any]:
        start = time.monotonic_ns()
        trace = make_trace(self.function, args, kwargs, self.routes, self.shapes)
        name = getattr(self.function, "__qualname__", type(self.function).__name__)
        _runtime._note_trace(f"{name}: {cause}", self.trace_count > 0, time.monotonic_ns() - start)
        self.trace_count += 1
        self.history.append(f"trace {self.trace_count}: {cause}")
        is_behind = self.debt >= _MOST_DEBT
        self.wait = self.patience = 2 * self.patience if is_behind else 1
        self.debt = min(self.debt + (_STATE_COST if trace.obstacle else cost), _MOST_DEBT)
        if not trace.obstacle or trace.obstacle.lasting:
            self.traces = (trace, *self.traces[: _MOST_TRACES - 1])
        return self._use(trace, _C.check(trace.program, args, kwargs))

    def _use(self, trace: Trace, registers: Any) -> tuple[Any, Any]:
        if trace.obstacle:
            self.obstacle = trace.obstacle.reason
        elif type(registers) is not list:
            self.obstacle = f"{trace.labels[registers]} changed while it was traced"
        else:
            return trace, registers
        return None, None


_caches: weakref.WeakSet[Cache] = weakref.WeakSet()


def _forget_other_threads() -> None:
    """A forked child must not wait for a trace or a call that only its parent will finish."""
    for cache in _caches:
        cache.lock = threading.Condition()
        cache.plain_calls = [own for own in cache.plain_calls if own == threading.get_ident()]


os.register_at_fork(after_in_child=_forget_other_threads)
