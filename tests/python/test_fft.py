"""Fourier transforms give what NumPy and PyTorch give, at any length and under any transform."""

import re

import frit
import numpy as np
import pytest
import torch


def noise(*shape, dtype=np.complex128):
    parts = np.random.default_rng(sum(shape)).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def error(actual, expected):
    actual = actual.detach().cpu().numpy()
    assert actual.shape == expected.shape
    return np.abs(actual - np.asarray(expected)).max() / np.abs(np.asarray(expected)).max()


LENGTHS = [*range(1, 40), 64, 97, 127, 131, 254, 262, 400, 1000, 1024, 1155, 2003]


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_every_length_is_right_to_rounding(name, reference):
    for n in LENGTHS:
        x = noise(2, n, dtype=np.float64 if name in ("rfft", "ihfft") else np.complex128)
        assert (
            error(getattr(frit.fft, name)(frit.tensor(x), n), getattr(np.fft, name)(x, n)) < 1e-14
        )


def test_a_large_prime_is_accurate_in_f32(interpreted):
    x = noise(10007, dtype=np.complex64)
    assert error(frit.fft.fft(frit.tensor(x)), np.fft.fft(x.astype(np.complex128))) < 2e-6


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [144, 400, 1024])
def test_large_batches_and_their_gradients_are_right(name, n, interpreted):
    """They are large enough for the CPU to take its products as butterflies."""
    x = noise(2**15 // n + 1, n - 40, dtype=np.float64 if name == "rfft" else np.complex128)
    found = []
    for t in frit, torch:
        y, pull_back = t.func.vjp(lambda x, t=t: getattr(t.fft, name)(x, n), t.tensor(x))
        found.append((y, *pull_back(y * y)))
    for ours, theirs in zip(*found, strict=True):
        assert error(ours, theirs) < 1e-14


def test_a_batch_of_real_transforms_is_one_kernel_of_few_operations():
    plan = frit.explain(frit.fft.rfft(frit.tensor(np.zeros((64, 1024), np.float32))))
    assert plan.startswith("1 kernel")
    assert int(re.search(r"does (\d+) operations", plan)[1]) < 64 * 4 * 1024 * 10


def test_the_ends_of_a_real_spectrum_are_real(reference):
    spectrum = frit.fft.rfft(frit.tensor(noise(3, 1024, dtype=np.float32)))
    assert not spectrum.imag[:, [0, -1]].any()
    spectrum.imag[:, [0, -1]] = float("nan")
    assert frit.fft.irfft(spectrum).isfinite().all()


def test_the_largest_rank_is_transformed(reference):
    x = noise(*[1] * 8, 2, 3, 40)
    assert error(frit.fft.fft2(frit.tensor(x)), np.fft.fft2(x)) < 1e-14


def test_vmap_and_second_derivatives_pass_through(reference):
    def energy(t):
        return lambda x: (t.fft.rfft(x).abs() ** 3).sum()

    x = noise(3, 36, dtype=np.float64)
    ours, theirs = (t.vmap(t.func.hessian(energy(t)))(t.tensor(x)) for t in (frit, torch))
    assert error(ours, theirs) < 1e-12


def log_mel(t, filters):
    window = t.hann_window(400)

    def front_end(audio):
        power = t.stft(audio, 400, 160, window=window, return_complex=True)[..., :-1].abs() ** 2
        decibels = (filters @ power).clamp(min=1e-10).log10()
        return (t.maximum(decibels, decibels.max() - 8) + 4) / 4

    return front_end


FILTERS = np.abs(noise(8, 201, dtype=np.float32))


def test_a_front_end_takes_any_length_once_compiled(interpreted):
    samples = frit.Dim("samples", min=800, max=4000)
    compiled = frit.compile(log_mel(frit, frit.tensor(FILTERS)), dynamic_shapes=[{1: samples}])
    for length in 1600, 2345:
        audio = noise(2, length, dtype=np.float32)
        expected = log_mel(torch, torch.tensor(FILTERS))(torch.tensor(audio))
        assert error(compiled(frit.tensor(audio)), expected) < 1e-5


def test_istft_undoes_stft(interpreted):
    x, window = frit.tensor(noise(2, 1000, dtype=np.float32)), frit.hann_window(128)
    spectra = frit.stft(x, 128, window=window)
    assert error(frit.istft(spectra, 128, window=window, length=1000), x.numpy()) < 1e-5


def test_istft_fails_where_no_window_covers_a_sample(reference):
    spectra = frit.ones(9, 4, dtype=frit.complex64)
    with pytest.raises(frit.Error, match="frit_istft: the windows leave a sample uncovered"):
        frit.istft(spectra, 16, 16, window=frit.hann_window(16)).tolist()
