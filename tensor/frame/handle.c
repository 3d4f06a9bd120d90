// Handles, scopes and error tensors. Slots live in chunks that never move, and each scope keeps
// its own in a ring, so that making, moving and releasing a handle all take constant time.
#include "tensor/frame/handle.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 128, MAX_SLOTS = 1 << 30 };

static slot **chunks;
static uint32_t slot_count;
static slot *free_slots; // linked by `owner`

// Number 0 is no slot: there the count is the status of a failure that could not be given one.
static uint64_t id_of(const slot *s) { return (uint64_t)s->generation << 32 | (s->index + 1); }

static slot *slot_find(uint64_t id) {
    uint32_t index = (uint32_t)id - 1;
    if (index >= slot_count)
        return NULL;
    slot *s = &chunks[index / CHUNK][index % CHUNK];
    return s->generation == id >> 32 && s->kind != SLOT_FREE ? s : NULL;
}

static slot *handle_find(frit_tensor t) {
    slot *s = slot_find(t.id);
    return s && s->kind != SLOT_SCOPE ? s : NULL;
}

static bool add_chunk(void) {
    size_t count = slot_count / CHUNK;
    if (slot_count == MAX_SLOTS)
        return false;
    if ((count & (count - 1)) == 0) {
        slot **grown = realloc(chunks, (count ? 2 * count : 1) * sizeof *grown);
        if (!grown)
            return false;
        chunks = grown;
    }
    slot *chunk = chunks[count] = calloc(CHUNK, sizeof *chunk);
    if (!chunk)
        return false;
    for (int i = CHUNK - 1; i >= 0; i--) {
        chunk[i].index = slot_count + (uint32_t)i;
        chunk[i].generation = 1;
        chunk[i].owner = free_slots;
        free_slots = &chunk[i];
    }
    slot_count += CHUNK;
    return true;
}

// A slot that nothing owns yet, or NULL.
static slot *slot_new(void) {
    if (!free_slots && !add_chunk())
        return NULL;
    slot *s = free_slots;
    free_slots = s->owner;
    s->owner = NULL;
    ring_init(&s->siblings);
    return s;
}

static void slot_move(slot *s, slot *scope) {
    ring_remove(&s->siblings);
    s->owner = scope;
    if (scope)
        ring_append(&scope->scope.handles, &s->siblings);
}

static void slot_release(slot *s) {
    if (s->kind == SLOT_TENSOR)
        tensor_release(&s->tensor);
    else if (s->kind == SLOT_ERROR)
        free(s->error.message);
    ring_remove(&s->siblings);
    s->kind = SLOT_FREE;
    if (++s->generation == 0) // It is retired rather than let an old handle match again.
        return;
    s->owner = free_slots;
    free_slots = s;
}

void slots_release(ring *list) {
    while (!ring_is_empty(list))
        slot_release((slot *)list->previous);
}

static bool has_owner(const thread *t) { return t->scope || t->operation->outer; }

void require_scope(void) {
    if (lock_holder->failed_scopes)
        refuse(FRIT_ERROR_MEMORY, "the scope could not be opened: out of memory");
    if (!has_owner(lock_holder))
        refuse(FRIT_ERROR_HANDLE, "no scope is open on this thread: call frit_scope_begin first");
}

// Gives a new handle to the outermost operation if this is an inner one, or else to the scope.
static frit_tensor hand_out(slot *s) {
    thread *t = lock_holder;
    if (t->operation->outer)
        ring_append(&t->operation->outermost->handles, &s->siblings);
    else
        slot_move(s, t->scope);
    return (frit_tensor){id_of(s)};
}

static slot *slot_for_tensor(const tensor *t) {
    slot *s = slot_new();
    if (s) {
        s->kind = SLOT_TENSOR;
        s->tensor = *t;
        tensor_retain(t);
    }
    return s;
}

static slot *slot_for_error(frit_status status, const char *message) {
    char *copy = malloc(strlen(message) + 1);
    slot *s = copy ? slot_new() : NULL;
    if (!s) {
        free(copy);
        return NULL;
    }
    s->kind = SLOT_ERROR;
    s->error.status = status;
    s->error.message = memcpy(copy, message, strlen(message) + 1);
    return s;
}

static frit_tensor slotless_error(frit_status status) {
    return (frit_tensor){(uint64_t)status << 32};
}

frit_tensor publish(const tensor *t) {
    require_scope();
    slot *s = slot_for_tensor(t);
    if (!s)
        require_ok(fail_memory());
    return hand_out(s);
}

frit_tensor publish_storage(storage *whole) {
    slot *s = slot_new();
    if (!s)
        require_ok(fail_memory());
    s->kind = SLOT_TENSOR;
    tensor *t = &s->tensor;
    layout_set_contiguous(&t->layout, &whole->value->type);
    t->storage = whole;
    t->family = whole->author;
    t->variable = NULL;
    t->sparse = NULL;
    tensor_retain(t);
    return hand_out(s);
}

frit_tensor error_handle(frit_status status, const char *message) {
    if (!has_owner(lock_holder))
        return slotless_error(status);
    slot *s = slot_for_error(status, message);
    return s ? hand_out(s) : slotless_error(FRIT_ERROR_MEMORY);
}

tensor *tensor_find(frit_tensor t) {
    slot *s = slot_find(t.id);
    return s && s->kind == SLOT_TENSOR ? &s->tensor : NULL;
}

// Fails with what is wrong with a handle that names no tensor.
static _Noreturn void refuse_handle(frit_tensor t) {
    const slot *s = handle_find(t);
    uint64_t status = t.id >> 32;
    if (s)
        pass_on(fail(s->error.status, "%s", s->error.message));
    if (!is_given(t))
        refuse(FRIT_ERROR_HANDLE, "the tensor is undefined");
    if ((uint32_t)t.id == 0 && status == FRIT_ERROR_MEMORY)
        refuse(FRIT_ERROR_MEMORY, "an earlier operation ran out of memory");
    if ((uint32_t)t.id == 0 && status <= FRIT_ERROR_INTERNAL)
        refuse((frit_status)status, "an earlier operation failed, and no scope was open on its "
                                    "thread: call frit_scope_begin first");
    refuse(FRIT_ERROR_HANDLE, "the handle is stale: it was released, or its scope has ended");
}

tensor *tensor_of(frit_tensor t) {
    tensor *found = tensor_find(t);
    if (!found)
        refuse_handle(t);
    return found;
}

tensor *dense_of(frit_tensor t) {
    tensor *found = tensor_of(t);
    REQUIRE(!found->sparse, "expected a strided tensor, but %s is sparse",
            type_name(&found->layout.type).text);
    return found;
}

value *take(frit_tensor t) { return tensor_read(dense_of(t)); }

static frit_status seen_failure(void) {
    thread *t = lock_holder;
    frit_status status = failure_status();
    if (status == t->unreported && strcmp(error_message(), t->unreported_message) == 0)
        t->unreported = FRIT_OK;
    return status;
}

frit_status frit_check(frit_tensor t) {
    OPERATION_OR(seen_failure());
    if (is_given(t))
        tensor_of(t);
    return FRIT_OK;
}

frit_scope frit_scope_begin(void) {
    OPERATION_OR((frit_scope){0});
    thread *t = lock_holder;
    slot *s = t->failed_scopes ? NULL : slot_new();
    if (!s)
        return (frit_scope){(uint64_t)++t->failed_scopes << 32};
    s->kind = SLOT_SCOPE;
    s->owner = t->scope;
    ring_init(&s->scope.handles);
    s->scope.saved = t->modes;
    s->scope.thread = t;
    t->scope = s;
    return (frit_scope){id_of(s)};
}

void scopes_end_to(const slot *scope) {
    thread *t = lock_holder;
    while (t->scope != scope) {
        slot *s = t->scope;
        slots_release(&s->scope.handles);
        if (t->modes.trace != s->scope.saved.trace)
            trace_end(t->modes.trace);
        t->modes = s->scope.saved;
        t->scope = s->owner;
        slot_release(s);
    }
}

frit_status frit_scope_end(frit_scope scope) {
    STATUS_OPERATION();
    const slot *s = slot_find(scope.id);
    thread *t = lock_holder;
    if (scope.id && !(uint32_t)scope.id && scope.id >> 32 <= (uint64_t)t->failed_scopes) {
        t->failed_scopes = (int)(scope.id >> 32) - 1;
        t->unreported = FRIT_OK;
        require_ok(fail_memory());
    }
    if (!s || s->kind != SLOT_SCOPE || s->scope.thread != t)
        refuse(FRIT_ERROR_HANDLE, "the scope is not open on this thread");
    t->failed_scopes = 0;
    scopes_end_to(s->owner);
    report_unreported();
    return FRIT_OK;
}

frit_tensor frit_keep(frit_tensor t) {
    IN_PLACE_OPERATION();
    slot *s = handle_find(t);
    if (!s && (uint32_t)t.id)
        refuse_handle(t);
    if (s && s->owner) {
        if (!s->owner->owner)
            refuse(FRIT_ERROR_HANDLE, "the tensor's scope is the outermost: use frit_retain");
        slot_move(s, s->owner->owner);
    }
    return t;
}

// A handle that no scope owns, to the failure that has just jumped.
static frit_tensor retained_failure(void) {
    frit_status status = failure_status();
    const slot *s = slot_for_error(status, error_message());
    return s ? (frit_tensor){id_of(s)} : slotless_error(FRIT_ERROR_MEMORY);
}

frit_tensor frit_retain(frit_tensor t) {
    OPERATION_OR(retained_failure());
    if (!is_given(t))
        return t;
    const slot *s = slot_for_tensor(tensor_of(t));
    if (!s)
        require_ok(fail_memory());
    return (frit_tensor){id_of(s)};
}

void frit_release(frit_tensor t) {
    OPERATION_OR((void)0);
    slot *s = handle_find(t);
    if (s)
        slot_release(s);
}

void frit_reset(frit_tensor *t) {
    if (t) {
        frit_release(*t);
        *t = FRIT_UNDEFINED;
    }
}

void frit_assign(frit_tensor *t, frit_tensor source) {
    OPERATION_OR((void)failure_in_place());
    REQUIRE(t, "the pointer to the handle is NULL");
    slot *old = handle_find(*t);
    if (!old && (uint32_t)t->id)
        refuse_handle(*t);
    *t = frit_retain(source);
    slot *s = handle_find(*t);
    if (s && old)
        slot_move(s, old->owner);
    if (old)
        slot_release(old);
}
