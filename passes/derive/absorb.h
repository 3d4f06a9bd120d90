// Makes the zeros of what was left out absorb infinity and NaN, and no other zeros. The rules of
// both modes write plain products. An absorber follows the nodes that they add, and makes for each
// derivative one that is the same but for this.
#pragma once

#include "ir/graph/graph.h"

typedef struct absorber absorber;

absorber *absorber_new(graph *g);
// A new node with the value of `seed`. Whatever is computed from it is a derivative. The seed's own
// zeros absorb if it is the constant zero, or a where that has that as its last operand.
ref absorber_seed(absorber *a, ref seed);
// The same, selected where `flags` hold. They may be 1 long on any axis, or NO_REF for everywhere.
ref absorber_flagged_seed(absorber *a, ref seed, ref flags);
// Such flags for the derivative `r`.
ref absorber_flags(absorber *a, ref r);
// The node to use in place of the derivative `r`. NO_REF stays as it is.
ref absorbed(absorber *a, ref r);
