// Memory planning: where each array lives, and which are written over another.
#pragma once

#include "passes/fuse/fuse.h"
#include "passes/plan/plan.h"

// A step whose arrays have no homes yet: a kernel of `group`, or a copy.
typedef struct draft_step {
    step step;
    const group *group;
    const array *to, *from;
} draft_step;

typedef VEC(draft_step) draft_step_vec;

// Fills in the steps of `result`, its workspace size and which outputs are in place. A copy that
// can be had by taking over its source's memory is left out.
void plan_memory(pool *p, const staged_graph *cut, const draft_step_vec *steps, const int *replaces,
                 plan *result);
