// The short-time transform: a view of overlapping frames, a window, and a transform of each frame.
// Its inverse adds the frames back together, and divides by what the windows add up to.
#include "tensor/ops/complex_math.h"
#include "tensor/ops/dft.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/window.h"

#include <frit/fft.h>
#include <frit/view.h>
#include <math.h>

static frit_stft_options resolved(int64_t n_fft, const frit_stft_options *given) {
    frit_stft_options o = given ? *given : (frit_stft_options){0};
    REQUIRE(fixed_size(n_fft, "n_fft") > 0 && n_fft <= MAX_ELEMENTS,
            "n_fft must be positive, but is %lld", (long long)n_fft);
    o.hop_length = o.hop_length ? fixed_size(o.hop_length, "hop_length") : n_fft / 4;
    o.win_length = o.win_length ? fixed_size(o.win_length, "win_length") : n_fft;
    REQUIRE(o.hop_length > 0, "hop_length must be positive, but is %lld", (long long)o.hop_length);
    REQUIRE(o.win_length > 0 && o.win_length <= n_fft,
            "win_length must be from 1 to %lld, but is %lld", (long long)n_fft,
            (long long)o.win_length);
    REQUIRE((unsigned)o.sides <= FRIT_TWO_SIDED, "there is no choice of sides %d", (int)o.sides);
    return o;
}

// The window in the middle of a frame, as precise as `x`.
static value *frame_window(const frit_stft_options *o, int64_t n_fft, const value *x) {
    type wanted = {dtype_of_parts(x->type.dtype), 1, {o->win_length}};
    value *w =
        is_given(o->window) ? take_alone(o->window) : record_const(&wanted, (scalar){.f = 1});
    REQUIRE(type_same_shape(&w->type, &wanted), "the window must have %lld elements, but is %s",
            (long long)o->win_length, NAME_OF(w));
    w = record_cast(w, promote_dtypes(w->type.dtype, wanted.dtype));
    return v_slice(w, 0, -((n_fft - o->win_length) / 2), n_fft);
}

// A real factor stays real, which halves the work.
static value *product(value *x, value *y) {
    frit_dtype both = promote_dtypes(x->type.dtype, y->type.dtype);
    if (!value_is_complex(y) && dtype_is_complex(both))
        return v_stretch(record_cast(x, both), record_cast(y, dtype_of_parts(both)));
    return v_mul(record_cast(x, both), record_cast(y, both));
}

frit_tensor frit_stft(frit_tensor x, int64_t n_fft, const frit_stft_options *options) {
    OPERATION();
    frit_stft_options o = resolved(n_fft, options);
    const value *given = take_float(x);
    int last = given->type.rank - 1;
    REQUIRE(last == 0 || last == 1, "it needs a signal or a batch of them, not %s", NAME_OF(given));
    if (!o.uncentered)
        x = frit_pad(x, FRIT_DIMS(n_fft / 2, n_fft / 2),
                     o.has_pad_mode ? o.pad_mode : FRIT_PAD_REFLECT, FRIT_UNDEFINED);
    value *frames = transformable(take(frit_unfold(x, last, n_fft, o.hop_length)));
    frames = product(frames, frame_window(&o, n_fft, frames));
    REQUIRE(o.sides != FRIT_ONE_SIDED || !value_is_complex(frames),
            "the spectrum of a complex signal or window is not one-sided");
    bool halves = o.sides != FRIT_TWO_SIDED && !value_is_complex(frames);
    value *spectra = v_dft(frames, (dft_form){n_fft, halves ? n_fft / 2 + 1 : n_fft});
    spectra = v_rescaled(spectra, o.normalized ? 1 / sqrt((double)n_fft) : 1);
    return result(v_move_axis(spectra, last + 1, last));
}

static value *inverse_of_cover(value *cover) {
    return v_only_if(v_not(v_below(v_modulus(cover), 1e-11)), WINDOWS_COVER, v_reciprocal(cover));
}

frit_tensor frit_istft(frit_tensor x, int64_t n_fft, const frit_stft_options *options) {
    OPERATION();
    frit_stft_options o = resolved(n_fft, options);
    value *v = take_alone(x);
    int axis = v->type.rank - 2;
    REQUIRE(value_is_complex(v) && (axis == 0 || axis == 1) && size_less(0, v->type.dims[axis + 1]),
            "it needs complex [frequencies, frames] or a batch of them, not %s", NAME_OF(v));
    REQUIRE(o.hop_length <= o.win_length, "hop_length must not be more than win_length");
    REQUIRE(size_at_most(0, o.length), "the length must not be negative");
    bool halved = o.sides ? o.sides == FRIT_ONE_SIDED : v->type.dims[axis] != n_fft;
    int64_t frequencies = halved ? n_fft / 2 + 1 : n_fft, frames = v->type.dims[axis + 1];
    REQUIRE(v->type.dims[axis] == frequencies, "it needs %lld frequencies, but got %s",
            (long long)frequencies, NAME_OF(v));
    value *w = frame_window(&o, n_fft, v);
    REQUIRE(o.return_complex ? !halved : !value_is_complex(w),
            "a complex result needs both sides, and a complex window needs a complex result");

    v = v_move_axis(v, axis, axis + 1);
    v = o.return_complex ? v_dft(v, (dft_form){n_fft, n_fft, true})
                         : v_hermitian_dft(v, n_fft, true);
    v = v_rescaled(product(v, w), 1 / (o.normalized ? sqrt((double)n_fft) : (double)n_fft));
    value *squares = v_expand(v_square(w), &(type){.rank = 2, .dims = {frames, n_fft}});
    int64_t start = o.uncentered ? 0 : n_fft / 2;
    int64_t covered = size_sum(size_product(size_sum(frames, -1), o.hop_length), n_fft - start);
    int64_t length = o.length ? o.length : size_sum(covered, -start),
            kept = size_min(length, covered);
    value *cover = v_slice(v_overlap_add(squares, 0, o.hop_length, 1), 0, start, kept);
    v = v_slice(v_overlap_add(v, axis, o.hop_length, 1), axis, start, kept);
    v = product(v, inverse_of_cover(cover));
    return result(v_slice(v, axis, 0, length));
}
