// From a graph to a plan. Running a graph and exporting one both start here.
#pragma once

#include "ir/target/target.h"
#include "passes/plan/step.h"

// How the sizes of a graph are expected to change.
typedef enum size_policy {
    SIZES_ADAPT,   // kernels are specialised at first, then general in what is seen to change
    SIZES_GENERAL, // general from the start: eager mode, and graphs whose sizes keep changing
    SIZES_HOT,     // exact, for such a graph once it has run long enough in the same sizes
    SIZES_FIXED,   // compiled functions
    SIZES_MANY,    // general, for a compiled function that is one of many; SIZES_FIXED once hot
} size_policy;

static inline bool sizes_are_general(size_policy s) {
    return s == SIZES_GENERAL || s == SIZES_MANY;
}

typedef struct plan_options {
    // For each output, the parameter of equal size whose memory it may take, or -1. May be NULL.
    const int *replaces;
    // A failure may leave the replaced parameters in any state, as it may the carries of a loop.
    bool expendable;
    // The shapes will not change, so short axes are worth unrolling even in small kernels.
    bool fixed_shapes;
    // Sizes have been changing, so write kernels that the next sizes will find again. Results do
    // not depend on it.
    bool general;
    // For each parameter, or NULL if there is no prepare phase.
    const weight_kind *weights;
    // In place of that, for a loop's body: whether each parameter is settled. Only panels are
    // prepared.
    const bool *settled;
    // For a plan that is made once and run for long: the elements of each parameter that can never
    // change, or NULL for the others. A small graph may then become straight-line code.
    const void *const *known;
} plan_options;

// The whole pipeline. Runs inside arena_try, and the plan lives in `a`.
plan *plan_graph(arena *a, const graph *g, const target *t, const plan_options *options);
