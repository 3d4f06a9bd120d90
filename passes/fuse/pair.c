// Putting two groups on one grid. A variable of each can be the same grid variable if both have it
// as the same digit of their addresses in an array, and if that is so for every array that the
// earlier group writes and the later one reads. Variables with no such partner leave the grid.
//
// Say one group writes y[1024 i + j], and the next sums y[1024 r + c] over c. The row is the digit
// of stride 1024 in both, so i and r become one variable. c is not in a grid, so j leaves it. If
// the writer had the single variable n in y[n], it is first split into those two digits.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/fuse/fuse.h"

// The stride at which every address of the group in `a` has grid variable `v` as a digit, so that
// the address tells its value. 0 if there is none, and -1 if the group does not use `a`.
static int64_t shared_stride(pool *p, const group *g, const array *a, int v) {
    int64_t stride = -1;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses) {
            if (use->array != a)
                continue;
            stride = stride > 0 ? stride : i_stride(use->index, v);
            if (stride <= 0 || stride == IRREGULAR ||
                i_digit(p, use->index, stride, g->extent[v]) != i_var(p, v, g->extent[v]))
                return 0;
        }
    return stride;
}

// Splits a variable of `s`, if one allows it, so that a part has `stride` and `extent` in `a`.
static void carve_var(pool *p, stage *s, const array *a, int64_t stride, int64_t extent) {
    each_bit (v, stage_grid_vars(s)) {
        int64_t own = i_stride(stage_address(s, a), v);
        if (own <= 0 || own == IRREGULAR || stride % own != 0 ||
            s->extent[v] % (stride / own * extent) != 0 || s->var_count + 2 > MAX_STAGE_VARS)
            continue;
        bool is_outermost = s->extent[v] == stride / own * extent;
        if (!stage_can_split(s, v, is_outermost ? stride / own : stride / own * extent))
            continue;
        if (stride > own)
            stage_split(p, s, v, stride / own);
        if (s->extent[v] > extent)
            stage_split(p, s, v, extent);
        return;
    }
}

group *group_to_match(pool *p, const stage *s, const group *later, const array *through) {
    stage *copy = stage_copy(p, s);
    if (through)
        stage_join_all(p, copy, 0);
    for (int v = 0; through && v < later->rank; v++) {
        int64_t stride = shared_stride(p, later, through, v);
        if (stride > 0)
            carve_var(p, copy, through, stride, later->extent[v]);
    }
    return group_of(p, copy);
}

static bool are_partners(pool *p, const group *earlier, int u, const group *later, int v,
                         const array *through) {
    int64_t stride =
        earlier->extent[u] == later->extent[v] ? shared_stride(p, later, through, v) : 0;
    if (stride <= 0 || stride != shared_stride(p, earlier, through, u))
        return false;
    vec_each (s, &earlier->stages) {
        stride = shared_stride(p, later, (*s)->array, v);
        if (stride >= 0 && (stride == 0 || (*s)->shares_array ||
                            stride != shared_stride(p, earlier, (*s)->array, u)))
            return false;
    }
    return true;
}

static void add_stages(pool *p, group *to, const group *from, const int *grid) {
    bool renumbered = false;
    for (int v = 0; v < to->rank; v++)
        renumbered |= grid[v] != v;
    vec_each (member, &from->stages) {
        stage *s = renumbered ? stage_copy(p, *member) : *member;
        if (renumbered)
            stage_bring_forward(p, s, grid, to->rank);
        vec_push(p->arena, &to->stages, s);
    }
}

group *group_union(pool *p, const group *earlier, const group *later, const array *through) {
    group *both = NEW(p->arena, group);
    int early_grid[MAX_STAGE_VARS], late_grid[MAX_STAGE_VARS];
    for (int v = 0; through && v < later->rank; v++)
        for (int u = 0; u < earlier->rank; u++)
            if (are_partners(p, earlier, u, later, v, through)) {
                both->extent[both->rank] = later->extent[v];
                early_grid[both->rank] = u;
                late_grid[both->rank++] = v;
                break;
            }
    add_stages(p, both, earlier, early_grid);
    add_stages(p, both, later, late_grid);
    both->boundary = later->boundary;
    return both;
}
