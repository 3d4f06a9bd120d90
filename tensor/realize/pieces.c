// Each value is given a piece, and a piece stores what later ones need of it. Views and constants
// are not stored, but computed again by the pieces that use them.
//
// A loop shows as a period in the values, taken in the order in which they were recorded. So does
// its gradient. What differs from step to step, such as writing row t of an array, would need a
// plan for each piece. It waits for the last piece instead, with all that depends on it.
#include "tensor/realize/pieces.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/run.h"

#include <stdlib.h>

enum {
    PIECE_VALUES = MAX_JOB_VALUES / 4,
    COPIED_BYTES = 1 << 16, // an array that each piece may copy in order to change a little of it
    MOST_HELD_BYTES = 1 << 28, // that pieces may store for tensors which nobody has read
};

// The arrays are by position in the walk.
typedef struct division {
    arena *arena;
    value **values;
    int count;
    int *piece, last;
    int *last_use; // the piece
} division;

static division division_of(const walk *w) {
    arena *a = operation_arena();
    division d = {a, NEW_ARRAY(a, value *, w->count), w->count, NEW_ARRAY(a, int, w->count),
                  .last_use = NEW_ARRAY(a, int, w->count)};
    each_value (v, w)
        d.values[v->position] = v;
    return d;
}

static bool is_storable(const value *v) {
    return value_is_worth_storing(v) || (value_computes(v) && type_count(&v->type) < HUGE_ELEMENTS);
}

// For each piece, the values that it stores.
static value_vec *find_roots(const division *d) {
    value_vec *roots = NEW_ARRAY(d->arena, value_vec, d->last + 1);
    for (int at = d->count - 1; at >= 0; at--) {
        value *v = d->values[at];
        int needed_in = (int)max64(d->last_use[at], d->piece[at]);
        if (needed_in > d->piece[at] && is_storable(v)) {
            needed_in = d->piece[at];
            vec_push(d->arena, &roots[needed_in], v);
        }
        for (int i = 0; value_is_pending(v) && i < v->arity; i++) {
            int *use = &d->last_use[v->in[i]->position];
            *use = (int)max64(*use, needed_in);
        }
    }
    return roots;
}

// An operation of its own, so that its arena is freed before the next piece.
static frit_status run_piece(const value_vec *roots, device d) {
    STATUS_OPERATION();
    walk w = walk_pending(roots->at, roots->count);
    const job *j = job_new(&w, d, roots->at, roots->count, NULL, 0);
    if (j->output_count)
        job_run(j);
    return FRIT_OK;
}

static void run_pieces(const value_vec *roots, int count, device d) {
    for (int p = 0; p < count; p++)
        vec_each (v, &roots[p])
            value_retain(*v);
    frit_status status = FRIT_OK;
    for (int p = 0; p < count; p++) {
        if (status == FRIT_OK)
            status = run_piece(&roots[p], d);
        vec_each (v, &roots[p])
            value_release(*v);
    }
    pass_on(status);
}

void run_all_but_last_piece(const walk *w, device where) {
    division d = division_of(w);
    for (int at = 0; at < d.count; at++)
        d.piece[at] = d.last = at / PIECE_VALUES;
    run_pieces(find_roots(&d), d.last, where);
}

// Loops.

static uint64_t shape_token(const value *v) {
    uint64_t token = hash_mix((uint64_t)v->op << 16 | v->kind << 8 | v->type.dtype, v->arity);
    for (int i = 0; i < v->type.rank; i++)
        token = hash_mix(token, (uint64_t)v->type.dims[i]);
    return token;
}

// The same with the offsets of a view or an update, unless a job would take the view as a pointer.
static uint64_t place_token(value *v, const int *users) {
    uint64_t token = shape_token(v);
    if (v->op == OP_VIEW && view_in_range(v->node.map, &v->in[0]->type, &v->type)) {
        const value *base = value_underlying(v->in[0]);
        bool is_shared = max64(users[base->position], users[v->in[0]->position]) >= FEWEST_PERIODS;
        if (base->memory || (is_shared && is_storable(base)))
            return token;
    }
    for (int i = 0; (v->op == OP_VIEW || v->op == OP_UPDATE) && i < v->node.map_rank; i++)
        token = hash_mix(token, (uint64_t)v->node.map[i].offset + 1);
    return token;
}

static bool changes_little_of_much(const value *v) {
    bool changes = v->op == OP_UPDATE || v->op == OP_SCATTER || v->op == OP_SCATTER_ADD;
    return changes && type_bytes(&v->type) > COPIED_BYTES &&
           type_count(&v->type) / 8 > type_count(&v->in[v->arity - 1]->type);
}

static int earlier_first(const void *a, const void *b) {
    uint64_t left = (*(value *const *)a)->serial, right = (*(value *const *)b)->serial;
    return (left > right) - (left < right);
}

// Fills in `tokens`, and returns the pending values that need not wait for the last piece.
static value_vec regular_values(const division *d, uint64_t *tokens) {
    arena *a = d->arena;
    int *users = NEW_ARRAY(a, int, d->count);
    value_vec pending = {0}, regular = {0};
    for (value **v = d->values; v < d->values + d->count; v++) {
        if (!value_is_pending(*v))
            continue;
        vec_push(a, &pending, *v);
        for (int i = 0; i < (*v)->arity; i++)
            users[(*v)->in[i]->position]++;
    }
    map shapes = {0}, places = {0}; // how often each token occurs
    vec_each (v, &pending) {
        tokens[(*v)->position] = place_token(*v, users);
        map_slot(a, &places, tokens[(*v)->position])->number++;
        map_slot(a, &shapes, shape_token(*v))->number++;
    }
    bool *waits = NEW_ARRAY(a, bool, d->count);
    vec_each (at, &pending) {
        value *v = *at;
        if (v->op == OP_BARRIER) // pieces would store all that a checkpoint means to compute again
            return (value_vec){0};
        bool moves = tokens[v->position] != shape_token(v) &&
                     map_find(&places, tokens[v->position])->number < FEWEST_PERIODS;
        waits[v->position] = (moves || changes_little_of_much(v)) &&
                             map_find(&shapes, shape_token(v))->number >= FEWEST_PERIODS;
        for (int i = 0; i < v->arity; i++)
            waits[v->position] |= waits[v->in[i]->position];
        if (!waits[v->position])
            vec_push(a, &regular, v);
    }
    if (regular.count)
        qsort(regular.at, regular.count, sizeof *regular.at, earlier_first);
    return regular;
}

// Where the sequence of `values` is best cut.
static int_vec cuts_of(const division *d, const value_vec *values, const uint64_t *tokens) {
    arena *a = d->arena;
    sequence_item *items = NEW_ARRAY(a, sequence_item, values->count);
    int *places = NEW_ARRAY(a, int, d->count);
    for (int at = 0; at < values->count; at++) {
        const value *v = values->at[at];
        places[v->position] = at;
        items[at] = (sequence_item){tokens[v->position], at};
        for (int i = 0; i < v->arity; i++)
            if (value_is_pending(v->in[i]))
                items[places[v->in[i]->position]].last_use = at;
    }
    return period_cuts(a, items, values->count, PIECE_VALUES);
}

static int64_t held_bytes(const value_vec *roots, int count) {
    int64_t bytes = 0;
    for (int p = 0; p < count; p++)
        vec_each (v, &roots[p])
            if ((*v)->holders && !value_keeps_graph(*v))
                bytes = min64(bytes + type_bytes(&(*v)->type), INT64_MAX / 2);
    return bytes;
}

// Writes are left to the last piece, which can make them in place. So each gets a token of its own,
// or an optimiser's step would pass for a loop.
bool run_repetitions(const walk *w, device where, value *const *roots, int root_count,
                     const storage_vec *writes) {
    division d = division_of(w);
    uint64_t *tokens = NEW_ARRAY(d.arena, uint64_t, d.count);
    value_vec regular = regular_values(&d, tokens);
    bool *is_write = NEW_ARRAY(d.arena, bool, d.count);
    vec_each (s, writes)
        if ((*s)->settled && (*s)->value->visit == w->id) {
            int at = value_underlying((*s)->value)->position;
            is_write[at] = true;
            tokens[at] = hash_mix(0, (uint64_t)at);
        }
    int_vec cuts = cuts_of(&d, &regular, tokens);
    if (!cuts.count)
        return false;
    d.last = cuts.count;
    for (int at = 0; at < d.count; at++)
        d.piece[at] = d.last;
    for (int at = 0, piece = 0; at < regular.count; at++) {
        piece += piece < cuts.count && at == cuts.at[piece];
        d.piece[regular.at[at]->position] = piece;
    }
    for (int i = 0; i < root_count; i++) {
        int at = value_underlying(roots[i])->position;
        d.last_use[at] = is_write[at] ? 0 : d.last;
    }
    const value_vec *stored = find_roots(&d);
    if (held_bytes(stored, d.last) > MOST_HELD_BYTES)
        return false;
    run_pieces(stored, d.last, where);
    return true;
}
