// Recurrences among the stages. One reads and writes whole arrays in memory, and divides the stages
// into those before it and those after.
#pragma once

#include "passes/lower/lower.h"

// Backward walk: asks for the operands of the call `r` in memory.
void begin_call(lowering *l, ref r);
// Forward walk: adds it to `cut`, and gives its results their arrays.
void finish_call(lowering *l, ref r, staged_graph *cut);
// Keeps in memory each array that is used on both sides of a call, or by one.
void keep_across_calls(pool *p, const staged_graph *cut);
