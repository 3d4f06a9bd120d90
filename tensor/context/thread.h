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
    uint64_t trace_id;          // or 0
    struct trace_sizes **sizes; // where the trace keeps its dynamic sizes
    struct open_body *body;     // the innermost, unless a trace was opened inside it
} modes;

// Marks that a thread has left for others to wait on while it works without the lock. A forked
// child does not have that thread, and withdraws them.
typedef struct claim {
    struct claim *outer;
    void (*withdraw)(struct claim *c);
} claim;

typedef struct thread {
    ring siblings; // first, so that the members of the ring of all threads are threads
    claim *claims; // the innermost
    // The innermost. The thread holds the lock exactly when there is one.
    struct operation *operation;
    struct cell *scope; // the innermost
    int failed_scopes;  // that could not be opened inside it: until they end, nothing is made
    modes modes;
    ring writes;       // storages with a write of this thread that has not been realized
    ring unread;       // storages of its results that may still be pending, oldest first
    bool awaits_loops; // one of those may be a recurrence's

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
// In a forked child, which has the lock, forgets the threads that were waiting.
void forget_waiters(void);

static inline void claim_begin(claim *c, void (*withdraw)(claim *c)) {
    *c = (claim){lock_holder->claims, withdraw};
    lock_holder->claims = c;
}

static inline void claim_end(claim *c) {
    lock_holder->claims = c->outer;
    c->withdraw(c);
    announce_run();
}

static inline void count_memory(int64_t bytes) {
    lock_holder->clock += bytes >> 14;
    lock_holder->round_bytes += bytes;
}
