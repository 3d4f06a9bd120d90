// What people are told about a kernel: its name, what went into it, and how much it moves and does.
#pragma once

#include "passes/plan/memory.h"

// The steps for the kernels of one group, which it also names.
void describe_kernels(arena *a, const graph *g, const group *from, const kernel_vec *kernels,
                      draft_step_vec *steps);
