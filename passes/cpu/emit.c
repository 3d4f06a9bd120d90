// A kernel is a loop over tasks, each one tile of the grid or a few, and each tile runs every sweep
// of the group. A reduction across tiles leaves one partial result for each task, and a second
// kernel combines those, so the order of a sum never depends on which thread ran what.
#include "passes/cpu/emit.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/chain.h"
#include "passes/cpu/general.h"
#include "passes/cpu/limited.h"
#include "passes/cpu/scatter.h"
#include "passes/cpu/sweep.h"
#include "passes/stage/partial.h"

typedef struct task_writer {
    tiling t;
    map partials;
    stage_vec combining;
    const expr *task_at[MAX_STAGE_VARS]; // the task's position along each variable of the grid
} task_writer;

static int64_t tasks_along(const tiling *t, int v) {
    return ceil_div(t->group->extent[v], t->schedule->span[v]);
}

// It reads only what tasks have written: the first `parts`, and those up to the limits of `s`.
static stage *combining_parts(pool *p, const stage *s, const array *partials, const expr *parts) {
    bool has_gaps = stage_limited_vars(s) & ~s->along;
    stage *total = combining_stage(p, s, partials, has_gaps ? BY_VARIABLES : BY_ADDRESS);
    if (total->along && !x_is(parts, stage_count(total, total->along))) {
        total->limit[next_bit(total->along, 0)] = parts;
        stage_update(p, total);
    }
    return total;
}

// Starts the task's partial result of `s`, if tiles do not hold all that it reduces.
static void start_partial(task_writer *c, const stage *s) {
    tiling *t = &c->t;
    pool *p = t->m.pool;
    bool crosses = false;
    int64_t parts = 1;
    const expr *number = i_const(p, 0), *filled = i_const(p, 1);
    each_bit (v, s->along & (BIT(t->group->rank) - 1)) {
        crosses |= t->schedule->size[v] < s->extent[v];
        parts *= tasks_along(t, v);
        number = i_add(p, number, count_product(p, filled, c->task_at[v], parts - 1));
        filled = count_product(p, filled, limited_tasks_along(t, v), parts);
    }
    if (!crosses)
        return;
    frit_dtype dtype = s->results.at[0].value->dtype;
    partial *part = NEW(p->arena, partial);
    *part = (partial){s->array, partial_index(p, s, i_const(p, 0), number)};
    if (parts > 1 || dtype != s->array->dtype) {
        part->array = partials_new(p, s, parts);
        body_will_write(t->m.body, part->array);
        vec_push(p->arena, &c->combining, combining_parts(p, s, part->array, filled));
    }
    map_slot(p->arena, &c->partials, (uint64_t)s->array->id)->constant = part;
    if (s->kind == STAGE_CONTRACT) // it has its sums in scratch until the task ends
        return;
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
    range whole = range_limited(&t->m, t->limit[v], t->group->extent[v]);
    t->origin[v] = origin;
    t->range[v] =
        x_is(origin, 0) ? whole : range_part(&t->m, whole, origin, min64(size, whole.most));
}

// Opens loops over the tiles of a task, and returns how many.
static int open_tiles(tiling *t) {
    pool *p = t->m.pool;
    int open = 0;
    for (int v = 0; v < t->group->rank; v++) {
        if (t->schedule->size[v] == t->schedule->span[v])
            continue;
        const expr *origin = i_var(p, VAR_ORIGIN + v, t->group->extent[v]);
        body_for_pieces(t->m.body, origin, t->origin[v], i_add(p, t->origin[v], t->range[v].count),
                        t->schedule->size[v]);
        set_tile(t, v, origin, t->schedule->size[v]);
        open++;
    }
    return open;
}

static const expr *open_tasks(const machine *m, int64_t tasks, bool shared) {
    if (m->general)
        return general_task_loop(m, tasks, shared);
    pool *p = m->pool;
    const expr *task = i_var(p, VAR_TASK, tasks);
    body_for(m->body, task, shared ? i_var(p, VAR_FIRST_TASK, tasks) : i_const(p, 0),
             shared ? i_var(p, VAR_END_TASK, tasks + 1) : i_const(p, tasks), 1);
    return task;
}

// These two start a task and return how many loops that has opened.
static int start_limited_task(task_writer *c, int64_t tasks, bool shared) {
    tiling *t = &c->t;
    for (int v = 0; v < t->group->rank; v++)
        t->limit[v] = group_limit(t->m.pool, t->group, v);
    open_limited_tasks(t, tasks, shared, c->task_at);
    for (int v = 0; v < t->group->rank; v++) {
        int64_t span = t->schedule->span[v];
        const expr *origin = i_scale(t->m.pool, c->task_at[v], span);
        set_tile(t, v, origin, span);
        if (x_is(origin, 0) && tasks_along(t, v) > 1) // a constant limit within the first task
            t->range[v] = range_part(&t->m, t->range[v], origin, span);
    }
    return 1;
}

static int start_task(task_writer *c, int64_t tasks, bool shared) {
    tiling *t = &c->t;
    pool *p = t->m.pool;
    bool has_loop = tasks > 1 || t->m.general;
    const expr *task = has_loop ? open_tasks(&t->m, tasks, shared) : i_const(p, 0);
    uint64_t hidden = t->m.general ? ~divided_vars(t->group) : 0;
    int64_t stride = 1;
    for (int v = t->group->rank - 1; v >= 0; stride *= tasks_along(t, v--)) {
        c->task_at[v] = i_digit(p, task, stride, tasks_along(t, v));
        int64_t span = t->schedule->span[v];
        set_tile(t, v,
                 hidden & BIT(v) ? general_origin(p, task, stride, tasks_along(t, v), span)
                                 : i_scale(p, c->task_at[v], span),
                 span);
    }
    return has_loop;
}

static void emit_tasks(task_writer *c) {
    tiling *t = &c->t;
    body *b = t->m.body;
    int64_t tasks = 1;
    for (int v = 0; v < t->group->rank; v++)
        tasks *= tasks_along(t, v);
    bool shared = t->schedule->parallel && tasks > 1;
    b->kernel->tasks = shared ? tasks : 1;
    int open = (group_has_limits(t->group) ? start_limited_task : start_task)(c, tasks, shared);
    vec_each (s, &t->group->stages)
        start_partial(c, *s);
    if (t->schedule->kind == CPU_CHAIN) {
        emit_chain(t, &c->partials, open_tiles);
    } else {
        open += open_tiles(t);
        sweep_vec sweeps = sweeps_of(t);
        emit_sweeps(t, &sweeps, &c->partials);
    }
    while (open--)
        body_close(b);
}

static void print_schedule(text *out, const void *s) { cpu_schedule_print(out, s); }

kernel *cpu_emit(pool *p, const group *g, const target *t, cpu_schedule *s, stage_vec *combining) {
    body *b = body_new(p);
    task_writer c = {.t = {{p, b, t, s->lanes, s->general}, g, s}};
    b->kernel->lanes = s->lanes;
    b->kernel->general = s->general;
    b->kernel->schedule = s;
    b->kernel->print_schedule = print_schedule;
    vec_each (each, &g->stages)
        body_will_write(b, (*each)->array);
    if (s->kind == CPU_SCATTER)
        scatter_emit(&c.t);
    else
        emit_tasks(&c);
    if (b->widest * s->lanes > t->vector_bytes)
        return NULL;
    vec_each (each, &c.combining)
        vec_push(p->arena, combining, *each);
    return body_finish(b);
}
