// Lanes come first, then the kind, the sweeps and the tile. Contractions and scatters have rules of
// their own. Any other tile starts as small as vectors and cache lines allow, and grows along the
// variable that is most contiguous, then the next, until it fills its share of cache or of the
// work. It never asks how many threads there are: tasks are made plentiful instead.
#include "passes/cpu/choose.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/chain_choice.h"
#include "passes/cpu/packed.h"
#include "passes/cpu/product.h"
#include "passes/cpu/scatter.h"
#include "passes/cpu/sweep.h"

#include <math.h>
#include <string.h>

// The variables of the grid that some stage reduces.
static uint64_t reduced_grid_vars(const group *g) {
    uint64_t vars = 0;
    vec_each (s, &g->stages)
        vars |= (*s)->along & (BIT(g->rank) - 1);
    return vars;
}

static const stage *heaviest(const group *g, bool products_only) {
    const stage *best = NULL;
    vec_each (s, &g->stages)
        if ((!products_only || (*s)->kind == STAGE_CONTRACT) &&
            (!best || stage_work(*s) > stage_work(best)))
            best = *s;
    return best;
}

static double share_of_grid(const group *g, const int64_t *size) {
    double share = 1;
    for (int v = 0; v < g->rank; v++)
        share *= (double)size[v] / (double)g->extent[v];
    return share;
}

// The grid variable, of those in `vars`, that moves `address` least.
static int most_contiguous(uint64_t vars, const expr *address) {
    int best = -1;
    int64_t least = INT64_MAX;
    each_bit (v, vars) {
        int64_t stride = abs64(i_stride(address, v));
        stride = stride == 0 ? INT64_MAX : stride;
        best = stride <= least ? v : best;
        least = min64(least, stride);
    }
    return best;
}

static void grow_tile(const chooser *c, const expr *address, double cache) {
    const group *g = c->group;
    double work = group_work(g);
    double sure_work = group_has_limits(g) ? 0 : work; // a limit may leave little of it
    double most_work = fmax(sure_work / WANTED_TASKS, LEAST_TASK_WORK);
    most_work = c->schedule->parallel ? most_work : work;
    for (uint64_t left = BIT(g->rank) - 1; left;) {
        int v = most_contiguous(left, address);
        left &= ~BIT(v);
        while (c->schedule->size[v] < g->extent[v]) {
            int64_t before = c->schedule->size[v];
            c->schedule->size[v] = min64(2 * before, g->extent[v]);
            if (work * share_of_grid(g, c->schedule->size) > most_work ||
                group_footprint(c->m.pool->arena, g, c->schedule->size) > cache) {
                c->schedule->size[v] = before;
                return;
            }
        }
    }
}

// A task along reduced variables leaves a partial result, so it takes several tiles; but not so
// many that its sum grows inaccurate or tasks grow few. The span doubles while both allow.
static void choose_spans(const chooser *c, const expr *address) {
    const group *g = c->group;
    double tasks = 1 / share_of_grid(g, c->schedule->size);
    int64_t chain = 1, rows = 1;
    each_bit (v, reduced_grid_vars(g))
        rows *= c->schedule->size[v];
    // Beside reductions along rows, each row may be added to memory by itself.
    int64_t additions = c->schedule->sweep_count > 1 ? rows : min64(rows, STREAMED_ROWS);
    for (uint64_t left = reduced_grid_vars(g); left;) {
        int v = most_contiguous(left, address);
        left &= ~BIT(v);
        while (c->schedule->span[v] < g->extent[v] && 2 * chain * additions <= LONGEST_CHAIN &&
               (chain * rows < SHORTEST_CHAIN || tasks >= 2 * PARTIAL_TASKS ||
                !c->schedule->parallel)) {
            c->schedule->span[v] *= 2;
            chain *= 2;
            tasks /= 2;
        }
    }
}

// Where rows are so short that reducing them is best done with a row in each lane, all sweeps work
// that way, and scratch is laid out for it.
static int find_strip(const chooser *c) {
    vec_each (s, &c->group->stages) {
        if ((*s)->kind == STAGE_MAP || !((*s)->along >> c->group->rank))
            continue;
        nest n = whole_nest(c->m.pool, *s);
        int lane = nest_choose_lanes(&c->m, &n).var;
        return lane < c->group->rank ? lane : NO_AXIS;
    }
    return NO_AXIS;
}

// Partial results are not worth their second kernel if whole reductions make good tiles.
static void try_whole_reductions(const chooser *c) {
    const group *g = c->group;
    int64_t whole[MAX_STAGE_VARS];
    memcpy(whole, c->schedule->size, sizeof whole);
    each_bit (v, group_contiguous_vars(g, c->m.target->l2_bytes))
        whole[v] = min64(g->extent[v], max64(whole[v], STREAMED_RUN));
    each_bit (v, reduced_grid_vars(g))
        whole[v] = g->extent[v];
    arena *a = c->m.pool->arena;
    bool cached = 2 * group_footprint(a, g, whole) <= (double)c->m.target->l2_bytes;
    // Partial results grow with the grid, which for all pairs is the square of the data.
    double points = (double)stage_count(g->stages.at[0], BIT(g->rank) - 1);
    bool outgrow_data = points / LONGEST_CHAIN > group_footprint(a, g, g->extent);
    if (share_of_grid(g, whole) * PARTIAL_TASKS <= 2 && (cached || outgrow_data))
        memcpy(c->schedule->size, whole, sizeof whole);
}

static void choose_plain_tiles(const chooser *c) {
    const group *g = c->group;
    const target *cpu = c->m.target;
    nest n = whole_nest(c->m.pool, heaviest(g, false));
    expr_vec exprs = nest_exprs(c->m.pool, &n);
    const expr *address = nest_main_address(&n, &exprs);
    c->schedule->strip = find_strip(c);
    int lane = c->schedule->strip >= 0 ? c->schedule->strip : nest_choose_lanes(&c->m, &n).var;
    uint64_t contiguous = group_contiguous_vars(g, 0), reduced = n.lines.at[0].reduced;
    bool transposes = __builtin_popcountll(contiguous) > 1;
    int64_t run = transposes ? 2 * LEAST_RUN : LEAST_RUN;
    uint64_t streamed = transposes ? group_contiguous_vars(g, FAR_TRANSPOSE * cpu->l2_bytes) : 0;
    for (int v = 0; v < g->rank; v++) {
        int64_t least = contiguous & BIT(v) ? run : reduced & BIT(v) ? STREAMED_ROWS : 1;
        if (v == lane)
            least = max64(least, (int64_t)c->m.lanes *
                                     (n.vars >> g->rank || reduced ? SUM_VECTORS : MAP_VECTORS));
        // As long as lets a transposed tile of 8-byte elements fill half of L2.
        if (v == lane && streamed & BIT(v))
            least =
                max64(least, min64(STREAMED_RUN, cpu->l2_bytes / 16 / run / LEAST_RUN * LEAST_RUN));
        c->schedule->size[v] = min64(least, g->extent[v]);
    }
    if (reduced_grid_vars(g) && c->schedule->sweep_count == 1)
        try_whole_reductions(c);
    // One sweep needs no cache at all, and long runs suit the prefetchers.
    bool revisits = c->schedule->sweep_count > 1 || transposes || c->schedule->strip >= 0;
    grow_tile(c, address,
              (double)(revisits ? cpu->l1_bytes * REVISITED_QUARTERS / 4
                                : cpu->l2_bytes * SWEPT_QUARTERS / 4));
    for (int v = 0; v < g->rank; v++)
        c->schedule->span[v] = c->schedule->size[v];
    choose_spans(c, address);
}

static bool has_wide_values(const group *g) {
    vec_each (s, &g->stages) {
        vec_each (e, &(*s)->exprs)
            if ((*e)->kind > X_MOD && (*e)->vars && dtype_size((*e)->dtype) == 8)
                return true;
        if (dtype_size((*s)->array->dtype) == 8 ||
            dtype_size((*s)->results.at[0].value->dtype) == 8)
            return true;
    }
    return false;
}

static double group_cycles(const machine *m, const group *g) {
    double cycles = 0;
    vec_each (at, &g->stages) {
        const stage *s = *at;
        nest n = whole_nest(m->pool, s);
        bool fits = dtype_size(s->results.at[0].value->dtype) * m->lanes <= m->target->vector_bytes;
        if (stage_is_product(s))
            cycles += fits ? s->points / m->lanes : INFINITY;
        else
            cycles +=
                nest_choose_lanes(m, &n).cycles * s->points / (double)stage_count(s, stage_vars(s));
    }
    return cycles;
}

// Lanes for 4-byte values, with any stage that has 8-byte ones left scalar, or else half as many.
static int choose_lanes(pool *p, const group *g, const target *t) {
    machine narrow = {.pool = p, .target = t, .lanes = t->vector_bytes / 4}, wide = narrow;
    wide.lanes /= 2;
    bool halve = has_wide_values(g) && group_cycles(&wide, g) < group_cycles(&narrow, g);
    return halve ? wide.lanes : narrow.lanes;
}

cpu_schedule *cpu_choose(pool *p, const group *g, const target *t, int lanes, bool general) {
    cpu_schedule *s =
        arena_alloc(p->arena, sizeof *s + (size_t)g->stages.count * sizeof(sweep_choice), 1);
    s->lanes = lanes ? lanes : choose_lanes(p, g, t);
    s->parallel = group_work(g) / s->lanes >= PARALLEL_WORK;
    s->general = general;
    s->strip = NO_AXIS;
    const chooser c = {{.pool = p, .target = t, .lanes = s->lanes}, g, s};
    if (choose_scatter(&c))
        return s;
    s->rank = g->rank;
    if (group_is_chain(g)) {
        choose_chain(&c);
        return s;
    }
    choose_sweeps(&c);
    if (choose_packed(&c))
        return s;
    const stage *largest = heaviest(g, true);
    if (largest)
        choose_products(&c, largest);
    else
        choose_plain_tiles(&c);
    return s;
}
