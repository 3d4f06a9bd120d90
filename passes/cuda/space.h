// Several variables of a stage, counted through as one. They are ordered so that the last is the
// one along which memory is contiguous, and neighbouring threads then touch neighbouring bytes.
#pragma once

#include "passes/stage/stage.h"

typedef struct space {
    int rank;
    int var[MAX_STAGE_VARS]; // outermost first
    int64_t extent[MAX_STAGE_VARS];
    int64_t count;
    double contiguous; // bytes of the arrays that are contiguous along the last variable
    int narrowest;     // the smallest element among those, or 0
} space;

// The variables `vars`, which the stages have in common, ordered for all their accesses.
space space_of(stage *const *stages, int count, uint64_t vars);
// The same, ordered for the loads under `value` alone.
space space_for(pool *p, const stage *s, const expr *value, uint64_t vars);

// Sets at[v], for each of its variables, to the digit of `position`.
void space_locate(pool *p, const space *s, const expr *position, const expr **at);
// The largest power of two, up to `most`, that divides the last extent.
int space_width(const space *s, int most);

static inline int space_last(const space *s) { return s->var[s->rank - 1]; }
static inline uint64_t first_vars(int count) { return ((uint64_t)1 << count) - 1; }
