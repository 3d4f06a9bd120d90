// What each thread has to itself, and the one lock over what threads share.
#pragma once

#include "runtime/device/device.h"
#include "tensor/context/ring.h"

// The settings that the end of a scope restores.
typedef struct modes {
    bool no_grad;
    bool has_device; // if not, the process's default holds
    device device;
    struct trace *trace;
    uint64_t trace_id; // or 0
} modes;

typedef struct thread {
    struct operation
        *operation;     // the innermost; the thread holds the lock exactly when there is one
    struct cell *scope; // the innermost
    int failed_scopes;  // that could not be opened inside it: until they end, nothing is made
    modes modes;
    ring writes; // storages with a write of this thread that has not been realized
    ring unread; // storages of its results that may still be pending, oldest first

    struct value **temporaries; // references that its operations own
    int temporary_count, temporary_capacity;
    char *scratch;

    int64_t clock;              // ticks for each value that it makes, and as it takes memory
    int64_t round, round_bytes; // see pending.c

    frit_status unreported; // an in-place failure
    char unreported_message[ERROR_CAPACITY];
} thread;

thread *this_thread(void);
// Inside an operation this is the same, and faster to find.
extern thread *lock_holder;

// This thread's grad mode, which needs no operation. A scope's end restores it.
bool grad_mode(void);
void set_grad_mode(bool enabled);

void lock(thread *t);
void unlock(void);
// Releases the lock until some thread has finished a run.
void wait_for_a_run(void);
void announce_run(void);

static inline void count_memory(int64_t bytes) {
    lock_holder->clock += bytes >> 14;
    lock_holder->round_bytes += bytes;
}
