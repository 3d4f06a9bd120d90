// What can be told of a node's elements without computing them.
#pragma once

#include "ir/graph/graph.h"

// The float in every element of `r`, or NaN if it is not plainly one number.
double known_number(const graph *g, ref r);
// A bit for each axis along which `r` plainly does not change.
uint64_t known_repeats(const graph *g, ref r);

// Notes on the nodes of one graph, filled in as they are asked for. It starts as zeros.
typedef VEC(unsigned char) origins;

// These two say why a node might not be finite. They go by the form of the graph, and only choose
// how much work to spend on avoiding a NaN: no number depends on their being right.

// Whether something between the inputs and `r` may meet a pole, the edge of its domain or the
// overflow of an exponential. Nothing in a usual network does: its roots have an epsilon added,
// and its exponentials a maximum taken off.
bool may_be_singular(const graph *g, origins *notes, ref r);
// Whether `r` is an input or is made from an array of constants, as a table with NaN for its
// missing entries would be.
bool may_hold_data(const graph *g, origins *notes, ref r);
