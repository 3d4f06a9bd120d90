// What code inside a public operation can rely on: a way to fail, an arena, and a device. The
// operation itself is opened and closed further up, by frame/operation.h.
#pragma once

#include "base/arena.h"
#include "tensor/context/device.h"
#include "tensor/context/thread.h"

typedef struct operation {
    jmp_buf escape;
    arena arena;
    const char *name;
    struct operation *outer, *outermost;
    struct thread *thread;
    int first_temporary;
    struct storage *storage; // the first that it owns, and usually the only one
    device device;
    bool has_device;
    bool described; // the message is complete, because it was passed on from an error tensor
    // Of the outermost only:
    ring handles;           // those that inner operations made
    struct value *borrowed; // what was read of shared storages
    uint64_t gpus_to_await; // a bit for each on which it started work with a shared storage
    char *scratch;          // the start of the arena, which the thread keeps between operations
} operation;

// Failing.

_Noreturn void refuse(frit_status status, const char *format, ...) PRINTF_LIKE(2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : refuse(FRIT_ERROR_ARGUMENT, __VA_ARGS__))
// Fails unless `status` is FRIT_OK, with the thread's description.
static inline void require_ok(frit_status status) {
    if (status != FRIT_OK)
        arena_require(&lock_holder->operation->arena, status);
}
// The same for the status of a nested public call, whose description already has a name.
void pass_on(frit_status status);

// The operation's context.

// For scratch and graphs. It is freed when the operation ends.
static inline arena *operation_arena(void) { return &lock_holder->operation->arena; }
const char *operation_name(void);
// Opens the device that a user has named.
device device_from_public(frit_device d);
// Where the thread's new tensors go. Fails if FRIT_DEVICE names none that works.
device current_device(void);
// The device of the tensors taken so far, or else the thread's current one.
device operation_device(void);
// Fails, naming both, if the operation already has another device.
void claim_device(device d);
// Goes on with another, for an operation that works on several in turn.
void switch_device(device d);
// Runs `work` inside arena_try on the operation's arena, with the lock released. It must not touch
// values or tensors. If it postpones forks, that ends once the lock is held again.
frit_status try_unlocked(void (*work)(arena *a, void *context), void *context);
static inline void unlocked(void (*work)(arena *a, void *context), void *context) {
    require_ok(try_unlocked(work, context));
}
