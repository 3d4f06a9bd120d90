// Keeping the tape of a long recurrence small.
#pragma once

#include "ir/graph/callee.h"

// NULL if the tape of `c` is within the budget. Otherwise a graph of the same operands and results
// that takes the steps in runs, by one recurrence inside another. Reverse mode then stores only the
// carries that start a run, and those of the one run that it is in.
const graph *in_runs(arena *a, const callee *c);
