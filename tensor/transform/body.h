// From the body that a thread has recorded to a function in a graph, inside an operation.
#pragma once

#include "tensor/record/open_body.h"
#include "tensor/transform/snapshot.h"

typedef struct closed_body {
    // The body. Its first parameters are the stand-ins, and the others are what it captures.
    graph *g;
    VEC(stand_in) stand_ins;
    value_vec params;  // what each parameter is outside; for a part of the random key, NULL
    int seed, counter; // the parameters that those are, or -1
    uint64_t draws;
} closed_body;

// The body that `scope` opened. Fails unless it is the one that the thread is recording.
open_body *body_of(frit_scope scope);
// Ends the scope, and gives the function that computes `outputs`.
closed_body close_body(frit_scope scope, value *const *outputs, int output_count);
// Ends the scope, if it is an open body's, and then does as failure_in_each.
frit_status body_failure(frit_scope scope, frit_tensor *results, int count);
