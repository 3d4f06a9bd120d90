// The schedule for everything but contractions: teams of threads run a group's passes at each point
// of its grid, in the arrangement that team_shape.c chooses.
#include "base/integer.h"
#include "passes/cuda/flow.h"
#include "passes/cuda/partition.h"
#include "passes/cuda/team_shape.h"

typedef struct team {
    const kernel_list *list;
    pool *pool;
    const team_form *form;
    const team_shape *shape;
    int64_t blocks; // not counting splits
    const group *group;
    thread *thread;
    flow *flow;
    const expr *member, *split; // which of its team the thread is, and which block of a split point
    const expr *number;         // which team of the block
    const expr *leader;         // true in one member
    point_vec points;
    map unsettled; // arrays stored since the last barrier
    bool has_barrier;
    array **partials; // for each stage that leaves partial results
    array **sums;     // for each stage that reduces the grid, in registers
} team;

// The iterations that a member has in hand: `each` for every one of the team's points.
typedef struct iterations {
    point_vec points;
    int each;
    bool looped;
    bool serial;  // every member has all the terms of its totals, repeated or not
    bool repeats; // some members only repeat the iterations of others
} iterations;

static int stage_number(const team *m, stage *const *s) { return (int)(s - m->group->stages.at); }

static void barrier(team *m) {
    if (m->shape->members > 1)
        thread_barrier(m->thread);
    thread_flush(m->thread);
    m->unsettled = (map){0};
    m->has_barrier = true;
}

static void add_iterations(team *m, iterations *w, const space *over, const expr *const *runs,
                           int count, int width) {
    pool *p = m->pool;
    w->each = count * width;
    vec_each (parent, &m->points)
        for (int i = 0; i < w->each; i++) {
            point *at = point_new(m->flow, *parent);
            point_place(at, over, i_scale(p, runs[i / width], width), width, i % width);
            vec_push(p->arena, &w->points, at);
        }
}

// Opens a loop if the members cannot have all of `over` in hand at once.
static iterations open_iterations(team *m, const pass *s) {
    pool *p = m->pool;
    const team_shape *shape = m->shape;
    const stage *first = s->stages[0];
    int width = space_width(&s->shared, shape->inner_width);
    int64_t runs = s->shared.count / width, members = shape->members * shape->splits;
    const expr *member = i_mix(p, m->member, shape->members, m->split), *at[32];
    int count = (int)min64(ceil_div(runs, members), min64(shape->unrolled, COUNT_OF(at)));
    iterations w = {.looped = s->shared.rank && (count * members < runs || first->begin)};
    w.repeats = runs % members != 0 || runs < count * members;
    if (!s->shared.rank) {
        member = i_const(p, 0);
    } else if (first->begin) {
        const expr *begin = point_value(m->points.at[0], first->begin);
        member = thread_for(m->thread, i_add(p, begin, member),
                            point_value(m->points.at[0], first->end), members);
    } else if (w.looped && count <= 1) {
        member = thread_for(m->thread, member, i_const(p, runs), members);
    } else if (w.looped) {
        member = i_mix(p, member, count * members,
                       thread_count(m->thread, ceil_div(runs, count * members)));
    }
    count = first->begin || !s->shared.rank ? 1 : (int)max64(count, 1);
    for (int i = 0; i < count; i++)
        at[i] = i_offset(p, member, i * members);
    add_iterations(m, &w, &s->shared, at, count, width);
    return w;
}

static void close_iterations(team *m, const iterations *w) {
    flow_settle(m->flow);
    if (w->looped)
        thread_close(m->thread);
}

static const expr *add_term(point *at, const stage *s, const result *r, const expr *total) {
    pool *p = at->rewriter.pool;
    const expr *value = point_value(at, r->value), *factor = point_value(at, r->factor);
    if (!total)
        return factor ? x_binary(p, OP_MUL, value, factor) : value;
    return factor ? x_fma(p, value, factor, total) : x_binary(p, s->combine, total, value);
}

// Terms are first combined with the neighbours that share their guard, which shortens the chain.
static const expr *add_terms(point *const *points, int count, const stage *s, const result *r,
                             const expr *total) {
    pool *p = points[0]->rewriter.pool;
    for (int first = 0, end = 0; first < count; first = end) {
        const expr *run = NULL, *guard = points[first]->kept;
        for (; end < count && points[end]->kept == guard; end++)
            run = add_term(points[end], s, r, run);
        total = x_where(p, guard, x_binary(p, s->combine, total, run), total);
    }
    return total;
}

// One running result of a reduction.
typedef struct total {
    stage *const *stage;
    const result *result;
    point *at;
    const expr *value;
} total;

typedef VEC(total) total_vec;

// Members in one warp combine by shuffles; then the warps do, through shared memory.
static void fold_totals(team *m, total_vec *totals) {
    pool *p = m->pool;
    thread *t = m->thread;
    const team_shape *shape = m->shape;
    int in_warp = (int)min64(shape->members, WARP / shape->columns),
        warps = shape->members / in_warp;
    int teams = shape->threads / shape->members;
    vec_each (sum, totals)
        sum->value = thread_fold(t, (*sum->stage)->combine, sum->value, in_warp, shape->columns);
    if (warps == 1 || !totals->count)
        return;
    array **shares = NEW_ARRAY(p->arena, array *, totals->count);
    const expr *first = x_binary(p, OP_EQ, i_mod(p, m->member, in_warp), i_const(p, 0));
    for (int i = 0; i < totals->count; i++) {
        shares[i] = thread_shared(t, totals->at[i].value->dtype, warps * teams);
        thread_store(t, shares[i], i_mix(p, m->number, teams, i_div(p, m->member, in_warp)),
                     totals->at[i].value, first);
    }
    barrier(m);
    int folded = (int)min64(warps, in_warp);
    for (int i = 0; i < totals->count; i++) {
        op combine = (*totals->at[i].stage)->combine;
        const expr *sum = NULL;
        for (int warp = 0; warp < warps; warp += folded) {
            const expr *which = i_offset(p, i_mod(p, m->member, folded), warp);
            const expr *share = x_at(p, shares[i], i_mix(p, m->number, teams, which));
            sum = sum ? x_binary(p, combine, sum, share) : share;
        }
        totals->at[i].value = thread_fold(t, combine, sum, folded, shape->columns);
    }
}

static void write_total(team *m, const total *sum) {
    const stage *s = *sum->stage;
    pool *p = m->pool;
    const array *partials = m->partials[stage_number(m, sum->stage)];
    if (!partials) {
        point_write(sum->at, s, sum->result->index, sum->value, m->leader);
        return;
    }
    const expr *index = point_value(sum->at, sum->result->index);
    thread_store(m->thread, partials, partial_index(p, s, index, m->split), sum->value,
                 x_and(p, sum->at->valid, m->leader));
}

static total_vec start_totals(team *m, const pass *s, const point_vec *points) {
    total_vec totals = {0};
    for (stage *const *each = s->stages; each < s->stages + s->count; each++) {
        if (!(stage_reduces(*each) || (*each)->kind == STAGE_CUMULATIVE) ||
            reduces_grid(m->group, *each))
            continue;
        vec_each (r, &(*each)->results)
            vec_each (at, points) {
                const expr *none = x_identity(m->pool, (*each)->combine, r->value->dtype);
                total sum = {each, r, *at, thread_variable(m->thread, none)};
                vec_push(m->pool->arena, &totals, sum);
            }
    }
    return totals;
}

// The totals of each result are in the order of their points, and so are the runs of `w`.
static void advance_totals(team *m, const total_vec *totals, const iterations *w) {
    arena *a = m->pool->arena;
    expr_vec locals = {0}, values = {0};
    for (int i = 0; i < totals->count; i++) {
        const total *sum = &totals->at[i];
        point *const *terms = w->points.at + i * w->each % w->points.count;
        vec_push(a, &locals, sum->value);
        vec_push(a, &values,
                 w->serial ? add_term(*terms, *sum->stage, sum->result, sum->value)
                           : add_terms(terms, w->each, *sum->stage, sum->result, sum->value));
    }
    thread_assign(m->thread, locals.at, values.at, locals.count);
}

// Adds this point's terms to a stage that reduces the grid or, at the end, stores its sums.
static void accumulate(team *m, stage *const *each, const iterations *w, bool finished) {
    pool *p = m->pool;
    const stage *s = *each;
    array **sums = &m->sums[stage_number(m, each)];
    if (!*sums)
        *sums = thread_registers(m->thread, s->results.at[0].value->dtype,
                                 s->results.count * w->points.count);
    const expr *part = i_mix(p, m->number, m->shape->threads / m->shape->members, m->thread->block);
    int next = 0;
    vec_each (r, &s->results)
        vec_each (at, &w->points) {
            const expr *index = i_const(p, next++), *sum = x_at(p, *sums, index);
            if (finished)
                thread_store(m->thread, m->partials[stage_number(m, each)],
                             partial_index(p, s, point_value(*at, r->index), part), sum,
                             (*at)->kept);
            else
                thread_store(m->thread, *sums, index, add_term(*at, s, r, sum), (*at)->valid);
        }
}

static void run_spread(team *m, const pass *s) {
    total_vec totals = start_totals(m, s, &m->points);
    iterations w = open_iterations(m, s);
    const expr *guard = s->shared.rank ? x_true(m->pool) : m->leader;
    for (stage *const *each = s->stages; each < s->stages + s->count; each++)
        if (reduces_grid(m->group, *each))
            accumulate(m, each, &w, false);
        else if (!stage_reduces(*each))
            vec_each (at, &w.points)
                point_run(*at, *each, guard);
    // Members that only repeat this pass may use what they read in another.
    const pass_vec *all = &m->form->passes;
    bool is_shared =
        w.repeats && !w.looped && all->count > 1 &&
        (s != &vec_last(all) || s->shared.count < m->shape->members * m->shape->inner_width);
    for (int i = 0; i < s->count && is_shared; i++)
        m->thread->contended |= !group_is_private(m->group, s->stages[i]->array);
    advance_totals(m, &totals, &w);
    close_iterations(m, &w);
    fold_totals(m, &totals);
    vec_each (sum, &totals)
        write_total(m, sum);
}

// Opens the loop that each member runs alone, and gives the points of `outer` one step along it.
static iterations open_serial(team *m, const pass *s, const iterations *outer) {
    iterations w = {.each = 1, .looped = true, .serial = true};
    const expr *step = thread_count(m->thread, s->serial.count);
    vec_each (parent, &outer->points) {
        point *at = point_new(m->flow, *parent);
        space_locate(m->pool, &s->serial, step, at->at);
        vec_push(m->pool->arena, &w.points, at);
    }
    return w;
}

static void run_serial(team *m, const pass *s) {
    const stage *only = s->stages[0];
    const expr *guard = s->shared.rank ? x_true(m->pool) : m->leader;
    iterations outer = open_iterations(m, s);
    total_vec totals = start_totals(m, s, &outer.points);
    iterations inner = open_serial(m, s, &outer);
    advance_totals(m, &totals, &inner);
    for (int i = 0; i < inner.points.count; i++)
        if (only->kind == STAGE_CUMULATIVE)
            point_write(inner.points.at[i], only, only->results.at[0].index, totals.at[i].value,
                        guard);
        else if (only->kind == STAGE_SCATTER)
            point_run(inner.points.at[i], only, guard);
    close_iterations(m, &inner);
    vec_each (sum, &totals)
        if (stage_reduces(only))
            point_write(sum->at, only, sum->result->index, sum->value, guard);
    close_iterations(m, &outer);
}

// An element's place in order is the number of keys that are lower, or equal and earlier.
static void run_rank(team *m, const pass *s) {
    pool *p = m->pool;
    const stage *only = s->stages[0];
    const result *r = &only->results.at[0];
    int along = space_last(&s->serial);
    iterations outer = open_iterations(m, s);
    expr_vec ranks = {0}, keys = {0}, raised = {0};
    vec_each (at, &outer.points) {
        vec_push(p->arena, &ranks, thread_bind(m->thread, i_const(p, 0), s->serial.count));
        vec_push(p->arena, &keys, point_value(*at, r->value));
    }
    thread_let(m->thread, keys.at, keys.count);
    iterations inner = open_serial(m, s, &outer);
    for (int i = 0; i < ranks.count; i++) {
        const expr *other = point_value(inner.points.at[i], r->value);
        const expr *earlier =
            x_binary(p, OP_LT, inner.points.at[i]->at[along], outer.points.at[i]->at[along]);
        const expr *before = x_where(p, earlier, x_binary(p, OP_LE, other, keys.at[i]),
                                     x_binary(p, OP_LT, other, keys.at[i]));
        vec_push(p->arena, &raised, i_add(p, ranks.at[i], x_cast(p, FRIT_I64, before)));
    }
    thread_assign(m->thread, ranks.at, raised.at, ranks.count);
    close_iterations(m, &inner);
    for (int i = 0; i < ranks.count; i++) {
        point *place = point_new(m->flow, outer.points.at[i]);
        place->at[along] = ranks.at[i];
        point_write(place, only, r->index, outer.points.at[i]->at[along], x_true(p));
    }
    close_iterations(m, &outer);
}

static bool needs_barrier(const team *m, const pass *s) {
    for (int i = 0; i < s->count; i++)
        vec_each (use, &s->stages[i]->accesses)
            if (map_find(&m->unsettled, (uint64_t)use->array->id) &&
                (!use->load || flow_is_spilled(m->flow, use->array)))
                return true;
    return false;
}

static void run_passes(team *m) {
    vec_each (s, &m->form->passes) {
        if (needs_barrier(m, s))
            barrier(m);
        (s->kind == PASS_SPREAD   ? run_spread
         : s->kind == PASS_SERIAL ? run_serial
                                  : run_rank)(m, s);
        for (int i = 0; i < s->count; i++)
            map_slot(m->pool->arena, &m->unsettled, (uint64_t)s->stages[i]->array->id);
    }
}

// Gives the team its points, the block's being the runs of the grid from `first` on.
static void take_points(team *m, const expr *first) {
    pool *p = m->pool;
    const team_shape *shape = m->shape;
    int teams = shape->threads / shape->members;
    int64_t runs = m->form->grid.count / shape->width;
    m->points.count = 0;
    for (int repeat = 0; repeat < shape->repeats; repeat++) {
        const expr *seat = i_offset(p, m->number, repeat * teams), *run = i_add(p, first, seat);
        const expr *valid = i_under(p, run, runs);
        if (shape->members == 1 && shape->repeats == 1 && !m->form->accumulates &&
            !x_is(valid, 1)) {
            thread_if(m->thread, valid);
            run = m->form->grid.rank ? thread_bind(m->thread, run, runs) : i_const(p, 0);
        }
        for (int i = 0; i < shape->width; i++) {
            point *at = point_new(m->flow, NULL);
            point_place(at, &m->form->grid, i_scale(p, run, shape->width), shape->width, i);
            at->kept = x_true(p);
            at->seat = i_offset(p, i_scale(p, seat, shape->width), i);
            vec_push(p->arena, &m->points, at);
        }
    }
}

static void run_accumulating(team *m, int teams) {
    pool *p = m->pool;
    const expr *turn = thread_for(m->thread, m->thread->block,
                                  i_const(p, ceil_div(m->form->grid.count, teams)), m->blocks);
    take_points(m, i_scale(p, turn, teams));
    run_passes(m);
    if (m->has_barrier)
        barrier(m);
    thread_close(m->thread);
    m->points.at[0] = point_new(m->flow, NULL);
    vec_each (s, &m->form->passes)
        for (stage *const *each = s->stages; each < s->stages + s->count; each++)
            if (reduces_grid(m->group, *each)) {
                iterations w = open_iterations(m, s);
                accumulate(m, each, &w, true);
            }
}

static void write_kernel(team *m, map *spilled) {
    pool *p = m->pool;
    const team_shape *shape = m->shape;
    int teams = shape->threads / shape->members;
    thread *t = m->thread =
        thread_new(p, shape->threads, m->blocks * shape->splits,
                   m->list->keep_tails && shape->splits == 1 && shape->members == 1);
    flow *f = m->flow = flow_new(t, m->group, spilled);
    f->seats = teams * shape->repeats * shape->width;
    f->interleaved = shape->members == 1 || shape->columns > 1;
    f->room = shape->threads > BLOCK_THREADS
                  ? max64(m->list->target->l1_bytes / 2, SHARED_BYTES / 2)
                  : SHARED_BYTES / 2;
    m->member = i_digit(p, t->index, shape->columns, shape->members);
    m->number = i_mix(p, i_mod(p, t->index, shape->columns), shape->columns,
                      i_div(p, t->index, shape->columns * shape->members));
    m->split = shape->splits > 1 ? i_div(p, t->block, m->blocks) : i_const(p, 0);
    m->leader = x_binary(p, OP_EQ, m->member, i_const(p, 0));
    m->sums = NEW_ARRAY(p->arena, array *, m->group->stages.count);
    if (m->form->accumulates) {
        run_accumulating(m, teams);
        return;
    }
    const expr *block = shape->splits > 1 ? i_mod(p, t->block, m->blocks) : t->block;
    take_points(m, i_scale(p, block, teams * shape->repeats));
    run_passes(m);
}

static const void *match(pool *p, const group *g) { return team_form_of(p, g); }

static const team_form *first_stages(pool *p, const team_form *whole, int count) {
    return count < whole->group->stages.count ? team_form_of(p, part_of(p, whole->group, 0, count))
                                              : whole;
}

// Where blocks share a point, only the first pass can run before their results are combined.
static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    const team_form *whole = form;
    if (!choose_team_shape(p->arena, t, whole, &s->teams))
        return false;
    return s->teams.splits == 1 || whole->passes.count == 1 ||
           choose_team_shape(p->arena, t, first_stages(p, whole, whole->passes.at[0].count),
                             &s->teams);
}

// Partial results are combined by a second kernel, which also runs the maps that need the totals.
static bool emit(kernel_list *list, const void *whole, const cuda_schedule *schedule) {
    pool *p = list->pool;
    const team_shape *shape = &schedule->teams;
    const team_form *form = first_stages(p, whole, shape->stages);
    const group *given = ((const team_form *)whole)->group, *g = form->group;
    array **partials = NEW_ARRAY(p->arena, array *, g->stages.count);
    int64_t blocks = team_blocks(form, shape);
    int64_t parts = form->accumulates ? blocks * (shape->threads / shape->members) : shape->splits;
    group last = *given;
    last.stages = (stage_vec){0};
    last.rank = form->accumulates ? 0 : last.rank;
    for (int i = 0; i < given->stages.count; i++) {
        stage *s = given->stages.at[i];
        if (i >= g->stages.count) {
            vec_push(p->arena, &last.stages, s);
        } else if (form->accumulates ? reduces_grid(g, s) : shape->splits > 1 && stage_reduces(s)) {
            partials[i] = partials_new(p, s, parts);
            vec_push(p->arena, &last.stages, combining_stage(p, s, partials[i], BY_VARIABLES));
        }
    }
    map spilled = {0};
    team m;
    do {
        m = (team){.list = list,
                   .pool = p,
                   .form = form,
                   .shape = shape,
                   .blocks = blocks,
                   .group = g,
                   .partials = partials};
        write_kernel(&m, &spilled);
    } while (m.flow->missed);
    kernel *made = thread_finish(m.thread);
    if (made->scratch_bytes > list->target->l1_bytes)
        return false;
    vec_push(p->arena, &list->kernels, made);
    add_passes(list, &last);
    return true;
}

const cuda_method teams_method = {match, choose, emit};
