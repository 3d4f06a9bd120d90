// What each thread has to itself, and the one lock over what threads share.
#pragma once

#include "tensor/frame/operation.h"

// The settings that the end of a scope restores.
typedef struct modes {
    bool no_grad;
    bool has_device; // if not, the process's default holds
    device device;
    struct trace *trace;
} modes;

typedef struct thread {
    operation *operation; // the innermost; the thread holds the lock exactly when there is one
    struct slot *scope;   // the innermost
    int failed_scopes;    // that could not be opened inside it: until they end, nothing is made
    modes modes;
    ring writes; // storages with a write of this thread that has not been realized
    ring unread; // storages of its results that may still be pending, oldest first

    value **temporaries; // references that its operations own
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

void lock(thread *t);
void unlock(void);
// Releases the lock until some thread has finished a run.
void wait_for_a_run(void);
void announce_run(void);

static inline void count_memory(int64_t bytes) {
    lock_holder->clock += bytes >> 14;
    lock_holder->round_bytes += bytes;
}

// Where the thread's new tensors go. Fails if FRIT_DEVICE names none that works.
device current_device(void);
static inline bool device_equal(device a, device b) {
    return a.kind == b.kind && a.index == b.index;
}
static inline bool device_is_host(device d) { return d.kind != DEVICE_CUDA; }
#define HOST ((device){DEVICE_CPU, 0})
// "cpu" or "cuda:1", by value so that it can be an argument.
typedef struct device_text {
    char text[24];
} device_text;
device_text device_label(device d);

// Fails with the in-place failure that the thread has kept, if any, and forgets it.
void report_unreported(void);
// Releases what the operation owns: its values and, if it is the outermost, inner handles.
void operation_release(operation *o);

static inline void ring_init(ring *r) { r->previous = r->next = r; }
static inline bool ring_is_empty(const ring *r) { return r->next == r; }
static inline void ring_append(ring *list, ring *item) {
    *item = (ring){list->previous, list};
    list->previous->next = item;
    list->previous = item;
}
static inline void ring_remove(ring *item) {
    item->previous->next = item->next;
    item->next->previous = item->previous;
    ring_init(item);
}
