// Taking a recurrence's steps once where a derivative has repeated them.
#pragma once

#include "ir/graph/graph.h"

// An equal graph in which a recurrence whose every carry a later one also has is part of that one.
const graph *merge_recurrences(arena *a, const graph *g);
