// Kernels for a CPU: tiles for its caches, vectors for its registers, tasks for its threads.
#pragma once

#include "ir/loop/loop.h"
#include "passes/fuse/fuse.h"

// The group's kernel, and after it one for each reduction that its tasks leave in parts. They have
// no names yet. `general` is as in plan_options.
kernel_vec cpu_kernels(pool *p, const group *g, const target *t, bool general);
