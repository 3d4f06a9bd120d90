// Going from one instruction to the next costs several times what a vector's arithmetic does. So
// where the results allow it, each instruction of an innermost loop is carried out for a run of
// iterations before the next one is.
#pragma once

#include "ir/loop/loop.h"

// The most iterations in a run of this S_FOR, which is 1 if they must be taken one at a time.
int run_length(const stmt *loop, int lanes);

// In a loop that has runs, a local changes only by one operation on itself, as a sum does, and
// nothing else reads it. This is the local that `e` is that operation for, or NULL.
const expr *run_accumulator(const stmt *loop, const expr *e);
