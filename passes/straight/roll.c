// The outputs fall apart into pieces, such as the steps of a horizon. Pieces that differ only in
// their positions are of one kind, and those of a kind that are evenly spaced make a run. A step
// may hold several pieces of a kind, so the spacing may repeat only after a period.
#include "passes/straight/roll.h"

#include "ir/target/straight_tuning.h"

#include <string.h>

typedef VEC(uint64_t) word_vec;

typedef struct kind {
    word_vec shape;
    VEC(const piece *) pieces;
} kind;

typedef struct roller {
    arena *arena;
    const term_graph *g;
    int *parent;        // joins the terms of a piece
    const piece **last; // for each term, the last piece to list it,
    int *number;        // and its place in that list
    int_vec stack;
    word_vec shape; // of the piece at hand
    VEC(kind) kinds;
    map kind_of_shape;
} roller;

static int own_arity(const term *t) { return t->is_shared ? 0 : ops[t->op].arity; }

static int leader(int *parent, int t) {
    for (; parent[t] != t; t = parent[t])
        parent[t] = parent[parent[t]];
    return t;
}

// Loading an element again costs no more than keeping it, so loads join nothing.
static void join_terms(roller *w, bool *is_needed) {
    for (int t = 0; t < w->g->terms.count; t++)
        w->parent[t] = t;
    for (int t = w->g->terms.count - 1; t >= 0; t--)
        for (int i = 0; is_needed[t] && i < own_arity(term_at(w->g, t)); i++) {
            int operand = term_at(w->g, t)->in[i];
            is_needed[operand] = true;
            if (own_arity(term_at(w->g, operand)))
                w->parent[leader(w->parent, operand)] = leader(w->parent, t);
        }
}

static void list_term(roller *w, piece *p, int id) {
    const term *t = term_at(w->g, id);
    w->last[id] = p;
    w->number[id] = p->terms.count;
    vec_push(w->arena, &p->terms, id);
    if (term_is_common(t)) {
        vec_push(w->arena, &w->shape, (uint64_t)id << 32 | OP_CONST);
        return;
    }
    vec_push(w->arena, &w->shape, (uint64_t)t->param << 32 | (uint64_t)t->dtype << 16 | t->op);
    for (int i = 0; i < own_arity(t); i++)
        vec_push(w->arena, &w->shape, (uint64_t)w->number[t->in[i]]);
    if (t->op == OP_PARAM)
        vec_push(w->arena, &p->positions, t->value.i);
}

// Depth first, so that the order follows from the piece's form alone.
static void list_terms(roller *w, piece *p, int top) {
    vec_push(w->arena, &w->stack, top);
    while (w->stack.count) {
        int id = vec_last(&w->stack), waiting = w->stack.count;
        const term *t = term_at(w->g, id);
        for (int i = own_arity(t) - 1; i >= 0 && w->last[id] != p; i--)
            if (w->last[t->in[i]] != p)
                vec_push(w->arena, &w->stack, t->in[i]);
        if (w->stack.count > waiting)
            continue;
        w->stack.count--;
        if (w->last[id] != p)
            list_term(w, p, id);
    }
}

static void classify(roller *w, piece *p) {
    w->shape.count = 0;
    vec_each (r, &p->roots)
        list_terms(w, p, r->term);
    vec_push(w->arena, &w->shape, UINT64_MAX);
    vec_each (r, &p->roots) {
        vec_push(w->arena, &w->shape, (uint64_t)r->output << 32 | (uint64_t)w->number[r->term]);
        vec_push(w->arena, &p->positions, r->position);
    }
    uint64_t key = 0;
    vec_each (word, &w->shape)
        key = hash_mix(key, *word);
    for (;; key++) {
        map_value *slot = map_slot(w->arena, &w->kind_of_shape, key);
        if (!slot->number) {
            kind made = {w->shape};
            made.shape.at = arena_copy(w->arena, w->shape.at, w->shape.count, sizeof(uint64_t));
            vec_push(w->arena, &w->kinds, made);
            slot->number = w->kinds.count;
        }
        kind *k = &w->kinds.at[slot->number - 1];
        if (k->shape.count == w->shape.count &&
            memcmp(k->shape.at, w->shape.at, (size_t)k->shape.count * sizeof(uint64_t)) == 0) {
            vec_push(w->arena, &k->pieces, p);
            return;
        }
    }
}

// Whether `at[0]` is as far from `at[-period]` as that is from the one a period before.
static bool keeps_step(const piece *const *at, ptrdiff_t period) {
    for (int i = 0; i < at[0]->positions.count; i++)
        if (at[0]->positions.at[i] + at[-2 * period]->positions.at[i] !=
            2 * at[-period]->positions.at[i])
            return false;
    return true;
}

static void add_runs(arena *a, const kind *k, run_vec *runs) {
    for (int first = 0; first < k->pieces.count;) {
        const piece *const *at = k->pieces.at + first;
        int left = k->pieces.count - first, period = 1, count = 1;
        for (int tried = 1; tried <= LONGEST_PERIOD && tried * SHORTEST_RUN <= left; tried++) {
            int end = 2 * tried;
            while (end < left && keeps_step(at + end, tried))
                end++;
            if (end / tried >= SHORTEST_RUN && end / tried > count) {
                period = tried;
                count = end / tried;
            }
        }
        for (int i = 0; i < period; i++)
            vec_push(a, runs, (run){at[i], count > 1 ? at[i + period] : NULL, count});
        first += period * count;
    }
}

run_vec roll_up(arena *a, const graph *g, const expansion *x) {
    int count = x->graph.terms.count;
    roller w = {a, &x->graph, NEW_ARRAY(a, int, count), NEW_ARRAY(a, const piece *, count),
                NEW_ARRAY(a, int, count)};
    VEC(root) roots = {0};
    bool *is_needed = NEW_ARRAY(a, bool, count);
    for (int i = 0; i < g->outputs.count; i++)
        for (int64_t k = 0; k < type_count(type_at(g, g->outputs.at[i])); k++) {
            vec_push(a, &roots, (root){i, x->outputs[i][k], k});
            is_needed[x->outputs[i][k]] = true;
        }
    join_terms(&w, is_needed);
    piece **piece_of = NEW_ARRAY(a, piece *, count);
    VEC(piece *) pieces = {0};
    vec_each (r, &roots) {
        piece **p = &piece_of[leader(w.parent, r->term)];
        if (!*p || !own_arity(term_at(w.g, r->term)))
            vec_push(a, &pieces, *p = NEW(a, piece));
        vec_push(a, &(*p)->roots, *r);
    }
    vec_each (p, &pieces)
        classify(&w, *p);
    run_vec runs = {0};
    vec_each (k, &w.kinds)
        add_runs(a, k, &runs);
    return runs;
}
