// The passes that transforms run, inside an operation. A snapshot's graph is the operation's own,
// so each releases the lock, and threads that transform separate graphs work side by side. Any
// value may be stored or pruned meanwhile.
#pragma once

#include "passes/derive/subgraph.h"

typedef enum derive_pass {
    PASS_FORWARD,
    PASS_REVERSE,
    PASS_BATCHED_FORWARD,
    PASS_COLOURED_FORWARD,
    PASS_COLOURED_REVERSE,
    PASS_BATCH,
    PASS_FORWARD_JACOBIANS,
    PASS_REVERSE_JACOBIANS
} derive_pass;

// `given` are its seeds, colours or batches, and `width` is their number of directions or examples,
// for the passes that take them.
ref *run_pass(derive_pass pass, const subgraph *f, const ref *given, int64_t width);
// The results of a call of `body`, added to its graph.
ref *fold_into_call(const subgraph *body, callee_derivative derivative, const graph *rule);
