// Runs change the order of statements between iterations, but not that of one statement's own
// iterations. So they are safe unless one statement depends on another of an earlier iteration,
// through a local or through memory, or two could report faults.
#include "runtime/interpret/runs.h"

#include "base/integer.h"
#include "ir/loop/index.h"

enum {
    LONGEST_RUN = 32,
    SHORTEST_RUN = 4,
    CACHED_REGISTERS = 384, // that leave room in the first cache for the data
    MOST_STATEMENTS = 400,
};

static bool is_same(const expr *a, const expr *b) {
    return a == b || (a && a->kind == X_LOCAL && b->kind == X_LOCAL && a->value.i == b->value.i);
}

static int uses_in_index(const expr *index, const expr *x) {
    int count = is_same(index, x);
    for (int i = 0; index && index->kind == X_AFFINE && i < index->arity; i++)
        count += is_same(index->in[i], x);
    return count;
}

// The target of an assignment counts too.
static int uses_in_body(const stmt *loop, const expr *x) {
    int count = 0;
    vec_each (at, &loop->body) {
        const stmt *s = *at;
        for (int i = 0; s->kind == S_LET && i < s->value->arity; i++)
            count += uses_in_index(s->value->in[i], x);
        if (s->kind != S_LET)
            count += is_same(s->target, x) + is_same(s->value, x) + is_same(s->guard, x) +
                     uses_in_index(s->to.index, x);
    }
    return count;
}

static bool only_accumulates(const stmt *loop, const stmt *assignment) {
    const expr *local = assignment->target, *e = assignment->value;
    if (e->kind != X_OP || e->dtype == FRIT_BOOL || e->varying != local->varying ||
        !(e->op == OP_ADD || e->op == OP_MUL || e->op == OP_FMA || e->op == OP_MAX ||
          e->op == OP_MIN))
        return false;
    int reads = 0, definitions = 0;
    for (int i = 0; i < e->arity; i++)
        reads += is_same(e->in[i], local);
    vec_each (s, &loop->body)
        definitions += (*s)->kind == S_LET && (*s)->value == e;
    return reads == 1 && definitions == 1 && uses_in_body(loop, local) == 2 &&
           uses_in_body(loop, e) == 1;
}

const expr *run_accumulator(const stmt *loop, const expr *e) {
    for (int i = 0; e->mutable && i < loop->body.count; i++)
        if (loop->body.at[i]->kind == S_ASSIGN && loop->body.at[i]->value == e)
            return loop->body.at[i]->target;
    return NULL;
}

// What a statement loads or stores. The array is NULL if it does neither.
static place touched_by(const stmt *s) {
    if (s->kind == S_LET && s->value->kind == X_LOAD)
        return (place){s->value->array, s->value->in[0]};
    return s->kind == S_STORE ? s->to : (place){0};
}

static bool differ_by_constant(const expr *a, const expr *b) {
    bool alike = a->kind == X_AFFINE && b->kind == X_AFFINE && a->arity == b->arity;
    for (int i = 0; alike && i < a->arity; i++)
        alike = a->in[i] == b->in[i] && a->factor[i] == b->factor[i];
    return alike || a == b;
}

// Whether two indices might reach one element in different iterations of a run.
static bool may_meet(const stmt *loop, int lanes, const expr *a, const expr *b) {
    int64_t stride = i_stride(a, (int)loop->target->value.i);
    access_shape shape = a->varying ? shape_of_access(a) : (access_shape){0};
    if (!differ_by_constant(a, b) || stride == IRREGULAR || shape.offsets)
        return true;
    int64_t apart = a == b ? 0 : abs64(a->value.i - b->value.i);
    for (int k = 1; k < LONGEST_RUN; k++)
        if (abs64(apart - k * abs64(stride) * loop->step) <= abs64(shape.stride) * (lanes - 1))
            return true;
    return false;
}

// Two arguments may be the same memory, so none may be read once one has been written.
static bool store_is_independent(const stmt *loop, int lanes, int position) {
    const stmt *store = loop->body.at[position];
    for (int i = 0; i < loop->body.count; i++) {
        place other = touched_by(loop->body.at[i]);
        if (!other.array || (i == position && !store->accumulate))
            continue;
        if (other.array == store->to.array
                ? may_meet(loop, lanes, store->to.index, other.index)
                : i > position && loop->body.at[i]->kind == S_LET &&
                      other.array->space == SPACE_MEMORY && store->to.array->space == SPACE_MEMORY)
            return false;
    }
    return true;
}

static bool allows_runs(const stmt *loop, int lanes, int position) {
    const stmt *s = loop->body.at[position];
    switch (s->kind) {
    case S_LET: return s->value->kind != X_CHECK;
    case S_ASSIGN: return only_accumulates(loop, s);
    case S_STORE: return store_is_independent(loop, lanes, position);
    default: return s->kind == S_PREFETCH;
    }
}

int run_length(const stmt *loop, int lanes) {
    int count = loop->body.count;
    bool is_single = (__int128)loop->end->high - loop->begin->low <= loop->step;
    if (is_single || count == 0 || count > MOST_STATEMENTS || loop->end->kind == X_LOCAL)
        return 1;
    for (int i = 0; i < count; i++)
        if (!allows_runs(loop, lanes, i))
            return 1;
    return (int)min64(max64(CACHED_REGISTERS / count, SHORTEST_RUN), LONGEST_RUN);
}
