// Choosing a layout. Memory decides whether neighbouring threads share a point or have one each.
// After that the aims are to fill the GPU, to keep a row in registers if several passes need it,
// and to keep each thread's run of additions short.
#include "passes/cuda/layout.h"

#include "base/integer.h"
#include "passes/cuda/thread.h"

enum {
    MOST_CODE = 12000, // instructions of one thread, after unrolling
    MOST_THREADS = 1024,
    MOST_TOTALS = 16,    // running results of one thread
    WORTH_A_LAUNCH = 32, // runs of one thread
    IN_FLIGHT = 4,       // runs that a looping thread loads before it uses any
};

bool same_loops(const stage *a, const stage *b) {
    if (a->var_count != b->var_count)
        return false;
    for (int v = 0; v < a->var_count; v++)
        if (a->extent[v] != b->extent[v])
            return false;
    return true;
}

static bool writes_at(const stage *writer, const expr *index) {
    vec_each (r, &writer->results)
        if (r->index == index)
            return writer->kind == STAGE_MAP && !writer->shares_array;
    return false;
}

bool reads_in_step(stage *const *stages, int count, const stage *s) {
    for (int i = 0; i < count; i++)
        vec_each (use, &s->accesses)
            if (use->array == stages[i]->array && (!use->load || !writes_at(stages[i], use->index)))
                return false;
    return true;
}

static pass_kind kind_of(const group *g, const stage *s) {
    uint64_t inner = stage_vars(s) & ~first_vars(g->rank), along = s->along & inner;
    if (s->kind == STAGE_SORT)
        return PASS_RANK;
    if (!along || (stage_reduces(s) && along == inner) ||
        (s->kind == STAGE_SCATTER && s->combine != OP_COUNT))
        return PASS_SPREAD;
    return PASS_SERIAL;
}

pass_vec find_passes(pool *p, const group *g) {
    pass_vec passes = {0};
    vec_each (at, &g->stages) {
        pass *last = passes.count ? &vec_last(&passes) : NULL;
        pass_kind kind = kind_of(g, *at);
        if (last && kind == PASS_SPREAD && last->kind == kind && !(*at)->begin &&
            !last->stages[0]->begin && same_loops(last->stages[0], *at) &&
            reads_in_step(last->stages, last->count, *at))
            last->count++;
        else
            vec_push(p->arena, &passes, (pass){.kind = kind, .stages = at, .count = 1});
    }
    vec_each (made, &passes) {
        uint64_t inner = stage_vars(made->stages[0]) & ~first_vars(g->rank);
        uint64_t serial = made->kind == PASS_SPREAD ? 0 : made->stages[0]->along;
        made->shared =
            space_of(made->stages, made->count, made->kind == PASS_RANK ? inner : inner & ~serial);
        made->serial = space_of(made->stages, made->count, serial);
    }
    return passes;
}

// What a layout depends on.
typedef struct survey {
    int64_t inner;  // the longest loop that members can share
    int64_t serial; // the longest that they cannot
    double along_rows;
    int narrowest, code;
    int live;   // words of each element of a row that may have to be held
    int totals; // results of reductions
    bool checks, segments;
    bool one_loop; // any passes after the first run once for each point
    bool reuses;   // no load changes both along a row and between neighbouring points
} survey;

static void survey_loads(const group *g, const layout *l, const stage *s, survey *found, map *seen,
                         arena *a) {
    uint64_t neighbour = l->grid.rank ? BIT(space_last(&l->grid)) : 0;
    vec_each (use, &s->accesses) {
        bool in_row = use->index->vars & stage_vars(s) & ~first_vars(g->rank);
        found->reuses &= !in_row || !(use->index->vars & neighbour);
        bool counts = use->load || reduces_grid(g, s) || group_is_private(g, use->array);
        if (in_row && counts && map_slot(a, seen, (uint64_t)use->array->id)->number++ == 0)
            found->live += dtype_size(use->array->dtype) == 8 ? 2 : 1;
    }
}

static survey take_survey(const job *j, const group *g, const layout *l) {
    survey found = {.inner = 1, .serial = 1, .narrowest = 8, .reuses = true, .one_loop = true};
    map seen = {0};
    vec_each (each, &l->passes) {
        const stage *first = each->stages[0];
        int64_t length = each->shared.count;
        if (first->begin)
            length = ceil_div(length, stage_count(first, first->begin->vars));
        found.one_loop &= each == l->passes.at ? each->kind == PASS_SPREAD || l->passes.count == 1
                                               : first->var_count == g->rank;
        found.segments |= first->begin != NULL;
        found.inner = max64(found.inner, length);
        found.serial = max64(found.serial, each->serial.count);
        found.along_rows += each->shared.contiguous;
        if (each->shared.narrowest)
            found.narrowest = (int)min64(found.narrowest, each->shared.narrowest);
    }
    vec_each (s, &g->stages) {
        found.code += (*s)->size + 4 * (*s)->results.count;
        found.totals += stage_reduces(*s) ? (*s)->results.count : 0;
        found.checks |= (*s)->has_check;
        survey_loads(g, l, *s, &found, &seen, j->pool->arena);
    }
    return found;
}

// Elements in 16 bytes, but no more than leave the code a sensible size.
static int widest_run(int narrowest, int64_t code) {
    int width = (int)min64(8, GPU_VECTOR_BYTES / (narrowest ? narrowest : 4));
    while (width > 1 && width * code > MOST_CODE / 2)
        width /= 2;
    return width;
}

static int64_t clamp_power(int64_t wanted, int64_t low, int64_t high) {
    return max64(low, min64(high, power_of_two_over(wanted)));
}

// Small kernels have few layouts and plain loops, so that all small sizes share their source.
static void lay_out_small(layout *l, const survey *s) {
    bool long_rows = s->inner > 16 * WARP;
    l->threads = long_rows ? MOST_THREADS / 2 : BLOCK_THREADS / 2;
    if (s->inner > 1)
        l->members = l->grid.count == 1 || long_rows ? l->threads : WARP;
}

static void lay_out_points(layout *l, const survey *s) {
    l->width = space_width(&l->grid, widest_run(l->grid.narrowest, s->code * s->serial));
    if (s->serial == 1 && !s->checks)
        l->repeats = (int)min64(IN_FLIGHT, widest_run(l->grid.narrowest, s->code) / l->width);
}

// Several blocks take each point if there are too few points, or one thread would add too much.
static void split_points(const job *j, layout *l, const survey *s, int64_t runs) {
    int64_t threads = l->grid.count / l->width * l->members;
    int64_t to_fill = min64(job_capacity(j) / threads, runs / (l->members * IN_FLIGHT));
    if (runs <= l->members * WORTH_A_LAUNCH)
        to_fill = 1;
    l->splits = max64(1, max64(to_fill, ceil_div(runs, l->members * LONGEST_CHAIN)));
    l->splits = s->segments ? 1 : l->splits;
}

static bool lay_out_columns(const job *j, layout *l, const survey *s) {
    l->width = space_width(&l->grid, widest_run(l->grid.narrowest, s->code * IN_FLIGHT));
    while (l->width > 1 && l->width * s->totals > MOST_TOTALS)
        l->width /= 2;
    int64_t units = l->grid.count / l->width;
    l->unrolled = s->code * l->width * IN_FLIGHT <= MOST_CODE ? IN_FLIGHT : 1;
    // With few columns, a block takes only a cache line's worth, and so has more members.
    int most = units * (BLOCK_THREADS / WARP) < job_capacity(j) && l->width >= 4 && !s->segments
                   ? WARP / 4
                   : WARP;
    l->columns = (int)clamp_power(s->segments ? l->grid.extent[l->grid.rank - 1] / l->width : units,
                                  1, most);
    int64_t wanted = s->segments ? max64(2, s->inner / IN_FLIGHT)
                                 : max64(min64(job_capacity(j) / units, s->inner / IN_FLIGHT),
                                         s->inner / LONGEST_CHAIN);
    l->members = (int)clamp_power(wanted, 1, l->threads / l->columns);
    if (s->one_loop) {
        split_points(j, l, s, s->inner);
        return true;
    }
    return s->inner <= l->members * LONGEST_CHAIN &&
           (units * l->members * 8 >= job_capacity(j) || s->inner <= l->members * 16);
}

static void lay_out_one_pass(const job *j, layout *l, const survey *s, int64_t runs) {
    if (s->reuses && l->grid.count >= 512 && !s->segments && s->code * 64 <= MOST_CODE)
        l->width = space_width(&l->grid, 4);
    int64_t to_fill = job_capacity(j) / (l->grid.count / l->width);
    int64_t wanted = max64(max64(to_fill, WARP), runs / LONGEST_CHAIN);
    l->members = (int)clamp_power(min64(wanted, runs / 2), s->segments ? 4 : 1, l->threads);
    l->unrolled =
        (int)max64(1, min64(IN_FLIGHT / l->width, MOST_CODE / (s->code * l->inner_width)));
    split_points(j, l, s, runs);
}

// The registers that a thread can give to rows shrink as its block grows.
static bool hold_rows(layout *l, const survey *s, int64_t runs) {
    int64_t members = clamp_power(ceil_div(runs * l->inner_width, 8), 1, BLOCK_THREADS);
    for (; members <= MOST_THREADS; members *= 2) {
        int64_t held = ceil_div(runs, members), elements = held * l->inner_width;
        int64_t most = members == MOST_THREADS ? 32 : members > BLOCK_THREADS ? 72 : 96;
        if (elements <= (members < MOST_THREADS / 2 ? 16 : 32) && elements * s->live <= most &&
            elements * s->code <= MOST_CODE) {
            l->members = (int)members;
            l->unrolled = (int)held;
            l->threads = (int)max64(members, BLOCK_THREADS / 2);
            return true;
        }
    }
    return false;
}

static bool lay_out_rows(const job *j, layout *l, const survey *s) {
    l->inner_width = s->segments ? 1 : widest_run(s->along_rows ? s->narrowest : 4, s->code);
    int width = l->inner_width;
    vec_each (each, &l->passes)
        if (each->shared.count == s->inner)
            width = (int)min64(width, space_width(&each->shared, width));
    l->inner_width = width;
    int64_t runs = s->inner / width;
    if (s->one_loop && !l->accumulates) {
        lay_out_one_pass(j, l, s, runs);
        return true;
    }
    if (hold_rows(l, s, runs))
        return true;
    l->threads = l->members = (int)clamp_power(runs / 2, WARP, MOST_THREADS / 2);
    l->unrolled = s->code * width * 2 <= MOST_CODE ? 2 : 1;
    return !l->accumulates && runs <= l->members * LONGEST_CHAIN &&
           (l->grid.count * 4 >= j->target->gpu.multiprocessors || runs <= l->members * 32);
}

static bool arrange(const job *j, const group *g, layout *l, const survey *s) {
    double work = (double)l->grid.count * (double)s->inner * (double)s->serial;
    // Sums over the grid must be in registers, which is arranged for the longest pass only.
    vec_each (each, &l->passes)
        for (int i = 0; i < each->count; i++)
            if (reduces_grid(g, each->stages[i]) && each->shared.count != s->inner)
                return false;
    if (l->accumulates)
        return work > FEW_POINTS && s->along_rows >= l->grid.contiguous && lay_out_rows(j, l, s);
    if (work <= FEW_POINTS && !s->segments) {
        lay_out_small(l, s);
        return l->passes.count == 1 || s->serial <= 2 * LONGEST_CHAIN;
    }
    if (l->passes.count > 1 &&
        (s->serial > LONGEST_CHAIN || work > 64.0 * (double)(l->grid.count * s->inner)))
        return false;
    if (s->inner == 1 && !s->segments) {
        lay_out_points(l, s);
        return true;
    }
    return l->grid.contiguous > s->along_rows && (!s->segments || l->grid.rank > 1)
               ? lay_out_columns(j, l, s)
               : lay_out_rows(j, l, s);
}

bool choose_layout(const job *j, const group *g, layout *l) {
    *l = (layout){.grid = space_of(g->stages.at, g->stages.count, first_vars(g->rank)),
                  .passes = find_passes(j->pool, g),
                  .threads = BLOCK_THREADS,
                  .members = 1,
                  .columns = 1,
                  .width = 1,
                  .repeats = 1,
                  .inner_width = 1,
                  .splits = 1};
    vec_each (s, &g->stages)
        l->accumulates |= reduces_grid(g, *s);
    survey found = take_survey(j, g, l);
    if (!arrange(j, g, l, &found))
        return false;
    const expr *bound = g->stages.at[0]->begin;
    if (bound && l->grid.rank && bound->vars & BIT(space_last(&l->grid)))
        l->width = 1;
    l->blocks = ceil_div(l->grid.count / l->width, l->threads / l->members * l->repeats);
    // Each team leaves a row of partial sums, so it takes enough points for that to matter little.
    if (l->accumulates)
        l->blocks = min64(l->blocks, max64(job_capacity(j) / 2 / l->threads,
                                           ceil_div(l->blocks, WORTH_A_LAUNCH)));
    return true;
}
