// Keeping the checks whose values turn out not to matter.
#pragma once

#include "passes/lower/lower.h"

// Makes an output of each stage that has a check and that nothing reads. Then sets `lost` for each
// check that was wanted and can fail but is in no stage, and returns whether there was one.
bool find_lost_checks(const lowering *l, const staged_graph *cut, bool *lost);
