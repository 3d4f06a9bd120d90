// Both walks keep their own stack: an expression stays on it until its operands are done. They are
// most of the time that planning takes, so listing marks expressions instead of looking them up,
// and substituting does not enter what has none of its variables.
#include "ir/loop/rewrite.h"

#include "base/integer.h"

enum { USUAL_DEPTH = 64 };

static const expr *first_unlisted(const pool *p, const expr *e) {
    for (int i = 0; i < e->arity; i++)
        if (e->in[i]->listing != p->listings)
            return e->in[i];
    return NULL;
}

expr_vec expr_list(pool *p, const expr *const *roots, int count) {
    const expr *room[USUAL_DEPTH];
    expr_vec stack = {room, 0, COUNT_OF(room)}, list = {0};
    p->listings++;
    for (int i = 0; i < count; i++) {
        if (roots[i] && roots[i]->listing != p->listings)
            vec_push(p->arena, &stack, roots[i]);
        while (stack.count) {
            const expr *e = vec_last(&stack), *operand = first_unlisted(p, e);
            if (operand) {
                vec_push(p->arena, &stack, operand);
                continue;
            }
            stack.count--;
            ((expr *)e)->listing = p->listings;
            vec_push(p->arena, &list, e);
        }
    }
    return list;
}

// What `e` has become, or NULL if that is not known yet.
static const expr *known(const rewriter *r, uint64_t substituted, const expr *e) {
    if (!r->rule && !r->has_exceptions && !(e->vars & substituted))
        return e;
    const map_value *done = map_find(&r->done, (uint64_t)e->id);
    if (done)
        return done->constant;
    if (e->kind == X_VAR && e->vars & substituted)
        return r->vars[e->value.i];
    return r->rule || e->arity ? NULL : e;
}

// Rewrites `e` and returns NULL, or returns an operand that has to be done first.
static const expr *try_rewrite(rewriter *r, uint64_t substituted, const expr *e) {
    const expr *in[e->arity + 1];
    for (int i = 0; i < e->arity; i++) {
        in[i] = known(r, substituted, e->in[i]);
        if (!in[i])
            return e->in[i];
    }
    const expr *result = r->rule ? r->rule(r, e, in) : NULL;
    result = result ? result : x_rebuild(r->pool, e, in);
    map_slot(r->pool->arena, &r->done, (uint64_t)e->id)->constant = result;
    return NULL;
}

const expr *rewrite(rewriter *r, const expr *root) {
    if (!root)
        return NULL;
    uint64_t substituted = 0;
    each_bit (v, r->vars ? root->vars : 0)
        substituted |= r->vars[v] ? BIT(v) : 0;
    const expr *room[USUAL_DEPTH];
    expr_vec stack = {room, 0, COUNT_OF(room)};
    if (!known(r, substituted, root))
        vec_push(r->pool->arena, &stack, root);
    while (stack.count) {
        const expr *operand = try_rewrite(r, substituted, vec_last(&stack));
        if (operand)
            vec_push(r->pool->arena, &stack, operand);
        else
            stack.count--;
    }
    return known(r, substituted, root);
}

void rewrite_as(rewriter *r, const expr *e, const expr *result) {
    map_slot(r->pool->arena, &r->done, (uint64_t)e->id)->constant = result;
    r->has_exceptions = true;
}

const expr *x_substitute(pool *p, const expr *e, int number, const expr *value) {
    const expr *vars[MAX_VARS] = {0};
    vars[number] = value;
    return rewrite(&(rewriter){.pool = p, .vars = vars}, e);
}
