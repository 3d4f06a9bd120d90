// From a group to kernels. Fusion promises only that a group can run point by point, and a GPU
// needs far more points than a CPU does. So the group is tried whole, and cut where it must be:
// around stages that have schedules of their own, and into single loops if that fills the GPU.
#include "passes/cuda/partition.h"

#include "base/integer.h"
#include "passes/cuda/kernels.h"
#include "passes/cuda/team_shape.h"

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
    part->has_columns.count = 0;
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

static bool stands_alone(const stage *s) {
    bool ordered = s->kind > STAGE_CONTRACT && inner_vars(s);
    return is_tiled(s) || s->begin ||
           (ordered && (s->points > FEW_POINTS || stage_count(s, s->along) > THREAD_CHAIN));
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
        if (!can_share_loop(s) || !stage_same_loops(stages[0], s) ||
            !reads_in_step(stages, count, s) || (along && s->along && along != s->along))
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
        if (s->kind != STAGE_MAP || !stage_same_loops(sums, s) ||
            !reads_in_step(run.at, run.count, s))
            break;
        vec_push(p->arena, &run, s);
    }
    return end;
}

static bool try_kind(kernel_list *list, const group *g, cuda_kind kind) {
    const void *form = cuda_match(list->pool, g, kind);
    const cuda_schedule *s = form ? cuda_choose(list->pool, list->target, form, kind) : NULL;
    return s && cuda_emit(list, form, s);
}

static void add_loop(kernel_list *list, group *g) {
    if (g->stages.count == 1) {
        g->stages.at[0] = stage_copy(list->pool, g->stages.at[0]);
        stage_join_all(list->pool, g->stages.at[0], 0);
    }
    widen_grid(list->pool, g);
    for (cuda_kind kind = 0; kind < CUDA_KIND_COUNT; kind++)
        if (try_kind(list, g, kind))
            return;
    if (g->stages.count == 1)
        arena_fail(list->pool->arena, FRIT_ERROR_INTERNAL, "a single stage has no GPU schedule");
    vec_each (s, &g->stages)
        add_stage(list, *s);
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

void add_passes(kernel_list *list, const group *g) {
    for (int first = 0, end = 0; first < g->stages.count; first = end) {
        end = is_tiled(g->stages.at[first]) ? end_of_consumers(list->pool, g, first)
                                            : end_of_loop(g, first);
        int after = end_of_epilogue(g, first, end);
        if (after > end && try_kind(list, part_of(list->pool, g, first, after), CUDA_TEAMS))
            end = after;
        else
            add_loop(list, part_of(list->pool, g, first, end));
    }
}

void add_stage(kernel_list *list, stage *s) { add_passes(list, &(group){.stages = {&s, 1, 1}}); }

// A stage that reduces the grid is added up in registers if it has a row of results. If it has few
// for each point, those are stored and combined afterwards.
static bool add_whole(kernel_list *list, const group *given) {
    pool *p = list->pool;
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
    if (!try_kind(list, g, CUDA_TEAMS))
        return false;
    add_passes(list, &after);
    return true;
}

static void add_ordinary(kernel_list *list, const group *g, int first, int end) {
    if (first == end)
        return;
    group *part = part_of(list->pool, g, first, end);
    if (end_of_loop(part, 0) == part->stages.count || !add_whole(list, part))
        add_passes(list, part);
}

// Adds a chain, or as much of one as a kernel can take. Returns where that ends.
static int add_chain(kernel_list *list, const group *g) {
    int second = 1;
    while (second < g->stages.count && g->stages.at[second]->kind != STAGE_CONTRACT)
        second++;
    int end = second < g->stages.count ? end_of_consumers(list->pool, g, second) : 0;
    if (end && try_kind(list, part_of(list->pool, g, 0, end), CUDA_ATTENTION))
        return end;
    return try_kind(list, g, CUDA_CHAIN) ? g->stages.count : 0;
}

// Adds the stage at `first`, which stands alone, with what can follow it. Returns where they end.
static int add_special(kernel_list *list, const group *g, int first) {
    int end = first + 1;
    if (is_tiled(g->stages.at[first]))
        end = end_of_consumers(list->pool, g, first);
    add_loop(list, part_of(list->pool, g, first, end));
    return end;
}

kernel_vec cuda_kernels(pool *p, const group *g, const target *t, bool keep_tails) {
    kernel_list list = {.pool = p, .target = t, .keep_tails = keep_tails};
    int first = group_is_chain(g) ? add_chain(&list, g) : 0;
    for (int at = first; at < g->stages.count;) {
        if (!stands_alone(g->stages.at[at])) {
            at++;
            continue;
        }
        add_ordinary(&list, g, first, at);
        at = first = add_special(&list, g, at);
    }
    add_ordinary(&list, g, first, g->stages.count);
    return list.kernels;
}
