"""Watches a function run, through the thread's profile hook, and feeds the walk of its state."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from .. import _C, _methods, _shape, _tensor
from . import bytecode, foreign
from .foreign import Origin, Uncompilable
from .state import State


def _invoke(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


class Watch:
    def __init__(self, reached: State) -> None:
        self.reached = reached
        self.started: dict[int, CodeType] = {}  # By address, as is the next.
        self.nested: set[int] = set()  # Code of which the function may make closures of its own.
        self.named: set[tuple[int, int]] = set()  # Code and globals whose names have been added.
        self.uses_offsets = False
        self.has_failed = False
        self.operation = ""  # The name of the function of `_C` that was called last.
        self.stopped: BaseException | None = None

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer: Any = sys.getprofile()
        sys.setprofile(self._event)
        try:
            # A debugger's prompt runs inside a hook, where there would be no events.
            result = sys.call_tracing(_invoke, (function, args, kwargs))
        finally:
            is_intact = sys.getprofile() == self._event
            sys.setprofile(None)
            if hasattr(outer, "enable"):  # cProfile installs itself from C.
                outer.enable()
            else:
                sys.setprofile(outer)
            if self.stopped:  # Even if the function has caught it.
                raise self.stopped
        if not is_intact:
            raise Uncompilable("it could not be watched to its end")
        if self.has_failed:
            raise Uncompilable("it recovers from an error, which only tracing may have caused")
        return result

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For adding to the state from outside the hook."""
        hook = sys.getprofile()
        sys.setprofile(None)
        try:
            yield
        except Uncompilable as obstacle:
            raise self.stop(obstacle) from None
        finally:
            sys.setprofile(hook)

    def stop(self, error: BaseException) -> BaseException:
        self.stopped = self.stopped or error
        return error

    def _event(self, frame: FrameType, event: str, native: Any) -> None:
        try:
            if event == "call":
                self._start(frame)
            elif event == "c_call":
                foreign.require_harmless(native)
                if native.__module__ == _C.__name__:
                    self.operation = native.__name__
                if native in (_C.from_dlpack, _C.from_dlpack_legacy) and self.reached.arrays:
                    raise Uncompilable("it shares the memory of an array")
            elif event == "c_exception" and native.__module__ == _C.__name__:
                self.has_failed |= frame.f_globals is not vars(_methods)  # Operators try and see.
        except BaseException as error:
            raise self.stop(error) from None

    def _start(self, frame: FrameType) -> None:
        code, reached = frame.f_code, self.reached
        origin = foreign.origin_of(code.co_filename)
        if origin is Origin.USER and id(code) not in self.started and _is_generated(frame):
            return
        if code is _shape.as_strided.__code__:
            self.uses_offsets |= frame.f_locals["storage_offset"] is not None
        self.uses_offsets |= code is _tensor.Tensor.storage_offset.__code__
        is_first = id(code) not in self.started
        if is_first:
            self._require_traceable(code, origin)
            self.started[id(code)] = code
            self.nested.update(id(each) for each in code.co_consts if isinstance(each, CodeType))
        key = id(code), id(frame.f_globals)
        if key not in self.named:
            is_reached = id(code) in reached.functions
            if origin is Origin.USER or (
                origin is Origin.STANDARD and (is_reached or _serves_the_user(frame))
            ):
                self.named.add(key)
                reached.add_names(bytecode.usage_of(code), frame)
            elif origin is Origin.TRUSTED and self._is_method_of_the_user(frame):
                self.named.add(key)
                reached.add_names(bytecode.usage_of(code), None)
        if is_first:
            reached.add_code(code)

    def _require_traceable(self, code: CodeType, origin: Origin) -> None:
        if code.co_name == "_find_and_load" and origin is Origin.STANDARD:
            raise Uncompilable("it imports a module", lasting=False)
        if code in (_tensor.Tensor.__repr__.__code__, _tensor.Tensor.__format__.__code__):
            raise Uncompilable("it shows the value of a tensor")
        is_known = id(code) in self.nested or id(code) in self.reached.functions
        if origin is Origin.USER and not is_known:
            reason = f"it calls {code.co_name} by a way that cannot be checked"
            raise Uncompilable(reason, lasting=False)

    def _is_method_of_the_user(self, frame: FrameType) -> bool:
        """Whether frit's code runs on a class or object that is a part of the user's state."""
        first = frame.f_code.co_varnames[:1]
        if first not in (("self",), ("cls",)) or frame.f_globals is vars(_tensor):
            return False
        owner = frame.f_locals.get(first[0])
        return id(owner) in self.reached.nodes and not isinstance(owner, _C.TensorBase)


def _is_generated(frame: FrameType) -> bool:
    """Whether it runs a method of a named tuple or of frit's dataclasses, which has no file."""
    module = str(frame.f_globals.get("__name__"))
    return frame.f_code.co_filename == "<string>" and module.startswith(("namedtuple_", "frit."))


def _serves_the_user(frame: FrameType) -> bool:
    caller = frame.f_back
    while caller and foreign.origin_of(caller.f_code.co_filename) is Origin.STANDARD:
        caller = caller.f_back
    return not caller or foreign.origin_of(caller.f_code.co_filename) is Origin.USER
