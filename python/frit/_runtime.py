"""Running what was recorded, watching it run, and the settings of the process."""

from __future__ import annotations

import contextlib as _contextlib
import itertools as _itertools
import typing as _typing

from . import _C, _arguments, _tree

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, Literal

    from ._hints import Path
    from ._tensor import Tensor

    _Format = Literal["text", "source", "dot"]


def realize(*tensors: Any) -> None:
    """Computes tensors, or lists and dicts of them, together, so that they share their work."""
    _C.realize_all(_tree.flatten(tensors)[0])


def _format_code(format: _Format) -> int:
    return _arguments.choose("format", format, {"text": 0, "source": 1, "dot": 2})


def explain(tensor: Tensor | Callable[..., Any], format: _Format = "text") -> str:
    """The kernels that realizing `tensor` would run, what each fuses and why it ends there.

    For a compiled function: why it was traced, and the kernels of its latest call or why that ran
    uncompiled.
    """
    if callable(tensor):
        from ._compile import _explain_compiled

        return _explain_compiled(tensor, format)
    return _C.explain(tensor, _format_code(format))


_tracing_counters = {"traces": 0, "retraces": 0, "trace_ns": 0}


def _note_trace(why: str, is_repeat: bool, nanoseconds: int) -> None:
    for name, amount in zip(_tracing_counters, (1, is_repeat, nanoseconds), strict=True):
        _tracing_counters[name] += amount
    line = "".join(c if c.isprintable() else "?" for c in why)
    _C.profile_note(f"(tracing) {line}", nanoseconds)


def stats() -> dict[str, int]:
    """The counters since `reset_stats`: "kernels", "compiles", "plan_ns", "retraces" and others.

    Names that end in "_ns" are times in nanoseconds. `profile` says why each thing was done.
    """
    names = _itertools.takewhile(bool, map(_C.counter_name, _itertools.count()))
    return {name: _C.counter_value(at) for at, name in enumerate(names)} | _tracing_counters


def reset_stats() -> None:
    """Sets the peak to the bytes now live, and every other counter to zero."""
    _C.reset_counters()
    _tracing_counters.update(dict.fromkeys(_tracing_counters, 0))


class Profile:
    """The latest profile."""

    def table(self) -> str:
        """Calls, time, bytes and flops of each kernel, slowest first."""
        return _C.profile_table()

    def export_chrome_trace(self, path: Path) -> None:
        """Saves a trace that Perfetto opens."""
        _C.profile_save(path)


@_contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Times the kernels, traces, plans and compiler runs of every thread while the block runs."""
    _C.profile_start()
    try:
        yield Profile()
    finally:
        _C.profile_stop()


# These are the functions of frit/settings.h and frit/realize.h.
empty_cache: Callable[[], None] = _C.empty_cache
set_eager: Callable[[bool], None] = _C.set_eager
is_eager: Callable[[], bool] = _C.is_eager
set_compiler: Callable[[Path | None], None] = _C.set_compiler
get_compiler: Callable[[], str] = _C.get_compiler
set_compile_policy: Callable[[str | None], None] = _C.set_compile_policy
get_compile_policy: Callable[[], str] = _C.get_compile_policy
set_compile_timeout: Callable[[int], None] = _C.set_compile_timeout
get_compile_timeout: Callable[[], int] = _C.get_compile_timeout
set_cache_dir: Callable[[Path | None], None] = _C.set_cache_dir
get_cache_dir: Callable[[], str] = _C.get_cache_dir
set_cache_limit: Callable[[int], None] = _C.set_cache_limit
get_cache_limit: Callable[[], int] = _C.get_cache_limit
set_kernel_limit: Callable[[int], None] = _C.set_kernel_limit
get_kernel_limit: Callable[[], int] = _C.get_kernel_limit
set_packing_limit: Callable[[int], None] = _C.set_packing_limit
get_packing_limit: Callable[[], int] = _C.get_packing_limit
set_num_threads: Callable[[int], None] = _C.set_num_threads
get_num_threads: Callable[[], int] = _C.get_num_threads
set_cpu_target: Callable[[str | None], None] = _C.set_cpu_target
get_cpu_target: Callable[[], str] = _C.get_cpu_target
set_debug: Callable[[int], None] = _C.set_debug
get_debug: Callable[[], int] = _C.get_debug
