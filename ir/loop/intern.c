// The pool is a hash table of expressions, so that equal work is shared work.
#include "ir/loop/intern.h"

#include "base/integer.h"

#include <string.h>

array *array_new(pool *p, array_space space, frit_dtype dtype, int64_t count) {
    array *result = NEW(p->arena, array);
    *result = (array){.id = p->arrays++, .space = space, .dtype = dtype, .count = count};
    if (!dtype_is_float(dtype)) {
        result->low = dtype_lowest(dtype).i;
        result->high = dtype_highest(dtype).i;
    }
    return result;
}

static uint64_t expr_hash(const expr *e) {
    uint64_t hash = hash_mix(e->kind | e->op << 8 | e->dtype << 16, (uint64_t)e->value.i);
    hash = hash_mix(hash, (uint64_t)e->high + (e->array ? (uint64_t)e->array->id : 0));
    for (int i = 0; i < e->arity; i++)
        hash =
            hash_mix(hash, (uint64_t)e->in[i]->id + (e->factor ? (uint64_t)e->factor[i] << 24 : 0));
    return hash;
}

static bool expr_equal(const expr *a, const expr *b) {
    if (a->kind != b->kind || a->op != b->op || a->dtype != b->dtype || a->value.i != b->value.i ||
        a->low != b->low || a->high != b->high || a->arity != b->arity || a->array != b->array ||
        a->check != b->check || (a->kind == X_LOCAL && a->varying != b->varying))
        return false;
    for (int i = 0; i < a->arity; i++)
        if (a->in[i] != b->in[i] || (a->factor && a->factor[i] != b->factor[i]))
            return false;
    return true;
}

const expr *expr_intern(pool *p, const expr *e) {
    map_value *slot;
    for (uint64_t key = expr_hash(e); (slot = map_slot(p->arena, &p->known, key))->constant; key++)
        if (expr_equal(slot->constant, e))
            return slot->constant;
    expr *made = arena_copy(p->arena, e, 1, sizeof *e);
    made->id = p->count++;
    made->in = e->arity ? arena_copy(p->arena, e->in, (size_t)e->arity, sizeof(expr *)) : NULL;
    made->factor =
        e->factor ? arena_copy(p->arena, e->factor, (size_t)e->arity, sizeof(int64_t)) : NULL;
    made->varying = e->kind == X_LANE || (e->kind == X_LOCAL && e->varying);
    made->mutable = e->kind == X_LOCAL;
    made->vars = e->kind == X_VAR ? BIT(e->value.i) : 0;
    made->depth = made->listing = 0;
    for (int i = 0; i < e->arity; i++) {
        made->varying |= e->in[i]->varying && e->kind != X_FOLD;
        made->mutable |= e->in[i]->mutable;
        made->vars |= e->in[i]->vars;
        made->depth = (int)max64(made->depth, e->in[i]->depth + 1);
    }
    slot->constant = made;
    return made;
}

const expr *x_const(pool *p, frit_dtype dtype, scalar value) {
    expr e = {.kind = X_CONST, .dtype = dtype, .value = value};
    if (!dtype_is_float(dtype))
        e.low = e.high = value.i;
    return expr_intern(p, &e);
}

const expr *x_number(pool *p, frit_dtype dtype, int64_t value) {
    scalar number = {.i = value};
    return x_const(p, dtype, dtype == FRIT_I64 ? number : scalar_cast(number, FRIT_I64, dtype));
}

const expr *x_bool(pool *p, bool value) { return x_const(p, FRIT_BOOL, (scalar){.i = value}); }
