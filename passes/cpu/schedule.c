// A kernel is a loop over tasks, each one tile of the grid or a few, and each tile runs every sweep
// of the group. A reduction across tiles leaves one partial result for each task, and a second
// kernel combines those, so the order of a sum never depends on which thread ran what.
#include "passes/cpu/schedule.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/mask.h"
#include "passes/cpu/scatter.h"
#include "passes/cpu/sweep.h"
#include "passes/stage/partial.h"

#include <math.h>

typedef struct scheduler {
    tiling t;
    sweep_vec sweeps;
    map partials;
    stage_vec finishers;
    const expr *task_at[MAX_STAGE_VARS]; // the task's position along each variable of the grid
} scheduler;

static int64_t tasks_along(const tiling *t, int v) {
    return ceil_div(t->group->extent[v], t->span[v]);
}

// Starts the task's partial result of `s`, if tiles do not hold all that it reduces.
static void start_partial(scheduler *c, const stage *s) {
    tiling *t = &c->t;
    pool *p = t->m.pool;
    bool crosses = false;
    int64_t parts = 1;
    const expr *number = i_const(p, 0);
    each_bit (v, s->along & (BIT(t->group->rank) - 1)) {
        crosses |= t->size[v] < s->extent[v];
        number = i_mix(p, number, parts, c->task_at[v]);
        parts *= tasks_along(t, v);
    }
    if (!crosses)
        return;
    frit_dtype dtype = s->results.at[0].value->dtype;
    partial *part = NEW(p->arena, partial);
    *part = (partial){s->array, partial_index(p, s, i_const(p, 0), number)};
    if (parts > 1 || dtype != s->array->dtype) {
        part->array = partials_new(p, s, parts);
        body_will_write(t->m.body, part->array);
        vec_push(p->arena, &c->finishers, combining_stage(p, s, part->array, BY_ADDRESS));
    }
    map_slot(p->arena, &c->partials, (uint64_t)s->array->id)->constant = part;
    localiser *l = localiser_new(t, s);
    vec_each (r, &s->results) {
        nest n = nest_of_store(p, "start a reduction", part->array,
                               i_add(p, localise(l, r->index), part->offset),
                               x_identity(p, s->combine, dtype));
        each_bit (v, stage_vars(s) & ~s->along)
            nest_loop(&n, v, tile_range(t, s, v));
        nest_emit(&t->m, &n);
    }
}

static void set_tile(tiling *t, int v, const expr *origin, int64_t size) {
    range whole = range_of(t->m.pool, t->group->extent[v]);
    t->origin[v] = origin;
    t->range[v] = size < whole.most ? range_part(&t->m, whole, origin, size) : whole;
}

// Opens loops over the tiles of a task, and returns how many.
static int open_tiles(tiling *t) {
    pool *p = t->m.pool;
    int open = 0;
    for (int v = 0; v < t->group->rank; v++) {
        if (t->size[v] == t->span[v])
            continue;
        const expr *origin = i_var(p, VAR_ORIGIN + v, t->group->extent[v]);
        body_for(t->m.body, origin, t->origin[v], i_add(p, t->origin[v], t->range[v].count),
                 t->size[v]);
        set_tile(t, v, origin, t->size[v]);
        open++;
    }
    return open;
}

static void emit_tasks(scheduler *c) {
    tiling *t = &c->t;
    pool *p = t->m.pool;
    body *b = t->m.body;
    int64_t tasks = 1;
    for (int v = 0; v < t->group->rank; v++)
        tasks *= tasks_along(t, v);
    bool shared = t->parallel && tasks > 1;
    b->kernel->tasks = shared ? tasks : 1;
    const expr *task = tasks > 1 ? i_var(p, VAR_TASK, tasks) : i_const(p, 0);
    if (tasks > 1)
        body_for(b, task, shared ? i_var(p, VAR_FIRST_TASK, tasks) : i_const(p, 0),
                 shared ? i_var(p, VAR_END_TASK, tasks + 1) : i_const(p, tasks), 1);
    int64_t stride = 1;
    for (int v = t->group->rank - 1; v >= 0; stride *= tasks_along(t, v--)) {
        c->task_at[v] = i_digit(p, task, stride, tasks_along(t, v));
        set_tile(t, v, i_scale(p, c->task_at[v], t->span[v]), t->span[v]);
    }
    vec_each (s, &t->group->stages)
        start_partial(c, *s);
    int open = open_tiles(t) + (tasks > 1);
    if (t->chained)
        limit_masked_loops(t, &c->sweeps);
    emit_sweeps(t, &c->sweeps, &c->partials);
    while (open--)
        body_close(b);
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
        if (s->kind == STAGE_CONTRACT)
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

static scheduler schedule_with(machine m, const group *g) {
    m.body = body_new(m.pool);
    m.body->kernel->lanes = m.lanes;
    scheduler c = {.t = {.m = m, .group = g}, .sweeps = plan_sweeps(m.pool->arena, g)};
    vec_each (s, &g->stages)
        body_will_write(m.body, (*s)->array);
    choose_tiles(&c.t, c.sweeps.count);
    if (scatter_by_destination(&c.t))
        scatter_emit(&c.t);
    else
        emit_tasks(&c);
    return c;
}

kernel_vec cpu_schedule(pool *p, const group *g, const target *t, bool keep_tails) {
    kernel_vec kernels = {0};
    VEC(const group *) waiting = {0};
    vec_push(p->arena, &waiting, g);
    for (int i = 0; i < waiting.count; i++) {
        machine m = {p, NULL, t, choose_lanes(p, waiting.at[i], t), keep_tails};
        scheduler c = schedule_with(m, waiting.at[i]);
        // Only now is it known whether all the index arithmetic fitted i32.
        if (c.t.m.body->widest * m.lanes > t->vector_bytes) {
            m.lanes /= 2;
            c = schedule_with(m, waiting.at[i]);
        }
        vec_push(p->arena, &kernels, body_finish(c.t.m.body));
        vec_each (f, &c.finishers) {
            const group *next = group_of(p, *f);
            vec_push(p->arena, &waiting, next);
        }
    }
    return kernels;
}
