// A task is a block of points: a vector of them, or a few vectors whose steps are interleaved,
// since each step has to wait for the one before. The last block along a variable overlaps its
// neighbour instead of being short. That needs no masks, and is harmless because results are not
// operands.
#include "passes/cpu/recurrence.h"

#include "base/integer.h"
#include "ir/loop/body.h"
#include "ir/loop/index.h"
#include "ir/target/cpu_tuning.h"
#include "passes/cpu/limited.h"
#include "passes/stage/limit.h"

enum { VAR_POINTS = VAR_STEP + 1 };

typedef struct recurrence_schedule {
    int axis;  // the variable that runs across lanes, or -1
    int lanes; // 1 with no such variable
    int copy_axis, copies;
    bool parallel;
} recurrence_schedule;

static void print_schedule(text *out, const void *schedule) {
    const recurrence_schedule *s = schedule;
    text_printf(out, "recurrence: %d x %d points at a time%s\n", s->copies, s->lanes,
                s->parallel ? ", in parallel" : "");
}

// The last variable is contiguous, so it is the best if it can fill half the lanes.
static int choose_axis(const point_program *program, int lanes) {
    int best = program->rank - 1;
    for (int v = best - 1; v >= 0 && program->extent[program->rank - 1] < lanes / 2; v--)
        best = program->extent[v] > program->extent[best] ? v : best;
    return best;
}

static recurrence_schedule choose(const point_program *program, const target *t, int lanes) {
    recurrence_schedule s = {choose_axis(program, lanes), 1, .copies = 1};
    if (s.axis < 0)
        return s;
    for (s.lanes = lanes; s.lanes > program->extent[s.axis];)
        s.lanes /= 2;
    int64_t room = program->extent[s.axis] / s.lanes;
    s.copy_axis = s.axis;
    for (int v = 0; v < program->rank && room < INTERLEAVED_VECTORS; v++)
        if (v != s.axis && program->extent[v] > room) {
            s.copy_axis = v;
            room = program->extent[v];
        }
    double vectors = (double)program->points / s.lanes;
    double steps =
        (double)(program->flags ? min64(program->form->steps, USUAL_STEPS) : program->form->steps);
    s.parallel = vectors * steps * program->cost >= PARALLEL_WORK;
    // Interleaved vectors all wait for the slowest of their points.
    int64_t most = min64(room, program->flags ? INTERLEAVED_VECTORS / 2 : INTERLEAVED_VECTORS);
    while (2 * s.copies <= most && 2 * s.copies * program->size <= INTERLEAVED_SIZE &&
           2 * s.copies * program->carried <= t->vector_registers / 2 &&
           (!s.parallel || vectors >= 2.0 * s.copies * t->threads))
        s.copies *= 2;
    return s;
}

// One vector of points.
typedef struct strand {
    const expr *vars[MAX_VARS];
    const expr **locals, **next;
    rewriter *rewriter;
} strand;

typedef struct recurrence_writer {
    pool *pool;
    body *body;
    const point_program *program;
    const staged_call *call;
    const recurrence_schedule *schedule;
    strand strands[INTERLEAVED_VECTORS];
} recurrence_writer;

static int64_t block_size(const recurrence_schedule *s, int v) {
    return (int64_t)(v == s->axis ? s->lanes : 1) * (v == s->copy_axis ? s->copies : 1);
}

// If a limit leaves some blocks unwanted, opens a loop over the others and sets their positions.
static bool open_wanted_blocks(recurrence_writer *w, int64_t tasks, bool shared, const expr **at) {
    pool *p = w->pool;
    task_grid grid = {w->program->rank, .most = tasks, .shares = shared ? x_bool(p, true) : NULL};
    bool any = false;
    for (int v = 0; v < grid.rank; v++) {
        const expr *limit = point_limit(p, w->program, w->call, v);
        any |= limit != NULL;
        grid.along[v] = limit_pieces(p, limit ? limit : i_const(p, w->program->extent[v]),
                                     block_size(w->schedule, v));
    }
    if (any)
        open_task_grid(w->body, &grid, at);
    return any;
}

static bool open_tasks(recurrence_writer *w) {
    pool *p = w->pool;
    const point_program *program = w->program;
    const recurrence_schedule *s = w->schedule;
    int64_t tasks = 1, stride = 1;
    for (int v = 0; v < program->rank; v++)
        tasks *= ceil_div(program->extent[v], block_size(s, v));
    bool shared = s->parallel && tasks > 1;
    w->body->kernel->tasks = shared ? tasks : 1;
    const expr *task = tasks > 1 ? i_var(p, VAR_POINTS, tasks) : i_const(p, 0);
    const expr *at[MAX_RANK];
    bool limited = tasks > 1 && w->call->wanted.count && open_wanted_blocks(w, tasks, shared, at);
    if (tasks > 1 && !limited)
        body_for(w->body, task, shared ? i_var(p, VAR_FIRST_TASK, tasks) : i_const(p, 0),
                 shared ? i_var(p, VAR_END_TASK, tasks + 1) : i_const(p, tasks), 1);
    for (int v = program->rank - 1; v >= 0; v--) {
        int64_t size = block_size(s, v), blocks = ceil_div(program->extent[v], size);
        const expr *block = limited ? at[v] : i_digit(p, task, stride, blocks);
        const expr *origin =
            x_binary(p, OP_MIN, i_scale(p, block, size), i_const(p, program->extent[v] - size));
        origin = v == s->axis ? i_add(p, origin, i_lane(p, s->lanes)) : origin;
        for (int c = 0; c < s->copies; c++)
            w->strands[c].vars[v] =
                i_offset(p, origin, v == s->copy_axis ? c * (size / s->copies) : 0);
        stride *= blocks;
    }
    return tasks > 1;
}

static void start_strand(recurrence_writer *w, strand *s) {
    pool *p = w->pool;
    const point_program *program = w->program;
    s->locals = NEW_ARRAY(p->arena, const expr *, program->carried);
    s->next = NEW_ARRAY(p->arena, const expr *, program->carried);
    rewriter at_start = {.pool = p, .vars = s->vars};
    for (int i = 0; i < program->carried; i++) {
        const point_value *v = &program->values.at[i];
        s->locals[i] = body_local(w->body, rewrite(&at_start, v->start),
                                  rewrite(&at_start, v->index)->varying);
    }
}

static const expr *any_lane(pool *p, const expr *holds) {
    return holds->varying ? x_fold(p, OP_MAX, holds) : holds;
}

// How many steps the loop may take in all, given the flags: all or none.
static const expr *step_limit(const recurrence_writer *w, bool after_step) {
    pool *p = w->pool;
    const expr *going = x_bool(p, false);
    for (const strand *s = w->strands; s < w->strands + w->schedule->copies; s++)
        going = x_binary(p, OP_OR, going,
                         point_goes_on(p, w->program, after_step ? s->next : s->locals));
    return x_where(p, any_lane(p, going), i_const(p, w->program->form->steps), i_const(p, 0));
}

// A block reads a little of each row, which is too far from the last for the processor to foresee.
static void prefetch(recurrence_writer *w, strand *s, const array *a, const expr *index,
                     map *seen) {
    int64_t stride = i_stride(index, VAR_STEP);
    if (stride == IRREGULAR || abs64(stride) * dtype_size(a->dtype) < FAR_ROW || index->depth > 1)
        return;
    const expr *line = i_offset(w->pool, index,
                                -floor_mod(index->kind == X_AFFINE ? index->value.i : 0,
                                           CACHE_LINE / dtype_size(a->dtype)));
    const expr *ahead = rewrite(s->rewriter, i_offset(w->pool, line, ROWS_AHEAD * stride));
    if (map_slot(w->pool->arena, seen, (uint64_t)a->id << 32 | (uint32_t)ahead->id)->number++ == 0)
        body_add(w->body, &(stmt){.kind = S_PREFETCH, .to = {a, ahead}});
}

static void compute_step(recurrence_writer *w, strand *s, map *prefetched) {
    const point_program *program = w->program;
    vec_each (e, &program->exprs)
        if ((*e)->kind == X_LOAD && (*e)->array->space == SPACE_MEMORY)
            prefetch(w, s, (*e)->array, (*e)->in[0], prefetched);
    vec_each (e, &program->checks)
        body_let(w->body, rewrite(s->rewriter, *e));
    for (int i = 0; i < program->values.count; i++) {
        const point_value *v = &program->values.at[i];
        const expr *next = rewrite(s->rewriter, v->next);
        if (i >= program->carried) {
            prefetch(w, s, v->to, v->index, prefetched);
            body_store(w->body, v->to, rewrite(s->rewriter, v->index), next, NULL);
        } else {
            // Another local would be overwritten before it was read.
            s->next[i] = next->kind == X_LOCAL ? body_local(w->body, next, next->varying) : next;
            body_let(w->body, s->next[i]);
        }
    }
}

static void write_steps(recurrence_writer *w) {
    pool *p = w->pool;
    body *b = w->body;
    const point_program *program = w->program;
    strand *end = w->strands + w->schedule->copies;
    const expr *limit = i_const(p, program->form->steps);
    if (program->flags)
        limit = body_local(b, step_limit(w, false), false);
    for (strand *s = w->strands; s < end; s++)
        s->rewriter = point_rewriter(p, program, s->vars, s->locals,
                                     any_lane(p, point_goes_on(p, program, s->locals)));
    body_for(b, i_var(p, VAR_STEP, min64(program->form->steps, MAX_ELEMENTS)), i_const(p, 0), limit,
             1);
    body_set_simultaneous(b, true);
    map prefetched = {0};
    for (strand *s = w->strands; s < end; s++)
        compute_step(w, s, &prefetched);
    if (program->flags)
        body_assign(b, limit, step_limit(w, true));
    for (strand *s = w->strands; s < end; s++)
        for (int i = 0; i < program->carried; i++)
            body_assign(b, s->locals[i], s->next[i]);
    body_set_simultaneous(b, false);
    body_close(b);
}

static void finish_strand(recurrence_writer *w, strand *s) {
    const expr *going = point_goes_on(w->pool, w->program, s->locals);
    for (int i = 0; i < w->program->carried; i++) {
        const point_value *v = &w->program->values.at[i];
        const expr *index = rewrite(s->rewriter, v->index);
        body_store(w->body, v->to, index, s->locals[i],
                   !point_shares(w->program, v) ? NULL
                   : index->varying             ? going
                                                : any_lane(w->pool, going));
    }
}

static body *emit(pool *p, const point_program *program, const staged_call *call,
                  const recurrence_schedule *schedule) {
    recurrence_writer w = {p, body_new(p), program, call, schedule};
    w.body->kernel->lanes = (int)max64(schedule->lanes, 2);
    w.body->kernel->schedule = arena_copy(p->arena, schedule, 1, sizeof *schedule);
    w.body->kernel->print_schedule = print_schedule;
    bool has_tasks = open_tasks(&w);
    for (int c = 0; c < schedule->copies; c++)
        start_strand(&w, &w.strands[c]);
    write_steps(&w);
    for (int c = 0; c < schedule->copies; c++)
        finish_strand(&w, &w.strands[c]);
    if (has_tasks)
        body_close(w.body);
    return w.body;
}

// Only emitting shows how wide the widest vector is.
kernel *cpu_recurrence_kernel(pool *p, const point_program *program, const staged_call *call,
                              const target *t) {
    for (int lanes = t->vector_bytes / 4;; lanes /= 2) {
        recurrence_schedule schedule = choose(program, t, lanes);
        body *b = emit(p, program, call, &schedule);
        if (b->widest * schedule.lanes <= t->vector_bytes)
            return body_finish(b);
    }
}
