// A plan is a graph made ready to run: kernels in order, and a home for every array. Running a
// plan and exporting one both start from here.
#pragma once

#include "ir/loop/loop.h"
#include "ir/target/target.h"

typedef struct plan_options {
    // For each output, the parameter of equal size whose memory it may take, or -1. May be NULL.
    const int *replaces;
    // The shapes will not change, so short axes are worth unrolling even in small kernels.
    bool fixed_shapes;
    // Sizes have been changing, so keep the loop tails that these sizes do not need, and the next
    // sizes will find the same kernels. Results do not depend on it.
    bool keep_tails;
} plan_options;

typedef struct home {
    enum { HOME_PARAM, HOME_OUTPUT, HOME_WORKSPACE } kind;
    int64_t at; // the number of the parameter or output, or a multiple of 64 bytes
} home;

typedef struct step {
    const kernel *kernel; // NULL to copy `bytes` to homes[0] from homes[1], which is not by value
    const home *homes;    // one for each argument
    int64_t bytes, flops; // memory traffic and arithmetic
    bool destructive;     // overwrites a parameter; no step from here on has a check
    int_vec nodes;        // what it computes, in the plan's graph
    const char *boundary; // why its results are stored, and not fused into what reads them
} step;

typedef struct plan {
    const graph *graph; // simplified, with the same parameters and outputs
    VEC(step) steps;
    int64_t workspace_bytes;
    int64_t scratch_bytes; // for each thread: the most that any kernel needs
    // For each output, whether it is written over the parameter that it replaces. The caller then
    // passes that memory for both. Any other output needs memory of its own.
    const bool *in_place;
} plan;

// The whole pipeline. Runs inside arena_try, and the plan lives in `a`.
plan *plan_graph(arena *a, const graph *g, const target *t, const plan_options *options);
