// The decisions about a nest's loops, which passes/cpu/loops.c takes and passes/cpu/vectorise.c
// writes out.
#pragma once

#include "passes/cpu/nest.h"

typedef struct loops {
    machine *m;
    const nest *n;
    // Variables, outermost first. -k is a loop over `blocked` in steps of SUM_BLOCK^k.
    int order[MAX_STAGE_VARS + MOST_BLOCK_LOOPS], depth;
    int blocked;
    int lane;   // the variable that runs across lanes, or -1
    int copies; // vectors in one step of its loop
    int *run;   // for each line, the level from which it reduces every loop
} loops;

// Also adds to what `n` prefetches, and takes back any overrun that the loops would not mend.
// `copies` may be UNDECIDED.
loops choose_loops(machine *m, nest *n, lane_choice choice, int copies);
// Whether the line's vectors may be stored past the caches.
bool can_stream(const loops *l, const line *ln);

static inline int level_var(const loops *l, int level) {
    return l->order[level] < 0 ? l->blocked : l->order[level];
}
