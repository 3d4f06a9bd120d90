// Interval arithmetic whose upper ends are expressions. With i below n, a window reads 2 i + k up
// to 2 (n - 1) + 2.
//
// Padding needs more. In x[b][i + k - 1] the column may be -1, which by the address alone is the
// last column of another row. The load's guard rules that out, so what a guard keeps in a range is
// replaced by a new variable with that range before the address is taken apart.
#include "passes/lower/reach.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/lower/cutoff.h"
#include "passes/stage/limit.h"

enum { DEEPEST_LOOK = 6 }; // levels of an expression, below which its interval must do

typedef struct guarded_range {
    const expr *position;
    int64_t low, high;
} guarded_range;

typedef struct reacher {
    pool *pool;
    const expr *limit[MAX_VARS];
    VEC(cutoff) near; // what the guard says
    VEC(guarded_range) ranges;
} reacher;

static reacher reacher_of(pool *p, const stage *s) {
    reacher r = {p};
    for (int v = 0; v < s->var_count; v++)
        r.limit[v] = s->limit[v];
    return r;
}

static const expr *highest(const reacher *r, const expr *e, int depth);

static const expr *highest_sum(const reacher *r, const expr *e, int depth) {
    pool *p = r->pool;
    const expr *sum = i_const(p, e->value.i);
    for (int i = 0; i < e->arity; i++) {
        const expr *term = e->in[i];
        bool rises = e->factor[i] > 0 || !term->vars;
        sum = i_mix(p, sum, e->factor[i], rises ? highest(r, term, depth) : i_const(p, term->low));
    }
    return sum;
}

static const expr *highest(const reacher *r, const expr *e, int depth) {
    pool *p = r->pool;
    if (!e->vars)
        return e;
    vec_each (at, &r->near) {
        const expr *offset = i_mix(p, e, -1, at->position);
        if (!offset->vars)
            return i_offset(p, i_add(p, at->length, offset), -1);
    }
    if (e->kind == X_VAR && r->limit[e->value.i])
        return i_offset(p, r->limit[e->value.i], -1);
    if (depth++ == DEEPEST_LOOK || !x_within(e, -MAX_ELEMENTS, MAX_ELEMENTS))
        return i_const(p, e->high);
    if (e->kind == X_AFFINE)
        return highest_sum(r, e, depth);
    if (e->kind == X_DIV)
        return i_div(p, highest(r, e->in[0], depth), e->value.i);
    if (e->kind == X_OP && (e->op == OP_MIN || e->op == OP_MAX))
        return x_binary(p, e->op, highest(r, e->in[0], depth), highest(r, e->in[1], depth));
    return i_const(p, e->high);
}

static const expr *reach_of(const reacher *r, const expr *e) {
    return i_offset(r->pool, highest(r, e, 0), 1);
}

const expr *position_reach(pool *p, const stage *s, const expr *position) {
    reacher r = reacher_of(p, s);
    return reach_of(&r, position);
}

static guarded_range *range_for(reacher *r, const expr *position) {
    vec_each (known, &r->ranges)
        if (known->position == position)
            return known;
    vec_push(r->pool->arena, &r->ranges, (guarded_range){position, position->low, position->high});
    return &vec_last(&r->ranges);
}

static void learn(reacher *r, const expr *holds) {
    switched s;
    if (holds->kind != X_OP || holds->in[0]->dtype != FRIT_I64)
        return;
    if (comparison_switches(r->pool, holds, &s) && x_is(s.near, 1)) {
        vec_push(r->pool->arena, &r->near, s.at);
    } else if (holds->op == OP_LE && holds->in[0]->kind == X_CONST) {
        guarded_range *range = range_for(r, holds->in[1]);
        range->low = max64(range->low, holds->in[0]->value.i);
    } else if (holds->op == OP_LT && holds->in[1]->kind == X_CONST) {
        guarded_range *range = range_for(r, holds->in[0]);
        range->high = min64(range->high, holds->in[1]->value.i - 1);
    }
}

static void read_guard(reacher *r, const expr *guard) {
    expr_vec left = {0};
    vec_push(r->pool->arena, &left, guard);
    while (left.count) {
        const expr *e = left.at[--left.count];
        if (e->kind != X_OP || e->op != OP_AND)
            learn(r, e);
        for (int i = 0; e->kind == X_OP && e->op == OP_AND && i < 2; i++)
            vec_push(r->pool->arena, &left, e->in[i]);
    }
}

// How many times `sum` has the last term of `part`, for each time that `part` has it.
static int64_t times_within(const expr *sum, const expr *part) {
    bool is_sum = part->kind == X_AFFINE;
    const expr *term = is_sum ? part->in[part->arity - 1] : part;
    int64_t factor = sum == term;
    for (int i = 0; sum->kind == X_AFFINE && i < sum->arity; i++)
        factor = sum->in[i] == term ? sum->factor[i] : factor;
    return factor / (is_sum ? part->factor[part->arity - 1] : 1);
}

// The address of `load`, with a new variable for each position that its guard keeps in a range.
// Sets `meanings` to what those stand for.
static const expr *guarded_address(reacher *r, const expr *load, const expr **meanings) {
    pool *p = r->pool;
    read_guard(r, load->in[1]);
    const expr *address = load->in[0];
    int next = MAX_STAGE_VARS;
    vec_each (range, &r->ranges) {
        int64_t times = times_within(address, range->position);
        if (!times || next == MAX_VARS || range->low > range->high)
            continue;
        int64_t count = range->high - range->low + 1;
        const expr *from_low = meanings[next] = i_offset(p, range->position, -range->low);
        r->limit[next] = limit_clamp(p, reach_of(r, from_low), 0, count);
        address = i_mix(p, address, times, i_mix(p, i_var(p, next++, count), -1, from_low));
    }
    return address;
}

const expr *digit_reach(pool *p, const stage *s, const expr *load, int64_t stride, int64_t extent) {
    reacher r = reacher_of(p, s);
    const expr *meanings[MAX_VARS] = {0}, *address = guarded_address(&r, load, meanings);
    return limit_clamp(p, reach_of(&r, i_digit(p, address, stride, extent)), 0, extent);
}

const expr *digit_read(pool *p, const expr *load, int64_t stride, int64_t extent) {
    const expr *meanings[MAX_VARS] = {0};
    const expr *address = guarded_address(&(reacher){p}, load, meanings);
    const expr *at = stride * extent < load->array->count ? i_digit(p, address, stride, extent)
                                                          : i_div(p, address, stride);
    return address == load->in[0] ? at : rewrite(&(rewriter){.pool = p, .vars = meanings}, at);
}
