// A failed run says only that some check failed. So the journals are replayed, oldest write first,
// and each check that a write depends on is run alone. The verdict stays in the value, so nothing
// is judged twice, and a job stores what it computes for the second time, so the runs share their
// work.
//
// A write that fails is skipped, and leaves a damaged part in the later values of its storage. One
// that does not is recorded again, on what the storage holds without the skipped ones. Whatever
// reads only undamaged parts is pointed at that repaired value, and so does not fail either.
#include "tensor/realize/undo.h"

#include "base/integer.h"
#include "base/map.h"
#include "ir/graph/callee.h"
#include "ir/graph/view.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/store.h"
#include "tensor/storage/history.h"

#include <stdlib.h>

// With more damaged parts than this, all of a storage counts as damaged.
enum { MOST_DAMAGED_PARTS = 64 };

// What a storage holds after some write, with the failing writes left out.
typedef struct repair {
    value *value; // NULL until the first of those
    const layout **damaged;
    int damaged_count;
    bool ruined; // all of it is damaged
} repair;

typedef struct replay {
    storage *storage;
    value *last;            // its value when the run failed
    journal_entry *journal; // taken from it, since other threads may use it meanwhile
    repair now;
    family *author; // of `now`
    int undone;
} replay;

typedef struct journaled {
    journal_entry *write;
    replay *replay;
} journaled;

typedef struct undoing {
    device device;
    replay *replays;
    int count;
    map repairs; // by the value that was recorded for the storage
} undoing;

static bool has_checks(const graph *g) {
    vec_each (n, &g->nodes)
        if (n->op == OP_CHECK || (n->op == OP_CALL && has_checks(n->callee->body)))
            return true;
    return false;
}

// Whether `v` itself can fail. A call is run for its results.
static bool is_checked(const value *v) {
    const value *call = v->op == OP_RESULT ? v->in[0] : NULL;
    return v->op == OP_CHECK ||
           (call && call->op == OP_CALL && has_checks(call->node.callee->body));
}

// Computes every element of `v`, and stores only the largest.
static frit_status compute(value *v, device d) {
    STATUS_OPERATION();
    claim_device(d);
    if (type_count(&v->type))
        realize_value(v->type.rank ? record_reduce(OP_AMAX, v, BIT(v->type.rank) - 1) : v);
    return FRIT_OK;
}

static bool fails_alone(value *v, device d) {
    frit_status status = compute(v, d);
    if (!is_bad_data(status)) {
        require_ok(status);
        return false;
    }
    // The failed run has stored nothing, and the next check may need the same work.
    if (v->op == OP_CHECK && value_computes(value_underlying(v->in[0])))
        require_ok(compute(v->in[0], d));
    return true;
}

// An operation of its own, because comparing interleaved layouts takes memory.
static bool may_meet(const layout *a, const layout *b) {
    OPERATION_OR(true);
    return layouts_meet(a, b);
}

// Whether `reader`, or if that is NULL a read of everything, may see a damaged part.
static bool sees_damage(const repair *r, const value *reader) {
    if (!reader || reader->op != OP_VIEW ||
        !view_in_range(reader->node.map, &reader->in[0]->type, &reader->type))
        return r->damaged_count;
    layout part = layout_of_view(reader);
    for (int i = 0; i < r->damaged_count; i++)
        if (may_meet(&part, r->damaged[i]))
            return true;
    return false;
}

// A value that shows `reader` the same elements as `v`, which fails, or NULL.
static value *repaired(const undoing *u, value *v, const value *reader) {
    value_vec aliases = {0};
    const map_value *found = map_find(&u->repairs, (uintptr_t)v);
    for (; !found && value_is_alias(v); found = map_find(&u->repairs, (uintptr_t)v)) {
        vec_push(operation_arena(), &aliases, v);
        v = v->in[0];
    }
    if (!found || sees_damage(found->constant, reader))
        return NULL;
    value *same = ((const repair *)found->constant)->value;
    same = record_reshape(same, v->type.rank, v->type.dims);
    while (aliases.count) {
        const value *alias = aliases.at[--aliases.count];
        same = alias->kind == VALUE_MARK ? record_mark(same, alias->variable)
                                         : record(&alias->node, &same);
    }
    return same;
}

// Whether an operand of `v` fails, and cannot be replaced by one that does not.
static bool has_failing_operand(const undoing *u, value *v) {
    for (int i = 0; i < v->arity; i++) {
        value *operand = v->in[i];
        if (value_risk_of(operand) != RISK_FAILS)
            continue;
        // An alias is repaired by what reads it, which may look at only a part.
        value *same = value_is_alias(v) ? NULL : repaired(u, operand, v);
        if (!same)
            return true;
        v->in[i] = value_retain(same);
        value_release(operand);
    }
    return false;
}

static bool is_untested(const value *v) { return value_risk_of(v) == RISK_UNTESTED; }

static void release_rest(void *list) {
    vec_each (v, (value_vec *)list)
        value_release(*v);
}

// Gives a verdict on all below `root`. It lets go of each value as it passes, or every one of them
// would seem worth storing.
static bool fails(const undoing *u, value *root) {
    if (!is_untested(root))
        return value_risk_of(root) == RISK_FAILS;
    arena *a = operation_arena();
    walk w = walk_begin();
    walk_add(&w, root, is_untested);
    value_vec *order = NEW(a, value_vec);
    order->at = NEW_ARRAY(a, value *, w.count);
    arena_defer(a, release_rest, order);
    each_value (v, &w)
        if (is_untested(v))
            order->at[order->count++] = value_retain(v);
    for (; order->count; order->at++, order->count--) {
        value *v = order->at[0];
        if (is_untested(v)) {
            bool failing =
                has_failing_operand(u, v) || (is_checked(v) && fails_alone(v, u->device));
            v->risk = failing ? RISK_FAILS : RISK_NONE;
        }
        value_release(v);
    }
    return value_risk_of(root) == RISK_FAILS;
}

// Notes whether the part that `write` covers is damaged from now on.
static void set_damage(repair *r, const journal_entry *write, bool damaged) {
    if (type_count(&write->part.type) == type_count(&write->before->type)) {
        r->damaged_count = 0;
        r->ruined = damaged;
        return;
    }
    const layout **parts = NEW_ARRAY(operation_arena(), const layout *, r->damaged_count + 1);
    int count = 0;
    for (int i = 0; i < r->damaged_count; i++)
        if (!layout_equal(r->damaged[i], &write->part))
            parts[count++] = r->damaged[i];
    if (damaged)
        parts[count++] = &write->part;
    r->ruined |= count > MOST_DAMAGED_PARTS;
    r->damaged = parts;
    r->damaged_count = r->ruined ? 0 : count;
}

static value *written_again(const journal_entry *write, value *base, value *source) {
    const type *t = &write->part.type;
    value *next = layout_write(&write->part, base, record_reshape(source, t->rank, t->dims));
    return write->kind == WRITE_UNSEEN ? with_history_of(next, base) : next;
}

static void replay_write(undoing *u, replay *r, journal_entry *write) {
    value *source = fails(u, write->source) ? repaired(u, write->source, NULL) : write->source;
    if (source == write->source && !r->now.value) {
        journal_entry_clear(write);
        return;
    }
    if (!r->now.value) {
        r->now.value = write->before;
        r->author = write->author;
    }
    // The history that a change of author leaves behind would be that of a failing value.
    bool skipped = !source || write->kind == WRITE_NEW_AUTHOR || write->author != r->author;
    if (!skipped)
        r->now.value = written_again(write, r->now.value, source);
    r->undone += skipped;
    set_damage(&r->now, write, skipped);
    if (!r->now.ruined && !fails(u, r->now.value)) {
        arena *a = operation_arena();
        map_slot(a, &u->repairs, (uintptr_t)write->after)->constant =
            arena_copy(a, &r->now, 1, sizeof r->now);
    }
}

static int oldest_first(const void *a, const void *b) {
    uint64_t left = ((const journaled *)a)->write->serial;
    uint64_t right = ((const journaled *)b)->write->serial;
    return (left > right) - (left < right);
}

static void replay_all(arena *a, void *context) {
    undoing *u = context;
    VEC(journaled) writes = {0};
    for (replay *r = u->replays; r < u->replays + u->count; r++)
        for (journal_entry *e = r->journal; e && e->source; e = e->earlier)
            vec_push(a, &writes, ((journaled){e, r}));
    if (!writes.count)
        return;
    qsort(writes.at, (size_t)writes.count, sizeof *writes.at, oldest_first);
    vec_each (w, &writes)
        replay_write(u, w->replay, w->write);
    for (const replay *r = u->replays; r < u->replays + u->count; r++)
        fails(u, r->now.value ? r->now.value : r->last);
}

// A storage whose very first value fails has no write left to commit. It fails whoever reads it.
static int finish_replay(replay *r) {
    storage *s = r->storage;
    if (r->now.value) {
        storage_set(s, r->now.value);
        storage_set_author(s, r->author);
    }
    if (s->value == value_unshaped(s->settled) || value_risk_of(s->value) == RISK_FAILS)
        storage_commit(s);
    return r->undone;
}

frit_status undo_failing_writes(const storage_vec *group, int *undone) {
    STATUS_OPERATION();
    arena *a = operation_arena();
    undoing u = {group->at[0]->device, NEW_ARRAY(a, replay, group->count), group->count};
    claim_device(u.device);
    for (int i = 0; i < u.count; i++)
        u.replays[i] = (replay){group->at[i], own(value_retain(group->at[i]->value))};
    for (replay *r = u.replays; r < u.replays + u.count; r++) {
        r->journal = r->storage->journal;
        r->storage->journal = NULL;
    }
    frit_status status = arena_try(a, replay_all, &u);
    for (replay *r = u.replays; r < u.replays + u.count; r++) {
        storage *s = r->storage;
        bool unchanged = s->settled && s->value == r->last && !s->journal;
        if (unchanged && status != FRIT_OK) {
            s->journal = r->journal;
            continue;
        }
        if (unchanged)
            *undone += finish_replay(r);
        journal_free(&r->journal);
    }
    return status;
}
