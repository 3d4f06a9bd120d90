// Reading an image at given points. Along each axis a point has a few taps, and its value is the
// weighted sum over every combination of those, each one gather from the flattened image. The
// derivative by the point flows through the weights.
#include "tensor/ops/filter.h"
#include "tensor/ops/gather.h"

#include <frit/image.h>

enum { MOST_TAPS = 4, MOST_AXES = 4 };

typedef struct tap {
    value *index;
    value *weight, *inside; // NULL means 1 and true
} tap;

typedef struct sampler {
    frit_interpolation mode;
    frit_grid_padding padding;
    bool align_corners;
    value *image; // [batch, channels, positions]
    int rank, tap_count;
    int64_t sizes[MOST_AXES];
    tap taps[MOST_AXES][MOST_TAPS]; // each [batch, 1, points]
} sampler;

// Mirrors `at` about the centres of the outer elements, or else about their edges.
static value *reflected(const sampler *s, value *at, value *size) {
    double low = s->align_corners ? 0 : -0.5;
    value *span = s->align_corners ? v_plus(size, -1) : size, *from_low = v_abs(v_plus(at, -low));
    value *rest = v_binary(OP_FMOD, from_low, v_times(span, 2));
    rest = v_where(v_lt(rest, span), rest, v_sub(v_times(span, 2), rest));
    return v_unless(v_is_zero(span), 0, v_plus(rest, low));
}

static value *within_image(const sampler *s, value *at, value *size) {
    if (s->padding == FRIT_GRID_ZEROS)
        return at;
    at = s->padding == FRIT_GRID_REFLECTION ? reflected(s, at, size) : at;
    value *last = v_plus(size, -1);
    return v_mask(v_above(at, 0), v_where(v_le(last, at), last, at));
}

static tap tap_at(const sampler *s, value *at, value *size, value *weight) {
    value *inside = v_and(v_above(at, -1), v_lt(at, size));
    frit_dtype dtype = size_capacity(s->image->type.dims[2]) < INT32_MAX ? FRIT_I32 : FRIT_I64;
    return (tap){record_cast(v_mask(inside, at), dtype), weight, inside};
}

static void find_taps(sampler *s, int axis, value *coordinate) {
    value *size = v_size(coordinate, s->sizes[axis]), *unit = v_plus(coordinate, 1);
    value *at = v_times(
        s->align_corners ? v_mul(unit, v_plus(size, -1)) : v_plus(v_mul(unit, size), -1), 0.5);
    at = s->mode == FRIT_INTERPOLATION_CUBIC ? at : within_image(s, at, size);
    value *low = v_floor(at), *t = v_sub(at, low), *u = v_one_minus(t);
    tap *taps = s->taps[axis];
    if (s->mode == FRIT_INTERPOLATION_NEAREST) {
        taps[0] = tap_at(s, record_unary(OP_ROUND, at), size, NULL);
    } else if (s->mode == FRIT_INTERPOLATION_LINEAR) {
        taps[0] = tap_at(s, low, size, u);
        taps[1] = tap_at(s, v_plus(low, 1), size, t);
    } else {
        double a = usual_cubic_coefficient;
        value *weights[] = {v_cubic_far(v_plus(t, 1), a), v_cubic_near(t, a), v_cubic_near(u, a),
                            v_cubic_far(v_plus(u, 1), a)};
        for (int k = 0; k < MOST_TAPS; k++)
            taps[k] = tap_at(s, within_image(s, v_plus(low, k - 1), size), size, weights[k]);
    }
}

// The sum over the taps of `axis` and those after it. `before` combines the taps of the others.
static value *sum_of_taps(const sampler *s, int axis, tap before) {
    if (axis == s->rank) {
        type t = type_resized(&s->image->type, 2, before.index->type.dims[2]);
        return v_mask(before.inside,
                      v_gather(s->image, v_expand(record_cast(before.index, FRIT_I64), &t), 2));
    }
    value *sum = NULL;
    for (int k = 0; k < s->tap_count; k++) {
        tap next = s->taps[axis][k];
        if (axis) {
            next.index = v_add(v_mul(before.index, v_size(next.index, s->sizes[axis])), next.index);
            next.inside = v_and(before.inside, next.inside);
        }
        value *term = sum_of_taps(s, axis + 1, next);
        term = next.weight ? v_mul(term, next.weight) : term;
        sum = sum ? v_add(sum, term) : term;
    }
    return sum;
}

frit_tensor frit_grid_sample(frit_tensor x, frit_tensor grid, frit_interpolation mode,
                             frit_grid_padding padding, bool align_corners) {
    OPERATION();
    value *v = take_float(x), *points = take_like(grid, v, "grid");
    int rank = v->type.rank - 2;
    REQUIRE((unsigned)mode <= FRIT_INTERPOLATION_CUBIC,
            "the mode must be nearest, linear or cubic");
    REQUIRE((unsigned)padding <= FRIT_GRID_REFLECTION, "there is no padding %d", (int)padding);
    REQUIRE(
        rank >= 1 && rank <= MOST_AXES && points->type.rank == v->type.rank &&
            points->type.dims[rank + 1] == rank &&
            size_equal(points->type.dims[0], v->type.dims[0]),
        "the grid %s is not [batch, positions..., coordinates] for %s, with 1 to %d coordinates",
        NAME_OF(points), NAME_OF(v), MOST_AXES);
    sampler s = {mode, padding, align_corners, v_merge_axes(widened(v), 2, rank), rank, 1 << mode};
    type t = v->type;
    value *flat = v_move_axis(v_merge_axes(widened(points), 1, rank), 2, 1);
    for (int i = 0; i < rank; i++) {
        s.sizes[i] = v->type.dims[2 + i];
        REQUIRE(size_less(0, s.sizes[i]), "dimension %d of %s is empty", 2 + i, NAME_OF(v));
        t.dims[2 + i] = points->type.dims[1 + i];
        find_taps(&s, i, v_slice(flat, 1, rank - 1 - i, 1));
    }
    return result_like(v_reshape(sum_of_taps(&s, 0, (tap){0}), &t), v);
}

frit_tensor frit_affine_grid(frit_tensor theta, frit_dims size, bool align_corners) {
    OPERATION();
    value *given = take_float(theta), *maps = widened(given);
    type image = checked_type(size, given->type.dtype);
    int rank = image.rank - 2;
    REQUIRE(rank >= 1 && shapes_agree(&maps->type,
                                      &(type){.rank = 3, .dims = {image.dims[0], rank, rank + 1}}),
            "%s is not an affine map for each image of %s", NAME_OF(given), type_name(&image).text);
    for (int i = 0; i < rank; i++)
        maps = v_unsqueeze(maps, 1);
    value *grid = v_slice(maps, rank + 2, rank, 1);
    for (int i = 0; i < rank; i++) {
        value *count = v_size(maps, image.dims[2 + i]), *last = v_plus(count, -1);
        value *at = v_sub(v_times(v_range(maps->type.dtype, image.dims[2 + i]), 2), last);
        at = v_div(at, align_corners ? v_max(last, v_const(last, 1)) : count);
        grid = v_add(grid,
                     v_mul(v_slice(maps, rank + 2, rank - 1 - i, 1), v_along(at, 1 + i, rank + 3)));
    }
    return result_like(v_squeeze(grid, BIT(rank + 2)), given);
}
