// What the parts of choosing a schedule share.
#pragma once

#include "passes/cpu/nest.h"
#include "passes/fuse/fuse.h"

typedef struct chooser {
    machine m; // has no body: choosing writes no statements
    const group *group;
    cpu_schedule *schedule; // so far
} chooser;
