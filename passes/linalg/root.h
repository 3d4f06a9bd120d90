// The derivative of a root, by the implicit function theorem.
#pragma once

#include "passes/derive/subgraph.h"

// The first `unknowns` inputs of `f` make its outputs zero, and have as many elements as those, of
// one dtype. Returns them again, with the derivatives by the other inputs that keep it so.
ref *implicit_root(const subgraph *f, int unknowns);
