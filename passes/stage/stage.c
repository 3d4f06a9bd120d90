// Changing a stage's variables. Splitting, joining and renumbering visit the same elements, so each
// is one substitution.
#include "passes/stage/stage.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/stage/limit.h"

#include <string.h>

int64_t stage_count(const stage *s, uint64_t vars) {
    int64_t count = 1;
    each_bit (v, vars & stage_vars(s))
        if (__builtin_mul_overflow(count, s->extent[v], &count))
            return INT64_MAX / 2;
    return count;
}

digit_vec stage_digits(arena *a, const stage *s) {
    digit_vec digits = {0};
    const expr *index = s->results.at[0].index;
    uint64_t left = s->shares_array ? 0 : index->vars;
    int64_t covered = 1;
    while (covered < s->array->count) {
        digit next = {s->array->count, 1, -1};
        each_bit (v, left)
            if (i_stride(index, v) < next.stride)
                next = (digit){i_stride(index, v), s->extent[v], v};
        if (next.stride > covered)
            next = (digit){covered, next.stride / covered, -1};
        else
            left &= ~BIT(next.var);
        vec_push(a, &digits, next);
        covered *= next.extent;
    }
    return digits;
}

uint64_t stage_limited_vars(const stage *s) {
    uint64_t vars = 0;
    for (int v = 0; v < s->var_count; v++)
        vars |= s->limit[v] ? BIT(v) : 0;
    return vars;
}

const expr *stage_length(pool *p, const stage *s, int v) {
    return s->limit[v] ? s->limit[v] : i_const(p, s->extent[v]);
}

bool stage_same_loops(const stage *a, const stage *b) {
    if (a->var_count != b->var_count)
        return false;
    for (int v = 0; v < a->var_count; v++)
        if (a->extent[v] != b->extent[v] || a->limit[v] != b->limit[v])
            return false;
    return true;
}

int expr_cost(const expr *e) {
    switch (e->kind) {
    case X_OP: return ops[e->op].cost;
    case X_LOAD:
    case X_CHECK: return 2;
    case X_DIV:
    case X_MOD: return 4;
    default: return 0;
    }
}

expr_vec stage_roots(pool *p, const stage *s) {
    arena *a = p->arena;
    expr_vec roots = {0};
    vec_each (r, &s->results) {
        vec_push(a, &roots, r->index);
        vec_push(a, &roots, r->value);
        vec_push(a, &roots, r->factor);
    }
    vec_push(a, &roots, s->begin);
    vec_push(a, &roots, s->end);
    vec_push(a, &roots, s->position);
    each_bit (v, stage_limited_vars(s))
        vec_push(a, &roots, s->limit[v]);
    return roots;
}

void stage_update(pool *p, stage *s) {
    arena *a = p->arena;
    expr_vec roots = stage_roots(p, s);
    memset(&s->accesses, 0, sizeof s->accesses);
    vec_each (r, &s->results)
        vec_push(a, &s->accesses, (array_use){s->array, r->index, NULL});
    s->exprs = expr_list(p, roots.at, roots.count);
    s->cost = 2 * s->results.count;
    s->size = 0;
    s->has_check = false;
    vec_each (at, &s->exprs) {
        const expr *e = *at;
        s->cost += e->vars ? expr_cost(e) : 0;
        s->size += (int)min64(expr_cost(e), LARGEST_OP);
        s->has_check |= e->kind == X_CHECK;
        if (e->kind == X_LOAD)
            vec_push(a, &s->accesses, (array_use){e->array, e->in[0], e});
    }
    s->points = (double)stage_count(s, stage_vars(s));
    if (s->begin)
        s->points =
            s->points / (double)stage_count(s, s->begin->vars) + (double)stage_count(s, ~s->along);
    if (stage_is_product(s))
        s->cost = s->kind == STAGE_PACKED ? PACKED_COST : 1;
    if (s->kind == STAGE_CUMULATIVE || s->kind == STAGE_SORT)
        s->cost += s->kind == STAGE_SORT ? ops[OP_ARGSORT].cost : CUMULATIVE_COST;
}

stage *stage_copy(pool *p, const stage *s) {
    stage *copy = arena_copy(p->arena, s, 1, sizeof *s);
    copy->results.at =
        arena_copy(p->arena, s->results.at, (size_t)s->results.count, sizeof(result));
    copy->results.capacity = s->results.count;
    return copy;
}

stage *stage_with_last(pool *p, const stage *s, uint64_t vars) {
    int order[MAX_STAGE_VARS], count = 0;
    each_bit (v, stage_vars(s) & ~vars)
        order[count++] = v;
    each_bit (v, vars)
        order[count++] = v;
    stage *copy = stage_copy(p, s);
    stage_reorder(p, copy, order);
    return copy;
}

const expr *stage_add_var(pool *p, stage *s, int64_t extent, bool along) {
    if (extent == 1)
        return i_const(p, 0);
    s->extent[s->var_count] = extent;
    s->limit[s->var_count] = NULL;
    s->along |= (uint64_t)along << s->var_count;
    return i_var(p, s->var_count++, extent);
}

void stage_make_map(pool *p, stage *s) {
    vec_each (r, &s->results) {
        const expr *value = r->factor ? x_binary(p, OP_MUL, r->value, r->factor) : r->value;
        value = s->kind == STAGE_SORT ? i_const(p, 0) : x_cast(p, s->array->dtype, value);
        *r = (result){.index = r->index, .value = value};
    }
    s->kind = STAGE_MAP;
    s->combine = OP_COUNT;
}

void stage_rewrite(pool *p, stage *s, rewriter *w) {
    vec_each (r, &s->results)
        *r = (result){rewrite(w, r->index), rewrite(w, r->value), rewrite(w, r->factor)};
    s->begin = rewrite(w, s->begin);
    s->end = rewrite(w, s->end);
    s->position = rewrite(w, s->position);
    stage_update(p, s);
}

static void substitute(pool *p, stage *s, const expr *const *vars) {
    stage_rewrite(p, s, &(rewriter){.pool = p, .vars = vars});
}

bool stage_can_split(const stage *s, int v, int64_t inner) {
    return s->extent[v] % inner == 0 && (!s->limit[v] || limit_divisor(s->limit[v]) % inner == 0);
}

int stage_split(pool *p, stage *s, int v, int64_t inner) {
    const expr *vars[MAX_VARS] = {0};
    int added = s->var_count++;
    s->extent[v] /= inner;
    s->extent[added] = inner;
    s->limit[v] = s->limit[v] ? i_div(p, s->limit[v], inner) : NULL;
    s->limit[added] = NULL;
    s->along |= (s->along >> v & 1) << added;
    vars[v] = i_mix(p, i_var(p, added, inner), inner, i_var(p, v, s->extent[v]));
    substitute(p, s, vars);
    return added;
}

uint64_t stage_serial_vars(const stage *s) { return stage_reduces(s) && !s->begin ? 0 : s->along; }

int64_t stage_mean_segment(const stage *s) {
    return s->begin ? stage_count(s, s->along) / stage_count(s, s->begin->vars) : 0;
}

// A variable of the dividend and a block size that would take part of it out of the division.
static bool find_split(const stage *s, const expr *division, int *var, int64_t *inner) {
    each_bit (v, division->in[0]->vars & ~stage_serial_vars(s)) {
        int64_t stride = i_stride(division->in[0], v);
        if (stride == IRREGULAR || stride <= 0 || division->value.i % stride != 0)
            continue;
        *var = v;
        *inner = division->value.i / stride;
        if (*inner > 1 && *inner < s->extent[v] && stage_can_split(s, v, *inner))
            return true;
    }
    return false;
}

void stage_split_divisions(pool *p, stage *s) {
    for (int i = 0; i < s->exprs.count && s->var_count < MAX_STAGE_VARS; i++) {
        const expr *e = s->exprs.at[i];
        int var = 0;
        int64_t inner = 0;
        if ((e->kind == X_DIV || e->kind == X_MOD) && find_split(s, e, &var, &inner)) {
            stage_split(p, s, var, inner);
            i = -1;
        }
    }
}

// The factor of variable `v` among the terms of the sum `e`.
static int64_t own_factor(const expr *e, int v) {
    for (int i = 0; i < e->arity; i++)
        if (e->in[i]->kind == X_VAR && e->in[i]->value.i == v)
            return e->factor[i];
    return 0;
}

static bool is_either(const expr *e, uint64_t pair) {
    return e && e->kind == X_VAR && e->vars & pair;
}

bool stage_can_join(const stage *s, int outer, int inner) {
    uint64_t pair = BIT(outer) | BIT(inner), along = s->along & pair;
    if ((along && along != pair) || (pair & stage_serial_vars(s)) || s->limit[inner])
        return false;
    vec_each (r, &s->results)
        if (is_either(r->index, pair) || is_either(r->value, pair) || is_either(r->factor, pair))
            return false;
    if (is_either(s->begin, pair) || is_either(s->end, pair) || is_either(s->position, pair))
        return false;
    vec_each (at, &s->exprs) {
        const expr *e = *at;
        if (e->kind == X_AFFINE && own_factor(e, outer) != own_factor(e, inner) * s->extent[inner])
            return false;
        for (int i = 0; e->kind != X_AFFINE && i < e->arity; i++)
            if (is_either(e->in[i], pair))
                return false;
    }
    return true;
}

void stage_join(pool *p, stage *s, int outer, int inner) {
    const expr *vars[MAX_VARS] = {0};
    int kept = (int)min64(outer, inner), gone = (int)max64(outer, inner);
    s->limit[kept] = s->limit[outer] ? i_scale(p, s->limit[outer], s->extent[inner]) : NULL;
    s->extent[kept] = s->extent[outer] * s->extent[inner];
    s->along = (s->along & (BIT(gone) - 1)) | s->along >> (gone + 1) << gone;
    for (int v = gone + 1; v < s->var_count; v++) {
        s->extent[v - 1] = s->extent[v];
        s->limit[v - 1] = s->limit[v];
        vars[v] = i_var(p, v - 1, s->extent[v]);
    }
    s->var_count--;
    vars[outer] = i_const(p, 0);
    vars[inner] = i_var(p, kept, s->extent[kept]);
    substitute(p, s, vars);
}

void stage_join_all(pool *p, stage *s, int first) {
    for (int outer = first; outer < s->var_count; outer++)
        for (int inner = first; inner < s->var_count; inner++)
            if (outer != inner && stage_can_join(s, outer, inner)) {
                stage_join(p, s, outer, inner);
                outer = (int)min64(outer, inner);
                inner = first - 1;
            }
}

void stage_reorder(pool *p, stage *s, const int *order) {
    const expr *vars[MAX_VARS] = {0};
    stage old = *s;
    bool moved = false;
    s->along = 0;
    for (int v = 0; v < s->var_count; v++) {
        s->extent[v] = old.extent[order[v]];
        s->limit[v] = old.limit[order[v]];
        s->along |= (old.along >> order[v] & 1) << v;
        vars[order[v]] = i_var(p, v, s->extent[v]);
        moved |= order[v] != v;
    }
    if (moved)
        substitute(p, s, vars);
}

uint64_t stage_side(const stage *s, bool second) {
    uint64_t left = s->results.at[0].value->vars, right = s->results.at[0].factor->vars;
    return (second ? right & ~left : left & ~right) & ~s->along;
}
