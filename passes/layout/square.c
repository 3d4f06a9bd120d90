// Each value of a square is a node of its own, so a transform is plain additions with no zeros in
// it.
#include "passes/layout/square.h"

static int row_count(const square *s) { return s->axes == 1 ? 1 : s->size; }

square square_transformed(graph *g, const square *s, line_transform *transform, int size) {
    square rows = {.axes = s->axes, .size = size}, both = rows;
    for (int i = 0; i < row_count(s); i++)
        transform(g, s->at[i], rows.at[i]);
    if (s->axes == 1)
        return rows;
    for (int j = 0; j < size; j++) {
        ref in[LONGEST_SIDE] = {0}, out[LONGEST_SIDE];
        for (int i = 0; i < s->size; i++)
            in[i] = rows.at[i][j];
        transform(g, in, out);
        for (int i = 0; i < size; i++)
            both.at[i][j] = out[i];
    }
    return both;
}

square square_of_views(graph *g, ref x, const type *to, const view_axis *map, const int *along,
                       int axes, int size) {
    square s = {.axes = axes, .size = size};
    for (int i = 0; i < row_count(&s); i++)
        for (int j = 0; j < size; j++) {
            view_axis moved[MAX_RANK];
            for (int a = 0; a < type_at(g, x)->rank; a++)
                moved[a] = map[a];
            moved[along[0]].offset += i;
            moved[along[axes - 1]].offset += j;
            s.at[i][j] = g_view(g, x, to, moved);
        }
    return s;
}

square square_of_slices(graph *g, ref x, const int *along, int axes, int size) {
    const type *from = type_at(g, x);
    type to = {from->dtype};
    view_axis map[MAX_RANK];
    for (int a = 0; a < from->rank; a++) {
        map[a] = (view_axis){.divisor = 1};
        if (a == along[0] || a == along[axes - 1])
            continue;
        map[a].step[to.rank] = 1;
        to.dims[to.rank++] = from->dims[a];
    }
    return square_of_views(g, x, &to, map, along, axes, size);
}

static ref one_of(graph *g, const ref *parts, int count, int axis) {
    type numbers = type_as(type_at(g, parts[0]), FRIT_I64);
    ref chosen = parts[0], position = g_iota(g, &numbers, axis);
    for (int i = 1; i < count; i++)
        chosen =
            g_where(g, g_binary(g, OP_EQ, position, g_number(g, &numbers, i)), parts[i], chosen);
    return chosen;
}

ref square_stacked(graph *g, const square *s, const int *along) {
    const type *part = type_at(g, s->at[0][0]);
    uint64_t added = bits_of(along, s->axes);
    type to = {part->dtype, part->rank + s->axes};
    view_axis map[MAX_RANK];
    for (int axis = 0, a = 0; axis < to.rank; axis++) {
        to.dims[axis] = added & BIT(axis) ? s->size : part->dims[a];
        if (added & BIT(axis))
            continue;
        map[a] = (view_axis){.divisor = 1};
        map[a++].step[axis] = 1;
    }
    ref rows[LONGEST_SIDE] = {0}, row[LONGEST_SIDE] = {0};
    for (int i = 0; i < row_count(s); i++) {
        for (int j = 0; j < s->size; j++)
            row[j] = g_view(g, s->at[i][j], &to, map);
        rows[i] = one_of(g, row, s->size, along[s->axes - 1]);
    }
    return one_of(g, rows, row_count(s), along[0]);
}
