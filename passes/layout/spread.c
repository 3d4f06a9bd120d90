// Position p of such a sum takes tap t only if the stride divides p + offset - t. So positions go
// in runs of one stride, and each *phase* of a run has taps of its own. The phases are written out
// side by side. Every element of the windows is then read just once, and so needs no array.
#include "passes/layout/spread.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "ir/target/tuning.h"
#include "passes/layout/convolution.h"

typedef struct spread {
    int axis;          // of the source
    int position, tap; // axes of the view
} spread;

// The one of `axes` that moves along `map`, if it takes single steps. Otherwise -1.
static int only_mover(const view_axis *map, uint64_t axes) {
    int found = -1;
    each_bit (axis, axes) {
        if (map->step[axis] && (found >= 0 || abs64(map->step[axis]) != 1))
            return -1;
        found = map->step[axis] ? axis : found;
    }
    return found;
}

// Makes `axis` go through `count` of its positions: from `first`, by `step`.
static void take_every(reading *x, int rank, int axis, int64_t first, int64_t step, int64_t count) {
    for (int a = 0; a < rank; a++) {
        x->map[a].offset += first * x->map[a].step[axis];
        x->map[a].step[axis] *= step;
    }
    x->type.dims[axis] = count;
}

// The sums, with a position for each run, and with the phases of `count` axes as last axes.
static ref phases_of(graph *g, const reading *x, uint64_t axes, const spread *s, int count) {
    if (!count)
        return g_reduce(g, OP_SUM, g_view(g, x->source, &x->type, x->map), axes);
    const view_axis *map = &x->map[s->axis];
    int64_t stride = map->divisor;
    int rank = type_at(g, x->source)->rank;
    ref chosen = NO_REF;
    for (int64_t phase = 0; phase < stride; phase++) {
        reading part = *x;
        int64_t at = map->offset + map->step[s->position] * phase;
        int64_t first = floor_mod(-at * map->step[s->tap], stride);
        take_every(&part, rank, s->position, phase, stride,
                   ceil_div(x->type.dims[s->position], stride));
        take_every(&part, rank, s->tap, first, stride,
                   ceil_div(x->type.dims[s->tap] - first, stride));
        ref sums = phases_of(g, &part, axes, s + 1, count - 1);
        type all = *type_at(g, sums);
        view_axis same[MAX_RANK];
        view_identity(same, all.rank);
        all.dims[all.rank++] = stride;
        sums = g_view(g, sums, &all, same);
        type numbers = type_as(&all, FRIT_I64);
        ref is_own = g_binary(g, OP_EQ, g_iota(g, &numbers, all.rank - 1),
                              g_number(g, &numbers, (double)phase));
        chosen = phase ? g_where(g, is_own, sums, chosen) : sums;
    }
    return chosen;
}

ref sum_without_gaps(graph *g, const reading *x, uint64_t axes) {
    spread all[MAX_RANK];
    int count = 0;
    int64_t phases = 1;
    uint64_t free = type_long_axes(&x->type);
    for (int a = 0; a < type_at(g, x->source)->rank; a++) {
        spread s = {a, only_mover(&x->map[a], type_long_axes(&x->type) & ~axes),
                    only_mover(&x->map[a], axes)};
        if (x->map[a].divisor == 1 || s.position < 0 || s.tap < 0 ||
            ~free & (BIT(s.position) | BIT(s.tap)) || x->type.dims[s.tap] < x->map[a].divisor)
            continue;
        free &= ~(BIT(s.position) | BIT(s.tap));
        phases = min64(phases * x->map[a].divisor, MOST_UNROLLED);
        all[count++] = s;
    }
    int rank = x->type.rank;
    if (!count || phases > SHORT_AXIS + 1 || rank + count > MAX_RANK)
        return NO_REF;
    int order[MAX_RANK], place = 0;
    uint64_t unrolled = 0;
    type whole = type_reduced(&x->type, axes), runs = whole;
    for (int axis = 0; axis < rank; axis++) {
        order[place++] = axis;
        for (int i = 0; i < count; i++)
            if (all[i].position == axis) {
                runs.dims[axis] = round_up(whole.dims[axis], x->map[all[i].axis].divisor);
                unrolled |= BIT(place);
                order[place++] = rank + count - 1 - i;
            }
    }
    ref sums = in_slabs(g, g_permute(g, phases_of(g, x, axes, all, count), order), unrolled);
    view_axis same[MAX_RANK];
    view_identity(same, rank);
    return g_view(g, g_reshape(g, sums, &runs), &whole, same);
}
