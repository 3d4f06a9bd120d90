// Skips work that a mask makes pointless. In causal attention, key <= query is false for a whole
// tile of queries once the key has passed the last of them. From there the scores are -inf and the
// weights 0, so the loops over keys can stop.
//
// Nothing here knows attention. The comparison's answer is put in and the expressions are folded,
// which shows the stages that are constant from that limit on, and the reductions that then meet
// only their identity. Those loops stop early. Going back, so does any loop whose results only
// stopped loops read.
#include "passes/cpu/mask.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/stage/masked.h"

// An array that is `value` wherever its writer's variable `var` has reached the limit.
typedef struct settled {
    const stage *writer;
    int var;
    const expr *value;
} settled;

typedef struct masker {
    tiling *t;
    const sweep_vec *sweeps;
    const expr *limit; // the group has one, from the first comparison that was found
    VEC(settled) arrays;
    map may_stop; // by stage_key: reductions that meet only their identity from the limit on
    const stage *stage;
    int var;
} masker;

// `e` as an i64 index expression, or NULL.
static const expr *as_index(pool *p, const expr *e) {
    if (!dtype_is_integer(e->dtype) || e->depth > 4 || !x_within(e, -(1 << 30), 1 << 30))
        return NULL;
    if (e->kind == X_CONST)
        return i_const(p, e->value.i);
    if (e->kind != X_OP)
        return e->dtype == FRIT_I64 ? e : NULL;
    bool exact = e->dtype >= FRIT_I32 && (e->op == OP_CAST || e->op == OP_ADD || e->op == OP_SUB);
    const expr *a = exact ? as_index(p, e->in[0]) : NULL;
    if (!a || e->op == OP_CAST)
        return a;
    const expr *b = as_index(p, e->in[1]);
    return b ? i_mix(p, a, e->op == OP_ADD ? 1 : -1, b) : NULL;
}

// The largest value in the tile of `bound`, an affine function of the grid; or NULL.
static const expr *highest_in_tile(const tiling *t, const expr *bound) {
    pool *p = t->m.pool;
    const expr *corner[MAX_VARS] = {0};
    each_bit (v, bound->vars) {
        int64_t stride = i_stride(bound, v);
        if (v >= t->group->rank || stride == IRREGULAR)
            return NULL;
        corner[v] =
            stride < 0 ? t->origin[v] : i_add(p, t->origin[v], i_offset(p, t->range[v].count, -1));
    }
    return rewrite(&(rewriter){.pool = p, .vars = corner}, bound);
}

// What the comparison `e` gives from the limit on, or NULL.
static const expr *far_answer(masker *k, const expr *e) {
    pool *p = k->t->m.pool;
    const expr *a = as_index(p, e->in[0]), *b = as_index(p, e->in[1]);
    const expr *slack = a && b ? i_offset(p, i_mix(p, b, -1, a), -(e->op == OP_LT)) : NULL;
    int64_t stride = slack ? i_stride(slack, k->var) : 0, extent = k->stage->extent[k->var];
    if (abs64(stride) != 1)
        return NULL;
    const expr *rest = i_mix(p, slack, -stride, i_var(p, k->var, extent));
    const expr *limit =
        highest_in_tile(k->t, stride < 0 ? i_offset(p, rest, 1) : i_scale(p, rest, -1));
    if (!limit)
        return NULL;
    limit = x_binary(p, OP_MIN, x_binary(p, OP_MAX, limit, i_const(p, 1)), i_const(p, extent));
    k->limit = k->limit ? k->limit : limit;
    return limit == k->limit ? x_bool(p, stride > 0) : NULL;
}

// Whether `load` addresses the writer's variable `from` by variable `v` of its own stage.
static bool follows(pool *p, const expr *load, int v, const stage *writer, int from) {
    int64_t stride = i_stride(writer->results.at[0].index, from), extent = writer->extent[from];
    return x_is(load->in[1], 1) && i_digit(p, load->in[0], stride, extent) == i_var(p, v, extent);
}

static const expr *past_limit(rewriter *r, const expr *e, const expr *const *in) {
    masker *k = r->context;
    for (int i = 0; e->kind == X_LOAD && i < k->arrays.count; i++) {
        const settled *known = &k->arrays.at[i];
        if (known->writer->array == e->array &&
            follows(r->pool, e, k->var, known->writer, known->var))
            return known->value;
    }
    if (e->kind != X_OP || !(e->vars & BIT(k->var)))
        return NULL;
    if (e->op == OP_LT || e->op == OP_LE)
        return far_answer(k, e);
    return x_absorbed(r->pool, e, in, BIT(k->var));
}

static void look_past_limit(masker *k, const stage *s, int v) {
    pool *p = k->t->m.pool;
    rewriter r = {p, .rule = past_limit, .context = k};
    k->stage = s;
    k->var = v;
    const expr *value = rewrite(&r, s->results.at[0].value),
               *factor = rewrite(&r, s->results.at[0].factor);
    if (s->kind == STAGE_MAP && value->kind == X_CONST)
        vec_push(p->arena, &k->arrays, (settled){s, v, value});
    if (!stage_reduces(s) || !(s->along & BIT(v)) || !k->limit)
        return;
    if (value == x_identity(p, s->combine, value->dtype) || (factor && x_is_float(factor, 0)))
        map_slot(p->arena, &k->may_stop, stage_key(s, v));
}

static bool stops_at_limit(const masker *k, const stage *reader, const expr *load,
                           const stage *writer, int from) {
    for (int v = k->t->group->rank; v < reader->var_count; v++)
        if (map_find(&k->t->limits, stage_key(reader, v)) &&
            follows(k->t->m.pool, load, v, writer, from))
            return true;
    return false;
}

// Readers in the writer's own sweep `w` stop where it does.
static bool is_read_past_limit(const masker *k, const sweep *w, const stage *writer, int from) {
    for (w++; w < k->sweeps->at + k->sweeps->count; w++)
        vec_each (s, &w->stages)
            vec_each (use, &(*s)->accesses)
                if (use->load && use->array == writer->array &&
                    !stops_at_limit(k, *s, use->load, writer, from))
                    return true;
    return !group_is_private(k->t->group, writer->array);
}

static uint64_t limitable_vars(const group *g, const stage *s) {
    bool is_plain = (s->kind == STAGE_MAP || stage_reduces(s)) && !s->begin && !s->shares_array &&
                    s->results.count == 1;
    return is_plain ? stage_vars(s) & ~(BIT(g->rank) - 1) : 0;
}

// The stages of a sweep share their loops, so they stop early all together or not at all.
static bool can_stop(const masker *k, const sweep *w, int v) {
    vec_each (at, &w->stages) {
        const stage *s = *at;
        if (!(limitable_vars(k->t->group, s) & BIT(v)) ||
            (s->along & BIT(v) ? !map_find(&k->may_stop, stage_key(s, v))
                               : is_read_past_limit(k, w, s, v)))
            return false;
    }
    return true;
}

void limit_masked_loops(tiling *t, const sweep_vec *sweeps) {
    masker k = {.t = t, .sweeps = sweeps};
    vec_each (s, &t->group->stages)
        each_bit (v, limitable_vars(t->group, *s))
            look_past_limit(&k, *s, v);
    for (int i = sweeps->count - 1; i >= 0 && k.may_stop.count; i--) {
        const sweep *w = &sweeps->at[i];
        each_bit (v, stage_vars(w->stages.at[0]))
            if (can_stop(&k, w, v))
                vec_each (s, &w->stages)
                    map_slot(t->m.pool->arena, &t->limits, stage_key(*s, v))->constant = k.limit;
    }
}
