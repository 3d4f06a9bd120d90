// Along which axes the steps of a recurrence keep elements apart. In h = exp(a) * h + b, with
// y = the sum of each row of h, a row never reads another. So each row can take all the steps by
// itself, and the rows are the recurrence's grid.
#pragma once

#include "ir/graph/recurrence.h"
#include "ir/target/tuning.h"

typedef struct recurrence_axes {
    int rank;
    int64_t extent[MAX_RANK];
    // For each output of the body and each of its axes, a variable of the grid or -1. A carry's
    // parameter has the axes of its output.
    int (*var)[MAX_RANK];
    const bool *reads_carry; // by ref
} recurrence_axes;

recurrence_axes find_recurrence_axes(arena *a, const callee *c);
