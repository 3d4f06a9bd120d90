// The transforms of torch.fft. Each is a transform of one axis after another, and a scale.
#include "tensor/ops/dft.h"
#include "tensor/ops/promote.h"

#include <frit/fft.h>
#include <math.h>

typedef enum fft_kind { COMPLEX_TO_COMPLEX, REAL_TO_HALF, HALF_TO_REAL } fft_kind;

// The axes of a transform, and its length along each.
typedef struct fft_shape {
    int count;
    int axes[MAX_RANK];
    int64_t lengths[MAX_RANK];
} fft_shape;

static fft_shape shape_for(const value *x, fft_kind kind, frit_dims sizes, frit_dims dims) {
    int rank = x->type.rank, listed = checked_dims(dims).count, sized = checked_dims(sizes).count;
    REQUIRE(rank, "it needs at least one dimension, not %s", NAME_OF(x));
    REQUIRE(listed ? !sized || sized == listed : sized <= rank, "%d sizes do not fit %d dimensions",
            sized, listed ? listed : rank);
    checked_axes(dims, rank);
    fft_shape s = {listed ? listed : sized ? sized : rank};
    for (int i = 0; i < s.count; i++) {
        s.axes[i] = listed ? checked_axis(dims.at[i], rank) : rank - s.count + i;
        bool is_given = sized && sizes.at[i] != -1;
        int64_t n = fixed_size(is_given ? sizes.at[i] : x->type.dims[s.axes[i]], "the length");
        s.lengths[i] = !is_given && kind == HALF_TO_REAL && i == s.count - 1 ? 2 * (n - 1) : n;
        REQUIRE(s.lengths[i] > 0, "the length along dimension %d must be positive, but is %lld",
                s.axes[i], (long long)s.lengths[i]);
    }
    frit_dims whole = {rank};
    for (int axis = 0; axis < rank; axis++)
        whole.at[axis] = x->type.dims[axis];
    for (int i = 0; i < s.count; i++)
        whole.at[s.axes[i]] = s.lengths[i];
    checked_type(whole, FRIT_F32);
    return s;
}

static value *along(value *x, int axis, int64_t n, fft_kind kind, bool inverse) {
    int last = x->type.rank - 1;
    x = v_move_axis(x, axis, last);
    x = kind == HALF_TO_REAL
            ? v_hermitian_dft(x, n, inverse)
            : v_dft(x, (dft_form){n, kind == REAL_TO_HALF ? n / 2 + 1 : n, inverse});
    return v_move_axis(x, last, axis);
}

// The axis that is halved is taken while the data is real: first, or last.
static frit_tensor transform(frit_tensor given, frit_dims sizes, frit_dims dims, frit_fft_norm norm,
                             fft_kind kind, bool inverse) {
    value *x = transformable(take_alone(given));
    REQUIRE((unsigned)norm <= FRIT_FFT_ORTHO, "there is no norm %d", (int)norm);
    fft_shape s = shape_for(x, kind, sizes, dims);
    double count = 1;
    for (int step = 0; step < s.count; step++) {
        int i = kind == HALF_TO_REAL ? step : s.count - 1 - step;
        x = along(x, s.axes[i], s.lengths[i], i == s.count - 1 ? kind : COMPLEX_TO_COMPLEX,
                  inverse);
        count *= (double)s.lengths[i];
    }
    bool divides = inverse == (norm == FRIT_FFT_BACKWARD);
    return result(v_rescaled(x, 1 / (norm == FRIT_FFT_ORTHO ? sqrt(count) : divides ? count : 1)));
}

#define TRANSFORMS(name, kind, inverse)                                                            \
    frit_tensor frit_##name(frit_tensor x, int64_t n, int dim, frit_fft_norm norm) {               \
        OPERATION();                                                                               \
        return transform(x, FRIT_DIMS(n), FRIT_DIMS(dim), norm, kind, inverse);                    \
    }                                                                                              \
    frit_tensor frit_##name##2(frit_tensor x, frit_dims sizes, frit_fft_norm norm) {               \
        OPERATION();                                                                               \
        return transform(x, sizes, FRIT_DIMS(-2, -1), norm, kind, inverse);                        \
    }                                                                                              \
    frit_tensor frit_##name##n(frit_tensor x, frit_dims sizes, frit_dims dims,                     \
                               frit_fft_norm norm) {                                               \
        OPERATION();                                                                               \
        return transform(x, sizes, dims, norm, kind, inverse);                                     \
    }

TRANSFORMS(fft, COMPLEX_TO_COMPLEX, false)
TRANSFORMS(ifft, COMPLEX_TO_COMPLEX, true)
TRANSFORMS(rfft, REAL_TO_HALF, false)
TRANSFORMS(irfft, HALF_TO_REAL, true)
TRANSFORMS(hfft, HALF_TO_REAL, false)
TRANSFORMS(ihfft, REAL_TO_HALF, true)

static frit_tensor shifted(frit_tensor x, frit_dims dims, int direction) {
    value *v = take_alone(x);
    frit_dims shifts = {0}, axes = {0};
    each_bit (axis, checked_dims(dims).count ? checked_axes(dims, v->type.rank) : all_axes(v)) {
        shifts.at[shifts.count++] = size_product(size_quotient(v->type.dims[axis], 2), direction);
        axes.at[axes.count++] = axis;
    }
    return result(axes.count ? take(frit_roll(x, shifts, axes)) : v);
}

frit_tensor frit_fftshift(frit_tensor x, frit_dims dims) {
    OPERATION();
    return shifted(x, dims, 1);
}

frit_tensor frit_ifftshift(frit_tensor x, frit_dims dims) {
    OPERATION();
    return shifted(x, dims, -1);
}

static frit_tensor frequencies(int64_t n, bool both_sides, double spacing, frit_dtype dtype) {
    require_kind(checked_dtype(dtype), ON_FLOAT);
    checked_type(FRIT_DIMS(fixed_size(n, "the length")), dtype);
    value *k = v_range(FRIT_F64, both_sides ? n : n / 2 + 1);
    if (both_sides)
        k = v_where(v_lt(v_times(k, 2), v_number(k, (double)n)), k, v_shifted(k, (double)-n));
    return result(record_cast(v_scaled(k, 1 / ((double)n * spacing)), dtype));
}

frit_tensor frit_fftfreq(int64_t n, double spacing, frit_dtype dtype) {
    OPERATION();
    return frequencies(n, true, spacing, dtype);
}

frit_tensor frit_rfftfreq(int64_t n, double spacing, frit_dtype dtype) {
    OPERATION();
    return frequencies(n, false, spacing, dtype);
}
