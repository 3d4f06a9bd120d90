// Discrete Fourier transforms of any length in n log n steps, with the names and meanings of
// torch.fft. They compute in f64 for f64 and c128, and otherwise in f32.
#ifndef FRIT_FFT_H
#define FRIT_FFT_H

#include <frit/shape.h>
#include <frit/tensor.h>

/// Which direction is divided by the length.
typedef enum frit_fft_norm {
    FRIT_FFT_BACKWARD = 0, ///< The inverse.
    FRIT_FFT_FORWARD = 1,
    FRIT_FFT_ORTHO = 2, ///< Both, by its square root.
} frit_fft_norm;

/// The transform along `dim`, which is first cut or padded with zeros to `n`, unless that is -1.
FRIT_API frit_tensor frit_fft(frit_tensor x, int64_t n, int dim, frit_fft_norm norm);
/// Its inverse.
FRIT_API frit_tensor frit_ifft(frit_tensor x, int64_t n, int dim, frit_fft_norm norm);
/// The first `n / 2 + 1` frequencies of a real signal. The others are their conjugates.
FRIT_API frit_tensor frit_rfft(frit_tensor x, int64_t n, int dim, frit_fft_norm norm);
/// Its inverse: `n` real samples, or for -1, twice as many as the frequencies after the first.
FRIT_API frit_tensor frit_irfft(frit_tensor x, int64_t n, int dim, frit_fft_norm norm);
/// The real spectrum of a Hermitian signal, from its first half. `n` is as for frit_irfft().
FRIT_API frit_tensor frit_hfft(frit_tensor x, int64_t n, int dim, frit_fft_norm norm);
/// Its inverse.
FRIT_API frit_tensor frit_ihfft(frit_tensor x, int64_t n, int dim, frit_fft_norm norm);

/// The transform along each of `dims`, with a length from `sizes` for each. Either list may be
/// empty: `dims` is then the last dimensions, or all. The real forms halve the last of `dims`.
FRIT_API frit_tensor frit_fftn(frit_tensor x, frit_dims sizes, frit_dims dims, frit_fft_norm norm);
/// frit_ifft() along several dimensions.
FRIT_API frit_tensor frit_ifftn(frit_tensor x, frit_dims sizes, frit_dims dims, frit_fft_norm norm);
/// frit_rfft() along several dimensions.
FRIT_API frit_tensor frit_rfftn(frit_tensor x, frit_dims sizes, frit_dims dims, frit_fft_norm norm);
/// frit_irfft() along several dimensions.
FRIT_API frit_tensor frit_irfftn(frit_tensor x, frit_dims sizes, frit_dims dims,
                                 frit_fft_norm norm);
/// frit_hfft() along several dimensions.
FRIT_API frit_tensor frit_hfftn(frit_tensor x, frit_dims sizes, frit_dims dims, frit_fft_norm norm);
/// frit_ihfft() along several dimensions.
FRIT_API frit_tensor frit_ihfftn(frit_tensor x, frit_dims sizes, frit_dims dims,
                                 frit_fft_norm norm);

/// frit_fftn() along the last two dimensions. `sizes` may be empty.
FRIT_API frit_tensor frit_fft2(frit_tensor x, frit_dims sizes, frit_fft_norm norm);
/// frit_ifftn() along the last two dimensions.
FRIT_API frit_tensor frit_ifft2(frit_tensor x, frit_dims sizes, frit_fft_norm norm);
/// frit_rfftn() along the last two dimensions.
FRIT_API frit_tensor frit_rfft2(frit_tensor x, frit_dims sizes, frit_fft_norm norm);
/// frit_irfftn() along the last two dimensions.
FRIT_API frit_tensor frit_irfft2(frit_tensor x, frit_dims sizes, frit_fft_norm norm);
/// frit_hfftn() along the last two dimensions.
FRIT_API frit_tensor frit_hfft2(frit_tensor x, frit_dims sizes, frit_fft_norm norm);
/// frit_ihfftn() along the last two dimensions.
FRIT_API frit_tensor frit_ihfft2(frit_tensor x, frit_dims sizes, frit_fft_norm norm);

/// Rolls frequency 0 to the middle of each of `dims`, or of every dimension.
FRIT_API frit_tensor frit_fftshift(frit_tensor x, frit_dims dims);
/// Rolls it back.
FRIT_API frit_tensor frit_ifftshift(frit_tensor x, frit_dims dims);
/// The frequency of each element of frit_fft(), for `n` samples that are `spacing` apart.
FRIT_API frit_tensor frit_fftfreq(int64_t n, double spacing, frit_dtype dtype);
/// The same for frit_rfft().
FRIT_API frit_tensor frit_rfftfreq(int64_t n, double spacing, frit_dtype dtype);

/// Which frequencies a spectrogram has.
typedef enum frit_stft_sides {
    FRIT_SIDES_DEFAULT = 0, ///< One side for a real signal, and both for a complex one.
    FRIT_ONE_SIDED = 1,     ///< The first `n_fft / 2 + 1`.
    FRIT_TWO_SIDED = 2,
} frit_stft_sides;

/// Options of frit_stft() and frit_istft(). Zeros and NULL give PyTorch's defaults.
typedef struct frit_stft_options {
    int64_t hop_length; ///< Between frames; 0 is `n_fft / 4`.
    int64_t win_length; ///< 0 is `n_fft`. A shorter window is padded on both sides.
    frit_tensor window; ///< A vector of `win_length`; undefined is ones.
    bool uncentered;    ///< Frames start at multiples of the hop, and the signal is not padded.
    bool has_pad_mode;  ///< If not, the signal is reflected at its ends.
    frit_pad_mode pad_mode;
    bool normalized; ///< Divides by the square root of `n_fft`.
    frit_stft_sides sides;
    int64_t length;      ///< Of the result of frit_istft(); 0 is what the frames cover.
    bool return_complex; ///< Whether that result is complex.
} frit_stft_options;

/// The short-time transform of [samples] or [batch, samples]: complex [batch, frequencies, frames].
FRIT_API frit_tensor frit_stft(frit_tensor x, int64_t n_fft, const frit_stft_options *options);
/// Its inverse. If the windows leave a sample uncovered, computing the result fails with
/// FRIT_ERROR_INDEX.
FRIT_API frit_tensor frit_istft(frit_tensor x, int64_t n_fft, const frit_stft_options *options);

/// A Hann window. A `periodic` window is the symmetric one that is 1 longer, without its end.
FRIT_API frit_tensor frit_hann_window(int64_t length, bool periodic, frit_dtype dtype);
/// `alpha - beta cos(2 pi i / length)`. Hamming's own are 0.54 and 0.46.
FRIT_API frit_tensor frit_hamming_window(int64_t length, bool periodic, double alpha, double beta,
                                         frit_dtype dtype);
/// A Blackman window.
FRIT_API frit_tensor frit_blackman_window(int64_t length, bool periodic, frit_dtype dtype);
/// A triangular window.
FRIT_API frit_tensor frit_bartlett_window(int64_t length, bool periodic, frit_dtype dtype);
/// A Kaiser window, which narrows as `beta` grows.
FRIT_API frit_tensor frit_kaiser_window(int64_t length, bool periodic, double beta,
                                        frit_dtype dtype);

#endif
