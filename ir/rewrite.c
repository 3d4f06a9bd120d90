// Both walks keep their own stack: an expression stays on it until its operands are done.
#include "ir/rewrite.h"

#include "base/integer.h"

static const expr *first_missing(const expr *e, const map *done) {
    for (int i = 0; i < e->arity; i++)
        if (!map_find(done, (uint64_t)e->in[i]->id))
            return e->in[i];
    return NULL;
}

// Calls `visit` on what is under `root` and not in `done`, and enters its answers there.
static void walk(arena *a, const expr *root, map *done,
                 const expr *(*visit)(void *context, const expr *e), void *context) {
    const expr *room[64];
    expr_vec stack = {room, 0, COUNT_OF(room)};
    if (root && !map_find(done, (uint64_t)root->id))
        vec_push(a, &stack, root);
    while (stack.count) {
        const expr *e = vec_last(&stack), *missing = first_missing(e, done);
        if (missing) {
            vec_push(a, &stack, missing);
            continue;
        }
        stack.count--;
        const expr *result = visit(context, e);
        map_slot(a, done, (uint64_t)e->id)->constant = result;
    }
}

typedef struct lister {
    arena *arena;
    expr_vec list;
} lister;

static const expr *append(void *context, const expr *e) {
    lister *l = context;
    vec_push(l->arena, &l->list, e);
    return e;
}

expr_vec expr_list(pool *p, const expr *const *roots, int count) {
    lister l = {.arena = p->arena};
    map done = {0};
    for (int i = 0; i < count; i++)
        walk(p->arena, roots[i], &done, append, &l);
    return l.list;
}

static const expr *rewrite_one(void *context, const expr *e) {
    rewriter *r = context;
    if (e->kind == X_VAR && r->vars && r->vars[e->value.i])
        return r->vars[e->value.i];
    const expr *in[e->arity + 1];
    for (int i = 0; i < e->arity; i++)
        in[i] = map_find(&r->done, (uint64_t)e->in[i]->id)->constant;
    const expr *result = r->rule ? r->rule(r, e, in) : NULL;
    return result ? result : x_rebuild(r->pool, e, in);
}

const expr *rewrite(rewriter *r, const expr *root) {
    walk(r->pool->arena, root, &r->done, rewrite_one, r);
    return root ? map_find(&r->done, (uint64_t)root->id)->constant : NULL;
}

void rewrite_as(rewriter *r, const expr *e, const expr *result) {
    map_slot(r->pool->arena, &r->done, (uint64_t)e->id)->constant = result;
}

const expr *x_substitute(pool *p, const expr *e, int number, const expr *value) {
    const expr *vars[MAX_VARS] = {0};
    vars[number] = value;
    return rewrite(&(rewriter){.pool = p, .vars = vars}, e);
}
