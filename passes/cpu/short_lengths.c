// Tiles can be cut short at run time, but which factor is packed cannot change. Many rows repay
// packing a layer's weights; for a few it is far quicker to pack the rows, and read the weights
// where they lie. So the schedule is chosen again for shorter and shorter extents, to see whether
// that happens.
#include "passes/cpu/short_lengths.h"

#include "base/integer.h"
#include "ir/target/cpu_tuning.h"
#include "passes/cpu/choose.h"

// The one variable of the grid with a limit, if two kernels could share out its lengths; or -1.
// They could not if either left partial results.
static int varying_var(pool *p, const group *g) {
    uint64_t grid = BIT(g->rank) - 1, sides = 0, limited = 0;
    vec_each (s, &g->stages) {
        if ((*s)->along & grid)
            return -1;
        sides |= (*s)->kind == STAGE_CONTRACT ? stage_side(*s, false) | stage_side(*s, true) : 0;
    }
    each_bit (v, sides & grid)
        limited |= group_limit(p, g, v) ? BIT(v) : 0;
    return __builtin_popcountll(limited) == 1 ? next_bit(limited, 0) : -1;
}

static const group *shortened(pool *p, const group *g, int v, int64_t extent) {
    group *copy = arena_copy(p->arena, g, 1, sizeof *g);
    copy->stages = (stage_vec){0};
    copy->extent[v] = extent;
    vec_each (original, &g->stages) {
        stage *s = stage_copy(p, *original);
        s->extent[v] = extent;
        stage_update(p, s);
        vec_push(p->arena, &copy->stages, s);
    }
    return copy;
}

static bool packs_other_factor(const cpu_schedule *a, const cpu_schedule *b) {
    for (int i = 0; i < a->sweep_count; i++)
        if (a->sweeps[i].kind == SWEEP_PRODUCT &&
            a->sweeps[i].product.second_across != b->sweeps[i].product.second_across)
            return true;
    return false;
}

const group *find_short_lengths(pool *p, const group *g, const target *t, served_lengths *few) {
    int v = group_has_limits(g) ? varying_var(p, g) : -1;
    const expr *limit = v >= 0 ? group_limit(p, g, v) : NULL;
    const cpu_schedule *usual = limit ? cpu_choose(p, g, t, 0, false) : NULL;
    for (int64_t most = LONGEST_SHORT; usual && most >= max64(USUAL_SHORT, limit->low); most /= 2) {
        const group *model = most < limit->high ? shortened(p, g, v, most) : NULL;
        if (model && packs_other_factor(usual, cpu_choose(p, model, t, 0, false))) {
            *few = (served_lengths){v, 0, most};
            return model;
        }
    }
    return NULL;
}
