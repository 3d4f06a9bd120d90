// Recording a write can run out of memory, and the storage may have earlier writes pending that
// must stay. So each storage is put back to where it stood, not to its last realized value.
#include "tensor/realize/write_set.h"

#include "tensor/realize/realize.h"

typedef struct bookmark {
    value *value;
    bool had_writes;
    uint64_t serial; // later entries of the journal have greater ones
} bookmark;

void write_set_add(write_set *w, frit_tensor target, value *v) {
    const tensor *t = dense_of(target);
    require_writable(t);
    w->targets[w->count] = t;
    w->values[w->count++] = v;
}

static void record_writes(arena *a, void *context) {
    (void)a;
    const write_set *w = context;
    for (int i = 0; i < w->count; i++)
        tensor_write(w->targets[i], w->values[i]);
}

static void go_back(storage *s, const bookmark *to) {
    if (!to->had_writes && s->settled)
        storage_roll_back(s);
    storage_set(s, to->value);
    while (s->journal && s->journal->serial > to->serial) {
        journal_entry *latest = s->journal;
        s->journal = latest->earlier;
        latest->earlier = NULL;
        journal_free(&latest);
    }
}

void write_set_finish(const write_set *w) {
    storage *written[MOST_WRITES];
    bookmark before[MOST_WRITES];
    bool shared = false;
    for (int i = 0; i < w->count; i++) {
        storage *s = written[i] = storage_own(storage_retain(storage_root(w->targets[i]->storage)));
        before[i] = (bookmark){own(value_retain(s->value)), s->settled, serial_new()};
        shared |= storage_is_shared(s) && !lock_holder->modes.trace;
    }
    frit_status status = arena_try(operation_arena(), record_writes, (void *)w);
    for (int i = 0; status != FRIT_OK && i < w->count; i++)
        go_back(written[i], &before[i]);
    require_ok(status);
    if (shared) {
        operation_release(lock_holder->operation);
        realize_storages(written, w->count);
    }
    finish_results(written, w->count);
}
