// Timing of kernels, plans and compiler runs, for the profile and for the first debug level.
#pragma once

#include "runtime/host/clock.h"
#include <frit/profile.h>

#include <stdbool.h>
#include <stdint.h>

// Whether anything wants the times.
bool profiler_active(void);

typedef struct activity {
    const char *name;
    uint64_t identity; // activities with equal names and identities share a row of the table
    int64_t bytes, flops;
    bool interpreted;
    bool encloses; // other activities, whose time it includes
} activity;

// Notes that `what` took from `start` until now, on this thread.
void profiler_record(const activity *what, int64_t start);
// The same for work that is no kernel, whose nanoseconds are always added to a counter.
void profiler_count(frit_counter counter, const char *name, int64_t start);
