// Expressions fold whatever their constants and intervals settle, which leaves each size with a
// kernel of its own. A cast from i64 to i64, which no constructor makes or looks through, hides
// one.
#include "passes/cpu/general.h"

#include "base/integer.h"
#include "ir/loop/index.h"

// Each has a number of its own, so that two sizes which happen to be equal stay two.
static const expr *hidden(pool *p, const expr *e, int64_t low, int64_t high) {
    return expr_intern(p, &(expr){.kind = X_OP,
                                  .op = OP_CAST,
                                  .dtype = FRIT_I64,
                                  .value.i = p->count,
                                  .low = low,
                                  .high = high,
                                  .arity = 1,
                                  .in = &e});
}

const expr *general_count(const machine *m, const expr *count, int64_t most) {
    return m->general ? hidden(m->pool, count, 1, max64(most, GENERAL_COUNT)) : count;
}

const expr *general_task_loop(const machine *m, int64_t tasks, bool shared) {
    pool *p = m->pool;
    const expr *each = general_count(m, i_const(p, shared ? 1 : tasks), tasks);
    const expr *task = i_var(p, VAR_TASK, tasks);
    body_for(m->body, task, x_binary(p, OP_MUL, i_var(p, VAR_FIRST_TASK, tasks), each),
             x_binary(p, OP_MUL, i_var(p, VAR_END_TASK, tasks + 1), each), 1);
    return task;
}

static const expr *divided(pool *p, expr_kind kind, const expr *a, int64_t divisor, int64_t high) {
    return expr_intern(p, &(expr){kind, .dtype = FRIT_I64, .value.i = divisor, .high = high,
                                  .arity = 1, .in = &a});
}

const expr *general_origin(pool *p, const expr *task, int64_t stride, int64_t count, int64_t span) {
    const expr *rest =
        divided(p, X_DIV, hidden(p, task, 0, task->high), stride, task->high / stride);
    const expr *origin = x_binary(p, OP_MUL, divided(p, X_MOD, rest, count, count - 1),
                                  hidden(p, i_const(p, span), span, span));
    return hidden(p, origin, 0, (count - 1) * span);
}

uint64_t divided_vars(const group *g) {
    uint64_t vars = 0;
    vec_each (s, &g->stages)
        vec_each (e, &(*s)->exprs)
            vars |= (*e)->kind == X_DIV || (*e)->kind == X_MOD ? (*e)->vars : 0;
    return vars;
}
