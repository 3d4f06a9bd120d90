// A recurrence as a loop of the plan. Its body is planned like any graph, and those steps are then
// told where the loop keeps what the body calls its parameters, outputs and workspace.
#pragma once

#include "passes/plan/memory.h"

// Adds the steps that start the carries of `call` and repeat `body`, whose homes are still its own.
void repeat_add(pool *p, const graph *g, const staged_call *call, const plan *body, const char *why,
                const target *t, unplaced_steps *steps);
// Once memory is planned, puts the loops' bodies in terms of `result`.
void repeat_bind(arena *a, const unplaced_steps *steps, plan *result);
