// Work that is too little to share is reported as one task, which then does it all. The tiles are
// the same either way, and so is the order of each sum.
#include "passes/cpu/limited.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/stage/limit.h"

const expr *limited_tasks_along(const tiling *t, int v) {
    pool *p = t->m.pool;
    int64_t span = t->schedule->span[v], most = ceil_div(t->group->extent[v], span);
    return t->limit[v] && most > 1 ? limit_pieces(p, t->limit[v], span) : i_const(p, most);
}

const expr *count_product(pool *p, const expr *a, const expr *b, int64_t most) {
    if (a->kind == X_CONST || b->kind == X_CONST)
        return a->kind == X_CONST ? i_scale(p, b, a->value.i) : i_scale(p, a, b->value.i);
    return limit_clamp(p, x_binary(p, OP_MUL, a, b), 0, most);
}

// Whether the group has enough work to share, by the measure that chose `parallel`.
static const expr *is_worth_sharing(const tiling *t) {
    pool *p = t->m.pool;
    int64_t enough = (int64_t)PARALLEL_WORK * t->m.lanes;
    const expr *work = i_const(p, 0);
    vec_each (at, &t->group->stages) {
        const stage *s = *at;
        const expr *points = i_const(p, 1);
        each_bit (v, stage_limited_vars(s))
            points = count_product(p, points, s->limit[v], stage_count(s, stage_vars(s)));
        double each = stage_work(s) / (double)stage_count(s, stage_limited_vars(s));
        work = i_mix(p, work, each < (double)enough ? (int64_t)each : enough,
                     limit_min(p, points, i_const(p, enough)));
    }
    return x_binary(p, OP_LE, i_const(p, enough), work);
}

static const expr *is_served(const tiling *t) {
    pool *p = t->m.pool;
    served_lengths serves = t->schedule->serves;
    const expr *band =
        limit_min(p, limit_pieces(p, t->limit[serves.var], BAND), i_const(p, LAST_BAND));
    const expr *bits = x_binary(p, OP_SHR, i_const(p, (int64_t)serves.bands), band);
    return x_cast(p, FRIT_BOOL, x_binary(p, OP_AND, bits, i_const(p, 1)));
}

// Takes the last digit, in base `count`, off `number`.
static const expr *take_digit(pool *p, const expr **number, const expr *count) {
    const expr *whole = *number;
    if (count->kind == X_CONST) {
        *number = i_div(p, whole, max64(count->value.i, 1));
        return i_mod(p, whole, max64(count->value.i, 1));
    }
    *number = limit_clamp(p, x_binary(p, OP_FLOOR_DIV, whole, count), 0, whole->high);
    return limit_clamp(p, x_binary(p, OP_FLOOR_MOD, whole, count), 0, count->high - 1);
}

void open_task_grid(body *b, const task_grid *grid, const expr **task_at) {
    pool *p = b->pool;
    const expr *one = i_const(p, 1), *count = one, *begin = i_const(p, 0);
    for (int v = 0; v < grid->rank; v++)
        count = count_product(p, count, grid->along[v], grid->most);
    if (grid->runs)
        count = x_where(p, grid->runs, count, i_const(p, 0));
    const expr *end = count;
    if (grid->shares) {
        const expr *each = x_where(p, grid->shares, one, count);
        b->kernel->counts_tasks = true;
        body_store(b, body_scratch(b, FRIT_I64, 1), i_const(p, 0),
                   x_where(p, grid->shares, count, one), x_bool(p, true));
        begin = x_binary(p, OP_MUL, i_var(p, VAR_FIRST_TASK, grid->most), each);
        end = x_binary(p, OP_MUL, i_var(p, VAR_END_TASK, grid->most + 1), each);
        end = x_binary(p, OP_MIN, end, count);
    }
    const expr *rest = i_var(p, VAR_TASK, grid->most);
    body_for(b, rest, begin, end, 1);
    for (int v = grid->rank - 1; v >= 0; v--) {
        const expr *along = grid->along[v];
        bool is_last = v == 0 && along->kind != X_CONST;
        task_at[v] =
            is_last ? limit_clamp(p, rest, 0, along->high - 1) : take_digit(p, &rest, along);
    }
}

void open_limited_tasks(tiling *t, int64_t most, bool shared, const expr **task_at) {
    task_grid grid = {t->group->rank, .most = most,
                      .runs = t->schedule->serves.bands ? is_served(t) : NULL,
                      .shares = shared ? is_worth_sharing(t) : NULL};
    for (int v = 0; v < grid.rank; v++)
        grid.along[v] = limited_tasks_along(t, v);
    open_task_grid(t->m.body, &grid, task_at);
}
