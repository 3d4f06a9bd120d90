// What an OP_CALL node runs: a graph of its own, and how to differentiate it. A callee never
// changes once it is made, and is counted, because nodes of many graphs and threads may name it.
//
// Everything but differentiation treats a call as its body: operand i is the body's parameter i,
// and result i is its output i.
#pragma once

#include "ir/graph/graph.h"

#include <stdatomic.h>

typedef enum callee_derivative {
    DERIVE_BODY,     // that of a second run of the body, which is kept apart from the first
    DERIVE_FORWARD,  // `rule` maps (operands, results, operands' tangents) to results' tangents
    DERIVE_BACKWARD, // `rule` maps (operands, results, results' gradients) to operands' gradients
} callee_derivative;

// Passes recurse into callees, so this bounds their stack.
enum { MAX_CALL_DEPTH = 32 };

typedef struct callee {
    const graph *body;
    callee_derivative derivative;
    const graph *rule; // NULL unless `derivative` names it
    uint64_t hash;     // of the body's structure
    int depth;         // 1, plus that of the deepest callee within
    atomic_int references;
    arena arena;
} callee;

// Copies `body` and `rule` into a new callee, whose one reference is released with `a`. Fails with
// FRIT_ERROR_LIMIT past MAX_CALL_DEPTH.
callee *callee_new(arena *a, const graph *body, callee_derivative derivative, const graph *rule);
callee *callee_retain(callee *c);
void callee_release(callee *c);
// Takes a reference that is released with `a`.
void callee_hold(arena *a, callee *c);
