// The first step from a group to a CPU kernel: choosing its schedule.
#pragma once

#include "ir/target/target.h"
#include "passes/cpu/schedule.h"
#include "passes/fuse/fuse.h"

// With `lanes` if that is not 0. It depends on its arguments alone.
cpu_schedule *cpu_choose(pool *p, const group *g, const target *t, int lanes, bool general);
