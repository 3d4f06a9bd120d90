// A register tile reads its factors from scratch and leaves its sums there. So in a chain, what a
// contraction would compute on the way in or out becomes a map, which shares a sweep with the other
// maps. A factor that is the same along a row, such as the reciprocal of a softmax's sum, is
// applied to the results. The contraction then does not wait for it, and saves a pass along the
// columns.
#include "base/integer.h"
#include "passes/fuse/fuse.h"

enum { MOST_FACTORS = 8 }; // bounds the recursion

typedef struct separator {
    pool *pool;
    group *chain;
    map *own;
    stage_vec stages;
    map maps; // by the id of a value: the load of the map that has it
    // What has been taken out of the contraction at hand.
    const expr *scale, *is_zero;
} separator;

static bool is_own(const separator *w, const expr *e) {
    return e->kind == X_LOAD && x_is(e->in[1], 1) && map_find(w->own, (uint64_t)e->array->id);
}

static bool is_op(const expr *e, op o) { return e->kind == X_OP && e->op == o; }

static bool is_row_result(const separator *w, const expr *e) {
    if (e->vars >> w->chain->rank)
        return false;
    expr_vec all = expr_list(w->pool, &e, 1);
    vec_each (at, &all)
        if ((*at)->kind == X_LOAD && group_writer(w->chain, (*at)->array))
            return true;
    return false;
}

static int reader_count(const group *g, const array *a) {
    int count = 0;
    vec_each (s, &g->stages)
        vec_each (use, &(*s)->accesses)
            count += use->load && use->array == a;
    return count;
}

static const expr *peeled(separator *w, const expr *e, int budget);

// A row that is all zeros must sum to zero even if its scale is NaN. Only a condition that is the
// same along the row shows such rows, so any other keeps the scales that it hides.
static const expr *peeled_selection(separator *w, const expr *e, int budget) {
    pool *p = w->pool;
    const expr *zero = x_number(p, e->dtype, 0), *condition = e->in[0];
    const expr *scale = w->scale, *is_zero = w->is_zero;
    bool first = e->in[2] == zero, waits = is_row_result(w, condition);
    const expr *rest = peeled(w, e->in[first ? 1 : 2], budget - 1);
    if (w->scale != scale && condition->vars >> w->chain->rank) {
        w->scale = scale;
        w->is_zero = is_zero;
        return e;
    }
    if (waits || w->scale != scale)
        w->is_zero =
            x_binary(p, OP_OR, w->is_zero, first ? x_unary(p, OP_NOT, condition) : condition);
    return waits ? rest : x_where(p, condition, first ? rest : zero, first ? zero : rest);
}

// `e` without the row results that it is proportional to.
static const expr *peeled(separator *w, const expr *e, int budget) {
    pool *p = w->pool;
    const stage *writer = is_own(w, e) ? group_writer(w->chain, e->array) : NULL;
    if (budget && writer && writer->kind == STAGE_MAP && reader_count(w->chain, e->array) == 1) {
        const expr *value = writer->results.at[0].value, *rest = peeled(w, value, budget - 1);
        return rest == value ? e : rest;
    }
    if (!budget || e->kind != X_OP)
        return e;
    const expr *zero = x_number(p, e->dtype, 0);
    if (e->op == OP_WHERE && (e->in[1] == zero || e->in[2] == zero))
        return peeled_selection(w, e, budget);
    if (!is_op(e, OP_MUL) && !is_op(e, OP_DIV))
        return e;
    for (int side = 1; side >= (e->op == OP_DIV); side--)
        if (is_row_result(w, e->in[side])) {
            w->scale = x_binary(p, e->op, w->scale, e->in[side]);
            return peeled(w, e->in[!side], budget - 1);
        }
    const expr *left = peeled(w, e->in[0], budget - 1);
    return x_binary(p, e->op, left, e->op == OP_MUL ? peeled(w, e->in[1], budget - 1) : e->in[1]);
}

static array *own_array(separator *w, frit_dtype dtype, int64_t count) {
    array *a = array_new(w->pool, SPACE_MEMORY, dtype, count);
    map_slot(w->pool->arena, w->own, (uint64_t)a->id);
    return a;
}

static void add(separator *w, stage *s, bool has_columns) {
    stage_update(w->pool, s);
    vec_push(w->pool->arena, &w->stages, s);
    if (has_columns && !group_has_columns(w->chain, s))
        vec_push(w->pool->arena, &w->chain->has_columns, s->array);
}

// A map over the first `count` variables of `s`.
static stage *map_like(pool *p, const stage *s, int count, array *to, result r) {
    stage *m = stage_copy(p, s);
    m->kind = STAGE_MAP;
    m->combine = OP_COUNT;
    m->var_count = count;
    m->along = 0;
    m->array = to;
    m->results.at[0] = r;
    return m;
}

static const expr *from_own_array(separator *w, const stage *s, const expr *factor) {
    pool *p = w->pool;
    if (is_own(w, factor))
        return factor;
    int count = w->chain->rank + 1;
    const map_value *made = map_find(&w->maps, (uint64_t)factor->id);
    const stage *writer = made ? made->constant : NULL;
    for (int v = 0; writer && v < count; v++)
        writer = writer->limit[v] == s->limit[v] ? writer : NULL;
    if (!writer) {
        const expr *index = i_const(p, 0);
        for (int v = 0; v < count; v++)
            index = i_mix(p, i_var(p, v, s->extent[v]), s->extent[v], index);
        stage *m =
            map_like(p, s, count, own_array(w, factor->dtype, stage_count(s, BIT(count) - 1)),
                     (result){index, factor});
        add(w, m, true);
        map_slot(p->arena, &w->maps, (uint64_t)factor->id)->constant = writer = m;
    }
    return x_load(p, writer->array, writer->results.at[0].index, x_bool(p, true));
}

static void separate(separator *w, const stage *given) {
    pool *p = w->pool;
    int column = w->chain->rank, last = column + 1;
    stage *s = stage_copy(p, given);
    result *r = &s->results.at[0];
    frit_dtype dtype = r->value->dtype;
    bool opens = s->along == BIT(last), closes = s->along == BIT(column);
    const expr *one = w->scale = x_number(p, dtype, 1);
    w->is_zero = x_bool(p, false);
    if (!opens) {
        const expr **factor = r->value->vars & BIT(last) ? &r->factor : &r->value;
        *factor = from_own_array(w, s, closes ? peeled(w, *factor, MOST_FACTORS) : *factor);
    }
    if (!closes &&
        (!opens || (map_find(w->own, (uint64_t)s->array->id) && s->array->dtype == dtype))) {
        add(w, s, true);
        return;
    }
    s->array = own_array(w, dtype, s->array->count);
    add(w, s, true);
    const expr *sum = x_load(p, s->array, r->index, x_bool(p, true));
    if (w->scale != one && s->limit[column]) // A sum of no terms is zero too.
        w->is_zero =
            x_binary(p, OP_OR, w->is_zero, x_binary(p, OP_LE, s->limit[column], i_const(p, 0)));
    sum = w->scale == one ? sum : x_binary(p, OP_MUL, sum, w->scale);
    sum = x_cast(p, given->array->dtype, x_where(p, w->is_zero, x_number(p, dtype, 0), sum));
    stage *after = map_like(p, s, last + 1, given->array, (result){r->index, sum});
    after = stage_with_last(p, after, s->along);
    after->limit[--after->var_count] = NULL;
    vec_each (a, &w->chain->has_columns) // a map of the sums has no columns
        *a = closes && *a == given->array ? s->array : *a;
    add(w, after, opens);
}

void chain_separate_factors(pool *p, group *g, map *own) {
    separator w = {p, g, own};
    vec_each (s, &g->stages) {
        if ((*s)->kind == STAGE_CONTRACT)
            separate(&w, *s);
        else
            vec_push(p->arena, &w.stages, *s);
    }
    g->stages = w.stages;
    for (int i = w.stages.count - 1; i >= 0; i--) {
        const array *a = g->stages.at[i]->array;
        if (!map_find(own, (uint64_t)a->id) || reader_count(g, a))
            continue;
        g->stages.count--;
        for (int k = i; k < g->stages.count; k++)
            g->stages.at[k] = g->stages.at[k + 1];
    }
}
