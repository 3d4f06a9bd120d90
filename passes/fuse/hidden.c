// Nothing here knows attention. A candidate is the condition of a selection, or a term that may be
// hugely negative. It is assumed to hide an element, and that is followed through the stages to see
// whether every sum then meets its identity. On the way, a value is known exactly or by a bound.
//
// That often rests on a row's values. exp(-1e9 - peak) is zero only if the row has a visible
// element to set its peak. So each known value carries the condition under which it is known.
//
// Two steps are granted because the terms are masked, and are not proved: that a hugely negative
// number absorbs what is added to it, and that a zero absorbs its factor.
#include "passes/fuse/hidden.h"

#include "base/integer.h"
#include "passes/stage/masked.h"

// What an expression is at a hidden element. `value` reads nothing of the sheet.
typedef struct known {
    const expr *value; // NULL if nothing is known
    bool is_bound;     // it is at most that
    const expr *provided;
} known;

typedef struct prover {
    pool *pool;
    const group *chain;
    bool by_element;
    const expr *candidate;
    known assumed;
    map exprs, arrays; // a known, by id
} prover;

static const expr *real(pool *p, frit_dtype dtype, double value) {
    return x_const(p, dtype, scalar_cast((scalar){.f = value}, FRIT_F64, dtype));
}

// Beside this, rounding loses any number that a sum of products could sensibly be.
static const expr *hugely_negative(pool *p, frit_dtype dtype) {
    return real(p, dtype, dtype == FRIT_F64 ? -0x1p1000 : -0x1p126);
}

static const expr *both(pool *p, const expr *a, const expr *b) { return x_binary(p, OP_AND, a, b); }

static bool is_zero(known k) { return k.value && !k.is_bound && x_is_float(k.value, 0); }

static known known_of(const prover *w, const expr *e) {
    const map_value *found = e ? map_find(&w->exprs, (uint64_t)e->id) : NULL;
    return found ? *(const known *)found->constant : (known){0};
}

static known with(pool *p, known k, const expr *condition) {
    k.provided = k.value ? both(p, k.provided, condition) : NULL;
    return k;
}

static known larger(pool *p, known a, known b) {
    if (!a.value || !b.value || (a.value != b.value && !dtype_is_float(a.value->dtype)))
        return (known){0};
    bool same = a.value == b.value;
    return (known){same ? a.value : x_binary(p, OP_MAX, a.value, b.value),
                   !same || a.is_bound || b.is_bound, both(p, a.provided, b.provided)};
}

// Whether the result of `e` is its operand `a`, whatever the other is.
static bool decides(const expr *e, known a, bool is_first) {
    return a.value && (((e->op == OP_MUL || (e->op == OP_DIV && is_first)) && is_zero(a)) ||
                       (e->op == OP_AND && x_is(a.value, 0)) ||
                       (e->op == OP_OR && e->dtype == FRIT_BOOL && x_is(a.value, 1)));
}

// The bound that the operand `a` puts on the result of `e`, if any.
static known bounded_by(pool *p, const expr *e, known a, known b, bool is_first) {
    if (!a.value || !dtype_is_float(e->dtype) || (!is_first && !(ops[e->op].properties & COMMUTES)))
        return (known){0};
    if (!b.value && e->op == OP_ADD) {
        a.is_bound = true;
        return with(p, a, x_binary(p, OP_LE, a.value, hugely_negative(p, e->dtype)));
    }
    bool scales = e->op == OP_MUL || e->op == OP_DIV;
    if (!a.is_bound || !b.value ||
        !(e->op == OP_ADD || (!b.is_bound && (scales || e->op == OP_SUB))))
        return (known){0};
    known result = {x_binary(p, e->op, a.value, b.value), true, both(p, a.provided, b.provided)};
    return scales ? with(p, result, x_binary(p, OP_LT, x_number(p, e->dtype, 0), b.value)) : result;
}

static known of_operation(const prover *w, const expr *e) {
    pool *p = w->pool;
    known in[3] = {0}, exact = {.provided = x_bool(p, true)};
    const expr *values[3];
    bool is_exact = true;
    for (int i = 0; i < e->arity; i++) {
        in[i] = known_of(w, e->in[i]);
        values[i] = in[i].value;
        is_exact &= in[i].value && !in[i].is_bound;
        exact.provided = is_exact ? both(p, exact.provided, in[i].provided) : NULL;
    }
    if (e->op == OP_EXP && in[0].value) {
        const expr *least = real(p, e->dtype, e->dtype == FRIT_F64 ? -746 : -105);
        return (known){x_number(p, e->dtype, 0), false,
                       both(p, in[0].provided, x_binary(p, OP_LT, in[0].value, least))};
    }
    if (e->op == OP_WHERE && in[0].value && in[0].value->kind == X_CONST)
        return with(p, in[x_is(in[0].value, 1) ? 1 : 2], in[0].provided);
    for (int i = 0; e->arity == 2 && i < 2; i++)
        if (decides(e, in[i], i == 0))
            return in[i];
    for (int i = 0; e->arity == 2 && i < 2; i++) {
        known k = bounded_by(p, e, in[i], in[!i], i == 0);
        if (k.value)
            return k;
    }
    if (is_exact) {
        exact.value = x_rebuild(p, e, values);
        return exact;
    }
    if (e->op == OP_CAST && in[0].value && dtype_is_float(e->dtype))
        return (known){x_cast(p, e->dtype, in[0].value), true, in[0].provided};
    return e->op == OP_WHERE ? larger(p, in[1], in[2])
           : e->op == OP_MAX ? larger(p, in[0], in[1])
                             : (known){0};
}

static bool reads_chain(pool *p, const group *chain, const expr *e) {
    expr_vec all = expr_list(p, &e, 1);
    vec_each (at, &all)
        if ((*at)->kind == X_LOAD && group_writer(chain, (*at)->array))
            return true;
    return false;
}

static void note(prover *w, map *in, int id, known k) {
    if (k.value)
        map_slot(w->pool->arena, in, (uint64_t)id)->constant =
            arena_copy(w->pool->arena, &k, 1, sizeof k);
}

static void follow(prover *w, const stage *s) {
    vec_each (at, &s->exprs) {
        const expr *e = *at;
        const map_value *stored =
            e->kind == X_LOAD ? map_find(&w->arrays, (uint64_t)e->array->id) : NULL;
        if (e == w->candidate)
            note(w, &w->exprs, e->id, w->assumed);
        else if (!(e->vars >> w->chain->rank) ||
                 (w->by_element && e->vars >> w->chain->rank == 1 && e->kind != X_OP &&
                  e->kind != X_CHECK && !reads_chain(w->pool, w->chain, e)))
            note(w, &w->exprs, e->id, (known){e, false, x_bool(w->pool, true)});
        else if (stored && x_is(e->in[1], 1))
            note(w, &w->exprs, e->id, *(const known *)stored->constant);
        else if (e->kind == X_OP)
            note(w, &w->exprs, e->id, of_operation(w, e));
    }
}

static const expr *equal_to(pool *p, known k, const expr *wanted) {
    return k.value == wanted ? k.provided
                             : both(p, k.provided, x_binary(p, OP_EQ, k.value, wanted));
}

// The condition under which `s` loses nothing by leaving hidden elements out, or NULL.
static const expr *prove_stage(prover *w, const stage *s) {
    pool *p = w->pool;
    const result *r = &s->results.at[0];
    int column = w->chain->rank;
    follow(w, s);
    known value = known_of(w, r->value), factor = known_of(w, r->factor);
    if (s->kind == STAGE_MAP)
        note(w, &w->arrays, s->array->id, value);
    if (!(s->along & (BIT(column + 1) - 1)))
        return group_is_private(w->chain, s->array) ? x_bool(p, true) : NULL;
    if (s->kind == STAGE_REDUCE && !(s->along & BIT(column)))
        return NULL; // its results would not be written
    if (r->factor) {
        value = is_zero(factor) || !value.value ? factor : value;
        return value.value && !value.is_bound ? equal_to(p, value, x_number(p, r->value->dtype, 0))
                                              : NULL;
    }
    if (!value.value)
        return NULL;
    if (s->combine == OP_MAX && s->along == BIT(column) && dtype_is_float(s->array->dtype))
        return both(
            p, value.provided,
            x_binary(p, OP_LE, value.value, x_load(p, s->array, r->index, x_bool(p, true))));
    return value.is_bound ? NULL
                          : equal_to(p, value, x_identity(p, s->combine, value.value->dtype));
}

// Adds conditions that all hold where `e` is `wanted`.
static void add_conditions(pool *p, expr_vec *to, const expr *e, bool wanted, int budget) {
    bool is_logic = budget && e->kind == X_OP && e->in[0]->dtype == FRIT_BOOL;
    if (is_logic && e->op == OP_NOT) {
        add_conditions(p, to, e->in[0], !wanted, budget - 1);
    } else if (is_logic && e->op == (wanted ? OP_AND : OP_OR)) {
        add_conditions(p, to, e->in[0], wanted, budget - 1);
        add_conditions(p, to, e->in[1], wanted, budget - 1);
    } else if (is_logic && e->op == OP_WHERE &&
               (x_is(e->in[1], !wanted) || x_is(e->in[2], !wanted))) {
        bool first = x_is(e->in[2], !wanted);
        add_conditions(p, to, e->in[0], first, budget - 1);
        add_conditions(p, to, e->in[first ? 1 : 2], wanted, budget - 1);
    } else if (!x_is(e, wanted)) {
        vec_push(p->arena, to, wanted ? e : x_unary(p, OP_NOT, e));
    }
}

// Where `term` is hugely negative. A choice between constants leaves only its condition.
static const expr *absorbs(pool *p, const expr *term, int budget) {
    if (budget && term->kind == X_OP && term->op == OP_WHERE)
        return x_where(p, term->in[0], absorbs(p, term->in[1], budget - 1),
                       absorbs(p, term->in[2], budget - 1));
    const expr *most = hugely_negative(p, term->dtype);
    return term->kind == X_CONST ? x_bool(p, term->value.f <= most->value.f)
                                 : x_binary(p, OP_LE, term, most);
}

static void try_candidate(prover w, chain_masks *found) {
    pool *p = w.pool;
    const group *chain = w.chain;
    const expr *provided = x_bool(p, true);
    vec_each (s, &chain->stages) {
        const expr *own = group_has_columns(chain, *s) ? prove_stage(&w, *s) : x_bool(p, true);
        if (!own || x_is(own, 0))
            return;
        provided = both(p, provided, own);
    }
    found->provided = both(p, found->provided, provided);
    if (w.assumed.is_bound)
        add_conditions(p, &found->visible, absorbs(p, w.candidate, SHORT_AXIS), false, SHORT_AXIS);
    else
        add_conditions(p, &found->visible, w.candidate, x_is(w.assumed.value, 0), SHORT_AXIS);
}

chain_masks find_masks(pool *p, const group *chain, bool by_element) {
    chain_masks found = {.provided = x_bool(p, true)};
    map tried = {0};
    vec_each (s, &chain->stages)
        vec_each (at, &(*s)->exprs) {
            const expr *e = *at;
            bool selects = e->kind == X_OP && e->op == OP_WHERE,
                 adds = e->kind == X_OP && e->op == OP_ADD && dtype_is_float(e->dtype);
            if ((!selects && !adds) || !group_has_columns(chain, *s))
                continue;
            // Operand `i` is what would be hidden.
            for (int i = selects; i < e->arity; i++) {
                const expr *mask = e->in[selects ? 0 : !i];
                if (mask->vars >> chain->rank > 1 ||
                    !(mask->vars >> chain->rank || (by_element && mask->vars)) ||
                    reads_chain(p, chain, mask) || !reads_chain(p, chain, e->in[i]) ||
                    map_slot(p->arena, &tried, (uint64_t)mask->id * 2 + (i == 2))->number++)
                    continue;
                known assumed = {selects ? x_bool(p, i == 2) : hugely_negative(p, e->dtype), adds,
                                 x_bool(p, true)};
                try_candidate((prover){p, chain, by_element, mask, assumed}, &found);
            }
        }
    return found;
}
