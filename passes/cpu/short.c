// Getting rid of short loops, which cost more than their arithmetic and leave lanes empty. Two that
// walk memory as one are joined. A small window, as in pooling or a depthwise convolution, is
// written out term by term, and each term's test for padding can then leave the loops.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/cpu/nest.h"

static bool is_window(const machine *m, const nest *n, uint64_t vars) {
    int64_t terms = 1, windows = 1;
    each_bit (v, vars) {
        if (!range_is_full(n->range[v]) || n->range[v].most > WIDEST_WINDOW)
            return false;
        terms *= n->range[v].most;
    }
    each_bit (v, n->vars & ~vars)
        windows = min64(windows * n->range[v].most, LEAST_WINDOWS);
    vec_each (l, &n->lines)
        if ((l->reduced & n->vars) != vars)
            return false;
    return __builtin_popcountll(vars) > 1 && !n->serial && windows == LEAST_WINDOWS &&
           terms <= MOST_WINDOW_TERMS && terms * nest_choose_lanes(m, n).cost <= MOST_WINDOW_COST;
}

static bool next_term(pool *p, const nest *n, uint64_t vars, const expr **at) {
    for (int v = MAX_STAGE_VARS - 1; v >= 0; v--) {
        if (!(vars & BIT(v)))
            continue;
        at[v] = i_const(p, (at[v]->value.i + 1) % n->range[v].most);
        if (!x_is(at[v], 0))
            return true;
    }
    return false;
}

// Whatever takes a loop away must do this, so that nothing in the nest still names its variable.
static void substitute(pool *p, nest *n, const expr *const *vars) {
    rewriter r = {.pool = p, .vars = vars};
    vec_each (l, &n->lines) {
        l->index = rewrite(&r, l->index);
        l->value = rewrite(&r, l->value);
        l->factor = rewrite(&r, l->factor);
    }
    vec_each (at, &n->upcoming)
        at->index = rewrite(&r, at->index);
}

static void unroll_window(const machine *m, nest *n) {
    pool *p = m->pool;
    uint64_t vars = n->lines.at[0].reduced & n->vars;
    if (!vars || !is_window(m, n, vars))
        return;
    const expr *at[MAX_VARS] = {0}; // each line's last term leaves it at the first again
    each_bit (v, vars)
        at[v] = i_const(p, 0);
    vec_each (l, &n->lines) {
        const expr *total = NULL;
        do {
            rewriter r = {.pool = p, .vars = at};
            const expr *value = rewrite(&r, l->value), *factor = rewrite(&r, l->factor);
            if (factor)
                total = total ? x_fma(p, value, factor, total) : x_binary(p, OP_MUL, value, factor);
            else
                total = total ? x_binary(p, l->combine, total, value) : value;
        } while (next_term(p, n, vars, at));
        l->value = total;
        l->factor = NULL;
    }
    n->vars &= ~vars;
    substitute(p, n, at);
}

static bool can_join(const nest *n, const stage *as_stage, int outer, int inner) {
    vec_each (l, &n->lines)
        if ((l->reduced >> outer & 1) != (l->reduced >> inner & 1))
            return false;
    return outer != inner && range_is_full(n->range[inner]) &&
           !(n->free_of_sizes && n->range[inner].most > SHORT_AXIS) &&
           stage_can_join(as_stage, outer, inner);
}

static void join(pool *p, nest *n, int outer, int inner) {
    range wide = n->range[outer], *joined = &n->range[inner];
    *joined = (range){i_scale(p, wide.count, joined->most), wide.most * joined->most,
                      wide.multiple * joined->most};
    n->vars &= ~BIT(outer);
    const expr *vars[MAX_VARS] = {0};
    vars[outer] = i_const(p, 0);
    vars[inner] = range_var(p, inner, *joined);
    substitute(p, n, vars);
}

// A tile may allow what its stages did not: a convolution's rows and columns are one in its
// epilogue.
static bool join_one_pair(pool *p, nest *n) {
    stage as_stage = {.exprs = nest_exprs(p, n)};
    vec_each (l, &n->lines)
        vec_push(p->arena, &as_stage.results, (result){l->index, l->value, l->factor});
    each_bit (v, n->vars)
        as_stage.extent[v] = n->range[v].most;
    each_bit (outer, n->vars)
        each_bit (inner, n->vars)
            if (can_join(n, &as_stage, outer, inner)) {
                join(p, n, outer, inner);
                return true;
            }
    return false;
}

void nest_remove_short_loops(const machine *m, nest *n) {
    unroll_window(m, n);
    while (!n->serial && __builtin_popcountll(n->vars) > 1 && join_one_pair(m->pool, n))
        continue;
}
