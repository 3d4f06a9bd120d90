// The public calls that decide how long a handle lives.
#include "tensor/frame/operation.h"
#include "tensor/frame/table.h"

#include <string.h>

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

frit_tensor frit_error(frit_status status, const char *message) {
    OPERATION();
    REQUIRE(status > FRIT_OK && status <= FRIT_ERROR_LINALG && message,
            "it needs the status of a failure, and a message");
    fail(status, "%s", message);
    return error_handle(status, error_message());
}

frit_scope frit_scope_begin(void) {
    OPERATION_OR((frit_scope){0});
    thread *t = lock_holder;
    cell *s = t->failed_scopes ? NULL : cell_new();
    if (!s)
        return scope_failed();
    s->kind = CELL_SCOPE;
    s->owner = t->scope;
    ring_init(&s->scope.handles);
    s->scope.saved = t->modes;
    s->scope.thread = t;
    t->scope = s;
    return (frit_scope){cell_id(s)};
}

frit_status frit_scope_end(frit_scope scope) {
    STATUS_OPERATION();
    const cell *s = cell_find(scope.id);
    thread *t = lock_holder;
    if (scope_end_failed(scope))
        require_ok(fail_memory());
    if (!s || s->kind != CELL_SCOPE || s->scope.thread != t)
        refuse(FRIT_ERROR_HANDLE, "the scope is not open on this thread");
    t->failed_scopes = 0;
    scopes_end_to(s->owner);
    report_unreported();
    return FRIT_OK;
}

frit_tensor frit_keep(frit_tensor t) {
    IN_PLACE_OPERATION();
    cell *s = handle_find(t);
    if (!s && (uint32_t)t.id)
        refuse_handle(t);
    if (s && s->owner) {
        if (!s->owner->owner)
            refuse(FRIT_ERROR_HANDLE, "the tensor's scope is the outermost: use frit_retain");
        cell_move(s, s->owner->owner);
    }
    return t;
}

// A handle that no scope owns, to the failure that has just jumped.
static frit_tensor retained_failure(void) {
    frit_status status = failure_status();
    const cell *s = cell_for_error(status, error_message());
    return s ? (frit_tensor){cell_id(s)} : bare_error(FRIT_ERROR_MEMORY);
}

frit_tensor frit_retain(frit_tensor t) {
    OPERATION_OR(retained_failure());
    if (!is_given(t))
        return t;
    const cell *s = cell_for_tensor(tensor_of(t));
    if (!s)
        require_ok(fail_memory());
    return (frit_tensor){cell_id(s)};
}

void frit_release(frit_tensor t) {
    OPERATION_OR((void)0);
    cell *s = handle_find(t);
    if (s)
        cell_release(s);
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
    cell *old = handle_find(*t);
    if (!old && (uint32_t)t->id)
        refuse_handle(*t);
    *t = frit_retain(source);
    cell *s = handle_find(*t);
    if (s && old)
        cell_move(s, old->owner);
    if (old)
        cell_release(old);
}
