// Values do not know their users, so siblings are looked for among the thread's unread results. A
// thread with no loop's result among those pays nothing.
#include "tensor/realize/siblings.h"

#include "ir/graph/recurrence.h"
#include "tensor/frame/operation.h"

#include <stddef.h>

// The call that `s` awaits a result of, if that is a recurrence.
static const value *awaited_loop(const storage *s) {
    const value *v = value_underlying(s->value);
    bool awaits = value_is_pending(v) && v->op == OP_RESULT && !v->traced && !s->settled;
    return awaits && recurrence_of(&v->in[0]->node) ? v->in[0] : NULL;
}

void note_sibling(const storage *s) {
    lock_holder->awaits_loops |= s->value->op == OP_RESULT && awaited_loop(s);
}

void add_siblings(storage_vec *group) {
    thread *t = lock_holder;
    if (!t->awaits_loops)
        return;
    t->awaits_loops = false;
    walk w = walk_begin();
    vec_each (s, group)
        walk_add(&w, (*s)->value, value_is_pending);
    storage_vec all = {0};
    vec_each (s, group)
        vec_push(operation_arena(), &all, *s);
    for (ring *r = t->unread.next; r != &t->unread; r = r->next) {
        storage *s = (storage *)((char *)r - offsetof(storage, unread));
        const value *call = awaited_loop(s);
        t->awaits_loops |= call != NULL;
        if (call && call->visit == w.id && value_underlying(s->value)->visit != w.id)
            vec_push(operation_arena(), &all, storage_own(storage_retain(s)));
    }
    *group = all;
}
