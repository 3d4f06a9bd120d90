// Running products, extremes and sums of exponentials. Each is a recurrence along the axis, so it
// takes linear time, and the other axes run across lanes. Its derivative is that of its steps,
// which divide by nothing and so are right at zeros.
#include "tensor/ops/running.h"

#include "ir/graph/recurrence.h"
#include "passes/derive/batch.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/order.h"
#include "tensor/ops/reduce.h"
#include "tensor/ops/routine.h"

#include <math.h>

// The options of a routine are its axis, unless it says otherwise.
typedef struct runner {
    recurrence_builder builder;
    int axis;
    ref element; // in the body
} runner;

static runner run_along(graph *g, ref x, unsigned axis) {
    runner w = {recurrence_begin(g, &(recurrence){.steps = type_at(g, x)->dims[axis]}), (int)axis};
    w.element = recurrence_take(&w.builder, ROLE_ROWS, move_axis(g, x, w.axis, 0));
    return w;
}

static ref carry(runner *w, frit_dtype dtype, scalar start) {
    type t = type_as(type_at(w->builder.body, w->element), dtype);
    return recurrence_take(&w->builder, ROLE_CARRY, g_const(w->builder.outer, &t, start));
}

static void set_next(runner *w, ref carried, ref next) {
    recurrence_find(&w->builder, carried)->next = next;
}

static void output_each(runner *w, ref value) {
    graph *g = w->builder.outer;
    recurrence_stack(&w->builder, value);
    recurrence_end(&w->builder);
    graph_output(g, move_axis(g, w->builder.stacked.at[0], 0, w->axis));
}

// Floats run in f64, as running sums do.
static void build_products(graph *outer, const ref *in, unsigned axis) {
    runner w = run_along(outer, in[0], axis);
    graph *g = w.builder.body;
    frit_dtype dtype = type_at(outer, in[0])->dtype,
               wide = dtype_is_float(dtype) ? FRIT_F64 : dtype;
    ref so_far = carry(&w, wide, scalar_cast((scalar){.i = 1}, FRIT_I64, wide));
    ref next = g_binary(g, OP_MUL, so_far, g_cast(g, w.element, wide));
    set_next(&w, so_far, next);
    output_each(&w, g_cast(g, next, dtype));
}

ref log_add_exp(graph *g, ref a, ref b) {
    ref rises = g_binary(g, OP_LE, a, b), infinity = g_number(g, type_at(g, a), INFINITY);
    ref high = g_where(g, rises, b, a), low = g_where(g, rises, a, b);
    ref both_infinite = g_binary(g, OP_AND, g_binary(g, OP_EQ, a, b),
                                 g_binary(g, OP_EQ, g_unary(g, OP_ABS, a), infinity));
    ref gap =
        g_where(g, both_infinite, g_unary(g, OP_NEG, infinity), g_binary(g, OP_SUB, low, high));
    return g_binary(g, OP_ADD, high, g_unary(g, OP_LOG1P, g_unary(g, OP_EXP, gap)));
}

static void build_log_sums(graph *outer, const ref *in, unsigned axis) {
    runner w = run_along(outer, in[0], axis);
    graph *g = w.builder.body;
    ref so_far = carry(&w, FRIT_F64, dtype_lowest(FRIT_F64));
    ref next = log_add_exp(g, so_far, g_cast(g, w.element, FRIT_F64));
    set_next(&w, so_far, next);
    output_each(&w, g_cast(g, next, type_at(outer, in[0])->dtype));
}

// The position of the last extreme so far, or of the last NaN.
static void build_leaders(graph *outer, ref x, unsigned axis, bool largest) {
    runner w = run_along(outer, x, axis);
    graph *g = w.builder.body;
    frit_dtype dtype = type_at(outer, x)->dtype;
    ref best = carry(&w, dtype, largest ? dtype_lowest(dtype) : dtype_highest(dtype));
    ref leader = carry(&w, FRIT_I64, (scalar){0}), at = carry(&w, FRIT_I64, (scalar){0});
    ref leads = g_binary(g, OP_LE, largest ? best : w.element, largest ? w.element : best);
    leads = g_binary(g, OP_OR, leads, g_binary(g, OP_NE, w.element, w.element));
    ref next = g_where(g, leads, at, leader);
    set_next(&w, best, g_where(g, leads, w.element, best));
    set_next(&w, leader, next);
    set_next(&w, at, g_binary(g, OP_ADD, at, g_number(g, type_at(g, at), 1)));
    output_each(&w, next);
}

static void build_maxima(graph *g, const ref *in, unsigned axis) {
    build_leaders(g, in[0], axis, true);
}

static void build_minima(graph *g, const ref *in, unsigned axis) {
    build_leaders(g, in[0], axis, false);
}

static value *along(routine_builder *build, value *x, int dim) {
    unsigned axis = (unsigned)checked_axis(dim, x->type.rank);
    const type *t = &x->type; // Padding comes last, so it only has to be finite.
    value *rows = v_with_axis(masked_to_zero(padded(x), t, UINT64_MAX));
    value *run = run_routine(&(routine){build, axis, 1, rows->type.rank}, &rows)[0];
    run = v_reshape(run, (type[]){type_padded(t)});
    return with_sizes(masked_for_gradient(run, t, BIT(axis)), t);
}

// Its options are the axis, plus MAX_RANK times the primitive.
static void build_segments(graph *outer, const ref *in, unsigned options) {
    runner w = run_along(outer, in[0], options % MAX_RANK);
    graph *g = w.builder.body;
    ref opens = recurrence_take(&w.builder, ROLE_ROWS, move_axis(outer, in[1], w.axis, 0));
    ref so_far = carry(&w, type_at(outer, in[0])->dtype, (scalar){0});
    ref next = g_where(g, g_broadcast(g, opens, type_at(g, so_far)), w.element,
                       g_binary(g, (op)(options / MAX_RANK), so_far, w.element));
    set_next(&w, so_far, next);
    output_each(&w, next);
}

value *v_running_in_segments(op o, value *x, value *opens, int axis) {
    const type *t = &x->type;
    value *operands[] = {masked_to_zero(padded(x), t, UINT64_MAX), padded(opens)};
    routine r = {build_segments, (unsigned)(axis + MAX_RANK * (int)o), 2, t->rank};
    return with_sizes(masked_for_gradient(run_routine(&r, operands)[0], t, BIT(axis)), t);
}

frit_tensor frit_cumprod(frit_tensor x, int dim) {
    OPERATION();
    value *v = take_alone(x);
    return result(along(build_products, dtype_is_float(v->type.dtype) ? v : summable(v), dim));
}

frit_tensor frit_cumprod_(frit_tensor x, int dim) { IN_PLACE(x, frit_cumprod(x, dim)); }

frit_tensor frit_logcumsumexp(frit_tensor x, int dim) {
    OPERATION();
    return result(along(build_log_sums, take_float(x), dim));
}

// The values are a gather, which gives them their derivative.
static frit_ranked running_extremes(routine_builder *build, value *x, int dim) {
    value *indices = along(build, record_stop_gradient(x), dim);
    value *values = v_gather(v_with_axis(x), v_with_axis(indices), checked_axis(dim, x->type.rank));
    return ranked(v_reshape(values, &x->type), indices, 0);
}

frit_ranked frit_cummax(frit_tensor x, int dim) {
    OPERATION_OR(ranked_failure());
    return running_extremes(build_maxima, take_alone(x), dim);
}

frit_ranked frit_cummin(frit_tensor x, int dim) {
    OPERATION_OR(ranked_failure());
    return running_extremes(build_minima, take_alone(x), dim);
}
