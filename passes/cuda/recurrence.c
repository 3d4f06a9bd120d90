// A thread for each point. Those past the end repeat the last point, and store what it stores.
#include "passes/cuda/recurrence.h"

#include "base/integer.h"
#include "ir/target/gpu_tuning.h"
#include "passes/cuda/thread.h"

static void print_schedule(text *out, const void *launch) {
    text_printf(out, "recurrence: a point for each of a block's %d threads\n",
                ((const gpu_launch *)launch)->threads);
}

static const expr *step_limit(pool *p, const point_program *program, const expr *const *carried) {
    return x_where(p, point_goes_on(p, program, carried), i_const(p, program->form->steps),
                   i_const(p, 0));
}

// `locals` ends with the loop's limit.
static void write_step(thread *t, const point_program *program, rewriter *r,
                       const expr *const *locals) {
    pool *p = t->pool;
    const expr **next = NEW_ARRAY(p->arena, const expr *, program->carried + 1);
    vec_each (e, &program->checks)
        thread_let(t, (const expr *[]){rewrite(r, *e)}, 1);
    for (int i = 0; i < program->values.count; i++) {
        const point_value *v = &program->values.at[i];
        const expr *value = rewrite(r, v->next);
        if (i >= program->carried)
            thread_store(t, v->to, rewrite(r, v->index), value, x_true(p));
        else // Another local would be overwritten before it was read.
            next[i] = value->kind == X_LOCAL ? thread_variable(t, value) : value;
    }
    thread_flush(t);
    next[program->carried] = step_limit(p, program, next);
    thread_assign(t, locals, next, program->carried + (program->flags > 0));
}

kernel *cuda_recurrence_kernel(pool *p, const point_program *program) {
    int threads = (int)min64(round_up(program->points, WARP), RECURRENCE_THREADS);
    thread *t = thread_new(p, threads, ceil_div(program->points, threads), false);
    t->kernel->schedule = t->launch;
    t->kernel->print_schedule = print_schedule;
    const expr *vars[MAX_VARS] = {0};
    const expr *point = i_clamp(p, i_mix(p, t->index, threads, t->block), program->points);
    int64_t stride = 1;
    for (int v = program->rank - 1; v >= 0; stride *= program->extent[v--])
        vars[v] = i_digit(p, point, stride, program->extent[v]);

    const expr **locals = NEW_ARRAY(p->arena, const expr *, program->carried + 1);
    rewriter placed = {.pool = p, .vars = vars};
    for (int i = 0; i < program->carried; i++)
        locals[i] = thread_variable(t, rewrite(&placed, program->values.at[i].start));
    const expr *limit = step_limit(p, program, locals);
    if (program->flags)
        limit = locals[program->carried] = thread_bind(t, limit, program->form->steps + 1);
    vars[VAR_STEP] = thread_for(t, i_const(p, 0), limit, 1);
    write_step(t, program, point_rewriter(p, program, vars, locals, x_true(p)), locals);
    thread_close(t);

    thread_block(t, "the last carries");
    for (int i = 0; i < program->carried; i++) {
        const point_value *v = &program->values.at[i];
        thread_store(t, v->to, rewrite(&placed, v->index), locals[i],
                     point_shares(program, v) ? point_goes_on(p, program, locals) : x_true(p));
    }
    thread_close(t);
    return thread_finish(t);
}
