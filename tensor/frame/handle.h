// The table behind handles and scopes. A handle is a slot's number and the count of times that the
// slot has been used, so a stale one is recognised however long ago it was released.
#pragma once

#include "tensor/storage/trace.h"

typedef struct slot {
    ring siblings;      // first, so that a ring's members are slots
    struct slot *owner; // a scope, or NULL; of a scope, the one around it
    uint32_t index, generation;
    enum { SLOT_FREE, SLOT_TENSOR, SLOT_ERROR, SLOT_SCOPE } kind;
    union {
        tensor tensor;
        struct {
            frit_status status;
            char *message;
        } error;
        struct {
            ring handles;
            modes saved;
            const thread *thread;
            trace trace; // if it is one
        } scope;
    };
} slot;

// The tensor behind a handle, or NULL. Never fails, and leaves the thread's description alone.
tensor *tensor_find(frit_tensor t);
// An error tensor, even if no scope is open or no memory is left.
frit_tensor error_handle(frit_status status, const char *message);
// Fails unless a new handle would have an owner.
void require_scope(void);
// After that, a handle to all of a storage.
frit_tensor publish_storage(storage *whole);

void slots_release(ring *list);
// Ends the thread's scopes until `scope`, which may be NULL, is the innermost.
void scopes_end_to(const slot *scope);
