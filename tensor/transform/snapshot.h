// Between recorded values and graphs. A transform takes a snapshot of what lies between its inputs
// and outputs, runs passes on the graph, and instantiates what they make as values again. Both
// release the lock for the part of their work that touches no value.
#pragma once

#include "tensor/realize/result.h"

typedef struct snapshot {
    graph *graph; // in the operation's arena
    // The value of each parameter. Those of the named leaves are marks, with `variable` set; a
    // variable that was written between two reads has several, and one that is not reached has
    // none. The others are values that do not depend on any named leaf.
    value_vec params;
    value_vec values; // by ref; NULL for nodes added since
} snapshot;

// The graph of `outputs` as a function of `leaves`. Marks of other leaves become aliases. Fails if
// backward has released history that it needs.
snapshot *snapshot_of(value *const *outputs, int output_count, variable *const *leaves,
                      int leaf_count);
// The same, with every variable (but no input) that the outputs depend on as a leaf.
snapshot *snapshot_of_variables(value *const *outputs, int output_count);
// The same, down to what has no history at all: every variable and input that is reached is a leaf.
snapshot *snapshot_of_history(value *const *outputs, int output_count);

// Records `g`, with `params` for its parameters, and fills `outputs`. A node equal to one of `s`,
// which may be NULL, becomes the value that was there already, so nothing is computed twice.
// Where sizes are dynamic, a graph is of padded values, and so are the outputs.
void instantiate(snapshot *s, const graph *g, value *const *params, value **outputs);

// Lets the values in `s` drop their operands once they are stored, as backward does.
void snapshot_release_history(snapshot *s);
