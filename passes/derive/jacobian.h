// Derivatives in many directions at once: a mode applied to stand-in seeds, and then batched. The
// function and the factors of its derivative depend on no seed, so they are computed once.
#pragma once

#include "passes/derive/subgraph.h"

// forward_mode() with `width` tangents along the first axis of each seed and result.
ref *batched_forward_mode(const subgraph *f, const ref *seeds, int64_t width);

// A mode for each of `width` seeds, along a new first axis. `colours` has i32 in the shape of each
// input, or in reverse mode of each output. Seed c is 1 where those are c, and leaves out the rest.
ref *coloured_forward_mode(const subgraph *f, const ref *colours, int64_t width);
ref *coloured_reverse_mode(const subgraph *f, const ref *colours, int64_t width);

// Element `i * input_count + j` is the Jacobian of output i by input j, with the axes of the output
// and then those of the input. None is NO_REF.
ref *forward_jacobians(const subgraph *f);
ref *reverse_jacobians(const subgraph *f);
