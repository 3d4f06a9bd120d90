// Arithmetic on the maps of views. A map is affine, so each question about all of a view's elements
// is answered from the corners of its shape.
#include "ir/graph/view.h"

#include "base/integer.h"

// Adds a * b to `*sum`, unless the result would be too large for any view.
static bool add_product(int64_t *sum, int64_t a, int64_t b) {
    int64_t product = 0;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum) &&
           *sum >= -4 * MAX_ELEMENTS && *sum <= 4 * MAX_ELEMENTS;
}

view_span view_axis_span(const view_axis *axis, const type *to) {
    view_span span = {axis->offset, axis->offset};
    for (int i = 0; i < to->rank; i++) {
        int64_t *end = axis->step[i] < 0 ? &span.low : &span.high;
        if (to->dims[i] > 1 && !add_product(end, axis->step[i], to->dims[i] - 1))
            return (view_span){INT64_MIN, INT64_MAX};
    }
    return span;
}

// The axes of `to`, longer than 1, that move `axis`.
static uint64_t drivers(const view_axis *axis, const type *to) {
    uint64_t axes = 0;
    for (int i = 0; i < to->rank; i++)
        if (axis->step[i] && to->dims[i] > 1)
            axes |= BIT(i);
    return axes;
}

static void clear(view_axis *map, int rank) {
    for (int a = 0; a < rank; a++)
        map[a] = (view_axis){.divisor = 1};
}

void view_identity(view_axis *map, int rank) {
    clear(map, rank);
    for (int a = 0; a < rank; a++)
        map[a].step[a] = 1;
}

void view_broadcast(view_axis *map, const type *from, const type *to) {
    clear(map, from->rank);
    for (int a = 0; a < from->rank; a++)
        map[a].step[a + to->rank - from->rank] = from->dims[a] != 1;
}

void view_permute(view_axis *map, int rank, const int *order) {
    clear(map, rank);
    for (int i = 0; i < rank; i++)
        map[order[i]].step[i] = 1;
}

// Each row-major distance is written as digits, one for each axis of `from`. That gives the right
// elements exactly when no digit carries, which is when the view stays in range.
bool view_from_strides(view_axis *map, const type *from, const type *to, const int64_t *strides,
                       int64_t offset) {
    clear(map, from->rank);
    if (type_count(to) == 0)
        return true;
    int64_t place[MAX_RANK];
    type_strides(from, place);
    for (int i = -1; i < to->rank; i++) {
        int64_t rest = i < 0 ? offset : to->dims[i] > 1 ? strides[i] : 0;
        for (int a = 0; a < from->rank; a++) {
            *(i < 0 ? &map[a].offset : &map[a].step[i]) = rest / place[a];
            rest %= place[a];
        }
        if (rest)
            return false;
    }
    return view_in_range(map, from, to);
}

int64_t view_strides(int64_t *strides, const view_axis *map, const type *from, const type *to) {
    int64_t place[MAX_RANK];
    type_strides(from, place);
    int64_t offset = 0;
    for (int a = 0; a < from->rank; a++)
        offset += map[a].offset / map[a].divisor * place[a];
    for (int i = 0; i < to->rank; i++) {
        strides[i] = 0;
        for (int a = 0; a < from->rank && to->dims[i] > 1; a++)
            strides[i] += map[a].step[i] / map[a].divisor * place[a];
    }
    return offset;
}

bool view_from_reshape(view_axis *map, const type *from, const type *to) {
    int64_t strides[MAX_RANK];
    type_strides(to, strides);
    return view_from_strides(map, from, to, strides, 0);
}

// The largest factor of the divisor that also divides every position.
static int64_t common_factor(const view_axis *axis, const type *to) {
    int64_t factor = gcd64(axis->offset, axis->divisor);
    for (int i = 0; i < to->rank && factor > 1; i++)
        if (to->dims[i] > 1)
            factor = gcd64(axis->step[i], factor);
    return factor;
}

static bool axis_in_range(const view_axis *axis, int64_t size, const type *to) {
    view_span span = view_axis_span(axis, to);
    return span.low >= 0 && span.high / axis->divisor < size &&
           (axis->divisor == 1 || common_factor(axis, to) == axis->divisor);
}

bool view_in_range(const view_axis *map, const type *from, const type *to) {
    for (int a = 0; a < from->rank; a++)
        if (!axis_in_range(&map[a], from->dims[a], to))
            return type_count(to) == 0;
    return true;
}

bool view_is_identity(const view_axis *map, const type *from, const type *to) {
    if (!type_same_shape(from, to))
        return false;
    for (int a = 0; a < from->rank; a++) {
        bool moves = to->dims[a] > 1;
        if (map[a].offset || drivers(&map[a], to) != (moves ? BIT(a) : 0) ||
            (moves && map[a].step[a] != map[a].divisor))
            return false;
    }
    return true;
}

uint64_t view_repeated_axes(const view_axis *map, int from_rank, const type *to) {
    uint64_t axes = type_long_axes(to);
    for (int a = 0; a < from_rank; a++)
        axes &= ~drivers(&map[a], to);
    return axes;
}

bool view_keeps_order(const view_axis *map, const type *from, const type *to) {
    int64_t strides[MAX_RANK];
    int64_t in_order[MAX_RANK];
    if (type_count(from) != type_count(to) || !view_in_range(map, from, to) ||
        view_strides(strides, map, from, to) != 0)
        return false;
    type_strides(to, in_order);
    each_bit (i, type_long_axes(to))
        if (strides[i] != in_order[i])
            return false;
    return true;
}

void view_normalize(view_axis *map, int from_rank, const type *to) {
    for (view_axis *axis = map; axis < map + from_rank; axis++) {
        for (int i = 0; i < to->rank; i++)
            if (to->dims[i] <= 1)
                axis->step[i] = 0;
        int64_t factor = axis->divisor > 1 ? common_factor(axis, to) : 1;
        if (factor == 1)
            continue;
        axis->offset /= factor;
        axis->divisor /= factor;
        for (int i = 0; i < to->rank; i++)
            axis->step[i] /= factor;
    }
}

// Whether `inner`, on an operand's axis of `size`, gives zero wherever `outer` gives zero for
// missing axis `j` of `middle`. Only then may the step through `middle` be forgotten.
static bool guards(const view_axis *inner, int64_t size, const view_axis *outer, int j,
                   const type *middle, const type *to) {
    int64_t step = inner->step[j];
    if (!step || (outer->divisor > 1 && abs64(step) != 1))
        return false;
    for (int k = 0; k < middle->rank; k++)
        if (k != j && inner->step[k])
            return false;
    int64_t before = inner->offset;
    int64_t after = inner->offset;
    int64_t last = 0;
    if (!add_product(&before, step, -1) || !add_product(&after, step, middle->dims[j]) ||
        !add_product(&last, size - 1, inner->divisor))
        return false;
    view_span span = view_axis_span(outer, to);
    return (span.low >= 0 || (step > 0 ? before < 0 : before > last)) &&
           (span.high / outer->divisor < middle->dims[j] || (step > 0 ? after > last : after < 0));
}

// Writes `inner` in terms of the axes of `to`. Only an axis with one step can pass on a divisor.
static bool substitute(view_axis *result, const view_axis *inner, const view_axis *outer,
                       const type *middle, const type *to) {
    int64_t divisor = 1;
    int used = 0;
    *result = (view_axis){0};
    for (int j = 0; j < middle->rank; j++) {
        if (!inner->step[j])
            continue;
        used++;
        divisor = max64(divisor, outer[j].divisor);
        bool fits = add_product(&result->offset, inner->step[j], outer[j].offset);
        for (int i = 0; i < to->rank && fits; i++)
            fits =
                to->dims[i] <= 1 || add_product(&result->step[i], inner->step[j], outer[j].step[i]);
        if (!fits)
            return false;
    }
    return (divisor == 1 || used == 1) && add_product(&result->offset, inner->offset, divisor) &&
           add_product(&result->divisor, inner->divisor, divisor);
}

bool view_compose(view_axis *map, const view_axis *inner, const view_axis *outer, const type *from,
                  const type *middle, const type *to) {
    for (int j = 0; j < middle->rank; j++) {
        bool safe = axis_in_range(&outer[j], middle->dims[j], to);
        for (int a = 0; a < from->rank && !safe; a++)
            safe = guards(&inner[a], from->dims[a], &outer[j], j, middle, to);
        if (!safe)
            return false;
    }
    for (int a = 0; a < from->rank; a++)
        if (!substitute(&map[a], &inner[a], outer, middle, to))
            return false;
    view_normalize(map, from->rank, to);
    return true;
}

bool view_invert(view_axis *inverse, const view_axis *map, const type *from, const type *to) {
    clear(inverse, to->rank);
    uint64_t unsolved = type_long_axes(to);
    uint64_t spare = (BIT(to->rank) - 1) & ~unsolved;
    for (int a = 0; a < from->rank; a++) {
        uint64_t moved_by = drivers(&map[a], to);
        if (map[a].divisor != 1 || (moved_by & (moved_by - 1)) || (moved_by & ~unsolved))
            return false;
        if (!moved_by && from->dims[a] == 1 && map[a].offset == 0)
            continue;
        // An axis held fixed needs a unit axis of the view, to be out of range on everywhere else.
        int i = next_bit(moved_by ? moved_by : spare, 0);
        if (i >= to->rank)
            return false;
        int64_t step = moved_by ? map[a].step[i] : 1;
        int64_t sign = step < 0 ? -1 : 1;
        inverse[i] = (view_axis){.offset = -sign * map[a].offset, .divisor = abs64(step)};
        inverse[i].step[a] = sign;
        unsolved &= ~BIT(i);
        spare &= ~BIT(i);
    }
    return !unsolved;
}
