// A trace describes a function without running it. Each storage from outside gets a shadow whose
// value is unknown, and the trace reads and writes that, so nothing outside ever changes.
#pragma once

#include "tensor/storage/storage.h"

typedef struct shadow {
    struct trace *trace;
    storage *real, *local;
    struct shadow *next_in_trace, *next_of_storage;
} shadow;

typedef struct trace {
    shadow *shadows;  // the newest first
    value *random[2]; // the seed and the counter of a call, once something is drawn
    uint64_t draws;
    struct trace_sizes *sizes; // once it has a dynamic size
} trace;

// What stands for `s` in the thread's trace: itself, if it was made there or there is none.
storage *trace_storage(storage *s);
// One of `random`, made if need be.
value *trace_random_base(int which);
void trace_end(trace *t);
// Notes a use of a storage of the trace: a read, through `v` unless that is NULL, or a write.
void trace_note_read(storage *local, variable *v);
void trace_note_write(storage *local);
