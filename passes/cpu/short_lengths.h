// A second kernel for a contraction, for when a limit leaves it only a few rows.
#pragma once

#include "passes/cpu/schedule.h"
#include "passes/fuse/fuse.h"

// If short lengths of a variable want another kind of schedule than its extent does, sets which
// lengths those are, and returns the group with that extent cut, to choose for. Otherwise NULL.
const group *find_short_lengths(pool *p, const group *g, const target *t, served_lengths *few);
