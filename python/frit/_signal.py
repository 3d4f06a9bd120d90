"""The short-time Fourier transform, and its windows."""

from __future__ import annotations

import typing as _typing

from . import _C, _arguments, _create, _errors

if _typing.TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._create import _Keywords
    from ._tensor import Tensor

_SIDES = {None: 0, True: 1, False: 2}


def _count(name: str, given: int | None) -> int:
    """C has 0 for the default."""
    if given is not None and given < 1:
        raise _errors.Error(f"{name} must be positive, but is {given}")
    return 0 if given is None else given


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """The result is complex, unless `return_complex` is False."""
    frames = _count("hop_length", hop_length), _count("win_length", win_length), window, not center
    mode = _arguments.choose("pad_mode", pad_mode, _arguments.PAD_MODES)
    spectra = _C.stft(input, n_fft, *frames, mode, normalized, _SIDES[onesided], 0, True)
    return _C.view_as_real(spectra) if return_complex is False else spectra


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    frames = _count("hop_length", hop_length), _count("win_length", win_length), window, not center
    result = _count("length", length), return_complex
    return _C.istft(input, n_fft, *frames, 0, normalized, _SIDES[onesided], *result)


def hann_window(window_length: int, periodic: bool = True, **keywords: Unpack[_Keywords]) -> Tensor:
    return _create._create(_C.hann_window, (window_length, periodic), **keywords)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **keywords: Unpack[_Keywords],
) -> Tensor:
    return _create._create(_C.hamming_window, (window_length, periodic, alpha, beta), **keywords)


def blackman_window(
    window_length: int, periodic: bool = True, **keywords: Unpack[_Keywords]
) -> Tensor:
    return _create._create(_C.blackman_window, (window_length, periodic), **keywords)


def bartlett_window(
    window_length: int, periodic: bool = True, **keywords: Unpack[_Keywords]
) -> Tensor:
    return _create._create(_C.bartlett_window, (window_length, periodic), **keywords)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **keywords: Unpack[_Keywords]
) -> Tensor:
    return _create._create(_C.kaiser_window, (window_length, periodic, beta), **keywords)
