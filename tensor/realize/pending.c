// Keeping pending work bounded. It can grow in two ways: behind one result, as a running total
// does, or as many results, such as a list of metrics that each keep an old copy of the weights.
// Both are counted only when they have had time to grow, so recording stays linear.
#include "tensor/realize/pending.h"

#include "base/integer.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/realize.h"
#include "tensor/realize/siblings.h"
#include "tensor/record/open_body.h"

#include <stddef.h>

enum { MAX_PENDING_VALUES = 8192, MAX_PENDING_BYTES = 1 << 28, TICKS_BETWEEN_COUNTS = 4096 };

// A round ends when the thread has taken this much memory. Work in progress is left alone, because
// it spans few rounds however large it is: one run is at most one round.
enum { ROUND_BYTES = 1 << 26, ROUNDS_UNTIL_NEGLECTED = MAX_PENDING_BYTES / ROUND_BYTES };

// The bytes of a stored value that no tensor holds any more.
static int64_t abandoned_bytes(const value *v) {
    return v->memory && !v->holders ? type_bytes(&v->type) : 0;
}

static bool is_small_beside(const value *v, int64_t bytes) {
    return type_bytes(&v->type) < bytes / 4;
}

// A value that is large for what it is computed from is a bad place to stop, and waits.
bool too_much_pending(const storage *s) {
    value *v = s->value;
    const thread *t = lock_holder;
    int64_t ticks = t->clock - v->measured;
    if (ticks < TICKS_BETWEEN_COUNTS ||
        (!value_is_worth_storing(value_underlying(v)) && ticks < 16 * TICKS_BETWEEN_COUNTS))
        return false;
    walk w = walk_begin();
    walk_add(&w, v, value_is_pending);
    int entries = 0;
    for (const journal_entry *e = s->journal; e && e->before; e = e->earlier, entries++)
        walk_add(&w, e->before, value_is_pending);
    int64_t bytes = 0;
    each_value (u, &w) {
        u->measured = t->clock;
        bytes += abandoned_bytes(u);
    }
    return max64(w.count, entries) > MAX_PENDING_VALUES ||
           (bytes > MAX_PENDING_BYTES && is_small_beside(v, bytes));
}

void watch_result(storage *s) {
    s->round = lock_holder->round;
    ring_append(&lock_holder->unread, &s->unread);
    note_sibling(s);
}

// Those that realizing would part from their operands. It stops watching what is stored.
static storage_vec neglected_results(thread *t) {
    storage_vec found = {0};
    for (ring *r = t->unread.next, *next = NULL; r != &t->unread; r = next) {
        storage *s = (storage *)((char *)r - offsetof(storage, unread));
        next = r->next;
        if (t->round - s->round < ROUNDS_UNTIL_NEGLECTED)
            break;
        value_judge(s->value);
        if (s->value->memory || s->settled)
            ring_remove(r);
        else if (!s->value->traced && (s->orphaned || !value_keeps_graph(s->value)))
            vec_push(operation_arena(), &found, s);
    }
    return found;
}

// Leaves in `list` those that are small beside the memory they keep alive, if that is much in all.
static void choose_worthwhile(storage_vec *list) {
    walk w = walk_begin();
    vec_each (s, list)
        walk_add(&w, (*s)->value, value_is_pending);
    int64_t *kept = NEW_ARRAY(operation_arena(), int64_t, w.count); // at most
    int64_t total = 0;
    each_value (v, &w) {
        kept[v->position] = abandoned_bytes(v);
        total += abandoned_bytes(v);
        for (int i = 0; value_is_pending(v) && i < v->arity; i++)
            kept[v->position] = min64(kept[v->position] + kept[v->in[i]->position], total);
    }
    int count = 0;
    vec_each (s, list)
        if (total > ROUND_BYTES && is_small_beside((*s)->value, kept[(*s)->value->position]))
            list->at[count++] = storage_own(storage_retain(*s));
    list->count = count;
}

static frit_status realize_alone(storage *s) {
    STATUS_OPERATION();
    claim_device(s->device);
    ring_remove(&s->unread);
    realize_value(own(value_retain(s->value)));
    storage_forget_history(s);
    return FRIT_OK;
}

// One by one, so that results of the same form find the same plan. One that fails stays pending,
// and fails again for whoever reads it.
void realize_neglected(void) {
    thread *t = lock_holder;
    if (t->round_bytes < ROUND_BYTES || t->operation->outer || is_describing())
        return;
    t->round_bytes = 0;
    t->round++;
    storage_vec list = neglected_results(t);
    choose_worthwhile(&list);
    vec_each (s, &list)
        if (realize_alone(*s) == FRIT_ERROR_INTERRUPTED)
            pass_on(FRIT_ERROR_INTERRUPTED);
}
