// Operators whose results have sizes that depend on the data. Each first computes, with fixed
// sizes, a mask of what it keeps. Only listing that mask's positions needs the count.
#include "import/onnx/operators/operators.h"

#include <math.h>

// The positions in the vector of bools `mask` that are true.
static frit_tensor positions_where(const onnx_step *s, frit_tensor mask) {
    int64_t length = shape_of(s, mask).at[0];
    if (s->frame->replay->computes_sizes && length) { // The others all go to a spare place.
        int64_t count = computed_size(s, frit_sum(mask, FRIT_NO_DIMS, false), length),
                spare = frit_size_bound(length);
        frit_tensor places = frit_where(mask, frit_sub(frit_cumsum(mask, 0), frit_scalar_int(1)),
                                        frit_scalar_int(spare));
        frit_tensor listed = frit_scatter(frit_zeros(FRIT_DIMS(spare + 1), FRIT_I64), 0, places,
                                          positions_along(s, length, 0));
        return frit_narrow(listed, 0, 0, count);
    }
    frit_tensor found = frit_nonzero(mask);
    require_read(s, frit_check(found));
    return frit_select(found, 1, 0);
}

// The coordinates [rank, count] of the row-major positions `at` in a tensor of `shape`.
static frit_tensor coordinates_of(const onnx_step *s, frit_tensor at, frit_dims shape) {
    frit_tensor rows[FRIT_MAX_RANK];
    for (int axis = shape.count - 1; axis >= 0; axis--) {
        frit_tensor size = frit_scalar_int(shape.at[axis] ? shape.at[axis] : 1);
        rows[axis] = axis ? frit_remainder(at, size) : at;
        at = frit_floor_divide(at, size);
    }
    return shape.count ? frit_stack(rows, shape.count, 0)
                       : frit_zeros(FRIT_DIMS(0, shape_of(s, at).at[0]), FRIT_I64);
}

static frit_tensor flat(const onnx_step *s, frit_tensor x) {
    return frit_reshape(x, FRIT_DIMS(count_in(s, shape_of(s, x))));
}

static void nonzero(onnx_step *s) {
    frit_tensor at = positions_where(s, flat(s, frit_cast(in_tensor(s, 0), FRIT_BOOL)));
    give_typed(s, 0, coordinates_of(s, at, s->inputs[0]->shape), ELEMENT_I64);
}

static void compress(onnx_step *s) {
    frit_tensor x = find_attribute(s, "axis") ? in_tensor(s, 0) : flat(s, in_tensor(s, 0));
    int axis = axis_attribute(s, "axis", 0, shape_of(s, x).count);
    give(s, 0, frit_index_select(x, axis, positions_where(s, flat(s, in_tensor(s, 1)))));
}

// For each slice along `axis`, a number that orders it among the others.
static frit_tensor keys_of_slices(const onnx_step *s, frit_tensor x, int axis) {
    if (shape_of(s, x).count == 1)
        return x;
    frit_tensor ranks = frit_unique(x, FRIT_DIMS(axis)).inverse;
    require_read(s, frit_check(ranks));
    return ranks;
}

// In a stable sort, each run of equal keys starts with their first occurrence.
static void unique(onnx_step *s) {
    frit_tensor x = find_attribute(s, "axis") ? in_tensor(s, 0) : flat(s, in_tensor(s, 0));
    int axis = axis_attribute(s, "axis", 0, shape_of(s, x).count);
    frit_dims all = FRIT_DIMS(shape_of(s, x).at[axis]);
    frit_ranked sorted = frit_sort(keys_of_slices(s, x, axis), 0, false);
    frit_tensor each = positions_along(s, all.at[0], 0), zeros = frit_zeros(all, FRIT_I64),
                one = frit_scalar_int(1);
    frit_tensor starts = frit_logical_or(
        frit_eq(each, zeros),
        frit_ne(sorted.values, frit_roll(sorted.values, FRIT_DIMS(1), FRIT_DIMS(0))));
    frit_tensor places = frit_sub(frit_cumsum(starts, 0), one), first;
    if (int_attribute(s, "sorted", 1)) {
        first = frit_gather(sorted.indices, 0, positions_where(s, starts));
    } else {
        frit_tensor is_first = frit_scatter(frit_zeros(all, FRIT_BOOL), 0, sorted.indices, starts);
        frit_tensor leaders =
            frit_gather(sorted.indices, 0, frit_cummax(frit_where(starts, each, zeros), 0).values);
        places = frit_gather(frit_sub(frit_cumsum(is_first, 0), one), 0, leaders);
        first = positions_where(s, is_first);
    }
    frit_tensor counts = frit_scatter_add(zeros, 0, places, frit_ones(all, FRIT_I64));
    give(s, 0, frit_index_select(x, axis, first));
    give_typed(s, 1, first, ELEMENT_I64);
    give_typed(s, 2, frit_scatter(zeros, 0, sorted.indices, places), ELEMENT_I64);
    give_typed(s, 3, frit_narrow(counts, 0, 0, shape_of(s, first).at[0]), ELEMENT_I64);
}

// Non-maximum suppression.

// The lowest and highest corners, each [batch, 1, boxes] for each of two axes.
typedef struct corners {
    frit_tensor low[2], high[2];
} corners;

static corners corners_of(const onnx_step *s) {
    corners c;
    frit_tensor boxes = frit_unsqueeze(in_tensor(s, 0), 1);
    for (int i = 0; i < 2; i++) {
        frit_tensor a = frit_select(boxes, 3, i), b = frit_select(boxes, 3, 2 + i),
                    half = scaled(b, 0.5);
        bool is_centred = int_attribute(s, "center_point_box", 0);
        c.low[i] = is_centred ? frit_sub(a, half) : frit_minimum(a, b);
        c.high[i] = is_centred ? frit_add(a, half) : frit_maximum(a, b);
    }
    return c;
}

// The intersection over the union of every box with the one that is `chosen` [batch, classes, 1].
static frit_tensor overlaps(const corners *c, frit_dims all, frit_tensor chosen) {
    frit_tensor shared = frit_scalar(1), own = shared, other = shared;
    for (int i = 0; i < 2; i++) {
        frit_tensor low = frit_gather(frit_expand(c->low[i], all), 2, chosen);
        frit_tensor high = frit_gather(frit_expand(c->high[i], all), 2, chosen);
        shared = frit_mul(shared, frit_relu(frit_sub(frit_minimum(high, c->high[i]),
                                                     frit_maximum(low, c->low[i]))));
        own = frit_mul(own, frit_sub(high, low));
        other = frit_mul(other, frit_sub(c->high[i], c->low[i]));
    }
    return frit_div(shared, frit_sub(frit_add(own, other), shared));
}

// Each step takes the best box that is left in every class, and drops those that overlap it. The
// result [batch, classes, boxes] has the box of each step, or -1.
static frit_tensor boxes_by_step(const onnx_step *s, frit_dims all, frit_tensor most) {
    corners c = corners_of(s);
    frit_tensor scores = frit_detach(in_tensor(s, 1)), each = positions_along(s, all.at[2], 0),
                results[3];
    frit_tensor least = has_input(s, 4) ? in_tensor(s, 4) : frit_scalar(-INFINITY);
    frit_tensor limit = has_input(s, 3) ? in_tensor(s, 3) : frit_scalar(0);
    frit_scope body = frit_body_begin();
    frit_tensor step = frit_body_input(frit_zeros(FRIT_NO_DIMS, FRIT_I64));
    frit_tensor left = frit_body_input(frit_gt(scores, least));
    frit_tensor taken = frit_body_input(frit_full_int(all, -1, FRIT_I64));
    frit_tensor best =
        frit_argmax(frit_where(left, scores, frit_scalar(-INFINITY)), FRIT_DIMS(2), true);
    frit_tensor is_now = frit_logical_and(frit_eq(each, step), frit_any(left, FRIT_DIMS(2), true));
    frit_tensor dropped =
        frit_logical_or(frit_eq(each, best), frit_gt(overlaps(&c, all, best), limit));
    frit_tensor next[] = {frit_add(step, frit_scalar_int(1)),
                          frit_logical_and(left, frit_logical_not(dropped)),
                          frit_where(is_now, best, taken)};
    frit_tensor goes_on =
        frit_logical_and(frit_any(left, FRIT_NO_DIMS, false), frit_lt(step, most));
    arena_require(s->arena, frit_while_loop(body, goes_on, next, 3, FRIT_NO_LIMIT, results));
    return results[2];
}

static void suppress(onnx_step *s) {
    frit_dims all = in_shape(s, 1, 3);
    in_shape(s, 0, 3);
    if (!has_input(s, 2) || count_in(s, all) == 0) {
        give(s, 0, frit_zeros(FRIT_DIMS(0, 3), FRIT_I64));
        return;
    }
    frit_tensor taken = flat(s, boxes_by_step(s, all, frit_reshape(in_tensor(s, 2), FRIT_NO_DIMS)));
    frit_tensor at = positions_where(s, frit_ge(taken, frit_scalar_int(0))),
                where = coordinates_of(s, at, all);
    frit_tensor columns[] = {frit_select(where, 0, 0), frit_select(where, 0, 1),
                             frit_gather(taken, 0, at)};
    give(s, 0, frit_stack(columns, 3, 1));
}

const onnx_operator counted_operators[] = {
    {"NonZero", nonzero, ANY_ELEMENT},
    {"Compress", compress, ANY_ELEMENT},
    {"Unique", unique},
    {"NonMaxSuppression", suppress},
    {0},
};
