// Complex tensors and Fourier transforms, on numbers whose results can be worked out by hand.
#include "tests/tensor/ops/examples.h"

#define C64S(...) frit_view_as_complex(SHAPED(F32S(__VA_ARGS__), -1, 2))
#define PARTS(z) frit_view_as_real(z)

LAZY_TEST(complex, arithmetic_gives_both_parts) {
    frit_tensor z = C64S(3, 4, 0, -2), i = frit_scalar_complex(0, 1);
    example table[] = {
        IS(PARTS(frit_mul(z, i)), -4, 3, 2, 0),
        IS(PARTS(frit_div(z, C64S(0, 2))), 2, -1.5, -1, -0.0),
        IS(PARTS(frit_dot(frit_conj(z), z)), 29, 0),
        IS(PARTS(frit_prod(z, ALL, false)), 8, -6),
        NEAR(PARTS(frit_sqrt(z)), 2, 1, 1, -1),
        IS(frit_abs(z), 5, 2),
        IS(frit_imag(frit_flip(z, FRIT_DIMS(0))), -2, 4),
    };
    EXPECT_ALL(table);
}

LAZY_TEST(complex, a_gradient_has_the_slope_along_each_part) {
    frit_tensor z = frit_variable(C64S(3, 4));
    example table[] = {NEAR(PARTS(slope(frit_abs(z), z)), 0.6, 0.8)};
    EXPECT_ALL(table);
}

RECORDING_TEST(complex, elements_are_pairs_in_memory) {
    const double given[] = {1, 2, 3, 4};
    float read[4];
    frit_tensor z = frit_from_data(given, FRIT_DIMS(2), FRIT_C128);
    cr_expect_eq(frit_element_size(z), 16);
    cr_expect_eq(*(const double *)frit_const_data_ptr(frit_select(z, 0, 1)), 3);
    EXPECT_OK(frit_read(frit_flip(z, FRIT_DIMS(0)), read, 2, FRIT_C64));
    cr_expect(read[0] == 3 && read[1] == 4 && read[2] == 1 && read[3] == 2);
    cr_expect_eq(frit_read(z, read, 2, FRIT_F32), FRIT_ERROR_ARGUMENT);
}

LAZY_TEST(fft, each_form_gives_its_spectrum) {
    frit_tensor x = F32S(1, 2, 3, 4), half = frit_rfft(x, -1, 0, FRIT_FFT_BACKWARD);
    frit_stft_options apart = {.hop_length = 2, .uncentered = true};
    example table[] = {
        IS(PARTS(half), 10, 0, -2, 2, -2, 0),
        IS(frit_irfft(half, -1, 0, FRIT_FFT_BACKWARD), 1, 2, 3, 4),
        IS(frit_real(frit_fft2(SHAPED(x, 2, 2), ALL, FRIT_FFT_ORTHO)), 5, -1, -2, 0),
        IS(frit_fftshift(frit_fftfreq(4, 0.25, FRIT_F32), ALL), -2, -1, 0, 1),
        IS(frit_real(frit_stft(x, 2, &apart)), 3, 7, -1, -1),
        IS(frit_istft(frit_stft(x, 2, &apart), 2, &apart), 1, 2, 3, 4),
        NEAR(frit_hann_window(4, true, FRIT_F32), 0, 0.5, 1, 0.5),
    };
    EXPECT_ALL(table);
}

RECORDING_TEST(complex, wrong_arguments_are_named) {
    frit_tensor z = C64S(3, 4), x = F32S(1, 2, 3);
    EXPECT_REFUSED(frit_relu(z), "frit_relu: it does not take complex tensors");
    EXPECT_REFUSED(frit_arange(0, 3, 1, FRIT_C64), "it does not take complex tensors");
    EXPECT_REFUSED(frit_view_as_complex(frit_narrow(x, 0, 1, 2)), "the offset even");
    EXPECT_REFUSED(frit_fft(x, 0, 0, FRIT_FFT_BACKWARD), "must be positive");
    EXPECT_REFUSED(frit_stft(x, 4, &(frit_stft_options){.window = x}), "must have 4 elements");
    EXPECT_ERROR(frit_zeros(FRIT_DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), FRIT_C64),
                 FRIT_ERROR_LIMIT, "at most 11 dimensions");
}
