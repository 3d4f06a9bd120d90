// Calls whose derivative is a formula, not that of their algorithm.
#pragma once

#include "passes/derive/subgraph.h"

// The graphs of such a call, to which the caller adds nodes and outputs.
typedef struct ruled_call {
    graph *outer, *body, *rule;
    const ref *operands;
    const ref *in;          // the operands, in the body; after rule_begin, in the rule
    const ref *out, *seeds; // in the rule: the results, and the tangents or gradients
    int count;              // of operands
    callee_derivative derivative;
} ruled_call;

ruled_call ruled_begin(graph *outer, const ref *operands, int count);
// Once the body has its outputs. Returns the rule's graph.
graph *rule_begin(ruled_call *c, callee_derivative derivative);
// Adds the call to the outer graph, and returns its results. With no rule, the body is
// differentiated. Derivatives that the rule has left out at the end are zero.
const ref *ruled_end(ruled_call *c);
