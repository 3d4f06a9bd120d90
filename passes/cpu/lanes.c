// Which variable of a nest runs across the lanes of a vector. Each is priced: a contiguous access
// is one instruction and any other is one for each lane, lanes past a short range are wasted, and
// what an inner loop does not change is paid for only once.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/nest.h"

#include <math.h>

expr_vec nest_exprs(pool *p, const nest *n) {
    expr_vec roots = {0};
    vec_each (l, &n->lines) {
        vec_push(p->arena, &roots, l->index);
        vec_push(p->arena, &roots, l->value);
        vec_push(p->arena, &roots, l->factor);
    }
    return expr_list(p, roots.at, roots.count);
}

static double points(const nest *n, uint64_t vars) {
    double count = 1;
    each_bit (v, vars & n->vars)
        count *= (double)nest_extent(n, v);
    return count;
}

// Memory counts for a little more than scratch, which is in cache whatever the order.
static double importance(const nest *n, const array *a, const expr *index) {
    return points(n, index->vars) * (a->space == SPACE_SCRATCH ? 1 : MEMORY_WEIGHT);
}

// The order of a sum must not depend on how the tile's origin is written, as the depth does.
static bool is_plain(const nest *n, const expr *index) {
    if (!nest_combines(n))
        return index->depth < 2;
    each_bit (v, index->vars & n->vars)
        if (i_stride(index, v) == IRREGULAR)
            return false;
    return true;
}

const expr *nest_main_address(const nest *n, const expr_vec *exprs) {
    const expr *best = n->lines.at[0].index;
    double most = 0;
    vec_each (l, &n->lines) {
        if (l->overrun)
            return l->index;
        if (l->to && is_plain(n, l->index) && importance(n, l->to, l->index) > most) {
            most = importance(n, l->to, l->index);
            best = l->index;
        }
    }
    vec_each (e, exprs)
        if ((*e)->kind == X_LOAD && importance(n, (*e)->array, (*e)->in[0]) > most) {
            most = importance(n, (*e)->array, (*e)->in[0]);
            best = (*e)->in[0];
        }
    return best;
}

static bool too_wide(const machine *m, frit_dtype dtype) {
    return dtype_size(dtype) * m->lanes > m->target->vector_bytes;
}

// Index arithmetic is left out: it is done in i32, or not in vectors at all.
static bool needs_wider_lanes(const machine *m, const expr *e) {
    bool is_index = e->kind <= X_MOD || (e->kind == X_OP && !dtype_is_float(e->dtype) &&
                                         x_within(e, -(1 << 28), 1 << 28));
    return !is_index && too_wide(m, e->dtype);
}

static double access_cost(const machine *m, const expr *index, int lane) {
    int64_t stride = i_stride(index, lane);
    return stride == 1 ? 1 : stride == -1 ? 2 : LANE_ACCESS_COST * m->lanes;
}

static double value_cost(const machine *m, const nest *n, const expr *e, int lane) {
    if (lane < 0 || !(e->vars & BIT(lane)))
        return e->kind == X_LOAD ? 1 : expr_cost(e);
    if (needs_wider_lanes(m, e))
        return INFINITY;
    if (e->kind != X_LOAD)
        return expr_cost(e);
    if (!(e->in[0]->vars & BIT(lane)))
        return 2;
    int along = transposable_along(m, n, e, lane);
    if (along < 0)
        return access_cost(m, e->in[0], lane);
    // Transposing takes whole squares, so a row that just passes one costs two.
    int64_t length = max64(nest_extent(n, along), m->lanes);
    return TRANSPOSED_COST * (double)round_up(length, m->lanes) / (double)length;
}

static double line_cycles(const machine *m, const nest *n, const line *l, int lane) {
    double all = points(n, ~(uint64_t)0), stores = l->running ? all : points(n, ~l->reduced);
    double combining = l->combine == OP_COUNT ? 0 : lane < 0 ? ADD_LATENCY * all : all;
    if (!l->to || lane < 0)
        return combining + stores;
    if (too_wide(m, l->value->dtype) || (!(l->reduced & BIT(lane)) && too_wide(m, l->to->dtype)))
        return INFINITY;
    int64_t length = n->range[lane].most;
    if (l->reduced & BIT(lane)) // once for each result, however full the last vector is
        return combining + stores * FOLD_COST * (double)length / (double)ceil_div(length, m->lanes);
    if (i_stride(l->index, lane) == IRREGULAR)
        return INFINITY;
    // Storing across cache lines costs more than loading across them.
    double cost = access_cost(m, l->index, lane);
    bool far_apart = abs64(i_stride(l->index, lane)) * dtype_size(l->to->dtype) >=
                     FAR_STORE_LINES * (int64_t)CACHE_LINE;
    return combining + stores * cost *
                           (cost <= 2   ? 1
                            : far_apart ? FAR_STORE_PRICE
                                        : NEAR_STORE_PRICE);
}

static double cycles(const machine *m, const nest *n, const expr_vec *exprs, int lane) {
    uint64_t innermost = lane >= 0 ? BIT(lane) : 0;
    vec_each (l, &n->lines)
        innermost = l->reduced && !(l->reduced & innermost) ? l->reduced : innermost;
    double total = 0;
    vec_each (e, exprs) {
        uint64_t vars = (*e)->vars & n->vars;
        bool hoisted = innermost && !(vars & innermost);
        // Scalar work outside the lanes' loop is not divided among them.
        double repeats = hoisted && lane >= 0 && !(vars & BIT(lane)) ? m->lanes : 1;
        if (vars)
            total +=
                value_cost(m, n, *e, lane) * repeats * points(n, hoisted ? ~innermost : n->vars);
    }
    vec_each (l, &n->lines)
        total += line_cycles(m, n, l, lane);
    if (lane < 0)
        return total;
    int64_t most = nest_extent(n, lane);
    return total * (double)ceil_div(most, m->lanes) / (double)most;
}

static uint64_t possible_axes(const nest *n) {
    return n->vars & ~n->serial & ~(n->begin ? n->begin->vars | n->end->vars : 0);
}

bool nest_allows_axis(const machine *m, const nest *n, int axis) {
    if (axis < 0 || axis >= MAX_STAGE_VARS || !(possible_axes(n) & BIT(axis)))
        return axis == NO_AXIS;
    expr_vec exprs = nest_exprs(m->pool, n);
    return isfinite(cycles(m, n, &exprs, axis));
}

lane_choice nest_choose_lanes(const machine *m, const nest *n) {
    expr_vec exprs = nest_exprs(m->pool, n);
    lane_choice best = {NO_AXIS, cycles(m, n, &exprs, -1), n->lines.count};
    vec_each (e, &exprs)
        best.cost += (*e)->vars & n->vars ? expr_cost(*e) : 0;
    // The only loop is a vector loop however short it is, so that all lengths share their code.
    bool only = __builtin_popcountll(n->vars) == 1;
    each_bit (v, possible_axes(n)) {
        double price = cycles(m, n, &exprs, v);
        if (price <= best.cycles ||
            (only && isfinite(price) && nest_extent(n, v) < 4 * (int64_t)m->lanes))
            best = (lane_choice){v, price, best.cost};
    }
    // A segment ends anywhere, so this needs masks that cost nothing.
    if (best.var == NO_AXIS && n->mean_segment >= LONG_SEGMENT && m->target->isa == ISA_AVX512) {
        int v = next_bit(n->serial, 0);
        double price = cycles(m, n, &exprs, v);
        best = isfinite(price) ? (lane_choice){v, price, best.cost} : best;
    }
    return best;
}
