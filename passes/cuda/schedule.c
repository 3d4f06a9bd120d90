// From a group to kernels. Fusion promises only that a group can run point by point, and a GPU
// needs far more points than a CPU does. So the group is tried whole, and cut where it must be:
// around stages that have schedules of their own, and into single loops if that fills the GPU.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cuda/layout.h"

static bool is_used_outside(const group *g, const array *a, int first, int end) {
    for (int i = 0; i < g->stages.count; i++)
        vec_each (use, &g->stages.at[i]->accesses)
            if (use->array == a && (i < first || i >= end))
                return true;
    return false;
}

group *part_of(pool *p, const group *g, int first, int end) {
    group *part = arena_copy(p->arena, g, 1, sizeof *g);
    part->stages = (stage_vec){0};
    part->private_arrays.count = part->private_arrays.capacity = 0;
    for (int i = first; i < end; i++) {
        const array *a = g->stages.at[i]->array;
        vec_push(p->arena, &part->stages, g->stages.at[i]);
        if (group_is_private(g, a) && !is_used_outside(g, a, first, end))
            vec_push(p->arena, &part->private_arrays, a);
    }
    return part;
}

// The variables that a team must have to itself.
static uint64_t inner_vars(const stage *s) {
    return s->kind == STAGE_SCATTER && s->combine != OP_COUNT ? 0 : s->along;
}

// Gives stages that share one loop nest the largest grid there is. Consumers of a contraction have
// only its free variables, and are left as they are.
static void widen_grid(pool *p, group *g) {
    uint64_t inner = 0;
    vec_each (s, &g->stages)
        inner |= inner_vars(*s);
    int var_count = g->stages.at[0]->var_count;
    vec_each (s, &g->stages)
        if ((*s)->var_count == var_count)
            *s = stage_with_last(p, *s, inner);
    g->rank = var_count - __builtin_popcountll(inner);
    for (int v = 0; v < g->rank; v++)
        g->extent[v] = g->stages.at[0]->extent[v];
}

static bool is_tiled(const stage *s) {
    return s->kind == STAGE_CONTRACT && s->points > 4 * FEW_POINTS;
}

static bool stands_alone(const stage *s) {
    bool ordered = s->kind > STAGE_CONTRACT && inner_vars(s);
    return is_tiled(s) || s->begin ||
           (ordered && (s->points > FEW_POINTS || stage_count(s, s->along) > LONGEST_CHAIN));
}

static bool can_share_loop(const stage *s) {
    return !stands_alone(s) && (s->kind == STAGE_MAP || stage_reduces(s));
}

// Where the stages from `first` on stop fitting one loop nest.
static int end_of_loop(const group *g, int first) {
    stage *const *stages = g->stages.at + first;
    uint64_t along = stages[0]->along;
    int count = 1;
    for (; can_share_loop(stages[0]) && first + count < g->stages.count; count++) {
        const stage *s = stages[count];
        if (!can_share_loop(s) || !same_loops(stages[0], s) || !reads_in_step(stages, count, s) ||
            (along && s->along && along != s->along))
            break;
        along |= s->along;
    }
    return first + count;
}

// Where the maps that can run on the sums of the contraction at `first` end.
static int end_of_consumers(pool *p, const group *g, int first) {
    stage_vec run = {0};
    const stage *product = g->stages.at[first];
    stage *sums = stage_with_last(p, product, product->along);
    sums->kind = STAGE_MAP;
    sums->var_count -= __builtin_popcountll(product->along);
    vec_push(p->arena, &run, sums);
    int end = first + 1;
    for (; end < g->stages.count; end++) {
        stage *s = g->stages.at[end];
        if (s->kind != STAGE_MAP || !same_loops(sums, s) || !reads_in_step(run.at, run.count, s))
            break;
        vec_push(p->arena, &run, s);
    }
    return end;
}

static void add_loop(job *j, group *g) {
    if (g->stages.count == 1) {
        g->stages.at[0] = stage_copy(j->pool, g->stages.at[0]);
        stage_join_all(j->pool, g->stages.at[0], 0);
    }
    widen_grid(j->pool, g);
    const stage *first = g->stages.at[0];
    if (is_tiled(first)) {
        if (!schedule_library(j, g))
            schedule_product(j, g);
        return;
    }
    if (first->kind == STAGE_CUMULATIVE ? schedule_scan(j, g)
        : first->kind == STAGE_SORT     ? schedule_sort(j, g)
        : first->kind == STAGE_SCATTER  ? first->combine == OP_COUNT && schedule_overwrite(j, g)
                                        : schedule_transposing(j, g))
        return;
    if (schedule_teams(j, g))
        return;
    if (g->stages.count == 1)
        arena_fail(j->pool->arena, FRIT_ERROR_INTERNAL, "a single stage has no GPU schedule");
    vec_each (s, &g->stages)
        job_add_stage(j, *s);
}

// Where the maps end that follow a loop and run once for each point of the grid.
static int end_of_epilogue(const group *g, int first, int end) {
    bool reduces_points = false;
    for (int i = first; i < end; i++) {
        const stage *s = g->stages.at[i];
        if (!can_share_loop(s) || (s->along && s->along != (stage_vars(s) & ~first_vars(g->rank))))
            return end;
        reduces_points |= s->along != 0;
    }
    while (reduces_points && end < g->stages.count && g->stages.at[end]->kind == STAGE_MAP &&
           g->stages.at[end]->var_count == g->rank)
        end++;
    return end;
}

void job_add_passes(job *j, const group *g) {
    for (int first = 0, end = 0; first < g->stages.count; first = end) {
        end = is_tiled(g->stages.at[first]) ? end_of_consumers(j->pool, g, first)
                                            : end_of_loop(g, first);
        int after = end_of_epilogue(g, first, end);
        if (after > end && schedule_teams(j, part_of(j->pool, g, first, after)))
            end = after;
        else
            add_loop(j, part_of(j->pool, g, first, end));
    }
}

void job_add_stage(job *j, stage *s) { job_add_passes(j, &(group){.stages = {&s, 1, 1}}); }

// A stage that reduces the grid is added up in registers if it has a row of results. If it has few
// for each point, those are stored and combined afterwards.
static bool add_whole(job *j, const group *given) {
    pool *p = j->pool;
    group *g = part_of(p, given, 0, given->stages.count), after = {0};
    double work = 0;
    bool reduces = false;
    vec_each (s, &g->stages) {
        work += (*s)->points;
        reduces |= reduces_grid(g, *s);
    }
    if (reduces && work <= 2 * FEW_POINTS)
        g->rank = 0;
    vec_each (s, &g->stages) {
        if (!reduces_grid(g, *s))
            continue;
        uint64_t grid = first_vars(g->rank);
        if ((*s)->var_count == g->rank || (*s)->along & ~grid) {
            *s = stage_copy(p, *s);
            stage *sum = stage_leave_parts(p, *s, (*s)->along & grid, BY_VARIABLES);
            vec_push(p->arena, &after.stages, sum);
        } else if ((*s)->along != grid || (*s)->combine != OP_ADD) {
            return false;
        }
    }
    if (!schedule_teams(j, g))
        return false;
    job_add_passes(j, &after);
    return true;
}

static void add_ordinary(job *j, const group *g, int first, int end) {
    if (first == end)
        return;
    group *part = part_of(j->pool, g, first, end);
    if (end_of_loop(part, 0) == part->stages.count || !add_whole(j, part))
        job_add_passes(j, part);
}

// Adds the stage at `first`, which stands alone, with what can follow it. Returns where they end.
static int add_special(job *j, const group *g, int first) {
    int end = first + 1, second = first + 1;
    if (is_tiled(g->stages.at[first])) {
        while (second < g->stages.count && g->stages.at[second]->kind != STAGE_CONTRACT)
            second++;
        end = second < g->stages.count ? end_of_consumers(j->pool, g, second) : 0;
        if (end && schedule_attention(j, part_of(j->pool, g, first, end), second - first))
            return end;
        end = end_of_consumers(j->pool, g, first);
    }
    add_loop(j, part_of(j->pool, g, first, end));
    return end;
}

kernel_vec cuda_schedule(pool *p, const group *g, const target *t, bool keep_tails) {
    job j = {.pool = p, .target = t, .keep_tails = keep_tails};
    int first = 0;
    for (int at = 0; at < g->stages.count;) {
        if (!stands_alone(g->stages.at[at])) {
            at++;
            continue;
        }
        add_ordinary(&j, g, first, at);
        at = first = add_special(&j, g, at);
    }
    add_ordinary(&j, g, first, g->stages.count);
    return j.kernels;
}
