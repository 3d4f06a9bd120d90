// The windows that taper a frame of a signal. Each is a function on [0, 1], taken in f64.
#include "tensor/ops/promote.h"

#include <frit/fft.h>
#include <frit/special.h>
#include <math.h>

// The place of each sample on [0, 1]. A lone one is in the middle.
static value *places(int64_t length, bool periodic, frit_dtype dtype) {
    require_kind(checked_dtype(dtype), ON_FLOAT);
    checked_type(FRIT_DIMS(fixed_size(length, "the length")), dtype);
    value *at = v_range(FRIT_F64, length);
    return length == 1 ? v_const(at, 0.5) : v_div(at, v_number(at, (double)(length - !periodic)));
}

static value *wave(value *at, int periods) {
    return record_unary(OP_COS, v_times(at, 2 * M_PI * periods));
}

static frit_tensor window_result(value *w, frit_dtype dtype) {
    return result(record_cast(w->type.dims[0] == 1 ? v_const(w, 1) : w, dtype));
}

frit_tensor frit_hamming_window(int64_t length, bool periodic, double alpha, double beta,
                                frit_dtype dtype) {
    OPERATION();
    value *at = places(length, periodic, dtype);
    return window_result(v_shifted(v_scaled(wave(at, 1), -beta), alpha), dtype);
}

frit_tensor frit_hann_window(int64_t length, bool periodic, frit_dtype dtype) {
    OPERATION();
    return result(take(frit_hamming_window(length, periodic, 0.5, 0.5, dtype)));
}

frit_tensor frit_blackman_window(int64_t length, bool periodic, frit_dtype dtype) {
    OPERATION();
    value *at = places(length, periodic, dtype);
    value *waves = v_sub(v_times(wave(at, 2), 0.08), v_times(wave(at, 1), 0.5));
    return window_result(v_plus(waves, 0.42), dtype);
}

frit_tensor frit_bartlett_window(int64_t length, bool periodic, frit_dtype dtype) {
    OPERATION();
    value *at = places(length, periodic, dtype);
    return window_result(v_times(v_min(at, v_one_minus(at)), 2), dtype);
}

// I0(beta r) / I0(beta), from the scaled function, which does not overflow.
frit_tensor frit_kaiser_window(int64_t length, bool periodic, double beta, frit_dtype dtype) {
    OPERATION();
    value *at = places(length, periodic, dtype), *peak = v_number(at, fabs(beta));
    value *x = v_mul(v_times(v_sqrt(v_mul(at, v_one_minus(at))), 2), peak);
    value *ratio =
        v_div(take(frit_i0e(publish(tensor_new(x)))), take(frit_i0e(publish(tensor_new(peak)))));
    return window_result(v_mul(ratio, v_exp(v_sub(x, peak))), dtype);
}
