// The second step from a group to a CPU kernel: writing the statements that a schedule describes.
#pragma once

#include "ir/loop/loop.h"
#include "passes/cpu/schedule.h"
#include "passes/fuse/fuse.h"

// Settles what `s` leaves open, and the kernel refers to it. Adds to `combining` a stage for each
// reduction that the tasks leave in parts. Returns NULL, and adds nothing, if some value needs
// wider vectors than the target has; half the lanes will do.
kernel *cpu_emit(pool *p, const group *g, const target *t, cpu_schedule *s, stage_vec *combining);
