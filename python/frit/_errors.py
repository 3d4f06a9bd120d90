"""An exception for each kind of failure, which is also the built-in one where there is one."""

import collections as _collections
import functools as _functools
import typing as _typing


class Error(RuntimeError):
    """Any failure that frit reports."""


class OutOfRangeError(Error, IndexError):
    """An index or axis is out of range."""


class DivisionError(Error, ZeroDivisionError):
    """An integer was divided by zero."""


class LinAlgError(Error):
    """A matrix is singular, or not positive definite."""


class SizeError(Error, ValueError):
    """A size is outside the bounds of its Dim, or is dynamic where a plain number is needed."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class CompilerError(Error):
    """The kernel compiler is missing, failed or timed out."""


class DeviceError(Error):
    """A device is unknown, unavailable or failed."""


class FileError(OSError, Error):
    """A file cannot be read or written, or is malformed.

    Where the system gave the cause, it has an `errno`, and is also `FileNotFoundError` or its kin.
    """

    def __new__(cls, *args: _typing.Any) -> "FileError":
        builtin: type = type(OSError(*args))
        return OSError.__new__(cls if builtin is OSError else _file_error_that_is(builtin), *args)

    def __reduce__(self) -> tuple[_typing.Any, ...]:
        return FileError, *super().__reduce__()[1:]


@_functools.cache
def _file_error_that_is(builtin: type) -> type[FileError]:
    return type(builtin.__name__, (FileError, builtin), {})


_BY_STATUS = _collections.defaultdict[int, type[Error]](lambda: Error)
_BY_STATUS.update({3: OutOfRangeError, 4: DivisionError, 5: OutOfMemoryError})
_BY_STATUS.update({7: CompilerError, 8: DeviceError, 9: FileError, 12: LinAlgError})
