// Tiles can be cut short at run time, but which factor is packed cannot change. Many rows repay
// packing a layer's weights; for a few it is far quicker to pack the rows, and read the weights
// where they lie. That holds only while the rows nearly fill their vectors. So the schedule is
// chosen again for each band of short lengths, and those that pack the other factor get a kernel.
// The very shortest get one more, whose panel is narrow enough to stay in L1 or is read only once.
#include "passes/cpu/short_lengths.h"

#include "base/integer.h"
#include "ir/target/cpu_tuning.h"
#include "passes/cpu/choose.h"
#include "passes/cpu/half_rows.h"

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

static bool has_other_tiles(const cpu_schedule *a, const cpu_schedule *b) {
    for (int i = 0; i < a->sweep_count; i++)
        if (a->sweeps[i].kind == SWEEP_PRODUCT &&
            (a->sweeps[i].product.second_across != b->sweeps[i].product.second_across ||
             a->sweeps[i].product.vectors != b->sweeps[i].product.vectors))
            return true;
    return false;
}

// The lengths past USUAL_SHORT that pack another factor than `usual` does.
static variant middle_variant(pool *p, const group *g, const target *t, int v,
                              const cpu_schedule *usual) {
    variant middle = {{v}};
    int64_t end = min64(group_limit(p, g, v)->high, (int64_t)LAST_BAND * BAND);
    for (int64_t length = USUAL_SHORT + BAND; length < end; length += BAND) {
        const group *model = shortened(p, g, v, length);
        if (has_other_tiles(usual, cpu_choose(p, model, t, 0, false)))
            middle = (variant){{v, middle.serves.bands | BIT(length / BAND)}, model};
        else if (length % usual->lanes == 0) // it will not get better than with full vectors
            break;
    }
    return middle;
}

static bool has_wide_panel(const group *g, const cpu_schedule *s, int v) {
    for (int i = 0; s->kind == CPU_PRODUCT && i < g->stages.count; i++) {
        const sweep_choice *sweep = &s->sweeps[s->sweep_of[i]];
        if (sweep->kind == SWEEP_PRODUCT &&
            stage_side(g->stages.at[i], sweep->product.second_across) == BIT(v))
            return s->size[v] > USUAL_SHORT;
    }
    return false;
}

static variant_vec short_variants(pool *p, const group *g, const target *t, int v) {
    variant_vec all = {0};
    const expr *limit = group_limit(p, g, v);
    if (limit->high <= USUAL_SHORT)
        return all;
    const cpu_schedule *usual = cpu_choose(p, g, t, 0, false);
    variant shortest = {{v, BIT(USUAL_SHORT / BAND + 1) - 2}, shortened(p, g, v, USUAL_SHORT)};
    variant middle = middle_variant(p, g, t, v, usual);
    if (limit->low <= USUAL_SHORT &&
        (has_wide_panel(g, usual, v) ||
         has_other_tiles(usual, cpu_choose(p, shortest.model, t, 0, false))))
        vec_push(p->arena, &all, shortest);
    if (middle.model && limit->low <= middle.model->extent[v])
        vec_push(p->arena, &all, middle);
    return all;
}

variant_vec variants_by_length(pool *p, const group *g, const target *t) {
    int v = group_has_limits(g) ? varying_var(p, g) : -1;
    int rows = -1;
    const group *plain = as_plain_sums(p, g, t, &rows);
    if (plain && g->extent[rows] <= BAND)
        return variants_by_length(p, plain, t);
    variant_vec all = v >= 0 ? short_variants(p, g, t, v) : (variant_vec){0};
    vec_each (each, &all) {
        each->group = g;
        each->serves.bands &= plain && rows == v ? ~BIT(1) : UINT64_MAX;
    }
    if (plain && rows == v)
        vec_push(p->arena, &all, (variant){{v, BIT(1)}, shortened(p, plain, v, BAND), plain});
    served_lengths rest =
        all.count ? (served_lengths){v, BIT(LAST_BAND + 1) - 2} : (served_lengths){0};
    vec_each (each, &all)
        rest.bands &= ~each->serves.bands;
    vec_push(p->arena, &all, (variant){rest, g, g});
    return all;
}
