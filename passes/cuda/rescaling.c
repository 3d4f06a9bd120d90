// The maps along a row are inlined into the sums, whose terms are then taken apart into the
// exponential, factors that are the same along the row, and factors that need no row result.
#include "passes/cuda/rescaling.h"

#include "base/integer.h"
#include "ir/loop/rewrite.h"
#include "passes/cuda/space.h"
#include "passes/cuda/thread.h"

enum { MOST_FACTORS = 8 }; // bounds the recursion

typedef struct finder {
    pool *pool;
    const group *group;
    rescaling *found;
    rewriter inliner;
} finder;

// A copy of `s` in which its one free and its one reduced variable past the grid have these
// numbers.
static stage *renumbered(const finder *f, const stage *s, int free_var, int along_var) {
    pool *p = f->pool;
    const expr *vars[MAX_VARS] = {0};
    stage *copy = stage_copy(p, s);
    copy->var_count = f->found->depth_var + 1;
    copy->along = s->along ? BIT(along_var) : 0;
    for (int v = f->group->rank; v < s->var_count; v++) {
        int number = s->along & BIT(v) ? along_var : free_var;
        copy->extent[number] = s->extent[v];
        vars[v] = i_var(p, number, s->extent[v]);
    }
    rewriter w = {.pool = p, .vars = vars};
    result *r = &copy->results.at[0];
    *r = (result){rewrite(&w, r->index), rewrite(&w, r->value), rewrite(&w, r->factor)};
    return copy;
}

// Whether `e` reads something that the group writes, other than the score.
static bool reads_results(const finder *f, const expr *e) {
    expr_vec all = expr_list(f->pool, &e, 1);
    vec_each (at, &all)
        if ((*at)->kind == X_LOAD && *at != f->found->score && group_writer(f->group, (*at)->array))
            return true;
    return false;
}

static bool is_op(const expr *e, op o) { return e->kind == X_OP && e->op == o; }

static bool is_exponential(finder *f, const expr *e) {
    rescaling *r = f->found;
    if (!r->exponential && is_op(e, OP_EXP) && is_op(e->in[0], OP_SUB) &&
        e->in[0]->in[0] == r->logit && !(e->in[0]->in[1]->vars >> r->output_var)) {
        r->exponential = e;
        r->shift = e->in[0]->in[1];
    }
    return e == r->exponential;
}

// `e` without the factors that move to `*outside`, or NULL if it is not of that form.
static const expr *proportional_part(finder *f, const expr *e, const expr **outside, int budget) {
    pool *p = f->pool;
    if (is_exponential(f, e))
        return e;
    const expr *zero = x_number(p, e->dtype, 0);
    if (budget && is_op(e, OP_WHERE) && e->in[2] == zero && !reads_results(f, e->in[0])) {
        const expr *rest = proportional_part(f, e->in[1], outside, budget - 1);
        return rest ? x_where(p, e->in[0], rest, zero) : NULL;
    }
    for (int side = 1;
         budget && side >= !is_op(e, OP_MUL) && (is_op(e, OP_MUL) || is_op(e, OP_DIV)); side--) {
        const expr *factor = e->in[side];
        bool uniform = !(factor->vars >> f->found->output_var);
        if (!uniform && reads_results(f, factor))
            continue;
        *outside = uniform ? x_binary(p, e->op, *outside, factor) : *outside;
        const expr *rest = proportional_part(f, e->in[1 - side], outside, budget - 1);
        return uniform || !rest ? rest : x_binary(p, e->op, rest, factor);
    }
    return NULL;
}

static bool take_sum(finder *f, int at, const expr *term) {
    scaled_sum *sum = &f->found->sums[at];
    sum->outside = x_number(f->pool, term->dtype, 1);
    sum->term = proportional_part(f, rewrite(&f->inliner, term), &sum->outside, MOST_FACTORS);
    return sum->term != NULL;
}

// What is made from row results must read them at its own row, where the threads will have them.
static bool reads_own_row(const finder *f, const stage *s) {
    vec_each (use, &s->accesses) {
        const stage *writer = use->load ? group_writer(f->group, use->array) : NULL;
        bool is_row = writer && !(writer->results.at[0].index->vars >> f->group->rank);
        if (writer && (is_row ? use->index != writer->results.at[0].index
                              : !(use->index->vars >> f->group->rank)))
            return false;
    }
    return true;
}

static bool take_middle(finder *f, int at) {
    rescaling *r = f->found;
    const stage *given = f->group->stages.at[at];
    int rank = f->group->rank;
    if (given->results.count != 1 || given->shares_array || !reads_own_row(f, given))
        return false;
    if (given->var_count == rank)
        return given->kind == STAGE_MAP;
    if (given->var_count != rank + 1 || given->extent[rank] != r->first->extent[r->key_var])
        return false;
    const result *own = &renumbered(f, given, r->key_var, r->key_var)->results.at[0];
    if (given->kind == STAGE_MAP) {
        rewrite_as(&f->inliner, x_at(f->pool, given->array, own->index),
                   rewrite(&f->inliner, own->value));
        return group_is_private(f->group, given->array);
    }
    if (given->kind != STAGE_REDUCE || given->along != BIT(rank) || given->begin || own->factor)
        return false;
    if (r->peak)
        return given->combine == OP_ADD && take_sum(f, at, own->value);
    r->peak = given;
    r->logit = rewrite(&f->inliner, own->value);
    return given->combine == OP_MAX && r->logit->dtype == r->score->dtype &&
           !reads_results(f, r->logit);
}

static bool has_one_of_each(const group *g, const stage *s) {
    return s->var_count == g->rank + 2 && __builtin_popcountll(s->along) == 1 &&
           s->along >> g->rank && s->array->dtype == s->results.at[0].value->dtype;
}

bool find_rescaling(pool *p, const group *g, int second_at, rescaling *r) {
    const stage *first = g->stages.at[0], *second = g->stages.at[second_at];
    if (!has_one_of_each(g, first) || !has_one_of_each(g, second) || g->rank + 3 > MAX_STAGE_VARS ||
        !group_is_private(g, first->array) || first->array->dtype != second->array->dtype ||
        !reads_own_row(&(finder){.group = g}, second))
        return false;
    *r = (rescaling){g->rank, g->rank + 1, g->rank + 2, .second_at = second_at,
                     .sums = NEW_ARRAY(p->arena, scaled_sum, g->stages.count)};
    finder f = {p, g, r, {.pool = p}};
    r->first = renumbered(&f, first, r->key_var, r->depth_var);
    r->second = renumbered(&f, second, r->output_var, r->key_var);
    r->score = x_at(p, first->array, r->first->results.at[0].index);
    for (int at = 1; at < second_at; at++)
        if (!take_middle(&f, at))
            return false;
    const result *last = &r->second->results.at[0];
    bool swapped = last->value->vars & BIT(r->output_var);
    r->values = swapped ? last->value : last->factor;
    return r->peak && r->second->extent[r->key_var] == r->first->extent[r->key_var] &&
           !reads_results(&f, r->values) &&
           take_sum(&f, second_at, swapped ? last->factor : last->value);
}
