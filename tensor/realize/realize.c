// Realizing: which storages take part, what needs no kernel, how a huge graph is cut into pieces,
// and what a failure undoes.
#include "tensor/realize/realize.h"

#include "base/integer.h"
#include "ir/graph/view.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/run.h"
#include "tensor/storage/borrow.h"
#include "tensor/storage/home.h"
#include "tensor/storage/trace.h"

#include <frit/realize.h>

enum { PIECE_VALUES = MAX_JOB_VALUES / 4 };

// The value that every element of `v` is a copy of, if there is one.
static const value *uniform_source(const value *v) {
    while (value_is_pending(v) &&
           (value_is_alias(v) ||
            (v->op == OP_VIEW && view_in_range(v->node.map, &v->in[0]->type, &v->type))))
        v = v->in[0];
    bool uniform =
        v->kind == VALUE_SCALAR || (!v->memory && (v->op == OP_CONST || v->op == OP_EMPTY));
    return uniform ? v : NULL;
}

static void fill(value *v, const value *source, device d) {
    memory *m = NULL;
    require_ok(memory_allocate(d, type_bytes(&v->type), &m));
    count_memory(type_bytes(&v->type));
    frit_status status = FRIT_OK;
    if (source && source->op != OP_EMPTY && type_count(&v->type)) {
        scalar element;
        scalar_store(v->type.dtype, &element, source->node.value);
        status = device_fill(d, m->buffer->data, &element, dtype_size(v->type.dtype),
                             type_count(&v->type));
    }
    if (status == FRIT_OK)
        value_store(v, m, 0);
    memory_release(m);
    require_ok(status);
}

// Stores `v` if that takes no kernel. Returns whether it is stored.
static bool store_directly(value *v, device d) {
    if (v->state == VALUE_COMPUTING)
        return false;
    value *under = value_underlying(v);
    if (under->state == VALUE_BORROWED)
        require_ok(value_secure(under));
    require_intact(under);
    if (v->memory)
        return true;
    const value *source = uniform_source(v);
    if (source || (!type_count(&v->type) && !v->traced))
        fill(v, source, d);
    else if (under->memory)
        value_store(v, under->memory, under->offset);
    return v->memory;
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

static bool is_storable(const value *v) {
    return value_is_worth_storing(v) || (value_computes(v) && type_count(&v->type) < HUGE_ELEMENTS);
}

// Stores, piece by piece, what later pieces of the walk need of earlier ones.
static void run_all_but_last_piece(const walk *w, device d) {
    arena *a = operation_arena();
    value **order = NEW_ARRAY(a, value *, w->count);
    int *last_use = NEW_ARRAY(a, int, w->count); // the piece
    each_value (v, w)
        order[v->position] = v;
    int piece_count = (w->count - 1) / PIECE_VALUES;
    value_vec *pieces = NEW_ARRAY(a, value_vec, piece_count + 1);
    for (int at = w->count - 1; at >= 0; at--) {
        value *v = order[at];
        int needed_in = (int)max64(last_use[at], at / PIECE_VALUES);
        if (needed_in > at / PIECE_VALUES && is_storable(v)) {
            needed_in = at / PIECE_VALUES;
            vec_push(a, &pieces[needed_in], v);
        }
        for (int i = 0; value_is_pending(v) && i < v->arity; i++)
            last_use[v->in[i]->position] = (int)max64(last_use[v->in[i]->position], needed_in);
    }
    for (int p = 0; p < piece_count; p++)
        vec_each (v, &pieces[p])
            value_retain(*v);
    frit_status status = FRIT_OK;
    for (int p = 0; p < piece_count; p++) {
        if (status == FRIT_OK)
            status = run_piece(&pieces[p], d);
        vec_each (v, &pieces[p])
            value_release(*v);
    }
    pass_on(status);
}

// Stores `roots`, which it reorders.
static void realize_roots(value **roots, int count, device d, const storage_vec *writes) {
    for (bool cut = false;; cut = true) {
        int pending = 0;
        for (int i = 0; i < count; i++) {
            value_judge(roots[i]);
            if (!store_directly(roots[i], d))
                roots[pending++] = roots[i];
        }
        count = pending;
        if (!count)
            return;
        walk w = walk_pending(roots, count);
        if (w.count > MAX_JOB_VALUES && !cut) {
            run_all_but_last_piece(&w, d);
            continue;
        }
        const job *j = job_new(&w, d, roots, count, writes->at, writes->count);
        if (j->output_count) {
            job_run(j);
            return;
        }
    }
}

void realize_value(value *v) { realize_roots(&v, 1, operation_device(), &(storage_vec){0}); }

static void realize_group(arena *a, void *context) {
    const storage_vec *group = context;
    value **roots = NEW_ARRAY(a, value *, group->count);
    for (int i = 0; i < group->count; i++)
        roots[i] = own(value_retain(group->at[i]->value));
    realize_roots(roots, group->count, group->at[0]->device, group);
}

// After a bad index or divisor, finds the writes that depend on a check, and with them those that
// they depend on, so that state which changes together goes back together.
static void list_writes_with_checks(const storage_vec *group) {
    walk w = walk_begin();
    vec_each (s, group)
        walk_add(&w, (*s)->value, value_is_pending);
    each_value (v, &w) {
        bool checked = value_is_pending(v) && (v->op == OP_CHECK || v->op == OP_CALL);
        for (int i = 0; value_is_pending(v) && i < v->arity; i++)
            checked |= v->in[i]->position;
        v->position = checked;
    }
    vec_each (s, group)
        (*s)->listed = (*s)->settled && (*s)->value->position;
    w = walk_begin();
    vec_each (s, group)
        if ((*s)->listed)
            walk_add(&w, (*s)->value, value_is_pending);
    vec_each (s, group)
        (*s)->listed |= (*s)->value->visit == w.id && value_is_pending((*s)->value);
}

static void undo_writes(const storage_vec *group, frit_status status) {
    bool bad_data = status == FRIT_ERROR_INDEX || status == FRIT_ERROR_ZERO_DIVISION;
    if (bad_data)
        list_writes_with_checks(group);
    int undone = 0;
    vec_each (place, group) {
        storage *s = *place;
        bool cannot_wait = storage_is_shared(s) || frit_is_eager();
        bool concerned = bad_data ? s->listed : status != FRIT_ERROR_INTERRUPTED;
        s->listed = false;
        if (s->settled && (cannot_wait || (concerned && !s->value->memory))) {
            storage_roll_back(s);
            undone++;
        }
    }
    if (undone)
        fail(status, "%s; in-place writes were undone, and %d %s back at the last realized value",
             error_message(), undone, undone == 1 ? "tensor is" : "tensors are");
}

static void bring_home(arena *a, void *s) {
    (void)a;
    storage_go_home(s, false);
}

// A write to a shared storage is not done until it shows at the storage's address.
static void commit_shared(storage *s) {
    operation *o = lock_holder->operation;
    // If that fails the storage is what its home holds. The old value would count as a reader.
    value *at_home = value_new(&(node){.type = s->value->type}, VALUE_DATA, NULL);
    if (!at_home) {
        storage_roll_back(s);
        require_ok(fail_memory());
    }
    storage_commit(s);
    if (!o->outer)
        end_borrowing(o);
    frit_status status = arena_try(&o->arena, bring_home, s);
    if (status != FRIT_OK) {
        value_place(at_home, s->home, 0);
        storage_set(s, at_home);
    }
    value_release(at_home);
    require_ok(status);
}

static void settle_group(storage_vec *group) {
    arena *a = operation_arena();
    frit_status status = arena_try(a, realize_group, group);
    if (status != FRIT_OK) {
        undo_writes(group, status);
        require_ok(status);
    }
    vec_each (s, group) {
        if (storage_is_shared(*s) && (*s)->settled)
            commit_shared(*s);
        else if ((*s)->value->memory)
            storage_commit(*s);
    }
}

static void list_storage(storage_vec *list, storage *s) {
    if (!s->listed) {
        s->listed = true;
        list->at[list->count++] = s;
    }
}

// Those of `storages` that have something pending, and the thread's writes, each once.
static storage_vec with_pending_writes(storage *const *storages, int count) {
    thread *t = lock_holder;
    int writes = 0;
    for (const ring *r = t->writes.next; r != &t->writes && !t->modes.trace; r = r->next)
        writes++;
    arena *a = operation_arena();
    storage_vec all = {NEW_ARRAY(a, storage *, count + writes), 0, 0};
    for (int i = 0; i < count; i++)
        if (storages[i]->settled || !storages[i]->value->memory ||
            storages[i]->value->state == VALUE_BORROWED)
            list_storage(&all, storages[i]);
    for (ring *r = t->writes.next; writes-- > 0; r = r->next)
        list_storage(&all, (storage *)r);
    vec_each (s, &all)
        (*s)->listed = false;
    vec_each (s, &all)
        storage_own(storage_retain(*s));
    return all;
}

void realize_storages(storage *const *storages, int count) {
    storage_vec all = with_pending_writes(storages, count);
    for (int done = 0; done < all.count;) {
        storage_vec group = {all.at + done, 0, 0};
        for (int i = done; i < all.count; i++) {
            storage *s = all.at[i];
            if (device_equal(s->device, group.at[0]->device)) {
                all.at[i] = group.at[group.count];
                group.at[group.count++] = s;
            }
        }
        settle_group(&group);
        done += group.count;
    }
}

void require_known(bool traced) {
    REQUIRE(!traced || !lock_holder->modes.trace,
            "cannot read a value while tracing: it is known only when the function is called");
}

storage *known_storage(const tensor *t) {
    storage *s = t->storage;
    if (!s->value->weak || s->shadows)
        require_known(s->dynamic_view || trace_storage(s)->value->traced);
    storage_refresh(s);
    return s;
}

void realize_tensors(const tensor *const *tensors, int count) {
    storage **storages = NEW_ARRAY(operation_arena(), storage *, (int64_t)count * SPARSE_PARTS);
    int found = 0;
    for (int i = 0; i < count; i++) {
        const sparse *parts = tensors[i]->sparse;
        for (int p = 0; p < (parts ? parts->part_count : 1); p++)
            storages[found++] = known_storage(parts ? &parts->parts[p] : tensors[i]);
    }
    realize_storages(storages, found);
}

const job *job_for(const tensor *t) {
    arena *a = operation_arena();
    device d = tensor_device(t);
    storage_vec group = {0};
    for (int p = 0; p < (t->sparse ? t->sparse->part_count : 1); p++)
        vec_push(a, &group, known_storage(t->sparse ? &t->sparse->parts[p] : t));
    group = with_pending_writes(group.at, group.count);
    value_vec roots = {0};
    int count = 0;
    vec_each (s, &group) {
        if (device_equal((*s)->device, d) && !uniform_source((*s)->value)) {
            vec_push(a, &roots, own(value_retain((*s)->value)));
            group.at[count++] = *s;
        }
    }
    walk w = walk_pending(roots.at, count);
    return job_new(&w, d, roots.at, count, group.at, count);
}

frit_status frit_realize_all(const frit_tensor *handles, int count) {
    STATUS_OPERATION();
    report_unreported();
    REQUIRE(count >= 0 && (handles || !count), "expected a list of tensors");
    const tensor **tensors = NEW_ARRAY(operation_arena(), const tensor *, count);
    int found = 0;
    for (int i = 0; i < count; i++)
        if (is_given(handles[i]))
            tensors[found++] = tensor_of(handles[i]);
    realize_tensors(tensors, found);
    return FRIT_OK;
}

frit_status frit_realize(frit_tensor handle) {
    STATUS_OPERATION();
    report_unreported();
    const tensor *t = tensor_of(handle);
    realize_tensors(&t, 1);
    return FRIT_OK;
}
