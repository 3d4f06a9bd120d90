// What an OP_CALL node runs: a graph of its own, and how to differentiate it. A callee never
// changes once it is made, and is counted, because nodes of many graphs and threads may name it.
//
// Operand i is the body's parameter i, and result i is its output i. Unless the call is a
// recurrence, everything but differentiation treats it as its body.
#pragma once

#include "ir/graph/graph.h"

#include <stdatomic.h>

typedef enum callee_derivative {
    DERIVE_BODY,     // that of a second run of the body, which is kept apart from the first
    DERIVE_FORWARD,  // `rule` maps (operands, results, operands' tangents) to results' tangents
    DERIVE_BACKWARD, // `rule` maps (operands, results, results' gradients) to operands' gradients
} callee_derivative;

#define UNBOUNDED INT64_MAX

// How a body repeats. The first `carries` operands are the first step's parameters, and the first
// `carries` outputs are the next step's, or the results after the last. Each of the next `rows`
// operands has a first axis of `steps`, and a step sees its own position on it. Every step sees the
// other operands whole. The other outputs are stacked, again with a position for each step.
typedef struct recurrence {
    int64_t steps; // the most that it takes; UNBOUNDED only with no rows and nothing stacked
    int carries, rows;
    bool reverse; // the first step has the last position
    // Carry 0 is a bool, the flag, and a step is taken only if some element of it is true.
    // Positions that no step reaches are stacked as zeros.
    //
    // A flag with axes comes from batching. Its body leaves alone the examples whose flag is false,
    // so they may stop at any time. A carry that lacks those axes is then for the body's use only:
    // its result is right only if some example is still going.
    bool conditional;
} recurrence;

// Passes recurse into callees, so this bounds their stack.
enum { MAX_CALL_DEPTH = 32 };

typedef struct callee {
    const graph *body;
    callee_derivative derivative;
    const graph *rule; // NULL unless `derivative` names it
    const recurrence
        *recurrence;  // NULL if the body runs once; otherwise that decides the derivative
    bool has_effects; // there is a check or a conditional recurrence within, so it may fail or hang
    uint64_t hash;    // of the body's structure, and of how it repeats
    int depth;        // 1, plus that of the deepest callee within
    atomic_int references;
    arena arena;
} callee;

// Copies `body` and `rule` into a new callee, whose one reference is released with `a`. Fails with
// FRIT_ERROR_LIMIT past MAX_CALL_DEPTH.
callee *callee_new(arena *a, const graph *body, callee_derivative derivative, const graph *rule);
callee *callee_repeating(arena *a, const graph *body, const recurrence *form);
callee *callee_retain(callee *c);
void callee_release(callee *c);
// Takes a reference that is released with `a`.
void callee_hold(arena *a, callee *c);

type callee_operand_type(const callee *c, int operand);
type callee_result_type(const callee *c, int result);
