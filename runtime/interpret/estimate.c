// Estimating the time to interpret a kernel, by counting statements. The bounds of a loop often
// depend on the loops around it, as those of a tile do, so every loop is followed into its first
// iteration and taken to be like that throughout. What depends on data is taken at its largest.
#include "base/integer.h"
#include "ir/reference/evaluate.h"
#include "runtime/interpret/interpret.h"
#include "runtime/interpret/runs.h"

// Nanoseconds, measured on a server of 2023. Register tiles and sorts are as fast as when compiled.
static const double DISPATCH_TIME = 3, VECTOR_TIME = 1, LANE_TIME = 1.2;

typedef struct estimator {
    arena *arena;
    int lanes;
    double statement_time; // in the loop at hand
    int64_t variables[MAX_VARS];
    map values; // of the scalar integers, by id
} estimator;

static int64_t first_value(const estimator *m, const expr *e) {
    if (e->kind == X_VAR)
        return m->variables[e->value.i];
    const map_value *known = map_find(&m->values, (uint64_t)e->id);
    return known ? known->number : e->high;
}

static int64_t work_out(const estimator *m, const expr *e) {
    if (e->kind == X_DIV || e->kind == X_MOD)
        return (e->kind == X_DIV ? floor_div : floor_mod)(first_value(m, e->in[0]), e->value.i);
    if (e->kind == X_AFFINE) {
        uint64_t sum = (uint64_t)e->value.i;
        for (int i = 0; i < e->arity; i++)
            sum += (uint64_t)first_value(m, e->in[i]) * (uint64_t)e->factor[i];
        return (int64_t)sum;
    }
    if (e->kind != X_OP || dtype_is_float(e->in[0]->dtype))
        return e->high;
    scalar in[3];
    for (int i = 0; i < e->arity; i++)
        in[i].i = first_value(m, e->in[i]);
    return evaluate_scalar(e->op, e->in[e->arity - 1]->dtype, e->dtype, in).i;
}

static double access_time(const estimator *m, const expr *index) {
    access_shape shape = index->varying ? shape_of_access(index) : (access_shape){1};
    return m->statement_time + (shape.stride == 1 && !shape.offsets ? 0 : LANE_TIME * m->lanes);
}

static double let_time(estimator *m, const expr *e) {
    if (!e->varying && !dtype_is_float(e->dtype)) {
        int64_t value = work_out(m, e);
        map_slot(m->arena, &m->values, (uint64_t)e->id)->number = value;
    }
    if (e->kind == X_FOLD)
        return 2 * m->statement_time * __builtin_ctz(2 * m->lanes);
    return e->kind == X_LOAD ? access_time(m, e->in[0]) : m->statement_time;
}

static double time_of(estimator *m, const stmt *s) {
    if (s->kind == S_LET)
        return let_time(m, s->value);
    if (s->kind == S_STORE)
        return access_time(m, s->to.index);
    double times = 1, each = m->statement_time;
    if (s->kind == S_FOR) {
        int64_t begin = m->variables[s->target->value.i] = first_value(m, s->begin);
        times = ((double)first_value(m, s->end) - (double)begin + (double)s->step - 1) / s->step;
    }
    if (times < 1)
        return each;
    double outer = m->statement_time, run = s->kind == S_FOR ? run_length(s, m->lanes) : 1;
    m->statement_time = VECTOR_TIME + DISPATCH_TIME / (run < times ? run : times);
    each = m->statement_time;
    vec_each (inner, &s->body)
        each += time_of(m, *inner);
    m->statement_time = outer;
    return times * each;
}

double interpreter_estimate(arena *a, const kernel *k) {
    return time_of(&(estimator){a, k->lanes, DISPATCH_TIME, .variables[VAR_END_TASK] = k->tasks},
                   k->body);
}
