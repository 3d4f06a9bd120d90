// Kernels for GPUs: how a group's work is shared among blocks and threads.
#pragma once

#include "ir/loop/gpu.h"
#include "passes/fuse/fuse.h"

// The kernels that do `g`, in order, without names or summaries. Their arguments may include new
// arrays, and private ones of `g`, which then need memory like any other.
// `keep_tails` is plan_options.general.
kernel_vec cuda_kernels(pool *p, const group *g, const target *t, bool keep_tails);
