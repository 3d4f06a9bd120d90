// The life of storages and tensors: both are counted.
#include "tensor/storage/storage.h"

#include "tensor/context/free_list.h"
#include "tensor/record/complex.h"
#include "tensor/record/open_body.h"

#include <stdlib.h>

static value *hold(value *v) {
    v->holders++;
    return value_retain(v);
}

static void let_go(value *v) {
    if (v)
        v->holders--;
    value_release(v);
}

storage *storage_new(value *v) {
    device d = operation_device();
    storage *s = free_list_take(sizeof *s);
    if (!s)
        require_ok(fail_memory());
    s->references = 1;
    s->serial = serial_new();
    s->device = d;
    s->value = hold(pairs_of(v));
    s->author = &s->founders;
    s->founders.references = 2; // one of which lasts, since it has no block of its own to free
    s->trace = lock_holder->modes.trace_id;
    ring_init(&s->writes);
    ring_init(&s->unread);
    return s;
}

frit_status storage_evict_readers(storage *s) {
    while (s->home->readers)
        wait_for_a_run();
    memory *theirs = s->home;
    if (theirs->references == 1)
        return FRIT_OK;
    memory *ours = NULL;
    buffer *b = theirs->buffer;
    TRY(memory_copy(s->device, s->device, b->data, b->bytes, &ours));
    theirs->buffer = ours->buffer;
    ours->buffer = b;
    ours->read_only = theirs->read_only;
    ours->addressed = true;
    theirs->read_only = theirs->addressed = false;
    memory_release(theirs);
    s->home = ours;
    return FRIT_OK;
}

// Memory with no deleter is the user's to free once its tensors are gone. With one it can stay, for
// reading only.
static void give_home_back(storage *s) {
    const buffer *b = s->home->buffer;
    if (b->wrapped && !b->deleter && storage_evict_readers(s) != FRIT_OK) {
        buffer_release(s->home->buffer);
        s->home->buffer = NULL;
    } else if (b->wrapped) {
        s->home->read_only = true;
    }
    s->home->addressed = false;
    memory_release(s->home);
}

void storage_release(storage *s) {
    if (--s->references > 0)
        return;
    ring_remove(&s->writes);
    ring_remove(&s->unread);
    let_go(s->value);
    let_go(s->settled);
    if (s->journal)
        journal_free(&s->journal);
    if (s->author != &s->founders)
        family_release(s->author);
    family_release(s->settled_author);
    value_release(s->initial);
    variable_drop(s->input);
    for (int i = 0; i < s->use.read_as_count; i++)
        variable_drop(s->use.read_as[i]);
    free(s->use.read_as);
    if (s->home)
        give_home_back(s);
    for (int i = 0; s->packed && i < BLOCK_PARTS; i++)
        value_release(s->packed->parts[i]);
    free(s->packed);
    if (s->dynamic_view) {
        tensor_release(&s->dynamic_view->parent);
        value_release(s->dynamic_view->index);
        free(s->dynamic_view);
    }
    free_list_give(s, sizeof *s);
}

static void release_storage(void *s) { storage_release(s); }

storage *storage_own(storage *s) {
    operation *o = lock_holder->operation;
    if (o->storage)
        arena_defer(&o->arena, release_storage, s);
    else
        o->storage = s;
    return s;
}

void storage_set(storage *s, value *v) {
    value *old = s->value;
    s->value = hold(v);
    let_go(old);
}

void storage_write(storage *s, value *v) {
    if (!s->settled && !is_describing()) {
        s->settled = hold(s->value);
        ring_append(&lock_holder->writes, &s->writes);
    }
    storage_set(s, v);
}

void storage_set_author(storage *s, family *author) {
    family *old = s->author;
    if (author == old)
        return;
    s->author = family_retain(author);
    s->orphaned = !author->tensors;
    if (s->settled && !s->settled_author)
        s->settled_author = old;
    else
        family_release(old);
}

void storage_forget_history(storage *s) {
    const value *v = s->value;
    if (!s->orphaned || !value_is_tracked(v) || v->traced || !v->memory ||
        v->state == VALUE_BORROWED)
        return;
    value *bare = value_stored(&v->type, v->memory, v->offset);
    if (bare)
        storage_set(s, bare);
    value_release(bare);
}

void storage_commit(storage *s) {
    let_go(s->settled);
    s->settled = NULL;
    family_release(s->settled_author);
    s->settled_author = NULL;
    journal_free(&s->journal);
    ring_remove(&s->writes);
    storage_forget_history(s);
}

void storage_roll_back(storage *s) {
    storage_set(s, s->settled);
    if (s->settled_author)
        storage_set_author(s, s->settled_author);
    storage_commit(s);
}

bool storage_owns_memory(const storage *s, const value *v, int known) {
    const memory *m = v->memory;
    return m && m->buffer && !m->read_only && v->kind != VALUE_SCALAR && !v->offset &&
           m->references == 1 + known + (m == s->home);
}

void tensor_retain(const tensor *t) {
    if (t->sparse) {
        t->sparse->references++;
        return;
    }
    storage *s = storage_retain(t->storage);
    family_retain(t->family)->tensors++;
    if (t->family == s->author)
        s->orphaned = false;
    variable_hold(t->variable);
}

void tensor_release(const tensor *t) {
    if (t->sparse) {
        if (--t->sparse->references > 0)
            return;
        for (int i = 0; i < t->sparse->part_count; i++)
            tensor_release(&t->sparse->parts[i]);
        free(t->sparse);
        return;
    }
    storage *s = t->storage;
    if (--t->family->tensors == 0) {
        s->orphaned |= t->family == s->author;
        if (t->family->histories)
            family_forget_histories(t->family);
    }
    family_release(t->family);
    if (s->references > 1)
        storage_forget_history(s);
    variable_drop(t->variable);
    storage_release(s);
}

device tensor_device(const tensor *t) {
    return (t->sparse ? t->sparse->parts : t)->storage->device;
}

tensor tensor_over(storage *s, const type *t) {
    return (tensor){layout_contiguous(t), s, s->author, NULL, NULL};
}

static void release_tensor(void *t) { tensor_release(t); }

static tensor *tensor_own(tensor *t) {
    tensor_retain(t);
    arena_defer(operation_arena(), release_tensor, t);
    return t;
}

tensor *tensor_copy(const tensor *t) {
    return tensor_own(arena_copy(operation_arena(), t, 1, sizeof *t));
}

tensor *tensor_new(value *v) {
    tensor *t = NEW(operation_arena(), tensor);
    *t = tensor_over(storage_own(storage_new(v)), &v->type);
    return tensor_own(t);
}

tensor *tensor_new_sparse(const type *t, const sparse *model) {
    tensor *made = NEW(operation_arena(), tensor);
    made->layout.type = *t;
    made->sparse = malloc(sizeof *made->sparse);
    if (!made->sparse)
        require_ok(fail_memory());
    *made->sparse = *model;
    made->sparse->references = 0;
    for (int i = 0; i < model->part_count; i++)
        tensor_retain(&model->parts[i]);
    return tensor_own(made);
}
