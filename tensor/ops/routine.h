// Operations that are written as graphs, because they need loops or derivative rules of their own.
// A routine is written for one example, and is given the batches that its operands broadcast to.
#pragma once

#include "tensor/ops/promote.h"

enum { MOST_ROUTINE_OPERANDS = 2 };

// Adds the outputs to `g`, whose parameters are `in`. Equal arguments must give equal graphs.
typedef void routine_builder(graph *g, const ref *in, unsigned options);

typedef struct routine {
    routine_builder *build;
    unsigned options;
    int operand_count;
    int rank; // of one example of each operand; the axes before those are batches
} routine;

// Returns the results, with the batch axes in front, in the operation's arena. Only batch axes may
// have dynamic sizes.
value **run_routine(const routine *r, value *const *operands);
