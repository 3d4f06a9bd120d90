// Which nodes the outputs of a graph need, looking into calls. A call needs only the operands that
// its wanted results do, and a recurrence also the carries that those depend on.
#pragma once

#include "ir/graph/recurrence.h"

typedef struct live_nodes {
    const graph *graph;
    bool *is_live;              // by ref
    bool *output_is_live;       // by number
    struct live_nodes **within; // by ref: those of a live call's body
    struct live_nodes *caller;
    ref call; // in the caller's graph
} live_nodes;

const live_nodes *find_live_nodes(arena *a, const graph *g);
