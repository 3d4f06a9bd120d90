// Memory planning: where each array lives, and which are written over another.
#pragma once

#include "passes/fuse/fuse.h"
#include "passes/plan/step.h"

// A step whose arrays have no homes yet.
typedef struct unplaced_step {
    step step;
    VEC(kernel_argument) arrays;         // one for each of its homes
    const group *group;                  // that its kernel was made for, which may be a twin
    const struct repeated_body *repeats; // of a loop
} unplaced_step;

typedef VEC(unplaced_step) unplaced_steps;

void add_copy_step(arena *a, unplaced_steps *steps, const array *to, const array *from,
                   const char *why);
void add_kernel_step(arena *a, unplaced_steps *steps, step s, const group *from);

// Fills in the steps of `result`, its workspace size and which outputs are in place. A copy that
// can be had by taking over its source's memory is left out. The options are those of plan.h.
void plan_memory(pool *p, const staged_graph *cut, const unplaced_steps *steps, const int *replaces,
                 bool expendable, plan *result);
