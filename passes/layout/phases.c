// A transposed convolution, which is also the gradient of a strided one by its input, reads data
// that has been spread out with zeros:
//
//     result[p] = sum over t of data[(p + offset - t) / stride] * weights[t]
//
// Write p + offset as stride * q + r. Then only the taps stride * j + r meet any data, and
//
//     result[q, r] = sum over j of data[q - j] * weights[stride * j + r]
//
// is an ordinary convolution that has the phase r as one more column. Unless the stride divides the
// window, the first few phases have one tap more than the others, and so a convolution of their
// own.
#include "base/integer.h"
#include "ir/graph/view.h"
#include "passes/layout/convolution.h"

typedef struct phasing {
    const convolution *whole;
    sliding at;
    int64_t stride, offset;
    int64_t first, count; // the values of q that some p has
} phasing;

// `t` with an axis of `size` put in before `axis`.
static type type_with(const type *t, int axis, int64_t size) {
    type more = *t;
    for (int i = more.rank++; i > axis; i--)
        more.dims[i] = t->dims[i - 1];
    more.dims[axis] = size;
    return more;
}

// The map from type_with back to `rank` axes, which ignores the new one.
static void map_without(view_axis *map, int rank, int axis) {
    for (int a = 0; a < rank; a++) {
        map[a] = (view_axis){.divisor = 1};
        map[a].step[a + (a >= axis)] = 1;
    }
}

// The result's type, with q and r in place of p.
static type phased_type(const graph *g, const phasing *f) {
    type t = convolution_type(g, f->whole);
    t.dims[f->at.position] = f->count;
    return type_with(&t, f->at.position + 1, f->stride);
}

// The phases from `first` up to `end`, which have `taps` each, in that type.
static ref some_phases(graph *g, const phasing *f, int64_t first, int64_t end, int64_t taps) {
    convolution c = *f->whole;
    type whole = phased_type(g, f);
    int p = f->at.position, tap = weight_axis(&c, f->at.tap), column = c.groups + c.terms;
    int64_t low = ceil_div(f->offset - (end - 1), f->stride);
    int64_t high = floor_div(f->offset + c.windows.dims[p] - 1 - first, f->stride);
    if (!taps || high < low)
        return g_number(g, &whole, 0);
    c.windows.dims[p] = high - low + 1;
    c.windows.dims[f->at.tap] = taps;
    c.map[f->at.axis].offset = low;
    c.map[f->at.axis].divisor = 1;

    const type *weights = type_at(g, c.weights);
    type by_phase = type_with((type[]){type_resized(weights, tap, taps)}, column, end - first);
    view_axis map[MAX_RANK];
    map_without(map, weights->rank, column);
    map[tap].offset = first;
    map[tap].step[tap] = f->stride;
    map[tap].step[column] = 1;
    c.weights = g_view(g, c.weights, &by_phase, map);
    c.columns++;

    ref result = convolve(g, &c);
    for (int a = 0; a < whole.rank; a++) {
        int phase = first_term(&c);
        map[a] = (view_axis){a == p ? f->first - low : a == phase ? -first : 0, 1};
        map[a].step[a == phase ? p + 1 : a > p && a < phase ? a + 1 : a] = 1;
    }
    return g_view(g, result, &whole, map);
}

static ref all_phases(graph *g, const phasing *f) {
    int64_t window = f->whole->windows.dims[f->at.tap];
    int64_t taps = window / f->stride, longer = window % f->stride;
    ref phases = some_phases(g, f, longer, f->stride, taps);
    if (!longer)
        return phases;
    type numbers = type_as(type_at(g, phases), FRIT_I64);
    ref is_longer = g_binary(g, OP_LT, g_iota(g, &numbers, f->at.position + 1),
                             g_number(g, &numbers, (double)longer));
    return g_where(g, is_longer, some_phases(g, f, 0, longer, taps + 1), phases);
}

ref convolve_by_phases(graph *g, const convolution *given) {
    convolution c = *given;
    sliding all[MAX_RANK];
    int count = find_slidings(&c, type_at(g, c.data)->rank, all);
    if (first_term(&c) + c.columns + 2 > MAX_RANK || type_at(g, c.weights)->rank == MAX_RANK)
        return NO_REF;
    for (const sliding *s = all; s < all + count; s++) {
        const view_axis *axis = &c.map[s->axis];
        if (axis->divisor == 1 || axis->step[s->position] != 1 || abs64(axis->step[s->tap]) != 1)
            continue;
        if (axis->step[s->tap] == 1)
            reverse_taps(g, &c, s->tap);
        int64_t length = c.windows.dims[s->position];
        phasing f = {&c, *s, axis->divisor, axis->offset, floor_div(axis->offset, axis->divisor)};
        f.count = floor_div(f.offset + length - 1, f.stride) - f.first + 1;
        type joined = convolution_type(g, &c);
        joined.dims[s->position] = f.count * f.stride;
        return g_slice(g, g_reshape(g, all_phases(g, &f), &joined), s->position,
                       f.offset - f.first * f.stride, length);
    }
    return NO_REF;
}
