// What every transform starts and ends with: a function that the user has recorded, as a graph that
// passes can add to, and their results as tensors again. All of it runs inside an operation.
#pragma once

#include "passes/derive/subgraph.h"
#include "tensor/transform/snapshot.h"

// The inputs of `f` are the marks through which the user's inputs were read. Each of those has at
// least one, and more if it was written between two reads.
typedef struct recorded {
    snapshot *snapshot;
    subgraph f;
    int *owner;      // for each input of `f`, which of the user's it is
    ref *inputs;     // for each of the user's inputs, its first mark
    int input_count; // of the user's
    // Those of the user's tensors, which unlike the graph's may be complex or have dynamic sizes.
    type *input_types, *output_types;
} recorded;

void require_list(const void *items, int count, const char *what);
// `rows * columns` if that is a count, and 0 if not: how many results to fill after a failure.
int result_count(int64_t rows, int64_t columns);

recorded recorded_function(const frit_tensor *outputs, int output_count, const frit_tensor *inputs,
                           int input_count);
// The same, for derivatives: the inputs must be floats.
recorded differentiable_function(const frit_tensor *outputs, int output_count,
                                 const frit_tensor *inputs, int input_count);
// The function from the inputs to the gradients of `loss`.
recorded gradient_function(frit_tensor loss, const frit_tensor *inputs, int input_count);
// `loss` as a function of every variable that it depends on, and of every crossing.
recorded function_of_variables(value *loss);
// The first mark of one of the user's inputs.
value *recorded_mark(const recorded *r, int input);

// `v` as a node of the graph.
ref recorded_param(recorded *r, value *v);
// Seed number `index` as a node of type `t`, or NO_REF if it is undefined.
ref recorded_seed(recorded *r, frit_tensor seed, const type *t, int index);
// One for each output.
ref *output_seeds(recorded *r, const frit_tensor *seeds);
// The seed 1 for the only output, which must be one float.
ref *loss_seed(const recorded *r);

// From a node for each of the user's inputs to one for each mark; and back, by summing, with zeros
// for NO_REF.
ref *per_mark(const recorded *r, const ref *by_input);
ref *per_input(const recorded *r, const ref *by_mark);

// `shapes` has the true shape of each node. It may be NULL if all are real and of fixed sizes.
value **recorded_values(recorded *r, const ref *nodes, const type *shapes, int count);
// Gives the user `nodes` as tensors. It must come last, and returns FRIT_OK.
frit_status recorded_results(recorded *r, const ref *nodes, const type *shapes, int count,
                             frit_tensor *handles);
