// The kernel of a recurrence whose points take their steps by themselves.
#pragma once

#include "ir/loop/loop.h"
#include "passes/lower/point.h"

kernel *cpu_recurrence_kernel(pool *p, const point_program *program, const staged_call *call,
                              const target *t);
