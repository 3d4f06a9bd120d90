// Each answer about a random small map is compared with visiting every element.
#include "ir/graph/view.h"
#include "tests/support/graphs.h"

enum { ROUNDS = 100000, PADDING = -1 };

static int64_t between(int64_t low, int64_t high) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(state >> 33) % (high - low + 1);
}

static type some_type(void) {
    type t = {.rank = (int)between(0, 3)};
    for (int i = 0; i < t.rank; i++)
        t.dims[i] = between(1, 4);
    return t;
}

static void some_map(view_axis *map, const type *from, const type *to) {
    for (int a = 0; a < from->rank; a++) {
        map[a] = (view_axis){.divisor = between(0, 5) ? 1 : 2};
        map[a].offset = between(0, 1) ? 0 : between(-2, 3);
        for (int64_t steps = between(0, 3) ? 1 : between(0, 2); steps > 0 && to->rank; steps--) {
            int64_t step = between(0, 2) ? 1 : between(-2, 2);
            map[a].step[between(0, to->rank - 1)] = step;
        }
    }
}

// The element of `from` that element `i` of the view is, both in row-major order.
static int64_t source_of(const view_axis *map, const type *from, const type *to, int64_t i) {
    int64_t element = 0;
    for (int a = 0; a < from->rank && i != PADDING; a++) {
        int64_t position = map[a].offset;
        for (int64_t k = to->rank - 1, rest = i; k >= 0; rest /= to->dims[k--])
            position += map[a].step[k] * (rest % to->dims[k]);
        if (position < 0 || position % map[a].divisor || position / map[a].divisor >= from->dims[a])
            return PADDING;
        element = element * from->dims[a] + position / map[a].divisor;
    }
    return i == PADDING ? PADDING : element;
}

Test(view, composing_equals_reading_through_both) {
    int composed = 0, with_padding = 0, wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        type from = some_type(), middle = some_type(), to = some_type();
        view_axis inner[3], outer[3], both[3];
        some_map(inner, &from, &middle);
        some_map(outer, &middle, &to);
        if (!view_compose(both, inner, outer, &from, &middle, &to)) {
            wrong += view_in_range(outer, &middle, &to) && middle.rank == 1;
            continue;
        }
        composed++;
        with_padding += !view_in_range(outer, &middle, &to);
        for (int64_t i = 0; i < type_count(&to); i++)
            wrong += source_of(both, &from, &to, i) !=
                     source_of(inner, &from, &middle, source_of(outer, &middle, &to, i));
    }
    cr_expect_eq(wrong, 0);
    cr_expect(composed > ROUNDS / 4 && with_padding > ROUNDS / 200, "%d, %d", composed,
              with_padding);
}

Test(view, range_identity_order_and_strides_are_as_visiting_finds) {
    int wrong = 0, from_strides = 0;
    for (int round = 0; round < ROUNDS; round++) {
        type from = some_type(), to = round % 2 ? some_type() : from;
        view_axis map[3], again[3];
        some_map(map, &from, &to);
        bool pads = false, in_order = type_count(&from) == type_count(&to);
        for (int64_t i = 0; i < type_count(&to); i++) {
            int64_t element = source_of(map, &from, &to, i);
            pads |= element == PADDING;
            in_order &= element == i;
        }
        wrong += view_in_range(map, &from, &to) == pads;
        wrong += view_is_identity(map, &from, &to) != (in_order && type_same_shape(&from, &to));
        wrong += view_keeps_order(map, &from, &to) != in_order;
        int64_t strides[MAX_RANK];
        if (pads ||
            !view_from_strides(again, &from, &to, strides, view_strides(strides, map, &from, &to)))
            continue;
        from_strides++;
        for (int64_t i = 0; i < type_count(&to); i++)
            wrong += source_of(again, &from, &to, i) != source_of(map, &from, &to, i);
    }
    cr_expect_eq(wrong, 0);
    cr_expect_gt(from_strides, ROUNDS / 4);
}

Test(view, an_inverse_puts_elements_back_and_pads_the_rest) {
    int inverted = 0, wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        type from = some_type(), to = some_type();
        view_axis map[3], inverse[3];
        some_map(map, &from, &to);
        if (!view_invert(inverse, map, &from, &to))
            continue;
        inverted++;
        for (int64_t element = 0; element < type_count(&from); element++) {
            int64_t reader = PADDING;
            for (int64_t i = 0; i < type_count(&to); i++)
                reader = source_of(map, &from, &to, i) == element ? i : reader;
            wrong += source_of(inverse, &to, &from, element) != reader;
        }
    }
    cr_expect_eq(wrong, 0);
    cr_expect_gt(inverted, ROUNDS / 10);
}

Test(view, a_reshape_is_a_view_unless_axes_merge) {
    view_axis map[MAX_RANK];
    cr_expect(view_from_reshape(map, TYPE(F32, 6, 1, 4), TYPE(F32, 2, 3, 2, 1, 2)));
    cr_expect_not(view_from_reshape(map, TYPE(F32, 2, 3), TYPE(F32, 6)));
    cr_expect_not(view_from_reshape(map, TYPE(F32, 2, 3), TYPE(F32, 3, 2)));
}
