// A small graph as one kernel of straight-line code.
//
// Most of what a Jacobian's graph computes is settled by its seeds, which are constant zeros and
// ones. Only single elements show that, so the graph is written out as terms (expand.h), which fold
// (terms.h). What repeats in the rest is rolled up into loops again (roll.h), across the lanes.
#pragma once

#include "ir/loop/loop.h"
#include "ir/target/target.h"
#include "passes/stage/stage.h"

typedef struct straight_code {
    kernel *kernel;      // NULL if stages would do better
    staged_graph arrays; // with no stages
    int64_t flops;
} straight_code;

// `g` is simplified, and none of its outputs takes a parameter's memory. `known` is as in expand.h.
straight_code straight_kernel(pool *p, const graph *g, const void *const *known, const target *t);
