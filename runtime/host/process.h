// The runtime's locks, and what becomes of them and of threads when the host forks.
#pragma once

#include <stdbool.h>

// A thread that holds one of these may take only later ones.
typedef enum lock_name {
    LOCK_LOADER, // a fork in the middle of dlopen would leave the child unable to load
    LOCK_KERNELS,
    LOCK_PROFILE,
    LOCK_SETTINGS,
    LOCK_ALLOCATOR,
    LOCK_FAULT,
    LOCK_COUNT
} lock_name;

void lock_take(lock_name name);
void lock_drop(lock_name name);

// A child must not find memory half overwritten. From the first of these to the second, a fork by
// another thread waits. The second does nothing without the first, and says which was the case.
void forks_postpone(void);
bool forks_allow(void);
// Waits until no thread postpones forks, and lets none begin to until fork_end, in both processes.
void fork_begin(void);
void fork_end(void);

// Whether this process was forked from one with threads, which it must not wait for.
bool process_lost_threads(void);
