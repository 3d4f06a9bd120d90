// How far a stage's positions and addresses go, now that its loops have limits.
#pragma once

#include "passes/stage/stage.h"

// An expression without variables that `position` stays below, at every point within the limits.
const expr *position_reach(pool *p, const stage *s, const expr *position);
// The same for one digit of the address of `load`, wherever its guard holds.
const expr *digit_reach(pool *p, const stage *s, const expr *load, int64_t stride, int64_t extent);
// That digit itself, which is right wherever the guard holds.
const expr *digit_read(pool *p, const expr *load, int64_t stride, int64_t extent);
