// The discrete Fourier transform of the last axis, as a formula. Nothing here is scaled.
#pragma once

#include "tensor/ops/formula.h"

typedef struct dft_form {
    int64_t length; // the axis is cut, or padded with zeros, to this
    int64_t wanted; // how many of the first results to give
    bool inverse;
    bool only_real_parts;
} dft_form;

// `x` is f32, f64 or complex.
value *v_dft(value *x, dft_form form);
// The real transform of the `length` numbers of which `half` is the start, and whose second half
// mirrors their first as its conjugate.
value *v_hermitian_dft(value *half, int64_t length, bool inverse);
// `x` in the dtype that its transform is computed in.
value *transformable(value *x);
// `x`, real or complex, times a real number.
value *v_rescaled(value *x, double factor);
