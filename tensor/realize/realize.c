// Realizing storages: which take part, and how their writes end.
#include "tensor/realize/realize.h"

#include "runtime/cuda/cuda.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/siblings.h"
#include "tensor/realize/undo.h"
#include "tensor/record/open_body.h"
#include "tensor/storage/borrow.h"
#include "tensor/storage/home.h"
#include "tensor/storage/tensor.h"
#include "tensor/storage/trace.h"

#include <frit/realize.h>
#include <stdio.h>

static bool is_shared_write(const storage *s) { return s->settled && storage_is_shared(s); }

// A write to a shared storage is not done until it shows at the storage's address. If that fails
// the storage is what its home holds. Either way `at_home`, which has no memory yet, is its value.
static frit_status commit_shared(storage *s, value *at_home) {
    operation *o = lock_holder->operation;
    storage_commit(s);
    storage_await_use(s);
    if (!o->outer)
        end_borrowing(o);
    return storage_copy_home(s, at_home);
}

// After a deferred check has failed, a GPU's kernels skip their updates in place. A write that went
// to other memory may be meaningless instead, so it is not committed before the verdict is known.
static void require_verdict(const storage_vec *group) {
    device d = group->at[0]->device;
    for (int i = 0; d.kind == DEVICE_CUDA && i < group->count; i++) {
        const storage *s = group->at[i];
        if (s->settled && s->settled->memory != s->value->memory)
            require_ok(cuda_report_checks(d.index));
    }
}

// Once the run may have overwritten something there is no way back, so what committing needs is
// made before it.
static void run_and_commit(arena *a, void *context) {
    const storage_vec *group = context;
    value **roots = NEW_ARRAY(a, value *, 2 * (int64_t)group->count);
    value **at_home = roots + group->count;
    for (int i = 0; i < group->count; i++) {
        const storage *s = group->at[i];
        roots[i] = own(value_retain(s->value));
        if (is_shared_write(s))
            at_home[i] = own(value_new(&(node){.type = s->value->type}, VALUE_DATA, NULL));
    }
    realize_roots(roots, group->count, group->at[0]->device, group);
    require_verdict(group);
    frit_status status = FRIT_OK;
    for (int i = 0; i < group->count; i++) {
        storage *s = group->at[i];
        if (!s->value->memory)
            continue;
        if (at_home[i] && is_shared_write(s) && status == FRIT_OK)
            status = commit_shared(s, at_home[i]);
        else if (!is_shared_write(s))
            storage_commit(s);
    }
    require_ok(status);
}

// Whether a write to `s` must be over, one way or the other, when its operation returns.
static bool cannot_wait(const storage *s) { return storage_is_shared(s) || frit_is_eager(); }

// Moves to the front of `group` the writes that may not stay pending after this failure. Unless it
// is an interrupt, they could fail every later realize too.
static storage_vec writes_to_end(const storage_vec *group, frit_status status) {
    storage_vec writes = {group->at, 0, 0};
    vec_each (place, group) {
        storage *s = *place;
        if (s->settled && (status != FRIT_ERROR_INTERRUPTED || cannot_wait(s))) {
            *place = writes.at[writes.count];
            writes.at[writes.count++] = s;
        }
    }
    return writes;
}

// Saves what writes it can after a failure, and says what became of the others.
static _Noreturn void recover(const storage_vec *group, frit_status status) {
    char cause[ERROR_CAPACITY];
    (void)snprintf(cause, sizeof cause, "%s", error_message());
    int undone = 0;
    // A deferred failure may come from any earlier run, so nothing tells which writes are sound.
    bool deferred = is_bad_data(status) && group->at[0]->device.kind == DEVICE_CUDA &&
                    frit_cuda_get_deferred_checks();
    frit_status undoing =
        is_bad_data(status) && !deferred ? undo_failing_writes(group, &undone) : FRIT_OK;
    if (undoing != FRIT_OK) {
        status = undoing;
        (void)snprintf(cause, sizeof cause, "%s", error_message());
    }
    storage_vec writes = writes_to_end(group, status);
    bool may_succeed =
        is_bad_data(status) || (status != FRIT_ERROR_INTERRUPTED && writes.count < group->count);
    if (writes.count && may_succeed && !deferred) {
        frit_status again = arena_try(operation_arena(), run_and_commit, &writes);
        writes = again == FRIT_OK ? (storage_vec){0} : writes_to_end(&writes, again);
    }
    int lost = writes.count;
    vec_each (s, &writes)
        storage_roll_back(*s);
    if (lost)
        refuse(status, "%s; in-place writes were undone, and %d %s back at the last realized value",
               cause, lost, lost == 1 ? "tensor is" : "tensors are");
    if (undone)
        refuse(status, "%s; %d in-place %s undone, and all others were kept", cause, undone,
               undone == 1 ? "write that depends on it was" : "writes that depend on it were");
    refuse(status, "%s", cause);
}

static void settle_group(storage_vec *group) {
    frit_status status = arena_try(operation_arena(), run_and_commit, group);
    if (status != FRIT_OK)
        recover(group, status);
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
    add_siblings(&all);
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
    require_same_in_every_step(s->value);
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
        if (is_given(handles[i]) && !tensor_is_packed(tensor_of(handles[i])))
            tensors[found++] = tensor_of(handles[i]);
    realize_tensors(tensors, found);
    return FRIT_OK;
}

frit_status frit_realize(frit_tensor handle) {
    STATUS_OPERATION();
    report_unreported();
    const tensor *t = tensor_of(handle);
    realize_tensors(&t, !tensor_is_packed(t));
    return FRIT_OK;
}
