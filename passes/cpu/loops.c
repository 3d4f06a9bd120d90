// Loops go in the order of memory, with what is reduced innermost so that it stays in registers.
// The lanes' loop takes several vectors a step where one would leave the processor waiting.
#include "passes/cpu/loops.h"

#include "base/integer.h"
#include "ir/loop/index.h"

// A line of cache that is only partly streamed costs many times an ordinary store.
bool can_stream(const loops *l, const line *ln) {
    if (!ln->stream || l->lane < 0 || i_stride(ln->index, l->lane) != 1)
        return false;
    int64_t size = dtype_size(ln->to->dtype), unit = l->n->range[l->lane].multiple;
    each_bit (v, ln->index->vars & l->n->vars & ~BIT(l->lane))
        unit = gcd64(unit, i_stride(ln->index, v));
    return unit * size % CACHE_LINE == 0 ||
           l->n->range[l->lane].most * size >= STREAMED_LINES * (int64_t)CACHE_LINE;
}

// Appends `vars` to the order, those that move `address` furthest, or not at all, first.
static void order_by(loops *l, uint64_t vars, const expr *address) {
    while (vars) {
        int next = -1;
        int64_t most = -1;
        each_bit (v, vars) {
            int64_t stride = abs64(i_stride(address, v));
            stride = stride == 0 ? INT64_MAX : stride;
            next = stride > most ? v : next;
            most = max64(most, stride);
        }
        l->order[l->depth++] = next;
        vars &= ~BIT(next);
    }
}

// The loops that every reduction of the nest reduces, or none if they differ.
static uint64_t common_reduction(const nest *n) {
    uint64_t common = 0;
    vec_each (ln, &n->lines) {
        uint64_t reduced = ln->reduced & n->vars;
        if (reduced && common && reduced != common)
            return 0;
        common |= reduced;
    }
    return common;
}

static void order_loops(loops *l) {
    const nest *n = l->n;
    expr_vec exprs = nest_exprs(l->m->pool, n);
    const expr *address = nest_main_address(n, &exprs);
    uint64_t reduced = common_reduction(n), lane = l->lane >= 0 ? BIT(l->lane) : 0;
    order_by(l, n->vars & ~reduced & ~lane, address);
    order_by(l, lane & ~reduced, address);
    order_by(l, reduced & ~lane, address);
    order_by(l, lane & reduced, address);
}

// Several vectors at a time give the processor independent chains to work on.
static int map_copies(const loops *l, int cost) {
    const nest *n = l->n;
    int64_t vectors = n->range[l->lane].most / l->m->lanes, wanted = 1;
    if (cost >= LATENT_COST && vectors * l->m->lanes >= LONG_ROW)
        wanted = 2;
    // A line of cache is prefetched once, and streamed all at once.
    vec_each (at, &n->upcoming)
        wanted = max64(wanted, CACHE_LINE / (l->m->lanes * dtype_size(at->array->dtype)));
    vec_each (ln, &n->lines)
        if (can_stream(l, ln))
            wanted = max64(wanted, CACHE_LINE / (l->m->lanes * dtype_size(ln->to->dtype)));
    return wanted > 1 && vectors >= 4 && cost <= UNROLLED_COST ? 2 : 1;
}

static int choose_copies(const loops *l, int cost) {
    const nest *n = l->n;
    if (l->lane < 0 || n->free_of_sizes || n->serial & BIT(l->lane))
        return 1;
    int sums = 0;
    bool across_lanes = false;
    vec_each (ln, &n->lines) {
        sums += (ln->reduced & n->vars) != 0;
        across_lanes |= ln->reduced & BIT(l->lane);
    }
    if (sums == 0)
        return map_copies(l, cost);
    if (across_lanes && n->range[l->lane].most < LONG_ROW)
        return 1;
    if (!across_lanes && l->m->general) // each lane has its own sum, so any number will do
        return 2;
    int copies = across_lanes ? MOST_COPIES / 2 : MOST_COPIES,
        room = l->m->target->vector_registers / 2;
    while (copies > 1 && (copies * sums > room || copies * cost > UNROLLED_COST * room / 8 ||
                          (int64_t)copies * l->m->lanes > n->range[l->lane].most))
        copies /= 2;
    return (int)max64(copies, 2 * sums <= room ? map_copies(l, cost) : 1);
}

// Puts loops over blocks, and blocks of blocks, around the longest loop that a float sum runs
// through.
static void block_long_sum(loops *l) {
    int longest = -1;
    int64_t most = LONG_SUM;
    for (int level = 0; level < l->depth; level++) {
        int v = l->order[level];
        int64_t steps = l->n->range[v].most / (v == l->lane ? l->copies * l->m->lanes : 1);
        vec_each (ln, &l->n->lines)
            if (ln->reduced & BIT(v) && ln->combine == OP_ADD && dtype_is_float(ln->value->dtype) &&
                !ln->running && steps > most) {
                longest = level;
                most = steps;
            }
    }
    if (longest < 0)
        return;
    l->blocked = l->order[longest];
    for (int power = 1; most > LONG_SUM && power <= MOST_BLOCK_LOOPS; power++) {
        for (int level = l->depth++; level > longest; level--)
            l->order[level] = l->order[level - 1];
        l->order[longest] = -power;
        most /= SUM_BLOCK;
    }
}

// The processor's prefetchers need a long run to get going, and do not cross pages, so short rows
// that lie far apart are fetched by hand.
static void prefetch_rows(const loops *l, nest *n) {
    if (l->lane < 0 || n->free_of_sizes || l->depth < 2 || l->order[l->depth - 1] != l->lane)
        return;
    int outer = level_var(l, l->depth - 2);
    expr_vec exprs = nest_exprs(l->m->pool, n);
    vec_each (at, &exprs) {
        const expr *e = *at;
        int64_t stride = e->kind == X_LOAD ? i_stride(e->in[0], outer) : 0;
        int64_t run = n->range[l->lane].most * dtype_size(e->dtype);
        if (stride != IRREGULAR && stride >= 2 * n->range[l->lane].most && run <= SHORT_RUN &&
            n->range[outer].most >= PREFETCHED_ROWS && is_far(l->m, e->array))
            vec_push(l->m->pool->arena, &n->upcoming,
                     (place){.array = e->array,
                             .index = i_offset(l->m->pool, e->in[0],
                                               stride * ceil_div(BYTES_AHEAD, run))});
    }
}

// Each segment waits for its gather, which leaves the processor little room to load the next ones.
static void prefetch_segments(const loops *l, nest *n) {
    if (l->lane < 0 || !(n->serial & BIT(l->lane)))
        return;
    pool *p = l->m->pool;
    expr_vec exprs = nest_exprs(p, n);
    vec_each (at, &exprs) {
        const expr *e = *at;
        if (e->kind == X_LOAD && i_stride(e->in[0], l->lane) == 1 && is_far(l->m, e->array))
            vec_push(p->arena, &n->upcoming,
                     (place){.array = e->array,
                             .index = i_offset(p, e->in[0], BYTES_AHEAD / dtype_size(e->dtype))});
    }
}

// A matrix times a vector does little but wait for the matrix, whose rows are one long run.
static void prefetch_matrices(const loops *l, nest *n) {
    vec_each (ln, &n->lines) {
        if (!ln->factor || l->lane < 0 || !(ln->reduced & BIT(l->lane)) || l->depth < 2)
            continue;
        expr_vec exprs = expr_list(l->m->pool, (const expr *[]){ln->value, ln->factor}, 2);
        vec_each (at, &exprs) {
            const expr *e = *at;
            if (e->kind != X_LOAD || e->array->space != SPACE_MEMORY || n->vars & ~e->in[0]->vars ||
                i_stride(e->in[0], level_var(l, l->depth - 2)) != n->range[l->lane].most)
                continue;
            int64_t size = dtype_size(e->dtype);
            if (e->array->count * size >= STREAMED_WEIGHT * l->m->target->l1_bytes)
                vec_push(l->m->pool->arena, &n->upcoming,
                         (place){e->array, i_offset(l->m->pool, e->in[0], BYTES_AHEAD / size)});
        }
    }
}

loops choose_loops(machine *m, nest *n, lane_choice choice, int copies) {
    loops l = {m, n, .blocked = -1, .lane = choice.var,
               .run = NEW_ARRAY(m->pool->arena, int, n->lines.count)};
    order_loops(&l);
    prefetch_rows(&l, n);
    prefetch_segments(&l, n);
    l.copies = copies == UNDECIDED || l.lane < 0 ? choose_copies(&l, choice.cost) : copies;
    prefetch_matrices(&l, n);
    block_long_sum(&l);
    for (int i = 0; i < n->lines.count; i++) {
        line *ln = &n->lines.at[i];
        ln->overrun &= l.lane >= 0 && i_stride(ln->index, l.lane) == 1;
        for (l.run[i] = l.depth; l.run[i] > 0 && ln->reduced & BIT(level_var(&l, l.run[i] - 1));)
            l.run[i]--;
    }
    return l;
}
