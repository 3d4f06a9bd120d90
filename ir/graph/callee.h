// Making callees.
#pragma once

#include "ir/graph/graph.h"

// Copies `body` and `rule` into a new callee, whose one reference is released with `a`. Fails with
// FRIT_ERROR_LIMIT past MAX_CALL_DEPTH.
callee *callee_new(arena *a, const graph *body, callee_derivative derivative, const graph *rule);
callee *callee_repeating(arena *a, const graph *body, const recurrence *form);
