// Derivatives as passes. A tangent or gradient that is NO_REF is zero, and costs nothing; that is
// so of seeds and of results. Seeds have the types of the nodes that they belong to.
//
// What the function leaves out contributes nothing, even where its derivative is not finite. Nor
// does what a seed of the form where(flags, x, 0) leaves out. No other zero absorbs.
#pragma once

#include "passes/derive/subgraph.h"

// From a tangent for each input, one for each output.
ref *forward_mode(const subgraph *f, const ref *seeds);
// From a gradient for each output, one for each input.
ref *reverse_mode(const subgraph *f, const ref *seeds);
