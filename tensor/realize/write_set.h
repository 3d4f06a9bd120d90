// The end of an operation that writes several tensors, such as an optimiser's step.
#pragma once

#include "tensor/realize/result.h"

enum { MOST_WRITES = 3 };

typedef struct write_set {
    const tensor *targets[MOST_WRITES];
    value *values[MOST_WRITES];
    int count;
} write_set;

// Notes that `target` is to get `v`, which has its type. Nothing is written yet.
void write_set_add(write_set *w, frit_tensor target, value *v);
// Makes all of the writes or none, in no-grad mode. Like overwrite, it must come last.
void write_set_finish(const write_set *w);
