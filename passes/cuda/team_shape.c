// Choosing a shape. Memory decides whether neighbouring threads share a point or have one each.
// After that the aims are to fill the GPU, to keep a row in registers if several passes need it,
// and to keep each thread's run of additions short.
#include "passes/cuda/team_shape.h"

#include "base/integer.h"
#include "passes/cuda/thread.h"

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

static pass_vec find_passes(pool *p, const group *g) {
    pass_vec passes = {0};
    vec_each (at, &g->stages) {
        pass *last = passes.count ? &vec_last(&passes) : NULL;
        pass_kind kind = kind_of(g, *at);
        if (last && kind == PASS_SPREAD && last->kind == kind && !(*at)->begin &&
            !last->stages[0]->begin && stage_same_loops(last->stages[0], *at) &&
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

const team_form *team_form_of(pool *p, const group *g) {
    team_form *form = NEW(p->arena, team_form);
    *form = (team_form){g, space_of(g->stages.at, g->stages.count, first_vars(g->rank)),
                        find_passes(p, g)};
    vec_each (s, &g->stages)
        form->accumulates |= reduces_grid(g, *s);
    return form;
}

// What a shape depends on.
typedef struct survey {
    const space *grid;
    const pass_vec *passes;
    bool accumulates;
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

static void survey_loads(const group *g, const stage *s, survey *found, map *seen, arena *a) {
    uint64_t neighbour = found->grid->rank ? BIT(space_last(found->grid)) : 0;
    vec_each (use, &s->accesses) {
        bool in_row = use->index->vars & stage_vars(s) & ~first_vars(g->rank);
        found->reuses &= !in_row || !(use->index->vars & neighbour);
        bool counts = use->load || reduces_grid(g, s) || group_is_private(g, use->array);
        if (in_row && counts && map_slot(a, seen, (uint64_t)use->array->id)->number++ == 0)
            found->live += dtype_size(use->array->dtype) == 8 ? 2 : 1;
    }
}

static survey take_survey(arena *a, const team_form *form) {
    const group *g = form->group;
    survey found = {&form->grid, &form->passes,  form->accumulates, .inner = 1,
                    .serial = 1, .narrowest = 8, .reuses = true,    .one_loop = true};
    map seen = {0};
    vec_each (each, &form->passes) {
        const stage *first = each->stages[0];
        int64_t length = each->shared.count;
        if (first->begin)
            length = ceil_div(length, stage_count(first, first->begin->vars));
        found.one_loop &= each == form->passes.at
                              ? each->kind == PASS_SPREAD || form->passes.count == 1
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
        survey_loads(g, *s, &found, &seen, a);
    }
    return found;
}

// Elements in 16 bytes, but no more than leave the code a sensible size.
static int widest_run(int narrowest, int64_t code) {
    int width = (int)min64(WIDEST_RUN, GPU_VECTOR_BYTES / (narrowest ? narrowest : 4));
    while (width > 1 && width * code > MOST_CODE / 2)
        width /= 2;
    return width;
}

static int64_t clamp_power(int64_t wanted, int64_t low, int64_t high) {
    return max64(low, min64(high, power_of_two_over(wanted)));
}

// Small kernels have few shapes and plain loops, so that all small sizes share their source.
static void shape_for_small(team_shape *shape, const survey *s) {
    bool long_rows = s->inner > WARP_ROW;
    shape->threads = long_rows ? MOST_THREADS / 2 : BLOCK_THREADS / 2;
    if (s->inner > 1)
        shape->members = s->grid->count == 1 || long_rows ? shape->threads : WARP;
}

static void shape_for_points(team_shape *shape, const survey *s) {
    shape->width = space_width(s->grid, widest_run(s->grid->narrowest, s->code * s->serial));
    if (s->serial == 1 && !s->checks)
        shape->repeats =
            (int)min64(IN_FLIGHT, widest_run(s->grid->narrowest, s->code) / shape->width);
}

// Several blocks take each point if there are too few points, or one thread would add too much.
static void split_points(const target *t, team_shape *shape, const survey *s, int64_t runs) {
    int64_t threads = s->grid->count / shape->width * shape->members;
    int64_t to_fill = min64(busy_threads(t) / threads, runs / (shape->members * IN_FLIGHT));
    if (runs <= shape->members * WORTH_A_LAUNCH)
        to_fill = 1;
    shape->splits = max64(1, max64(to_fill, ceil_div(runs, shape->members * THREAD_CHAIN)));
    shape->splits = s->segments ? 1 : shape->splits;
}

static bool shape_for_columns(const target *t, team_shape *shape, const survey *s) {
    shape->width = space_width(s->grid, widest_run(s->grid->narrowest, s->code * IN_FLIGHT));
    while (shape->width > 1 && shape->width * s->totals > MOST_TOTALS)
        shape->width /= 2;
    int64_t units = s->grid->count / shape->width;
    shape->unrolled = s->code * shape->width * IN_FLIGHT <= MOST_CODE ? IN_FLIGHT : 1;
    // With few columns, a block takes only a cache line's worth, and so has more members.
    int most = units * (BLOCK_THREADS / WARP) < busy_threads(t) && shape->width >= 4 && !s->segments
                   ? WARP / 4
                   : WARP;
    shape->columns = (int)clamp_power(
        s->segments ? s->grid->extent[s->grid->rank - 1] / shape->width : units, 1, most);
    int64_t wanted = s->segments ? max64(2, s->inner / IN_FLIGHT)
                                 : max64(min64(busy_threads(t) / units, s->inner / IN_FLIGHT),
                                         s->inner / THREAD_CHAIN);
    shape->members = (int)clamp_power(wanted, 1, shape->threads / shape->columns);
    if (s->one_loop) {
        split_points(t, shape, s, s->inner);
        return true;
    }
    return s->inner <= shape->members * THREAD_CHAIN &&
           (units * shape->members * 8 >= busy_threads(t) || s->inner <= shape->members * 16);
}

static void shape_for_one_pass(const target *t, team_shape *shape, const survey *s, int64_t runs) {
    if (s->reuses && s->grid->count >= REUSING_POINTS && !s->segments && s->code * 64 <= MOST_CODE)
        shape->width = space_width(s->grid, REUSING_WIDTH);
    int64_t to_fill = busy_threads(t) / (s->grid->count / shape->width);
    int64_t wanted = max64(max64(to_fill, WARP), runs / THREAD_CHAIN);
    shape->members = (int)clamp_power(min64(wanted, runs / 2), s->segments ? 4 : 1, shape->threads);
    shape->unrolled =
        (int)max64(1, min64(IN_FLIGHT / shape->width, MOST_CODE / (s->code * shape->inner_width)));
    split_points(t, shape, s, runs);
}

// The registers that a thread can give to rows shrink as its block grows.
static bool hold_rows(team_shape *shape, const survey *s, int64_t runs) {
    int64_t members =
        clamp_power(ceil_div(runs * shape->inner_width, HELD_ELEMENTS), 1, BLOCK_THREADS);
    for (; members <= MOST_THREADS; members *= 2) {
        int64_t held = ceil_div(runs, members), elements = held * shape->inner_width;
        int64_t most = members == MOST_THREADS   ? HELD_WORDS_LARGEST
                       : members > BLOCK_THREADS ? HELD_WORDS_LARGE
                                                 : HELD_WORDS;
        if (elements <= (members < MOST_THREADS / 2 ? MOST_HELD : 2 * MOST_HELD) &&
            elements * s->live <= most && elements * s->code <= MOST_CODE) {
            shape->members = (int)members;
            shape->unrolled = (int)held;
            shape->threads = (int)max64(members, BLOCK_THREADS / 2);
            return true;
        }
    }
    return false;
}

static bool shape_for_rows(const target *t, team_shape *shape, const survey *s) {
    shape->inner_width = s->segments ? 1 : widest_run(s->along_rows ? s->narrowest : 4, s->code);
    int width = shape->inner_width;
    vec_each (each, s->passes)
        if (each->shared.count == s->inner)
            width = (int)min64(width, space_width(&each->shared, width));
    shape->inner_width = width;
    int64_t runs = s->inner / width;
    if (s->one_loop && !s->accumulates) {
        shape_for_one_pass(t, shape, s, runs);
        return true;
    }
    if (hold_rows(shape, s, runs))
        return true;
    shape->threads = shape->members = (int)clamp_power(runs / 2, WARP, MOST_THREADS / 2);
    shape->unrolled = s->code * width * 2 <= MOST_CODE ? 2 : 1;
    return !s->accumulates && runs <= shape->members * THREAD_CHAIN &&
           (s->grid->count * 4 >= t->gpu.multiprocessors || runs <= shape->members * 32);
}

static bool arrange(const target *t, const group *g, team_shape *shape, const survey *s) {
    double work = (double)s->grid->count * (double)s->inner * (double)s->serial;
    // Sums over the grid must be in registers, which is arranged for the longest pass only.
    vec_each (each, s->passes)
        for (int i = 0; i < each->count; i++)
            if (reduces_grid(g, each->stages[i]) && each->shared.count != s->inner)
                return false;
    if (s->accumulates)
        return work > FEW_POINTS && s->along_rows >= s->grid->contiguous &&
               shape_for_rows(t, shape, s);
    if (work <= FEW_POINTS && !s->segments) {
        shape_for_small(shape, s);
        return s->passes->count == 1 || s->serial <= 2 * THREAD_CHAIN;
    }
    if (s->passes->count > 1 &&
        (s->serial > THREAD_CHAIN || work > SERIAL_SHARE * (double)(s->grid->count * s->inner)))
        return false;
    if (s->inner == 1 && !s->segments) {
        shape_for_points(shape, s);
        return true;
    }
    return s->grid->contiguous > s->along_rows && (!s->segments || s->grid->rank > 1)
               ? shape_for_columns(t, shape, s)
               : shape_for_rows(t, shape, s);
}

int64_t team_blocks(const team_form *form, const team_shape *shape) {
    int64_t blocks =
        ceil_div(form->grid.count / shape->width, shape->threads / shape->members * shape->repeats);
    return shape->most_blocks ? min64(blocks, shape->most_blocks) : blocks;
}

bool choose_team_shape(arena *a, const target *t, const team_form *form, team_shape *shape) {
    const group *g = form->group;
    *shape = (team_shape){.stages = g->stages.count,
                          .threads = BLOCK_THREADS,
                          .members = 1,
                          .columns = 1,
                          .width = 1,
                          .repeats = 1,
                          .inner_width = 1,
                          .splits = 1};
    survey found = take_survey(a, form);
    if (!arrange(t, g, shape, &found))
        return false;
    const expr *bound = g->stages.at[0]->begin;
    if (bound && form->grid.rank && bound->vars & BIT(space_last(&form->grid)))
        shape->width = 1;
    // Each team leaves a row of partial sums, so it takes enough points for that to matter little.
    if (form->accumulates)
        shape->most_blocks = max64(busy_threads(t) / 2 / shape->threads,
                                   ceil_div(team_blocks(form, shape), WORTH_A_LAUNCH));
    return true;
}
