// Fourier transforms. ONNX has the parts of a signal along a last axis: one if it is real, or two.
#include "import/onnx/operators/operators.h"

static frit_tensor in_signal(const onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    int64_t parts = shape.count < 2 ? 0 : shape.at[shape.count - 1];
    EXPECT(s, parts == 1 || parts == 2, "the signal needs a last axis of 1 or 2 parts");
    frit_tensor x = in_full_precision(in_tensor(s, 0)), real = frit_select(x, -1, 0);
    return parts == 1 ? real : frit_complex(real, frit_select(x, -1, 1));
}

static void dft(onnx_step *s) {
    frit_tensor x = in_signal(s);
    int rank = in_item(s, 0)->shape.count;
    int axis = axis_in(s, s->opset < 20 ? int_attribute(s, "axis", 1) : in_int(s, 2, -2), rank);
    EXPECT(s, axis < rank - 1, "the last axis holds the parts, and cannot be transformed");
    int64_t n = in_int(s, 1, -1);
    EXPECT(s, n > 0 || !has_input(s, 1), "the length must be positive");
    bool inverse = int_attribute(s, "inverse", 0), onesided = int_attribute(s, "onesided", 0);
    if (inverse && onesided) {
        give_rounded(s, 0, frit_unsqueeze(frit_irfft(x, n, axis, FRIT_FFT_BACKWARD), -1));
        return;
    }
    x = (inverse ? frit_ifft : onesided ? frit_rfft : frit_fft)(x, n, axis, FRIT_FFT_BACKWARD);
    give_rounded(s, 0, frit_view_as_real(x));
}

static void stft(onnx_step *s) {
    in_shape(s, 0, 3);
    EXPECT(s, has_input(s, 2) || has_input(s, 3), "it needs a window or a frame length");
    frit_stft_options options = {.hop_length = in_int(s, 1, 0),
                                 .window = in_full_precision(in_optional(s, 2)),
                                 .uncentered = true,
                                 .sides = int_attribute(s, "onesided", 1) ? FRIT_ONE_SIDED
                                                                          : FRIT_TWO_SIDED};
    EXPECT(s, options.hop_length > 0, "the frame step must be positive");
    int64_t length = in_int(s, 3, has_input(s, 2) ? in_shape(s, 2, 1).at[0] : 0);
    frit_tensor spectra = frit_stft(in_signal(s), length, &options);
    give_rounded(s, 0, frit_view_as_real(frit_transpose(spectra, 1, 2)));
}

const onnx_operator signal_operators[] = {
    {"DFT", dft},
    {"STFT", stft},
    {0},
};
