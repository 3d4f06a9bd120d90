// Making and counting callees. Each has an arena of its own, so that it outlives the pass that made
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

static void copy_graphs(arena *a, void *context) {
    callee *c = context;
    c->body = graph_copy(a, c->body);
    if (c->rule)
        c->rule = graph_copy(a, c->rule);
    c->hash = hash_structure(c->body);
    c->depth = 1 + depth_within(c->body, c->rule ? depth_within(c->rule, 0) : 0);
    if (c->depth > MAX_CALL_DEPTH)
        arena_fail(a, FRIT_ERROR_LIMIT,
                   "checkpoints and custom derivatives are nested more than %d deep",
                   MAX_CALL_DEPTH);
}

static void release_object(void *c) { callee_release(c); }

callee *callee_new(arena *a, const graph *body, callee_derivative derivative, const graph *rule) {
    callee *c = malloc(sizeof *c);
    if (!c)
        arena_fail(a, fail_memory(), "%s", error_message());
    *c = (callee){.body = body, .derivative = derivative, .rule = rule, .references = 1};
    arena_defer(a, release_object, c);
    arena_require(a, arena_try(&c->arena, copy_graphs, c));
    return c;
}

callee *callee_retain(callee *c) {
    atomic_fetch_add(&c->references, 1);
    return c;
}

void callee_release(callee *c) {
    if (atomic_fetch_sub(&c->references, 1) > 1)
        return;
    arena_free(&c->arena);
    free(c);
}

void callee_hold(arena *a, callee *c) { arena_defer(a, release_object, callee_retain(c)); }
