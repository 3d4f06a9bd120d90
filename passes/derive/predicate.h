// Running a step that may not be wanted, and leaving no trace of it. Batching needs that for the
// examples that have finished, and it turns a cheap branch into selects.
#pragma once

#include "ir/graph/recurrence.h"

// The body of a conditional recurrence, such that where its flag is false it returns its carries,
// stacks zeros and cannot fail.
const graph *predicated_body(arena *a, const callee *c);
