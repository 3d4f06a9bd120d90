// Reading integers that decide a structure while it is recorded, such as a mesh's indices.
//
// A trace cannot know a captured tensor, since each call reads it anew. So it assumes that the
// tensor keeps its present value, and the call fails if that turns out to be wrong.
#pragma once

#include "tensor/record/value.h"

// It starts as zeros.
typedef struct assumptions {
    uint64_t first_draw; // the serial from which random draws count as changing
    map copies;          // of the captured tensors that were read, by what stands for them
    value *broken;       // whether any differs from its copy; NULL if there are none
} assumptions;

// A copy of the elements of `v` in the operation's arena. NULL if they depend on an input, on a
// step of a loop, or in a trace on captured floats or on state that the trace has written.
void *read_constant(assumptions *assumed, value *v);
// `x`, with a failure of the run if an assumption does not hold.
value *relying_on(const assumptions *assumed, value *x);
