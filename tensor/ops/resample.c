// Resizing, one axis at a time. Each position of the result has a coordinate in the operand, and is
// a weighted sum of the few slices around it, its *taps*. Coordinates and weights are vectors that
// the graph computes from the sizes, so those may be known only at run time.
#include "tensor/ops/adaptive_pool.h"
#include "tensor/ops/filter.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/sum.h"

#include <frit/image.h>
#include <math.h>

enum { MOST_UNROLLED_TAPS = 8 };

typedef struct resizing {
    const frit_resample_options *options;
    int axis;
    int64_t from, to;
    double scale; // 0 means to / from
} resizing;

static value *real(int64_t size) { return v_integer(FRIT_F64, size); }

static bool is_cropped(const resizing *r) {
    return r->options->coordinates == FRIT_COORDINATES_CROP_AND_RESIZE &&
           (r->options->roi_start[r->axis] != 0 || r->options->roi_end[r->axis] != 0);
}

static value *coordinates(const resizing *r) {
    value *i = v_range(FRIT_F64, r->to), *n = real(r->from), *m = real(r->to),
          *single = v_equals(m, 1);
    value *scale = r->scale != 0 ? v_number(i, r->scale) : v_div(m, n), *last = v_plus(n, -1);
    value *centred = v_plus(v_div(v_plus(i, 0.5), scale), -0.5);
    switch (r->options->coordinates) {
    case FRIT_COORDINATES_HALF_PIXEL: return centred;
    case FRIT_COORDINATES_PYTORCH_HALF_PIXEL: return v_unless(single, 0, centred);
    case FRIT_COORDINATES_ASYMMETRIC: return v_div(i, scale);
    case FRIT_COORDINATES_HALF_PIXEL_SYMMETRIC:
        return v_add(centred, v_mul(v_times(n, 0.5), v_one_minus(v_div(m, v_mul(scale, n)))));
    case FRIT_COORDINATES_ALIGN_CORNERS:
        return v_unless(single, 0, v_div(v_mul(i, last), v_plus(m, -1)));
    default: break;
    }
    double start = r->options->roi_start[r->axis],
           span = is_cropped(r) ? r->options->roi_end[r->axis] - start : 1;
    value *within = v_where(single, v_scaled(last, span / 2),
                            v_div(v_mul(v_scaled(i, span), last), v_plus(m, -1)));
    return v_add(within, v_scaled(last, start));
}

static value *rounded(value *at, frit_rounding rounding) {
    switch (rounding) {
    case FRIT_ROUND_PREFER_FLOOR: return record_unary(OP_CEIL, v_plus(at, -0.5));
    case FRIT_ROUND_PREFER_CEIL: return v_floor(v_plus(at, 0.5));
    case FRIT_ROUND_FLOOR: return v_floor(at);
    default: return record_unary(OP_CEIL, at);
    }
}

// The slices at the whole numbers `at`, with the edges repeated.
static value *slices_at(value *x, int axis, value *at) {
    value *last = v_size(at, size_sum(x->type.dims[axis], -1));
    return v_gather_slices(x, record_cast(v_max(v_min(at, last), v_const(at, 0)), FRIT_I64), axis);
}

// The ratio of the sizes if it is a whole number and is the scale too, or else 0.
static int64_t whole_factor(const resizing *r) {
    int64_t factor = size_capacity(r->to) / size_capacity(r->from);
    bool exact = r->scale == 0 || r->scale == (double)factor;
    return exact && r->to == size_product(r->from, factor) ? factor : 0;
}

static bool only_repeats(const resizing *r) {
    frit_coordinates c = r->options->coordinates;
    frit_rounding rounding = r->options->rounding;
    return whole_factor(r) &&
           (c == FRIT_COORDINATES_ASYMMETRIC
                ? rounding == FRIT_ROUND_FLOOR
                : c <= FRIT_COORDINATES_PYTORCH_HALF_PIXEL && rounding <= FRIT_ROUND_PREFER_CEIL);
}

// How much the filter is widened.
static double widening(const resizing *r) {
    if (!r->options->antialias)
        return 1;
    double ratio = (double)fixed_size(r->from, "an antialiased size") /
                   (double)fixed_size(r->to, "an antialiased size");
    return fmax(1, r->scale != 0 ? 1 / r->scale : ratio);
}

static value *filter(value *distance, const frit_resample_options *o) {
    if (o->mode == FRIT_INTERPOLATION_LINEAR)
        return v_max(v_one_minus(distance), v_const(distance, 0));
    double a = o->has_cubic_coefficient ? o->cubic_coefficient : usual_cubic_coefficient;
    return v_where(v_below(distance, 1), v_cubic_near(distance, a),
                   v_mask(v_below(distance, 2), v_cubic_far(distance, a)));
}

static value *filtered(value *x, const resizing *r, value *at) {
    const frit_resample_options *o = r->options;
    double width = widening(r),
           radius = ceil(width * (o->mode == FRIT_INTERPOLATION_LINEAR ? 1 : 2));
    REQUIRE(radius < INT32_MAX, "the scale is too small");
    int64_t taps = 2 * (int64_t)radius;
    value *offsets = v_unsqueeze(v_plus(v_range(FRIT_F64, taps), 1 - radius), 1);
    value *places = v_add(v_floor(at), offsets); // [taps, positions], like the weights
    value *weights = filter(v_scaled(v_abs(v_sub(places, at)), 1 / width), o);
    if (o->exclude_outside)
        weights = v_mask(v_and(v_above(places, -1), v_lt(places, real(r->from))), weights);
    if (o->exclude_outside || width > 1)
        weights = v_div(weights, v_sum(weights, BIT(0)));
    weights = record_cast(weights, x->type.dtype);

    int axis = r->axis, rank = x->type.rank;
    value *sum = NULL;
    for (int64_t k = 0, count = taps > MOST_UNROLLED_TAPS ? taps : 1; k < taps; k += count) {
        value *weight = v_along(v_slice(weights, 0, k, count), axis, rank);
        value *terms = slices_at(x, axis, v_slice(places, 0, k, count));
        // A widened filter has taps to spare, and what they read must not count even if it is NaN.
        terms = v_mul(o->antialias ? v_unless(v_is_zero(weight), 0, terms) : terms, weight);
        if (count > 1)
            terms = v_squeeze(v_sum(v_split_axis(terms, axis, count), BIT(axis)), BIT(axis));
        sum = sum ? v_add(sum, terms) : terms;
    }
    return sum;
}

static bool changes(const resizing *r) {
    return r->from != r->to || (r->scale != 0 && r->scale != 1) || is_cropped(r);
}

static value *resize_axis(value *x, const resizing *r) {
    bool nearest = r->options->mode == FRIT_INTERPOLATION_NEAREST;
    if (nearest && only_repeats(r))
        return v_repeat(x, r->axis, r->axis + 1, whole_factor(r));
    value *at = coordinates(r);
    return nearest ? slices_at(x, r->axis, rounded(at, r->options->rounding)) : filtered(x, r, at);
}

static value *extrapolated(value *y, const resizing *r) {
    value *at = coordinates(r),
          *outside = v_or(v_is_negative(at), v_lt(real(size_sum(r->from, -1)), at));
    return v_where(v_along(outside, r->axis, y->type.rank),
                   v_number(y, r->options->extrapolation_value), y);
}

static value *in_floats(value *x) {
    require_kind(x->type.dtype, ON_NUMBER);
    return dtype_is_float(x->type.dtype)
               ? widened(x)
               : record_cast(x, dtype_size(x->type.dtype) > 2 ? FRIT_F64 : FRIT_F32);
}

// Gathering along the last axis costs most, so it is done while the others are at their shortest.
static frit_tensor resize(value *x, const type *to, const frit_resample_options *o,
                          value *(*along)(value *, const resizing *)) {
    if (!type_count((type[]){type_padded(to)}))
        return result(v_zeros(to));
    int rank = to->rank;
    resizing axes[MAX_RANK];
    for (int a = 0; a < rank; a++) {
        axes[a] = (resizing){o, a, x->type.dims[a], to->dims[a], o->scales[a]};
        REQUIRE(o->scales[a] >= 0, "the scale %g is not positive", o->scales[a]);
        REQUIRE(!changes(&axes[a]) || size_less(0, x->type.dims[a]), "dimension %d of %s is empty",
                a, NAME_OF(x));
    }
    value *y = o->mode == FRIT_INTERPOLATION_NEAREST ? x : in_floats(x);
    for (int turn = 0; turn < 2 * rank; turn++) {
        const resizing *r = &axes[turn < rank ? turn : 2 * rank - 1 - turn];
        bool shrinks = size_capacity(r->to) < size_capacity(r->from);
        if (shrinks == (turn < rank) && changes(r))
            y = along(y, r);
    }
    for (int a = 0; a < rank; a++)
        y = is_cropped(&axes[a]) ? extrapolated(y, &axes[a]) : y;
    if (dtype_is_float(y->type.dtype) && !dtype_is_float(x->type.dtype))
        y = record_unary(OP_ROUND, y);
    return result_like(y, x);
}

frit_tensor frit_resample(frit_tensor x, frit_dims shape, const frit_resample_options *options) {
    OPERATION();
    frit_resample_options o = options ? *options : (frit_resample_options){0};
    value *v = take(x);
    type to = checked_type(shape, v->type.dtype);
    REQUIRE(to.rank == v->type.rank, "%s cannot be resized to %s", NAME_OF(v), type_name(&to).text);
    REQUIRE((unsigned)o.mode <= FRIT_INTERPOLATION_CUBIC,
            "the mode must be nearest, linear or cubic");
    REQUIRE((unsigned)o.coordinates <= FRIT_COORDINATES_CROP_AND_RESIZE &&
                (unsigned)o.rounding <= FRIT_ROUND_CEIL,
            "there are no such coordinates, or no such rounding");
    return resize(v, &to, &o, resize_axis);
}

// PyTorch's conventions.

// It finds the nearest element in f32, which decides the ties.
static value *nearest_in_f32(value *x, const resizing *r) {
    if (whole_factor(r))
        return v_repeat(x, r->axis, r->axis + 1, whole_factor(r));
    value *i = v_range(size_capacity(r->to) < 1 << 23 ? FRIT_F32 : FRIT_F64, r->to);
    value *step =
        r->scale != 0 ? v_number(i, 1 / r->scale) : v_div(v_size(i, r->from), v_size(i, r->to));
    i = r->options->coordinates == FRIT_COORDINATES_HALF_PIXEL ? v_plus(i, 0.5) : i;
    return slices_at(x, r->axis, v_floor(v_mul(i, step)));
}

static value *by_area(value *x, const resizing *r) {
    return v_adaptive_means(x, r->axis, fixed_size(r->to, "the size of an area's result"));
}

// A factor must be a fraction with a power of two below, or the size be fixed.
static int64_t scaled_size(int64_t size, double factor) {
    enum { DENOMINATOR = 256 };
    REQUIRE(factor > 0 && factor * (double)size_capacity(size) < (double)MAX_ELEMENTS,
            "the scale factor %g is out of range", factor);
    int64_t below = 1;
    while (below < DENOMINATOR && factor * (double)below != floor(factor * (double)below))
        below *= 2;
    double above = factor * (double)below;
    if (size_is_dynamic(size) && above == floor(above))
        return size_quotient(size_product(size, (int64_t)above), below);
    return (int64_t)((double)fixed_size(size, "a size that is scaled by such a factor") * factor);
}

static double scale_of(const frit_interpolate_options *o, int64_t from, int64_t to, double factor) {
    if (o->align_corners && o->antialias) // The step is that of aligned corners, but not the start.
        return fixed_size(from, "an antialiased size") > 1 &&
                       fixed_size(to, "an antialiased size") > 1
                   ? (double)(to - 1) / (double)(from - 1)
                   : INFINITY;
    bool copies = from == to && (o->mode == FRIT_INTERPOLATION_LINEAR || o->antialias);
    return o->recompute_scale_factor || o->align_corners || copies ? 0 : factor;
}

frit_tensor frit_interpolate(frit_tensor x, const frit_interpolate_options *options) {
    OPERATION();
    frit_interpolate_options o = options ? *options : (frit_interpolate_options){0};
    value *v = take(x);
    int rank = v->type.rank - 2, factors = 0;
    while (factors < 3 && o.scale_factor[factors] != 0)
        factors++;
    int count = checked_dims(o.size).count + factors;
    bool filters = o.mode == FRIT_INTERPOLATION_LINEAR || o.mode == FRIT_INTERPOLATION_CUBIC;
    REQUIRE(rank >= 1 && rank <= 3, "it needs [batch, channels] and 1 to 3 more dimensions, not %s",
            NAME_OF(v));
    REQUIRE(!o.size.count != !factors, "it needs either a size or a scale factor");
    REQUIRE(count == 1 || count == rank, "%d sizes or scale factors do not fit %s", count,
            NAME_OF(v));
    REQUIRE((unsigned)o.mode <= FRIT_INTERPOLATION_AREA, "there is no mode %d", (int)o.mode);
    REQUIRE(filters || !(o.align_corners || o.antialias),
            "only the linear and cubic modes align corners or antialias");

    frit_resample_options r = {.exclude_outside = o.antialias,
                               .antialias = o.antialias,
                               .has_cubic_coefficient = o.antialias,
                               .cubic_coefficient = -0.5};
    r.mode = o.mode == FRIT_INTERPOLATION_NEAREST_EXACT ? FRIT_INTERPOLATION_NEAREST : o.mode;
    if (o.mode == FRIT_INTERPOLATION_NEAREST)
        r.coordinates = FRIT_COORDINATES_ASYMMETRIC;
    if (o.align_corners && !o.antialias)
        r.coordinates = FRIT_COORDINATES_ALIGN_CORNERS;
    frit_dims shape = {v->type.rank, {v->type.dims[0], v->type.dims[1]}};
    for (int a = 2; a < shape.count; a++) {
        int entry = count == 1 ? 0 : a - 2;
        shape.at[a] =
            factors ? scaled_size(v->type.dims[a], o.scale_factor[entry]) : o.size.at[entry];
        REQUIRE(size_less(0, shape.at[a]), "dimension %d of %s would have no positions", a,
                NAME_OF(v));
        r.scales[a] = scale_of(&o, v->type.dims[a], shape.at[a], o.scale_factor[entry]);
    }
    type to = checked_type(shape, v->type.dtype);
    return resize(v, &to, &r,
                  filters                             ? resize_axis
                  : o.mode == FRIT_INTERPOLATION_AREA ? by_area
                                                      : nearest_in_f32);
}
