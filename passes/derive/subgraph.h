// A function inside a graph: some nodes named as its inputs, and some as its outputs. The passes of
// this folder add their results to that same graph, so whatever they leave unchanged is shared.
#pragma once

#include "ir/graph/callee.h"

typedef struct subgraph {
    graph *g;
    const ref *inputs;
    int input_count;
    const ref *outputs;
    int output_count;
} subgraph;

// A ref for each node from a function's first input to its last output, NO_REF to begin with. No
// other node can lie between the two, so a small function costs little in a large graph.
typedef struct node_notes {
    ref first, end;
    ref *at;
} node_notes;

node_notes notes_new(const subgraph *f);

// NO_REF for a node that has no note or no room for one.
static inline ref note_of(const node_notes *notes, ref r) {
    return r >= notes->first && r < notes->end ? notes->at[r - notes->first] : NO_REF;
}

static inline void note_set(node_notes *notes, ref r, ref note) {
    notes->at[r - notes->first] = note;
}

// Notes each node that lies on a path from an input to an output, with itself. Paths lead only
// through nodes that `passes`, or through all if that is NULL.
node_notes subgraph_paths(const subgraph *f, bool (*passes)(const node *n));

// `count` times NO_REF.
ref *refs_new(graph *g, int count);
ref *refs_join(graph *g, const ref *first, int first_count, const ref *second, int second_count);
// A new parameter like each of `models`.
ref *stand_ins(graph *g, const ref *models, int count);
// Replaces each NO_REF in `refs` by zeros of its model's type.
void fill_zeros(graph *g, ref *refs, const ref *models, int count);

// The function as a graph of its own, with a parameter for each input. Every path back from an
// output must end at an input or at a node with no operands that is not a parameter.
graph *subgraph_extract(const subgraph *f);
// The outputs of `source` when its nodes are added to `g` with `arguments` for its parameters.
ref *inline_graph(graph *g, const graph *source, const ref *arguments);

ref add_call(graph *g, callee *c, const ref *operands);
// A node for each result of a call.
ref *call_results(graph *g, ref call);
// The results of the recurrence `c` when it takes another number of steps.
ref *call_for_steps(graph *g, const callee *c, int64_t steps, const ref *operands);

// Adds to `g` what stands for the call `n`, whose operands are already there, and gives its
// results.
typedef ref *call_replacement(graph *g, const node *n, void *context);
// A copy of `source` with each call replaced.
graph *replace_calls(arena *a, const graph *source, call_replacement *replace, void *context);
