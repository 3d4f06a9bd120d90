// Each callee has an arena of its own, so that it outlives the pass that made
// it and goes away in one step.
#include "ir/graph/callee.h"

#include <stdlib.h>

static uint64_t hash_structure(const graph *g) {
    uint64_t hash = 0;
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        hash = hash_mix(hash, node_hash(n));
        for (int i = 0; i < n->arity; i++)
            hash = hash_mix(hash, (uint64_t)n->in[i]);
    }
    for (int i = 0; i < g->outputs.count; i++)
        hash = hash_mix(hash, (uint64_t)g->outputs.at[i]);
    return hash;
}

static int depth_within(const graph *g, int depth) {
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        if (n->op == OP_CALL && n->callee->depth > depth)
            depth = n->callee->depth;
    }
    return depth;
}

static bool has_effects(const graph *g) {
    vec_each (n, &g->nodes)
        if (n->op == OP_CHECK ||
            (n->op == OP_CALL && (n->callee->has_effects ||
                                  (n->callee->recurrence && n->callee->recurrence->conditional))))
            return true;
    return false;
}

static void verify_recurrence(arena *a, const graph *body, const recurrence *r) {
    bool fits = r->steps >= 0 && r->carries + r->rows <= body->params.count &&
                r->carries <= body->outputs.count && r->conditional <= r->carries;
    for (int i = 0; fits && i < r->carries; i++)
        fits = type_equal(type_at(body, body->params.at[i]), type_at(body, body->outputs.at[i]));
    if (!fits || (r->conditional && type_at(body, body->params.at[0])->dtype != FRIT_BOOL))
        arena_fail(a, FRIT_ERROR_INTERNAL, "internal error: a body does not fit its recurrence");
    for (int i = r->carries; i < body->outputs.count; i++)
        if (type_at(body, body->outputs.at[i])->rank == MAX_RANK)
            arena_fail(a, FRIT_ERROR_LIMIT, "the steps of %s would have more than %d dimensions",
                       type_name(type_at(body, body->outputs.at[i])).text, MAX_RANK);
}

static void copy_graphs(arena *a, void *context) {
    callee *c = context;
    c->body = graph_copy(a, c->body);
    if (c->rule)
        c->rule = graph_copy(a, c->rule);
    c->hash = hash_structure(c->body);
    c->has_effects = has_effects(c->body) || (c->rule && has_effects(c->rule));
    if (c->recurrence) {
        const recurrence *r = c->recurrence = arena_copy(a, c->recurrence, 1, sizeof *r);
        verify_recurrence(a, c->body, r);
        c->hash = hash_mix(hash_mix(c->hash, (uint64_t)r->steps), (uint64_t)r->carries);
        c->hash =
            hash_mix(c->hash, 4 * (uint64_t)r->rows + 2 * (uint64_t)r->reverse + r->conditional);
    }
    c->depth = 1 + depth_within(c->body, c->rule ? depth_within(c->rule, 0) : 0);
    if (c->depth > MAX_CALL_DEPTH)
        arena_fail(
            a, FRIT_ERROR_LIMIT,
            "loops, branches, checkpoints and custom derivatives are nested more than %d deep",
            MAX_CALL_DEPTH);
}

static callee *callee_like(arena *a, callee model) {
    callee *c = malloc(sizeof *c);
    if (!c)
        arena_fail(a, fail_memory(), "%s", error_message());
    *c = model;
    callee_hold(a, c);
    arena_require(a, arena_try(&c->arena, copy_graphs, c));
    return c;
}

callee *callee_new(arena *a, const graph *body, callee_derivative derivative, const graph *rule) {
    return callee_like(a, (callee){.body = body, .derivative = derivative, .rule = rule});
}

callee *callee_repeating(arena *a, const graph *body, const recurrence *form) {
    return callee_like(a, (callee){.body = body, .recurrence = form});
}
