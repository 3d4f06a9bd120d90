// Groups that differ only in which arrays they use, as the layers of a network do. The first is
// scheduled, and the others run its kernels on their own arrays.
#pragma once

#include "passes/plan/memory.h"

// A zeroed one knows no groups.
typedef struct twins {
    map by_hash;
    struct outline *last; // of the group that was last looked up
} twins;

// Adds the steps of `g` and returns true, if an earlier group is its twin. Otherwise the caller
// adds them, and then calls twins_remember.
bool twins_add_steps(pool *p, twins *t, const group *g, unplaced_steps *steps);
void twins_remember(pool *p, twins *t, const unplaced_steps *steps);
