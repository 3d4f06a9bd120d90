// Tile sizes. A tile starts as small as vectors and cache lines allow, and grows along the variable
// that is most contiguous, then the next, until it fills its share of cache or of the work. Nothing
// here asks how many threads there are: tasks are made plentiful instead.
#include "passes/cpu/tile.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/product.h"

enum {
    PARALLEL_WORK = 40000, // vector instructions that repay waking other threads
    WANTED_TASKS = 128,
    LEAST_TASK_WORK = 1 << 17,
    LEAST_RUN = 64,      // contiguous elements
    STREAMED_RUN = 512,  // and from memory
    STREAMED_ROWS = 8,   // that a column reduction reads at once
    LONGEST_CHAIN = 256, // additions to one partial result in memory
    SHORTEST_CHAIN = 32,
    PARTIAL_TASKS = 32,
};

uint64_t reduced_grid_vars(const group *g) {
    uint64_t vars = 0;
    vec_each (s, &g->stages)
        vars |= (*s)->along & (BIT(g->rank) - 1);
    return vars;
}

nest whole_nest(pool *p, const stage *s) {
    nest n = {.serial = stage_serial_vars(s), .begin = s->begin, .end = s->end};
    for (int v = 0; v < s->var_count; v++)
        nest_loop(&n, v, range_of(p, s->extent[v]));
    vec_each (r, &s->results)
        vec_push(p->arena, &n.lines,
                 (line){s->array, r->index, r->value, r->factor, s->combine,
                        .reduced = s->kind == STAGE_SCATTER || s->kind == STAGE_SORT ? 0 : s->along,
                        .running = s->kind == STAGE_CUMULATIVE});
    return n;
}

static const stage *heaviest(const group *g, bool products_only) {
    const stage *best = NULL;
    vec_each (s, &g->stages)
        if ((!products_only || (*s)->kind == STAGE_CONTRACT) &&
            (!best || stage_work(*s) > stage_work(best)))
            best = *s;
    return best;
}

static double share_of_grid(const tiling *t) {
    double share = 1;
    for (int v = 0; v < t->group->rank; v++)
        share *= (double)t->size[v] / (double)t->group->extent[v];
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

static void grow_tile(tiling *t, const expr *address, double cache) {
    const group *g = t->group;
    double work = group_work(g);
    double most_work =
        work / WANTED_TASKS > LEAST_TASK_WORK ? work / WANTED_TASKS : LEAST_TASK_WORK;
    most_work = t->parallel ? most_work : work;
    for (uint64_t left = BIT(g->rank) - 1; left;) {
        int v = most_contiguous(left, address);
        left &= ~BIT(v);
        while (t->size[v] < g->extent[v]) {
            int64_t before = t->size[v];
            t->size[v] = min64(2 * before, g->extent[v]);
            if (work * share_of_grid(t) > most_work ||
                group_footprint(t->m.pool->arena, g, t->size) > cache) {
                t->size[v] = before;
                return;
            }
        }
    }
}

// A task along reduced variables leaves a partial result, so it takes several tiles; but not so
// many that its sum grows inaccurate or tasks grow few. The span doubles while both allow.
static void choose_spans(tiling *t, const expr *address, int passes) {
    const group *g = t->group;
    double tasks = 1 / share_of_grid(t);
    int64_t chain = 1, rows = 1;
    each_bit (v, reduced_grid_vars(g))
        rows *= t->size[v];
    // Beside reductions along rows, each row may be added to memory by itself.
    int64_t additions = passes > 1 ? rows : min64(rows, STREAMED_ROWS);
    for (uint64_t left = reduced_grid_vars(g); left;) {
        int v = most_contiguous(left, address);
        left &= ~BIT(v);
        while (t->span[v] < g->extent[v] && 2 * chain * additions <= LONGEST_CHAIN &&
               (chain * rows < SHORTEST_CHAIN || tasks >= 2 * PARTIAL_TASKS || !t->parallel)) {
            t->span[v] *= 2;
            chain *= 2;
            tasks /= 2;
        }
    }
}

// Where rows are so short that reducing them is best done with a row in each lane, all sweeps work
// that way, and scratch is laid out for it.
static int find_strip(const tiling *t) {
    vec_each (s, &t->group->stages) {
        if ((*s)->kind == STAGE_MAP || !((*s)->along >> t->group->rank))
            continue;
        nest n = whole_nest(t->m.pool, *s);
        int lane = nest_choose_lanes(&t->m, &n).var;
        return lane < t->group->rank ? lane : -1;
    }
    return -1;
}

// Partial results are not worth their second kernel if whole reductions make good tiles.
static void try_whole_reductions(tiling *t) {
    const group *g = t->group;
    tiling whole = *t;
    each_bit (v, group_contiguous_vars(g, t->m.target->l2_bytes))
        whole.size[v] = min64(g->extent[v], max64(whole.size[v], STREAMED_RUN));
    each_bit (v, reduced_grid_vars(g))
        whole.size[v] = g->extent[v];
    arena *a = t->m.pool->arena;
    bool cached = 2 * group_footprint(a, g, whole.size) <= (double)t->m.target->l2_bytes;
    // Partial results grow with the grid, which for all pairs is the square of the data.
    double points = (double)stage_count(g->stages.at[0], BIT(g->rank) - 1);
    bool outgrow_data = points / LONGEST_CHAIN > group_footprint(a, g, g->extent);
    if (share_of_grid(&whole) * PARTIAL_TASKS <= 2 && (cached || outgrow_data))
        *t = whole;
}

static void choose_plain_tiles(tiling *t, int passes) {
    const group *g = t->group;
    const target *cpu = t->m.target;
    nest n = whole_nest(t->m.pool, heaviest(g, false));
    expr_vec exprs = nest_exprs(t->m.pool, &n);
    const expr *address = nest_main_address(&n, &exprs);
    t->strip = find_strip(t);
    int lane = t->strip >= 0 ? t->strip : nest_choose_lanes(&t->m, &n).var;
    uint64_t contiguous = group_contiguous_vars(g, 0), reduced = n.lines.at[0].reduced;
    bool transposes = __builtin_popcountll(contiguous) > 1;
    int64_t run = transposes ? 2 * LEAST_RUN : LEAST_RUN;
    uint64_t streamed = transposes ? group_contiguous_vars(g, 4 * cpu->l2_bytes) : 0;
    for (int v = 0; v < g->rank; v++) {
        int64_t least = contiguous & BIT(v) ? run : reduced & BIT(v) ? STREAMED_ROWS : 1;
        if (v == lane)
            least = max64(least, (int64_t)t->m.lanes * (n.vars >> g->rank || reduced ? 4 : 8));
        // As long as lets a transposed tile of 8-byte elements fill half of L2.
        if (v == lane && streamed & BIT(v))
            least =
                max64(least, min64(STREAMED_RUN, cpu->l2_bytes / 16 / run / LEAST_RUN * LEAST_RUN));
        t->size[v] = min64(least, g->extent[v]);
    }
    if (reduced_grid_vars(g) && passes == 1)
        try_whole_reductions(t);
    // One sweep needs no cache at all, and long runs suit the prefetchers.
    bool revisits = passes > 1 || transposes;
    grow_tile(t, address, (double)(revisits ? cpu->l1_bytes * 3 / 4 : cpu->l2_bytes / 4));
    for (int v = 0; v < g->rank; v++)
        t->span[v] = t->size[v];
    choose_spans(t, address, passes);
}

void choose_tiles(tiling *t, int passes) {
    const group *g = t->group;
    const stage *product = heaviest(g, true);
    t->strip = -1;
    t->parallel = group_work(g) / t->m.lanes >= PARALLEL_WORK;
    if (!product) {
        choose_plain_tiles(t, passes);
        return;
    }
    product_tiles(t, product);
    for (int v = 0; v < g->rank; v++)
        t->span[v] = t->size[v];
}
